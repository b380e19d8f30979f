"""The hinge with its kink rounded over a band about the margin, so that Newton's method applies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.budget import factorisation_work
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives
from convexclf.rows import Array, matrices
from convexclf.rows.in_memory import DenseRows
from convexclf.solvers.equations import factor
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import SmoothObjective

BAND_PER_UNKNOWN = 100  # A smoothed hinge is only a stage on the way, and can do with a Hessian from so many rows.


@dataclass(frozen=True)
class SmoothedHinge(Derivatives):
    """Quadratic where |1 − m| < width."""

    width: float

    def dual_weight(self, m: Array) -> Array:
        weight = 1 + self.width - m
        weight /= 2 * self.width
        return np.asarray(weight.clip(0, 1, out=weight))

    def curvature(self, m: Array) -> Array:
        return np.asarray((np.abs(1 - m) < self.width) / (2 * self.width))


def smoothed(
    design: Design, width: float, cost: Array, linear: Any = 0.0, kinks: Kinks | None = None
) -> SmoothObjective:
    return SmoothObjective(design, SmoothedHinge(width), cost, linear, BandSystem, kinks)


class BandSystem:
    """Newton's equations, whose Hessian changes only by the rows that enter or leave the band."""

    def __init__(self, design: Design, loss: Derivatives, cost: Array) -> None:
        self.design = design
        self.loss = loss
        self.cost = cost
        self.weights = np.zeros(design.n)
        self.gram = np.zeros((design.width, design.width))
        self.work = 3 * design.entries + factorisation_work(design.width, design.width)

    def step(self, gradient: Array, margins: Array, accuracy: float, floor: float) -> tuple[Array, None]:
        return factor(self.matrix(margins))(-gradient), None

    def matrix(self, margins: Array) -> Array:
        design = self.design
        weights = self.cost * self.loss.curvature(margins)
        changed = np.flatnonzero(weights != self.weights)
        band = np.flatnonzero(weights)
        stride = len(band) // (BAND_PER_UNKNOWN * design.width)
        if len(changed) < len(band) and len(changed) * design.width <= DenseRows.block_entries:
            A = design.dense_rows(changed)
            change = weights[changed] - self.weights[changed]
            has_entered = change > 0
            self.gram += matrices.gram(A[has_entered], change[has_entered])
            self.gram -= matrices.gram(A[~has_entered], -change[~has_entered])
            np.fill_diagonal(self.gram, np.abs(np.diag(self.gram)))  # A column that has emptied is left with rounding.
            self.weights = weights
        elif stride > 1 and not design.rows.is_sparse:
            self.gram = design.among(band[::stride]).gram(stride * weights[band[::stride]])
            self.weights = np.zeros(design.n)
        else:
            self.gram = design.gram(weights)
            self.weights = weights
        return np.asarray(self.gram + np.diag(design.ridge))
