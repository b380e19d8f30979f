"""The penalty Σⱼ ridgeⱼ·θⱼ²/2 + l1ⱼ·|θⱼ| on θ = (w, b). With more classes, θ has one such row per class.

It is the term that closes the dual: its multipliers are not guessed, but are the sum v of the other terms' pulls.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np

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

    def __init_subclass__(cls) -> None:
        raise TypeError("a Penalty is only its ridge and L1 weights, which every method reads: add a Term instead")

    @classmethod
    def of(cls, mixture: Mixture, factors: Array, scales: Array, *, on_intercept: bool) -> Penalty:
        """The mixture of each weight times its scale, times its factor."""
        if min(mixture.ridge, mixture.l1) < 0:
            raise TypeError(f"the penalty {mixture.text} has a negative weight")
        ridge = np.append(mixture.ridge * factors * scales**2, float(on_intercept))
        l1 = np.append(mixture.l1 * factors * scales, 0.0)
        text = mixture.text if (factors == 1).all() else _with_factors(mixture)
        text = (
            text if (scales == 1).all() else text.replace("wⱼ²", "(σⱼwⱼ)²").replace("|wⱼ", "|σⱼwⱼ").replace("‖w", "‖σw")
        )
        return cls(frozen(ridge), frozen(l1), f"{text} + ½b²" if on_intercept else text)

    @cached_property
    def is_free(self) -> Array:
        """Which coefficients have no penalty at all."""
        return frozen((self.ridge == 0) & (self.l1 == 0))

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
        squares = float(np.sum(self.ridge * theta * theta)) / 2
        return squares + float(np.sum(self.l1 * np.abs(theta))) if self.has_l1 else squares

    def gradient(self, theta: Array) -> Array:
        """At a kink, the subgradient that is nearest to zero."""
        return np.asarray(self.ridge * theta + self.l1 * np.sign(theta) if self.has_l1 else self.ridge * theta)

    def prox(self, theta: Array, step: float) -> Array:
        """The point that minimises step·penalty + ½‖point − θ‖²."""
        return np.asarray(soft_threshold(theta, step * self.l1) / (1 + step * self.ridge))

    def bounded_value(self, theta: Array, stretch: float = 1.0) -> tuple[float, float]:
        """The value at stretch·θ, and any error beyond that of a sum of positive terms."""
        return self.value(stretch * theta), 0.0

    def gap(self, theta: Array, pull: Pull, is_open: Array, reach: Array) -> PenaltyGap:
        """The Fenchel–Young gap in the coefficients that a repair has left open.

        Per coefficient, with z the part of v that the L1 weight l can take up and r the ridge weight, it is
        (rθ − (v − z))²/2r + l|θ| − zθ. With no ridge the dual needs |v| ≤ l, unless another term keeps θ within
        some `reach`. Whatever |v| has beyond l then costs that much times the reach.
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

    def at_their_l1_weight(self, pull: Pull) -> Array:
        """The columns with no ridge where |v| may pass its L1 weight. There an error in v would count unsquared."""
        is_near = np.atleast_2d(np.abs(pull.values) + 10 * pull.errors > self.l1).any(axis=0)
        return np.flatnonzero(is_near & (self.ridge == 0) & (self.l1 > 0))


def _with_factors(mixture: Mixture) -> str:
    return mixture.text.replace("‖w‖₁", "Σ fⱼ|wⱼ|").replace("‖w‖²", "Σ fⱼwⱼ²")


def soft_threshold(values: Array, thresholds: Array) -> Array:
    """Each value moved toward zero by its threshold, but not past it."""
    return np.asarray(values - np.clip(values, -thresholds, thresholds))
