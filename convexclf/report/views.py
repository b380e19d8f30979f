"""Where each row goes in a picture of two dimensions."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import linalg as sparse_linalg

from convexclf.problems.kernels import Precomputed
from convexclf.rows import Array, matrices
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution


class View(NamedTuple):
    """The rows as points of a plane, and the hyperplane as the line w·x + b = 0 there."""

    points: Array
    w: Array
    b: float
    axes: tuple[str, str]
    is_projected: bool = False
    """Whether the first coordinate is the distance to the hyperplane."""
    basis: Array | None = None
    """For a linear classifier, the two directions of the features that are the plane's axes."""


def view_of(solution: Solution | KernelSolution, shown: Array) -> View:
    return _of_kernel(solution, shown) if isinstance(solution, KernelSolution) else _of_linear(solution, shown)


def _of_linear(solution: Solution, shown: Array) -> View:
    X = solution.problem.rows.take(shown)
    w = solution.w
    norm = float(np.linalg.norm(solution.w))
    if len(w) == 2:
        return View(matrices.dense(X), w, solution.b, (solution.features[0], solution.features[1]), False, np.eye(2))
    if len(w) == 1:
        points = np.column_stack([matrices.dense(X), shown])
        return View(points, np.append(w, 0), solution.b, (solution.features[0], "row"), False, np.eye(1, 2))
    normal = w / norm if norm else _widest(X, 0 * w)
    basis = np.column_stack([normal, _widest(X, normal)])
    points = X @ basis + [solution.b / norm if norm else 0, 0]
    first = "signed distance to the hyperplane" if norm else "first principal direction"
    return View(
        points, np.array([norm, 0.0]), 0.0, (first, "widest direction at right angles to it"), bool(norm), basis
    )


def _of_kernel(solution: KernelSolution, shown: Array) -> View:
    """Where the features are the axes, the boundary is no line, and w is given as zero."""
    X = solution.problem.rows.take(shown)
    if X.shape[1] == 2 and not isinstance(solution.kernel, Precomputed):
        return View(matrices.dense(X), np.zeros(2), 0.0, (solution.features[0], solution.features[1]))
    distances = (solution.problem.signs * solution.margins)[shown] / (solution.norm or 1.0)
    across = X @ _widest(X, np.zeros(X.shape[1])) if X.shape[1] > 1 else matrices.dense(X)[:, 0]
    axes = ("signed distance to the hyperplane in the kernel's space", "first principal direction of X")
    return View(np.column_stack([distances, across]), np.array([solution.norm, 0.0]), 0.0, axes, bool(solution.norm))


def _widest(X: Any, normal: Array) -> Array:
    """The direction of greatest variance that is orthogonal to `normal`."""

    def covariance_times(v: Array) -> Array:
        scores = X @ (v - normal * (normal @ v))
        back = X.T @ (scores - scores.mean())
        return np.asarray(back - normal * (normal @ back) + 1e-300 * v)

    start = np.random.default_rng(0).standard_normal(len(normal))
    operator = sparse_linalg.LinearOperator((len(normal),) * 2, covariance_times, dtype=float)
    return np.asarray(sparse_linalg.eigsh(operator, 1, v0=start, tol=1e-4)[1][:, 0])
