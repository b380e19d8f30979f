"""The certificate of a likelihood, which may have no penalty to supply a dual bound.

Let g be the gradient and M any positive-definite matrix below the Hessian. Moving the fitted probabilities along the
Newton step M⁻¹g gives a point that is exactly dual feasible, at a cost of at most their χ² distance, gᵀM⁻¹g, as long
as the step moves no score by more than ½. The moved probabilities are then all positive, which also shows that a
finite MLE exists.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from convexclf.certify import rank, rounding
from convexclf.certify.candidate import Candidate
from convexclf.certify.duality import Certificate, constraint_gap
from convexclf.certify.rounding import SUM_ERROR
from convexclf.problems.constraints import Constraints
from convexclf.problems.design import Design
from convexclf.problems.losses import EPS, per_row
from convexclf.problems.problem import Problem
from convexclf.rows.matrices import Array
from convexclf.solvers.newton import systems as hessian

TIGHT = 1e-15  # A share of the objective below which a better bound could not show in the gap.
NEGLIGIBLE = 1e-30  # A row's share of the objective below which it is surely classified.
VAGUE = 0.25  # A smaller error in each score cannot double the slope of a loss.
NULL_PUSH = 256 * EPS  # The largest share of the constraints' force that may act where the likelihood is flat.


def likelihood_gap(problem: Problem, design: Design, candidate: Candidate, *, precise: bool) -> Certificate:
    w = candidate.w
    b = candidate.b
    loss = problem.row_loss
    margins = rounding.bounded_margins(problem, w, b, precise=precise)
    m = margins.values
    pull = per_row(problem.cost, m) * loss.pull(m)
    objective = problem.objective_at(w, b, m)
    unseen = _unseen_loss(problem, margins)
    alpha = pull if problem.is_binary else pull.max(axis=1)
    given_up = 0.0
    if precise:
        problem, design, given_up = _without_sure_rows(problem, design, m)
        pull = pull * per_row(problem.cost > 0, pull)
    computed, error = _gradient(problem, design, candidate, pull, precise=precise and design.basis is not None)
    gradient = np.abs(computed) + error

    bound = _penalised_bound(problem, design, gradient, m, pull) if problem.penalty else np.inf
    reach = 1.0
    if not bound <= TIGHT * objective and gradient.size <= hessian.LARGEST:
        by_hessian, hessian_reach = _hessian_bound(problem, design, gradient, m)
        bound = min(bound, by_hessian)
        reach = 1.0 if problem.penalty else hessian_reach
    if precise and problem.penalty and not bound <= TIGHT * objective:
        bound = min(bound, _corrected_bound(problem, design, candidate, m, pull))
    if problem.penalty and not problem.is_binary:  # What all classes share moves no score and only adds penalty.
        bound += len(w) * problem.penalty_value(w.mean(axis=0), b.mean())
    gap = bound + given_up + constraint_gap(problem, candidate) + _unbalanced(problem, design, candidate)

    # The probabilities belong to the computed scores, and softmax rounds once more when it subtracts them.
    subtraction = 0.0 if problem.is_binary else EPS * (np.abs(m) + np.abs(m).max(axis=1, keepdims=True))
    doubt = 2 * (margins.weighted_error(pull) + float(np.sum(np.abs(pull) * subtraction)) + SUM_ERROR * objective)
    doubt += unseen
    blur = (margins.norm + np.linalg.norm(subtraction)) * np.sqrt(problem.cost.max())
    return Certificate(objective, float(gap + doubt), float(reach * np.sqrt(2 * gap + blur**2)), m, alpha)


def _unseen_loss(problem: Problem, margins: rounding.Bounded) -> float:
    """The worst loss of the rows whose margins are too uncertain for the computed slope to bound it."""
    is_vague = (margins.errors > VAGUE).reshape(len(problem.cost), -1).any(axis=1) & (problem.cost > 0)
    if not is_vague.any():
        return 0.0
    is_true = problem.is_binary or problem.data.codes[:, None] == np.arange(margins.values.shape[1])
    worst = margins.values - np.where(is_true, 1, -1) * margins.errors
    return 2 * float(problem.cost[is_vague] @ problem.row_loss.value(worst)[is_vague])


def _without_sure_rows(problem: Problem, design: Design, m: Array) -> tuple[Problem, Design, float]:
    """Rows with next to no loss get no part in the dual. That costs only their loss, and keeps outliers out of it."""
    losses = problem.cost * problem.row_loss.value(m)
    weights = problem.sample_weight * (losses >= NEGLIGIBLE * losses.sum())
    if np.array_equal(weights, problem.sample_weight):
        return problem, design, 0.0
    data = replace(problem.data, weights=weights)
    if not problem.penalty and problem.intercept == "none" and not data.column_norms.any():
        return problem, design, 0.0
    rest = problem.replace(data=data)
    trimmed = Design.of(rest)
    if not problem.penalty and trimmed.width <= hessian.LARGEST:
        trimmed = rank.Identified.of(rest, trimmed).design
    # If the other rows span less, these ones are separated, and must stay to show it.
    return (
        (rest, trimmed, float(losses[weights == 0].sum())) if trimmed.width == design.width else (problem, design, 0.0)
    )


def _gradient(
    problem: Problem, design: Design, candidate: Candidate, pull: Array, *, precise: bool
) -> tuple[Array, Array]:
    """The gradient that these pulls give, in the design's coordinates, and a bound on its error."""
    relative = EPS * (3 + pull[0].size)  # Of the pulls themselves.
    if precise:
        columns = [rounding.precise_force(problem, design, u * problem.signs) for u in np.atleast_2d(pull.T)]
        force, error = (
            np.transpose(part).reshape(design.width, *pull.shape[1:]) for part in zip(*columns, strict=True)
        )
        sizes = _column_lengths(problem, design)
    else:
        force = design.combine(pull)
        error = np.zeros(())
        relative += rounding.combine_error(design.X) + EPS * design.width * (design.basis is not None)
        sizes = _rounding_sizes(design)
    error = error + relative * np.multiply.outer(sizes, np.linalg.norm(pull, axis=0))
    if problem.penalty:
        theta = design.from_user(candidate.w, candidate.b)
        held = per_row(design.ridge, theta) * theta
        force = force - (held if problem.is_binary else held - held.mean(axis=1, keepdims=True))
        error = error + 4 * EPS * (np.abs(held) if problem.is_binary else np.abs(held).max(axis=1, keepdims=True))
    if problem.constraints is not None and candidate.prices is not None:
        push, terms = _push(problem.constraints, design, candidate.prices)
        basis = np.eye(design.width) if design.basis is None else design.basis
        force = force + push @ basis
        error = error + rounding.gamma(len(candidate.prices) + len(push)) * terms @ np.abs(basis)
    return -force, error


