"""The picture of a binary classifier: its boundary and, for an SVM, its margins, slacks and support vectors."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from scipy.sparse import linalg as sparse_linalg

from convexclf.analysis.support.result import Support
from convexclf.certify.kernel.solution import KernelSolution
from convexclf.certify.solution import Solution
from convexclf.errors import InputError
from convexclf.problems.kernels import Precomputed
from convexclf.report.canvas import COLOURS, axes_or_new, label, legend
from convexclf.rows import Array, matrices

MOST_POINTS = 4000  # Beyond this, a sample of the rows is drawn, with every row on the margin.
WINDOW = 6.0  # A projection shows this many margins each side of the hyperplane, so that the margin can be seen.
GRID = 200
RINGS = {"always": ("black", "-"), "sometimes": (COLOURS[2], "-"), "undecided": ("0.4", ":")}


def plot_support(result: Support | Solution | KernelSolution, ax: Any = None) -> Any:
    """Two features are drawn as they are, with a kernel's curved boundary.

    More are projected so that each distance to the hyperplane stays true, in the kernel's space if there is one.
    """
    support, solution = (result, result.solution) if isinstance(result, Support) else (None, result)
    solution = (solution.linear or solution) if isinstance(solution, KernelSolution) else solution
    problem = solution.problem
    ax = axes_or_new(ax)
    if not problem.is_binary:
        raise InputError("plot_support draws one hyperplane, and this problem has one per class: keep two classes")
    shown = np.flatnonzero(problem.sample_weight)
    title = problem.name + (f", C = {problem.C:g}" if problem.C else "")
    if solution.has_offset:
        title += ", boundary at an offset of 0"
    if isinstance(solution, KernelSolution):
        title += f", K = {solution.kernel.text}"
    if solution.margin_width == np.inf:
        title += ", w = 0"
    if len(shown) > MOST_POINTS:
        sample = np.random.default_rng(0).choice(shown, MOST_POINTS, replace=False)
        title = f"{title} (a sample of the {len(shown):,} rows)"
        shown = np.union1d(sample, support.on_margin[:MOST_POINTS] if support else sample)
    points, w, b, names = (
        _kernel_view(solution, shown) if isinstance(solution, KernelSolution) else _view(solution, shown)
    )
    size = float(np.clip(4000 / len(shown), 5, 30))
    entries = []
    for code, marker in enumerate("o^"):
        own = points[problem.data.codes[shown] == code]
        entries.append(
            (ax.scatter(*own.T, s=size, c=COLOURS[code], marker=marker, linewidths=0), f"class {problem.classes[code]}")
        )
    if w.any():
        entries += _lines(ax, points, w, b, problem.signs[shown], with_margins=not solution.is_likelihood)
    elif isinstance(solution, KernelSolution) and solution.norm:
        entries += _curves(ax, solution)
    for role, (colour, style) in RINGS.items():
        if support is not None and (ringed := support.role[shown] == role).any():
            ring = ax.scatter(
                *points[ringed].T,
                s=3.5 * size,
                facecolors="none",
                edgecolors=colour,
                linestyle=style,
                linewidths=size**0.5 / 5,
            )
            entries.append((ring, f"support vector: {role}"))
    reach = WINDOW / (float(np.linalg.norm(w)) or 1e-300)
    if (
        w.any()
        and problem.rows.d > 2
        and support is not None
        and (beyond := np.count_nonzero(np.abs(points[:, 0]) > reach))
    ):
        ax.set_xlim(max(ax.get_xlim()[0], -reach), min(ax.get_xlim()[1], reach))
        names = (f"{names[0]} ({beyond:,} rows lie further out)", names[1])
    label(ax, *names, title)
    legend(ax, *zip(*entries, strict=True))
    return ax


def _view(solution: Solution, shown: Array) -> tuple[Array, Array, float, tuple[str, str]]:
    """Plane coordinates for the rows, the hyperplane in them, and the axes' names."""
    X = solution.problem.rows.take(shown)
    w = solution.w
    norm = float(np.linalg.norm(solution.w))
    if len(w) == 2:
        return matrices.dense(X), w, solution.b, (solution.features[0], solution.features[1])
    if len(w) == 1:
        return np.column_stack([matrices.dense(X), shown]), np.append(w, 0), solution.b, (solution.features[0], "row")
    normal = w / norm if norm else _widest(X, 0 * w)
    points = np.column_stack([X @ normal + (solution.b / norm if norm else 0), X @ _widest(X, normal)])
    first = "signed distance to the hyperplane" if norm else "first principal direction"
    return points, np.array([norm, 0.0]), 0.0, (first, "widest direction at right angles to it")


