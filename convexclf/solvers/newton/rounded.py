"""Terms with their kinks rounded, so that Newton's method applies.

A hinge is the greatest value of α·(t − m) over the multipliers that it allows. Charging ‖α − centre‖²/2σ inside that
maximum rounds the kink, and the best α is then the projection of centre + σ·(t − m) on those multipliers.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.problems.losses.multiclass_hinge import PairHessians
from convexclf.problems.norms.projections import Jacobian, Split
from convexclf.rows import EPS, Array, matrices
from convexclf.solvers.newton.objective import Curvature

LONG_ROW = 100  # Entries, beyond which a row counts as a part of low rank.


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
        is_free, is_capped = self._freedom(m)
        band = np.flatnonzero(_row_sums(is_free))
        hessians = PairHessians(1.0 * is_free[band], self.targets[band] == 0, is_capped[band])
        return band, hessians, cost[band] * self.sigma[band, 0]

    def curving(self, m: Array, change: Array) -> Array:
        """Multipliers that use up their cap can only trade."""
        is_free, is_capped = self._freedom(m)
        shared = is_capped * _row_sums(is_free * change) / np.maximum(_row_sums(is_free), 1)
        return np.asarray(self.sigma * is_free * (change - shared[:, None]))

    def _freedom(self, m: Array) -> tuple[Array, Array]:
        alpha = self.dual_weight(m)
        is_capped = self.shares_cap & (_row_sums(alpha) >= (1 - 8 * m.shape[1] * EPS) * self.high[:, 0])
        return (alpha > 0) & (alpha < self.high), is_capped


@dataclass(frozen=True)
class RoundedPieces:
    """The pieces on w, each of which is a hinge with its own bounds."""

    A: sparse.csr_array
    hinge: RoundedHinge

    def times(self, theta: Array) -> Array:
        return np.asarray(self.A @ theta)

    def adjoint(self, u: Array) -> Array:
        return np.asarray(u @ self.A)

    def multipliers(self, values: Array) -> Array:
        return self.hinge.dual_weight(values)

    def hessian(self, values: Array) -> Curvature:
        curvatures = self.hinge.curvature(values)
        return OfPieces(self.A[curvatures != 0], curvatures[curvatures != 0])

    def curving(self, values: Array, change: Array) -> Array:
        return np.asarray(self.hinge.curvature(values) * change)


@dataclass(frozen=True)
class OfPieces:
    """Bᵀ·diag(c)·B."""

    B: sparse.csr_array
    c: Array

    @cached_property
    def left(self) -> sparse.csc_array:
        return matrices.rescale(self.B, self.c).T

    def times(self, vector: Array) -> Array:
        return np.asarray(self.left @ (self.B @ vector))

    def add_to(self, H: Array) -> None:
        entries = sparse.coo_array(self.left @ self.B)
        H[entries.row, entries.col] += entries.data

    def diagonal(self) -> Array:
        return np.asarray(np.where(np.diff(self.B.indptr) <= LONG_ROW, self.c, 0.0) @ self.B**2)


@dataclass(frozen=True)
class RoundedNorm:
    """A term f(z) of a norm's entries z, rounded to the least value of f(z′) + σ/2·‖z − centre/σ − z′‖² (Moreau)."""

    places: Array
    factors: Array
    """z is these entries of θ times these factors."""
    size: int
    prox: Callable[[Array, float], Split]
    centre: Array
    sigma: float

    def times(self, theta: Array) -> Array:
        return np.asarray(theta[self.places] * self.factors)

    def adjoint(self, u: Array) -> Array:
        return np.bincount(self.places, u * self.factors, self.size)

    def split(self, values: Array) -> Split:
        """The part that is kept is that z′."""
        return self.prox(values - self.centre / self.sigma, 1 / self.sigma)

    def multipliers(self, values: Array) -> Array:
        return np.asarray(-self.sigma * self.split(values).cut)

    def hessian(self, values: Array) -> Curvature:
        return _OfNorm(self, self.split(values).slope)

    def curving(self, values: Array, change: Array) -> Array:
        return np.asarray(self.sigma * self.split(values).slope.times(change))


@dataclass(frozen=True)
class _OfNorm:
    term: RoundedNorm
    slope: Jacobian

    def times(self, vector: Array) -> Array:
        return self.term.adjoint(self.term.sigma * self.slope.times(self.term.times(vector)))

    def add_to(self, H: Array) -> None:
        term = self.term
        H[np.ix_(term.places, term.places)] += term.sigma * self.slope.matrix() * np.outer(term.factors, term.factors)

    def diagonal(self) -> Array:
        slope = self.slope
        is_short = np.bincount(slope.groups) <= LONG_ROW
        entries = slope.diagonal + (slope.along * is_short)[slope.groups] * slope.directions**2
        return self.term.adjoint(self.term.sigma * np.maximum(entries, 0) * self.term.factors)


def _row_sums(values: Array) -> Array:
    """For a few columns this is far quicker than `sum`."""
    return np.asarray(values @ np.ones(values.shape[1]))


def onto_simplex(points: Array, totals: Array) -> Array:
    """The nearest non-negative rows with these sums (Held, Wolfe and Crowder)."""
    descending = np.sort(points, axis=1)[:, ::-1]
    largest = descending[:, :1]  # Measured from it, a row that keeps one entry gets exactly its total.
    shifts = (np.cumsum(descending - largest, axis=1) - totals[:, None]) / np.arange(1, points.shape[1] + 1)
    return np.asarray(np.maximum(points - largest - shifts.max(axis=1, keepdims=True), 0))
