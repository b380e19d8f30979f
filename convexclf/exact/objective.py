"""The stated objective at any weights, with a bound on its rounding.

Weights that cancel on the rows, as they do on nearly collinear or distant columns, leave a plain evaluation with few
digits or none. A verdict must not rest on that.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.data.rows import Array
from convexclf.exact import rounding
from convexclf.exact.rounding import SUM_ERROR, Bounded
from convexclf.problems.losses import EPS
from convexclf.problems.problem import Problem

SHARP = 1e-11  # A relative error above this is worth a second evaluation, in doubled precision.


@dataclass(frozen=True)
class Evaluation:
    """The objective is between `low` and `high`. Both are infinite where it overflows."""

    objective: float
    low: float
    high: float
    margins: Array


def evaluate(problem: Problem, w: Array, b: Any) -> Evaluation:
    """For the hard margin, ½‖w‖² once w and b are lengthened as far as the constraints need."""
    with np.errstate(all="ignore"):
        found = _evaluate(problem, w, b, rounding.bounded_margins(problem, w, b, precise=False))
        if not found.high - found.low <= SHARP * found.low:
            precise = _evaluate(problem, w, b, rounding.bounded_margins(problem, w, b, precise=True))
            found = precise if precise.high <= found.high else found
    return found


def _evaluate(problem: Problem, w: Array, b: Any, margins: Bounded) -> Evaluation:
    m = margins.values
    errors = margins.errors + EPS * np.abs(m)
    if problem.is_binary:
        towards_right = errors
    else:  # A row's loss falls with its own class's score and rises with each other's.
        is_true = problem.data.codes[:, None] == np.arange(m.shape[1])
        towards_right = np.where(is_true, 1, -1) * (errors + EPS * np.abs(m).max(axis=1, keepdims=True))
    low, objective, high = (_objective(problem, w, b, m + side * towards_right) for side in (1, 0, -1))
    return Evaluation(objective, low * (1 - SUM_ERROR), high * (1 + SUM_ERROR), m)


def _objective(problem: Problem, w: Array, b: Any, margins: Array) -> float:
    margins = np.where((problem.sample_weight > 0).reshape(-1, *[1] * (margins.ndim - 1)), margins, 0.0)
    value = problem.objective_at(w, b, margins)
    if problem.is_hard:
        value = max(value, problem.penalty_value(w, b))
    return np.inf if np.isnan(value) else value
