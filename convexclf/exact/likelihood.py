"""The certificate of a likelihood, which may have no penalty to supply a dual bound.

Let g be the gradient and M any positive-definite matrix below the Hessian. Moving the fitted probabilities along the
Newton step M⁻¹g gives a point that is exactly dual feasible, at a cost of at most their χ² distance, gᵀM⁻¹g, as long
as the step moves no score by more than ½. The moved probabilities are then all positive, which also shows that a
finite MLE exists.
"""

import numpy as np
from scipy import linalg

from convexclf.data.rows import Array
from convexclf.exact import hessian, rounding
from convexclf.exact.attempt import Candidate
from convexclf.exact.certificate import Certificate, constraint_gap
from convexclf.exact.design import Design
from convexclf.problems.losses import EPS, per_row
from convexclf.problems.problem import Problem

TIGHT = 1e-15  # A share of the objective below which a better bound could not show in the gap.
NULL_PUSH = 1e-9  # The largest share of the constraints' force that may act where the likelihood is flat.


def likelihood_gap(problem: Problem, design: Design, candidate: Candidate, *, precise: bool) -> Certificate:
    w, b, loss = candidate.w, candidate.b, problem.row_loss
    margins = rounding.bounded_margins(problem, w, b, precise=precise)
    m = margins.values
    pull = per_row(problem.cost, m) * loss.pull(m)
    objective = problem.objective_at(w, b, m)
    gradient, on_constraints = _gradient_bound(problem, design, candidate, pull, float(np.ptp(m)))

    # The probabilities belong to the computed scores; this bounds their distance from the true scores' own.
    blur = margins.norm * np.sqrt(problem.cost.max())
    bound, reach = _penalised_bound(problem, design, gradient, m, pull) if problem.penalty else np.inf, 1.0
    if not bound <= TIGHT * objective and gradient.size <= hessian.LARGEST:
        by_hessian, hessian_reach = _hessian_bound(problem, design, gradient, m)
        bound, reach = min(bound, by_hessian), 1.0 if problem.penalty else hessian_reach
    if problem.penalty and not problem.is_binary:  # What all classes share moves no score and only adds penalty.
        bound += len(w) * problem.penalty_value(w.mean(axis=0), b.mean())
    gap = bound + on_constraints
    spread = 1 + np.abs(m).max() * (not problem.is_binary)  # Softmax subtracts scores before it exponentiates.
    doubt = 2 * margins.weighted_error(pull) + (2 * rounding.SUM_ERROR + 2 * EPS * spread) * objective
    w_error = reach * np.sqrt(2 * gap + blur**2)
    alpha = pull if problem.is_binary else pull.max(axis=1)
    return Certificate(objective, float(gap + doubt), float(w_error), m, alpha)


def _gradient_bound(
    problem: Problem, design: Design, candidate: Candidate, pull: Array, spread: float
) -> tuple[Array, float]:
    """|gradient| in the design's coordinates, rounding included, and the gap of the constraints."""
    force, on_constraints = design.combine(pull), constraint_gap(problem, candidate)
    if problem.penalty:
        theta = design.from_user(candidate.w, candidate.b)
        held = per_row(design.ridge, theta) * theta
        force -= held if problem.is_binary else held - held.mean(axis=1, keepdims=True)
    relative = rounding.combine_error(design.X) + EPS * (design.width + min(spread, 750) * (not problem.is_binary))
    error = relative * np.multiply.outer(_rounding_sizes(design), np.linalg.norm(pull, axis=0))
    if problem.constraints is not None and candidate.prices is not None:
        G, prices = problem.constraints.matrix, candidate.prices
        force += design.rows_on_w((prices @ G)[None, :])[0]
        terms = np.append(np.abs(prices) @ abs(G) / design.scale, [0.0] * design.has_intercept)
        error += rounding.gamma(len(prices)) * (terms if design.basis is None else terms @ np.abs(design.basis))
        if design.basis is not None:
            push = np.append(prices @ G / design.scale, [0.0] * design.has_intercept)
            if np.linalg.norm(linalg.null_space(design.basis.T).T @ push) > NULL_PUSH * np.linalg.norm(terms):
                on_constraints = np.inf
    return np.abs(force) * (1 + 4 * EPS) + error, on_constraints


def _rounding_sizes(design: Design) -> Array:
    """Per coordinate, the length of the terms whose rounding reaches it. A basis cancels terms, not their errors."""
    return design.norms if design.basis is None else np.sqrt(design.n) * np.abs(design.basis).sum(axis=0)


def _penalised_bound(problem: Problem, design: Design, gradient: Array, m: Array, pull: Array) -> float:
    """½‖g‖² in the penalty's metric, after moving the probabilities only as far as a free intercept needs."""
    if problem.intercept != "free":
        return float(np.sum(gradient**2 / per_row(design.ridge, gradient)) / 2)
    curvature = sum(np.outer(e, e) * (problem.cost @ h) for h, e in problem.row_loss.bend(m).terms())
    eigenvalues = np.linalg.eigvalsh(curvature)
    least = eigenvalues[0 if problem.is_binary else 1] - rounding.gamma(len(m)) * eigenvalues[-1]
    on_b = float(np.linalg.norm(gradient[-1]))
    if not 0 < 4 * on_b < least:
        return np.inf
    on_w = gradient[:-1] + 2 * on_b / least * np.multiply.outer(design.norms[:-1], np.linalg.norm(pull, axis=0))
    return float(on_b**2 / least + np.sum(on_w**2 / per_row(design.ridge[:-1], on_w)) / 2)


def _hessian_bound(problem: Problem, design: Design, gradient: Array, m: Array) -> tuple[float, float]:
    """gᵀM⁻¹g, and the factor from √(2·gap) to a distance in w."""
    M = hessian.matrix(design, problem.row_loss, problem.cost, m)
    unit = np.sqrt(np.diag(M))
    if not (unit > 0).all():
        return np.inf, np.inf
    entry_error = rounding.combine_error(design.X) + EPS * design.width * np.max(
        _rounding_sizes(design) / np.sqrt(design.n)
    )
    least = linalg.eigvalsh(M / np.outer(unit, unit), subset_by_index=[0, 0])[0] - 2 * entry_error * len(M)
    if not least > 0:
        return np.inf, np.inf
    unit = unit.reshape(gradient.shape) * np.sqrt(least)
    decrement = float(np.linalg.norm(gradient / unit))
    longest_row = float(np.linalg.norm(per_row(design.norms, unit) / unit))
    if not decrement * longest_row <= 0.25:
        return np.inf, np.inf
    to_w = design.to_user(np.diag(1 / unit.reshape(design.width, -1).min(axis=1)))[0]
    return decrement**2, 4 * float(np.linalg.norm(to_w)) * np.sqrt(gradient.size / design.width)


def standard_errors(problem: Problem, design: Design, margins: Array) -> Array:
    """Of w, then b: the roots of the inverse Hessian's diagonal. For softmax, relative to the first class."""
    M = hessian.matrix(design, problem.row_loss, problem.cost, margins)
    classes = len(M) // design.width
    unit = np.sqrt(np.diag(M))
    root = linalg.solve_triangular(linalg.cholesky(M / np.outer(unit, unit)), np.eye(len(M))) / unit[:, None]
    root = root.reshape(design.width, classes, -1)
    root = root if problem.is_binary else root - root[:, :1]
    errors = [np.linalg.norm(np.column_stack(design.to_user(root[:, k])), axis=0) for k in range(classes)]
    return np.reshape(errors, problem.shape)
