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
MOST_MARKS = 100  # More rings, balls or slack lines than this would bury the rows.
FEW_BALLS = 30
MOST_TAGS = 20
CROWDED = 1000  # Rows among which there is no room for a label.
PALE = {0: "#c4dcec", 1: "#f5d8c2"}  # The classes' colours, for rows that are no support vectors.
LONGEST_NAME = 12
WINDOW = 3.0  # A projection shows this many margins each side of the hyperplane, so that the margin can be seen.
BORDER = 0.1  # Around the support vectors of two features, as a share of their extent.
GRID = 200
CORNERS = 72  # Of the outline of a row's ball.
RINGS = {"always": ("black", "-"), "sometimes": (COLOURS[2], "-"), "undecided": ("0.4", ":")}


def plot_support(result: Support | Solution | KernelSolution, ax: Any = None, *, lines: Array | None = None) -> Any:
    """Draw a binary classifier's boundary and, for an SVM, its margins, slacks and support vectors.

    Two features are drawn as they are, with a kernel's curved boundary. More are projected so that each distance to the
    hyperplane stays true. Support vectors are in full colour, and those on the margin are ringed and labelled by row if
    they are few. The picture is zoomed to them. Of many rows only a sample is drawn, as the title then says.
    Under a robust margin, each row has the ball in which it can move.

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

    is_vector = np.ones(len(shown), bool) if support is None else np.isin(support.role[shown], list(RINGS))
    entries = _classes(ax, view.points, problem.data.codes[shown], problem.classes, is_vector, size)
    harm = 0.0
    if isinstance(solution, Solution) and (adversary := solution.problem.adversary) is not None:
        harm = adversary.harm(solution.w)
        entries.append(_balls(ax, view, adversary, solution.margins[shown], problem.data.codes[shown]))
    if view.w.any():
        entries += _lines(ax, view, with_margins=not solution.is_likelihood)
        entries += [] if solution.is_likelihood else _slacks(ax, view, problem.signs[shown], harm)
    elif isinstance(solution, KernelSolution) and solution.norm:
        entries += _curves(ax, solution)
    title = _title(solution, len(shown), len(used))
    tagged = np.zeros(0, int)
    if support is not None:
        is_on_margin = is_vector & (support.position[shown] == "on")
        entries += _marks(ax, view.points[is_on_margin], support, shown[is_on_margin], max(size, 12))
        _zoom(ax, view, is_vector)
        if len(support.on_margin) <= MOST_TAGS and len(shown) <= CROWDED:
            tagged = np.flatnonzero(is_on_margin)
    label(ax, *view.axes, title)

    names, noun = _names(problem.data, shown[tagged], lines) if len(tagged) else ([], "")
    if names:
        sample = Line2D([], [], linestyle="", marker="$12$", markersize=10, markeredgewidth=0, color="black")
        entries.append((sample, f"its {noun}"))
    legend(ax, *zip(*entries, strict=True))
    if support is None:
        return ax
    ax.figure.figure.draw_without_rendering()  # The layout decides the limits, and how far apart the points are.
    low, high = ax.viewLim.get_points()
    if ((view.points < low) | (view.points > high)).any():
        label(ax, *view.axes, f"{title}\nzoomed to the margin, so some rows are out of view")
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


def _classes(ax: Any, points: Array, codes: Array, classes: Array, is_vector: Array, size: float) -> list[Entry]:
    """Rows that are no support vectors are pale, and lie below. Otherwise the smaller class lies on top."""
    entries = []
    for code, marker in enumerate("o^"):
        is_own = codes == code
        look = {"s": size, "marker": marker, "linewidths": 0}
        ax.scatter(*points[is_own & ~is_vector].T, c=PALE[code], zorder=0.8, **look)
        dots = ax.scatter(*points[is_own & is_vector].T, c=COLOURS[code], zorder=2 - is_own.mean(), **look)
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
    drawn = np.argsort(np.abs(margins - 1))[: MOST_MARKS if len(margins) <= MOST_MARKS else FEW_BALLS]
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
    if not 0 < len(violators) <= MOST_MARKS:
        return []
    ends = view.points[violators] + np.outer((signs * slack)[violators], w / (w @ w))
    segments = list(np.stack([view.points[violators], ends], axis=1))
    lines = ax.add_collection(LineCollection(segments, colors="0.65", linewidths=0.6, zorder=0.5))
    ax.autoscale_view()
    return [(lines, "slack ξ/‖w‖")]


def _marks(ax: Any, points: Array, support: Support, rows: Array, size: float) -> list[Entry]:
    """The key to the colours, and a ring on each of these rows, which are the support vectors on the margin."""
    count = np.count_nonzero(np.isin(support.role, list(RINGS)))
    entries: list[Entry] = [
        (Line2D([], [], linestyle="", marker="o", markersize=5, markeredgewidth=0, color=colour), words)
        for colour, words in (("0.25", f"full: support vector ({count:,})"), ("0.82", "pale: any other row"))
    ]
    for role, (colour, style) in RINGS.items():
        if len(support.on_margin) <= MOST_MARKS and (is_ringed := support.role[rows] == role).any():
            look = {"facecolors": "none", "edgecolors": colour, "linestyle": style, "linewidths": size**0.5 / 5}
            rings = ax.scatter(*points[is_ringed].T, s=3.5 * size, zorder=3, **look)
            entries.append(
                (
                    rings,
                    f"on the margin, and {role}\na support vector"
                    if role != "undecided"
                    else "on the margin,\nrole undecided",
                )
            )
    return entries


def _names(data: Dataset, rows: Array, lines: Array | None) -> tuple[list[str], str]:
    """What to call the rows, and what the legend calls that. An index that is too long gives way to row numbers."""
    if lines is not None:
        return list(map(str, lines[rows])), "line"
    names = list(map(data.row_name, rows))
    return (names, "row") if max(map(len, names)) <= LONGEST_NAME else (list(map(str, rows)), "row number")


def _zoom(ax: Any, view: View, is_vector: Array) -> None:
    """Cut off the rows that are far from the margin."""
    if not (view.w.any() and is_vector.any()):
        return
    width = 2 / float(np.linalg.norm(view.w))
    if view.is_projected:
        reach = np.array([WINDOW * width / 2, np.inf])
        window = (-reach, reach)
    else:
        vectors = view.points[is_vector]
        border = BORDER * np.ptp(vectors, axis=0) + width * np.abs(view.w) / np.linalg.norm(view.w)
        window = (vectors.min(axis=0) - border, vectors.max(axis=0) + border)
    whole = ax.dataLim.get_points()
    ax.dataLim.set_points(np.clip(whole, *window))
    ax.autoscale_view()


def _curves(ax: Any, solution: KernelSolution) -> list[Entry]:
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    grid = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in limits.values()))
    scores = solution.scores(np.column_stack([each.ravel() for each in grid])).reshape(GRID, GRID)
    styles: dict[str, Any] = {"boundary": ([0], "-"), "margins": ([-1, 1], "--")}
    for levels, style in styles.values():
        ax.contour(*grid, scores, levels, colors="black", linestyles=style, linewidths=1)
    ax.set(**limits)
    return [(Line2D([], [], color="black", linestyle=style, linewidth=1), name) for name, (_, style) in styles.items()]
