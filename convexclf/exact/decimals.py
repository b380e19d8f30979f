"""Exact arithmetic on rows whose numbers are read as the shortest decimals that print them.

A user who typed 0.1 meant one tenth, so ties in a file are ties here.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz_mat
from scipy import sparse

from convexclf.data.rows import Array, Matrix

EXACT = Context(prec=40)  # Above a float's 17 digits, whatever the user's own decimal context says.


def as_fractions(values: Array) -> Array:
    """Each float as the decimal that prints it."""
    distinct, where = np.unique(values, return_inverse=True)
    return np.array([Fraction(repr(v)) for v in distinct.tolist()], object)[where]


@dataclass(frozen=True)
class Ratios:
    """A rational vector over one denominator, which spares a gcd at every addition."""

    numerators: Array
    denominator: int

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Ratios":
        values = list(values)
        common = math.lcm(*{int(v.denominator) for v in values})
        return cls(np.array([int(v.numerator) * (common // int(v.denominator)) for v in values], object), common)

    def __add__(self, other: "Ratios") -> "Ratios":
        common = math.lcm(self.denominator, other.denominator)
        mine, theirs = common // self.denominator, common // other.denominator
        return Ratios(self.numerators * mine + other.numerators * theirs, common)

    def fractions(self) -> Array:
        return np.array([Fraction(n, self.denominator) for n in self.numerators], object)

    def floats(self) -> Array:
        """The nearest floats, except that only zero becomes zero."""
        return np.array([n / self.denominator or (n > 0) * 1e-300 - (n < 0) * 1e-300 for n in self.numerators])


@dataclass(frozen=True)
class DecimalRows:
    """A matrix as its non-zero entries: integers over one power of ten."""

    row: Array
    column: Array
    integers: Array
    denominator: int
    shape: tuple[int, int]

    @classmethod
    def of(cls, A: Matrix) -> "DecimalRows":
        entries = sparse.coo_array(A)
        distinct, where = np.unique(entries.data, return_inverse=True)
        decimals = [Decimal(repr(value)).normalize(EXACT) for value in distinct.tolist()]
        places = max([0, *(-int(value.as_tuple().exponent) for value in decimals)])
        integers = np.array([int(value.scaleb(places, EXACT)) for value in decimals], object)
        return cls(entries.row, entries.col, integers[where], 10**places, entries.shape)

    def times(self, v: Ratios) -> Ratios:
        """A·v."""
        return self._sum(self.row, self.shape[0], self.column, v)

    def combine(self, u: Ratios) -> Ratios:
        """Aᵀ·u."""
        return self._sum(self.column, self.shape[1], self.row, u)

    def gram(self, chosen: list[int], width: int) -> Any:
        """The chosen rows' products over the first `width` columns, times the denominator squared."""
        position = np.full(self.shape[0], -1)
        position[chosen] = np.arange(len(chosen))
        kept = np.flatnonzero((position[self.row] >= 0) & (self.column < width))
        columns, where = np.unique(self.column[kept], return_inverse=True)
        block = np.zeros((len(chosen), len(columns)), object)
        block[position[self.row[kept]], where] = self.integers[kept]
        matrix = fmpz_mat(*block.shape, block.ravel().tolist())
        return matrix * matrix.transpose()

    def _sum(self, into: Array, size: int, index: Array, v: Ratios) -> Ratios:
        total, used = np.zeros(size, object), np.flatnonzero((v.numerators != 0)[index])
        for some in np.array_split(used, 1 + len(used) // 20_000):  # The products may be thousands of digits long.
            np.add.at(total, into[some], self.integers[some] * v.numerators[index[some]])
        return Ratios(total, self.denominator * v.denominator)
