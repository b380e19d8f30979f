"""What a loss ℓ(m) of a row's margin says about itself. Solvers and certificates ask this, and never its name.

A row's *dual weight* is the negative derivative −ℓ′(m). At an optimum, its multiplier α is its cost c times that.
Its *Fenchel–Young gap* is cℓ(m) + cℓ*(−α/c) + αm ≥ 0, which is zero exactly when α and m belong together.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from convexclf.rows import EPS, Array
from convexclf.rows.matrices import namespace, per_row
from convexclf.rows.threads import by_runs


class Derivatives(ABC):
    """As much of a loss as Newton's method needs."""

    @abstractmethod
    def dual_weight(self, m: Array) -> Array:
        """−ℓ′(m)."""

    @abstractmethod
    def curvature(self, m: Array) -> Array:
        """ℓ″(m), or the diagonal of the Hessian in a row's scores."""

    @property
    def linear_part(self) -> Array | None:
        """Per margin, the slope of a term that is linear in it. Probabilities as targets add one to a label's loss."""
        return None

    def dual_sizes(self, duals: Array, cost: Array) -> Array:
        """The size of the terms in each dual weight, which also bounds the row's curvature. A target cancels in it."""
        if (slopes := self.linear_part) is None:
            return duals
        return np.asarray(np.abs(duals) + 2 * per_row(cost, slopes) * np.abs(slopes))

    def hessians(self, m: Array) -> RowHessians:
        return RowHessians(by_runs(lambda m, loss: loss.curvature(m), m, self))

    def curving(self, m: Array, change: Array) -> Array:
        """By how much the dual weights fall, to first order in this change of the margins."""
        return self.hessians(m).times(change)

    def curved_rows(self, m: Array, cost: Array) -> tuple[Array | None, RowHessians, Array]:
        """The rows that have curvature, or None for all. Then their Hessians, and the factor of each."""
        return None, self.hessians(m), cost

    def on(self, rows: Array | slice) -> Self:
        """The loss of the chosen rows."""
        return self

    def __getitem__(self, rows: slice) -> Self:
        """A pass hands each block its own part of the loss, as of any per-row array."""
        return self.on(rows)


@dataclass(frozen=True)
class RowHessians:
    """Each row's Hessian in its own margins."""

    values: Array

    def times(self, change: Array) -> Array:
        product: Array = self.values * change
        return product

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.values[rows])

    def diagonal(self) -> Array:
        return self.values

    def in_two_parts(self) -> tuple[Array, Array | None]:
        """a and q such that a row's Hessian is diag(a) − qqᵀ."""
        return self.values, None

    def summed(self, weights: Array) -> Array:
        """Over the rows, with no cancellation in any entry."""
        return np.asarray(sum(np.sum(weights * h) * np.outer(e, e) for h, e in self.rank_one_terms()))

    def rank_one_terms(self) -> Iterator[tuple[Array, Array]]:
        """Pairs (h, e) such that row i's Hessian is Σ hᵢ·eeᵀ, with h ≥ 0."""
        yield self.values, np.ones(1)


