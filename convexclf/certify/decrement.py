"""The Newton decrement. For a logistic or softmax likelihood with gradient g, and any positive-definite M
below its Hessian,

    objective − optimum ≤ gᵀM⁻¹g,    provided that the Newton step M⁻¹g moves no score by more than ½.

Moving the fitted probabilities along that step gives a point that is exactly dual feasible, at a cost of at most their
χ² distance. The moved probabilities are all positive, which also shows that a finite MLE exists.

M is a diagonal matrix made from the Hessian, or with a penalty it is the penalty's own curvature. Each bound keeps the
scores' moves well inside ½, since a softmax probability depends on the difference of two scores.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import linalg

from convexclf.certify import hessian, rounding
from convexclf.certify.rounding import gamma
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, as_rows
from convexclf.rows.matrices import column_norms, dot, per_row

QUICK_HESSIAN = 1e8  # Multiplications.
SHORT_STEP = 0.01  # A guessed step may move no score further than this.
IN_NULL_SPACE = 256 * EPS  # The largest share of the constraints' gradient that may lie where the likelihood is flat.


def least_bound(
    problem: Problem, design: Design, candidate: Candidate, m: Array, duals: Array, enough: float, precise: bool
) -> tuple[float, float]:
    """The best of three bounds, the cheapest first, and the factor from √(2·gap) to a distance in w."""
    computed, error = bounded_gradient(problem, design, candidate, duals, precise=precise and design.basis is not None)
    gradient = np.abs(computed) + error
    has_hessian = gradient.size <= hessian.LARGEST
    convexity = problem.penalty_function.strong_convexity
    if not convexity:
        return hessian_bound(problem, design, gradient, m) if has_hessian else (np.inf, 1.0)

    bound = _penalised_bound(problem, design, gradient, m, duals)
    is_worth_a_hessian = (
        precise or (design.entries + gradient.size**2) * gradient.size <= QUICK_HESSIAN or not bound <= 1e4 * enough
    )
    if not bound <= enough and has_hessian and is_worth_a_hessian:
        bound = min(bound, hessian_bound(problem, design, gradient, m)[0])
    if not bound <= enough and precise:
        bound = min(bound, _corrected_bound(problem, design, candidate, m, duals))
    return bound, convexity**-0.5


def bounded_gradient(
    problem: Problem, design: Design, candidate: Candidate, duals: Array, *, precise: bool
) -> tuple[Array, Array]:
    """The Lagrangian's gradient at these dual weights, in the design's coordinates, and a bound on its error."""
    combination, error = bounded_combination(problem, design, duals, precise=precise)
    gradient = -combination

    if problem.is_penalised:
        theta = design.from_user(candidate.w, candidate.b)
        of_penalty = per_row(design.ridge, theta) * theta
        gradient = gradient + hessian.without_shared_part(of_penalty)
        terms = np.abs(of_penalty) if problem.is_binary else np.abs(of_penalty).max(axis=1, keepdims=True)
        error = error + 4 * EPS * terms
    if (given := problem.constraints) is not None and (prices := candidate.prices) is not None:
        of_constraints = _on_theta(problem, design, prices @ given.matrix)
        terms = np.abs(
            _on_theta(problem, replace(design, centre=-np.abs(design.centre)), np.abs(prices) @ abs(given.matrix))
        )
        roundings = len(prices) + problem.scores_per_row + 2
        if design.basis is not None:
            of_constraints = design.basis.T @ of_constraints
            terms = np.abs(design.basis.T) @ terms
            roundings += len(design.basis)
        gradient = gradient - of_constraints
        error = error + gamma(roundings) * terms
    return gradient, error


def bounded_combination(problem: Problem, design: Design, duals: Array, *, precise: bool) -> tuple[Array, Array]:
    """Σ dualᵢ·aᵢ in the design's coordinates, and its error, with that of the dual weights themselves."""
    relative = EPS * (3 + problem.scores_per_row)
    if precise:
        by_class = [rounding.precise_combination(problem, design, u * problem.signs) for u in np.atleast_2d(duals.T)]
        shape = (design.width, *duals.shape[1:])
        combination, error = (np.transpose(part).reshape(shape) for part in zip(*by_class, strict=True))
        sizes = _column_lengths(problem, design)
    else:
        combination = design.combine(duals)
        error = np.zeros(())
        relative += rounding.combine_error(design.rows) + EPS * design.width * (design.basis is not None)
        sizes = _rounding_sizes(design)
    return combination, error + relative * np.multiply.outer(sizes, column_norms(dual_sizes(problem, duals)))


