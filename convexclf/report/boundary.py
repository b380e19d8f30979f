"""The picture of a binary classifier: its boundary and, for an SVM, its margins, slacks and support vectors."""

from typing import Any, TypeAlias

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from convexclf.analysis.support.result import Support
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, check_kind
from convexclf.problems.terms.adversary import Adversary
from convexclf.report.canvas import COLOURS, axes_or_new, label, legend
from convexclf.report.tags import tag
from convexclf.report.views import View, view_of
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

Entry: TypeAlias = tuple[Any, str]
"""A line of the legend."""

MOST_POINTS = 5000  # Beyond this, a sample of the rows is drawn, with the rows on the margin.
MOST_MARKS = 120  # More rings or slack lines than this would bury the rows, so only a few are drawn.
FEW_MARKS = 30
MOST_TAGS = 45
LONGEST_NAME = 12
WINDOW = 6.0  # A projection shows this many margins each side of the hyperplane, so that the margin can be seen.
GRID = 200
CORNERS = 72  # Of the outline of a row's ball.
RINGS = {"always": ("black", "-"), "sometimes": (COLOURS[2], "-"), "undecided": ("0.4", ":")}


def plot_support(result: Support | Solution | KernelSolution, ax: Any = None, *, lines: Array | None = None) -> Any:
    """Draw a binary classifier's boundary and, for an SVM, its margins, slacks and support vectors.

    Two features are drawn as they are, with a kernel's curved boundary. More are projected so that each distance to the
    hyperplane stays true. Support vectors are labelled by row if they are few. On many rows only a sample is drawn and
    marked, as the title and the legend then say. Under a robust margin, each row has the ball in which it can move.

    Args:
        result: A `Support`, or a solution to draw without marking its support vectors.
        ax: The matplotlib axes to draw on. By default they are those of a new figure.
        lines: Each row's line in its file, to label the rows with. By default they get their index in the data frame,
            or their number from 0.

    Returns:
        The axes.

    Raises:
        InputError: If the problem has a hyperplane for each class.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0, 0], [1, 1], [3, 3]], [0, 0, 1]))
        >>> [text.get_text() for text in cc.plot_support(cc.support_vectors(solution)).texts]
        ['1', '2']
    """
    check_kind(result, Support | Solution | KernelSolution, "plot_support", "solve or support_vectors")
    (result.solution if isinstance(result, Support) else result).problem.data.check_unchanged()
    support, solution = (result, result.solution) if isinstance(result, Support) else (None, result)
    solution = (solution.linear or solution) if isinstance(solution, KernelSolution) else solution
    problem = solution.problem
    if not problem.is_binary:
        raise InputError("plot_support draws one hyperplane, and this problem has one per class: keep two classes")
    ax = axes_or_new(ax)
    used = np.flatnonzero(problem.sample_weight)
    shown = used
    if len(used) > MOST_POINTS:
        shown = np.union1d(_sample(used, MOST_POINTS), support.on_margin[:MOST_MARKS] if support else used[:0])
    view = view_of(solution, shown)
    size = float(np.clip(4000 / len(shown), 5, 30))

    entries = _classes(ax, view.points, problem.data.codes[shown], problem.classes, size)
    harm = 0.0
    if isinstance(solution, Solution) and (adversary := solution.problem.adversary) is not None:
        harm = adversary.harm(solution.w)
        entries.append(_balls(ax, view, adversary, solution.margins[shown], problem.data.codes[shown]))
    if view.w.any():
        entries += _lines(ax, view, with_margins=not solution.is_likelihood)
        entries += [] if solution.is_likelihood else _slacks(ax, view, problem.signs[shown], harm)
    elif isinstance(solution, KernelSolution) and solution.norm:
        entries += _curves(ax, solution)
    x, y = view.axes
    if support is not None:
        entries += _rings(ax, view.points, support, shown, max(size, 12))
        x += _zoom(ax, view) if view.is_projected else ""
    label(ax, x, y, _title(solution, len(shown), len(used)))

    tagged, which = _to_tag(support, shown) if support and len(used) <= MOST_POINTS else ((), "")
    names, noun = _names(problem.data, shown[tagged], lines) if len(tagged) else ([], "")
    if names:
        sample = Line2D([], [], linestyle="", marker="$12$", markersize=10, markeredgewidth=0, color="black")
        entries.append((sample, f"{noun} {which}"))
    legend(ax, *zip(*entries, strict=True))
    if names:
        tag(ax, view.points[tagged], names, view.points)
    return ax


