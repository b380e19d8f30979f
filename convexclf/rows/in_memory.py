"""The back ends for an ndarray, which may be memory-mapped, and for a CSR array."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.rows import matrices
from convexclf.rows.base import Rows
from convexclf.rows.matrices import Array, Matrix


def as_rows(X: Matrix) -> Rows:
    """The matrix behind the interface, without a copy."""
    return DenseRows(X) if isinstance(X, np.ndarray) else SparseRows(X)


class DenseRows(Rows):
    """X − centre. The subtraction waits until a block is read, so that a large X is never copied."""

    is_sparse = False
    block_entries = 2**17  # So many stay in the processor's cache.

    def __init__(self, X: Array, centre: Array | None = None) -> None:
        super().__init__(X.shape, X.size)
        self.X = X
        self.centre = centre

    def block(self, where: slice) -> Matrix:
        return self._centred(self.X[where])

    def take(self, chosen: Array) -> Matrix:
        return self._centred(matrices.take(self.X, chosen))

    def columns(self, chosen: Array) -> Matrix:
        return self.X[:, chosen] if self.centre is None else self.X[:, chosen] - self.centre[chosen]

    def centred(self, centre: Array) -> Rows:
        if self.is_one_block or self.centre is not None:
            return DenseRows(self.block(slice(None)) - centre)
        return DenseRows(self.X, centre)

    def row_entries(self) -> Array:
        return np.broadcast_to(self.d, self.n)

    def times(self, w: Array) -> Array:
        return np.asarray(self.X @ w) if self.centre is None else super().times(w)

    def _centred(self, block: Matrix) -> Matrix:
        return block if self.centre is None else block - self.centre


class SparseRows(Rows):
    is_sparse = True
    block_entries = 2**21  # Slicing copies, so the blocks are few.

    def __init__(self, X: sparse.csr_array) -> None:
        super().__init__(X.shape, int(X.nnz))
        self.X = X

    def __reduce__(self) -> tuple[Any, ...]:
        """The transpose shares X's memory, which it would not do in a pickle."""
        return SparseRows, (self.X,)

    def block(self, where: slice) -> Matrix:
        return self.X if where == slice(None) else self.X[where]

    def take(self, chosen: Array) -> Matrix:
        return self.X[chosen]

    def columns(self, chosen: Array) -> Matrix:
        return self.X[:, chosen]

    def centred(self, centre: Array) -> Rows:
        return SparseRows(matrices.shift(self.X, centre))

    def row_entries(self) -> Array:
        return np.asarray(np.diff(self.X.indptr))

    def times(self, w: Array) -> Array:
        return np.asarray(self.X @ w)

    def combine(self, u: Array) -> Array:
        return np.asarray(self._transposed @ u) if self.is_one_block else super().combine(u)

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.X.T
