"""Which variables an interior point expects in the optimal basis, and what it would cost to find out by pivots.

A step of the interior-point method is a least-squares fit in which variable j has a weight dⱼ. Its leverage in that
fit, dⱼ·aⱼᵀ(A·D·Aᵀ)⁻¹aⱼ, tends to 1 if it is basic and to 0 if it is not. The weight alone tells far less, because
columns differ in length and in how many others could take their place.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexclf.budget import BLAS_SPEEDUP
from convexclf.rows import Array

DOUBT = 15.0  # A variable is in doubt if its odds are within this factor of 1.
MISCOUNT = 0.2  # The share of those in doubt by which the variables inside their bounds may be counted wrongly.
WORK_PER_PIVOT = 1e5  # The interpreter's, beside the arithmetic.


@dataclass(frozen=True)
class Guess:
    x: Array
    cost_sizes: Array
    """The size of each variable's reduced cost, which is never quite zero."""
    weights: Array
    rates: Array
    """Each variable's leverage / (1 − leverage), per unit of its weight."""
    equations: int
    inside: int
    """How many variables seem to be staying inside their bounds."""

    @cached_property
    def odds(self) -> Array:
        """Of being basic, scaled so that those which are expected to be have 1 or more.

        A basis has a variable for each equation. Where rows or columns repeat, the optimum has more or fewer than that
        inside their bounds, and the cut is far clearer at their count.
        """
        odds = self.weights * self.rates
        descending = -np.sort(-odds[odds > 0])
        usual, with_ties = (odds / descending[: max(count, 1)][-1] for count in (self.equations, self.inside))
        has_ties = abs(self.inside - self.equations) > MISCOUNT * _is_near_1(usual).sum()
        return np.asarray(with_ties if has_ties else usual)

    @property
    def is_in_doubt(self) -> Array:
        return _is_near_1(self.odds)

    @property
    def work_of_pivots(self) -> float:
        """To form the tableau of the variables in doubt, and to pivot on it."""
        is_basic = self.odds >= 1
        rows, columns = (np.count_nonzero(self.is_in_doubt & side) for side in (is_basic, ~is_basic))
        tight = np.count_nonzero(~is_basic[-self.equations :])
        pivots = (rows + columns) ** 1.5 / 50  # A fit to counts on text.
        return float((rows * tight**2 + pivots * rows * columns) / BLAS_SPEEDUP + pivots * WORK_PER_PIVOT)


def _is_near_1(odds: Array) -> Array:
    return np.asarray((odds > 1 / DOUBT) & (odds < DOUBT))
