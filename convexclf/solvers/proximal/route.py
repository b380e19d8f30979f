"""Proximal Newton, where the penalty and the constraints treat each weight by itself."""

from collections.abc import Iterator

from convexclf.budget import Budget
from convexclf.solvers.newton.minimise import ROUNDING
from convexclf.solvers.proximal.columns import Columns
from convexclf.solvers.route import Found, Request, Route


class Proximal(Route):
    stage = "proximal Newton"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        given = problem.constraints
        are_bounds = given is None or (given.box() is not None and not given.names_b)
        is_smooth = problem.loss_function.smoothness is not None
        return problem.rows.is_local and is_smooth and problem.is_penalised and problem.has_kinks_in_w and are_bounds

    def memory(self, request: Request) -> float:
        """The first of a series answers for all the columns that any of them may hold."""
        of_columns = 0 if request.kept.columns else 40 * min(request.design.rows.stored, request.design.n**2)
        return super().memory(request) + of_columns

    def gains_from_start(self, request: Request) -> bool:
        return True

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        from convexclf.solvers.proximal.method import SETTLED, Coordinatewise  # Importing numba is slow.

        request.kept.columns = request.kept.columns or Columns(request.design)
        nearby = request.start
        for tolerance in (ROUNDING, SETTLED):  # Ill-conditioned columns may need the second.
            nearby = Coordinatewise(request.problem, request.kept.columns, tolerance).optimum(budget, nearby)
            yield nearby, self.stage
