"""Operations on a matrix that is held whole, such as one block of `Rows`. Each takes a dense or a sparse one."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[np.float64] | sparse.csr_array

EPS = float(np.finfo(float).eps)
DENSE_GRAM_WORK = 2e7  # Multiplications below which BLAS on a few dense rows beats a sparse product's overhead.


def per_row(values: Array, like: Array) -> Array:
    """`values`, shaped to multiply `like` row by row whether it has one column or one per class."""
    return values if like.ndim == 1 else values[:, None]


def dense(X: Matrix) -> Array:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray())


def compact(X: Matrix) -> Array:
    """X as an ndarray, without its empty columns."""
    return dense(X[:, np.flatnonzero(column_squares(X))])


def equal(A: Any, B: Any) -> bool:
    if sparse.issparse(A) or sparse.issparse(B):
        return bool(A.shape == B.shape and (sparse.csr_array(A) != sparse.csr_array(B)).nnz == 0)
    return A is B or np.array_equal(A, B)


def take(X: Matrix, chosen: Array) -> Matrix:
    """A copy of the chosen rows."""
    return X.take(chosen, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[chosen]


def shift(X: Matrix, centre: Array) -> Matrix:
    """X − centre. A sparse X stays sparse: only columns with a non-zero centre fill in."""
    if not centre.any():
        return X
    if isinstance(X, np.ndarray):
        return X - centre
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None, :])


def rescale(X: Matrix, by_row: Array | None = None, by_column: Array | None = None) -> Matrix:
    """diag(by_row) · X · diag(by_column)."""
    if isinstance(X, np.ndarray):
        X = X if by_row is None else X * by_row[:, None]
        return X if by_column is None else X * by_column
    values = X.data if by_row is None else X.data * np.repeat(by_row, np.diff(X.indptr))
    values = values if by_column is None else values * by_column[X.indices]
    return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)


def with_ones(X: Matrix) -> Matrix:
    """X with a last column of ones."""
    ones = np.ones((X.shape[0], 1))
    if isinstance(X, np.ndarray):
        return np.hstack([X, ones])
    return sparse.hstack([X, sparse.csr_array(ones)], format="csr")


def gram(X: Matrix, weights: Array) -> Array:
    """Xᵀ·diag(weights)·X as an ndarray, for weights ≥ 0."""
    if sparse.issparse(X) and X.shape[0] * X.shape[1] ** 2 > DENSE_GRAM_WORK:
        return dense(X.T @ rescale(X, weights))
    rooted = rescale(dense(X), np.sqrt(weights))
    return np.asarray(rooted.T @ rooted)  # NumPy sees the symmetry and does half the work.


def column_squares(X: Matrix) -> Array:
    """Σᵢ xᵢⱼ² per column."""
    if isinstance(X, np.ndarray):
        return np.asarray(np.einsum("ij,ij->j", X, X))
    return np.bincount(X.indices, X.data * X.data, X.shape[1]).astype(float, copy=False)


def row_squares(X: Matrix) -> Array:
    """‖xᵢ‖² per row."""
    if isinstance(X, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", X, X))
    return np.asarray(sparse.csr_array((X.data * X.data, X.indices, X.indptr), shape=X.shape) @ np.ones(X.shape[1]))
