"""The kernel SVM's dual, and a point of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convexclf.problems.kernel_matrix import ComputedGram, Gram
from convexclf.problems.kernel_svm import MOST_STORED, KernelSVM
from convexclf.problems.kernels import RBF
from convexclf.rows import Array


class Point(NamedTuple):
    alpha: Array
    scores: Array
    """Σⱼ αⱼyⱼK(xⱼ, xᵢ)."""


@dataclass(frozen=True, eq=False)
class Dual:
    """Maximise Σαᵢ − ½ Σαᵢαⱼyᵢyⱼ·Kᵢⱼ subject to 0 ≤ αᵢ ≤ capᵢ and Σαᵢyᵢ = 0."""

    gram: Gram
    signs: Array
    caps: Array

    def moved(self, point: Point, rows: Array, values: Array) -> Point:
        """With new multipliers on these rows."""
        changes = values - point.alpha[rows]
        changed = np.flatnonzero(changes)
        alpha = point.alpha.copy()
        alpha[rows] = values
        return Point(alpha, point.scores + self.gram.times(rows[changed], (changes * self.signs[rows])[changed]))

    def limits(self, point: Point) -> tuple[Array, Array]:
        """Per row, the least and the greatest b at which its margin fits its multiplier.

        The point is optimal if one b suits every row.
        """
        kinks = self.signs - point.scores
        may_rise = point.alpha < self.caps
        may_fall = point.alpha > 0
        is_positive = self.signs > 0
        floors = np.where(np.where(is_positive, may_rise, may_fall), kinks, -np.inf)
        return floors, np.where(np.where(is_positive, may_fall, may_rise), kinks, np.inf)

    def faults(self, point: Point, b: float) -> Array:
        """By how much each row's margin is on the wrong side for its multiplier. It is negative on the right side."""
        floors, ceilings = self.limits(point)
        return np.asarray(np.maximum(floors - b, b - ceilings))

    def is_free(self, point: Point) -> Array:
        return np.asarray((point.alpha > 0) & (point.alpha < self.caps))

    def usual_intercept(self, point: Point) -> float:
        """The b of the free rows, or else the one that is least wrong."""
        if (is_free := self.is_free(point)).any():
            return float(np.median((self.signs - point.scores)[is_free]))
        floors, ceilings = self.limits(point)
        return float(np.mean([end for end in (floors.max(), ceilings.min()) if np.isfinite(end)]))


def quick_gram(problem: KernelSVM, most_stored: int = MOST_STORED) -> Gram:
    if not isinstance(problem.kernel, RBF) or problem.rows.n <= most_stored:
        return problem.gram(most_stored)
    from convexclf.solvers.kernel.exponential import QuickRBF  # Importing numba takes longer than a small solve.

    return ComputedGram(QuickRBF(problem.kernel.gamma), problem.points)


def largest(values: Array, count: int) -> Array:
    """The places of that many of the largest values, leaving out minus infinity."""
    places = np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    return places[values[places] > -np.inf]