def _kernel_view(solution: KernelSolution, shown: Array) -> tuple[Array, Array, float, tuple[str, str]]:
    """Where the features are the axes, the boundary is no line, and w is given as zero."""
    X = solution.problem.rows.take(shown)
    if X.shape[1] == 2 and not isinstance(solution.kernel, Precomputed):
        return matrices.dense(X), np.zeros(2), 0.0, (solution.features[0], solution.features[1])
    distances = (solution.problem.signs * solution.margins)[shown] / (solution.norm or 1.0)
    across = X @ _widest(X, np.zeros(X.shape[1])) if X.shape[1] > 1 else matrices.dense(X)[:, 0]
    names = ("signed distance to the hyperplane in the kernel's space", "first principal direction of X")
    return np.column_stack([distances, across]), np.array([solution.norm, 0.0]), 0.0, names


def _curves(ax: Any, solution: KernelSolution) -> list[tuple[Any, str]]:
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    grid = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in limits.values()))
    scores = solution.scores(np.column_stack([each.ravel() for each in grid])).reshape(GRID, GRID)
    styles: dict[str, Any] = {"boundary": ([0], "-"), "margins": ([-1, 1], "--")}
    for levels, style in styles.values():
        ax.contour(*grid, scores, levels, colors="black", linestyles=style, linewidths=1)
    ax.set(**limits)
    return [(Line2D([], [], color="black", linestyle=style, linewidth=1), name) for name, (_, style) in styles.items()]


def _widest(X: Any, normal: Array) -> Array:
    """The direction of greatest variance that is orthogonal to `normal`."""

    def covariance_times(v: Array) -> Array:
        scores = X @ (v - normal * (normal @ v))
        back = X.T @ (scores - scores.mean())
        return np.asarray(back - normal * (normal @ back) + 1e-300 * v)

    start = np.random.default_rng(0).standard_normal(len(normal))
    operator = sparse_linalg.LinearOperator((len(normal),) * 2, covariance_times, dtype=float)
    return np.asarray(sparse_linalg.eigsh(operator, 1, v0=start, tol=1e-4)[1][:, 0])


def _lines(ax: Any, points: Array, w: Array, b: float, signs: Array, *, with_margins: bool) -> list[tuple[Any, str]]:
    limits = (ax.get_xlim(), ax.get_ylim())
    middle = points.mean(axis=0)
    spans = np.ptp(points, axis=0)
    along = np.array([-w[1], w[0]]) / np.linalg.norm(w) * (spans.max() or 1)
    entries = []
    margins = [(1, "--", "margins"), (-1, "--", "")] if with_margins else []
    for level, style, name in [(0, "-", "boundary"), *margins]:
        foot = middle + (level - b - middle @ w) * w / (w @ w)
        entries.append((ax.axline(foot, foot + along, color="black", linestyle=style, linewidth=1), name))
    if with_margins and (inside := (slack := 1 - signs * (points @ w + b)) > 1e-9).any():
        ends = points[inside] + np.outer((signs * slack)[inside], w / (w @ w))
        segments = LineCollection(
            list(np.stack([points[inside], ends], axis=1)), colors="0.55", linewidths=0.6, zorder=0.5
        )
        entries.append((ax.add_collection(segments), "slack ξ/‖w‖"))
    ax.set(xlim=limits[0], ylim=limits[1])
    if w.all() and spans.max() < 5 * spans.min():  # Right angles look right only at equal scales.
        ax.set_aspect("equal")
    return [entry for entry in entries if entry[1]]
