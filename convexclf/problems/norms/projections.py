"""Nearest points in the balls and cones of a norm. Each is a soft threshold of the groups' lengths, at some level τ."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from convexclf.rows import Array


@dataclass(frozen=True)
class Jacobian:
    """diag(diagonal) + Σ_g along_g·n_g n_gᵀ + coupling·aaᵀ, where n_g is the part of `directions` in the group g."""

    groups: Array
    diagonal: Array
    along: Array
    directions: Array
    coupling: float
    a: Array

    def times(self, change: Array) -> Array:
        in_groups = self.along * np.bincount(self.groups, self.directions * change, len(self.along))
        coupled = self.coupling * (self.a @ change) * self.a
        return np.asarray(self.diagonal * change + in_groups[self.groups] * self.directions + coupled)

    def matrix(self) -> Array:
        is_same_group = self.groups[:, None] == self.groups
        in_groups = np.outer(self.along[self.groups] * self.directions, self.directions) * is_same_group
        return np.asarray(np.diag(self.diagonal) + in_groups + self.coupling * np.outer(self.a, self.a))

    def complement(self) -> Jacobian:
        """The identity minus this."""
        return replace(self, diagonal=1 - self.diagonal, along=-self.along, coupling=-self.coupling)


class Split(NamedTuple):
    """A point as the sum of two parts. Each is computed directly, since either may be far the smaller."""

    kept: Array
    cut: Array
    slope: Jacobian
    """Of the part that is cut."""

    def swapped(self) -> Split:
        return Split(self.cut, self.kept, self.slope.complement())


@dataclass(frozen=True)
class Grouped:
    """A point z in groups, each with a weight c_g."""

    z: Array
    groups: Array
    weights: Array
    lengths: Array

    def shrunk_by(self, level: float) -> Split:
        """Each group's length is cut by τ·c_g, but not past zero."""
        is_left = self.lengths > level * self.weights
        lengths = np.where(is_left, self.lengths, 1.0)
        cut = np.where(is_left, level * self.weights / lengths, 1.0) * (level > 0)
        directions = self.z / lengths[self.groups] * is_left[self.groups]
        slope = Jacobian(self.groups, cut[self.groups], -cut, directions, 0.0, directions * self.weights[self.groups])
        return Split(self.z * (1 - cut[self.groups]) + 0.0, self.z * cut[self.groups], slope)

    def shrunk_to(self, radius: float) -> Split:
        """The projection on Σ c_g‖z_g‖ ≤ radius."""
        level, squares = self._level(radius, 0.0)
        split = self.shrunk_by(level)
        return split._replace(slope=replace(split.slope, coupling=1 / squares)) if level else split

    def onto_cone(self, t: float) -> Split:
        """The projection of (z, t) on Σ c_g‖z_g‖ ≤ t, which raises t by τ."""
        level, squares = self._level(t, 1.0)
        kept, cut, slope = self.shrunk_by(level)
        with_t = Jacobian(
            np.append(slope.groups, 0),
            np.append(slope.diagonal, 0.0),
            slope.along,
            np.append(slope.directions, 0.0),
            1 / squares if level else 0.0,
            np.append(slope.a, -1.0),
        )
        return Split(np.append(kept, t + level), np.append(cut, -level), with_t)

    def _level(self, bound: float, growth: float) -> tuple[float, float]:
        """The least τ ≥ 0 that leaves Σ c_g‖z_g‖ at most bound + growth·τ, and how fast the two then close.

        Take any set of groups to be those that are left, and solve for τ. The right set gives the greatest.
        """
        order = np.argsort(-self.lengths / self.weights)
        totals = np.cumsum(np.append(0.0, (self.weights * self.lengths)[order]))
        squares = np.cumsum(np.append(growth, self.weights[order] ** 2))
        levels = np.divide(totals - bound, squares, out=np.full(len(totals), -np.inf), where=squares > 0)
        best = np.argmax(levels)
        return max(float(levels[best]), 0.0), float(squares[best])
