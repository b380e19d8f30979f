"""The softmax loss. A row's margins are its K scores, and its dual weights are its label minus its probabilities.

Nothing here that a certificate reads subtracts a probability from 1, which would lose a small loss's digits.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import special

from convexclf.problems.losses.base import MulticlassLoss, RowHessians
from convexclf.rows import Array, as_rows
from convexclf.rows.matrices import namespace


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
        xp = namespace(m)
        is_own = self.is_own(m)
        of_rivals = xp.where(is_own, 0.0, _softmax(m))
        weights: Array = xp.where(is_own, xp.sum(of_rivals, axis=1, keepdims=True), -of_rivals)
        return weights

    def curvature(self, m: Array) -> Array:
        return self.hessians(m).diagonal()

    def hessians(self, m: Array) -> RowHessians:
        return SoftmaxHessians(_softmax(m))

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
        xp = namespace(change)
        change = change - xp.take_along_axis(change, self._likeliest, axis=1)
        weighted = self.values * change
        product: Array = weighted - self.values * xp.sum(weighted, axis=1, keepdims=True)
        return product

    @cached_property
    def _likeliest(self) -> Array:
        places: Array = namespace(self.values).argmax(self.values, axis=1, keepdims=True)
        return places

    def diagonal(self) -> Array:
        p = self.values
        of_others: Array = p @ (1 - namespace(p).eye(p.shape[1], dtype=p.dtype, device=p.device))
        return p * of_others

    def in_two_parts(self) -> tuple[Array, Array | None]:
        return self.values, self.values

    def summed(self, weights: Array) -> Array:
        pairs = as_rows(self.values).gram(weights)
        np.fill_diagonal(pairs, 0)
        return np.asarray(np.diag(pairs.sum(axis=1)) - pairs)

    def rank_one_terms(self) -> Iterator[tuple[Array, Array]]:
        unit = np.eye(self.values.shape[1])
        for k, other in combinations(range(len(unit)), 2):
            yield self.values[:, k] * self.values[:, other], unit[k] - unit[other]


def _softmax(scores: Array) -> Array:
    xp = namespace(scores)
    odds = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
    probabilities: Array = odds / xp.sum(odds, axis=1, keepdims=True)
    return probabilities
