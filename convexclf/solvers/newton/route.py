"""Newton's method on a smooth loss, started from the optima of growing samples."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.certify.candidate import Candidate
from convexclf.certify.referee import Referee
from convexclf.errors import Stuck
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.active_set.polish import polish_differentiable
from convexclf.solvers.active_set.smooth import polish_quadratic
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES
from convexclf.solvers.newton.minimise import SmoothObjective, sample_sizes
from convexclf.solvers.route import Found, Request, Route

FAR = 50  # A sample that happens to be separated sends the fit further than this, which may be no help.


class Newton(Route):
    def applies(self, request: Request) -> bool:
        problem = request.problem
        is_smooth = problem.loss_function.smoothness is not None
        weights = problem.rows.d * problem.scores_per_row
        return is_smooth and (not problem.has_l1_or_constraints or weights <= MOST_PIVOTED_FEATURES)

    def cost(self, request: Request) -> float:
        return 100 * request.design.entries * request.slowdown

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = newton_design(request.referee)
        loss = problem.loss_function
        objective = SmoothObjective(design, loss, problem.cost)

        def losses(theta: Array) -> float:
            return float(problem.cost @ loss.value(design.margins_with_offset(theta)))

        theta = first_point(problem, design)
        for size in () if problem.has_l1_or_constraints else sample_sizes(design.n, theta.size):
            start = objective.on_sample(problem.data.codes, size).minimise(theta, budget, tolerance=1e-4, steps=12)
            if problem.penalty_function.strong_convexity or np.abs(start).max() < FAR or losses(start) < losses(theta):
                theta = start
        yield smooth_optimum(request.referee, theta, budget), "Newton's method"


def first_point(problem: Problem, design: Design) -> Array:
    """Zero, but for a free b that cancels the mean offset."""
    if problem.data.offset is None or not problem.has_free_intercept:
        return np.zeros((design.width, *problem.shape[:-1]))
    return design.from_user(np.zeros(problem.rows.d), -np.average(problem.data.offset, weights=problem.cost))


def newton_design(referee: Referee) -> Design:
    """Without the directions in which an MLE is flat, unless a constraint could tell them apart."""
    return referee.design if referee.problem.has_l1_or_constraints else referee.identified.design


def smooth_optimum(referee: Referee, theta: Array, budget: Budget) -> Candidate:
    """The optimum of a smooth loss, from a start in the coordinates of `newton_design`."""
    problem = referee.problem
    design = newton_design(referee)
    coordinates = Coordinates(problem, design)
    if problem.has_l1_or_constraints:
        return polish_differentiable(coordinates, coordinates.gauged(theta), budget)

    objective = SmoothObjective(design, problem.loss_function, problem.cost)
    steps = 500 if problem.penalty_function.strong_convexity else 100 if problem.is_penalised else 50
    theta = objective.minimise(hessian.without_shared_part(theta), budget, steps=steps)
    if problem.loss_function.is_piecewise_quadratic:
        with contextlib.suppress(Stuck):
            return polish_quadratic(coordinates, theta, budget)
    return Candidate(*problem.normalise(*design.to_user(hessian.without_shared_part(theta))))
