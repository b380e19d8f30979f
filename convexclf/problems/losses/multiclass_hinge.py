"""The multi-class hinges.

Each pair of a row i and a rival class k has the margin mᵢₖ = zᵢ,yᵢ − zᵢₖ and a multiplier αᵢₖ. Arrays of pairs have a
column for every class. The entry for a row's own class is zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from convexclf.problems.losses.base import MulticlassLoss, RowHessians
from convexclf.problems.losses.hinge import Hinge
from convexclf.rows import Array
from convexclf.rows.rounding import gamma


class PairLoss(MulticlassLoss):
    """The greatest value of Σₖ pₖ(1 − mₖ) over some set of p ≥ 0. Its slope is the p that attains that."""

    smoothness = None
    max_slope = 1.0
    level = 1.0
    has_slack = True
    is_piecewise_linear = True

    shares_slack: ClassVar[bool]
    """Whether a row has one slack for all its rivals, so that its multipliers share one cap."""

    def shortfalls(self, m: Array) -> Array:
        """1 − mᵢₖ, from the scores."""
        shortfalls = 1 - (self.own(m)[:, None] - m)
        shortfalls[np.arange(len(m)), self.codes] = 0
        return np.asarray(shortfalls)

    def on_scores(self, alpha: Array) -> Array:
        """The pairs' multipliers as weights on the scores: each raises the row's own class and lowers its rival."""
        weights = -alpha
        weights[np.arange(len(alpha)), self.codes] = alpha @ np.ones(alpha.shape[1])
        return np.asarray(weights)

    def value_at_shortfall(self, shortfalls: Array) -> Array:
        slacks = np.maximum(shortfalls, 0)
        return np.asarray(slacks.max(axis=1) if self.shares_slack else slacks.sum(axis=1))

    def margins_at(self, excess: Array) -> Array:
        """Scores whose pairs have these margins, with zero for each row's own class."""
        return np.where(self.is_own(excess), 0.0, -1 - excess)

    def allowed(self, alpha: Array, caps: Array) -> Array:
        """Multipliers that share a cap may still pass it by the rounding of their sum."""
        alpha = np.clip(alpha, 0, caps[:, None]) * ~self.is_own(alpha)
        if self.shares_slack:
            sums = alpha.sum(axis=1)
            over = np.flatnonzero(sums > caps * (1 + gamma(alpha.shape[1])))
            alpha[over] *= (caps[over] / sums[over])[:, None]
        return np.asarray(alpha)

    def value(self, m: Array) -> Array:
        return self.value_at_shortfall(self.shortfalls(m))

    def dual_weight(self, m: Array) -> Array:
        return self.on_scores(self.slope_at_shortfall(self.shortfalls(m)))

    def curvature(self, m: Array) -> Array:
        return np.zeros_like(m)

    def conjugate(self, p: Array) -> Array:
        return np.asarray(-self.own(p))


class WestonWatkins(PairLoss):
    text = "Σₖ max(0, 1 − mᵢₖ)"
    slack_text = "Σₖ ξᵢₖ"
    shares_slack = False

    def slope_at_shortfall(self, shortfalls: Array) -> Array:
        return (shortfalls > 0).astype(float)

    def gap_bound(self, shortfalls: Array, errors: Array, alpha: Array, cost: Array) -> Array:
        """Each pair is a hinge of its own."""
        return np.asarray(Hinge().gap_bound(shortfalls, errors, alpha, cost[:, None]).sum(axis=1))

    def distances_from_kink(self, shortfalls: Array) -> Array:
        return np.where(self.is_own(shortfalls), np.inf, np.abs(shortfalls))

    def squared_slope(self, classes: int) -> float:
        return classes * (classes - 1.0)

    @staticmethod
    def row_dual_weights(scores: Array, classes: int, code: int) -> None:
        own_score = scores[code]
        violated = 0.0
        for k in range(classes):
            scores[k] = -1.0 if k != code and own_score - scores[k] < 1 else 0.0
            violated -= scores[k]
        scores[code] = violated


class CrammerSinger(PairLoss):
    text = "maxₖ max(0, 1 − mᵢₖ)"
    slack_text = "ξᵢ"
    shares_slack = True

    def slope_at_shortfall(self, shortfalls: Array) -> Array:
        is_worst = shortfalls.argmax(axis=1)[:, None] == np.arange(shortfalls.shape[1])
        return np.asarray(is_worst & (shortfalls > 0), float)

    def distances_from_kink(self, shortfalls: Array) -> Array:
        """The kinks are where two classes tie for the greatest shortfall."""
        second, first = np.sort(shortfalls, axis=1)[:, -2:].T
        return np.asarray(np.maximum(first[:, None] - shortfalls, (first - second)[:, None]))

    def gap_bound(self, shortfalls: Array, errors: Array, alpha: Array, cost: Array) -> Array:
        """(c − Σα)·ξ + Σₖ αₖ(ξ − shortfallₖ). A rival that is clearly the worst adds nothing, whatever its error."""
        highest = shortfalls + errors
        second, slack = np.sort(highest, axis=1)[:, -2:].T
        worst_other = np.where(highest == slack[:, None], second[:, None], slack[:, None])
        behind = np.maximum(worst_other - (shortfalls - errors), 0)
        return np.asarray(np.maximum(cost - alpha.sum(axis=1), 0) * slack + np.sum(alpha * behind, axis=1))

    @staticmethod
    def row_dual_weights(scores: Array, classes: int, code: int) -> None:
        worst = code
        highest = scores[code] - 1
        for k in range(classes):
            if k != code and scores[k] > highest:
                worst = k
                highest = scores[k]
        for k in range(classes):
            scores[k] = 0.0
        scores[worst] -= 1
        scores[code] += 1


@dataclass(frozen=True)
class PairHessians(RowHessians):
    """Of a hinge with rounded kinks: Σ (eₖ − c)(eₖ − c)ᵀ over a row's free rivals, which `values` marks.

    c is the row's own class. If its multipliers use up their shared cap, they can only trade, and c is their mean.
    """

    is_own: Array
    is_capped: Array

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.values[rows], self.is_own[rows], self.is_capped[rows])

    def times(self, change: Array) -> Array:
        centres = self._centres()
        weighted = self.values * (change - np.sum(centres * change, axis=1, keepdims=True))
        return np.asarray(weighted - centres * weighted.sum(axis=1, keepdims=True))

    def diagonal(self) -> Array:
        centres = self._centres()
        return np.asarray(self.values * (1 - 2 * centres) + self.values.sum(axis=1, keepdims=True) * centres**2)

    def rank_one_terms(self) -> Iterator[tuple[Array, Array]]:
        unit = np.eye(self.values.shape[1])
        centres = self._centres()
        halves = np.where(self.is_capped, 0.5, 1.0)
        for k, other in combinations(range(len(unit)), 2):
            links = self.values[:, k] * centres[:, other] + self.values[:, other] * centres[:, k]
            yield halves * links, unit[k] - unit[other]

    def _centres(self) -> Array:
        return np.where(
            self.is_capped[:, None], self.values / np.maximum(self.values.sum(axis=1, keepdims=True), 1), self.is_own
        )
