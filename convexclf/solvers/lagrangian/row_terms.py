"""The rows' part of the augmented Lagrangian, which is smooth whatever the loss.

A hinge is the greatest value of α·(1 − m) over the multipliers that it allows. Charging ‖α − centre‖²/2σ inside that
maximum rounds the kink, and the best α is then the projection of centre + σ·(1 − m) on those multipliers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Loss, RowHessians
from convexclf.problems.losses.multiclass_hinge import PairHessians, PairLoss
from convexclf.problems.pair_design import PairDesign
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import per_row


class Curved(NamedTuple):
    """The rows that have curvature. Each has its weight times its Hessian in its scores."""

    design: Design
    hessians: RowHessians
    weights: Array


@dataclass(frozen=True, eq=False)
class RowTerm(ABC):
    coordinates: Coordinates
    loss: Loss
    cost: Array
    """For a hinge, the cap on a row's multipliers."""

    @staticmethod
    def of(coordinates: Coordinates) -> RowTerm:
        problem = coordinates.problem
        loss = problem.loss_function
        if not loss.is_piecewise_linear:
            return SmoothLosses(coordinates, loss, problem.cost)
        if isinstance(loss, PairLoss):
            return PairHinges(coordinates, loss, problem.caps)
        return BinaryHinges(coordinates, loss, problem.caps)

    @property
    def design(self) -> Design:
        return self.coordinates.design

    def on(self, rows: Array) -> Self:
        return type(self)(replace(self.coordinates, design=self.design.on(rows)), self.loss.on(rows), self.cost[rows])

    def change(self, step: Array) -> Array:
        """In the margins."""
        return self.design.margins(self.coordinates.shaped(step))

    def margins(self, theta: Array) -> Array:
        return self.change(theta) if self.design.offset is None else self.change(theta) + self.design.offset

    def combine(self, alpha: Array) -> Array:
        return self.coordinates.flat(self.design.combine(alpha))

    @abstractmethod
    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        """Minus the term's gradient in the margins. `sigma` has an entry per row."""

    @abstractmethod
    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        """The term's Hessian, where its multipliers are α."""

    @abstractmethod
    def leeway(self, margins: Array, alpha: Array) -> Array:
        """About how far each row's margins can move before its multipliers should."""


class SmoothLosses(RowTerm):
    """These need no rounding."""

    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        return np.asarray(per_row(self.cost, margins) * self.loss.dual_weight(margins))

    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        return Curved(self.design, self.loss.hessians(margins), self.cost)

    def leeway(self, margins: Array, alpha: Array) -> Array:
        return np.zeros(len(margins))


class BinaryHinges(RowTerm):
    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        return np.asarray(np.clip(centre + sigma * (1 - margins), 0, self.cost))

    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        band = np.flatnonzero((alpha > 0) & (alpha < self.cost))
        return Curved(self.design.on(band), RowHessians(np.ones(len(band))), sigma[band])

    def leeway(self, margins: Array, alpha: Array) -> Array:
        return _leeway_of_hinges(1 - margins, alpha, self.cost)


@dataclass(frozen=True, eq=False)
class PairHinges(RowTerm):
    loss: PairLoss

    @cached_property
    def pairs(self) -> PairDesign:
        return PairDesign(self.coordinates, self.loss.codes)

    @cached_property
    def levels(self) -> Array:
        """What each pair's margin should reach."""
        return np.asarray(1.0 * (self.loss.codes[:, None] != np.arange(self.pairs.classes)))

    def change(self, step: Array) -> Array:
        return self.pairs.margins(step).reshape(self.levels.shape)

    def combine(self, alpha: Array) -> Array:
        return self.pairs.combine(alpha)

    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        alpha = np.maximum(centre + sigma[:, None] * (self.levels - margins), 0)
        if not self.loss.shares_slack:
            return np.asarray(np.minimum(alpha, self.cost[:, None]))
        over = np.flatnonzero(_row_sums(alpha) > self.cost)
        alpha[over] = onto_simplex(alpha[over], self.cost[over])
        return np.asarray(alpha)

    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        is_free = (alpha > 0) & (alpha < self.cost[:, None])
        band = np.flatnonzero(_row_sums(is_free))
        nearly = 1 - 8 * self.pairs.classes * EPS
        is_capped = self.loss.shares_slack & (_row_sums(alpha[band]) >= nearly * self.cost[band])
        hessians = PairHessians(1.0 * is_free[band], self.levels[band] == 0, is_capped)
        return Curved(self.design.on(band), hessians, sigma[band])

    def leeway(self, margins: Array, alpha: Array) -> Array:
        shortfalls = self.levels - margins
        caps = self.cost[:, None]
        if not self.loss.shares_slack:
            return np.asarray(np.where(self.levels > 0, _leeway_of_hinges(shortfalls, alpha, caps), np.inf).min(axis=1))
        second, first = np.sort(shortfalls, axis=1)[:, -2:].T
        is_settled = _row_sums(alpha != caps * self.loss.slope_at_shortfall(shortfalls)) == 0
        return np.asarray((first - second) * is_settled)


def _leeway_of_hinges(shortfalls: Array, alpha: Array, caps: Array) -> Array:
    return np.asarray(np.abs(shortfalls) * (alpha == np.where(shortfalls > 0, caps, 0)))


def _row_sums(values: Array) -> Array:
    """For a few columns this is far quicker than `sum`."""
    return np.asarray(values @ np.ones(values.shape[1]))


def onto_simplex(points: Array, totals: Array) -> Array:
    """The nearest non-negative rows with these sums (Held, Wolfe and Crowder)."""
    descending = np.sort(points, axis=1)[:, ::-1]
    largest = descending[:, :1]  # Measured from it, a row that keeps one entry gets exactly its total.
    shifts = (np.cumsum(descending - largest, axis=1) - totals[:, None]) / np.arange(1, points.shape[1] + 1)
    return np.asarray(np.maximum(points - largest - shifts.max(axis=1, keepdims=True), 0))
