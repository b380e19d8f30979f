"""|computed − true| ≤ error, for products and sums: plain, and in about twice float64's precision."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.rows import matrices, threads
from convexclf.rows.base import Rows
from convexclf.rows.matrices import EPS, Array, Matrix

SUM_ERROR = 32 * EPS  # Relative error of np.sum (pairwise) over non-negative terms, each good to a few ulps.


def gamma(terms: int) -> float:
    """The relative error of a dot product of this length, in any order of summation (Higham's γ, rounded up)."""
    return 0.51 * EPS * (terms + 4)


def combine_error(rows: Rows) -> float:
    """γ for a sum over the rows, whose terms may have been rounded a few times already."""
    return gamma(rows.sum_depth + 16)


def _halves(a: Array) -> tuple[Array, Array]:
    """Veltkamp's split into two parts of 26 bits, whose products are exact."""
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _two_sum(a: Any, b: Any) -> tuple[Array, Array]:
    """Knuth's a + b as the rounded sum and its exact error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@dataclass(frozen=True)
class Precise:
    """Numbers high + low that are within `error` of the truth."""

    high: Any
    low: Any
    error: Any

    def plus(self, high: Any, low: Any = 0.0, error: Any = 0.0) -> "Precise":
        total, lost = _two_sum(self.high, high)
        slack = EPS * (np.abs(self.low) + np.abs(low) + np.abs(lost))
        return Precise(total, self.low + low + lost, self.error + error + slack)

    def __add__(self, other: "Precise") -> "Precise":
        return self.plus(other.high, other.low, other.error)

    def rounded(self) -> tuple[Array, Array]:
        value = self.high + self.low
        return value, self.error + EPS * np.abs(value)


def precise_product(A: Matrix, v: Array) -> Precise:
    """A·v. Each term is split without error (Dekker), and the leading bits are summed without error (Rump)."""
    if isinstance(A, np.ndarray):
        ones = np.ones(len(v))
        return _precise_row_sums(A, v, lambda terms: terms @ ones, np.s_[:, None], len(v))
    entries = sparse.coo_array(A)
    row_sums = partial(np.bincount, entries.row, minlength=A.shape[0])
    return _precise_row_sums(entries.data, v[entries.col], row_sums, entries.row, len(v))


def _precise_row_sums(a: Array, b: Array, row_sums: Callable[[Array], Array], own_row: Any, length: int) -> Precise:
    """Σ a·b by rows of this `length`. `own_row` indexes an array of one value per row so that it fits the terms."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    terms = a * b
    lost = a_low * b_low - (((terms - a_high * b_high) - a_low * b_high) - a_high * b_low)
    # Adding and subtracting a large power of two rounds every term to one grid, on which their sum is exact.
    grid = np.ldexp(4.0, np.frexp(row_sums(np.abs(terms)))[1])[own_row]
    leading = (terms + grid) - grid
    rest = (terms - leading) + lost
    return Precise(row_sums(leading), row_sums(rest), gamma(length) * row_sums(np.abs(rest)))


def precise_sum(values: Array) -> tuple[float, float]:
    """The sum and a bound on its error."""
    value, error = functools.reduce(operator.add, threads.of_runs(_precise_total, values)).rounded()
    return float(value), float(error)


def _precise_total(values: Array) -> Precise:
    grid = np.ldexp(4.0, np.frexp(np.abs(values).sum())[1])
    leading = (values + grid) - grid
    rest = values - leading
    return Precise(leading.sum(), rest.sum(), gamma(len(values)) * np.abs(rest).sum())


def precise_combine(rows: Rows, u: Array) -> Precise:
    """Xᵀ·u."""

    def on_block(block: Matrix, factors: Array) -> Precise:
        used = np.flatnonzero(factors)
        return precise_product(matrices.take(block, used).T, factors[used])

    return rows.map_reduce(on_block, u)


def precise_scores(rows: Rows, w: Array, offset: Any, b: float) -> tuple[Array, Array]:
    """X·w + b − offset, and each entry's error."""
    return precise_times(rows, w).plus(b).plus(-offset).rounded()


def precise_times(rows: Rows, w: Array) -> Precise:
    """X·w."""
    if not w.any():
        return Precise(*np.zeros((3, rows.n)))
    return Precise(*rows.map(lambda block: np.column_stack([*vars(precise_product(block, w)).values()])).T)


@dataclass(frozen=True)
class Bounded:
    """Computed values. Each is within `errors` of the truth, and the vector of errors is no longer than `norm`."""

    values: Array
    errors: Array
    norm: float

    @classmethod
    def of(cls, values: Array, errors: Array) -> "Bounded":
        return cls(values, errors, float(np.linalg.norm(errors)))

    def with_rows(self, chosen: Array, sharper: "Bounded") -> "Bounded":
        """With other values on some rows. It takes over this one's memory."""
        errors = self.errors if self.errors.flags.writeable else self.errors.copy()
        self.values[chosen] = sharper.values
        errors[chosen] = sharper.errors
        return Bounded(self.values, errors, self.norm + sharper.norm)

    def weighted_error(self, weights: Array) -> float:
        """A bound on Σ |weightᵢ · errorᵢ|."""
        by_norm = matrices.norm(weights) * self.norm
        if not any(self.errors.strides):
            return by_norm
        by_entry = float(np.sum(np.abs(weights) * self.errors, where=weights != 0))
        return by_norm if by_norm < by_entry else by_entry


def in_subtraction(scores: Array) -> Array:
    """Per score, the rounding of its difference from another of its row's."""
    return np.asarray(EPS * (np.abs(scores) + np.abs(scores).max(axis=1, keepdims=True)))