def _title(solution: Solution | KernelSolution, shown: int, used: int) -> str:
    problem = solution.problem
    title = problem.name + (f", C = {problem.C:g}" if problem.C else "")
    if isinstance(solution, Solution) and solution.problem.robust is not None:
        title += f", robust = {solution.problem.robust:g}"
    if solution.has_offset:
        title += ", boundary at an offset of 0"
    if isinstance(solution, KernelSolution):
        title += f", K = {solution.kernel.text}"
    if solution.margin_width == np.inf:
        title += ", w = 0"
    return title if shown == used else f"{title}\na sample of {shown:,} of the {used:,} rows"


def _sample(rows: Array, size: int) -> Array:
    return np.random.default_rng(0).choice(rows, size, replace=False)


def _classes(ax: Any, points: Array, codes: Array, classes: Array, size: float) -> list[Entry]:
    """The smaller class lies on top."""
    entries = []
    for code, marker in enumerate("o^"):
        own = points[codes == code]
        dots = ax.scatter(
            *own.T, s=size, c=COLOURS[code], marker=marker, linewidths=0, zorder=2 - len(own) / len(points)
        )
        entries.append((dots, f"class {classes[code]}"))
    return entries


def _lines(ax: Any, view: View, *, with_margins: bool) -> list[Entry]:
    """Each line is drawn through its point nearest to the rows' centre, and the axes grow to hold that point."""
    w = view.w
    middle = view.points.mean(axis=0)
    slope = -w[0] / w[1] if w[1] else np.inf
    entries = []
    for level, style, name in [(0, "-", "boundary"), *[(1, "--", "margins"), (-1, "--", "")] * with_margins]:
        foot = middle + (level - view.b - middle @ w) * w / (w @ w)
        entries.append((ax.axline(foot, slope=slope, color="black", linestyle=style, linewidth=1), name))
        ax.update_datalim([foot])
    ax.autoscale_view()
    spans = np.ptp(view.points, axis=0)
    if w.all() and spans.max() < 5 * spans.min():  # Right angles look right only at equal scales.
        is_shared = any(len(each.get_siblings(ax)) > 1 for each in (ax.get_shared_x_axes(), ax.get_shared_y_axes()))
        ax.set_aspect("equal", adjustable="box" if is_shared else "datalim")
    return entries[:2]


def _balls(ax: Any, view: View, adversary: Adversary, margins: Array, codes: Array) -> Entry:
    """Where each row can be moved, or that set's shadow on the plane. Of many rows, those nearest the margin."""
    assert view.basis is not None
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False) + 0.01
    directions = np.column_stack([np.cos(angles), np.sin(angles)]) @ view.basis.T
    outline = adversary.radius * np.array([adversary.norm.normal(each) for each in directions]) @ view.basis
    drawn = np.argsort(np.abs(margins - 1))[: MOST_MARKS if len(margins) <= MOST_MARKS else FEW_MARKS]
    colours = [COLOURS[code] for code in codes[drawn]]
    shapes = list(view.points[drawn, None] + outline)
    ax.add_collection(PolyCollection(shapes, facecolors=colours, edgecolors=colours, alpha=0.2, zorder=0.4))
    ax.autoscale_view()
    share = "" if len(drawn) == len(margins) else f"\n({len(drawn)} nearest the margin)"
    return Patch(color="0.5", alpha=0.3), f"where a row can be moved{share}"


