"""Losses outside the catalogue whose optima lie close to those inside it. `diagnose` abstains when one fits better."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.problems.losses.multiclass_hinge import PairHessians, WestonWatkins
from convexclf.problems.problem import Problem
from convexclf.rows import Array


class Exponential(Derivatives):
    """exp(−m), which the log loss approaches as the classes separate."""

    def dual_weight(self, m: Array) -> Array:
        return np.asarray(np.exp(np.minimum(-m, 50)))

    curvature = dual_weight


@dataclass(frozen=True)
class Huber(Derivatives):
    """A loss whose dual weight rises in a straight line from 0 at m = 1 to 1 at m = 1 − width."""

    width: float

    def dual_weight(self, m: Array) -> Array:
        return np.asarray(np.clip((1 - m) / self.width, 0, 1))

    def curvature(self, m: Array) -> Array:
        return np.asarray(((m < 1) & (m > 1 - self.width)) / self.width)


class LeastSquares(Derivatives):
    def dual_weight(self, m: Array) -> Array:
        return np.asarray(2 * (1 - m))

    def curvature(self, m: Array) -> Array:
        return np.full(len(m), 2.0)


@dataclass(frozen=True)
class SquaredPairHinge(Derivatives):
    """Σₖ max(0, 1 − mᵢₖ)²."""

    hinge: WestonWatkins

    def dual_weight(self, m: Array) -> Array:
        return self.hinge.on_scores(2 * np.maximum(self.hinge.shortfalls(m), 0))

    def hessians(self, m: Array) -> RowHessians:
        return PairHessians(2.0 * (self.hinge.shortfalls(m) > 0), self.hinge.is_own(m), np.zeros(len(m), bool))

    def curvature(self, m: Array) -> Array:
        return self.hessians(m).diagonal()

    def on(self, rows: Array | slice) -> Self:
        return type(self)(self.hinge.on(rows))


def decoys_for(problem: Problem) -> tuple[Derivatives, ...]:
    if not problem.is_binary:
        return (SquaredPairHinge(WestonWatkins(problem.data.codes)),)
    # Huber(2) is a multiple of the modified Huber loss, and Huber(1) is the usual smooth hinge.
    return Exponential(), Huber(2.0), Huber(1.0), LeastSquares()
