"""The numbers as the user gave them, kept wherever the floats that are solved on only approximate them.

Exact verdicts are about these: 1/30 and not 0.03333333333333333, and the typed columns and not their standardised and
rounded images.
"""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Rational
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.rows import Array, Matrix, Rows, as_rows

EXACT_INTEGER = 2**53  # Past this, a float does not say which whole number was meant.
TYPED_DIGITS = 15  # A decimal of this many digits comes back unchanged from its float.
LOST = Fraction(1, 10**9)  # Of a column's range: the certificate's tolerance.
BLURRED = "differs only in digits that float64 cannot hold: subtract a typical value from it"
LARGEST_EXACT_POWER = 22  # Of ten, in float64.


class RoundedFraction(float):
    """A float that remembers the fraction that it stands for."""

    exact: Fraction

    def __new__(cls, exact: Fraction) -> RoundedFraction:
        self = super().__new__(cls, exact)
        self.exact = exact
        return self

    def __reduce__(self) -> tuple[type, tuple[Fraction]]:
        return type(self), (self.exact,)


def as_fraction(value: Any) -> Fraction:
    """The number that was meant. For a float that is the decimal that prints it, so 0.1 is one tenth."""
    if isinstance(value, RoundedFraction):
        return value.exact
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(value if isinstance(value, Decimal) else repr(float(value)))


def as_float(value: Any) -> float:
    """The nearest float, which remembers the number if it prints as another."""
    exact = as_fraction(value)
    return float(exact) if as_fraction(float(exact)) == exact else RoundedFraction(exact)


def as_fractions(values: Array) -> Array:
    """`as_fraction` of each entry."""
    if values.dtype == object:
        return np.asarray(np.frompyfunc(as_fraction, 1, 1)(values))
    distinct, where = np.unique(values, return_inverse=True)
    return np.array([as_fraction(value) for value in distinct.tolist()], object)[where]


def lost_in_floats(values: Any) -> Array | None:
    """The values as fractions, unless their floats are short decimals that say the same; else None."""
    if sparse.issparse(values) or isinstance(values, Rows):
        return None
    array = np.asarray(values)
    if array.dtype.kind in "iu":
        may_differ = array.size > 0 and max(int(array.max()), -int(array.min())) > EXACT_INTEGER
    else:
        may_differ = array.dtype == object and any(map(_may_differ, array.flat))
    if not may_differ:
        return None
    exact = as_fractions(array.astype(object))
    floats = array.astype(float)
    is_kept = is_short_decimal(floats) & (np.abs(floats) <= EXACT_INTEGER) & (exact == as_fractions(floats))
    return None if is_kept.all() else exact


def is_blurred(column: Array) -> bool:
    """Whether floats lose so much of some long numbers' differences that they would state another problem."""
    values = as_fractions(column.astype(object))
    if np.abs(values).max() <= EXACT_INTEGER:
        return False
    errors = [abs(value - Fraction(float(value))) for value in set(values.tolist())]
    return bool(0 < LOST * (values.max() - values.min()) < max(errors))


def _may_differ(value: Any) -> bool:
    if isinstance(value, int | np.integer):
        return abs(int(value)) > EXACT_INTEGER
    return isinstance(value, Rational | Decimal | RoundedFraction)


def is_short_decimal(values: Array) -> Array:
    """Whether each float prints in few enough digits to have been typed."""
    exponent = np.floor(np.log10(np.where(values == 0, 1.0, np.abs(values))))
    places = np.clip(TYPED_DIGITS - 1 - exponent, -LARGEST_EXACT_POWER, LARGEST_EXACT_POWER)
    up = 10.0 ** np.maximum(places, 0)
    down = 10.0 ** np.maximum(-places, 0)
    digits = np.rint(values * up / down)
    return np.asarray((digits * down / up == values) & (np.abs(digits) <= 10.0**TYPED_DIGITS))


@dataclass(frozen=True, eq=False)
class Given:
    """A matrix of features before it was standardised or rounded."""

    matrix: Matrix | Rows
    fractions: Array | None = None
    """The same entries exactly, if X only rounds them."""
    means: Array | None = None
    scales: Array | None = None
    """If the features were standardised, they are (X − means) / scales, rounded."""
    is_centred: bool = True
    """False where a large sparse matrix was only scaled."""

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.matrix)

    def with_columns(self, chosen: Array) -> Given:
        by_column = (self.fractions, self.means, self.scales)
        fractions, means, scales = (None if values is None else values[..., chosen] for values in by_column)
        return Given(self.rows.columns(chosen), fractions, means, scales, self.is_centred)
