"""Terms with their kinks rounded, so that Newton's method applies.

A hinge is the greatest value of α·(t − m) over the multipliers that it allows. Charging ‖α − centre‖²/2σ inside that
maximum rounds the kink, and the best α is then the projection of centre + σ·(t − m) on those multipliers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.problems.losses.multiclass_hinge import PairHessians
from convexclf.problems.terms.curved import Curved
from convexclf.rows import EPS, Array


@dataclass(frozen=True)
class RoundedHinge(Derivatives):
    """Each field is one number, or has an entry for each row."""

    centre: Any
    sigma: Any
    high: Any
    low: Any = 0.0
    targets: Any = 1.0

    @classmethod
    def over(cls, width: float) -> RoundedHinge:
        """The hinge, made quadratic where |1 − m| < width."""
        return cls(0.5, 0.5 / width, 1.0)

    def on(self, rows: Array | slice) -> Self:
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if np.ndim(values)})

    def dual_weight(self, m: Array) -> Array:
        alpha = self._pushed(m)
        return np.asarray(alpha.clip(self.low, self.high, out=alpha))

    def curvature(self, m: Array) -> Array:
        alpha = self._pushed(m)
        return np.asarray(self.sigma * ((alpha > self.low) & (alpha < self.high)))

    def curved_rows(self, m: Array, cost: Array) -> tuple[Array, RowHessians, Array]:
        curvatures = self.curvature(m)
        band = np.flatnonzero(curvatures)
        return band, RowHessians(curvatures[band]), cost[band]

    def _pushed(self, m: Array) -> Array:
        alpha: Array = self.targets - m
        alpha *= self.sigma
        alpha += self.centre
        return alpha


@dataclass(frozen=True)
class RoundedPairs(RoundedHinge):
    """On the margins of pairs. A row's own pair has a target of zero, and so no multiplier."""

    shares_cap: bool = False

    def dual_weight(self, m: Array) -> Array:
        if not self.shares_cap:
            return super().dual_weight(m)
        alpha = np.maximum(self._pushed(m), 0)
        over = np.flatnonzero(_row_sums(alpha) > self.high[:, 0])
        alpha[over] = onto_simplex(alpha[over], self.high[over, 0])
        return np.asarray(alpha)

    def curved_rows(self, m: Array, cost: Array) -> tuple[Array, RowHessians, Array]:
        alpha = self.dual_weight(m)
        is_free = (alpha > 0) & (alpha < self.high)
        band = np.flatnonzero(_row_sums(is_free))
        is_capped = self.shares_cap & (_row_sums(alpha[band]) >= (1 - 8 * m.shape[1] * EPS) * self.high[band, 0])
        hessians = PairHessians(1.0 * is_free[band], self.targets[band] == 0, is_capped)
        return band, hessians, cost[band] * self.sigma[band, 0]


@dataclass(frozen=True)
class RoundedPieces:
    """The pieces on w, each of which is a hinge with its own bounds."""

    A: sparse.csr_array
    hinge: RoundedHinge

    def multipliers(self, values: Array) -> Array:
        return self.hinge.dual_weight(values)

    def hessian(self, values: Array) -> tuple[sparse.csr_array, Array]:
        return self.A, self.hinge.curvature(values)

    def curving(self, values: Array, change: Array) -> Array:
        return np.asarray(self.hinge.curvature(values) * change)


@dataclass(frozen=True)
class RoundedCurve:
    """A curved constraint on z = Aθ, rounded to σ/2 times the squared distance from z − centre/σ to its set."""

    A: sparse.csr_array
    term: Curved
    centre: Array
    sigma: float

    def multipliers(self, values: Array) -> Array:
        pushed = values - self.centre / self.sigma
        return np.asarray(self.sigma * (self.term.project(pushed) - pushed))

    def hessian(self, values: Array) -> tuple[sparse.csr_array, Array]:
        B, c = self.term.curvature(values - self.centre / self.sigma)
        return B @ self.A, self.sigma * c

    def curving(self, values: Array, change: Array) -> Array:
        B, c = self.term.curvature(values - self.centre / self.sigma)
        return np.asarray(self.sigma * (c * (B @ change)) @ B)


def _row_sums(values: Array) -> Array:
    """For a few columns this is far quicker than `sum`."""
    return np.asarray(values @ np.ones(values.shape[1]))


def onto_simplex(points: Array, totals: Array) -> Array:
    """The nearest non-negative rows with these sums (Held, Wolfe and Crowder)."""
    descending = np.sort(points, axis=1)[:, ::-1]
    largest = descending[:, :1]  # Measured from it, a row that keeps one entry gets exactly its total.
    shifts = (np.cumsum(descending - largest, axis=1) - totals[:, None]) / np.arange(1, points.shape[1] + 1)
    return np.asarray(np.maximum(points - largest - shifts.max(axis=1, keepdims=True), 0))
