"""A hinge under a pure L1 penalty is a linear program. On wide, sparse rows, HiGHS solves its dual soonest.

With each margin written as mᵢ = aᵢ·θ, the dual is to maximise Σαᵢ subject to 0 ≤ αᵢ ≤ Csᵢ and |Σαᵢaᵢⱼ| ≤ l1ⱼ for each
coefficient. The multipliers of those last constraints are θ. A constraint g·θ ≥ t is one more row, with the target t.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify.linear_program import SOLVER_TOLERANCES
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pairs import Pairs
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers import highs
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES, l1_bounds
from convexclf.solvers.route import Found, Request, Route

METHOD = "the dual linear program in HiGHS"
PASSES = 500
BYTES_PER_ENTRY = 300


class DualLinearProgram(Route):
    stage = METHOD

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
        vertex = _vertex(request, request.problem.cost, budget)
        yield vertex, METHOD
        yield _vertex(request, np.asarray(vertex.alpha), budget), METHOD  # At a huge C, α is far below its cap.


def _vertex(request: Request, sizes: Array, budget: Budget) -> Candidate:
    """The variables are α, the constraints' multipliers, and each coefficient's Σαᵢaᵢⱼ.

    `sizes` are about those of α, whose rounding the program allows for.
    """
    budget.spend(PASSES * request.design.entries)
    problem = request.problem
    design = problem.design
    classes = design.scores_per_row
    places = (
        np.flatnonzero(~operator.is_own) if isinstance(operator := problem.operator, Pairs) else np.arange(design.n)
    )
    rows = places // classes
    limits = np.repeat(np.append(l1_bounds(problem, sizes) / design.scale, 0.0)[: design.width], classes)
    parts = [(problem.operator.sparse_rows(places), np.ones(len(rows)), np.zeros(len(rows)), problem.cost[rows])]
    if (given := problem.constraints) is not None:
        parts.append((problem.rows_on_theta(given.matrix), given.targets, given.low, given.high))
    parts.append((-sparse.eye_array(len(limits)), np.zeros(len(limits)), -limits, limits))
    gains, low, high = (np.concatenate([part[k] for part in parts]) for k in (1, 2, 3))

    balances = sparse.vstack([part[0] for part in parts]).T
    shared, caps = _shared_costs(problem, rows, len(gains))
    zeros = np.zeros(len(limits))
    ranges = (np.append(zeros, np.full(len(caps), -np.inf)), np.append(zeros, caps))
    options = SOLVER_TOLERANCES | {"solver": "ipm"}
    solver = budget.waiting_for(
        partial(highs.minimised, -gains, sparse.vstack([balances, shared]), ranges, (low, high), options)
    )
    if solver.getModelStatus().name != "kOptimal":
        raise Stuck("HiGHS found no optimum of the dual linear program")
    answer = solver.getSolution()
    values = np.clip(answer.col_value, low, high)
    theta = np.where(np.abs(values[-len(limits) :]) < limits, 0.0, -np.array(answer.row_dual)[: len(limits)]) + 0.0
    w, b = problem.to_user(theta)
    alpha = np.bincount(places, values[: len(rows)], design.n * classes).reshape(design.n, *design.classes)
    if given is None:
        return Candidate(w, b, alpha)
    return Candidate(*given.clip(w, b), alpha, values[len(rows) : -len(limits)])


def _shared_costs(problem: Problem, rows: Array, variables: int) -> tuple[sparse.csr_array, Array]:
    """Where only the worst rival counts, a row's multipliers share its cost. These are their sums, and the caps."""
    loss = problem.loss_function
    if not (isinstance(loss, PairLoss) and loss.shares_slack):
        return sparse.csr_array((0, variables)), np.zeros(0)
    sums = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (problem.rows.n, variables))
    return sums, problem.cost
