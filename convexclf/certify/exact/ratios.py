"""Rational vectors and matrices, each over one denominator, which spares a gcd at every addition."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz_mat
from scipy import sparse

from convexclf.rows import Array, Matrix

ZERO = np.array(Fraction(0))
SMALLEST = 1e-300  # Stands for a number that is not zero but would round to it.
PRODUCTS_AT_ONCE = 20_000  # Each may be thousands of digits long.


@dataclass(frozen=True)
class Ratios:
    """A vector of Python integers over a positive denominator."""

    numerators: Array
    denominator: int

    @classmethod
    def of(cls, values: Iterable[Any]) -> Ratios:
        """From fractions, integers, decimals, or floats at their binary values."""
        pairs = [value.as_integer_ratio() for value in (values.tolist() if isinstance(values, np.ndarray) else values)]
        common = math.lcm(*{denominator for _, denominator in pairs})
        return cls(np.array([numerator * (common // denominator) for numerator, denominator in pairs], object), common)

    @classmethod
    def read(cls, values: Array, is_decimal: Array | bool) -> Ratios:
        """Each float as the decimal that prints it, or else at its binary value."""
        is_decimal = np.broadcast_to(is_decimal, values.shape)
        decimal, decimal_places = np.unique(values[is_decimal], return_inverse=True)
        binary, binary_places = np.unique(values[~is_decimal], return_inverse=True)
        distinct = cls.of([*map(Decimal, map(repr, decimal.tolist())), *binary.tolist()])
        places = np.empty(len(values), int)
        places[is_decimal] = decimal_places
        places[~is_decimal] = len(decimal) + binary_places
        return distinct[places]

    @classmethod
    def zeros(cls, size: int) -> Ratios:
        return cls(np.zeros(size, object), 1)

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, index: Array | slice) -> Ratios:
        return Ratios(self.numerators[index], self.denominator)

    def __neg__(self) -> Ratios:
        return Ratios(-self.numerators, self.denominator)

    def __add__(self, other: Ratios) -> Ratios:
        common = math.lcm(self.denominator, other.denominator)
        return Ratios(self.over(common) + other.over(common), common)

    def __mul__(self, other: Ratios) -> Ratios:
        """Entry by entry."""
        return Ratios(self.numerators * other.numerators, self.denominator * other.denominator)

    def over(self, denominator: int) -> Array:
        """The numerators over a multiple of the denominator."""
        return np.asarray(self.numerators * (denominator // self.denominator))

    def joined(self, other: Ratios) -> Ratios:
        common = math.lcm(self.denominator, other.denominator)
        return Ratios(np.concatenate([self.over(common), other.over(common)]), common)

    def total(self) -> Fraction:
        return Fraction(self.numerators.sum(), self.denominator)

    def signs(self) -> Array:
        return np.sign(self.numerators).astype(int)

    def direction(self) -> Ratios:
        """The positive multiple whose largest entry is ±1."""
        return Ratios(self.numerators, np.abs(self.numerators).max(initial=0) or 1)

    def fractions(self) -> Array:
        return np.array([Fraction(numerator, self.denominator) for numerator in self.numerators], object)

    def floats(self) -> Array:
        """The nearest floats, except that only zero becomes zero."""
        nearest = (self.numerators / self.denominator).astype(float)
        return np.where(nearest == 0, SMALLEST * self.signs(), nearest)


@dataclass(frozen=True)
class RationalRows:
    """A matrix as a list of entries. Two entries in one place add up."""

    row: Array
    column: Array
    values: Ratios
    shape: tuple[int, int]

    @classmethod
    def read(cls, A: Matrix, is_decimal: Array) -> RationalRows:
        """From floats, with each column's as decimals or at their binary values."""
        entries = sparse.coo_array(A)
        kept = entries.data != 0
        column = entries.col[kept]
        return cls(entries.row[kept], column, Ratios.read(entries.data[kept], is_decimal[column]), entries.shape)

    @classmethod
    def of_fractions(cls, A: Array) -> RationalRows:
        row, column = np.nonzero(A)
        return cls(row, column, Ratios.of(A[row, column]), (A.shape[0], A.shape[1]))

    @classmethod
    def repeating(cls, vector: Ratios, count: int) -> RationalRows:
        """`count` rows that are all the vector."""
        used = np.flatnonzero(vector.numerators)
        column = np.tile(used, count)
        return cls(np.repeat(np.arange(count), len(used)), column, vector[column], (count, len(vector)))

    def __add__(self, other: RationalRows) -> RationalRows:
        row = np.concatenate([self.row, other.row])
        column = np.concatenate([self.column, other.column])
        return RationalRows(row, column, self.values.joined(other.values), self.shape)

    def placed(self, rows: Array, first_column: int, shape: tuple[int, int]) -> RationalRows:
        """These rows as part of a larger matrix that is otherwise zero."""
        return RationalRows(rows[self.row], first_column + self.column, self.values, shape)

    def with_signs(self, signs: Array) -> RationalRows:
        """Each row times its −1, 0 or 1."""
        kept = np.flatnonzero(signs[self.row])
        values = self.values[kept]
        is_negated = signs[self.row[kept]] < 0
        values.numerators[is_negated] *= -1
        return RationalRows(self.row[kept], self.column[kept], values, self.shape)

    def scaled(self, by_column: Ratios) -> RationalRows:
        return replace(self, values=self.values * by_column[self.column])

    def times(self, v: Ratios) -> Ratios:
        """A·v."""
        return self._sum(self.row, self.shape[0], self.column, v)

    def combine(self, u: Ratios) -> Ratios:
        """Aᵀ·u."""
        return self._sum(self.column, self.shape[1], self.row, u)

    def block(self, rows: Array, columns: Array) -> Array:
        """The numerators in these rows and columns, as a dense array."""
        row = _places(rows, self.shape[0])[self.row]
        column = _places(columns, self.shape[1])[self.column]
        kept = (row >= 0) & (column >= 0)
        block = np.zeros((len(rows), len(columns)), object)
        np.add.at(block, (row[kept], column[kept]), self.values.numerators[kept])
        return block

    def gram(self, chosen: list[int], metric: Ratios) -> tuple[Any, int]:
        """The products Σⱼ metricⱼ·aᵢⱼ·aₖⱼ of the chosen rows, as an integer matrix and its denominator."""
        columns = np.unique(self.column[np.isin(self.row, chosen)])
        block = self.block(np.array(chosen, int), columns)
        products = integer_matrix(block * metric.numerators[columns]) * integer_matrix(block.T)
        return products, self.values.denominator**2 * metric.denominator

    def _sum(self, into: Array, size: int, index: Array, v: Ratios) -> Ratios:
        total = np.zeros(size, object)
        used = np.flatnonzero((v.numerators != 0)[index])
        for some in np.array_split(used, 1 + len(used) // PRODUCTS_AT_ONCE):
            np.add.at(total, into[some], self.values.numerators[some] * v.numerators[index[some]])
        return Ratios(total, self.values.denominator * v.denominator)


def integer_matrix(block: Array) -> Any:
    """An array of Python integers in FLINT's form."""
    return fmpz_mat(*block.shape, block.ravel().tolist())


def integer_array(matrix: Any) -> Array:
    """The inverse of `integer_matrix`."""
    return np.array([int(entry) for entry in matrix.entries()], object).reshape(matrix.nrows(), matrix.ncols())


def _places(chosen: Array, size: int) -> Array:
    """For each of `size` indices its place among the chosen, or −1."""
    places = np.full(size, -1)
    places[chosen] = np.arange(len(chosen))
    return places
