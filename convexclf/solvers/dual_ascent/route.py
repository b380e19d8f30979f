"""Coordinate ascent on the dual finds the split of the rows, and conjugate gradients finish it."""

from collections.abc import Iterator

from convexclf.budget import Budget
from convexclf.solvers.active_set import kkt
from convexclf.solvers.route import Found, Request, Route

EPOCHS = 100
CRAWL = 1.5e9  # Added where rows outnumber features: the dual's Hessian is then singular, and the ascent slow.
NO_OTHER_ROUTE = 20_000_000  # Entries from which nothing else is quick on thousands of features.


class DualAscent(Route):
    def applies(self, request: Request) -> bool:
        return request.problem.is_plain_svm

    def cost(self, request: Request) -> float:
        rows = request.problem.rows
        if rows.n > rows.d:
            return EPOCHS * request.design.entries + CRAWL
        return EPOCHS * request.design.entries * request.slowdown

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        from convexclf.solvers.dual_ascent.ascent import (
            dual_optimum,  # Importing numba takes longer than a small solve.
        )

        rows = request.problem.rows
        is_patient = rows.d > kkt.LARGEST and rows.n * rows.d > NO_OTHER_ROUTE
        candidate = dual_optimum(request.problem, budget, patient=is_patient)
        yield candidate, "dual coordinate ascent, polished by conjugate gradients"