def _push(given: Constraints, design: Design, prices: Array) -> tuple[Array, Array]:
    """The constraints' force on θ, and the size of its terms."""
    on_b = [0.0] * design.has_intercept
    return np.append(prices @ given.matrix / design.scale, on_b), np.append(
        np.abs(prices) @ abs(given.matrix) / design.scale, on_b
    )


def _unbalanced(problem: Problem, design: Design, candidate: Candidate) -> float:
    """Infinite if the constraints push in a direction where collinearity leaves the likelihood flat."""
    if design.basis is None or problem.constraints is None or candidate.prices is None:
        return 0.0
    given = problem.constraints
    forces = np.abs(candidate.prices) * (abs(given.matrix) @ (1 / design.scale))
    is_noise = forces <= rounding.combine_error(design.X) * problem.cost.sum()  # No more than the gradient's rounding.
    on_w, _ = rounding.precise_combine(given.matrix, np.where(is_noise, 0.0, candidate.prices)).rounded()
    push = np.append(on_w / design.scale, [0.0] * design.has_intercept)
    allowed = NULL_PUSH * np.linalg.norm(push)
    return 0.0 if np.linalg.norm(push @ linalg.null_space(design.basis.T)) <= allowed else np.inf


def _corrected_bound(problem: Problem, design: Design, candidate: Candidate, m: Array, pull: Array) -> float:
    """The penalty's bound after moving the probabilities by Newton steps too short to show in w's floats."""
    loss = problem.row_loss
    cost = per_row(problem.cost, m)
    change = np.zeros_like(m)
    system = hessian.NewtonSystem(design, loss, problem.cost, design.width * m[0].size)
    bend = loss.bend(m)
    moved = pull
    for _ in range(3):
        change = change + system.step(_gradient(problem, design, candidate, moved, precise=True)[0], m, 1e-6, 0.0)[1]
        moved = pull - cost * bend.times(change)
    if not np.abs(change).max() <= 0.01:
        return np.inf
    gradient, error = _gradient(problem, design, candidate, moved, precise=True)
    # Both moves together cost at most twice the sum of their χ² distances.
    return 2 * float(
        np.vdot(change, cost * bend.times(change))
        + _penalised_bound(problem, design, np.abs(gradient) + error, m, pull)
    )


