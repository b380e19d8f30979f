"""The compiled minimiser of a quadratic model plus an L1 penalty, between bounds.

Coordinate descent finds which weights are off their kinks, and conjugate gradients then solve for those together.
Coefficients are numbered by column and then class. A row's Hessian in its scores is diag(a) − qqᵀ.
"""

from typing import Any, NamedTuple

import numpy as np

from convexclf.rows import Array
from convexclf.rows.compiled import compiled, inlined

SWEEPS = 3  # Of coordinate descent, before each run of conjugate gradients.


class Columns(NamedTuple):
    """A matrix in compressed sparse columns, and its rows' Hessians with a line for each class. q may have none."""

    values: Array
    rows: Array
    starts: Array
    a: Array
    q: Array


class Model(NamedTuple):
    """Per coefficient. `slope` is the smooth part's gradient at `theta`, and `ridge` is added to its curvature."""

    theta: Array
    slope: Array
    ridge: Array
    l1: Array
    low: Array
    high: Array


@inlined
def _curved(X: Columns, place: Any, scores: Array) -> float:
    """One entry of H·s, for the step s that changes the scores so. Their last line holds each row's q·change."""
    values, rows, starts, a, q = X
    j, k = divmod(place, len(a))
    total = 0.0
    if len(q):
        for entry in range(starts[j], starts[j + 1]):
            i = rows[entry]
            total += values[entry] * (a[k, i] * scores[k, i] - q[k, i] * scores[len(a), i])
    else:
        for entry in range(starts[j], starts[j + 1]):
            total += values[entry] * a[0, rows[entry]] * scores[0, rows[entry]]
    return total


@inlined
def _move(X: Columns, place: Any, change: float, scores: Array) -> None:
    values, rows, starts, a, q = X
    j, k = divmod(place, len(a))
    for entry in range(starts[j], starts[j + 1]):
        scores[k, rows[entry]] += change * values[entry]
    if len(q):
        for entry in range(starts[j], starts[j + 1]):
            scores[len(a), rows[entry]] += change * values[entry] * q[k, rows[entry]]


@inlined
def _slope(X: Columns, model: Model, place: Any, step: Array, scores: Array) -> float:
    return float(model.slope[place] + model.ridge[place] * step[place] + _curved(X, place, scores))


@inlined
def _sweep(X: Columns, model: Model, diagonal: Array, step: Array, scores: Array) -> float:
    """Minimise in each coefficient in turn. Returns about twice what that gained."""
    gain = 0.0
    for place in range(len(step)):
        theta = model.theta[place]
        slope = _slope(X, model, place, step, scores)
        if_positive = step[place] - (slope + model.l1[place]) / diagonal[place]
        if_negative = step[place] - (slope - model.l1[place]) / diagonal[place]
        moved = min(max(-theta, if_positive), if_negative)
        moved = min(max(moved, model.low[place] - theta), model.high[place] - theta)
        if moved != step[place]:
            gain += diagonal[place] * (moved - step[place]) ** 2
            _move(X, place, moved - step[place], scores)
            step[place] = moved
    return gain


@inlined
def _conjugate_gradients(
    X: Columns, model: Model, diagonal: Array, step: Array, scores: Array, enough: float, most: int
) -> int:
    """On the coefficients that are off their kinks, until one of them reaches a kink. Returns the iterations."""
    point = model.theta + step
    lowest = np.maximum(model.low, np.where((point > 0) & (model.l1 > 0), 0.0, -np.inf)) - model.theta
    highest = np.minimum(model.high, np.where((point < 0) & (model.l1 > 0), 0.0, np.inf)) - model.theta
    free = np.flatnonzero((lowest < step) & (step < highest) & ((point != 0) | (model.l1 == 0)))
    residual = np.empty(len(free))
    for at, place in enumerate(free):
        residual[at] = -_slope(X, model, place, step, scores) - model.l1[place] * np.sign(point[place])
    direction = np.zeros(len(free))
    curved = np.empty(len(free))
    change = np.empty_like(scores)
    previous = np.inf
    for iteration in range(most):
        size = 0.0
        for at, place in enumerate(free):
            size += residual[at] ** 2 / diagonal[place]
        if not size > enough:
            return iteration
        change[:] = 0
        room = np.inf
        for at, place in enumerate(free):
            direction[at] = residual[at] / diagonal[place] + size / previous * direction[at]
            _move(X, place, direction[at], change)
            if direction[at] != 0:
                end = highest[place] if direction[at] > 0 else lowest[place]
                room = min(room, (end - step[place]) / direction[at])
        curvature = 0.0
        for at, place in enumerate(free):
            curved[at] = _curved(X, place, change) + model.ridge[place] * direction[at]
            curvature += curved[at] * direction[at]
        if not curvature > 0:
            return iteration
        length = min(size / curvature, room)
        for at, place in enumerate(free):
            step[place] = min(max(step[place] + length * direction[at], lowest[place]), highest[place])
            residual[at] -= length * curved[at]
        for k in range(len(scores)):
            for i in range(scores.shape[1]):
                scores[k, i] += length * change[k, i]
        if length == room:
            return iteration + 1
        previous = size
    return most


@compiled
def minimise(
    X: Columns, model: Model, diagonal: Array, step: Array, scores: Array, accuracy: float, enough: float, most: int
) -> tuple[float, bool, int]:
    """Improve the step and its change in the scores, in about `most` passes, until a sweep gains less than `enough`.

    The first sweep's gain times the squared `accuracy` is enough too. Returns that bar, whether it was met, and the
    passes.
    """
    passes = 0
    while passes < most:
        for sweep in range(SWEEPS):
            gain = _sweep(X, model, diagonal, step, scores)
            passes += 1
            if sweep == 0 and gain <= enough:
                return enough, True, passes
            enough = max(enough, accuracy**2 * gain)
        passes += _conjugate_gradients(X, model, diagonal, step, scores, enough / 4, most)
    return enough, False, passes
