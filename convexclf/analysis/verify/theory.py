"""What the theorems promise for a run, where their assumptions hold. R is the start's distance from the optimum."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from convexclf.analysis.verify.weights import suboptimality
from convexclf.descent import curvature
from convexclf.descent.runner import Trace
from convexclf.descent.steps import BACKTRACKING
from convexclf.problems.kinds import softened
from convexclf.problems.losses.base import MulticlassLoss, RowHessians
from convexclf.problems.losses.cross_entropy import SoftmaxHessians
from convexclf.results import Record
from convexclf.rows import Array
from convexclf.solutions.solution import Solution

LARGEST = 1500  # Weights up to which the condition number is computed.


@dataclass(frozen=True, eq=False, repr=False)
class Bound(Record):
    """An upper bound on the suboptimality at each epoch; for a stochastic method, on its mean over seeds."""

    values: Array
    statement: str


def worst_case(solution: Solution, trace: Trace) -> Bound | None:
    if trace.method not in THEOREMS or solution.problem.is_hard or trace.diverged:
        return None
    with np.errstate(divide="ignore"):
        found = THEOREMS[trace.method](solution, trace, np.arange(len(trace.objective)))
    # The measured curve is rounded up by the certificate's gap, and so is the bound.
    return found and Bound(suboptimality(solution, solution.objective + solution.gap + found[0]), found[1])


def _guaranteed_step(solution: Solution, trace: Trace) -> float | None:
    """The least step taken, if every step gains ½η‖g‖²."""
    if not solution.problem.has_smooth_loss:
        return None
    safe = 1 / curvature.smoothness(solution.problem)
    step = trace.step
    if step in (None, BACKTRACKING, "constant"):
        return safe
    return float(step) * trace.scale if isinstance(step, Real) and float(step) * trace.scale <= safe else None


def _radius_squared(solution: Solution, trace: Trace) -> float:
    return float(np.sum((trace.iterates[0] - solution.problem.join(solution.w, solution.b)) ** 2))


def _batch(solution: Solution, trace: Trace, k: Array) -> tuple[Array, str] | None:
    if (step := _guaranteed_step(solution, trace)) is None:
        return None
    convex = _radius_squared(solution, trace) / (2 * step) / k
    if mu := curvature.strong_convexity(solution.problem):
        start = trace.objective[0] - solution.objective + solution.gap
        return np.fmin(convex, (1 - step * mu) ** k * start), "min(R²/(2ηk), (1 − ημ)ᵏ(f₀ − f*))"
    return convex, "R²/(2ηk)"


def _proximal(solution: Solution, trace: Trace, k: Array) -> tuple[Array, str] | None:
    """Each step has 2η(f(θ′) − f*) + (1 + ημ)‖θ′ − θ*‖² ≤ ‖θ − θ*‖², and the objective never rises."""
    if (step := _guaranteed_step(solution, trace)) is None:
        return None
    first = _radius_squared(solution, trace) / (2 * step)
    if mu := curvature.strong_convexity(solution.problem):
        linear = np.where(k > 0, first * (1 + step * mu) ** (1.0 - k), np.inf)
        return np.minimum(first / k, linear), "R²/(2η)·min(1/k, (1 + ημ)¹⁻ᵏ)"
    return first / k, "R²/(2ηk)"


def _accelerated(solution: Solution, trace: Trace, k: Array) -> tuple[Array, str] | None:
    """No iterate is further from the optimum than the start, and the objective never rises."""
    if (step := _guaranteed_step(solution, trace)) is None:
        return None
    since = k - np.maximum.accumulate(np.where(np.isin(k, trace.restarts), k, 0))
    longest = np.maximum.accumulate(since)
    return 2 * _radius_squared(solution, trace) / step / longest**2, "2R²/(ηj²), j the longest stretch with no restart"


def _pegasos(solution: Solution, trace: Trace, k: Array) -> tuple[Array, str] | None:
    """Every iterate is a mean of rows' gradients, so with caps cᵢ, B² = 4n·Σcᵢ²‖xᵢ‖² bounds the step's mean square."""
    problem = solution.problem
    is_unit_ridge = problem.is_plain and curvature.strong_convexity(problem) == 1
    if trace.step is not None or not is_unit_ridge or trace.iterates[0].any():
        return None
    n = len(problem.cost)
    squares = problem.rows.row_squares() + problem.has_intercept
    loss = problem.loss_function
    in_classes = loss.squared_slope(problem.scores_per_row) if isinstance(loss, MulticlassLoss) else 1
    B_squared = 4 * n * problem.caps**2 @ squares * in_classes
    return 2 * B_squared / (k * n + 2), "2B²/(t + 2) in the mean, after t updates"


THEOREMS: dict[str, Callable[[Solution, Trace, Array], tuple[Array, str] | None]] = {
    "batch": _batch,
    "proximal": _proximal,
    "nesterov": _accelerated,
    "fista": _accelerated,
    "pegasos": _pegasos,
}


def condition_number(solution: Solution) -> float | None:
    """Of the Hessian at the optimum. The hinge has none, so there every row is given a curvature of 1."""
    problem = solution.problem
    if np.prod(problem.shape) > LARGEST or problem.has_kinks_in_w:  # Only some weights are then free to move.
        return None
    if problem.is_hard:
        problem = softened(problem, 1.0)
    margins = problem.margins(solution.w, solution.b)
    by_row = problem.loss_function.hessians(margins)
    if not problem.loss_function.smoothness:
        classes = problem.scores_per_row
        by_row = (
            RowHessians(np.ones(len(margins)))
            if problem.is_binary
            else SoftmaxHessians(np.full(margins.shape, classes**-0.5))
        )
    eigenvalues = np.linalg.eigvalsh(curvature.hessian(problem, by_row))
    # The objective is flat, harmlessly, where unpenalised weights move together in all classes.
    flat = (
        0 if problem.is_binary else np.count_nonzero(problem.penalty_function.ridge == 0) - (not problem.has_intercept)
    )
    return float(eigenvalues[-1] / eigenvalues[flat]) if eigenvalues[flat] > 1e-15 * eigenvalues[-1] else np.inf
