"""The hinge with its kink rounded over a band about the margin, so that Newton's method applies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.rows.in_memory import DenseRows
from convexclf.solvers.newton.objective import Objective, Point
from convexclf.solvers.newton.rounded import RoundedHinge
from convexclf.solvers.newton.systems import BesideKinks

BAND_PER_UNKNOWN = 100  # A smoothed hinge is only a stage on the way, and can do with a Hessian from so many rows.


def smoothed(design: Design, width: float, cost: Array, linear: Any = 0.0) -> Objective:
    return Objective(design, RoundedHinge.over(width), cost, linear)


@dataclass
class Band(BesideKinks):
    """The Hessian changes only by the rows that enter or leave the band."""

    weights: Any = 0.0
    gram: Any = 0.0

    def matrix(self, here: Point, budget: Budget) -> Array:
        design = here.objective.design
        budget.spend(3 * design.entries + factorisation_work(design.width, design.width))
        weights = here.objective.cost * here.objective.loss.curvature(here.margins)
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
            self.weights = 0.0
        else:
            self.gram = design.gram(weights)
            self.weights = weights
        return np.asarray(self.gram + np.diag(design.ridge))