def _slacks(ax: Any, view: View, signs: Array, harm: float) -> list[Entry]:
    """A line from each violator to its own margin, or to where its ball would clear that."""
    w = view.w
    slack = 1 + harm - signs * (view.points @ w + view.b)
    violators = np.flatnonzero(slack > 1e-9)
    if not len(violators):
        return []
    drawn = violators if len(violators) <= MOST_MARKS else _sample(violators, FEW_MARKS)
    ends = view.points[drawn] + np.outer((signs * slack)[drawn], w / (w @ w))
    segments = list(np.stack([view.points[drawn], ends], axis=1))
    is_whole = len(drawn) == len(violators)
    lines = ax.add_collection(LineCollection(segments, colors="0.55" if is_whole else "0.3", linewidths=0.6))
    lines.set_zorder(0.5 if is_whole else 2)
    ax.autoscale_view()
    return [(lines, "slack ξ/‖w‖" if is_whole else f"slack ξ/‖w‖ of {len(drawn)} rows")]


def _rings(ax: Any, points: Array, support: Support, shown: Array, size: float) -> list[Entry]:
    entries = []
    for role, (colour, style) in RINGS.items():
        ringed = np.flatnonzero(support.role[shown] == role)
        if len(ringed) > MOST_MARKS:  # Those on the margin are the ones that hold it in place.
            shuffled = np.random.default_rng(0).permutation(ringed)
            ringed = shuffled[np.argsort(support.position[shown[shuffled]] != "on", kind="stable")[:FEW_MARKS]]
        if len(ringed):
            look = {"facecolors": "none", "edgecolors": colour, "linestyle": style, "linewidths": size**0.5 / 5}
            total = np.count_nonzero(support.role == role)
            share = "" if len(ringed) == total else f"\n({len(ringed)} of {total:,} ringed)"
            entries.append(
                (ax.scatter(*points[ringed].T, s=3.5 * size, zorder=3, **look), f"support vector: {role}{share}")
            )
    return entries


def _to_tag(support: Support, shown: Array) -> tuple[Any, str]:
    """The support vectors if they are few, or else those on the margin if those are; and their name in the legend."""
    is_vector = np.isin(support.role[shown], list(RINGS))
    choices = {"of a support vector": is_vector, "of one on the margin": is_vector & (support.position[shown] == "on")}
    return next(((np.flatnonzero(own), which) for which, own in choices.items() if own.sum() <= MOST_TAGS), ((), ""))


def _names(data: Dataset, rows: Array, lines: Array | None) -> tuple[list[str], str]:
    """What to call the rows, and what the legend calls that. An index that is too long gives way to row numbers."""
    if lines is not None:
        return list(map(str, lines[rows])), "line"
    names = list(map(data.row_name, rows))
    return (names, "row") if max(map(len, names)) <= LONGEST_NAME else (list(map(str, rows)), "row number")


def _zoom(ax: Any, view: View) -> str:
    """Cut off the rows that are far from the hyperplane. Returns what to add to the axis's label."""
    reach = WINDOW / float(np.linalg.norm(view.w))
    if not (beyond := np.count_nonzero(np.abs(view.points[:, 0]) > reach)):
        return ""
    ax.set_xlim(max(ax.get_xlim()[0], -reach), min(ax.get_xlim()[1], reach))
    return f" ({beyond:,} rows lie further out)"


def _curves(ax: Any, solution: KernelSolution) -> list[Entry]:
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    grid = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in limits.values()))
    scores = solution.scores(np.column_stack([each.ravel() for each in grid])).reshape(GRID, GRID)
    styles: dict[str, Any] = {"boundary": ([0], "-"), "margins": ([-1, 1], "--")}
    for levels, style in styles.values():
        ax.contour(*grid, scores, levels, colors="black", linestyles=style, linewidths=1)
    ax.set(**limits)
    return [(Line2D([], [], color="black", linestyle=style, linewidth=1), name) for name, (_, style) in styles.items()]
