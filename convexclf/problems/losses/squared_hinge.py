"""The squared hinge, max(0, 1 − m)²."""

import numpy as np

from convexclf.problems.losses.base import SlackLoss
from convexclf.rows import EPS, Array


class SquaredHinge(SlackLoss):
    text = "max(0, 1 − mᵢ)²"
    slack_text = "ξᵢ²"
    smoothness = 2.0
    max_slope = np.inf
    is_piecewise_quadratic = True

    def of_slack(self, xi: Array) -> Array:
        return xi**2

    def slope(self, xi: Array) -> Array:
        return 2 * xi

    def curvature(self, m: Array) -> Array:
        return 2.0 * (m < 1)

    def conjugate(self, p: Array) -> Array:
        return np.asarray(p * p / 4 - p)

    @staticmethod
    def scalar_dual_weight(m: float) -> float:
        return 2 * max(1 - m, 0.0)

    def gap_bound(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        """c·(α/2c − ξ)² + α·max(0, m − 1), in which the margin's error is squared."""
        slack = np.maximum(shortfall, 0)
        mismatch = np.abs(alpha / (2 * cost) - slack) + error + 2 * EPS * slack
        return np.asarray(cost * mismatch**2 + alpha * np.maximum(error - shortfall, 0))
