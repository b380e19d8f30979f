"""Weights are optimal to `tol` if their objective, rounded up, is at most (1 + tol)·(the certified lower bound).

By weak duality, no weights beat the bound once each violation of a constraint is charged at its multiplier. Weights
that still do are an alarm. Weights are not optimal if, rounded down, they miss (1 + tol)·(the upper bound), and in
between they are undecided. `ROUNDED` and `COLLINEAR` are the only allowances.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from convexclf.certify.objective import Evaluation
from convexclf.problems.canonical import Canonical
from convexclf.rows import EPS, Array, as_rows, rounding

OPTIMAL = "optimal"
NOT_OPTIMAL = "not optimal"
UNDECIDED = "undecided"
ALARM = "alarm"

ROUNDED = 1e-6  # The share of the objective that rounding feasible weights to single precision can gain.
COLLINEAR = 1e-10  # The share that an ordinary choice among collinear columns' weights can gain from their rounding.


class Optimum(Protocol):
    """What the gate has passed."""

    @property
    def problem(self) -> Canonical: ...
    @property
    def objective(self) -> float: ...
    @property
    def gap(self) -> float: ...
    @property
    def alpha(self) -> Array: ...
    @property
    def multipliers(self) -> Array | None: ...
    @property
    def collinear(self) -> tuple[str, ...]: ...


def lower_bound(solution: Optimum) -> float:
    return solution.objective * (1 - COLLINEAR * bool(solution.collinear)) - solution.gap


def baseline(solution: Optimum) -> float:
    """An optimum of zero has no shares, so there the objective is measured from a slack of 1 in the cheapest row."""
    cost = solution.problem.cost
    return 0.0 if solution.objective else float(cost.min(where=cost > 0, initial=np.inf))


def outcome_of(low: float, high: float, floor: float, ceiling: float, tol: float, is_feasible: bool) -> str:
    """For an objective between `low` and `high`, and an optimum between `floor` and `ceiling`."""
    if not is_feasible:
        return NOT_OPTIMAL
    if high < floor:
        return ALARM
    if high <= floor * (1 + tol):
        return OPTIMAL
    return NOT_OPTIMAL if low > ceiling * (1 + tol) else UNDECIDED


@dataclass(frozen=True)
class Judgement:
    outcome: str
    objective: float
    """Rounded up, and charged for the violations that were small enough to pass."""
    broken: Array
    """Rows of the problem's constraints on w."""
    violated: Array
    """Rows of X that miss the hard margin, or are hard rows and miss theirs."""

    @classmethod
    def of(cls, solution: Optimum, w: Array, b: object, evaluation: Evaluation, tol: float) -> Judgement:
        problem = solution.problem
        floor = lower_bound(solution)
        ceiling = solution.objective + solution.gap
        is_below = evaluation.high < floor * (1 - min(tol, ROUNDED))

        shares, gains = _violations(solution, w, b)
        is_broken = (shares > tol) | (gains > (EPS if is_below else tol) * (floor + baseline(solution)))
        charge = float(gains.sum())
        shortfalls = np.zeros(0)
        if problem.is_hard_row.any():
            lead = problem.loss_function.lead(evaluation.margins)
            shortfalls = np.where(problem.is_hard_row, np.nan_to_num(np.maximum(1 - lead, 0), nan=np.inf), 0)
            gain = float(solution.alpha.reshape(len(lead), -1).sum(axis=1) @ shortfalls)
            # A hard margin's objective has paid for these by lengthening w, but a longer w may break a constraint.
            charge += max(0.0, problem.penalty_value(w, b) + gain - evaluation.high) if problem.is_hard else gain
        is_violated = shortfalls > (0 if is_below and (problem.constraints or not problem.is_hard) else tol)

        objective = evaluation.high + charge
        is_feasible = not (is_broken.any() or is_violated.any())
        low, high, floor, ceiling = np.add([evaluation.low + charge, objective, floor, ceiling], baseline(solution))
        outcome = outcome_of(low, high, floor, ceiling, tol, is_feasible)
        if is_feasible and is_below:
            outcome = ALARM
        objective = objective if is_feasible else evaluation.high
        return cls(outcome, objective, np.flatnonzero(is_broken), np.flatnonzero(is_violated))


def _violations(solution: Optimum, w: Array, b: object) -> tuple[Array, Array]:
    """Per constraint on w: its violation as a share of its terms, and the most that this took off the objective."""
    problem = solution.problem
    if problem.constraints is None or solution.multipliers is None:
        return np.zeros(0), np.zeros(0)
    given = problem.constraints.at(w)
    point = given.point(w, b)
    excess = rounding.precise_scores(as_rows(given.matrix), point, given.targets, 0.0)[0]
    amounts = np.nan_to_num(np.maximum(-excess * (given.high > 0), excess * (given.low < 0)), nan=np.inf)
    magnitudes = abs(given.matrix)
    # Weights that cancel can make a constraint's terms as large as they like, so a weight counts for no more than
    # would move a score by 1.
    counted = np.maximum(np.abs(w), 1 / np.maximum(problem.data.column_sizes, 1))
    counted = np.append(np.minimum(counted, 1 / problem.design.scale), 1.0)
    is_rounding = amounts <= 4 * EPS * (magnitudes @ np.abs(point))
    shares = np.where(is_rounding, 0.0, amounts / (magnitudes @ counted + np.abs(given.targets)))
    return shares, np.nan_to_num(np.abs(solution.multipliers) * amounts)
