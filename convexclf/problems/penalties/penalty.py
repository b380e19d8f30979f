"""The penalty Σⱼ ridgeⱼ·θⱼ²/2 + l1ⱼ·|θⱼ| on θ = (w, b). With more classes, θ has one such row per class."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexclf.problems.penalties import Mixture
from convexclf.results import frozen
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class Penalty:
    """The intercept is the last coefficient. It has no L1 weight, and a ridge weight of 1 or 0."""

    ridge: Array
    l1: Array
    text: str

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

    def conjugate(self, v: Array) -> float:
        """The greatest value of v·θ − penalty(θ). It is infinite where |vⱼ| > l1ⱼ and there is no ridge."""
        excess = soft_threshold(v, self.l1)
        if excess[..., self.ridge == 0].any():
            return np.inf
        return float(np.sum(excess**2 / np.where(self.ridge > 0, self.ridge, 1.0))) / 2


def _with_factors(mixture: Mixture) -> str:
    return mixture.text.replace("‖w‖₁", "Σ fⱼ|wⱼ|").replace("‖w‖²", "Σ fⱼwⱼ²")


def soft_threshold(values: Array, thresholds: Array) -> Array:
    """Each value moved toward zero by its threshold, but not past it."""
    return np.asarray(values - np.clip(values, -thresholds, thresholds))
