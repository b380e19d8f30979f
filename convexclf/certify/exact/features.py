"""The user's features as exact numbers.

A float can stand for two numbers: its binary value, or the decimal that prints it. Someone who typed 0.1 meant one
tenth, and ties among typed numbers hold only in decimal. Ties among computed numbers hold only in binary.

Standardised features are read as the typed numbers minus their means. They are not divided by their scales, since the
weights can absorb those: every weight here is the user's weight over the feature's scale.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from convexclf.certify.exact.ratios import RationalRows, Ratios
from convexclf.data.dataset import Dataset
from convexclf.data.given import is_short_decimal
from convexclf.rows import Array, Matrix, matrices
from convexclf.rows.rounding import gamma

UNDERFLOW = 1e-140  # More than a weight too small for a float can add to a score.
FIRST_ROWS = 16
ENTRIES_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class ExactFeatures:
    data: Dataset
    means: Ratios
    is_all_decimal: bool

    @classmethod
    def as_meant(cls, data: Dataset) -> ExactFeatures:
        """For questions of existence: a column is decimal if all of it could have been typed."""
        means = data.as_given.means
        return cls(data, Ratios.zeros(data.rows.d) if means is None else Ratios.of(means), False)

    @classmethod
    def as_printed(cls, data: Dataset, means: Ratios | None = None) -> ExactFeatures:
        """For proofs, whose checker reads every float as a decimal."""
        return cls(data, Ratios.zeros(data.rows.d) if means is None else means, True)

    @cached_property
    def scales(self) -> Array:
        """What the user's weights are divided by."""
        scales = self.data.as_given.scales
        return np.ones(self.data.rows.d) if scales is None else scales

    @cached_property
    def is_decimal(self) -> Array:
        rows = self.data.as_given.rows
        if self.is_all_decimal:
            return np.ones(rows.d, bool)

        def on_block(block: Matrix, weights: Array) -> Array:
            """A block's first rows rule out most columns that were computed, and those are not read further."""
            is_decimal = np.ones(block.shape[1], bool)
            for some in (slice(FIRST_ROWS), slice(None)):
                if len(columns := np.flatnonzero(is_decimal)):
                    entries = sparse.coo_array(block[some][:, columns][weights[some] > 0])
                    is_decimal[columns[entries.col[~is_short_decimal(entries.data)]]] = False
            return is_decimal

        return rows.map_reduce(on_block, self.data.weights, reduce=np.logical_and)

    def take(self, chosen: Array, is_wanted: Array) -> RationalRows:
        """The chosen rows, with zeros in the columns that are not wanted."""
        given = self.data.as_given
        if given.fractions is None:
            typed = RationalRows.read(matrices.rescale(given.rows.take(chosen), None, is_wanted), self.is_decimal)
        else:
            typed = RationalRows.of_fractions(np.where(is_wanted, given.fractions[chosen], 0))
        if given.means is None:
            return typed
        offsets = replace(self.means, numerators=np.where(is_wanted, -self.means.numerators, 0))
        return typed + RationalRows.repeating(offsets, len(chosen))

    def scores(self, chosen: Array, w: Ratios, b: Fraction) -> tuple[Array, float]:
        """w·x + b on rows of positive weight, in floats, and a bound on the error under either reading."""
        rows = self.data.as_given.rows
        weights = w.floats()
        offset = float(b - (w * self.means).total())
        scores = rows.times(weights)[chosen] if 4 * len(chosen) > rows.n else rows.among(chosen).times(weights)
        size = float(np.abs(weights) @ self._largest) + abs(offset)
        return scores + offset, 2 * gamma(len(weights)) * size + UNDERFLOW

    def moments(self, weights: Ratios) -> tuple[Array, Array]:
        """Each column's weighted mean and population variance, as fractions."""
        rows = self.data.as_given.rows
        everything = np.ones(rows.d, bool)
        uncentred = replace(self, means=Ratios.zeros(rows.d))
        first = second = Ratios.zeros(rows.d)
        for some in np.array_split(np.arange(rows.n), 1 + rows.stored // ENTRIES_AT_ONCE):
            A = uncentred.take(some, everything)
            first += A.combine(weights[some])
            second += replace(A, values=A.values * A.values).combine(weights[some])
        means = first.fractions() / weights.total()
        return means, second.fractions() / weights.total() - means**2

    @cached_property
    def _largest(self) -> Array:
        """At least the size of each column's largest entry."""
        return np.asarray(self.data.column_norms * self.scales + np.abs(self.means.floats()))
