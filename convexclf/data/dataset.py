"""The user's arrays, checked once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data import rows
from convexclf.data.rows import Array, Matrix
from convexclf.errors import InputError, listed

COPIED_ENTRIES = 2**17  # A smaller X is copied, so that later edits by the user cannot reach a problem.
SMALLEST_SQUARE = 1e-250  # Nearer to underflow, a column would pass for zeros.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Finite features, a class and a weight per row. Build one with `Dataset.of`."""

    X: Matrix
    codes: Array
    """Per row, its position in `classes`."""
    classes: Array
    weights: Array
    names: tuple[str, ...] | None
    """The columns' names, if they came with any."""

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        features: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
    ) -> Dataset:
        """Check the input. `classes` overrides the sorted order of the labels, whose last is the positive class."""
        names = tuple(features) if features is not None else column_names(X)
        matrix = as_matrix(X)
        weights = as_weights(sample_weight, matrix.shape[0])
        found, codes = _labels(y, weights, classes)
        data = cls(matrix, codes, found, weights, names)
        squares = data._column_squares
        if not np.isfinite(squares).all():
            check_finite(matrix, names)
            column = data.features[int(np.argmin(np.isfinite(squares)))]
            raise InputError(f"column {column} is too large to square in float64: divide it by a power of ten")
        if (tiny := squares < SMALLEST_SQUARE).any():
            held = tiny & (sum(np.ones(B.shape[0]) @ abs(B) for _, B in rows.blocks(matrix)) > 0)
            if held.any():
                column = data.features[int(np.argmax(held))]
                raise InputError(f"column {column} is too small to square in float64: multiply it by a power of ten")
        return data

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1, ... by position."""
        return self.names or tuple(f"x{j}" for j in range(self.X.shape[1]))

    @cached_property
    def _column_squares(self) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return rows.column_squares(self.X)

    @cached_property
    def column_norms(self) -> Array:
        """Over the rows of positive weight, since a row may have been given zero weight for being an outlier."""
        if self.weights.all():
            return np.asarray(np.sqrt(self._column_squares))
        return np.asarray(np.sqrt(sum(rows.column_squares(B[self.weights[at] > 0]) for at, B in rows.blocks(self.X))))

    @property
    def column_sizes(self) -> Array:
        """Each column's root mean square."""
        return np.asarray(self.column_norms / np.sqrt(np.count_nonzero(self.weights)))

    def against_rest(self, k: int) -> Dataset:
        """Class k as True and all the others as False."""
        return replace(self, codes=(self.codes == k).view(np.int8), classes=np.array([False, True]))

    def with_features(self, X: Matrix) -> Dataset:
        """The same rows in other coordinates."""
        return replace(self, X=X, names=None)


def column_names(X: Any) -> tuple[str, ...] | None:
    """A data frame's column names."""
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def as_matrix(X: Any) -> Matrix:
    """X as a float64 ndarray or CSR array. A large X that is one already is not copied."""
    if sparse.issparse(X):
        _check_real(X, "X")
        matrix = sparse.csr_array(X, dtype=np.float64, copy=X.nnz < COPIED_ENTRIES)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    else:
        matrix = as_numbers(X, "X")
        matrix = np.array(matrix, order="C") if matrix.size < COPIED_ENTRIES else matrix.view()
        matrix.flags.writeable = False
    if matrix.ndim != 2:
        raise InputError(f"X has shape {matrix.shape}, not rows × features: for one feature use X.reshape(-1, 1)")
    if 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape}: it needs at least one row and one feature")
    return matrix


def as_numbers(values: Any, name: str) -> Array:
    """Anything that NumPy can convert, as float64; otherwise an error that names the first bad entry."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries: fill them or drop their rows")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: give every row the same number of values") from None
    _check_real(array, name)
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        for index, value in np.ndenumerate(array.astype(object)):
            try:
                float(value)
            except (TypeError, ValueError):
                raise InputError(
                    f"{name} holds {value!r}{_place(index, column_names(values))}, which is not a number: "
                    "fill or drop missing values, and encode text as indicator columns (pandas.get_dummies)"
                ) from None
        raise


def check_finite(X: Matrix, names: Sequence[str] | None = None) -> None:
    """Refuse NaN and infinity, naming the first."""
    for where, block in rows.blocks(X):
        if not np.isfinite(block.data if sparse.issparse(block) else block).all():
            entries = sparse.coo_array(block)
            k = np.argmin(np.isfinite(entries.data))
            index = (int(entries.row[k]) + (where.start or 0), int(entries.col[k]))
            what = "NaN" if np.isnan(entries.data[k]) else "infinity"
            raise InputError(f"X holds {what}{_place(index, names)}: fill it or drop the row")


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


def _labels(y: Any, weights: Array, order: Sequence[Any] | None) -> tuple[Array, Array]:
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        _check_present(np.array(y, dtype=object).ravel())  # NumPy has turned a NaN among texts into "nan".
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.shape != weights.shape:
        raise InputError(f"y has shape {labels.shape} but X has {len(weights)} rows: give one label per row")
    _check_present(labels)
    classes, codes = _encode(labels)
    if order is not None:
        position = {label: k for k, label in enumerate(order)}
        if set(position) != set(classes.tolist()):
            raise InputError(f"the labels are {listed(classes)}, not {listed(order)}: name each class once")
        classes, codes = np.asarray(order), np.array([position[label] for label in classes.tolist()])[codes]
    if len(classes) < 2:
        raise InputError(f"y has one class, {classes.tolist()[0]!r}: a classifier needs rows of two classes")
    if not weights.all() and len(empty := classes[np.bincount(codes, weights) == 0]):
        raise InputError(f"class {empty.tolist()[0]!r} has zero weight: give one of its rows a positive sample_weight")
    return classes, codes


def _check_present(labels: Array) -> None:
    if labels.dtype.kind == "O":
        import pandas as pd

        missing = pd.isna(labels)
    elif labels.dtype.kind == "f":
        missing = ~np.isfinite(labels)
    else:
        return
    if missing.any():
        row = int(np.argmax(missing))
        raise InputError(f"y is {labels[row]} at row {row}: give the row a label or drop it")


def _encode(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "biuf":  # Two numeric classes need no sort.
        low, high = labels.min(), labels.max()
        is_high = labels == high
        if low != high and (is_high | (labels == low)).all():
            return np.array([low, high]), is_high.view(np.int8)
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y mixes labels that cannot be sorted, such as text and numbers: use one type") from None
