"""The method of multipliers finds which kinks the optimum is on. Pivots finish the job, unless there are too many."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.rows import EPS
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.polish import PrimalDual, polish_hinge
from convexclf.solvers.lagrangian.method import MethodOfMultipliers
from convexclf.solvers.newton.pivots import polish_smooth
from convexclf.solvers.route import Found, Request, Route

METHOD = "the augmented Lagrangian method"
MOST_STAGES = 80
FOR_PIVOTS = 1e-5  # A residual at which the split of the rows is nearly right.
NEARLY = 1e-9  # From here, a residual that has stopped falling is rounding.
PIVOT_WORK = 1e9  # For one attempt at the polish.


class AugmentedLagrangian(Route):
    stage = "the augmented Lagrangian method"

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


def candidates_from(problem: Canonical, start: PrimalDual | None, budget: Budget) -> Iterator[Found]:
    """Polished ones while the stages converge, and last the final stage's own."""
    method = MethodOfMultipliers(problem, budget, start)
    size = problem.design.size
    max_pivots = 5 + int(min(200, PIVOT_WORK / factorisation_work(2 * size, 2 * size)))
    next_polish = FOR_PIVOTS if size + len(method.others) <= kkt.LARGEST else -1.0
    previous = np.inf
    for _ in range(MOST_STAGES):
        method.advance()
        if not np.isfinite(method.residual):
            raise Stuck("the multipliers overflowed")
        if method.residual <= next_polish:
            next_polish = method.residual / 100
            with contextlib.suppress(Stuck):
                yield _polished(method, max_pivots), "polished"
        if method.residual <= EPS or (method.residual <= NEARLY and not method.residual < previous / 2):
            break
        previous = method.residual
    yield method.candidate(), "not polished"


def _polished(method: MethodOfMultipliers, max_pivots: int) -> Candidate:
    if method.is_hinge:
        return polish_hinge(
            method.problem, PrimalDual(method.theta, method.alpha), method.budget, max_pivots=max_pivots
        )
    return polish_smooth(method.problem, method.theta, method.budget, max_pivots)
