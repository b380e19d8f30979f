"""Coordinate ascent on the dual finds the split of the rows, and conjugate gradients finish it."""

from collections.abc import Iterator

from convexclf.budget import Budget
from convexclf.problems.problem import Problem
from convexclf.solvers.active_set import kkt
from convexclf.solvers.route import Found, Request, Route

NO_OTHER_ROUTE = 20_000_000  # Entries from which nothing else is quick on thousands of features.


class DualAscent(Route):
    stage = "dual coordinate ascent"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        has_pieces_on_w = problem.constraints is None or not problem.constraints.names_b
        can_stack = problem.rows.is_sparse and has_pieces_on_w and problem.penalty_function.strong_convexity > 0
        return problem.is_binary_hinge and problem.rows.is_local and (problem.is_plain or can_stack)

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        from convexclf.solvers.dual_ascent.ascent import (
            dual_optimum,  # Importing numba takes longer than a small solve.
        )

        is_patient = request.problem.C is None and _has_no_other_route(request.problem)
        candidate = dual_optimum(request.problem, budget, patient=is_patient)
        yield candidate, "dual coordinate ascent, polished by conjugate gradients"


def _has_no_other_route(problem: Problem) -> bool:
    rows = problem.rows
    return rows.d > kkt.LARGEST and rows.n * rows.d > NO_OTHER_ROUTE
