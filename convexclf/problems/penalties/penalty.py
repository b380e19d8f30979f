"""The penalty Σⱼ ridgeⱼ·θⱼ²/2 + l1ⱼ·|θⱼ| + N(w) on θ = (w, b). With more classes, θ has one row per class.

It is the term that closes the dual: its multipliers are not guessed, but are the sum v of the other terms' pulls.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np

from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.operator import Pull
from convexclf.problems.penalties import Mixture
from convexclf.results import frozen
from convexclf.rows import EPS, Array

WITHIN_REACH = 1e3  # Multiples of the largest weight. Beyond that, shrinking the multipliers gives the better bound.


class PenaltyGap(NamedTuple):
    gap: float
    shrink: float
    """The share by which all multipliers must be scaled down for the penalty to allow their pull."""


@final
@dataclass(frozen=True, eq=False)
class Penalty:
    """The intercept is the last coefficient. It has no L1 weight, and a ridge weight of 1 or 0."""

    ridge: Array
    l1: Array
    text: str
    norm: WeightNorm | None = None
    """N, on weights that have no other penalty."""

    def __init_subclass__(cls) -> None:
        raise TypeError("a Penalty is only its weights and its norm, which every method reads: add a Term instead")

    @classmethod
    def of(
        cls, mixture: Mixture, factors: Array, scales: Array, *, on_intercept: bool,
        groups: Array | None = None, classes: int = 1,
    ) -> Penalty:  # fmt: skip
        """The mixture of each weight times its scale, times its factor."""
        if min(mixture.ridge, mixture.l1) < 0:
            raise TypeError(f"the penalty {mixture.text} has a negative weight")
        ridge = np.append(mixture.ridge * factors * scales**2, float(on_intercept))
        l1 = np.append(mixture.l1 * factors * scales, 0.0)
        text = mixture.text if (factors == 1).all() else _with_factors(mixture)
        text = (
            text
            if (scales == 1).all()
            else text.replace("wⱼ²", "(σⱼwⱼ)²").replace("|wⱼ", "|σⱼwⱼ").replace("‖w", "‖σw").replace("∘w", "∘σw")
        )
        norm = None
        if (in_norm := factors * scales).any() and groups is not None:
            norm = WeightNorm.of_groups(groups, in_norm, classes)
        elif in_norm.any() and mixture.order is not None:
            norm = WeightNorm.of_order(mixture.order, in_norm)
        return cls(frozen(ridge), frozen(l1), f"{text} + ½b²".removeprefix("0 + ") if on_intercept else text, norm)

    @cached_property
    def is_in_norm(self) -> Array:
        return frozen(np.isin(np.arange(len(self.ridge)), [] if self.norm is None else self.norm.columns))

    @cached_property
    def is_free(self) -> Array:
        """Which coefficients have no penalty at all."""
        return frozen((self.ridge == 0) & (self.l1 == 0) & ~self.is_in_norm)

    @property
    def has_kinks(self) -> bool:
        return self.has_l1 or self.norm is not None

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def is_squared_norm(self) -> bool:
        """Whether the part on w is the textbook's ½‖w‖²."""
        return not self.has_l1 and bool((self.ridge[:-1] == 1).all())

    @cached_property
    def strong_convexity(self) -> float:
        """The curvature that every direction of w has at least. Where it is positive, the optimal w is unique."""
        return float(self.ridge[:-1].min())

    def value(self, theta: Array) -> float:
        total = float(np.sum(self.ridge * theta * theta)) / 2
        if self.has_l1:
            total += float(np.sum(self.l1 * np.abs(theta)))
        return total if self.norm is None else total + self.norm.value(theta)

    def gradient(self, theta: Array) -> Array:
        """At a kink, some subgradient. It is zero for a weight or a group that is."""
        gradient = self.ridge * theta + self.l1 * np.sign(theta) if self.has_l1 else self.ridge * theta
        return np.asarray(gradient if self.norm is None else gradient + self.norm.normal(theta))

    def separable_prox(self, theta: Array, step: float) -> Array:
        """The point that minimises step·(the penalty without its norm) + ½‖point − θ‖²."""
        return np.asarray(soft_threshold(theta, step * self.l1) / (1 + step * self.ridge))

    def bounded_value(self, theta: Array, stretch: float = 1.0) -> tuple[float, float]:
        """The value at stretch·θ, and any error beyond that of a sum of positive terms."""
        value = self.value(stretch * theta)
        return value, 0.0 if self.norm is None else self.norm.norm.rounding * value

    def gap(self, theta: Array, pull: Pull, is_open: Array, reach: Array) -> PenaltyGap:
        """The Fenchel–Young gap in the coefficients that a repair has left open, as it leaves all those of the norm.

        The norm's is N(w) − v·w, provided that the dual norm of v is at most 1.
        """
        separable = self._separable_gap(theta, pull, is_open & ~self.is_in_norm, reach)
        if (norm := self.norm) is None:
            return separable
        gap = norm.beyond(norm.value(theta) * (1 + norm.norm.rounding), pull.values, theta)
        gap += float(np.sum(pull.errors * np.abs(theta), where=self.is_in_norm))
        size = norm.dual_bound(np.abs(pull.values) + pull.errors)
        shrink = 0.0 if size <= 1 else (size - 1) / size
        return PenaltyGap(separable.gap + gap, separable.shrink + shrink)

    def _separable_gap(self, theta: Array, pull: Pull, is_open: Array, reach: Array) -> PenaltyGap:
        """Per coefficient, with z the part of v that the L1 weight l can take up and r the ridge weight, it is

            (rθ − (v − z))²/2r + l|θ| − zθ.

        With no ridge the dual needs |v| ≤ l, unless another term keeps θ within some `reach`. Whatever |v| has beyond l
        then costs that much times the reach.
        """
        theta, v, error = (each[..., is_open] for each in (theta, pull.values, pull.errors))
        ridge, l1, reach = (each[is_open] for each in (self.ridge, self.l1, reach))
        has_ridge = ridge > 0
        z = np.clip(v, -l1, l1)
        mismatch = np.abs(ridge * theta - (v - z)) + error + EPS * (np.abs(ridge * theta) + np.abs(v))
        gap = float(np.sum(mismatch[..., has_ridge] ** 2 / ridge[has_ridge])) / 2
        if has_ridge.all() and not l1.any():
            return PenaltyGap(gap, 0.0)

        unused = l1 - np.sign(theta) * np.where(has_ridge, z, v) + np.where(has_ridge, 0, error) + EPS * l1
        gap += float(np.sum(np.abs(theta) * np.maximum(unused, 0)))
        largest = np.abs(v) + error
        is_over = ~has_ridge & ~(largest <= l1)
        is_held = (l1 == 0) | (reach <= WITHIN_REACH * np.abs(theta).max(initial=0))
        gap += float(np.sum((largest - l1) * reach, where=is_over & is_held))
        shrink = np.max((largest - l1) / largest, where=is_over & ~is_held, initial=0)
        return PenaltyGap(gap, float(shrink))

    def at_their_bound(self, pull: Pull, harmless: float = 0.0) -> Array:
        """The columns with no ridge where v may pass what the penalty allows. There its error counts unsquared.

        An error that is at most the `harmless` share of an L1 weight costs at most that share of the objective.
        """
        largest = np.abs(pull.values) + 10 * pull.errors
        is_near = (largest > self.l1) & (self.ridge == 0) & (self.l1 > 0) & (pull.errors >= harmless * self.l1)
        if (norm := self.norm) is not None and norm.dual_bound(largest) > 1:
            outside = norm.norm.prox((largest[..., norm.columns] / norm.factors).ravel(), 1.0).kept
            is_near |= norm.pulled(outside, largest) != 0
        return np.flatnonzero(np.atleast_2d(is_near).any(axis=0))


def _with_factors(mixture: Mixture) -> str:
    return mixture.text.replace("‖w‖₁", "Σ fⱼ|wⱼ|").replace("‖w‖²", "Σ fⱼwⱼ²").replace("‖w", "‖f∘w")


def soft_threshold(values: Array, thresholds: Array) -> Array:
    """Each value moved toward zero by its threshold, but not past it."""
    return np.asarray(values - np.clip(values, -thresholds, thresholds))
