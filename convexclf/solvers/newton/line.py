"""The line search of a Newton step. Only slopes are used, because values cancel near the optimum."""

import math

from convexclf.rows import Array
from convexclf.rows.matrices import dot, namespace
from convexclf.solvers.newton.objective import Point

LONGEST = 64.0  # The furthest that a step is extended.
SHORTEST = 1e-30


def line_search(
    here: Point, step: Array, changes: tuple[Array, ...], decrement: float, of_kinks: float | None
) -> Point | None:
    """A point along the step at which the slope has nearly vanished. None if the slope is only noise."""
    objective = here.objective
    slope_of_penalty = dot(objective.ridge * here.theta - objective.linear, step) + (of_kinks or 0.0)
    curvature_of_penalty = dot(step, objective.ridge * step)
    longest = LONGEST if of_kinks is None else 1.0
    aim = -0.05 * decrement
    low = 0.0
    high = math.inf
    at_low = -decrement - aim
    at_high = math.inf
    streak = 0  # How often in a row the low end has moved, or minus that for the high end.
    length = _first_length(here.margins, changes[0])
    for trial in range(60):
        there = here.moved(step, changes, length)
        slope = slope_of_penalty + length * curvature_of_penalty - sum(map(dot, there.multipliers, changes))
        if -0.2 * decrement <= slope <= (0.1 if length == 1 else 0.01) * decrement:
            break
        # False position, halving the weight of an end that has stayed put (the Illinois rule).
        if slope < 0:
            low = length
            at_low = slope - aim
            streak = max(streak, 0) + 1
            at_high /= 2 ** (streak - 1)
        else:
            high = length
            at_high = slope - aim
            streak = min(streak, 0) - 1
            at_low /= 2 ** (-streak - 1)
        if low >= longest or high - low <= 1e-12 * low or trial == 59:
            break
        if high == math.inf:
            length = min(length * (2 if length >= 1 else 4), longest)
        else:
            length = low + (high - low) * min(max(0.02, at_low / (at_low - at_high)), 0.98)
    return there if length >= SHORTEST else None


def _first_length(margins: Array, change: Array) -> float:
    """Where the Hessian is nearly flat the step is absurdly long, so the first trial is cut to the margins' size."""
    xp = namespace(margins)
    largest = float(xp.max(abs(change)))
    return 1.0 if largest <= 4 else min(1.0, 4 * (1 + float(xp.max(abs(margins)))) / largest)