def dual_sizes(problem: Problem, duals: Array) -> Array:
    """The size of the terms in each dual weight, which also bounds the row's curvature. A target cancels in it."""
    if (slopes := problem.loss_function.linear_part) is None:
        return duals
    return np.asarray(np.abs(duals) + 2 * per_row(problem.cost, slopes) * np.abs(slopes))


def _on_theta(problem: Problem, design: Design, gradient: Array) -> Array:
    """A gradient in the user's ``w.ravel()`` and b as one in θ, before any basis.

    The weights of a softmax MLE are differences from the first class, so that class takes minus the others' sum.
    """
    on_w = gradient[:-1].reshape(*problem.shape[:-1], -1) - gradient[-1] * design.centre
    on_theta = problem.join(on_w / design.scale, gradient[-1]).T
    if not problem.is_binary:
        on_theta[:, 0] = -on_theta[:, 1:].sum(axis=1)
    return np.asarray(on_theta[: design.rows.d + design.has_intercept])


def in_flat_directions(problem: Problem, design: Design, candidate: Candidate) -> float:
    """Infinite if the constraints' multipliers act in a direction where collinearity leaves the likelihood flat."""
    if design.basis is None or (given := problem.constraints) is None or (prices := candidate.prices) is None:
        return 0.0
    sizes = np.abs(prices) * (abs(given.on_w) @ np.resize(1 / design.scale, given.on_w.shape[1]) + np.abs(given.on_b))
    is_noise = sizes <= rounding.combine_error(design.rows) * problem.cost.sum()  # As small as the gradient's rounding.
    on_w, _ = rounding.precise_combine(as_rows(given.matrix), np.where(is_noise, 0.0, prices)).rounded()
    gradient = _on_theta(problem, design, on_w)
    in_null_space = np.linalg.norm(linalg.null_space(design.basis.T).T @ gradient)
    return 0.0 if in_null_space <= IN_NULL_SPACE * np.linalg.norm(gradient) else np.inf


def _penalised_bound(problem: Problem, design: Design, gradient: Array, m: Array, duals: Array) -> float:
    """½‖g‖² in the penalty's metric, after moving the probabilities only as far as a free intercept needs."""
    if not problem.has_free_intercept:
        return float(np.sum(gradient**2 / per_row(design.ridge, gradient)) / 2)
    terms = problem.loss_function.hessians(m).rank_one_terms()
    curvature = np.sum([np.outer(e, e) * dot(problem.cost, h) for h, e in terms], axis=0)
    moved = np.argsort(np.diag(curvature))[: max(1, len(curvature) - 1)]  # Softmax holds its most curved class.
    curvature = curvature[np.ix_(moved, moved)]
    on_b = np.atleast_1d(gradient[-1])[moved]
    # The matrix has a non-negative inverse, so any shifts that more than balance |g| bound the true ones.
    shifts = 2 * np.abs(hessian.factor(curvature)(on_b + 1e-3 * EPS * np.diag(curvature)))
    balanced = curvature @ shifts - gamma(len(m)) * (np.abs(curvature) @ shifts)
    if not ((balanced >= on_b).all() and shifts.max() <= 0.2):
        return np.inf
    sizes = column_norms(dual_sizes(problem, duals))
    on_w = gradient[:-1] + shifts.max() * np.multiply.outer(design.norms[:-1], sizes)
    return float(on_b @ shifts + np.sum(on_w**2 / per_row(design.ridge[:-1], on_w)) / 2)


