"""low ≤ the stated objective ≤ high, at any weights.

Weights that cancel on the rows, as they do on nearly collinear or distant columns, leave a plain evaluation with few
digits or none. A verdict must not rest on that.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.pairs import precise_shortfalls
from convexclf.certify.rounding import SUM_ERROR
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import per_row

SHARP = 1e-11  # A relative error above this is worth a second evaluation, in doubled precision.


@dataclass(frozen=True)
class Evaluation:
    """The objective is between `low` and `high`. Both are infinite where it overflows."""

    objective: float
    low: float
    high: float
    margins: Array


def evaluate(problem: Problem, w: Array, b: Any) -> Evaluation:
    """For the hard margin, the penalty once w and b are lengthened as far as the constraints need."""
    with np.errstate(all="ignore"):
        found = _evaluate(problem, w, b, precise=False)
        if not found.high - found.low <= SHARP * found.low:
            if isinstance(problem.loss_function, PairLoss) and not problem.is_hard:
                precise = _by_pairs(problem, problem.loss_function, w, b, found.margins)
            else:
                precise = _evaluate(problem, w, b, precise=True)
            found = precise if precise.high <= found.high else found
    return found


def _evaluate(problem: Problem, w: Array, b: Any, *, precise: bool) -> Evaluation:
    """But for a linear part, the objective falls as each margin rises, so the margins' bounds give its own."""
    level = problem.loss_function.level  # At the hinge's kink, C multiplies every error.
    excess = rounding.bounded_margins(problem, w, b, precise=precise, level=level)
    errors = excess.errors + EPS * np.abs(excess.values)
    if problem.is_binary:
        best = -_at_most(-level, -excess.values - errors)
        worst = _at_most(level, excess.values - errors)
    else:  # A row's loss falls with its own class's score and rises with each other's.
        errors = excess.errors + rounding.in_subtraction(excess.values) + EPS * problem.loss_function.has_slack
        toward_right = problem.loss_function.improving_signs(errors) * errors
        best = excess.values + toward_right
        worst = excess.values - toward_right
    margins = level + excess.values
    low, objective, high = (_objective(problem, w, b, each) for each in (best, margins, worst))
    linear = 4 * rounding.error_in_linear_part(problem, margins, errors)
    return Evaluation(objective, (low - linear) * (1 - SUM_ERROR), (high + linear) * (1 + SUM_ERROR), margins)


def _by_pairs(problem: Problem, loss: PairLoss, w: Array, b: Any, scores: Array) -> Evaluation:
    """A pair's shortfall keeps digits that its two scores would lose, and at the kink C multiplies those."""
    used = np.flatnonzero(problem.cost)
    shortfalls, errors = precise_shortfalls(problem, w, b, used)
    losses = (problem.cost[used] * loss.of_shortfalls(shortfalls + side * errors) for side in (-1, 0, 1))
    low, objective, high = (problem.penalty_value(w, b) + float(np.sum(each)) for each in losses)
    return Evaluation(objective, low * (1 - 2 * SUM_ERROR), high * (1 + 2 * SUM_ERROR), scores)


def _at_most(level: float, excess: Array) -> Array:
    """level + excess, rounded down."""
    total = level + excess
    return np.where(total - level > excess, np.nextafter(total, -np.inf), total)


def _objective(problem: Problem, w: Array, b: Any, margins: Array) -> float:
    margins = np.where(per_row(problem.sample_weight > 0, margins), margins, 0.0)  # A masked row may overflow.
    value = problem.objective_at(w, b, margins)
    if problem.is_hard:
        value = max(value, problem.penalty_value(w, b))
    return np.inf if np.isnan(value) else value
