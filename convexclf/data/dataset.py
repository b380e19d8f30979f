"""The rows with their targets and weights, checked once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.data.arrays import (
    COPIED_ENTRIES,
    as_offset,
    as_stored,
    as_weights,
    check_finite,
    check_same_order,
)
from convexclf.data.encoding import Encoding
from convexclf.data.foreign import Backbone, Resident
from convexclf.data.given import BLURRED, Given, as_fractions, is_blurred, lost_in_floats
from convexclf.data.probabilities import Probabilities
from convexclf.data.watch import Watch
from convexclf.errors import InputError, listed
from convexclf.results import frozen
from convexclf.rows import Array, Matrix, Rows, as_rows

SMALLEST_SQUARE = 1e-250  # Nearer to underflow, a column would pass for zeros.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Finite features, a class and a weight per row. Build one with `Dataset.of`."""

    matrix: Matrix | Rows
    """The features as they are held. Code reads `rows`, or `X` where it needs them all at once."""
    codes: Array
    """Per row, the position in `classes` of its label, or of its likeliest class."""
    classes: Array
    weights: Array
    names: tuple[str, ...] | None
    """The features' names, if they came with any."""
    encoding: Encoding | None = None
    """How the columns of a file or a data frame became the features."""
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
    index: Any = None
    """The pandas index of X, or else of y."""
    watch: Watch | None = None
    """On a matrix that its owner may still edit."""
    resident: Resident | None = None
    backbone: Backbone | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, sample_weight: Any = None, *, features: Sequence[str] | None = None,
        encoding: Encoding | None = None, index: Any = None,
    ) -> Dataset:  # fmt: skip
        """Check the arrays. `y` holds labels, of which the last class is the positive one, or is `Probabilities`."""
        names = None if features is None else tuple(features)
        matrix = as_stored(X, names)
        weights = as_weights(sample_weight, matrix.shape[0])
        if isinstance(y, Probabilities):
            data = cls(matrix, np.zeros(0, int), y.classes, weights, names, encoding, index=index).with_targets(y)
        else:
            classes, codes = labels.encode(y, matrix.shape[0])
            data = cls(matrix, codes, classes, weights, names, encoding, index=index)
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
        if not isinstance(matrix, Rows) and data.rows.stored >= COPIED_ENTRIES:
            vars(data)["watch"] = Watch.of(matrix, squares)  # `replace` would lose what has been computed.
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

    @cached_property
    def class_sizes(self) -> Array:
        """Each class's rows of positive weight."""
        codes = self.codes if self.weights.all() else self.codes[self.weights > 0]
        if len(self.classes) == 2:
            return np.array([len(codes) - (positives := np.count_nonzero(codes)), positives])
        return np.bincount(codes, minlength=len(self.classes))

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

    def with_weights(self, weights: Any) -> Dataset:
        if self.index is not None and hasattr(weights, "iloc"):
            check_same_order("sample_weight", weights.index, "X", self.index)
        fractions = None if weights is None else lost_in_floats(weights)
        data = replace(self, weights=as_weights(weights, len(self.codes)), weight_fractions=fractions)
        data._check_classes()
        return data

    def beside(self, resident: Resident | None) -> Dataset:
        """The same rows, which a device holds too."""
        return self if resident is None else replace(self, resident=resident)

    def check_unchanged(self) -> None:
        if self.watch is not None:
            self.watch.check()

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
        return self.given or Given(self.matrix)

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

    @property
    def file_encoding(self) -> Encoding:
        """What a file of weights, or a saved model, is told about these features and classes."""
        classes = tuple(labels.as_scalars(self.classes))
        if self.encoding is not None and self.encoding.changes_columns:
            return replace(self.encoding, classes=classes)
        return Encoding.plain(self.features, self.classes)

    def row_name(self, row: int) -> str:
        """Its label in the user's index, or else its number."""
        return str(row if self.index is None else self.index[row])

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
        return as_rows(self.matrix)

    @property
    def X(self) -> Matrix:
        """All the features in float64."""
        return self.rows.whole()

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1, ... by position."""
        return self.names or tuple(f"x{j}" for j in range(self.rows.d))

    @cached_property
    def indicators(self) -> dict[str, list[int]]:
        """For each categorical column that has any, the places of its indicators among the features."""
        levels = {} if self.encoding is None else self.encoding.levels
        places = {name: j for j, name in enumerate(self.features)} if levels else {}
        named = {column: [f"{column}={level}" for level in of_column[1:]] for column, of_column in levels.items()}
        return {column: [places[name] for name in names] for column, names in named.items() if names}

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
        matrix = self.matrix if np.array_equal(chosen, np.arange(self.rows.d)) else self.rows.columns(chosen)
        given = self.given and self.given.with_columns(chosen)
        return replace(self, matrix=matrix, names=names, encoding=None, given=given, watch=None, resident=None)

    def with_rows(self, chosen: Array) -> Dataset:
        """Only the chosen rows, as they are solved."""
        targets, offset = (None if values is None else values[chosen] for values in (self.targets, self.offset))
        rows = Dataset(self.rows.take(chosen), self.codes[chosen], self.classes, self.weights[chosen], self.names)
        return replace(rows, targets=targets, offset=offset)

    def with_features(self, X: Matrix) -> Dataset:
        """The same rows in other coordinates."""
        return replace(self, matrix=X, names=None, encoding=None, given=None, watch=None, resident=None)
