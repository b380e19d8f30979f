"""The logistic loss, log(1 + exp(−m)). Its dual weight is the probability of the wrong class."""

import math

import numpy as np
from scipy import special

from convexclf.problems.losses.base import Loss
from convexclf.rows import Array
from convexclf.rows.matrices import namespace


class LogLoss(Loss):
    text = "log(1 + exp(−mᵢ))"
    smoothness = 0.25
    max_slope = 1.0
    is_likelihood = True

    def value(self, m: Array) -> Array:
        return np.asarray(np.log1p(np.exp(-np.abs(m))) - np.minimum(m, 0))

    def dual_weight(self, m: Array) -> Array:
        with np.errstate(over="ignore"):
            weights: Array = 1 / (1 + namespace(m).exp(m))
        return weights

    def curvature(self, m: Array) -> Array:
        tail: Array = namespace(m).exp(-abs(m))
        curvatures: Array = tail / (1 + tail) ** 2
        return curvatures

    def conjugate(self, p: Array) -> Array:
        """Minus the entropy of a coin."""
        return np.asarray(special.xlogy(p, p) + special.xlog1py(1 - p, -p))

    @staticmethod
    def scalar_dual_weight(m: float) -> float:
        return 1 / (1 + math.exp(m))
