"""The user's arrays, checked once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.errors import InputError, listed
from convexclf.io import labels
from convexclf.io.encoding import Encoding
from convexclf.io.given import BLURRED, Given, as_fractions, is_blurred, lost_in_floats
from convexclf.io.probabilities import Probabilities
from convexclf.results import frozen
from convexclf.rows import Array, Matrix, Rows, as_rows

COPIED_ENTRIES = 2**17  # A smaller X is copied, so that later edits by the user cannot reach a problem.
SMALLEST_SQUARE = 1e-250  # Nearer to underflow, a column would pass for zeros.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Finite features, a class and a weight per row. Build one with `Dataset.of`."""

    X: Matrix
    codes: Array
    """Per row, the position in `classes` of its label, or of its likeliest class."""
    classes: Array
    weights: Array
    names: tuple[str, ...] | None
    """The features' names, if they came with any."""
    encoding: Encoding | None = None
    """How a data frame's columns became the features."""
    given: Given | None = None
    """The numbers before they were standardised or rounded, if X is not those."""
    weight_fractions: Array | None = None
    """The weights exactly, if their floats only round them."""
    targets: Array | None = None
    """Per row and class its probability, if some row is shared among classes."""
    offset: Array | None = None
    """Per row, a known term of its score."""
    may_hold_rates: bool = False
    """Whether classes such as 0.05 and 0.95 came from a file that leaves open if they are names or probabilities."""

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None, *, features: Sequence[str] | None = None) -> Dataset:
        """Check the input. `y` holds labels, of which the last class is the positive one, or is `Probabilities`."""
        names = None if features is None else tuple(features)
        encoding = None
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        if is_frame(X):
            from convexclf.io import frames  # pandas is slow to import, and arrays do not need it.

            X, encoding = frames.read_frame(frames.as_pandas(X))
            names = names or encoding.features
        matrix = as_matrix(X, names)
        weights = as_weights(sample_weight, matrix.shape[0])
        if isinstance(y, Probabilities):
            data = cls(matrix, np.zeros(0, int), y.classes, weights, names, encoding).with_targets(y)
        else:
            classes, codes = labels.encode(y, matrix.shape[0])
            data = cls(matrix, codes, classes, weights, names, encoding)
            data._check_classes()
        squares = data._column_squares
        if not np.isfinite(squares).all():
            check_finite(matrix, names)
            column = data.features[int(np.argmin(np.isfinite(squares)))]
            raise InputError(f"column {column} is too large to square in float64: divide it by a power of ten")
        if (tiny := squares < SMALLEST_SQUARE).any():
            held = tiny & (data.rows.absolute_combine(np.ones(len(weights))) > 0)
            if held.any():
                column = data.features[int(np.argmax(held))]
                raise InputError(f"column {column} is too small to square in float64: multiply it by a power of ten")
        if (fractions := lost_in_floats(X)) is not None:
            data = replace(data, given=Given(matrix, fractions))
        if sample_weight is not None and (fractions := lost_in_floats(sample_weight)) is not None:
            data = replace(data, weight_fractions=fractions)
        return data

    def _check_classes(self) -> None:
        if len(self.classes) < 2:
            raise InputError(f"y has one class, {self.class_names[0]}: a classifier needs rows of two classes")
        if not self.weights.all() and not (totals := self.class_weights).all():
            empty = self.class_names[int(np.argmin(totals))]
            raise InputError(f"class {empty} has zero weight: give one of its rows a positive sample_weight")

    @property
    def class_weights(self) -> Array:
        """Each class's total weight."""
        if self.targets is None:
            return np.bincount(self.codes, self.weights, len(self.classes))
        return np.asarray(self.weights @ self.targets)

    def with_targets(self, given: Probabilities) -> Dataset:
        """The same rows with probabilities in place of their labels."""
        if len(given.table) != len(self.weights):
            raise InputError(f"y has {len(given.table)} rows but X has {len(self.weights)}: give one target per row")
        targets = frozen(given.table) if given.is_soft else None
        codes = given.table.argmax(axis=1)
        data = replace(self, codes=codes, classes=given.classes, targets=targets, may_hold_rates=False)
        if not (totals := data.class_weights).all():
            empty = data.class_names[int(np.argmin(totals))]
            raise InputError(f"class {empty} has no probability on any row of positive weight: leave it out of y")
        return data

    def with_offset(self, offset: Any) -> Dataset:
        return replace(self, offset=frozen(as_offset(offset, len(self.codes))))

    def check_floats_suffice(self) -> None:
        """Refuse to solve on floats that state another problem than the numbers that were given."""
        if (fractions := self.as_given.fractions) is not None:
            for name, column in zip(self.features, fractions[self.weights > 0].T, strict=True):
                if is_blurred(column):
                    raise InputError(f"column {name} {BLURRED}")

    @property
    def as_given(self) -> Given:
        return self.given or Given(self.X)

    def exact_weights(self, factor: Fraction = Fraction(1)) -> Array:
        """Each weight times the factor, as a fraction."""
        if self.weight_fractions is not None:
            return np.asarray(factor * self.weight_fractions)
        distinct, places = np.unique(self.weights, return_inverse=True)
        return np.asarray(factor * as_fractions(distinct))[places]

    @property
    def total_weight(self) -> Fraction:
        """Exactly."""
        weights = self.weights if self.weight_fractions is None else self.weight_fractions
        distinct, counts = np.unique(weights, return_counts=True)
        return Fraction(as_fractions(distinct) @ counts.astype(object))

    @property
    def class_names(self) -> list[str]:
        """The classes as messages spell them."""
        return labels.shown(self.classes)

    def with_positive(self, label: Any) -> Dataset:
        """The same two classes with this one as the positive class."""
        spellings = zip(self.classes, labels.as_scalars(self.classes), strict=True)
        places = [k for k, own in enumerate(spellings) if np.ndim(label) == 0 and any(each == label for each in own)]
        if not places:
            raise InputError(f"positive is {label!r}, which is no label of y: choose from {listed(self.class_names)}")
        if places[0] > 0 or len(self.classes) != 2:
            return self
        targets = None if self.targets is None else self.targets[:, ::-1]
        return replace(self, codes=1 - self.codes, classes=self.classes[::-1].copy(), targets=targets)

    @cached_property
    def rows(self) -> Rows:
        """X, for every pass over it."""
        return as_rows(self.X)

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1, ... by position."""
        return self.names or tuple(f"x{j}" for j in range(self.X.shape[1]))

    @cached_property
    def _column_squares(self) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.rows.column_squares()

    @cached_property
    def column_norms(self) -> Array:
        """Over the rows of positive weight, since a row may have been given zero weight for being an outlier."""
        squares = self._column_squares if self.weights.all() else self.rows.column_squares(self.weights)
        return frozen(np.sqrt(squares))

    @property
    def column_sizes(self) -> Array:
        """Each column's root mean square."""
        return np.asarray(self.column_norms / np.sqrt(np.count_nonzero(self.weights)))

    def with_columns(self, chosen: Array) -> Dataset:
        """The same rows with only the chosen features."""
        names = tuple(self.features[j] for j in chosen)
        given = self.given and self.given.with_columns(chosen)
        return replace(self, X=self.rows.columns(chosen), names=names, encoding=None, given=given)

    def with_features(self, X: Matrix) -> Dataset:
        """The same rows in other coordinates."""
        return replace(self, X=X, names=None, encoding=None, given=None)


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def check_aligned(**arguments: Any) -> None:
    """Refuse two pandas objects whose indexes hold the same rows in different orders."""
    indexes = {name: value.index for name, value in arguments.items() if hasattr(value, "iloc")}
    for (first, reference), (name, index) in combinations(indexes.items(), 2):
        is_reordered = len(index) == len(reference) and not index.equals(reference) and set(index) == set(reference)
        if is_reordered:
            raise InputError(
                f"{name} has the index of {first} in another order, so it is unclear which rows belong together: "
                f"pass {name}.loc[{first}.index] to pair them by index, or {name}.to_numpy() to pair them by position"
            )


