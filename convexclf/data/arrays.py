"""The user's arrays as float64, or an error that names the first bad entry."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexclf import memory
from convexclf.data.encoding import Encoding
from convexclf.data.foreign import on_host
from convexclf.errors import InputError
from convexclf.rows import Array, Matrix, Rows, as_rows

COPIED_ENTRIES = 2**17  # A smaller X is copied, so that later edits by the user cannot reach a problem.
BYTES_PER_LINE = 40  # What each row and each column costs, even if it is empty.


class Spread(NamedTuple):
    """Features that Dask holds, with how a frame's columns became them and with its index."""

    rows: Rows
    encoding: Encoding | None
    labels: Any


def is_dask(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__")


def check_local(X: Any) -> None:
    if is_dask(X):
        raise InputError("this cannot run distributed, since it needs X in one process: if X fits, pass X.compute()")


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and not isinstance(X, Rows)


def is_reordered(index: Any, reference: Any) -> bool:
    """Whether two pandas indexes hold the same rows in different orders."""
    return len(index) == len(reference) and not index.equals(reference) and set(index) == set(reference)


def is_same_key(index: Any, other: Any) -> bool:
    """Whether two pandas indexes show that their rows belong together. One that only counts the rows shows nothing."""
    if index is None or other is None or not (index.is_unique and index.equals(other)):
        return False
    return index.name is not None or not np.array_equal(index, np.arange(len(index)))


def check_aligned(**arguments: Any) -> None:
    """Refuse two pandas objects whose indexes hold the same rows in different orders."""
    indexes = {name: value.index for name, value in arguments.items() if hasattr(value, "iloc")}
    for (first, reference), (name, index) in combinations(indexes.items(), 2):
        check_same_order(name, index, first, reference)


def check_same_order(name: str, index: Any, first: str, reference: Any) -> None:
    if is_reordered(index, reference):
        raise InputError(
            f"{name} has the index of {first} in another order, so it is unclear which rows belong together: "
            f"pass {name}.loc[{first}.index] to pair them by index, or {name}.to_numpy() to pair them by position"
        )


def as_matrix(X: Any, names: Sequence[str] | None = None) -> Matrix:
    """X as a float64 ndarray or CSR array. A large X that is one already is not copied."""
    X = on_host(X)
    if sparse.issparse(X):
        _check_real(X, "X")
        memory.check(BYTES_PER_LINE * sum(X.shape), f"a sparse X of {' × '.join(f'{size:,}' for size in X.shape)}")
        matrix = sparse.csr_array(X, dtype=np.float64, copy=X.nnz < COPIED_ENTRIES)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    else:
        matrix = as_numbers(X, "X", names)
        matrix = np.array(matrix, order="C") if matrix.size < COPIED_ENTRIES else matrix.view()
        matrix.flags.writeable = False
    if matrix.ndim != 2:
        raise InputError(f"X has shape {matrix.shape}, not rows × features: for one feature use X.reshape(-1, 1)")
    if 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape}: it needs at least one row and one feature")
    return matrix


def as_stored(X: Any, names: Sequence[str] | None = None) -> Matrix | Rows:
    """The same, but that a large array in float32 stays so, and that `Rows` are taken as they are."""
    if isinstance(X, Rows):
        return X
    X = on_host(X)
    if str(getattr(X, "dtype", "")).endswith("float32") and not sparse.issparse(X) and not np.ma.is_masked(X):
        single = np.asarray(X).view()
        if single.ndim == 2 and single.size >= COPIED_ENTRIES:
            single.flags.writeable = False
            return single
    return as_matrix(X, names)


def as_numbers(values: Any, name: str, columns: Sequence[str] | None = None) -> Array:
    """Anything that NumPy can convert, as float64; otherwise an error that names the first bad entry."""
    if name == "X":
        check_local(values)
    values = on_host(values)
    values = values.toarray() if sparse.issparse(values) else values
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries: fill them or drop their rows")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: give every row the same number of values") from None
    _check_real(array, name)
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        for index, value in np.ndenumerate(array.astype(object)):
            try:
                float(value)
            except (TypeError, ValueError, OverflowError):
                of_features = "fill or drop missing values, and pass text in a data frame, or as indicator columns"
                raise InputError(
                    f"{name} holds {value!r}{_place(index, columns)}, which is not a number",
                    advice=of_features if name == "X" else "give only numbers",
                ) from None
        raise


