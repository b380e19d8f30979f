"""Newton's method on a smooth loss, started from the optima of growing samples."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.certify.candidate import Candidate
from convexclf.certify.referee import Referee
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.solvers.active_set.smooth import polish_quadratic, polish_smooth
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES
from convexclf.solvers.newton.minimise import SmoothObjective, sample_sizes
from convexclf.solvers.route import Found, Request, Route

FAR = 50  # A sample that happens to be separated sends the fit further than this, which may be no help.


class Newton(Route):
    def applies(self, request: Request) -> bool:
        problem = request.problem
        is_smooth = problem.loss_function.smoothness is not None
        return is_smooth and (problem.is_plain or problem.rows.d <= MOST_PIVOTED_FEATURES)

    def cost(self, request: Request) -> float:
        return 100 * request.design.entries * request.slowdown

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = newton_design(request.referee)
        loss = problem.loss_function
        objective = SmoothObjective(design, loss, problem.cost)

        def losses(theta: Array) -> float:
            return float(problem.cost @ loss.value(design.margins(theta)))

        theta = np.zeros((design.width, *problem.shape[:-1]))
        for size in sample_sizes(design.n, theta.size) if problem.is_plain else ():
            start = objective.on_sample(problem.data.codes, size).minimise(theta, budget, tolerance=1e-4, steps=12)
            if problem.is_penalised or np.abs(start).max() < FAR or losses(start) < losses(theta):
                theta = start
        yield smooth_optimum(request.referee, theta, budget), "Newton's method"


def newton_design(referee: Referee) -> Design:
    """Without the directions in which an MLE is flat, unless a constraint could tell them apart."""
    return referee.identified.design if referee.problem.is_plain else referee.design


def smooth_optimum(referee: Referee, theta: Array, budget: Budget) -> Candidate:
    """The optimum of a smooth loss, from a start in the coordinates of `newton_design`."""
    problem = referee.problem
    design = newton_design(referee)
    is_quadratic = problem.loss_function.is_piecewise_quadratic and problem.penalty_function.strong_convexity > 0
    if not problem.is_plain:
        polish = polish_quadratic if is_quadratic and theta.any() else polish_smooth
        return polish(problem, design, theta, budget)

    objective = SmoothObjective(design, problem.loss_function, problem.cost)
    theta = objective.minimise(theta, budget, steps=500 if problem.is_penalised else 50)
    if is_quadratic:
        with contextlib.suppress(Stuck):
            return polish_quadratic(problem, design, theta, budget)
    return Candidate(*problem.normalise(*design.to_user(hessian.without_shared_part(theta))))
