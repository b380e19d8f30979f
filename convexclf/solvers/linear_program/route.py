"""The dual program is given to an interior-point method that suits its dense core, and failing that to HiGHS."""

import contextlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.linear_program import SOLVER_TOLERANCES
from convexclf.errors import Stuck
from convexclf.memory import TooLarge
from convexclf.problems.candidate import Candidate
from convexclf.solvers import highs
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.route import Found, Request, Route

BY_INTERIOR_POINTS = "the dual linear program, by an interior-point method"
BY_HIGHS = "the dual linear program in HiGHS"
PASSES = 500
BYTES_PER_ENTRY = 300


class DualLinearProgram(Route):
    stage = "the dual linear program"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        loss = problem.loss_function
        is_hinge = loss.is_piecewise_linear and loss.max_slope == 1 and problem.cost.max() < np.inf
        is_wide = problem.rows.d * problem.scores_per_row > MOST_PIVOTED_FEATURES
        is_sparse = problem.rows.is_local and problem.rows.is_sparse
        return is_hinge and not problem.penalty_function.ridge.any() and is_sparse and is_wide

    def memory(self, request: Request) -> float:
        return super().memory(request) + BYTES_PER_ENTRY * request.design.entries * request.problem.scores_per_row

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        program = Dual(problem, problem.cost)
        for solve, method in ((_by_interior_points, BY_INTERIOR_POINTS), (_by_highs, BY_HIGHS)):
            if (optimum := solve(program, budget.renewed())) is not None:
                yield optimum, method
                again = Dual(problem, np.asarray(optimum.alpha))  # At a huge C, α is far below its cap.
                if (optimum := solve(again, budget.renewed())) is not None:
                    yield optimum, method


def _by_interior_points(program: Dual, budget: Budget) -> Candidate | None:
    from convexclf.solvers.linear_program.interior_point import InteriorPoint  # Importing numba is slow.

    with contextlib.suppress(Stuck, TooLarge):
        if program.is_slack.any() and (optimum := InteriorPoint(program, budget).optimum()):
            return program.candidate(*optimum)
    return None


def _by_highs(program: Dual, budget: Budget) -> Candidate:
    budget.spend(PASSES * program.problem.design.entries)
    zeros = np.zeros(len(program.equations))
    box = (program.low, program.high)
    options = SOLVER_TOLERANCES | {"solver": "ipm"}
    solver = budget.waiting_for(partial(highs.minimised, program.costs, program.A, (zeros, zeros), box, options))
    if solver.getModelStatus().name != "kOptimal":
        raise Stuck("HiGHS found no optimum of the dual linear program")
    answer = solver.getSolution()
    return program.candidate(np.clip(answer.col_value, *box), np.array(answer.row_dual))
