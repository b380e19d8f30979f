"""Newton's method on a smooth loss, started from the optima of growing samples."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.active_set.polish import polish_differentiable
from convexclf.solvers.active_set.smooth import polish_quadratic
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES, WeightPieces
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import SmoothObjective, sample_sizes
from convexclf.solvers.newton.sweeps import settle_by_sweeps
from convexclf.solvers.newton.systems import ALWAYS_FACTORED, FACTORED
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Found, Request, Route

METHOD = "Newton's method"
ON_A_SAMPLE = 1e-4
ROWS_FOR_SWEEPS = 150  # Per coefficient. With fewer, a sample's Hessian gains too little in each step.
FOR_PIVOTS = 1e-8
FAR = 50  # A sample that happens to be separated sends the fit further than this, which may be no help.


class Newton(Route):
    stage = "Newton's method"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        is_smooth = problem.loss_function.smoothness is not None
        weights = problem.rows.d * problem.scores_per_row
        return is_smooth and (
            not problem.has_l1_or_constraints or weights <= MOST_PIVOTED_FEATURES or _has_few_pieces(problem)
        )

    def cost(self, request: Request) -> float:
        return 100 * request.design.entries * request.slowdown

    def memory(self, request: Request) -> float:
        problem = request.problem
        unknowns = request.design.width * problem.scores_per_row
        has_hessian = unknowns <= (FACTORED if problem.is_penalised else hessian.LARGEST)
        of_sample = problem.rows.stored * problem.rows.is_local
        return super().memory(request) + 40 * unknowns**2 * has_hessian + of_sample

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = newton_design(request.referee)
        kinks = Kinks.of(Coordinates(problem, design)) if problem.is_binary else None
        objective = SmoothObjective(design, problem.loss_function, problem.cost, kinks=kinks)
        theta = first_point(problem, design)
        if kinks is not None or not problem.has_l1_or_constraints:
            theta, H = _from_samples(problem, objective, theta, budget)
            is_settled = False
            if H is not None:
                theta, is_settled = settle_by_sweeps(objective, H, theta, budget)
            if is_settled and kinks is None:
                yield _candidate(problem, design, theta), METHOD
            if not is_settled and kinks is not None:
                theta = objective.minimise(theta, budget, tolerance=FOR_PIVOTS, steps=15)
        yield smooth_optimum(request.referee, theta, budget), METHOD


def _has_few_pieces(problem: Problem) -> bool:
    """Or so many rows that a step's QP costs little beside its Hessian."""
    is_affordable = WeightPieces.count(problem) <= MOST_PIVOTED_FEATURES or problem.rows.n > 100 * problem.rows.d
    return problem.is_binary and problem.rows.d <= FACTORED and is_affordable


def _from_samples(
    problem: Problem, objective: SmoothObjective, theta: Array, budget: Budget
) -> tuple[Array, Array | None]:
    """The optimum of the largest sample, and the Hessian there if that can stand for the whole's."""
    design = objective.design

    def losses(theta: Array) -> float:
        return float(np.sum(problem.cost * problem.loss_function.value(design.margins_with_offset(theta))))

    H = None
    for size in sample_sizes(design.n, theta.size):
        sample = objective.on_sample(problem.data, size)
        start, is_settled = (theta, False) if H is None else settle_by_sweeps(sample, H, theta, budget, ON_A_SAMPLE)
        if not is_settled:
            start = sample.minimise(start, budget, tolerance=ON_A_SAMPLE, steps=12)
        if problem.penalty_function.strong_convexity or np.abs(start).max() < FAR or losses(start) < losses(theta):
            theta = start
        if size >= ROWS_FOR_SWEEPS * theta.size and theta.size <= ALWAYS_FACTORED:
            H = hessian.matrix(sample.design, sample.loss, sample.cost, sample.design.margins_with_offset(theta))
    return theta, H


def first_point(problem: Problem, design: Design) -> Array:
    """Zero, but for a free b that cancels the mean offset."""
    if problem.data.offset is None or not problem.has_free_intercept:
        return np.zeros((design.width, *problem.shape[:-1]))
    return design.from_user(np.zeros(problem.rows.d), -np.average(problem.data.offset, weights=problem.cost))


def newton_design(referee: Referee) -> Design:
    """Without the directions in which an MLE is flat, unless a constraint could tell them apart."""
    return referee.problem.design if referee.problem.has_l1_or_constraints else referee.identified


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
    return _candidate(problem, design, theta)


def _candidate(problem: Problem, design: Design, theta: Array) -> Candidate:
    return Candidate(*problem.normalise(*design.to_user(hessian.without_shared_part(theta))))
