"""The directions on which no row is negative, settled exactly: the rows that they make positive, and their signs.

The rows that are zero on every such direction *overlap*. Two pieces of evidence show which they are: a direction that
is zero on them and positive on all the others, and positive weights with which rows that span them sum to zero.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.candidate import Stuck
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.exact.row_space import RowSpace
from convexclf.rows.matrices import Array
from convexclf.solvers.existence import alternative as farkas
from convexclf.solvers.existence.rays import Rays

INWARD = 1e-7  # A guessed direction on the cone's edge is moved this far toward its inside before it is checked.
FLAT_REACH = 1e6  # How much of a direction that seems to change no row is added to one that is inside.


@dataclass(frozen=True, eq=False)
class Recession:
    system: Inequalities
    rays: Rays
    """The same rows in floats, for guesses."""
    direction: Ratios
    """Positive on the `separable` rows and zero on the `overlapping` ones."""
    separable: Array
    overlapping: Array
    space: RowSpace
    """Of the overlapping rows."""
    is_widest: bool = False
    """Whether it has been shown that no direction is positive on more rows."""

    @classmethod
    def of(cls, system: Inequalities, rays: Rays, guess: Array, overlapping: Array, budget: Budget) -> Recession:
        """Start from a guessed direction and the rows that seem to overlap, or from nothing if the guess is wrong."""
        separable = np.setdiff1d(rays.among, overlapping, assume_unique=True)
        space = RowSpace.of(system, overlapping, budget)
        direction = space.orthogonal(rays.to_exact(guess) if len(separable) else Ratios.zeros(system.width)).direction()
        found = cls(system, rays, direction, separable, overlapping, space)
        if not (system.excess(direction, 0, separable, budget) > 0).all():
            return cls.of(system, rays, guess, rays.among, budget)
        with contextlib.suppress(Stuck):
            while not found.is_widest:
                found = found._widened(budget)
        return found

    def _widened(self, budget: Budget) -> Recession:
        """Show that the overlapping rows do overlap, or find a direction that is positive on some of them."""
        spanning = self.space.spanning
        if not len(spanning):
            return replace(self, is_widest=True)
        target = -self.system.exact(spanning, budget).combine(Ratios.of([1] * len(spanning)))
        likely = self.rays.cancelling(spanning, self.overlapping, budget)
        ray = farkas.decide(self.system, target, self.overlapping, likely, budget)
        if isinstance(ray, farkas.Combination):
            return replace(self, is_widest=True)
        is_gained = self.system.excess(ray, 0, self.overlapping, budget) > 0
        length = Fraction(1)
        while True:
            direction = (self.direction + Ratios.of([length]) * ray).direction()
            if (self.system.excess(direction, 0, self.separable, budget) > 0).all():
                break
            length /= 16
        separable = np.union1d(self.separable, self.overlapping[is_gained])
        overlapping = self.overlapping[~is_gained]
        space = RowSpace.of(self.system, overlapping, budget)
        return Recession(self.system, self.rays, direction, separable, overlapping, space)

    def signs(self, budget: Budget) -> tuple[Array, Array, Array]:
        """Per entry of θ: its sign if all directions share it, whether it takes both, and whether it is unsettled.

        The direction is inside the cone, so an entry that is zero there takes both signs unless the rows fix it.
        """
        own = self.direction.signs()
        is_open = own == 0
        is_open[self.space.fixed] = False
        is_shared = np.zeros(len(own), bool)
        if not self.is_widest:
            return own * is_shared, is_open, ~is_open
        with contextlib.suppress(Stuck):
            inside = self.rays.from_exact(self.direction)
            if (flat := self.rays.flat_direction()).any():
                for reach in (FLAT_REACH, -FLAT_REACH):
                    is_open |= self._reversed_by(inside + reach * flat, budget)
            tightest = self.rays.tightest(inside)
            for j in np.flatnonzero(own).tolist():
                if is_open[j]:
                    continue
                likely, ray = self.rays.against(j, own[j], tightest, budget)
                if ray is not None:
                    is_open |= self._reversed_by(ray + INWARD * inside, budget)
                if not is_open[j]:
                    target = Ratios.of(own[j] * (np.arange(len(own)) == j))
                    found = farkas.decide(self.system, target, self.rays.among, likely, budget)
                    is_shared[j] = isinstance(found, farkas.Combination)
                    is_open[j] = not is_shared[j]
        return own * is_shared, is_open, (own != 0) & ~is_open & ~is_shared

    def _reversed_by(self, guess: Array, budget: Budget) -> Array:
        """The entries whose sign is the other one on a guessed direction, if that is a direction of the cone."""
        other = self.space.orthogonal(self.rays.to_exact(guess)).direction()
        is_direction = (self.system.excess(other, 0, self.separable, budget) >= 0).all()
        return np.asarray((other.signs() * self.direction.signs() < 0) & is_direction)
