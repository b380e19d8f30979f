"""Losses outside the catalogue whose optima lie close to those inside it. `diagnose` abstains when one fits better."""

import numpy as np

from convexclf.problems.losses import Loss
from convexclf.rows.matrices import Array


class Exponential(Loss):
    """exp(−m), which the log loss approaches as the classes separate."""

    smoothness = np.inf

    def pull(self, m: Array) -> Array:
        return np.asarray(np.exp(np.minimum(-m, 50)))

    curvature = pull


class Huber(Loss):
    """A loss whose pull rises in a straight line from 0 at m = 1 to 1 at m = 1 − width."""

    smoothness = np.inf

    def __init__(self, width: float) -> None:
        self.width = width

    def pull(self, m: Array) -> Array:
        return np.asarray(np.clip((1 - m) / self.width, 0, 1))

    def curvature(self, m: Array) -> Array:
        return np.asarray(((m < 1) & (m > 1 - self.width)) / self.width)


class LeastSquares(Loss):
    smoothness = 2.0

    def pull(self, m: Array) -> Array:
        return np.asarray(2 * (1 - m))

    def curvature(self, m: Array) -> Array:
        return np.full(len(m), 2.0)


# Huber(2) is scikit-learn's "modified_huber", and Huber(1) the usual smooth hinge.
DECOYS = (Exponential(), Huber(2.0), Huber(1.0), LeastSquares())
