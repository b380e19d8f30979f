"""Operations on a matrix that is held whole, such as one block of `Rows`. Each takes a dense or a sparse one."""

import math
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[np.float64] | sparse.csr_array

EPS = float(np.finfo(float).eps)
# The sizes up to which OpenBLAS works on one thread.
SERIAL_DOT = 10_000
SERIAL_SQUARE = 420_000
FEWEST_IN_A_BATCH = 64
DENSE_GRAM_WORK = 2e7  # Multiplications below which BLAS on a few dense rows beats a sparse product's overhead.


def namespace(values: Any) -> Any:
    """The functions of the array API that go with these values: NumPy's, or those of another library or device."""
    return np if isinstance(values, np.ndarray) else array_namespace(values)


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


def signed_scores(X: Matrix, signs: Array, w: Array, b: Any) -> Array:
    """signᵢ·(xᵢ·w + b)."""
    scores = np.asarray(X @ w, float)
    scores += b
    scores *= per_row(signs, scores)
    return scores


def combine(X: Matrix, u: Array) -> Array:
    """Xᵀ·u. `np.dot` lets other threads run where `@` would not, but it copies a matrix that is not contiguous."""
    is_contiguous = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return np.asarray(np.dot(u.T, X).T if is_contiguous else X.T @ u)


def dot(u: Array, v: Array) -> float:
    """Of two arrays of one shape. BLAS would share a long sum among its threads, and so round it by their number."""
    if not isinstance(u, np.ndarray):
        return float(namespace(u).sum(u * v))
    if u.size <= SERIAL_DOT:
        return float(np.vdot(u, v))
    return float(np.einsum("i,i", u.reshape(-1), v.reshape(-1)))


def norm(values: Array) -> float:
    """The length of all the entries together, likewise."""
    return math.sqrt(dot(values, values))


def column_norms(values: Array) -> Array:
    """The length of each column, or of a vector."""
    return np.asarray(np.sqrt(np.einsum("i...,i...->...", values, values)))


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
    return with_column(X, np.ones(X.shape[0]))


def with_column(X: Matrix, column: Array) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.column_stack([X, column])
    return sparse.hstack([X, sparse.csr_array(column[:, None])], format="csr")


def gram(X: Matrix, weights: Array) -> Array:
    """Xᵀ·diag(weights)·X as an ndarray, for weights ≥ 0."""
    if sparse.issparse(X) and X.shape[0] * X.shape[1] ** 2 > DENSE_GRAM_WORK:
        return dense(X.T @ rescale(X, weights))
    return _square(rescale(dense(X), np.sqrt(weights)))


def _square(X: Array) -> Array:
    """XᵀX. NumPy sees the symmetry and does half the work.

    A narrow X goes in batches too small for OpenBLAS to start its threads, which gain nothing there and hinder ours.
    """
    n, d = X.shape
    size = SERIAL_SQUARE // (d * (d + 1) or 1)
    if not FEWEST_IN_A_BATCH <= size < n:
        return np.asarray(np.dot(X.T, X))
    batches = X[: n - n % size].reshape(-1, size, d)
    rest = X[n - n % size :]
    return np.asarray((batches.mT @ batches).sum(axis=0) + rest.T @ rest)


def gram_with_ones(X: Matrix, weights: Array) -> Array:
    """The same with a last column of ones in X."""
    bordered = np.empty((X.shape[1] + 1,) * 2)
    bordered[:-1, :-1] = gram(X, weights)
    bordered[-1] = bordered[:, -1] = np.append(combine(X, weights), weights.sum())
    return bordered


def rough_gram_with_ones(X: Array, weights: Array) -> Array:
    """The same to about five digits, in half the time, for a dense X whose squares float32 can hold."""
    unit = weights.max() or 1.0
    roots = np.sqrt(weights / unit).astype(np.float32)
    rooted = X.astype(np.float32)
    rooted *= roots[:, None]
    bordered = np.empty((X.shape[1] + 1,) * 2)
    bordered[:-1, :-1] = _square(rooted)
    bordered[-1] = bordered[:, -1] = np.append(np.dot(roots, rooted), weights.sum() / unit)
    return np.asarray(unit * bordered)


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
