"""Coordinate ascent on the dual finds the split of the rows, and conjugate gradients finish it."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.kernel_matrix import LinearGram
from convexclf.problems.problem import Problem
from convexclf.solvers.active_set import kkt
from convexclf.solvers.kernel import dual as kernel_dual
from convexclf.solvers.kernel.polish import polished
from convexclf.solvers.lagrangian.method import MethodOfMultipliers
from convexclf.solvers.lagrangian.route import METHOD, MOST_STAGES, NEARLY
from convexclf.solvers.route import Found, Request, Route

EPOCHS = 100
FEWEST_FEATURES = 1000
LARGE_REACH = 2.0  # Of C·‖x‖².
FOR_PIVOTS = 2e-5
FOR_THE_DUAL = 1e-4  # A residual at which all but a few rows are on their right side.
CRAWL = 1.5e9  # Added where rows outnumber features: the dual's Hessian is then singular, and the ascent slow.
NO_OTHER_ROUTE = 20_000_000  # Entries from which nothing else is quick on thousands of features.


class DualAscent(Route):
    stage = "dual coordinate ascent"

    def applies(self, request: Request) -> bool:
        return request.problem.is_plain_svm and request.problem.rows.is_local

    def cost(self, request: Request) -> float:
        rows = request.problem.rows
        if rows.n > rows.d:
            return EPOCHS * request.design.entries + CRAWL
        return EPOCHS * request.design.entries * request.slowdown

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        from convexclf.solvers.dual_ascent.ascent import (
            dual_optimum,  # Importing numba takes longer than a small solve.
        )

        is_patient = request.problem.is_hard and _has_no_other_route(request.problem)
        candidate = dual_optimum(request.problem, budget, patient=is_patient)
        yield candidate, "dual coordinate ascent, polished by conjugate gradients"


class LagrangianThenDual(Route):
    """Where a large C leaves about as many rows on the margin as there are features, ascent crawls."""

    stage = "the augmented Lagrangian method"

    def applies(self, request: Request) -> bool:
        return DualAscent().applies(request) and request.problem.rows.d > FEWEST_FEATURES

    def cost(self, request: Request) -> float:
        problem = request.problem
        rows = problem.rows
        reach = (problem.C or np.inf) * float(np.sum(problem.data.column_sizes**2)) * problem.sample_weight.mean()
        is_crawling = rows.n > 2 * rows.d and LARGE_REACH < reach < np.inf
        return DualAscent().cost(request) * (0.99 if is_crawling else 1.01)

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        from convexclf.solvers.dual_ascent.ascent import Dual

        problem = request.problem
        method = MethodOfMultipliers(Coordinates(problem, request.design), budget)
        for _ in range(MOST_STAGES):
            method.advance()
            if method.residual <= FOR_THE_DUAL:
                found = Dual(problem, budget, method.candidate()).polish(may_factor=True)
                if found is None and method.residual <= FOR_PIVOTS and problem.has_free_intercept:
                    with contextlib.suppress(Stuck):
                        found = Dual(problem, budget, _pivoted(problem, method.candidate(), budget)).polish(
                            may_factor=True
                        )
                if found is not None:
                    yield found, f"{METHOD}, polished in the dual"
                if method.residual <= NEARLY:
                    break
        yield method.candidate(), f"{METHOD}, not polished"


def _pivoted(problem: Problem, guess: Candidate, budget: Budget) -> Candidate:
    """Where more rows seem to be on the margin than can be, the kernel's pivots sort them one at a time."""
    alpha = np.asarray(guess.alpha)
    point = kernel_dual.Point(alpha, problem.rows.times(problem.rows.combine(alpha * problem.signs)))
    dual = kernel_dual.Dual(LinearGram(problem.X), problem.signs, problem.cost)
    return replace(guess, alpha=polished(dual, point, budget).alpha)


def _has_no_other_route(problem: Problem) -> bool:
    rows = problem.rows
    return rows.d > kkt.LARGEST and rows.n * rows.d > NO_OTHER_ROUTE