class Loss(Derivatives):
    """A convex loss that never rises with the margin, apart from its `linear_part`."""

    text: ClassVar[str]
    """As an objective shows it, in terms of mᵢ."""
    slack_text: ClassVar[str]
    """The same in terms of ξᵢ, for a loss that has a slack."""
    smoothness: ClassVar[float | None]
    """The largest curvature, which may be infinite, or None if the loss has a kink."""
    max_slope: ClassVar[float]
    """The largest dual weight, which may be infinite."""
    level: ClassVar[float] = 0.0
    """A row's *shortfall* is level − m. Computing that directly keeps digits that m would lose."""
    has_slack: ClassVar[bool] = False
    """Whether the loss is zero from m = 1 on."""
    is_piecewise_linear: ClassVar[bool] = False
    """Whether it is max_slope·max(0, 1 − m), or with more classes a `PairLoss`."""
    is_piecewise_quadratic: ClassVar[bool] = False
    """Whether its dual weight is smoothness·(1 − m), clipped to [0, max_slope]."""
    is_likelihood: ClassVar[bool] = False
    """Whether it is minus the logarithm of a logistic or softmax probability."""

    @classmethod
    def of(cls, codes: Array) -> Self:
        """The loss of rows with these classes. A binary margin has its label in it already."""
        return cls()

    @abstractmethod
    def value(self, m: Array) -> Array:
        """ℓ(m)."""

    @abstractmethod
    def conjugate(self, p: Array) -> Array:
        """ℓ*(−p), the greatest value of −pm − ℓ(m), for 0 ≤ p ≤ max_slope."""

    @staticmethod
    def scalar_dual_weight(m: float) -> float:
        """−ℓ′(m) in plain arithmetic, which numba compiles for the stochastic methods."""
        raise NotImplementedError

    @staticmethod
    def row_dual_weights(scores: Array, classes: int, code: int) -> None:
        """In its place, a multi-class loss overwrites one row's scores with their dual weights."""
        raise NotImplementedError

    def value_at_shortfall(self, shortfall: Array) -> Array:
        return self.value(self.level - shortfall)

    def slope_at_shortfall(self, shortfall: Array) -> Array:
        return self.dual_weight(self.level - shortfall)

    def shortfalls(self, m: Array) -> Array:
        return np.asarray(self.level - m)

    def margins_at(self, excess: Array) -> Array:
        """The margins that are this far above the level."""
        return np.asarray(excess + self.level if self.level else excess)

    def distances_from_kink(self, shortfall: Array) -> Array:
        """Per multiplier, how far its margin is from where the multiplier is free to move."""
        return np.asarray(np.abs(shortfall))

    def allowed(self, alpha: Array, caps: Array) -> Array:
        """The multipliers within their bounds."""
        return np.asarray(np.clip(alpha, 0, caps))

    def improving_signs(self, m: Array) -> Array:
        """For each margin, the way to move it that lowers the loss."""
        return np.ones(())

    def lead(self, m: Array) -> Array:
        """By how much each row's own class is ahead of its best rival."""
        return m

    def gap_bound(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        """An upper bound on each row's Fenchel–Young gap, given its shortfall to within `error`.

        This is the definition plus its rounding, so it holds for any loss.
        """
        p = np.minimum(alpha / cost, self.max_slope)
        m = self.level - shortfall
        terms = np.array([self.value_at_shortfall(shortfall), self.conjugate(p), p * m])
        from_margin = error * (p + self.slope_at_shortfall(shortfall + error))
        from_terms = 8 * EPS * np.abs(terms).sum(axis=0)
        return np.asarray(cost * (terms.sum(axis=0) + from_margin + from_terms))


class SlackLoss(Loss):
    """A loss of the slack ξ = max(0, 1 − m), as an SVM has."""

    level = 1.0
    has_slack = True

    @abstractmethod
    def of_slack(self, xi: Array) -> Array:
        """The loss, which is zero at ξ = 0."""

    @abstractmethod
    def slope(self, xi: Array) -> Array:
        """Its derivative in ξ, taken as zero at ξ = 0."""

    def value(self, m: Array) -> Array:
        return self.value_at_shortfall(1 - m)

    def dual_weight(self, m: Array) -> Array:
        return self.slope_at_shortfall(1 - m)

    def value_at_shortfall(self, shortfall: Array) -> Array:
        return self.of_slack(np.maximum(shortfall, 0))

    def slope_at_shortfall(self, shortfall: Array) -> Array:
        return self.slope(np.maximum(shortfall, 0))


@dataclass(frozen=True, eq=False)
class MulticlassLoss(Loss):
    """A loss of a row's K scores, which stand in for its margin. It depends only on their differences."""

    codes: Array

    @classmethod
    def of(cls, codes: Array) -> Self:
        return cls(codes)

    def on(self, rows: Array | slice) -> Self:
        return type(self)(self.codes[rows])

    def improving_signs(self, m: Array) -> Array:
        return np.where(self.is_own(m), 1, -1)

    def lead(self, m: Array) -> Array:
        return np.asarray(self.own(m) - np.where(self.is_own(m), -np.inf, m).max(axis=1))

    def own(self, values: Array) -> Array:
        """Each row's entry for its own class."""
        return np.asarray(values[np.arange(len(values)), self.codes])

    def is_own(self, values: Array) -> Array:
        is_own: Array = self.codes[:, None] == namespace(values).arange(values.shape[1], device=values.device)
        return is_own

    def squared_slope(self, classes: int) -> float:
        """The greatest squared length of a row's dual weights."""
        return 2.0
