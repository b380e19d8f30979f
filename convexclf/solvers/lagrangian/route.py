"""The method of multipliers finds which kinks the optimum is on. Pivots finish the job, unless there are too many."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.problems.coordinates import Coordinates
from convexclf.rows import EPS
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.linear import PrimalDual
from convexclf.solvers.active_set.polish import polish_by_pivots
from convexclf.solvers.lagrangian.equations import FACTORED
from convexclf.solvers.lagrangian.method import MethodOfMultipliers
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
        has_kinks = problem.loss_function.is_piecewise_linear or problem.has_l1_or_constraints
        return has_kinks and not problem.is_plain_svm

    def cost(self, request: Request) -> float:
        problem = request.problem
        one_pass = request.design.entries * problem.scores_per_row
        size = request.design.width * problem.scores_per_row
        if problem.loss_function.is_piecewise_linear and not problem.penalty_function.strong_convexity:
            return 300 * one_pass + 1000 * factorisation_work(size, size)  # A linear program takes many more steps.
        return 3000 * one_pass if size > FACTORED else 300 * one_pass + 30 * factorisation_work(size, size)

    def memory(self, request: Request) -> float:
        problem = request.problem
        size = request.design.width * problem.scores_per_row
        of_subsets = 4 * problem.rows.stored * problem.rows.is_local
        return 2 * super().memory(request) + 100 * size**2 * (size <= kkt.LARGEST) + of_subsets

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        coordinates = Coordinates(request.problem, request.design)
        for candidate, finish in candidates_from(coordinates, None, budget):
            yield candidate, f"{METHOD}, {finish}"


def candidates_from(coordinates: Coordinates, start: PrimalDual | None, budget: Budget) -> Iterator[Found]:
    """Polished ones while the stages converge, and last the final stage's own."""
    method = MethodOfMultipliers(coordinates, budget, start)
    max_pivots = 5 + int(min(200, PIVOT_WORK / factorisation_work(2 * coordinates.size, 2 * coordinates.size)))
    next_polish = FOR_PIVOTS if coordinates.size + len(method.others) <= kkt.LARGEST else -1.0
    previous = np.inf
    for _ in range(MOST_STAGES):
        method.advance()
        if not np.isfinite(method.residual):
            raise Stuck("the multipliers overflowed")
        if method.residual <= next_polish:
            next_polish = method.residual / 100
            with contextlib.suppress(Stuck):
                yield (
                    polish_by_pivots(coordinates, PrimalDual(method.theta, method.alpha), budget, max_pivots),
                    "polished",
                )
        if method.residual <= EPS or (method.residual <= NEARLY and not method.residual < previous / 2):
            break
        previous = method.residual
    yield method.candidate(), "not polished"
