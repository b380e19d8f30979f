"""What a program minimises, from its cost at a few points. Each is the least that its other variables allow there.

A formula with a few free constants that fits all those costs to rounding names the program, whatever its optimum.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.program.copied import Copied
from convexclf.analysis.verify.program.readings import Reading
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.losses import loss_named
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

POINTS = 10
FITS = 1e-6  # Of the costs' spread.
SAME = 1e-4  # Constants that are this near are one.
SHOWS = 1e-5  # Of the same: a term that adds less to it may be only the noise of the fit.
FAR = 1e4  # Multiples of the multipliers' size at which their cap is sought.

LOSSES = {
    "hinge": "the hinge loss",
    "squared_hinge": "squared slacks, which is the squared hinge",
    "modified_huber": "the modified Huber loss",
    "logistic": "the logistic loss",
}
MULTICLASS_LOSSES = {
    "weston_watkins": "a slack for each rival class (Weston–Watkins)",
    "crammer_singer": "one slack for each row (Crammer–Singer)",
    "cross_entropy": "the softmax loss",
}
NO_FLOOR = "slacks that are missing ξ ≥ 0, so that a row beyond its margin earns a reward"
PENALISED_B = "a penalised intercept b"
HARD = "no slack, which is the hard margin"
ZERO_ONE = "labels 0 and 1 where −1 and +1 belong"
FLIPPED = "the labels' signs the other way round"


class Lookalike(NamedTuple):
    differences: list[str]
    """What the program has that the problem does not, apart from its C."""
    C: float | None
    unit: float = 1.0
    """What a dual's variables are multiplied by to be α."""

    def is_at(self, C: float | None) -> bool:
        return self.C is None or C is None or abs(self.C / C - 1) <= SAME


def primal_lookalike(optimum: Solution, program: Copied, reading: Reading, size: float) -> Lookalike | None:
    problem = optimum.problem
    theta = problem.join(optimum.w, optimum.b)
    spread = np.abs(theta) + np.append(1 / problem.design.scale, 1.0) / np.sqrt(problem.rows.d)
    points, costs = _probes(program, reading, theta, spread, size)
    if len(costs) < POINTS:
        return None
    of_b = np.array([np.sum(each[..., -1] ** 2) / 2 for each in points])
    on_b = (problem.has_penalised_intercept, not problem.has_penalised_intercept)
    for (loss, of_loss), (penalty, of_penalty), has_b in product(
        _losses(problem, points), _penalties(problem, points), on_b
    ):
        of_penalty = of_penalty + has_b * of_b
        C = problem.C
        if C is None or not of_loss.any() or not of_penalty.any() or not _fits(of_penalty + C * of_loss, costs):
            terms = [each for each in (of_penalty, of_loss) if each.any()]
            if (factors := _fit(terms, costs)) is None or not (factors > 0).all():
                continue
            C = float(factors[1] / factors[0]) if len(factors) == 2 else None
        if loss == HARD and _allows_slack(problem, program, reading, -theta):
            return None  # No probe met a row's loss, so they say nothing of it.
        differences = [words for words in (loss, penalty) if words]
        if reading.has_b and has_b != problem.has_penalised_intercept:
            differences.append(PENALISED_B if has_b else "an intercept b that is not penalised")
        if reading.has_b != problem.has_intercept:
            differences.append("an intercept b" if reading.has_b else "no intercept b")
        return Lookalike(differences, C)
    return None


def _allows_slack(problem: Problem, program: Copied, reading: Reading, target: Array) -> bool:
    is_solved = program.near(reading.point, target, np.inf) is not None
    return is_solved and problem.least_margin(problem.margins(*problem.split(reading.point.value))) < 1 - SAME


def _losses(problem: Problem, points: list[Array]) -> Iterator[tuple[str, Array]]:
    """The sum of each loss at each point, after its difference from the problem's, in words."""
    margins = [problem.margins(*problem.split(theta)) for theta in points]
    weights = problem.sample_weight
    is_feasible = problem.loss_function.has_slack and min(map(problem.least_margin, margins)) > 1 - SAME
    if is_feasible:
        yield "" if problem.is_hard else HARD, np.zeros(len(points))
        return
    soft = "slacks" if problem.is_hard else ""
    yield soft, np.array([weights @ problem.loss_function.value(m) for m in margins])
    for name, words in (LOSSES if problem.is_binary else MULTICLASS_LOSSES).items():
        yield words, np.array([weights @ loss_named(name).of(problem.data.codes).value(m) for m in margins])
    yield "no sample weights", np.array([problem.loss_function.value(m).sum() for m in margins])
    if problem.is_binary:
        yield NO_FLOOR, np.array([weights @ (1 - m) for m in margins])
        yield (
            "least squares, which also charges the rows beyond the margin",
            np.array([weights @ (1 - m) ** 2 for m in margins]),
        )
        for words, signs in ((ZERO_ONE, problem.data.codes), (FLIPPED, -1)):
            yield words, np.array([weights @ problem.loss_function.value(signs * m) for m in margins])
    if problem.is_hard:
        is_flipped = problem.is_binary and min(problem.least_margin(-m) for m in margins) > 1 - SAME
        yield FLIPPED if is_flipped else "other constraints than mᵢ ≥ 1", np.zeros(len(points))


