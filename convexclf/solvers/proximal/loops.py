"""The compiled minimiser of a quadratic model plus an L1 penalty, between bounds.

Coordinate descent finds which weights are off their kinks, and conjugate gradients then solve for those together.
Coefficients are numbered by column and then class. A row's Hessian in its scores is diag(a) − qqᵀ.
"""

from typing import Any, NamedTuple

import numpy as np

from convexclf.rows import Array
from convexclf.rows.compiled import compiled, inlined

SWEEPS = 3  # Of coordinate descent, before each run of conjugate gradients.
PAST_A_KINK = 8  # Those run on to this many times the iterations after which a coefficient first crossed a kink.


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


class Face(NamedTuple):
    """The coefficients that are off their kinks, and the steps at which each reaches one."""

    free: Array
    lowest: Array
    highest: Array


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
def _face(model: Model, step: Array) -> Face:
    face = Face(np.empty(len(step), np.intp), np.empty(len(step)), np.empty(len(step)))
    count = 0
    for place in range(len(step)):
        theta = model.theta[place]
        has_kink = model.l1[place] > 0
        lowest = max(model.low[place], 0.0 if has_kink and theta + step[place] >= 0 else -np.inf) - theta
        highest = min(model.high[place], 0.0 if has_kink and theta + step[place] <= 0 else np.inf) - theta
        if lowest < step[place] < highest:
            face.free[count] = place
            face.lowest[count] = lowest
            face.highest[count] = highest
            count += 1
    return Face(face.free[:count], face.lowest[:count], face.highest[:count])


@inlined
def _conjugate_gradients(
    X: Columns, model: Model, diagonal: Array, step: Array, scores: Array, enough: float, most: int
) -> int:
    """On the coefficients that are off their kinks. Returns the iterations.

    Stopping at the first kink would throw away the directions that have been built up. So the iteration goes on past
    it for a while, and its end is then projected back (Moré and Toraldo).
    """
    face = _face(model, step)
    free = face.free
    downhill = np.empty(len(free))
    for at, place in enumerate(free):
        side = np.sign(model.theta[place] + step[place])
        downhill[at] = -_slope(X, model, place, step, scores) - model.l1[place] * side
    residual = downhill.copy()
    direction = np.zeros(len(free))
    way = np.zeros(len(free))
    curved = np.empty(len(free))
    change = np.empty_like(scores)
    previous = np.inf
    iterations = 0
    while iterations < most:
        size = 0.0
        for at, place in enumerate(free):
            size += residual[at] ** 2 / diagonal[place]
        if not size > enough:
            break
        iterations += 1
        change[:] = 0
        for at, place in enumerate(free):
            direction[at] = residual[at] / diagonal[place] + size / previous * direction[at]
            _move(X, place, direction[at], change)
        curvature = 0.0
        for at, place in enumerate(free):
            curved[at] = _curved(X, place, change) + model.ridge[place] * direction[at]
            curvature += curved[at] * direction[at]
        if not curvature > 0:
            break
        for at, place in enumerate(free):
            way[at] += size / curvature * direction[at]
            residual[at] -= size / curvature * curved[at]
            if not face.lowest[at] <= step[place] + way[at] <= face.highest[at]:
                most = min(most, PAST_A_KINK * iterations + 2)
        previous = size
    return iterations + (_projected_search(X, model, face, downhill, way, step, scores) if iterations else 0)


@inlined
def _projected_search(
    X: Columns, model: Model, face: Face, downhill: Array, way: Array, step: Array, scores: Array
) -> int:
    """Go along `way`, held within the face, as far as lowers the model. Returns the lengths that were tried."""
    room = 1.0
    for at, place in enumerate(face.free):
        if way[at] != 0:
            room = min(room, ((face.highest[at] if way[at] > 0 else face.lowest[at]) - step[place]) / way[at])
    ends = np.empty(len(way))
    change = np.empty_like(scores)
    tries = 0
    length = 1.0
    while True:
        tries += 1
        change[:] = 0
        for at, place in enumerate(face.free):
            ends[at] = min(max(step[place] + length * way[at], face.lowest[at]), face.highest[at])
            _move(X, place, ends[at] - step[place], change)
        if length == room:  # Up to the first kink, the way leads downhill.
            break
        gain = 0.0
        for at, place in enumerate(face.free):
            moved = ends[at] - step[place]
            gain += moved * (downhill[at] - (_curved(X, place, change) + model.ridge[place] * moved) / 2)
        if gain > 0:
            break
        length = max(length / 4, room) if tries < 3 else room
    for at, place in enumerate(face.free):
        step[place] = ends[at]
    for k in range(len(scores)):
        for i in range(scores.shape[1]):
            scores[k, i] += change[k, i]
    return tries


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
