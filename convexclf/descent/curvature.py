"""An objective's curvature in the user's own units, which is what gradient methods meet."""

import numpy as np
from scipy.sparse import linalg as sparse_linalg

from convexclf.problems.losses.base import RowHessians
from convexclf.problems.problem import Problem
from convexclf.rows import Array

DENSE_COLUMNS = 400  # Above this the largest eigenvalue comes from Lanczos iterations.


def hessian(problem: Problem, by_row: RowHessians) -> Array:
    """The Hessian in join(w, b).ravel(), leaving out b if there is no intercept."""
    H = sum(
        np.kron(np.outer(e, e), problem.rows.gram(problem.cost * h, with_ones=problem.has_intercept))
        for h, e in by_row.rank_one_terms()
    )
    ridge = problem.penalty_function.ridge[: problem.rows.d + problem.has_intercept]
    return np.asarray(H + np.diag(np.resize(ridge, np.shape(H)[0])))


def largest_eigenvalue(problem: Problem, weights: Array) -> float:
    """Of Σ weightᵢ·aᵢaᵢᵀ, rounded up, where aᵢ is (xᵢ, 1), or xᵢ with no intercept."""
    rows = problem.rows
    if rows.d <= DENSE_COLUMNS:
        return float(np.linalg.eigvalsh(rows.gram(weights, with_ones=problem.has_intercept))[-1]) * (1 + 1e-12)

    def times(v: Array) -> object:
        scores = weights * (rows.times(v[:-1]) + problem.has_intercept * v[-1])
        product = np.append(rows.combine(scores), problem.has_intercept * scores.sum())
        return product + v  # The shift keeps a zero matrix solvable.

    shifted = sparse_linalg.LinearOperator((rows.d + 1,) * 2, times, dtype=float)
    start = np.random.default_rng(0).standard_normal(rows.d + 1)
    return float(sparse_linalg.eigsh(shifted, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0]) * (1 + 1e-6) - 1


def smoothness(problem: Problem) -> float:
    """L, the Lipschitz constant of the gradient. The hinge has none, and is given the value for unit curvature."""
    of_losses = (problem.loss_function.smoothness or 1.0) * largest_eigenvalue(problem, problem.cost)
    return float(problem.penalty_function.ridge.max() + of_losses)


def row_smoothness(problem: Problem) -> Array:
    """L of the estimate of the objective that each row alone gives."""
    squares = problem.rows.row_squares() + problem.has_intercept
    of_losses = problem.rows.n * (problem.loss_function.smoothness or 1.0) * problem.cost * squares
    return np.asarray(problem.penalty_function.ridge.max() + of_losses)


def strong_convexity(problem: Problem) -> float:
    """μ, the curvature that is guaranteed in every direction. A free intercept has none."""
    return float(problem.penalty_function.ridge[: problem.rows.d + problem.has_intercept].min())
