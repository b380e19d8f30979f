"""For a logistic or softmax likelihood with gradient g, and any positive-definite M below its Hessian,

    objective − optimum ≤ gᵀM⁻¹g,    provided that the Newton step M⁻¹g moves no score by more than ½.

Moving the fitted probabilities along that step gives a point that is exactly dual feasible, at a cost of at most their
χ² distance. The moved probabilities are all positive, which also shows that a finite MLE exists.

M is a multiple of the Hessian's diagonal, or with a penalty it is the penalty's own curvature. Each bound keeps the
scores' moves well inside ½, since a softmax probability depends on the difference of two scores.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from convexclf.certify import hessian, rounding
from convexclf.certify.candidate import Candidate, Certificate
from convexclf.certify.duality import constraint_gap
from convexclf.certify.rank import Identified
from convexclf.certify.rounding import SUM_ERROR, Bounded, gamma
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, as_rows
from convexclf.rows.matrices import per_row

TIGHT = 1e-15  # A share of the objective below which a better bound could not show in the gap.
NEGLIGIBLE = 1e-30  # A row's share of the objective below which it is surely classified.
UNCERTAIN = 0.25  # A smaller error in each score cannot double the slope of a loss.
IN_NULL_SPACE = 256 * EPS  # The largest share of the constraints' gradient that may lie where the likelihood is flat.


def likelihood_gap(problem: Problem, design: Design, candidate: Candidate, *, precise: bool) -> Certificate:
    """Certify a likelihood that has no L1 penalty. `precise` computes the margins in doubled precision."""
    w = candidate.w
    b = candidate.b
    margins = rounding.bounded_margins(problem, w, b, precise=precise)
    m = margins.values
    duals = per_row(problem.cost, m) * problem.loss_function.dual_weight(m)
    alpha = duals if problem.is_binary else duals.max(axis=1)
    objective = problem.objective_at(w, b, m)
    error = loss_of_uncertain_rows(problem, margins) + 2 * SUM_ERROR * objective

    gap = 0.0
    if precise:
        problem, design, gap = without_negligible_rows(problem, design, m)
        duals = duals * per_row(problem.cost > 0, duals)
    bound, to_distance = _least_bound(problem, design, candidate, m, duals, TIGHT * objective, precise)
    gap += bound + constraint_gap(problem, candidate) + _in_flat_directions(problem, design, candidate)
    if problem.is_penalised and not problem.is_binary:  # What all classes share moves no score and only adds penalty.
        gap += problem.penalty_value(w.mean(axis=0), b.mean())

    # The probabilities belong to the computed scores, and softmax rounds once more when it subtracts them.
    in_subtraction = 0.0 if problem.is_binary else EPS * (np.abs(m) + np.abs(m).max(axis=1, keepdims=True))
    error += 2 * (margins.weighted_error(duals) + float(np.sum(np.abs(duals) * in_subtraction)))
    in_scores = (margins.norm + np.linalg.norm(in_subtraction)) * np.sqrt(problem.cost.max())
    return Certificate(objective, float(gap + error), float(to_distance * np.sqrt(2 * gap + in_scores**2)), m, alpha)


def _least_bound(
    problem: Problem, design: Design, candidate: Candidate, m: Array, duals: Array, enough: float, precise: bool
) -> tuple[float, float]:
    """The best of three bounds, the cheapest first, and the factor from √(2·gap) to a distance in w."""
    computed, error = _gradient(problem, design, candidate, duals, precise=precise and design.basis is not None)
    gradient = np.abs(computed) + error
    has_hessian = gradient.size <= hessian.LARGEST
    convexity = problem.penalty_function.strong_convexity
    if not convexity:
        return _hessian_bound(problem, design, gradient, m) if has_hessian else (np.inf, 1.0)

    bound = _penalised_bound(problem, design, gradient, m, duals)
    if not bound <= enough and has_hessian:
        bound = min(bound, _hessian_bound(problem, design, gradient, m)[0])
    if not bound <= enough and precise:
        bound = min(bound, _corrected_bound(problem, design, candidate, m, duals))
    return bound, convexity**-0.5


def loss_of_uncertain_rows(problem: Problem, margins: Bounded) -> float:
    """Twice the worst loss of the rows whose margins are too uncertain for the computed slope to bound it."""
    is_uncertain = (margins.errors > UNCERTAIN).reshape(len(problem.cost), -1).any(axis=1) & (problem.cost > 0)
    if not is_uncertain.any():
        return 0.0
    loss = problem.loss_function
    worst = margins.values - loss.improving_signs(margins.values) * margins.errors
    return 2 * float(problem.cost[is_uncertain] @ loss.value(worst)[is_uncertain])


def without_negligible_rows(problem: Problem, design: Design, m: Array) -> tuple[Problem, Design, float]:
    """Rows with next to no loss get no part in the dual. That costs only their loss, and keeps outliers out of it."""
    unchanged = (problem, design, 0.0)
    losses = problem.cost * problem.loss_function.value(m)
    weights = problem.sample_weight * (losses >= NEGLIGIBLE * losses.sum())
    if np.array_equal(weights, problem.sample_weight):
        return unchanged
    data = replace(problem.data, weights=weights)
    if not problem.is_penalised and not problem.has_intercept and not data.column_norms.any():
        return unchanged
    rest = problem.replace(data=data)
    trimmed = Identified.of(rest, Design.of(rest)).design
    if trimmed.width != design.width:  # The other rows span less, so these are separated, and must stay to show it.
        return unchanged
    return rest, trimmed, float(losses[weights == 0].sum())


def _gradient(
    problem: Problem, design: Design, candidate: Candidate, duals: Array, *, precise: bool
) -> tuple[Array, Array]:
    """The Lagrangian's gradient at these dual weights, in the design's coordinates, and a bound on its error."""
    relative = EPS * (3 + problem.scores_per_row)  # Of the dual weights themselves.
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
    gradient = -combination
    error = error + relative * np.multiply.outer(sizes, np.linalg.norm(duals, axis=0))

    if problem.is_penalised:
        theta = design.from_user(candidate.w, candidate.b)
        of_penalty = per_row(design.ridge, theta) * theta
        gradient = gradient + hessian.without_shared_part(of_penalty)
        terms = np.abs(of_penalty) if problem.is_binary else np.abs(of_penalty).max(axis=1, keepdims=True)
        error = error + 4 * EPS * terms
    if (given := problem.constraints) is not None and (prices := candidate.prices) is not None:
        of_constraints = _on_theta(design, prices @ given.matrix)
        terms = _on_theta(design, np.abs(prices) @ abs(given.matrix))
        basis = np.eye(design.width) if design.basis is None else design.basis
        gradient = gradient - of_constraints @ basis
        error = error + gamma(len(prices) + len(terms)) * terms @ np.abs(basis)
    return gradient, error


def _on_theta(design: Design, on_w: Array) -> Array:
    """A gradient in the user's w as one in θ, before any basis."""
    return np.append(on_w / design.scale, [0.0] * design.has_intercept)