def _column_lengths(problem: Problem, design: Design) -> Array:
    """At least the length of each coordinate's column, over the rows of positive weight."""
    if design.basis is None:
        return design.norms
    computed = np.sqrt(np.diag(design.gram((problem.cost > 0) * 1.0)))
    return np.asarray(1.01 * computed + rounding.gamma(len(design.basis)) * _rounding_sizes(design))


def _rounding_sizes(design: Design) -> Array:
    """Per coordinate, the length of the terms whose rounding reaches it. A basis cancels terms, not their errors."""
    return design.norms if design.basis is None else design.norms @ np.abs(design.basis)


def _penalised_bound(problem: Problem, design: Design, gradient: Array, m: Array, pull: Array) -> float:
    """½‖g‖² in the penalty's metric, after moving the probabilities only as far as a free intercept needs."""
    if problem.intercept != "free":
        return float(np.sum(gradient**2 / per_row(design.ridge, gradient)) / 2)
    curvature = np.sum([np.outer(e, e) * (problem.cost @ h) for h, e in problem.row_loss.bend(m).terms()], axis=0)
    moved = np.argsort(np.diag(curvature))[: max(1, len(curvature) - 1)]  # Softmax holds its most curved class.
    curvature = curvature[np.ix_(moved, moved)]
    on_b = np.atleast_1d(gradient[-1])[moved]
    # The matrix has a non-negative inverse, so any shifts that more than balance |g| bound the true ones.
    shifts = 2 * np.abs(hessian.factor(curvature)(on_b + 1e-3 * EPS * np.diag(curvature)))
    balanced = curvature @ shifts - rounding.gamma(len(m)) * (np.abs(curvature) @ shifts)
    if not ((balanced >= on_b).all() and shifts.max() <= 0.2):
        return np.inf
    on_w = gradient[:-1] + shifts.max() * np.multiply.outer(design.norms[:-1], np.linalg.norm(pull, axis=0))
    return float(on_b @ shifts + np.sum(on_w**2 / per_row(design.ridge[:-1], on_w)) / 2)


def _hessian_bound(problem: Problem, design: Design, gradient: Array, m: Array) -> tuple[float, float]:
    """gᵀM⁻¹g, and the factor from √(2·gap) to a distance in w."""
    M = hessian.matrix(design, problem.row_loss, problem.cost, m)
    unit = np.sqrt(np.diag(M))
    if not (unit > 0).all():
        return np.inf, np.inf
    lengths = _column_lengths(problem, design)
    cancelling = np.max(_rounding_sizes(design) / np.where(lengths > 0, lengths, np.inf))
    entry_error = rounding.combine_error(design.X) + EPS * design.width * cancelling
    least = linalg.eigvalsh(M / np.outer(unit, unit), subset_by_index=[0, 0])[0] - 2 * entry_error * len(M)
    if not least > 0:
        return np.inf, np.inf
    unit = unit.reshape(gradient.shape) * np.sqrt(least)
    decrement = float(np.linalg.norm(gradient / unit))
    longest_row = float(np.linalg.norm(per_row(lengths, unit) / unit))
    if not decrement * longest_row <= 0.25:
        return np.inf, np.inf
    to_w = design.to_user(np.diag(1 / unit.reshape(design.width, -1).min(axis=1)))[0]
    return decrement**2, 4 * float(np.linalg.norm(to_w)) * np.sqrt(gradient.size / design.width)


def standard_errors(problem: Problem, design: Design, margins: Array) -> Array:
    """Of w, then b: the roots of the inverse Hessian's diagonal. For softmax, relative to the first class."""
    problem, design, _ = _without_sure_rows(problem, design, margins)
    M = hessian.matrix(design, problem.row_loss, problem.cost, margins)
    classes = len(M) // design.width
    unit = np.sqrt(np.diag(M))
    root = linalg.solve_triangular(linalg.cholesky(M / np.outer(unit, unit)), np.eye(len(M))) / unit[:, None]
    root = root.reshape(design.width, classes, -1)
    root = root if problem.is_binary else root - root[:, :1]
    errors = [np.linalg.norm(np.column_stack(design.to_user(root[:, k])), axis=0) for k in range(classes)]
    return np.reshape(errors, problem.shape)
