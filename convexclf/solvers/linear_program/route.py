"""The dual program is given to our interior-point method and pivots, or to HiGHS. Each is the other's fallback."""

import contextlib
from collections.abc import Callable, Iterator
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

BY_INTERIOR_POINTS = "the dual linear program, by an interior-point method and pivots"
BY_HIGHS = "the dual linear program in HiGHS"
HIGHS_PASSES = 500  # Over X, that a run of HiGHS is charged.
BYTES_PER_ENTRY = 300
LARGE = 1000  # Equations and rows, up to which a dense factor costs little.
LITTLE_FILL = 100  # The entries of a median equation times those of a variable, where both methods took as long.

Method = Callable[[Dual, Budget], Candidate]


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
        methods = [(_by_interior_points, BY_INTERIOR_POINTS), (_by_highs, BY_HIGHS)]
        first, last = reversed(methods) if _has_sparse_factors(program) else methods
        with contextlib.suppress(Stuck, TooLarge, np.linalg.LinAlgError):
            yield from _optima(program, *first, budget)
        yield from _optima(program, *last, budget)


def _has_sparse_factors(program: Dual) -> bool:
    """Whether the program is large, and most of its lines so short that HiGHS's sparse factors beat a dense one."""
    if min(len(program.slacks), len(program.places)) <= LARGE:
        return False
    per_variable = (program.A.nnz - len(program.slacks)) / len(program.places)
    return bool(np.median(np.diff(program.A.indptr) - 1) * per_variable < LITTLE_FILL)


def _optima(program: Dual, solve: Method, method: str, budget: Budget) -> Iterator[Found]:
    optimum = solve(program, budget.renewed())
    yield optimum, method
    again = Dual(program.problem, np.asarray(optimum.alpha))  # At a huge C, α is far below its cap.
    yield solve(again, budget.renewed()), method


def _by_interior_points(program: Dual, budget: Budget) -> Candidate:
    """The steps go to their end if the pivots fail from an earlier point, or if some weight has no penalty.

    The certificate of such a weight needs multipliers that are strictly inside their bounds, and a vertex has few.
    """
    from convexclf.solvers.linear_program.crossover import Crossover  # Importing numba is slow.
    from convexclf.solvers.linear_program.interior_point import InteriorPoint

    if not program.limits.any():
        raise Stuck("no weight can leave zero, so the program has no interior to start from")

    def optimum(*, to_the_end: bool) -> Candidate:
        guess = InteriorPoint(program, budget, to_the_end=to_the_end).guess()
        return program.candidate(*Crossover(program, guess, budget).optimum())

    if not program.problem.penalty_function.is_free[:-1].any():
        with contextlib.suppress(Stuck, np.linalg.LinAlgError):
            return optimum(to_the_end=False)
    return optimum(to_the_end=True)


def _by_highs(program: Dual, budget: Budget) -> Candidate:
    budget.spend(HIGHS_PASSES * program.problem.design.entries)
    zeros = np.zeros(len(program.equations))
    box = (program.low, program.high)
    options = SOLVER_TOLERANCES | {"solver": "ipm"}
    solver = budget.waiting_for(partial(highs.minimised, program.costs, program.A, (zeros, zeros), box, options))
    if solver.getModelStatus().name != "kOptimal":
        raise Stuck("HiGHS found no optimum of the dual linear program")
    answer = solver.getSolution()
    return program.candidate(np.clip(answer.col_value, *box), np.array(answer.row_dual))
