"""The softmax loss. A row's margins are its K scores, and its dual weights are its label minus its probabilities.

Nothing here that a certificate reads subtracts a probability from 1, which would lose a small loss's digits.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import special

from convexclf.problems.losses.base import MulticlassLoss, RowHessians
from convexclf.rows import Array


class CrossEntropy(MulticlassLoss):
    text = "(log Σₖ exp(wₖ·xᵢ + bₖ) − the true class's score)"
    smoothness = 0.5
    max_slope = 1.0
    is_likelihood = True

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
        return self.hessians(m).diagonal()

    def hessians(self, m: Array) -> RowHessians:
        return SoftmaxHessians(special.softmax(m, axis=1))

    def conjugate(self, p: Array) -> Array:
        """Minus the entropy of the probabilities that these dual weights stand for."""
        return np.asarray(-special.entr(self.is_own(p) - p).sum(axis=1))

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


class SoftmaxHessians(RowHessians):
    """diag(p) − ppᵀ, which is the sum over pairs of classes of pₖpₗ(eₖ − eₗ)(eₖ − eₗ)ᵀ."""

    def times(self, change: Array) -> Array:
        change = change - np.take_along_axis(change, self.values.argmax(axis=1)[:, None], axis=1)
        weighted = self.values * change
        return np.asarray(weighted - self.values * weighted.sum(axis=1, keepdims=True))

    def diagonal(self) -> Array:
        return np.asarray(self.values * (self.values @ (1 - np.eye(self.values.shape[1]))))

    def in_two_parts(self) -> tuple[Array, Array | None]:
        return self.values, self.values

    def rank_one_terms(self) -> Iterator[tuple[Array, Array]]:
        unit = np.eye(self.values.shape[1])
        for k, other in combinations(range(len(unit)), 2):
            yield self.values[:, k] * self.values[:, other], unit[k] - unit[other]
