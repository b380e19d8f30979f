"""Linear equations, solved by a factorisation or by conjugate gradients. What these compute is only a guess."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from convexclf.rows import Array, blas
from convexclf.rows.matrices import dot

# By the floats' size in bytes. Added to the unit diagonal, so that a flat direction gives a long step and no failure.
DAMPING = {8: 1e-13, 4: 1e-6}
LEAST_PIVOT = 0.01  # Beside the length of its own line.

Solver = Callable[[Array], Array]


@dataclass(frozen=True)
class Inverse:
    """Of a matrix with the roots `unit` on its diagonal, from the Cholesky factor of it scaled by those."""

    cholesky: Array
    unit: Array

    def __call__(self, gradient: Array) -> Array:
        """By two triangular solves, which for one vector are several times quicker than LAPACK's own."""
        solve = linalg.get_blas_funcs("trsv", (self.cholesky,))
        scaled = gradient.ravel() / self.unit
        size = np.abs(scaled).max() or 1.0  # It keeps the numbers within float32's range.
        solved = solve(self.cholesky, solve(self.cholesky, scaled / size, trans=1))
        return np.asarray(solved * (size / self.unit)).reshape(gradient.shape)

    def of_multiple(self, multiple: float) -> Inverse:
        """That of the matrix times this number, which float32 might not hold."""
        return Inverse(self.cholesky, self.unit * np.sqrt(multiple))

    def bordered(self, border: Array, corner: Array) -> Inverse | None:
        """That of [[the matrix, border], [borderᵀ, corner]]. None if the new lines nearly depend on the others."""
        size = len(self.unit)
        scaled = (border / self.unit[:, None]).astype(border.dtype)
        above = linalg.solve_triangular(self.cholesky, scaled, trans="T", check_finite=False)
        below, failed = linalg.get_lapack_funcs("potrf", (corner,))(corner - above.T @ above)
        unit = np.sqrt(corner.diagonal())
        if failed or not (below.diagonal() > LEAST_PIVOT * unit).all():
            return None
        cholesky = np.empty((size + len(corner),) * 2, self.cholesky.dtype, order="F")
        cholesky[:size, :size] = self.cholesky
        cholesky[:, size:] = np.vstack([above, below]) / unit
        return Inverse(cholesky, np.append(self.unit, unit))

    def on_columns(self, columns: Array) -> Array:
        unit = self.unit[:, None]
        return np.asarray(linalg.lapack.dpotrs(self.cholesky, columns / unit)[0] / unit)


def factor(H: Array, *, overwrite: bool = False) -> Inverse:
    """An approximate inverse, by Cholesky's method in H's own precision, with as little damping as will do."""
    decompose = linalg.get_lapack_funcs("potrf", (H,))
    unit = np.sqrt(H.diagonal())
    unit[unit == 0] = unit.max() or 1.0
    scaled = np.divide(H, unit, out=H if overwrite else None, order="C")
    scaled /= unit[:, None]
    damping = DAMPING[H.itemsize]
    while True:
        np.fill_diagonal(scaled, 1 + damping)
        with blas.to_factor(len(H)):
            cholesky, failed = decompose(scaled.T, overwrite_a=True, clean=False)
        if not failed or damping > 1:
            return Inverse(cholesky, unit.astype(float))
        for row in range(1, len(H)):  # LAPACK has left the other triangle as it was.
            scaled[row, :row] = scaled[:row, row]
        damping *= 100


def conjugate_gradients(
    times: Solver, right_side: Array, precondition: Solver, *, accuracy: float, floor: float, most: int
) -> tuple[Array, int]:
    """The x with times(x) = right_side, and the iterations taken. The arrays may be any that follow the array API.

    It stops at the relative `accuracy`, or once the residual's size in the preconditioner's metric is below `floor`.
    """
    x = 0 * right_side
    residual = right_side
    direction = precondition(residual)
    size = dot(residual, direction)
    enough = max(accuracy**2 * size, floor)
    iterations = 0
    while size > enough and iterations < most:
        curved = times(direction)
        if not (curvature := dot(direction, curved)) > 0:
            break
        iterations += 1
        length = size / curvature
        x = x + length * direction
        residual = residual - length * curved
        improved = precondition(residual)
        previous = size
        size = dot(residual, improved)
        direction = improved + size / previous * direction
    return x, iterations
