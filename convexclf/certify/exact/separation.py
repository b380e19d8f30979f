"""No finite MLE exists if some direction has aᵢ·θ ≥ 0 on every row and aᵢ·θ > 0 on one (Albert and Anderson).

The rows that are zero on every such direction *overlap*. Two pieces of evidence show which they are: a direction that
is zero on them and positive on all the others, and a combination of them that cancels the sum of rows that span them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.exact.row_space import RowSpace
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class Separation:
    """Make one with `checked`."""

    system: Inequalities
    direction: Ratios
    """Positive on the `separable` rows and zero on the `overlapping` ones."""
    separable: Array
    overlapping: Array
    space: RowSpace
    """Of the overlapping rows."""

    @classmethod
    def checked(cls, system: Inequalities, guess: Ratios, overlapping: Array, budget: Budget) -> Separation | None:
        """The guess made exactly zero on these rows, if it is then positive on all the others."""
        separable = np.setdiff1d(system.used, overlapping, assume_unique=True)
        space = RowSpace.of(system, overlapping, budget)
        direction = space.orthogonal(guess if len(separable) else Ratios.zeros(system.width)).direction()
        is_positive = (system.excess(direction, 0, separable, budget) > 0).all()
        return cls(system, direction, separable, overlapping, space) if is_positive else None

    def overlap_target(self, budget: Budget) -> Ratios:
        """If this is a combination of the overlapping rows, no direction is positive on any of them."""
        spanning = self.space.spanning
        return -self.system.exact(spanning, budget).combine(Ratios.of([1] * len(spanning)))

    def sign_target(self, j: int) -> Ratios:
        """If this is a combination of the rows, no direction has the other sign in entry j."""
        return Ratios.of(self.direction.signs()[j] * (np.arange(self.system.width) == j))

    @property
    def is_zero_but_open(self) -> Array:
        """The direction is inside the cone, so an entry that is zero there takes both signs unless the rows fix it."""
        is_open = self.direction.signs() == 0
        is_open[self.space.fixed] = False
        return np.asarray(is_open)

    def reversed_by(self, guess: Ratios, budget: Budget) -> Array:
        """The entries whose sign is the other one on a guessed direction, if no row is negative on that."""
        other = self.space.orthogonal(guess).direction()
        is_direction = (self.system.excess(other, 0, self.separable, budget) >= 0).all()
        return np.asarray((other.signs() * self.direction.signs() < 0) & is_direction)
