"""The textbook soft margin on a few rows, where stating the whole formulation takes longer than solving it."""

from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget
from convexclf.formulations.working_set import slack_qp
from convexclf.solvers import backends
from convexclf.solvers.active_set.polish import PrimalDual, polish_hinge, snap_to_bounds
from convexclf.solvers.cvxpy_program.route import is_small
from convexclf.solvers.route import Found, Request, Route
from convexclf.solvers.small_c import at_visible_C

WELL_SCALED = 1e4  # The most that a ridge weight may differ from the costs, either way.
MOST_PIVOTS = 40


class SmallSlackQP(Route):
    stage = "the program in cvxpy"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        if not (problem.is_plain_svm and is_small(problem) and problem.cost.all()):
            return False
        ratios = request.design.ridge[: problem.rows.d] / problem.cost.max()
        return ratios.min() >= 1 / WELL_SCALED and ratios.max() <= WELL_SCALED and at_visible_C(problem) is problem

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = request.design
        unit = problem.cost.max()
        A = design.matrix()
        program, theta, margin = slack_qp(A, np.ones(design.n), problem.cost / unit, design.ridge / unit, np.zeros(0))
        backends.run(program, backends.DEFAULT, budget, rough=True)
        guess = PrimalDual(theta.value, snap_to_bounds(unit * margin.dual_value, 1 - A @ theta.value, problem.cost))
        candidate = polish_hinge(problem, guess, budget, max_pivots=MOST_PIVOTS)
        yield candidate, f"primal program in cvxpy ({backends.DEFAULT}), polished"
