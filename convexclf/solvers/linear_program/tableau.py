"""The simplex tableau: the rate at which each basic variable, a row, moves with each nonbasic one, a column."""

import numpy as np
from scipy import linalg

from convexclf.rows import Array

DELAYED = 48  # Pivots that wait.


class Tableau:
    """A pivot adds the product of a column and a row. Those wait until there are enough for a product of matrices."""

    def __init__(self, entries: Array, basic: Array, nonbasic: Array) -> None:
        self.entries = np.asfortranarray(entries)
        self.basic = basic.copy()
        self.nonbasic = nonbasic.copy()
        self.left = np.zeros((DELAYED, len(basic)))
        self.right = np.zeros((DELAYED, len(nonbasic)))
        self.waiting = 0

    def row(self, i: int) -> Array:
        return np.asarray(self.entries[i] + self.left[: self.waiting, i] @ self.right[: self.waiting])

    def column(self, j: int) -> Array:
        return np.asarray(self.entries[:, j] + self.right[: self.waiting, j] @ self.left[: self.waiting])

    def whole(self) -> Array:
        if self.waiting:
            left = self.left[: self.waiting]
            right = self.right[: self.waiting]
            linalg.blas.dgemm(1.0, left.T, right.T, 1.0, self.entries, trans_b=True, overwrite_c=True)
            self.waiting = 0
        return self.entries

    def pivot(self, i: int, j: int, row: Array, column: Array) -> None:
        """Exchange the variables of this row and this column."""
        self.entries[i] = self.entries[:, j] = self.left[:, i] = self.right[:, j] = 0
        left = self.left[self.waiting]
        right = self.right[self.waiting]
        left[:] = column
        right[:] = -row
        left[i] = right[j] = 1
        left /= row[j]
        self.basic[i], self.nonbasic[j] = self.nonbasic[j], self.basic[i]
        self.waiting += 1
        if self.waiting == DELAYED:
            self.whole()

    def change_basis(self, is_basic: Array) -> None:
        """Make all the pivots to this basis at once."""
        rows = np.flatnonzero(~is_basic[self.basic])
        columns = np.flatnonzero(is_basic[self.nonbasic])
        if not len(rows):
            return
        entries = self.whole()
        left = entries[:, columns]
        right = -entries[rows]
        block = left[rows]
        entries[rows] = entries[:, columns] = 0
        left[rows] = right[:, columns] = np.eye(len(rows))
        entries += left @ np.linalg.solve(block, right)
        self.basic[rows], self.nonbasic[columns] = self.nonbasic[columns], self.basic[rows]
