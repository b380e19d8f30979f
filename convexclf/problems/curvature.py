"""How sharply an objective bends, in the user's own units."""

import numpy as np
from scipy.sparse import linalg as sparse_linalg

from convexclf.problems.losses import Bend
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array

DENSE_COLUMNS = 400  # Above this the largest eigenvalue comes from Lanczos iterations.


def _gram(problem: Problem, weights: Array) -> Array:
    """Σ weightᵢ·aᵢaᵢᵀ for aᵢ = (xᵢ, 1), or xᵢ with no intercept."""
    blocks = rows.blocks(problem.X)
    return np.asarray(
        sum(rows.gram(B if problem.intercept == "none" else rows.with_ones(B), weights[at]) for at, B in blocks)
    )


def hessian(problem: Problem, bend: Bend) -> Array:
    """The Hessian in join(w, b).ravel(), leaving out b if there is no intercept."""
    H = sum(np.kron(np.outer(e, e), _gram(problem, problem.cost * h)) for h, e in bend.terms())
    ridge = problem.ridge[: len(problem.ridge) - (problem.intercept == "none")]
    return np.asarray(H + np.diag(np.resize(ridge, np.shape(H)[0])))


def largest_eigenvalue(problem: Problem, weights: Array) -> float:
    """Of Σ weightᵢ·aᵢaᵢᵀ, rounded up."""
    X = problem.X
    on_b = problem.intercept != "none"
    if X.shape[1] <= DENSE_COLUMNS:
        return float(np.linalg.eigvalsh(_gram(problem, weights))[-1]) * (1 + 1e-12)

    def times(v: Array) -> object:
        scores = weights * (X @ v[:-1] + on_b * v[-1])
        return np.append(rows.combine(X, scores), on_b * scores.sum()) + v  # The shift keeps a zero matrix solvable.

    operator = sparse_linalg.LinearOperator((X.shape[1] + 1,) * 2, times, dtype=float)
    start = np.random.default_rng(0).standard_normal(X.shape[1] + 1)
    return float(sparse_linalg.eigsh(operator, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0]) * (1 + 1e-6) - 1


def smoothness(problem: Problem) -> float:
    """L, the Lipschitz constant of the gradient. The hinge has none, and is given the value for unit curvature."""
    return float(problem.ridge.max() + (problem.row_loss.smoothness or 1.0) * largest_eigenvalue(problem, problem.cost))


def strong_convexity(problem: Problem) -> float:
    """μ, the curvature that is guaranteed in every direction. A free intercept has none."""
    return float(problem.penalty == "l2" and problem.intercept != "free")
