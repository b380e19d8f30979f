"""Newton's method on a smooth loss, started from the optima of growing samples."""

import contextlib
from collections.abc import Iterator

import numpy as np

from convexclf.budget import BLAS_SPEEDUP, Budget
from convexclf.certify import hessian
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES, WeightPieces
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import minimise
from convexclf.solvers.newton.objective import Objective, sample_sizes
from convexclf.solvers.newton.pivots import polish_smooth
from convexclf.solvers.newton.sweeps import settle_by_sweeps
from convexclf.solvers.newton.systems import ALWAYS_FACTORED, FACTORED, BesideKinks, Equations
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Found, Request, Route

METHOD = "Newton's method"
ON_A_SAMPLE = 1e-4
ROWS_FOR_SWEEPS = 150  # Per coefficient. With fewer, a sample's Hessian gains too little in each step.
TALL = 100  # Rows per coefficient, from which a Hessian is worth using for several steps.
FOR_PIVOTS = 1e-8
FAR = 50  # A sample that happens to be separated sends the fit further than this, which may be no help.


class Newton(Route):
    stage = "Newton's method"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        is_smooth = problem.loss_function.smoothness is not None
        weights = problem.rows.d * problem.scores_per_row
        return is_smooth and (
            not problem.has_kinks_in_w or weights <= MOST_PIVOTED_FEATURES or _has_few_pieces(problem)
        )

    def memory(self, request: Request) -> float:
        problem = request.problem
        unknowns = request.design.width * problem.scores_per_row
        has_hessian = unknowns <= (FACTORED if problem.is_penalised else hessian.LARGEST)
        of_sample = problem.rows.stored * problem.rows.is_local
        return super().memory(request) + 40 * unknowns**2 * has_hessian + of_sample

    def gains_from_start(self, request: Request) -> bool:
        return True

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = newton_design(request.referee)
        theta = design.from_user(*problem.design.to_user(first_point(problem)))
        if request.start is not None:
            theta = design.from_user(request.start.w, request.start.b)
        if not (design.classes and problem.has_kinks_in_w):
            objective = Objective(design, problem.loss_function, problem.cost)
            kinks = Kinks.of(problem) if problem.has_kinks_in_w else Kinks.none(design.size)
            theta, is_settled = _by_sweeps(request, objective, kinks, theta, budget)
            if is_settled and problem.constraints is None:
                yield Candidate(*problem.normalise(*design.to_user(kinks.on_kinks(theta)))), METHOD
            if not is_settled and kinks:
                theta = minimise(objective, theta, BesideKinks(kinks), budget, tolerance=FOR_PIVOTS, steps=15).theta
        yield smooth_optimum(request.referee, theta, budget), METHOD


def _by_sweeps(
    request: Request, objective: Objective, kinks: Kinks, theta: Array, budget: Budget
) -> tuple[Array, bool]:
    """θ, and whether it has settled. The Hessian is a sample's or the last solve's, and failing that the whole's."""
    problem = request.problem
    design = objective.design
    kept = request.kept
    C = problem.C or 1.0
    is_trusted = kept.hessian is not None
    if kept.hessian is not None:
        H: Array | None = C * kept.hessian + _of_ridge(design)
    elif request.start is None:
        theta, H = _from_samples(problem, objective, kinks, theta, budget)
    else:
        H = _of_a_sample(problem, objective, theta)
    is_settled = False
    if H is not None:
        theta, is_settled, H = settle_by_sweeps(objective, H, kinks, theta, budget, is_trusted=is_trusted)
    if not is_settled and _is_tall(design) and (kinks or request.start is not None):
        budget.spend(design.entries * design.width / BLAS_SPEEDUP)
        H = objective.at(theta).hessian().matrix()
        theta, is_settled, H = settle_by_sweeps(objective, H, kinks, theta, budget, is_trusted=True)
    kept.hessian = (H - _of_ridge(design)) / C if is_settled and H is not None else None
    return theta, is_settled


def _of_ridge(design: Design) -> Array:
    return hessian.with_ridge(design, np.zeros((design.size, design.size)), design.ridge, design.sums_to_zero)


def _is_tall(design: Design) -> bool:
    is_narrow = design.size <= ALWAYS_FACTORED and not design.classes
    return is_narrow and not design.rows.is_sparse and design.n >= TALL * design.size


def _has_few_pieces(problem: Problem) -> bool:
    """Or so many rows that a step's QP costs little beside its Hessian."""
    is_affordable = WeightPieces.count(problem) <= MOST_PIVOTED_FEATURES or problem.rows.n > 100 * problem.rows.d
    return problem.scores_per_row == 1 and problem.rows.d <= FACTORED and is_affordable


def _from_samples(
    problem: Problem, objective: Objective, kinks: Kinks, theta: Array, budget: Budget
) -> tuple[Array, Array | None]:
    """The optimum of the largest sample, and the Hessian there if that can stand for the whole's."""
    design = objective.design

    def losses(theta: Array) -> float:
        return float(np.sum(problem.cost * problem.loss_function.value(design.margins(theta))))

    H = None
    for size in sample_sizes(design.n, design.size):
        sample = objective.on_sample(problem.data, size)
        start, is_settled = (
            (theta, False) if H is None else settle_by_sweeps(sample, H, kinks, theta, budget, ON_A_SAMPLE)[:2]
        )
        if not is_settled:
            model = BesideKinks(kinks) if kinks else Equations()
            start = minimise(sample, start, model, budget, tolerance=ON_A_SAMPLE, steps=12).theta
        if problem.penalty_function.strong_convexity or np.abs(start).max() < FAR or losses(start) < losses(theta):
            theta = start
        if _can_stand_for_all(size, design):
            H = sample.at(theta).hessian().matrix()
    return theta, H


def _of_a_sample(problem: Problem, objective: Objective, theta: Array) -> Array | None:
    """The Hessian of the largest sample, if that can stand for the whole's."""
    size = max(sample_sizes(objective.design.n, objective.design.size), default=0)
    if not _can_stand_for_all(size, objective.design):
        return None
    return objective.on_sample(problem.data, size).at(theta).hessian().matrix()


def _can_stand_for_all(size: int, design: Design) -> bool:
    return size >= ROWS_FOR_SWEEPS * design.size and design.size <= ALWAYS_FACTORED


def first_point(problem: Canonical) -> Array:
    """Zero, but for a free b that cancels the mean offset."""
    if problem.data.offset is None or not problem.has_free_intercept:
        return np.zeros(problem.design.size)
    return problem.design.from_user(np.zeros(problem.rows.d), -np.average(problem.data.offset, weights=problem.cost))


def newton_design(referee: Referee) -> Design:
    """Without the directions in which an MLE is flat, unless a constraint could tell them apart."""
    return referee.problem.design if referee.problem.has_kinks_in_w else referee.identified


def smooth_optimum(referee: Referee, theta: Array, budget: Budget) -> Candidate:
    """The optimum of a smooth loss, from a start in the variables of `newton_design`."""
    problem = referee.problem
    design = newton_design(referee)
    theta = design.without_shared_part(theta)
    if problem.has_kinks_in_w:
        return polish_smooth(problem, theta, budget)
    objective = Objective(design, problem.loss_function, problem.cost)
    steps = 500 if problem.penalty_function.strong_convexity else 100 if problem.is_penalised else 50
    theta = minimise(objective, theta, Equations(), budget, steps=steps).theta
    if problem.loss_function.is_piecewise_quadratic:
        with contextlib.suppress(Stuck):
            return polish_smooth(problem, theta, budget)
    return Candidate(*problem.normalise(*design.to_user(design.without_shared_part(theta))))
