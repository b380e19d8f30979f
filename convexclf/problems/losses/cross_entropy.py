"""The softmax loss. A row's margins are its K scores, and its dual weights are its label minus its probabilities.

Nothing here that a certificate reads subtracts a probability from 1, which would lose a small loss's digits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy import special

from convexclf.problems.losses.base import Loss, RowHessians
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class CrossEntropy(Loss):
    codes: Array

    text = "(log Σₖ exp(wₖ·xᵢ + bₖ) − the true class's score)"
    smoothness = 0.5
    max_slope = 1.0
    is_likelihood = True

    @classmethod
    def of(cls, codes: Array) -> Self:
        return cls(codes)

    def on(self, rows: Array | slice) -> Self:
        return type(self)(self.codes[rows])

    def value(self, m: Array) -> Array:
        rows = np.arange(len(m))
        best = m.argmax(axis=1)
        others = np.exp(m - m[rows, best][:, None])
        others[rows, best] = 0
        return np.asarray(m[rows, best] - m[rows, self.codes] + np.log1p(others.sum(axis=1)))

    def dual_weight(self, m: Array) -> Array:
        rows = np.arange(len(m))
        weights = -special.softmax(m, axis=1)
        weights[rows, self.codes] = 0
        weights[rows, self.codes] = -weights.sum(axis=1)
        return np.asarray(weights)

    def curvature(self, m: Array) -> Array:
        p = special.softmax(m, axis=1)
        return np.asarray(p * (p @ (1 - np.eye(m.shape[1]))))

    def hessians(self, m: Array) -> RowHessians:
        return SoftmaxHessians(special.softmax(m, axis=1))

    def conjugate(self, p: Array) -> Array:
        """Minus the entropy of the probabilities that these dual weights stand for."""
        return np.asarray(-special.entr(self._is_true(p) - p).sum(axis=1))

    @staticmethod
    def row_dual_weights(scores: Array, classes: int, code: int) -> None:
        top = -math.inf
        for k in range(classes):
            top = max(top, scores[k])
        total = 0.0
        for k in range(classes):
            scores[k] = math.exp(scores[k] - top)
            total += scores[k]
        for k in range(classes):
            scores[k] = (k == code) - scores[k] / total

    def improving_signs(self, m: Array) -> Array:
        return np.where(self._is_true(m), 1, -1)

    def lead(self, m: Array) -> Array:
        is_true = self._is_true(m)
        return np.asarray(m[is_true] - np.where(is_true, -np.inf, m).max(axis=1))

    def _is_true(self, m: Array) -> Array:
        return np.asarray(self.codes[:, None] == np.arange(m.shape[1]))


class SoftmaxHessians(RowHessians):
    """diag(p) − ppᵀ, which is the sum over pairs of classes of pₖpₗ(eₖ − eₗ)(eₖ − eₗ)ᵀ."""

    def times(self, change: Array) -> Array:
        change = change - np.take_along_axis(change, self.values.argmax(axis=1)[:, None], axis=1)
        weighted = self.values * change
        return np.asarray(weighted - self.values * weighted.sum(axis=1, keepdims=True))

    def rank_one_terms(self) -> Iterator[tuple[Array, Array]]:
        unit = np.eye(self.values.shape[1])
        for k, other in combinations(range(len(unit)), 2):
            yield self.values[:, k] * self.values[:, other], unit[k] - unit[other]
