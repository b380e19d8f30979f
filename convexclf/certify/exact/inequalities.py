"""A problem's inequalities aᵢ·θ ≥ tᵢ on the user's own numbers, where the sign of each side can be had exactly.

θ holds w and then b. With more classes it holds them for each in turn, but for a first class that can be held at zero.
The margins come first among the rows, with tᵢ = 1, and the user's constraints on w follow.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.ratios import RationalRows, Ratios
from convexclf.data.given import is_short_decimal
from convexclf.problems.canonical import Canonical
from convexclf.rows import Array

FIRST_ROWS = 500  # Rows are read exactly in runs that double from this, since the first often settles the question.
ENTRIES_AT_ONCE = 500_000
WORK_PER_ENTRY = 1000  # Of reading a float as a fraction and multiplying it.


@dataclass(frozen=True, eq=False)
class Inequalities:
    features: ExactFeatures
    has_intercept: bool
    owners: Array
    """For each margin, its row of X."""
    signs: Array
    """For each margin, the factor −1, 0 or 1 of each class's score. A binary problem has one column, y."""
    limits: sparse.csr_array
    """The constraints' rows on w, each followed by its coefficient of b and its t."""
    has_targets: bool = False
    """Whether t is a last column, and θ has a last entry for it."""

    @classmethod
    def of(cls, problem: Canonical, features: ExactFeatures | None = None) -> Inequalities:
        """With more classes, a row's own score must beat each rival's.

        A row whose target is shared among classes counts once for each of them, so on a direction their scores tie.
        """
        features = features or ExactFeatures.as_meant(problem.data)
        data = problem.data
        # Only a constraint beside a penalty can tell weights apart that differ by the same amount in every class.
        first = int(problem.is_binary or problem.constraints is None or problem.has_reference_class)
        unit = np.eye(len(problem.classes), dtype=np.int8)
        if problem.is_binary and data.targets is None:
            owners = np.arange(problem.rows.n)
            signs = problem.signs[:, None]
        else:
            is_rival = (unit[data.codes] == 0) & (problem.sample_weight > 0)[:, None]
            owners, rivals = np.nonzero(is_rival)
            signs = (unit[data.codes[owners]] - unit[rivals])[:, first:]
            if data.targets is not None:
                is_shared = data.targets[owners, rivals] > 0
                owners = np.append(owners, owners[is_shared])
                signs = np.vstack([signs, -signs[is_shared]])

        weights = problem.rows.d * signs.shape[1]
        limits = sparse.csr_array((0, weights + 2))
        if problem.constraints is not None:
            G, targets, _ = problem.constraints.inequalities()
            limits = sparse.hstack([G[:, -weights - 1 :], sparse.csr_array(targets[:, None])], format="csr")
        return cls(features, problem.has_intercept, owners, signs, limits)

    def with_targets(self) -> Inequalities:
        return replace(self, has_targets=True)

    def rivals(self, classes: int) -> Array:
        """Each margin's class with the factor −1. A first class that is held at zero has no column."""
        is_rival = self.signs < 0
        return np.where(is_rival.any(axis=1), is_rival.argmax(axis=1) + classes - self.signs.shape[1], 0)

    @property
    def n(self) -> int:
        return len(self.owners) + int(self.limits.shape[0])

    @property
    def per_class(self) -> int:
        """The entries of θ that belong to one class."""
        return len(self.features.means) + self.has_intercept

    @property
    def width(self) -> int:
        return int(self.per_class * self.signs.shape[1] + self.has_targets)

    @cached_property
    def used(self) -> Array:
        """All rows but the margins of zero weight."""
        is_used = np.append(self.features.data.weights[self.owners] > 0, np.ones(self.limits.shape[0], bool))
        return np.flatnonzero(is_used)

    def exact(self, chosen: Array, budget: Budget, columns: Array | None = None) -> RationalRows:
        """The chosen rows. Given `columns`, the features in other columns may be left out."""
        budget.spend(WORK_PER_ENTRY * len(chosen) * self._entries_per_row(columns))
        shape = (len(chosen), self.width)
        is_margin = chosen < len(self.owners)
        places = np.flatnonzero(is_margin)
        total = self._limits(chosen[~is_margin] - len(self.owners), np.flatnonzero(~is_margin), shape)
        X = self._with_ones(self.owners[chosen[places]], self._is_wanted(columns))
        for k, signs in enumerate(self.signs[chosen[places]].T):
            total += X.with_signs(signs).placed(places, k * self.per_class, shape)
        if self.has_targets:
            total += RationalRows.repeating(Ratios.of([1]), len(places)).placed(places, self.width - 1, shape)
        return total

    def levels(self, chosen: Array, level: int) -> Ratios:
        """level·tᵢ."""
        targets = np.ones(len(chosen))
        is_limit = chosen >= len(self.owners)
        if is_limit.any():
            targets[is_limit] = self.limits[chosen[is_limit] - len(self.owners)][:, [-1]].toarray().ravel()
        return Ratios.read(level * targets, is_short_decimal(targets))

    def estimate(self, theta: Ratios, chosen: Array) -> tuple[Array, Array]:
        """aᵢ·θ in floats, and a bound on each error. A constraint's is infinite, so it is always read exactly."""
        d = len(self.features.means)
        is_margin = chosen < len(self.owners)
        margins = chosen[is_margin]
        total = np.full(len(margins), theta[-1:].floats()[0] if self.has_targets else 0.0)
        error = np.spacing(np.abs(total))
        for k, signs in enumerate(self.signs[margins].T):
            of_class = theta[k * self.per_class : (k + 1) * self.per_class]
            scores, score_error = self.features.scores(self.owners[margins], of_class[:d], of_class[d:].total())
            total += signs * scores
            error += np.abs(signs) * score_error
        values = np.zeros(len(chosen))
        errors = np.full(len(chosen), np.inf)
        values[is_margin] = total
        errors[is_margin] = error
        return values, errors

    def excesses(self, theta: Ratios, level: int, chosen: Array, budget: Budget) -> Iterator[tuple[Array, Array]]:
        """Places among the chosen rows with their aᵢ·θ − level·tᵢ, in floats whose signs are exact.

        The rows that floats can settle come first. The close calls follow in runs, in rational arithmetic.
        """
        budget.spend(self._entries_per_row(None) * len(chosen) + WORK_PER_ENTRY * self.width)
        values, errors = self.estimate(theta, chosen)
        is_clear = np.abs(values - level) > errors
        yield np.flatnonzero(is_clear), values[is_clear] - level
        columns = np.flatnonzero(theta.numerators)
        for some in self.runs(np.flatnonzero(~is_clear), columns):
            yield (
                some,
                (self.exact(chosen[some], budget, columns).times(theta) + -self.levels(chosen[some], level)).floats(),
            )

    def excess(self, theta: Ratios, level: int, chosen: Array, budget: Budget) -> Array:
        """aᵢ·θ − level·tᵢ on every chosen row, in floats whose signs are exact."""
        total = np.empty(len(chosen))
        for places, values in self.excesses(theta, level, chosen, budget):
            total[places] = values
        return total

    def runs(self, chosen: Array, columns: Array | None) -> Iterator[Array]:
        """The rows in runs that are small enough to hold as fractions."""
        largest = max(FIRST_ROWS, int(ENTRIES_AT_ONCE / self._entries_per_row(columns)))
        size = FIRST_ROWS
        while len(chosen):
            yield chosen[:size]
            chosen = chosen[size:]
            size = min(2 * size, largest)

    def _is_wanted(self, columns: Array | None) -> Array:
        is_wanted = np.full(self.per_class, columns is None)
        if columns is not None:
            is_wanted[columns % self.per_class] = True
        return is_wanted[: len(self.features.means)]

    def _entries_per_row(self, columns: Array | None) -> float:
        rows = self.features.data.rows
        return 1 + float(min(rows.stored / rows.n, np.inf if columns is None else len(columns)))

    def _with_ones(self, owners: Array, is_wanted: Array) -> RationalRows:
        X = self.features.take(owners, is_wanted)
        if not self.has_intercept:
            return X
        ones = RationalRows.repeating(Ratios.of([1]), len(owners))
        return X + ones.placed(np.arange(len(owners)), X.shape[1], X.shape)

    def _limits(self, chosen: Array, places: Array, shape: tuple[int, int]) -> RationalRows:
        """The chosen constraints, on weights that have absorbed the features' scales."""
        entries = sparse.coo_array(self.limits[chosen])
        is_target = entries.col == self.limits.shape[1] - 1
        is_b = entries.col == self.limits.shape[1] - 2
        kept = ~is_target | self.has_targets
        own_class, feature = np.divmod(entries.col, len(self.features.means))
        scales = Ratios.of(np.where(is_target | is_b, 1.0, self.features.scales[feature])[kept])
        values = Ratios.read(entries.data[kept], is_short_decimal(entries.data[kept])) * scales
        columns = np.select(
            [is_target, is_b], [self.width - 1, self.per_class - 1], own_class * self.per_class + feature
        )
        return RationalRows(places[entries.row[kept]], columns[kept], values, shape)