def check_finite(X: Matrix | Rows, names: Sequence[str] | None = None) -> None:
    """Refuse NaN and infinity, naming the first."""

    def first_in_block(block: Matrix, numbers: range) -> list[tuple[float, int, int]]:
        if np.isfinite(block if isinstance(block, np.ndarray) else block.data).all():
            return []
        entries = sparse.coo_array(block)
        k = np.argmin(np.isfinite(entries.data))
        return [(entries.data[k], numbers[entries.row[k]], int(entries.col[k]))]

    if found := as_rows(X).map_reduce(first_in_block, range(X.shape[0])):
        value, row, column = found[0]
        what = "NaN" if np.isnan(value) else "infinity"
        raise InputError(f"X holds {what}{_place((row, column), names)}: fill it or drop the row")


def _place(index: tuple[int, ...], names: Sequence[str] | None) -> str:
    if len(index) == 2:
        return f" at row {index[0]}, column {repr(names[index[1]]) if names else index[1]}"
    return f" at row {index[0]}" if index else ""


def _check_real(array: Any, name: str) -> None:
    if array.dtype.kind in "cmM":
        raise InputError(f"{name} has type {array.dtype}: convert it to real numbers")


def as_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.broadcast_to(1.0, n)
    weights = as_numbers(sample_weight, "sample_weight").copy()
    if weights.shape != (n,):
        raise InputError(f"sample_weight has shape {weights.shape} but X has {n} rows: give one weight per row")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"sample_weight is {weights[bad[0]]} at row {bad[0]}: weights must be finite and not negative")
    weights.flags.writeable = False
    return weights


def as_offset(offset: Any, n: int) -> Array:
    values = as_numbers(offset, "offset").copy()
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n,):
        raise InputError(f"offset has shape {values.shape} but X has {n} rows: give one number per row")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(f"offset is {values[bad[0]]} at row {bad[0]}: give a finite number, or drop the row")
    return values


def as_row_numbers(values: Any, n: int, name: str, index: Any = None) -> Array:
    """From row numbers, a slice, a mask with an entry for each row, or a pandas Index of labels in X's `index`."""
    if index is not None:
        if hasattr(values, "iloc") and _is_mask(values, n):
            check_same_order(name, values.index, "X", index)
        if hasattr(values, "get_indexer") and not _is_mask(values, n):
            return _with_labels(values, name, index)
    try:
        rows = np.arange(n)[values] if isinstance(values, slice) else np.atleast_1d(on_host(values))
    except ValueError:  # It is ragged.
        rows = np.zeros(0)
    rows = np.flatnonzero(rows) if _is_mask(rows, n) else rows
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise InputError(f"{name} is not a list of row numbers, counting from 0, or a mask of all {n:,} rows")
    if (is_outside := (rows < 0) | (rows >= n)).any():
        raise InputError(f"{name} holds row {rows[is_outside][0]}, and the rows are 0 to {n - 1}")
    return rows


def _is_mask(values: Any, n: int) -> bool:
    """A 0 or a 1 for each of three rows or more is a mask too, since as row numbers those would only repeat."""
    if getattr(values, "shape", None) != (n,):
        return False
    return bool(values.dtype.kind == "b" or (n > 2 and np.isin(values, (0, 1)).all()))


def _with_labels(labels: Any, name: str, index: Any) -> Array:
    if not index.is_unique:
        raise InputError(f"{name} holds labels of X's index, in which some repeat", advice="give row numbers or a mask")
    rows = np.asarray(index.get_indexer(labels))
    if (rows < 0).any():
        raise InputError(
            f"{name} holds the label {labels[rows < 0].tolist()[0]!r}, which is not in X's index",
            advice="if these are row numbers, pass .to_numpy()",
        )
    return rows
