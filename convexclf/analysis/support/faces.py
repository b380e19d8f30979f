"""Roles and ranges of multipliers where ties hold only to rounding.

A row whose position is open may be tied too. What is said of the others must hold whether it is or not.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexclf.analysis.support.roles import SOMETIMES, UNDECIDED, roles_to_rounding
from convexclf.analysis.support.ties import Ties
from convexclf.budget import Budget
from convexclf.rows import Array
from convexclf.solutions.face import DualFace
from convexclf.solutions.solution import Solution

MOST_OPEN = 3000
SAME_END = 1e-9


@dataclass(frozen=True)
class Faces:
    """The dual optima include the `narrow` face's, and lie within the `wide` one's, if that could be stated."""

    narrow: DualFace
    wide: DualFace | None

    @classmethod
    def of(cls, face_on: Callable[[Array], DualFace], is_tied: Array, is_open: Array) -> "Faces":
        narrow = face_on(is_tied)
        if not (count := np.count_nonzero(is_open & ~is_tied)):
            return cls(narrow, narrow)
        return cls(narrow, face_on(is_tied | is_open) if count <= MOST_OPEN else None)

    def at_kinks(self, solution: Solution) -> "Faces":
        """With the wide face holding every subgradient of the norms."""
        return replace(self, wide=self.wide and self.wide.with_kinks(solution.problem, solution.w, solution.b))

    def roles(
        self, entry_errors: Array, largest: float, budget: Budget, noise: float = 0.0, drift: float = 0.0
    ) -> Array:
        """Of the narrow face's places. "Sometimes" rests on two optima in it, so more optima cannot change that."""

        def on(face: DualFace) -> Array:
            return roles_to_rounding(Ties.of(face, entry_errors), largest, noise, budget, drift)[: len(face.places)]

        if not len(self.narrow.places):
            return np.zeros(0, str)
        role = on(self.narrow)
        if self.wide is self.narrow:
            return role
        at_most = UNDECIDED if self.wide is None else on(self.wide)[self._within(self.wide)]
        return np.where((role == SOMETIMES) | (role == at_most), role, UNDECIDED)

    def ranges(self, budget: Budget) -> Array:
        """Of the narrow face's places, and NaN at an end where the wide face goes further."""
        ranges = self.narrow.ranges(np.arange(len(self.narrow.places)), budget)
        if self.wide is self.narrow:
            return ranges
        at_most = np.nan if self.wide is None else self.wide.ranges(self._within(self.wide), budget)
        return np.where(
            np.isclose(ranges, at_most, SAME_END, SAME_END * self.narrow.values.max(initial=0)), ranges, np.nan
        )

    def _within(self, wide: DualFace) -> Array:
        order = np.argsort(wide.places)
        return np.asarray(order[np.searchsorted(wide.places, self.narrow.places, sorter=order)])
