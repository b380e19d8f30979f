"""The back ends for an ndarray, which may be memory-mapped or in float32, and for a CSR array."""

import functools
import operator
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from convexclf.rows import matrices, threads
from convexclf.rows.base import Reduction, Result, Rows
from convexclf.rows.matrices import Array, Matrix

FEWEST_IN_A_BLOCK = 256
MOST_SHARES = 32
FEWEST_IN_A_SHARE = 2  # Blocks. Less work would not repay starting a thread.


def as_rows(X: Matrix | Rows) -> Rows:
    """The matrix behind the interface, without a copy."""
    if isinstance(X, Rows):
        return X
    return DenseRows(X) if isinstance(X, np.ndarray) else SparseRows(X)


class LocalRows(Rows):
    """Runs of blocks are the shares of a pass, each of which one thread sums."""

    block_entries: ClassVar[int]
    """How many stored entries a block should hold."""
    most_in_a_block: ClassVar[int]

    def __init__(self, shape: tuple[int, int], stored: int) -> None:
        super().__init__(shape, stored)
        wanted = max(FEWEST_IN_A_BLOCK, self.block_entries * self.n // max(stored, 1))
        self.block_size = max(1, min(self.n, wanted, self.most_in_a_block))
        self.sum_depth = self.block_size + self.n // self.block_size

    @abstractmethod
    def block(self, where: slice) -> Matrix:
        """A run of rows."""

    def whole(self) -> Matrix:
        return self.block(slice(None))

    def mapped(self, function: Callable[[Matrix], Matrix]) -> Rows:
        return as_rows(function(self.whole()))

    def among(self, chosen: Array) -> Rows:
        return self.subset(chosen) if len(chosen) <= self.block_size else ChosenRows(self, chosen)

    def subset(self, chosen: Array) -> Rows:
        return as_rows(self.take(chosen))

    def map_reduce(self, function: Callable[..., Result], *per_row: Any, reduce: Reduction = operator.iadd) -> Result:
        if self.block_size >= self.n:
            return function(self.whole(), *per_row)

        def on_share(share: list[slice]) -> Result:
            results = (function(self.block(where), *(values[where] for values in per_row)) for where in share)
            return functools.reduce(reduce, results)

        has_full_blocks = 2 * self.block_size * self.stored >= self.block_entries * self.n
        amount = self.stored if has_full_blocks else 0  # On small blocks, threads mostly queue for Python's lock.
        return functools.reduce(reduce, threads.in_order(on_share, self._shares, amount))

    def map(self, function: Callable[..., Array], *per_row: Any) -> Array:
        if self.block_size >= self.n:
            return function(self.whole(), *per_row)
        first = function(self.block(slice(1)), *(values[:1] for values in per_row))
        results = np.empty((self.n, *first.shape[1:]), first.dtype)

        def fill(block: Matrix, out: Array, *parts: Any) -> int:
            out[...] = function(block, *parts)
            return 0

        self.map_reduce(fill, results, *per_row)
        return results

    @functools.cached_property
    def _shares(self) -> list[list[slice]]:
        blocks = [slice(start, start + self.block_size) for start in range(0, self.n, self.block_size)]
        size = max(FEWEST_IN_A_SHARE, -(-len(blocks) // MOST_SHARES))
        return [blocks[start : start + size] for start in range(0, len(blocks), size)]


class DenseRows(LocalRows):
    """X − centre. The subtraction and any widening to float64 wait until a block is read, so X is never copied."""

    is_sparse = False
    # A block stays in the processor's cache, and OpenBLAS starts no threads of its own for its products.
    block_entries = 2**18
    most_in_a_block = 2**13

    def __init__(self, X: Array, centre: Array | None = None) -> None:
        super().__init__(X.shape, X.size)
        self.X = X
        self.centre = centre

    def block(self, where: slice) -> Matrix:
        return self._centred(self.X[where])

    def take(self, chosen: Array) -> Matrix:
        return self._centred(matrices.take(self.X, chosen))

    def subset(self, chosen: Array) -> Rows:
        if len(chosen) <= FEWEST_IN_A_SHARE * self.block_size or not self.X.flags.c_contiguous:
            return super().subset(chosen)
        copy = np.empty((len(chosen), self.d), self.X.dtype)
        runs = [slice(start, start + self.block_size) for start in range(0, len(chosen), self.block_size)]

        def fill(run: slice) -> None:
            self.X.take(chosen[run], axis=0, out=copy[run], mode="clip")

        list(threads.in_order(fill, runs, threads.PER_ENTRY * copy.size))
        if self.centre is not None and copy.dtype == float:
            copy -= self.centre
            return DenseRows(copy)
        return DenseRows(copy, self.centre)

    def columns(self, chosen: Array) -> Matrix:
        return self.X[:, chosen] - (np.zeros(1) if self.centre is None else self.centre[chosen])

    def centred(self, centre: Array) -> Rows:
        if self.block_size >= self.n or self.centre is not None:
            return DenseRows(self.whole() - centre)
        return DenseRows(self.X, centre)

    def same_as(self, other: Rows) -> bool:
        if isinstance(other, DenseRows) and self.centre is None and other.centre is None:
            return matrices.equal(self.X, other.X)
        return super().same_as(other)

    def _centred(self, block: Array) -> Matrix:
        return block.astype(float, copy=False) if self.centre is None else block - self.centre


class SparseRows(LocalRows):
    is_sparse = True
    block_entries = 2**21  # Each block's sums are as long as a row, so the blocks are few.
    most_in_a_block = 2**21

    def __init__(self, X: sparse.csr_array) -> None:
        super().__init__(X.shape, int(X.nnz))
        self.X = X

    def __reduce__(self) -> tuple[Any, ...]:
        """The transpose shares X's memory, which it would not do in a pickle."""
        return SparseRows, (self.X,)

    def block(self, where: slice) -> Matrix:
        """It shares X's memory, which SciPy's own slices and its constructor would not."""
        if where == slice(None):
            return self.X
        start, stop, _ = where.indices(self.n)
        entries = slice(self.X.indptr[start], self.X.indptr[stop])
        block = sparse.csr_array((stop - start, self.d))
        block.data = self.X.data[entries]
        block.indices = self.X.indices[entries]
        block.indptr = self.X.indptr[start : stop + 1] - self.X.indptr[start]
        return block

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
        return np.asarray(self._transposed @ u) if self.block_size >= self.n else super().combine(u)

    @functools.cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.X.T


class ChosenRows(LocalRows):
    """Some of the rows of another matrix, which are copied only as they are read."""

    block_entries = 2**17
    most_in_a_block = DenseRows.most_in_a_block

    def __init__(self, rows: Rows, chosen: Array) -> None:
        super().__init__((len(chosen), rows.d), rows.stored * len(chosen) // rows.n)
        self.is_sparse = rows.is_sparse
        self.rows = rows
        self.chosen = chosen

    def block(self, where: slice) -> Matrix:
        return self.rows.take(self.chosen[where])

    def take(self, chosen: Array) -> Matrix:
        return self.rows.take(self.chosen[chosen])

    def columns(self, chosen: Array) -> Matrix:
        return self.rows.columns(chosen)[self.chosen]

    def centred(self, centre: Array) -> Rows:
        return ChosenRows(self.rows.centred(centre), self.chosen)
