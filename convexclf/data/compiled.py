"""One row's dot product and update inside compiled loops, for dense and sparse X alike."""

from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from scipy import sparse

from convexclf.data.rows import Array, Matrix

FlatRows: TypeAlias = tuple[Array, Array, Array, int, int]
"""The values, CSR's indices and pointers, and a dense X's strides between rows (0 if sparse) and columns."""

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {"cache": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}
compiled: Any = numba.njit(**_OPTIONS)
inlined: Any = numba.njit(**_OPTIONS, forceinline=True, _nrt=False)  # No reference counts inside a hot loop.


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


@inlined  # type: ignore[untyped-decorator]
def row_dot(X: FlatRows, i: int, v: Array, k: int) -> float:
    """xᵢ·v[k]. Indices are unsigned so that no check for negative ones stops the loops from vectorising."""
    values, indices, pointers, row_stride, column_stride = X
    total, first = 0.0, np.uint64(i * row_stride)
    if row_stride == 0:
        for entry in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
            total += values[entry] * v[k, indices[entry]]
    else:
        for j in range(np.uint64(v.shape[1])):
            total += values[first + j * np.uint64(column_stride)] * v[k, j]
    return total


@inlined  # type: ignore[untyped-decorator]
def add_row(X: FlatRows, i: int, factor: float, v: Array, k: int) -> None:
    """v[k] += factor·xᵢ."""
    values, indices, pointers, row_stride, column_stride = X
    first = np.uint64(i * row_stride)
    if row_stride == 0:
        for entry in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
            v[k, indices[entry]] += factor * values[entry]
    else:
        for j in range(np.uint64(v.shape[1])):
            v[k, j] += factor * values[first + j * np.uint64(column_stride)]


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """LLVM's hint that array[index] will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address, word = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, word(0), word(3), word(1)],
        )

    return numba.void(array, index), generate


@inlined  # type: ignore[untyped-decorator]
def prefetch_row(X: FlatRows, i: int) -> None:
    """Start loading row i. Rows visited in random order otherwise spend most of their time waiting for memory."""
    values, _, pointers, row_stride, _ = X
    first, length = (pointers[i], 8) if row_stride == 0 else (i * row_stride, min(row_stride, 128))
    for offset in range(0, length + 7, 8):
        _prefetch(values, first + offset)