def _penalties(problem: Problem, points: list[Array]) -> Iterator[tuple[str, Array]]:
    weights = [theta[..., :-1] for theta in points]
    yield "", np.array([problem.penalty_value(w, 0.0) for w in weights])
    yield "the squared norm ½‖w‖²", np.array([np.sum(w**2) / 2 for w in weights])
    yield "the unsquared norm ‖w‖", np.array([np.linalg.norm(w) for w in weights])
    yield "the L1 norm ‖w‖₁", np.array([np.abs(w).sum() for w in weights])
    yield "the L∞ norm ‖w‖∞", np.array([np.abs(w).max() for w in weights])
    yield f"the unsquared norm ‖(w, b)‖, with {PENALISED_B}", np.array([np.linalg.norm(theta) for theta in points])
    yield "no penalty", np.zeros(len(points))


def dual_lookalike(
    optimum: Solution | KernelSolution, program: Copied, reading: Reading, size: float
) -> Lookalike | None:
    """For the dual of a binary SVM under ½‖w‖²."""
    stated = optimum.problem
    problem = stated.in_features() if isinstance(stated, KernelSVM) else stated
    if not (problem.is_binary and problem.is_plain and problem.loss_function.has_slack and optimum.alpha.any()):
        return None
    y = problem.signs
    s = np.where(problem.sample_weight > 0, problem.sample_weight, np.inf)
    largest = optimum.alpha.max()
    points, costs = _probes(program, reading, optimum.alpha, np.full(len(y), largest), size / len(y))
    if len(costs) < POINTS or program.near(reading.point, np.full(len(y), FAR * largest), np.inf) is None:
        return None
    cap = float(np.max(reading.point.value / s))
    is_balanced, is_zero_one = (_cancel(labels, points) for labels in (y, problem.data.codes))
    terms = [
        [-alpha.sum() for alpha in points],
        [_squared_length(stated, y * alpha) / 2 for alpha in points],
        [alpha**2 @ (1 / s) for alpha in points],
        [0.0 if is_balanced else (y @ alpha) ** 2 / 2 for alpha in points],
    ]
    if (factors := _fit(terms, costs)) is None or factors.min() < 0 or not factors[:2].all():
        return None
    of_sum, of_w, of_squares, of_b = factors.tolist()
    unit = of_w / of_sum
    is_capped = cap < FAR * largest / 100
    loss = "hinge" if not of_squares else "modified_huber" if is_capped else "squared_hinge"
    C = of_w / (4 * of_squares) if of_squares else unit * cap if is_capped else None
    intercept = "free" if is_balanced else "penalized" if of_b else "none"
    differences = [LOSSES[loss]] * (loss != problem.loss)
    if (C is None) != problem.is_hard:
        differences.append("a cap on α, which is the soft margin" if C else f"no cap α ≤ C, and so {HARD}")
    if is_zero_one:
        differences.append(f"Σαᵢyᵢ = 0 with {ZERO_ONE}")
    elif intercept != problem.intercept:
        missing = "Σαᵢyᵢ = 0 missing, which is the SVM with no intercept b"
        differences.append(
            {"free": "Σαᵢyᵢ = 0, which is a free b", "penalized": PENALISED_B, "none": missing}[intercept]
        )
    if min(alpha.min() / np.abs(alpha).max() for alpha in points) < -SAME:
        differences.append("α ≥ 0 missing")
    return Lookalike(differences, C, unit)


def _cancel(labels: Array, points: list[Array]) -> bool:
    return all(abs(labels @ alpha) <= SAME * np.abs(alpha).mean() for alpha in points)


def _squared_length(problem: Problem | KernelSVM, beta: Array) -> float:
    if isinstance(problem, KernelSVM):
        return float(beta @ problem.gram().times(np.arange(len(beta)), beta))
    return float(np.sum(problem.rows.combine(beta) ** 2))


def _probes(program: Copied, reading: Reading, centre: Array, spread: Array, size: float) -> tuple[list[Array], Array]:
    """Points of the program around the optimum, some near and some far, and its cost at each."""
    random = np.random.default_rng(0)
    points = []
    costs = []
    for reach in np.geomspace(0.5, 5, POINTS):
        target = centre + reach * spread * random.standard_normal(centre.shape)
        if (cost := program.near(reading.point, target, 100 * size * reach**2)) is None:
            break
        points.append(np.array(reading.point.value))
        costs.append(cost)
    return points, np.array(costs)


def _fit(terms: list[Any], costs: Array) -> Array | None:
    """The factors by which these terms and a constant add up to the costs, if any do. One that hardly shows is zero."""
    A = np.column_stack([*terms, np.ones(len(costs))])
    if not (terms and np.isfinite(A).all() and np.ptp(costs)):
        return None
    sizes = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1.0)
    factors = np.linalg.lstsq(A / sizes, costs)[0] / sizes
    if np.abs(A @ factors - costs).max() > FITS * np.ptp(costs):
        return None
    return np.where(np.abs(factors) * np.ptp(A, axis=0) > SHOWS * np.ptp(costs), factors, 0.0)[:-1]


def _fits(term: Array, costs: Array) -> bool:
    return (factors := _fit([term], costs)) is not None and bool(factors[0] > 0)
