"""Curves: convergence over epochs, and the path over C."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from convexclf.analysis.study.path import CPath
from convexclf.analysis.study.sweep import Sweep
from convexclf.analysis.verify.comparison import Comparison, gathered
from convexclf.analysis.verify.runs import RunReading
from convexclf.errors import InputError, check_choice, check_kind, listed
from convexclf.report.canvas import COLOURS, axes_or_new, label, legend
from convexclf.report.sweeps import draw_sweep, draw_weights, panels_of

MEASURES = {
    "suboptimality": "(objective − optimum) / optimum",
    "distance": "‖w − w*‖ / ‖w*‖",
    "objective": "your objective",
    "angle": "angle to w*, degrees",
}
WHEN_SEPARATED = {
    "suboptimality": "share of the loss that is left",
    "distance": "distance from the maximum-margin direction",
    "angle": "degrees from the maximum margin",
}
TITLES = {
    "suboptimality": "How far each run is above the optimum",
    "distance": "How far each run's weights are from the optimum's",
    "objective": "The objective along each run",
    "angle": "The angle between each run's weights and the optimum's",
}
TITLES_WHEN_SEPARATED = {
    "suboptimality": "The loss that is left on separated rows",
    "distance": "How far each run is from the maximum-margin direction",
    "objective": "The loss along each run on separated rows",
    "angle": "How each run turns toward the maximum margin",
}
PANELS = ("weights", "width", "support")
FLOOR = 1e-16  # Zero has no place on a logarithmic axis.


def plot_convergence(
    result: Comparison | RunReading | Mapping[str, Any],
    ax: Any = None,
    *,
    measure: str | None = None,
    runs: Mapping[str, Any] | None = None,
) -> Any:
    """Draw each run's approach to the optimum, with its range over seeds and any proven bound.

    Args:
        result: A `Comparison`, a `RunReading`, or a mapping from labels to those or to bare iterates beside one.
        ax: The matplotlib axes to draw on. By default they are those of a new figure.
        measure: ``"suboptimality"``, ``"distance"``, ``"angle"``, or ``"objective"`` in the units of your `Convention`.
            The default is the first, or on separated rows the angle.
        runs: More runs by label. Each is a `RunReading`, a `Trace` or a list of iterates.

    Returns:
        The axes.

    Raises:
        InputError: If the runs belong to different problems, or the measure is unknown.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> cc.plot_convergence(cc.compare(problem, ["batch"], epochs=20)).get_xlabel()
        'epoch'
    """
    comparison = gathered(result, runs)
    problem = comparison.problem
    is_direction = comparison.goal.is_direction
    measure = measure or ("angle" if is_direction else "suboptimality")
    check_choice("measure", measure, MEASURES)
    ax = axes_or_new(ax)
    entries = []
    top = FLOOR
    for (name, run), colour in zip(comparison.runs.items(), cycle(COLOURS)):
        values = np.maximum(run.angles if measure == "angle" else getattr(run, measure), FLOOR)
        reached = "" if problem.convention is None else f": {run.objective[-1]:.6g}"
        epochs = np.arange(len(values))
        top = max(top, values[np.isfinite(values)].max(initial=FLOOR))
        (curve,) = ax.plot(epochs, values, color=colour, linewidth=1.6)
        entries.append((curve, f"{name}, diverged" if run.diverged else name + reached))
        if run.diverged:
            ax.plot(epochs[-1], values[-1], "x", color=colour, clip_on=False)
        if measure == "suboptimality" and run.band is not None:
            ax.fill_between(epochs, *np.maximum(run.band, FLOOR), color=colour, alpha=0.2, linewidth=0)
        if measure == "suboptimality" and run.bound is not None:
            entries.append(
                (ax.plot(epochs, run.bound.values, "--", color=colour, linewidth=1)[0], f"{name}, proven bound")
            )
    optimum = comparison.solution.your_objective
    if measure == "objective" and not is_direction:
        entries.append((ax.axhline(optimum, color="0.3", linestyle=":"), f"optimum: {optimum:.6g}"))
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set_yscale("linear" if measure == "angle" else "log")
    ax.set(xlim=(0, None), ylim=(0 if measure == "angle" else None, min(ax.get_ylim()[1], 100 * top)))
    ax.grid(alpha=0.25)
    title = f"{(TITLES_WHEN_SEPARATED if is_direction else TITLES)[measure]}: {problem.name}"
    if problem.convention is not None and not is_direction:
        title += f"\n{problem.your_statement} has the optimum {optimum:.6g}"
    label(ax, "epoch", (MEASURES | WHEN_SEPARATED if is_direction else MEASURES)[measure], title)
    legend(ax, *zip(*entries, strict=True))
    return ax


def plot_path(path: CPath | Sweep, ax: Any = None, *, panel: str | None = None) -> Any:
    """Draw how the optimum changes along a path or a sweep.

    A path has the weights, the margin's width and the number of support vectors. A sweep has the weights, the optimum
    and any held-out loss. Over a bound, the optimum is the trade-off curve, and the shadow prices are its slopes.

    Args:
        path: What `c_path` or `sweep` returned.
        ax: One matplotlib axes, or one for each panel. By default they are those of a new figure.
        panel: To draw only one: ``"weights"``, and ``"width"`` or ``"support"`` of a path, or ``"objective"`` or
            ``"held_out"`` of a sweep.

    Returns:
        The axes, or those of all the panels.

    Raises:
        InputError: If the panel is unknown.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> len(cc.plot_path(cc.c_path(problem, 0.01, 10)))
        3
    """
    check_kind(path, CPath | Sweep, "plot_path", "c_path or sweep")
    panels = panels_of(path) if isinstance(path, Sweep) else PANELS
    if panel is None and (ax is None or np.ndim(ax)) and len(panels) > 1:
        axes = axes_or_new(ax, len(panels))
        if len(axes) != len(panels):
            raise InputError(f"ax holds {len(axes)} axes, and there are {len(panels)} panels: {listed(panels)}")
        for each, name in zip(axes, panels, strict=True):
            plot_path(path, each, panel=name).label_outer()
        return axes
    check_choice("panel", panel := panel or panels[0], panels)
    ax = axes_or_new(ax)
    if isinstance(path, Sweep):
        draw_sweep(ax, path, panel, has_title=panel == panels[0])
    else:
        _draw_path(ax, path, panel)
    return ax


def _draw_path(ax: Any, path: CPath, panel: str) -> None:
    # w is linear in C between knots, which a logarithmic axis bends, so more points are drawn.
    C = np.union1d(path.knots, np.geomspace(path.knots[0], path.knots[-1], 400))
    weights = np.array([np.interp(C, path.knots, column) for column in path.weights.T])
    if panel == "weights":
        draw_weights(ax, C, weights, path.problem.data.features)
    elif panel == "width":
        norms = np.linalg.norm(weights, axis=0)
        ax.plot(C, 2 / np.where(norms > 0, norms, np.nan), color=COLOURS[0])
        if norms.any():
            ax.set_yscale("log" if norms.max() > 10 * norms[norms > 0].min() else "linear")
        else:
            ax.text(0.5, 0.5, "w = 0 throughout, so there is no margin", ha="center", transform=ax.transAxes)
    else:
        ax.stairs(path.support_counts, path.knots, baseline=None, color=COLOURS[0], linewidth=1.5)
    if path.hard_margin_C is not None and path.knots[0] <= path.hard_margin_C <= path.knots[-1]:
        ax.axvline(path.hard_margin_C, color="0.4", linestyle=":")
    ax.set_xscale("log")
    titles = {"weights": "weight", "width": "margin width 2/‖w‖", "support": "rows on or inside the margin"}
    label(ax, "C", titles[panel], path.heading if panel == "weights" else "")