def _in_flat_directions(problem: Problem, design: Design, candidate: Candidate) -> float:
    """Infinite if the constraints' multipliers act in a direction where collinearity leaves the likelihood flat."""
    if design.basis is None or (given := problem.constraints) is None or (prices := candidate.prices) is None:
        return 0.0
    sizes = np.abs(prices) * (abs(given.matrix) @ (1 / design.scale))
    is_noise = (
        sizes <= rounding.combine_error(design.rows) * problem.cost.sum()
    )  # No more than the gradient's rounding.
    on_w, _ = rounding.precise_combine(as_rows(given.matrix), np.where(is_noise, 0.0, prices)).rounded()
    gradient = _on_theta(design, on_w)
    in_null_space = np.linalg.norm(gradient @ linalg.null_space(design.basis.T))
    return 0.0 if in_null_space <= IN_NULL_SPACE * np.linalg.norm(gradient) else np.inf


def _penalised_bound(problem: Problem, design: Design, gradient: Array, m: Array, duals: Array) -> float:
    """½‖g‖² in the penalty's metric, after moving the probabilities only as far as a free intercept needs."""
    if not problem.has_free_intercept:
        return float(np.sum(gradient**2 / per_row(design.ridge, gradient)) / 2)
    terms = problem.loss_function.hessians(m).rank_one_terms()
    curvature = np.sum([np.outer(e, e) * (problem.cost @ h) for h, e in terms], axis=0)
    moved = np.argsort(np.diag(curvature))[: max(1, len(curvature) - 1)]  # Softmax holds its most curved class.
    curvature = curvature[np.ix_(moved, moved)]
    on_b = np.atleast_1d(gradient[-1])[moved]
    # The matrix has a non-negative inverse, so any shifts that more than balance |g| bound the true ones.
    shifts = 2 * np.abs(hessian.factor(curvature)(on_b + 1e-3 * EPS * np.diag(curvature)))
    balanced = curvature @ shifts - gamma(len(m)) * (np.abs(curvature) @ shifts)
    if not ((balanced >= on_b).all() and shifts.max() <= 0.2):
        return np.inf
    on_w = gradient[:-1] + shifts.max() * np.multiply.outer(design.norms[:-1], np.linalg.norm(duals, axis=0))
    return float(on_b @ shifts + np.sum(on_w**2 / per_row(design.ridge[:-1], on_w)) / 2)