def as_matrix(X: Any, names: Sequence[str] | None = None) -> Matrix:
    """X as a float64 ndarray or CSR array. A large X that is one already is not copied."""
    if sparse.issparse(X):
        _check_real(X, "X")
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


def as_numbers(values: Any, name: str, columns: Sequence[str] | None = None) -> Array:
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
    except (TypeError, ValueError, OverflowError):
        for index, value in np.ndenumerate(array.astype(object)):
            try:
                float(value)
            except (TypeError, ValueError, OverflowError):
                raise InputError(
                    f"{name} holds {value!r}{_place(index, columns)}, which is not a number: "
                    "fill or drop missing values, and encode text as indicator columns (pandas.get_dummies)"
                ) from None
        raise


def check_finite(X: Matrix, names: Sequence[str] | None = None) -> None:
    """Refuse NaN and infinity, naming the first."""

    def first_in_block(where: slice, block: Matrix) -> list[tuple[float, int, int]]:
        if np.isfinite(block if isinstance(block, np.ndarray) else block.data).all():
            return []
        entries = sparse.coo_array(block)
        k = np.argmin(np.isfinite(entries.data))
        return [(entries.data[k], int(entries.row[k]) + (where.start or 0), int(entries.col[k]))]

    if found := as_rows(X).map_reduce(first_in_block):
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
