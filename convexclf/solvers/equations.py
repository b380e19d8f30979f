"""Linear equations, solved by a factorisation or by conjugate gradients. What these compute is only a guess."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from convexclf.certify.hessian import without_shared_part
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.rows import Array
from convexclf.rows.matrices import per_row

DAMPING = 1e-13  # Added to the unit diagonal, so that a flat direction gives a long step and no failure.

Solver = Callable[[Array], Array]


@dataclass(frozen=True)
class Inverse:
    """Of a matrix with the roots `unit` on its diagonal, from the Cholesky factor of it scaled by those."""

    cholesky: Array
    unit: Array

    def __call__(self, gradient: Array) -> Array:
        return self.on_columns(gradient.reshape(-1, 1)).reshape(gradient.shape)

    def on_columns(self, columns: Array) -> Array:
        unit = self.unit[:, None]
        return np.asarray(linalg.lapack.dpotrs(self.cholesky, columns / unit)[0] / unit)


def factor(H: Array, *, overwrite: bool = False) -> Inverse:
    """An approximate inverse, by Cholesky's method with as little damping as will do. Its results are only guesses."""
    unit = np.sqrt(H.diagonal())
    unit[unit == 0] = unit.max() or 1.0
    scaled = np.divide(H, unit, out=H if overwrite else None, order="C")
    scaled /= unit[:, None]
    damping = DAMPING
    while True:
        np.fill_diagonal(scaled, 1 + damping)
        cholesky, failed = linalg.lapack.dpotrf(scaled.T, overwrite_a=True, clean=False)
        if not failed or damping > 1:
            return Inverse(cholesky, unit)
        for row in range(1, len(H)):  # LAPACK has left the other triangle as it was.
            scaled[row, :row] = scaled[:row, row]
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
        curved, moved = design.sweep(direction, _curving, cost, by_row)
        curved += per_row(design.ridge, direction) * direction
        if not (curvature := np.vdot(direction, curved)) > 0:
            break
        iterations += 1
        length = size / curvature
        step = step + length * direction
        change += length * np.concatenate(moved)
        residual = residual - length * curved
        improved = without_shared_part(precondition(residual))
        previous = size
        size = np.vdot(residual, improved)
        direction = improved + size / previous * direction
    return step, change, iterations


def _curving(change: Array, cost: Array, by_row: RowHessians) -> tuple[Array, list[Array]]:
    return cost * by_row.times(change), [change]