def hessian_bound(problem: Problem, design: Design, gradient: Array, m: Array) -> tuple[float, float]:
    """gᵀM⁻¹g for a diagonal M below the Hessian, and the factor from √(2·gap) to a distance in w."""
    H = hessian.matrix(design, problem.loss_function, problem.cost, m)
    unit = np.sqrt(np.diag(H))
    if not (unit > 0).all():
        return np.inf, np.inf
    lengths = _column_lengths(problem, design)
    cancellation = np.max(_rounding_sizes(design) / np.where(lengths > 0, lengths, np.inf))
    entry_error = rounding.combine_error(design.rows) + EPS * design.width * cancellation
    for roots in _diagonals_below(H / np.outer(unit, unit), 2 * entry_error * len(H)):
        root_of_M = (unit * roots).reshape(gradient.shape)
        decrement = float(np.linalg.norm(gradient / root_of_M))
        longest_row = float(np.linalg.norm(per_row(lengths, root_of_M) / root_of_M))
        if decrement * longest_row <= 0.25:
            break
    else:
        return np.inf, np.inf
    to_w = design.to_user(np.diag(1 / root_of_M.reshape(design.width, -1).min(axis=1)))[0]
    return decrement**2, 4 * float(np.linalg.norm(to_w)) * np.sqrt(problem.scores_per_row)


def _diagonals_below(H: Array, error: float) -> Iterator[Array]:
    """The roots of diagonal matrices below every matrix within `error` of H, which has a unit diagonal.

    The first is the least eigenvalue. The second, 1/(n·H⁻¹ⱼⱼ), is larger where the weak directions leave j alone.
    """
    size = len(H)
    least = linalg.eigvalsh(H, subset_by_index=[0, 0])[0] - error
    if least > 0:
        yield np.full(size, np.sqrt(least))
    if least > 8 * size * gamma(size):  # Rounding then changes the inverse by less than the factor 2 below.
        root = linalg.solve_triangular(linalg.cholesky(H - error * np.eye(size)), np.eye(size))
        yield 1 / (np.sqrt(2 * size) * np.linalg.norm(root, axis=1))


def _corrected_bound(problem: Problem, design: Design, candidate: Candidate, m: Array, duals: Array) -> float:
    """The penalty's bound after moving the probabilities by Newton steps too short to show in w's floats.

    The steps are guesses: the bound holds for any small change in the scores.
    """
    loss = problem.loss_function
    by_row = loss.hessians(m)
    cost = per_row(problem.cost, m)
    inverse: hessian.Solver
    if design.width * problem.scores_per_row <= hessian.LARGEST:
        inverse = hessian.factor(hessian.matrix(design, loss, problem.cost, m))
    else:
        inverse = hessian.jacobi(design, loss, problem.cost, m)

    change = np.zeros_like(m)
    gradient, error = bounded_gradient(problem, design, candidate, duals, precise=True)
    for _ in range(3):
        limits = {"accuracy": 1e-6, "floor": 0.0}
        change += hessian.conjugate_gradients(design, by_row, problem.cost, gradient, inverse, **limits, most=250)[1]
        gradient, error = bounded_gradient(
            problem, design, candidate, duals - cost * by_row.times(change), precise=True
        )
    if not np.abs(change).max() <= SHORT_STEP:
        return np.inf
    # Both moves together cost at most twice the sum of their χ² distances.
    of_steps = float(np.vdot(change, cost * by_row.times(change)))
    return 2 * (of_steps + _penalised_bound(problem, design, np.abs(gradient) + error, m, duals))


def _column_lengths(problem: Problem, design: Design) -> Array:
    """At least the length of each coordinate's column, over the rows of positive weight."""
    if design.basis is None:
        return design.norms
    computed = np.sqrt(np.diag(design.gram((problem.cost > 0) * 1.0)))
    return np.asarray(1.01 * computed + gamma(len(design.basis)) * _rounding_sizes(design))


def _rounding_sizes(design: Design) -> Array:
    """Per coordinate, the length of the terms whose rounding reaches it. A basis cancels terms, not their errors."""
    return design.norms if design.basis is None else design.norms @ np.abs(design.basis)
