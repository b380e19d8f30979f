"""The search of the recession cone: its widest direction, and the signs that its directions share."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.farkas import Combination
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.exact.separation import Separation
from convexclf.errors import Stuck
from convexclf.rows import Array
from convexclf.solvers.existence.alternative import decide
from convexclf.solvers.existence.rays import Rays

INWARD = 1e-7  # A guessed direction on the cone's edge is moved this far toward its inside before it is checked.
FLAT_REACH = 1e6  # How much of a direction that seems to change no row is added to one that is inside.


@dataclass(frozen=True, eq=False)
class Recession:
    witness: Separation
    rays: Rays
    """The same rows in floats, for guesses."""
    is_widest: bool = False
    """Whether it has been shown that no direction is positive on more rows."""

    @classmethod
    def of(cls, system: Inequalities, rays: Rays, guess: Array, overlapping: Array, budget: Budget) -> Recession:
        """Start from a guessed direction and the rows that seem to overlap, or from nothing if the guess is wrong."""
        witness = Separation.checked(system, rays.to_exact(guess), overlapping, budget)
        if witness is None:
            return cls.of(system, rays, np.zeros_like(guess), system.used, budget)
        return cls(witness, rays).widest(budget)

    def widest(self, budget: Budget) -> Recession:
        """With a direction that is positive on as many rows as the budget reaches."""
        recession = self
        with contextlib.suppress(Stuck):
            while not recession.is_widest:
                recession = recession._widened(budget)
        return recession

    def _widened(self, budget: Budget) -> Recession:
        """Show that the overlapping rows do overlap, or find a direction that is positive on some of them."""
        witness = self.witness
        system = witness.system
        if not len(witness.overlapping):
            return replace(self, is_widest=True)
        likely = self.rays.cancelling(witness.space.spanning, witness.overlapping, budget)
        ray = decide(system, witness.overlap_target(budget), witness.overlapping, likely, budget)
        if isinstance(ray, Combination):
            return replace(self, is_widest=True)

        length = Fraction(1)
        while True:
            direction = (witness.direction + Ratios.of([length]) * ray).direction()
            if (system.excess(direction, 0, witness.separable, budget) > 0).all():
                break
            length /= 16
        still_zero = witness.overlapping[system.excess(ray, 0, witness.overlapping, budget) == 0]
        if (wider := Separation.checked(system, direction, still_zero, budget)) is None:
            raise Stuck("a witness failed its check, which is a fault in convexclf")
        return Recession(wider, self.rays)

    def signs(self, budget: Budget) -> tuple[Array, Array, Array]:
        """Per entry of θ: its sign if all directions share it, whether it takes both, and whether it is unsettled."""
        witness = self.witness
        rays = self.rays
        of_witness = witness.direction.signs()
        is_open = witness.is_zero_but_open
        is_shared = np.zeros(len(of_witness), bool)
        if not self.is_widest:
            return of_witness * is_shared, is_open, ~is_open
        with contextlib.suppress(Stuck):
            inside = rays.from_exact(witness.direction)
            if (flat := rays.flat_direction()).any():
                for reach in (FLAT_REACH, -FLAT_REACH):
                    is_open |= witness.reversed_by(rays.to_exact(inside + reach * flat), budget)
            tightest = rays.tightest(inside)
            for j in np.flatnonzero(of_witness).tolist():
                if is_open[j]:
                    continue
                likely, ray = rays.against(j, of_witness[j], tightest, budget)
                if ray is not None:
                    is_open |= witness.reversed_by(rays.to_exact(ray + INWARD * inside), budget)
                if not is_open[j]:
                    decision = decide(witness.system, witness.sign_target(j), rays.among, likely, budget)
                    is_shared[j] = isinstance(decision, Combination)
                    is_open[j] = not is_shared[j]
        return of_witness * is_shared, is_open, (of_witness != 0) & ~is_open & ~is_shared
