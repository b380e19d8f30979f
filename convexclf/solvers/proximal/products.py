"""One step's model on many dense columns, by conjugate gradients on the weights that are off their kinks.

Each weight stays on one side of zero. Those that would cross are held there, and the others are solved for again.
"""

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.losses.base import RowHessians
from convexclf.rows import Array
from convexclf.solvers.equations import Solver, conjugate_gradients
from convexclf.solvers.newton.rough import ACCURACY, RoughHessian
from convexclf.solvers.proximal import loops
from convexclf.solvers.proximal.earlier import EarlierHessian
from convexclf.solvers.proximal.models import LARGEST, on_one_side

FEWEST = 100_000  # Entries times classes. Below that, compiled passes are quicker.
MOST_ROUNDS = 12
MOST_ITERATIONS = 200


class Products:
    """It lasts as long as the working set, whose columns it holds in float32."""

    def __init__(self, n: int, width: int) -> None:
        self.store = np.empty((n, width), np.float32, order="F")
        self.chosen = np.zeros(0, int)
        self.earlier: EarlierHessian | None = None

    @property
    def A(self) -> Array:
        return self.store[:, : len(self.chosen)]

    def follow(self, chosen: Array, places: Array, joining: Array) -> None:
        """The working set is now the `chosen` columns, of which those at these places have changed."""
        self.chosen = chosen
        self.store[:, places] = joining

    def are_quicker(self, classes: int) -> bool:
        return self.A.size * classes >= FEWEST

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
            self.earlier = None
            return None
        H = RoughHessian.of(self.A, by_row, cost, model.ridge)
        inverse = self._preconditioner(H, is_free)
        if self.earlier is not None:  # An iteration is then cheap beside a step.
            accuracy = max(accuracy**2, ACCURACY)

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
            if self.earlier is not None:
                self.earlier.count(iterations)
            unbounded = step + more
            step = np.clip(unbounded, low, high)
            if np.array_equal(step, unbounded):
                return step if downhill @ step >= 0 and iterations < MOST_ITERATIONS else None
            is_free[step != unbounded] = False
            residual = downhill * is_free - times(step)
        return None

    def _preconditioner(self, H: RoughHessian, is_free: Array) -> Solver:
        if H.by_row.values.ndim > 1 or len(self.chosen) > LARGEST or not is_free.any():
            self.earlier = None
            curvatures = (H.weights * H.by_row.diagonal().T).T
            diagonal = H.unit * (np.square(H.A).T @ curvatures).astype(float).ravel() + H.ridge
            return lambda gradient: gradient / diagonal
        free = np.flatnonzero(is_free)
        columns = self.chosen[free]
        if self.earlier is None or not self.earlier.extended(H, free, columns):
            self.earlier = None  # Its memory is freed before the next takes any.
            self.earlier = EarlierHessian(H, free, columns, self.store.shape[1])
        earlier = self.earlier

        def solve(gradient: Array) -> Array:
            step = np.zeros(len(gradient))
            step[free] = earlier.solve(gradient[free], columns) / H.unit
            return step

        return solve


def _one_held_per_column(is_free: Array, is_on_kink: Array, downhill: Array, classes: int) -> Array:
    """No loss resists a column whose classes all move together. Of those on a kink, the least pushed is held."""
    pushes = np.where(is_on_kink, np.abs(downhill), np.inf).reshape(-1, classes)
    columns = np.flatnonzero(is_free.reshape(-1, classes).all(axis=1) & (pushes.min(axis=1) < np.inf))
    return np.asarray(columns * classes + pushes[columns].argmin(axis=1))
