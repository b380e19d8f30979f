"""One row's dot product and update inside compiled loops, for dense and sparse X alike."""

from typing import Any, TypeAlias

import numba
import numpy as np
from scipy import sparse

from convexclf.data.rows import Array, Matrix

FlatRows: TypeAlias = tuple[Array, Array, Array, int, int]
"""The values, CSR's indices and pointers, and a dense X's strides between rows (0 if sparse) and columns."""

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
compiled: Any = numba.njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True)


def as_flat_rows(X: Matrix) -> FlatRows:
    """X in the one form that the loops are compiled for. Its values are not copied unless they are scattered."""
    if sparse.issparse(X):
        parts = (X.data, X.indices.astype(np.int32, copy=False).view(np.uint32), X.indptr.astype(np.int64))
        strides = (0, 0)
    else:
        parts = (X.ravel(order="A"), np.zeros(0, np.uint32), np.zeros(0, np.int64))
        strides = (1, X.shape[0]) if np.isfortran(X) else (X.shape[1], 1)
    values, indices, pointers = (part.view(np.ndarray) for part in parts)
    for part in (values, indices, pointers):
        part.flags.writeable = False
    return values, indices, pointers, *strides


@compiled  # type: ignore[untyped-decorator]
def row_dot(X: FlatRows, i: int, v: Array) -> float:
    values, indices, pointers, row_stride, column_stride = X
    total = 0.0
    if row_stride == 0:
        for k in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
            total += values[k] * v[indices[k]]
    elif column_stride == 1:
        row = values[i * row_stride : (i + 1) * row_stride]
        for j in range(len(v)):
            total += row[j] * v[j]
    else:
        for j in range(len(v)):
            total += values[i + j * column_stride] * v[j]
    return total


@compiled  # type: ignore[untyped-decorator]
def add_row(X: FlatRows, i: int, factor: float, v: Array) -> None:
    values, indices, pointers, row_stride, column_stride = X
    if row_stride == 0:
        for k in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
            v[indices[k]] += factor * values[k]
    elif column_stride == 1:
        row = values[i * row_stride : (i + 1) * row_stride]
        for j in range(len(v)):
            v[j] += factor * row[j]
    else:
        for j in range(len(v)):
            v[j] += factor * values[i + j * column_stride]
