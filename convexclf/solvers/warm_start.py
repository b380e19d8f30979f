"""From the optimum of a nearby problem. Where little has changed, the last steps of a solve are all that it takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import InputError, check_kind
from convexclf.problems.base import BaseProblem
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution
from convexclf.solvers.active_set.polish import PrimalDual, polish_hinge
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES
from convexclf.solvers.route import Found, Request, Route

MOST_PIVOTS = 25


class PivotsFromStart(Route):
    """For a hinge. The routes for other losses start where the request says."""

    stage = "pivots from the start"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        has_multipliers = request.start is not None and request.start.alpha is not None
        is_narrow = problem.design.size <= MOST_PIVOTED_FEATURES
        return has_multipliers and is_narrow and problem.loss_function.is_piecewise_linear

    def chases_a_hard_margin(self, request: Request) -> bool:
        return False

    def gains_from_start(self, request: Request) -> bool:
        return True

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        start = request.start
        assert start is not None and start.alpha is not None
        guess = PrimalDual(request.design.from_user(start.w, start.b), start.alpha)
        yield polish_hinge(request.problem, guess, budget, max_pivots=MOST_PIVOTS), self.stage


def carried_over(start: object, problem: Problem) -> Candidate:
    """As much of that optimum as means the same in this problem."""
    check_kind(start, Solution, "start", "solve on a nearby problem")
    assert isinstance(start, Solution)
    former = start.problem
    if former.shape != problem.shape:
        raise InputError(f"start has weights of shape {start.w.shape}, which are not this problem's: leave it out")
    has_same_constraints = _layout(former) == _layout(problem)
    candidate = start.candidate if has_same_constraints else Candidate(start.w, start.b, attack=start.attack)
    alpha = None
    if former.rows.n == problem.rows.n and former.loss == problem.loss and problem.loss_function.has_slack:
        alpha = _rescaled(start.alpha, former, problem)
        alpha = problem.loss_function.allowed(alpha, problem.caps)
    elif problem.has_norms and not problem.loss_function.is_piecewise_linear:
        alpha = problem.dual_weights(problem.margins(start.w, start.b))
    return replace(candidate, b=start.b * problem.has_intercept, alpha=alpha)


def multipliers_carried_over(start: object, problem: BaseProblem) -> Array | None:
    """For a kernel, whose method needs Σαᵢyᵢ = 0 from its start."""
    check_kind(start, KernelSolution, "start", "solve on a nearby kernel problem")
    assert isinstance(start, KernelSolution)
    former = start.problem
    has_same_rows = np.array_equal(former.signs * former.sample_weight, problem.signs * problem.sample_weight)
    return _rescaled(start.alpha, former, problem) if has_same_rows and former.C and problem.C else None


def _rescaled(alpha: Array, former: BaseProblem, problem: BaseProblem) -> Array:
    """Each multiplier keeps its share of its row's cost, and one at its cap stays exactly there."""
    if former.is_hard or problem.is_hard:
        return alpha
    was, now = (per_row(each.cost, alpha) for each in (former, problem))
    return np.asarray(np.divide(alpha, was, out=np.zeros(alpha.shape), where=was > 0) * now)


def _layout(problem: Problem) -> object:
    given = problem.constraints
    return given and (given.low.tolist(), given.high.tolist(), [ball.row for ball in given.balls])