def _hessian_bound(problem: Problem, design: Design, gradient: Array, m: Array) -> tuple[float, float]:
    """gᵀM⁻¹g for a diagonal M below the Hessian, and the factor from √(2·gap) to a distance in w."""
    H = hessian.matrix(design, problem.loss_function, problem.cost, m)
    unit = np.sqrt(np.diag(H))
    if not (unit > 0).all():
        return np.inf, np.inf
    lengths = _column_lengths(problem, design)
    cancellation = np.max(_rounding_sizes(design) / np.where(lengths > 0, lengths, np.inf))
    entry_error = rounding.combine_error(design.rows) + EPS * design.width * cancellation
    least = linalg.eigvalsh(H / np.outer(unit, unit), subset_by_index=[0, 0])[0] - 2 * entry_error * len(H)
    if not least > 0:
        return np.inf, np.inf

    root_of_M = unit.reshape(gradient.shape) * np.sqrt(least)
    decrement = float(np.linalg.norm(gradient / root_of_M))
    longest_row = float(np.linalg.norm(per_row(lengths, root_of_M) / root_of_M))
    if not decrement * longest_row <= 0.25:
        return np.inf, np.inf
    to_w = design.to_user(np.diag(1 / root_of_M.reshape(design.width, -1).min(axis=1)))[0]
    return decrement**2, 4 * float(np.linalg.norm(to_w)) * np.sqrt(problem.scores_per_row)


def _corrected_bound(problem: Problem, design: Design, candidate: Candidate, m: Array, duals: Array) -> float:
    """The penalty's bound after moving the probabilities by Newton steps too short to show in w's floats.

    The steps are guesses: the bound holds for any small change in the scores.
    """
    loss = problem.loss_function
    by_row = loss.hessians(m)
    cost = per_row(problem.cost, m)
    if design.width * problem.scores_per_row <= hessian.LARGEST:
        inverse = hessian.factor(hessian.matrix(design, loss, problem.cost, m))
    else:
        inverse = hessian.jacobi(design, loss, problem.cost, m)

    change = np.zeros_like(m)
    gradient, error = _gradient(problem, design, candidate, duals, precise=True)
    for _ in range(3):
        limits = {"accuracy": 1e-6, "floor": 0.0}
        change += hessian.conjugate_gradients(design, by_row, problem.cost, gradient, inverse, **limits, most=250)[1]
        gradient, error = _gradient(problem, design, candidate, duals - cost * by_row.times(change), precise=True)
    if not np.abs(change).max() <= 0.01:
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


def standard_errors(problem: Problem, design: Design, margins: Array) -> Array:
    """Of w, then b: the roots of the inverse Hessian's diagonal. For softmax, relative to the first class."""
    problem, design, _ = without_negligible_rows(problem, design, margins)
    H = hessian.matrix(design, problem.loss_function, problem.cost, margins)
    classes = problem.scores_per_row
    unit = np.sqrt(np.diag(H))
    root = linalg.solve_triangular(linalg.cholesky(H / np.outer(unit, unit)), np.eye(len(H))) / unit[:, None]
    root = root.reshape(design.width, classes, -1)
    root = root if problem.is_binary else root - root[:, :1]
    errors = [np.linalg.norm(np.column_stack(design.to_user(root[:, k])), axis=0) for k in range(classes)]
    return np.reshape(errors, problem.shape)
