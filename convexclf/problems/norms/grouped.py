"""Two norms of a vector in groups, each the dual of the other: Σ c_g‖z_g‖₂ and max ‖z_g‖₂/c_g.

The first is ‖z‖₂ if there is one group, ‖z‖₁ if each entry is its own, and the group lasso in between. The second is
‖z‖∞ if each entry is its own.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from convexclf.problems.norms.projections import Grouped, Split
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import gamma

TIED = 1e-9  # Of the longest group. A solution is settled to rounding, so it meets its kinks this closely.


@dataclass(frozen=True, eq=False)
class Norm(ABC):
    groups: Array
    """Each entry's, counting from 0."""
    weights: Array
    """Each group's c_g."""

    @property
    @abstractmethod
    def dual(self) -> Norm: ...

    @abstractmethod
    def value(self, z: Array) -> float: ...

    @abstractmethod
    def normal(self, z: Array) -> Array:
        """A subgradient. Its dual norm is at most 1, and its product with z is the norm."""

    @abstractmethod
    def kinks(self, z: Array) -> sparse.csr_array:
        """Rows that span the differences between its subgradients at z."""

    @abstractmethod
    def onto_ball(self, z: Array, radius: float) -> Split: ...

    @abstractmethod
    def onto_cone(self, z: Array, t: float) -> Split:
        """The nearest (z, t) at which the norm is at most t."""

    def prox(self, z: Array, step: float) -> Split:
        """The point that minimises step·norm + ½‖point − z‖² is what the dual ball cuts off (Moreau)."""
        return self.dual.onto_ball(z, step).swapped()

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.groups)

    @property
    def rounding(self) -> float:
        """The share by which `value` may be off, even if each entry has been rounded twice."""
        return 4 * EPS + (gamma(int(self.sizes.max())) if 1 < len(self.weights) < len(self.groups) else 0.0)

    def lengths(self, z: Array) -> Array:
        """Of each group. No square can overflow or underflow."""
        if len(self.weights) == 1:
            return np.array([math.hypot(*z.tolist())])
        largest = np.zeros(len(self.weights))
        np.maximum.at(largest, self.groups, np.abs(z))
        shares = z / np.where(largest > 0, largest, 1.0)[self.groups]
        return np.asarray(largest * np.sqrt(np.bincount(self.groups, shares**2)))

    def _grouped(self, z: Array) -> Grouped:
        return Grouped(z, self.groups, self.weights, self.lengths(z))

    def _directions(self, z: Array) -> Array:
        """Each group at unit length, or zero."""
        lengths = self.lengths(z)
        return np.asarray(z / np.where(lengths > 0, lengths, 1.0)[self.groups])


class SumOfLengths(Norm):
    @cached_property
    def dual(self) -> Norm:
        return GreatestLength(self.groups, self.weights)

    def value(self, z: Array) -> float:
        terms = self.weights * self.lengths(z)
        return math.fsum(terms.tolist()) if terms.sum() < np.inf else float(terms.sum())

    def normal(self, z: Array) -> Array:
        return np.asarray(self.weights[self.groups] * self._directions(z))

    def kinks(self, z: Array) -> sparse.csr_array:
        lengths = self.lengths(z)
        return sparse.eye_array(len(z), format="csr")[(lengths <= TIED * lengths.max())[self.groups]]

    def onto_ball(self, z: Array, radius: float) -> Split:
        return self._grouped(z).shrunk_to(radius)

    def onto_cone(self, z: Array, t: float) -> Split:
        return self._grouped(z).onto_cone(t)


class GreatestLength(Norm):
    @cached_property
    def dual(self) -> Norm:
        return SumOfLengths(self.groups, self.weights)

    def value(self, z: Array) -> float:
        return float(np.max(self.lengths(z) / self.weights))

    def normal(self, z: Array) -> Array:
        longest = np.argmax(self.lengths(z) / self.weights)
        return np.asarray(self._directions(z) * (self.groups == longest) / self.weights[longest])

    def kinks(self, z: Array) -> sparse.csr_array:
        if not z.any():
            return sparse.eye_array(len(z), format="csr")
        normals = self._directions(z) / self.weights[self.groups]
        by_group = sparse.csr_array((normals, (self.groups, np.arange(len(z)))))
        tied = np.flatnonzero(self.lengths(z) / self.weights >= (1 - TIED) * self.value(z))
        return by_group[tied[1:]] - by_group[tied[:-1]]

    def onto_ball(self, z: Array, radius: float) -> Split:
        return self._grouped(z).shrunk_by(radius).swapped()

    def onto_cone(self, z: Array, t: float) -> Split:
        """What the dual's cone cuts off the opposite point, reversed."""
        kept, cut, slope = self.dual.onto_cone(-z, -t).swapped()
        return Split(0.0 - kept, 0.0 - cut, slope)


def p_norm(order: float, size: int) -> Norm:
    """For an order of 1, 2 or infinity."""
    if order == 2:
        return SumOfLengths(np.zeros(size, int), np.ones(1))
    return (SumOfLengths if order == 1 else GreatestLength)(np.arange(size), np.ones(size))
