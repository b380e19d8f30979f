"""A large X is not copied, so its owner can still edit it. Any verdict after that would be about other rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexclf.errors import InputError
from convexclf.rows import EPS, Array, Matrix, as_rows

PERIOD = 8191  # A prime, so that rows which a program moves by a round number get other factors.
ROUNDINGS = 16  # BLAS may add in another order when its thread count changes.


@dataclass(frozen=True, eq=False)
class Watch:
    """A matrix, and one random combination of its rows as they were. That shows edits, and rows that were moved."""

    matrix: Matrix
    combination: Array
    allowed: Array

    @classmethod
    def of(cls, matrix: Matrix, column_squares: Array) -> Watch:
        return cls(matrix, _combination(matrix), ROUNDINGS * EPS * np.sqrt(matrix.shape[0]) * np.sqrt(column_squares))

    def check(self) -> None:
        with np.errstate(all="ignore"):
            is_same = np.abs(_combination(self.matrix) - self.combination) <= self.allowed
        if not is_same.all():
            raise InputError(
                f"X has been edited since the problem was stated (in column {np.argmin(is_same)}), "
                "and so large an X is not copied",
                advice="state the problem again, or give it X.copy()",
            )


def _combination(matrix: Matrix) -> Array:
    factors = np.random.default_rng(0).uniform(1, 2, PERIOD)
    return as_rows(matrix).combine(np.resize(factors, matrix.shape[0]))
