"""Cross-entropy against probabilities t: Σₖ tₖ·(the loss if the label were k).

That is the loss of the row's likeliest class plus a term that is linear in its scores, so the curvature is unchanged.
The values are computed as sums of non-negative terms, in which nothing cancels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from convexclf.problems.losses.cross_entropy import CrossEntropy
from convexclf.problems.losses.logistic import LogLoss
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class SoftLogLoss(LogLoss):
    """log(1 + exp(−m)) + q·m, where the margin is toward the likelier class and q ≤ ½ is the other's probability."""

    minority: Array

    text = "(log(1 + exp(zᵢ)) − tᵢzᵢ)"

    def on(self, rows: Array | slice) -> Self:
        return type(self)(self.minority[rows])

    @property
    def linear_part(self) -> Array:
        return self.minority

    def value(self, m: Array) -> Array:
        against = np.where(m > 0, self.minority, 1 - self.minority)
        return np.asarray(np.log1p(np.exp(-np.abs(m))) + against * np.abs(m))

    def dual_weight(self, m: Array) -> Array:
        return np.asarray(super().dual_weight(m) - self.minority)

    def conjugate(self, p: Array) -> Array:
        return super().conjugate(np.clip(p + self.minority, 0, 1))


@dataclass(frozen=True, eq=False)
class SoftCrossEntropy(CrossEntropy):
    """The likeliest class's probability is taken as 1 minus the others', so that each row sums to 1 exactly."""

    targets: Array

    text = "(log Σₖ exp(zᵢₖ) − Σₖ tᵢₖzᵢₖ)"

    def on(self, rows: Array | slice) -> Self:
        return type(self)(self.codes[rows], self.targets[rows])

    @cached_property
    def linear_part(self) -> Array:
        is_own = self.is_own(self.targets)
        others = np.where(is_own, 0.0, self.targets)
        return np.where(is_own, others.sum(axis=1, keepdims=True), -others)

    def value(self, m: Array) -> Array:
        if_best = CrossEntropy(m.argmax(axis=1)).value(m)
        behind = m.max(axis=1, keepdims=True) - m
        return np.asarray(if_best + np.sum(self.targets * behind, axis=1))

    def dual_weight(self, m: Array) -> Array:
        return np.asarray(super().dual_weight(m) - self.linear_part)

    def conjugate(self, p: Array) -> Array:
        return super().conjugate(p + self.linear_part)
