"""The method of multipliers finds which kinks the optimum is on. Pivots finish the job, unless there are too many."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.problem import Problem
from convexclf.problems.terms.constraints import LinearConstraints
from convexclf.problems.terms.curved import Curved
from convexclf.rows import EPS
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.polish import PrimalDual, polish_hinge
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.kernel.polish import polish_in_dual
from convexclf.solvers.lagrangian.method import MethodOfMultipliers
from convexclf.solvers.newton.pivots import polish_smooth
from convexclf.solvers.newton.systems import FACTORED
from convexclf.solvers.route import Found, Request, Route

METHOD = "the augmented Lagrangian method"
MOST_STAGES = 80
FOR_PIVOTS = 1e-5  # A residual at which the split of the rows is nearly right.
FOR_THE_DUAL = 1e-4  # There a pivot only updates a factor, so more of them can be afforded.
NEARLY = 1e-9  # From here, a residual that has stopped falling is rounding.
PIVOT_WORK = 1e9  # For one attempt at the polish.


class AugmentedLagrangian(Route):
    stage = "the augmented Lagrangian method"
    takes_terms = (LinearConstraints, Curved)

    def applies(self, request: Request) -> bool:
        problem = request.problem
        return problem.loss_function.is_piecewise_linear or problem.has_l1_or_constraints

    def memory(self, request: Request) -> float:
        problem = request.problem
        size = request.design.width * problem.scores_per_row
        of_subsets = 4 * problem.rows.stored * problem.rows.is_local
        return 2 * super().memory(request) + 100 * size**2 * (size <= kkt.LARGEST) + of_subsets

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        for candidate, finish in candidates_from(request.problem, None, budget):
            yield candidate, f"{METHOD}, {finish}"


def candidates_from(problem: Problem, start: PrimalDual | None, budget: Budget) -> Iterator[Found]:
    """Polished ones while the stages converge, and last the final stage's own."""
    method = MethodOfMultipliers(problem, budget, start)
    next_polish = FOR_THE_DUAL if _has_pivots_in_dual(problem) else FOR_PIVOTS if _has_pivots_in_w(problem) else -1.0
    previous = np.inf
    for _ in range(MOST_STAGES):
        method.advance()
        if not np.isfinite(method.residual):
            raise Stuck("the multipliers overflowed")
        if method.residual <= next_polish and not method.is_on_a_curve:
            next_polish = method.residual / 100
            with contextlib.suppress(Stuck):
                yield _polished(problem, method), "polished"
        if method.residual <= EPS or (method.residual <= NEARLY and not method.residual < previous / 2):
            break
        previous = method.residual
    yield method.candidate(), "not polished"


def _has_pivots_in_w(problem: Canonical) -> bool:
    return problem.design.size + WeightPieces.count(problem) <= kkt.LARGEST


def _has_pivots_in_dual(problem: Problem) -> bool:
    is_wide = problem.rows.is_local and problem.rows.d > FACTORED
    return is_wide and problem.is_plain_svm and problem.has_free_intercept


def _polished(problem: Problem, method: MethodOfMultipliers) -> Candidate:
    if _has_pivots_in_dual(problem):
        return polish_in_dual(problem, method.alpha, method.budget)
    size = problem.design.size
    max_pivots = 5 + int(min(200, PIVOT_WORK / factorisation_work(2 * size, 2 * size)))
    if method.is_hinge:
        return polish_hinge(problem, PrimalDual(method.theta, method.alpha), method.budget, max_pivots=max_pivots)
    return polish_smooth(problem, method.theta, method.budget, max_pivots)
