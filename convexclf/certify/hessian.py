"""H = diag(ridge) + Σ costᵢ·aᵢℓ″(mᵢ)aᵢᵀ, in a design's coordinates, and equations solved with it.

Only `matrix` and `of_losses` need trust. What the rest computes is a guess, which a bound then checks.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import linalg

from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.rows import Array
from convexclf.rows.matrices import per_row

LARGEST = 4000  # Unknowns in the largest Hessian that is ever formed: 128 MB, and seconds to factor.
DAMPING = 1e-13  # Added to the unit diagonal, so that a flat direction gives a long step and no failure.

Solver = Callable[[Array], Array]


def matrix(design: Design, loss: Derivatives, cost: Array, margins: Array) -> Array:
    """The Hessian in θ.ravel(). Softmax is flat where all classes move together, so one class is held."""
    classes = 1 if margins.ndim == 1 else margins.shape[1]
    H = of_losses(design, loss.hessians(margins), cost, classes)
    own = np.arange(design.width)
    H[own, :, own, :] += design.ridge[:, None, None] * (np.eye(classes) - (classes > 1) / classes)
    if classes > 1:  # Holding the most curved class still leaves a nearly separated class its own small curvature.
        held = np.einsum("jkjk->jk", H).argmax(axis=1)
        H[own, held, own, held] *= 2
    return H.reshape(design.width * classes, -1)


def of_losses(design: Design, by_row: RowHessians, cost: Array, classes: int) -> Array:
    """The losses' part, indexed by column and class twice over."""
    H = np.zeros((design.width, classes, design.width, classes))
    for weights, direction in by_row.rank_one_terms():
        gram = design.gram(cost * weights)
        for k, other in product(np.flatnonzero(direction), repeat=2):
            H[:, k, :, other] += direction[k] * direction[other] * gram
    return H


def factor(H: Array) -> Solver:
    """An approximate inverse, by Cholesky's method with as little damping as will do. Its results are only guesses."""
    unit = np.sqrt(np.diag(H))
    is_flat = unit == 0
    unit = np.where(unit > 0, unit, unit.max() or 1.0)
    scaled = H / np.outer(unit, unit)
    scaled[is_flat, is_flat] = 1
    damping = DAMPING
    while True:
        cholesky, failed = linalg.lapack.dpotrf(scaled + damping * np.eye(len(H)), overwrite_a=True)
        if not failed or damping > 1:
            return lambda g: np.asarray(linalg.lapack.dpotrs(cholesky, g.ravel() / unit)[0] / unit).reshape(g.shape)
        damping *= 100


def jacobi(design: Design, loss: Derivatives, cost: Array, margins: Array) -> Solver:
    """The inverse of the Hessian's diagonal."""
    diagonal = design.diagonal(per_row(cost, margins) * loss.curvature(margins))
    diagonal = diagonal + per_row(design.ridge, diagonal)
    diagonal = np.where(diagonal > 0, diagonal, 1.0)
    return lambda g: g / diagonal


def conjugate_gradients(
    design: Design, by_row: RowHessians, cost: Array, gradient: Array, precondition: Solver,
    *, accuracy: float, floor: float, most: int,
) -> tuple[Array, Array, int]:  # fmt: skip
    """A guess at the Newton step, its change in the margins, and the iterations taken.

    It stops at the relative `accuracy`, or once the decrement that is left is below `floor`.
    """
    cost = per_row(cost, gradient)
    step = np.zeros_like(gradient)
    change = np.zeros_like(by_row.values)
    residual = -gradient
    direction = without_shared_part(precondition(residual))
    size = np.vdot(residual, direction)
    enough = max(accuracy**2 * size, floor)
    iterations = 0
    while size > enough and iterations < most:
        moved, curved = design.margins_and_combination(direction, lambda at, m: cost[at] * by_row.on(at).times(m))
        curved += per_row(design.ridge, direction) * direction
        if not (curvature := np.vdot(direction, curved)) > 0:
            break
        iterations += 1
        length = size / curvature
        step = step + length * direction
        change += length * moved
        residual = residual - length * curved
        improved = without_shared_part(precondition(residual))
        previous = size
        size = np.vdot(residual, improved)
        direction = improved + size / previous * direction
    return step, change, iterations


def without_shared_part(theta: Array) -> Array:
    """For softmax, θ without what all classes share, which changes no probability."""
    return theta if theta.ndim == 1 else theta - theta.mean(axis=1, keepdims=True)
