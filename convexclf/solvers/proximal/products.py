"""One step's model on many dense columns, by conjugate gradients on the weights that are off their kinks.

Each weight stays on one side of zero. Those that would cross are held there, and the others are solved for again.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.losses.base import RowHessians
from convexclf.rows import Array
from convexclf.solvers.equations import Solver, conjugate_gradients, factor
from convexclf.solvers.newton.rough import RoughHessian
from convexclf.solvers.proximal import loops
from convexclf.solvers.proximal.models import LARGEST, on_one_side

FEWEST = 100_000  # Entries times classes. Below that, compiled passes are quicker.
MOST_ROUNDS = 12
MOST_ITERATIONS = 200
STALE = 15  # Iterations after which a Gram matrix is made again.


@dataclass
class Products:
    A: Array
    """The working set's columns, in float32."""
    gram: Array | None = None
    """With two classes, the losses' Hessian at an earlier step."""
    factored: Array | None = None
    inverse: Solver | None = None
    """Of that on the weights which were `factored`."""

    @classmethod
    def of(cls, A: Any, classes: int) -> Products | None:
        return cls(A.astype(np.float32)) if isinstance(A, np.ndarray) and A.size * classes >= FEWEST else None

    def step(
        self, by_row: RowHessians, cost: Array, model: loops.Model, accuracy: float, enough: float, budget: Budget
    ) -> Array | None:
        """None if that does not lead downhill."""
        n, width = self.A.shape
        classes = len(model.theta) // width
        downhill, low, high = on_one_side(model, model.theta, model.slope)
        is_free = ((low < 0) | (downhill > 0)) & ((high > 0) | (downhill < 0))
        if classes > 1:
            is_free[_one_held_per_column(is_free, (low == 0) | (high == 0), downhill, classes)] = False
        if np.count_nonzero(is_free) > n * max(1, classes - 1):
            return None
        H = RoughHessian.of(self.A, by_row, cost, model.ridge)
        inverse = self._preconditioner(H, is_free)

        def times(vector: Array) -> Array:
            budget.spend(self.A.size * (1 + classes / 4))
            return np.asarray(H.times(vector) * is_free)

        def precondition(residual: Array) -> Array:
            return np.asarray(inverse(residual) * is_free)

        step = np.zeros(len(downhill))
        residual = downhill * is_free
        floor = max(enough, accuracy**2 * float(residual @ precondition(residual)))
        for _ in range(MOST_ROUNDS):
            more, iterations = conjugate_gradients(
                times, residual, precondition, accuracy=0.0, floor=floor, most=MOST_ITERATIONS
            )
            self.gram = self.gram if iterations <= STALE else None
            unbounded = step + more
            step = np.clip(unbounded, low, high)
            if np.array_equal(step, unbounded):
                return step if downhill @ step >= 0 and iterations < MOST_ITERATIONS else None
            is_free[step != unbounded] = False
            residual = downhill * is_free - times(step)
        return None

    def _preconditioner(self, H: RoughHessian, is_free: Array) -> Solver:
        A = self.A
        curvatures = (H.weights * H.by_row.diagonal().T).T
        if curvatures.ndim > 1 or A.shape[1] > LARGEST:
            diagonal = H.unit * (np.square(A).T @ curvatures).astype(float).ravel() + H.ridge
            return lambda gradient: gradient / diagonal
        if self.gram is None:
            rooted = A * np.sqrt(curvatures)[:, None]
            self.gram = rooted.T @ rooted
            self.inverse = None
        if self.inverse is None or self.factored is None or (is_free & ~self.factored).any():
            self.factored = is_free.copy()
            matrix = self.gram.compress(is_free, axis=0).compress(is_free, axis=1)
            matrix[np.diag_indices_from(matrix)] += H.ridge[is_free] / H.unit
            self.inverse = factor(matrix, overwrite=True).of_multiple(H.unit)
        inverse = self.inverse
        factored = self.factored

        def solve(gradient: Array) -> Array:
            step = np.zeros(len(gradient))
            step[factored] = inverse(gradient[factored])
            return step

        return solve


def _one_held_per_column(is_free: Array, is_on_kink: Array, downhill: Array, classes: int) -> Array:
    """No loss resists a column whose classes all move together. Of those on a kink, the least pushed is held."""
    pushes = np.where(is_on_kink, np.abs(downhill), np.inf).reshape(-1, classes)
    columns = np.flatnonzero(is_free.reshape(-1, classes).all(axis=1) & (pushes.min(axis=1) < np.inf))
    return np.asarray(columns * classes + pushes[columns].argmin(axis=1))
