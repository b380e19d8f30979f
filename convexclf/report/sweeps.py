"""The panels of a path: its weights, and for a sweep its optimum and its held-out loss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from convexclf.analysis.study.sweep import Sweep
from convexclf.report.canvas import COLOURS, label, legend
from convexclf.rows import Array

MOST_TANGENTS = 12
TANGENT_REACH = 0.06  # Of the range of the values, on each side.


def panels_of(sweep: Sweep) -> list[str]:
    """The first is the one that says most."""
    panels = ["weights"] * (sweep.weights is not None)
    panels.insert(0 if sweep.prices is not None else len(panels), "objective")
    return panels + ["held_out"] * (sweep.held_out is not None)


def draw_weights(ax: Any, values: Array, weights: Array, names: Sequence[str], **look: Any) -> None:
    """A line for each weight, of which the largest are coloured and named."""
    largest = np.argsort(-np.abs(weights).max(axis=1))[: len(COLOURS) - 1]
    ax.plot(values, np.delete(weights, largest, axis=0).T, color="0.8", linewidth=0.8)
    lines = [ax.plot(values, weights[j], color=colour, **look)[0] for j, colour in zip(largest, COLOURS, strict=False)]
    legend(ax, lines, [names[j] for j in largest])


def draw_sweep(ax: Any, sweep: Sweep, panel: str, *, has_title: bool) -> None:
    order = np.argsort(sweep.values)
    values = sweep.values[order]
    dots = {"marker": "o", "markersize": 3}
    if panel == "weights":
        problem: Any = sweep.problem
        names = np.reshape(problem.coefficient_names("b"), problem.shape)[..., :-1].ravel().tolist()
        draw_weights(ax, values, np.asarray(sweep.weights)[order].reshape(len(order), -1).T, names, **dots)
    elif panel == "held_out":
        ax.plot(values, np.asarray(sweep.held_out)[order], color=COLOURS[0], **dots)
        legend(ax, [ax.axvline(sweep.best_value, color="0.4", linestyle=":")], [f"least, at {sweep.best_value:.4g}"])
    else:
        (curve,) = ax.plot(values, sweep.objectives[order], color=COLOURS[0], **dots)
        if sweep.prices is not None:
            tangent = _tangents(ax, values, sweep.objectives[order], sweep.prices[order])
            legend(ax, [curve, tangent], ["certified optimum", "shadow price, as a slope"])
    if values[0] > 0 and values[-1] > 50 * values[0] and sweep.over == "C":
        ax.set_xscale("log")
    titles = {"weights": "weight", "objective": "optimum", "held_out": "mean held-out loss"}
    label(ax, sweep.name, titles[panel], sweep.heading if has_title else "")


def _tangents(ax: Any, values: Array, objectives: Array, prices: Array) -> Any:
    reach = TANGENT_REACH * (np.ptp(values) or 1.0) * np.array([[-1], [1]])
    drawn = slice(None, None, 1 + len(values) // MOST_TANGENTS)
    ends = (values[drawn] + reach, objectives[drawn] + prices[drawn] * reach)
    return ax.plot(*ends, color=COLOURS[1], linewidth=1, zorder=3)[0]
