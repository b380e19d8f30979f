"""The Hessian of an earlier step, or of an earlier problem in a series, as a preconditioner for two classes."""

import numpy as np

from convexclf.rows import Array
from convexclf.solvers.equations import factor
from convexclf.solvers.newton.rough import RoughHessian

FRESH = 2  # The iterations that even a new factor leaves to conjugate gradients.
# A new factor costs about this many iterations, and one more for each so many of its lines.
FEWEST_WASTED = 10
LINES_PER_ITERATION = 25
MOST_GROWTH = 0.3  # The share of new lines above which a new factor is better than a border.


class EarlierHessian:
    """A weight that leaves its kink adds a line to the factor. One that returns there leaves its line behind.

    `free` always numbers the free weights among those of H, and `columns` among all the design's.
    """

    def __init__(self, H: RoughHessian, free: Array, columns: Array, width: int) -> None:
        self.roots = np.sqrt(H.weights * H.by_row.diagonal())[:, None]
        """Of the rows' curvatures. Later lines take the same, so that the whole stays a Gram matrix."""
        self.blocks = [H.A[:, free] * self.roots]
        self.inverse = factor(_gram(self.blocks[0], H.ridge[free] / H.unit), overwrite=True)
        self.lines = np.full(width, -1)
        """For each of the design's columns, its line of the factor, if it has one."""
        self.lines[columns] = np.arange(len(columns))
        self.wasted = 0
        """The iterations that new factors would have saved."""

    def extended(self, H: RoughHessian, free: Array, columns: Array) -> bool:
        """Give each free weight a line. False if a new factor would serve better."""
        size = len(self.inverse.unit)
        is_new = self.lines[columns] < 0
        if self.wasted > FEWEST_WASTED + size / LINES_PER_ITERATION or is_new.sum() > MOST_GROWTH * size:
            return False
        if not is_new.any():
            return True
        places = free[is_new]
        block = H.A[:, places] * self.roots
        border = np.vstack([earlier.T @ block for earlier in self.blocks])
        if (inverse := self.inverse.bordered(border, _gram(block, H.ridge[places] / H.unit))) is None:
            return False
        self.inverse = inverse
        self.blocks.append(block)
        self.lines[columns[is_new]] = size + np.arange(len(places))
        return True

    def solve(self, gradient: Array, columns: Array) -> Array:
        """In the units of a `RoughHessian`'s weights."""
        by_line = np.zeros(len(self.inverse.unit))
        lines = self.lines[columns]
        by_line[lines] = gradient
        return np.asarray(self.inverse(by_line)[lines])

    def count(self, iterations: int) -> None:
        self.wasted += max(0, iterations - FRESH)


def _gram(A: Array, ridge: Array) -> Array:
    gram = A.T @ A
    gram[np.diag_indices_from(gram)] += ridge
    return np.asarray(gram)
