"""The rows' part of the augmented Lagrangian, which is smooth whatever the loss.

A hinge is the greatest value of α·(1 − m) over the multipliers that it allows. Charging ‖α − centre‖²/2σ inside that
maximum rounds the kink, and the best α is then the projection of centre + σ·(1 − m) on those multipliers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.problems.losses.base import RowHessians
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pair_design import PairDesign
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import per_row


class Curved(NamedTuple):
    """The rows that have curvature. Each has its weight times its Hessian in its scores."""

    design: Design
    hessians: RowHessians
    weights: Array


class RowTerm(ABC):
    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates
        self.problem = coordinates.problem
        self.design = coordinates.design

    @classmethod
    def of(cls, coordinates: Coordinates) -> RowTerm:
        loss = coordinates.problem.loss_function
        if isinstance(loss, PairLoss):
            return PairHinges(coordinates, loss)
        return BinaryHinges(coordinates) if loss.is_piecewise_linear else SmoothLosses(coordinates)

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


class SmoothLosses(RowTerm):
    """These need no rounding."""

    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        return np.asarray(per_row(self.problem.cost, margins) * self.problem.loss_function.dual_weight(margins))

    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        return Curved(self.design, self.problem.loss_function.hessians(margins), self.problem.cost)


class BinaryHinges(RowTerm):
    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        return np.asarray(np.clip(centre + sigma * (1 - margins), 0, self.problem.caps))

    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        band = np.flatnonzero((alpha > 0) & (alpha < self.problem.caps))
        return Curved(self.design.on(band), RowHessians(np.ones(len(band))), sigma[band])


class PairHinges(RowTerm):
    def __init__(self, coordinates: Coordinates, loss: PairLoss) -> None:
        super().__init__(coordinates)
        self.loss = loss
        self.pairs = PairDesign(coordinates, loss.codes)
        self.levels = 1.0 * (loss.codes[:, None] != np.arange(self.pairs.classes))
        self.ones = np.ones(self.pairs.classes)

    def change(self, step: Array) -> Array:
        return self.pairs.margins(step).reshape(self.levels.shape)

    def combine(self, alpha: Array) -> Array:
        return self.pairs.combine(alpha)

    def multipliers(self, margins: Array, centre: Array, sigma: Array) -> Array:
        caps = self.problem.caps
        alpha = np.maximum(centre + sigma[:, None] * (self.levels - margins), 0)
        if not self.loss.shares_slack:
            return np.asarray(np.minimum(alpha, caps[:, None]))
        over = np.flatnonzero(alpha @ self.ones > caps)
        alpha[over] = onto_simplex(alpha[over], caps[over])
        return np.asarray(alpha)

    def curved(self, margins: Array, alpha: Array, sigma: Array) -> Curved:
        caps = self.problem.caps
        is_free = (alpha > 0) & (alpha < caps[:, None])
        band = np.flatnonzero(is_free @ self.ones)
        is_capped = self.loss.shares_slack & (alpha[band] @ self.ones >= caps[band] * (1 - 8 * len(self.ones) * EPS))
        hessians = PairHessians(1.0 * is_free[band], self.levels[band] == 0, is_capped)
        return Curved(self.design.on(band), hessians, sigma[band])


def onto_simplex(points: Array, totals: Array) -> Array:
    """The nearest non-negative rows with these sums (Held, Wolfe and Crowder)."""
    descending = np.sort(points, axis=1)[:, ::-1]
    largest = descending[:, :1]  # Measured from it, a row that keeps one entry gets exactly its total.
    shifts = (np.cumsum(descending - largest, axis=1) - totals[:, None]) / np.arange(1, points.shape[1] + 1)
    return np.asarray(np.maximum(points - largest - shifts.max(axis=1, keepdims=True), 0))


@dataclass(frozen=True)
class PairHessians(RowHessians):
    """Σ (eₖ − c)(eₖ − c)ᵀ over a row's free rivals, which `values` marks.

    c is the row's own class. If its multipliers use up their shared cap, they can only trade, and c is their mean.
    """

    is_own: Array
    is_capped: Array

    def on(self, rows: Array | slice) -> Self:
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
