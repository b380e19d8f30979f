"""One row's dot product and update inside compiled loops, for dense and sparse X alike."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic

from convexclf import progress
from convexclf.rows.matrices import Array, Matrix

FlatRows: TypeAlias = tuple[Array, Array, Array, int, int]
"""The values, CSR's indices and pointers, and a dense X's strides between rows (0 if sparse) and columns."""

MOST_PREFETCHED = 128  # Entries of one row.

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}

_CALLBACK_OPTIONS = {"error_model": "numpy"}

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _Compiling(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        progress.count_compilations(1)

    def on_end(self, _: Any) -> None:
        progress.count_compilations(-1)


event.register("numba:compile", _Compiling())


def compiled(loop: Callable[..., _Result]) -> Callable[..., _Result]:
    """Compile a loop that Python calls. The machine code is kept on disk if it can be."""
    uncached: Callable[..., _Result] = numba.njit(loop, **_OPTIONS)
    try:
        cached: Callable[..., _Result] = numba.njit(loop, cache=True, **_OPTIONS)
    except RuntimeError:  # numba found no folder that it can write to.
        return uncached

    @functools.wraps(loop)
    def run(*arguments: Any) -> _Result:
        try:
            return cached(*arguments)
        except OSError:  # Only the cache touches the disk, and before the loop starts, so no array has changed.
            return uncached(*arguments)

    return run


@functools.cache
def compiled_callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a plain function with a C signature. A loop is given its `address`, so one loop serves them all."""
    try:
        return numba.cfunc(signature, cache=True, **_CALLBACK_OPTIONS)(function)
    except (RuntimeError, OSError):  # There is no folder for the cache, or no room in it.
        return numba.cfunc(signature, **_CALLBACK_OPTIONS)(function)


def caller(signature: Any) -> Any:
    """``call(address, arguments)`` for compiled loops, which calls the function of this signature at that address."""

    def call(typing_context: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            kind = ir.FunctionType(*_llvm_types(context, signature))
            own = [builder.extract_value(values[1], k) for k in range(len(signature.args))]
            return builder.call(builder.inttoptr(values[0], kind.as_pointer()), own)

        return signature.return_type(numba.uintp, numba.types.Tuple(signature.args)), generate

    return intrinsic(call)


def _llvm_types(context: Any, signature: Any) -> tuple[Any, list[Any]]:
    return context.get_value_type(signature.return_type), [context.get_value_type(each) for each in signature.args]


def inlined(step: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile a step into each loop that calls it. It is cached as part of those loops."""
    jitted: Callable[_Arguments, _Result] = numba.njit(step, forceinline=True, **_OPTIONS)
    return jitted


def as_flat_rows(X: Matrix) -> FlatRows:
    """X in the one form that the loops are compiled for. Its values are not copied unless they are scattered."""
    if not isinstance(X, np.ndarray):
        parts = (X.data, X.indices.astype(np.int32, copy=False).view(np.uint32), X.indptr.astype(np.int64))
        strides = (0, 0)
    else:
        parts = (X.ravel(order="A"), np.zeros(0, np.uint32), np.zeros(0, np.int64))
        strides = (1, X.shape[0]) if np.isfortran(X) else (X.shape[1], 1)
    values, indices, pointers = (part.view(np.ndarray) for part in parts)
    for part in (values, indices, pointers):
        part.flags.writeable = False
    return values, indices, pointers, *strides


@intrinsic  # type: ignore[untyped-decorator]
def pointer_into(typing_context: Any, array: Any, address: Any) -> Any:
    """An address as a pointer to the array's items. Only an array in C order compiles."""
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[1], context.get_value_type(signature.return_type))

    return numba.types.CPointer(array.dtype)(array, numba.uintp), generate


@inlined
def borrowed(array: Array) -> Array:
    """A view that does not keep its memory alive, so it is only for a loop's arguments, which the caller holds.

    numba counts the references to any other array at each call of a step, which takes longer than a short row does.
    """
    view: Array = numba.carray(pointer_into(array, array.ctypes.data), array.shape)
    return view


@inlined
def borrowed_rows(X: FlatRows) -> FlatRows:
    """X with each of its arrays borrowed."""
    values, indices, pointers, row_stride, column_stride = X
    return borrowed(values), borrowed(indices), borrowed(pointers), row_stride, column_stride


@inlined
def row_dot(X: FlatRows, i: int, v: Array, k: int) -> float:
    """xᵢ·v[k]. Indices are unsigned so that no check for negative ones stops the loops from vectorising."""
    values, indices, pointers, row_stride, column_stride = X
    total = 0.0
    first = np.uint64(i * row_stride)
    if row_stride == 0:
        for entry in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
            total += values[entry] * v[k, indices[entry]]
    else:
        for j in range(np.uint64(v.shape[1])):
            total += values[first + j * np.uint64(column_stride)] * v[k, j]
    return total


@inlined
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
def _prefetch(typing_context: Any, address: Any) -> Any:
    """LLVM's hint that the memory at this address will soon be read. An address out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading = word(0)
        into_every_level = word(3)
        as_data = word(1)
        builder.call(prefetch, [builder.inttoptr(arguments[0], pointer), for_reading, into_every_level, as_data])

    return numba.void(numba.uintp), generate


@inlined
def prefetch_row(X: FlatRows, i: int) -> None:
    """Start loading row i. Rows visited in random order otherwise spend most of their time waiting for memory."""
    values, indices, pointers, row_stride, _ = X
    is_sparse = row_stride == 0
    first, length = (pointers[i], pointers[i + 1] - pointers[i]) if is_sparse else (i * row_stride, row_stride)
    for offset in range(0, min(length, MOST_PREFETCHED) + 7, 8):
        _prefetch(values.ctypes.data + np.uintp((first + offset) * values.itemsize))
        if is_sparse:
            _prefetch(indices.ctypes.data + np.uintp((first + offset) * indices.itemsize))
