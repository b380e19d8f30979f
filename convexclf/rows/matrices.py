"""The row-wise operations through which dense, sparse and memory-mapped data are all read."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A two-dimensional float64 ndarray or CSR array."""

BLOCK_ENTRIES = 2**17  # A block of this many numbers stays in the processor's cache.
SPARSE_BLOCK_ENTRIES = 2**21  # Slicing a sparse matrix copies, so its blocks are few.
DENSE_GRAM_WORK = 2e7  # Multiplications below which BLAS on a few dense rows beats a sparse product's overhead.


def stored(X: Matrix) -> int:
    """The number of entries that X holds."""
    return int(X.nnz if sparse.issparse(X) else X.size)


def block_rows(X: Matrix) -> int:
    """The rows in one block, which is also the length of the longest sum that BLAS makes for us."""
    entries = SPARSE_BLOCK_ENTRIES if sparse.issparse(X) else BLOCK_ENTRIES
    return int(max(1, min(X.shape[0], max(256, entries * X.shape[0] // max(stored(X), 1)))))


def blocks(X: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """X in runs of rows, so that no temporary is as large as X."""
    size = block_rows(X)
    if size >= X.shape[0]:
        yield slice(None), X
        return
    for start in range(0, X.shape[0], size):
        yield slice(start, start + size), X[start : start + size]


def dense(X: Matrix) -> Array:
    """A few rows as an ndarray."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def compact(X: Matrix) -> Array:
    """A few rows as an ndarray, without the columns that they leave empty."""
    return dense(X[:, np.flatnonzero(column_squares(X))])


def equal(A: Any, B: Any) -> bool:
    if sparse.issparse(A) or sparse.issparse(B):
        return bool(A.shape == B.shape and (sparse.csr_array(A) != sparse.csr_array(B)).nnz == 0)
    return A is B or np.array_equal(A, B)


def take(X: Matrix, rows: Array) -> Matrix:
    """A copy of the chosen rows."""
    return X.take(rows, axis=0) if not sparse.issparse(X) and X.flags.c_contiguous else X[rows]


def shift(X: Matrix, centre: Array) -> Matrix:
    """X − centre. A sparse X stays sparse: only columns with a non-zero centre fill in."""
    if not centre.any():
        return X
    if sparse.issparse(X):
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None, :])
    return X - centre


def rescale(X: Matrix, by_row: Array | None = None, by_column: Array | None = None) -> Matrix:
    """diag(by_row) · X · diag(by_column)."""
    if sparse.issparse(X):
        values = X.data if by_row is None else X.data * np.repeat(by_row, np.diff(X.indptr))
        values = values if by_column is None else values * by_column[X.indices]
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    X = X if by_row is None else X * by_row[:, None]
    return X if by_column is None else X * by_column


def with_ones(X: Matrix) -> Matrix:
    """X with a last column of ones."""
    ones = np.ones((X.shape[0], 1))
    return sparse.hstack([X, sparse.csr_array(ones)], format="csr") if sparse.issparse(X) else np.hstack([X, ones])


def combine(X: Matrix, u: Array) -> Array:
    """Xᵀ·u, summed by blocks so that rounding grows with the block and not with n."""
    return np.asarray(sum(block.T @ u[rows] for rows, block in blocks(X)))


def gram(X: Matrix, weights: Array) -> Array:
    """Xᵀ·diag(weights)·X as an ndarray, for weights ≥ 0."""
    total = np.zeros((X.shape[1], X.shape[1]))
    for rows, block in blocks(X):
        if sparse.issparse(block) and block.shape[0] * total.size > DENSE_GRAM_WORK:
            total += dense(block.T @ rescale(block, weights[rows]))
        else:
            rooted = rescale(dense(block), np.sqrt(weights[rows]))
            total += rooted.T @ rooted  # NumPy sees the symmetry and does half the work.
    return total


def column_squares(X: Matrix) -> Array:
    """Σᵢ xᵢⱼ² per column."""
    if sparse.issparse(X):
        return np.bincount(X.indices, X.data * X.data, X.shape[1])
    return np.asarray(np.einsum("ij,ij->j", X, X))


def row_squares(X: Matrix) -> Array:
    """‖xᵢ‖² per row."""
    if sparse.issparse(X):
        return np.asarray(sparse.csr_array((X.data * X.data, X.indices, X.indptr), shape=X.shape) @ np.ones(X.shape[1]))
    return np.asarray(np.einsum("ij,ij->i", X, X))
