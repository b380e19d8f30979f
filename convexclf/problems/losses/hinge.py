"""The hinge, max(0, 1 − m). At an infinite cost it is the hard margin's constraint m ≥ 1."""

import numpy as np

from convexclf.problems.losses.base import SlackLoss
from convexclf.rows import Array


class Hinge(SlackLoss):
    text = "max(0, 1 − mᵢ)"
    slack_text = "ξᵢ"
    smoothness = None
    max_slope = 1.0
    is_piecewise_linear = True

    def of_slack(self, xi: Array) -> Array:
        return xi

    def slope(self, xi: Array) -> Array:
        return (xi > 0).astype(float)

    def curvature(self, m: Array) -> Array:
        return np.zeros_like(m)

    def conjugate(self, p: Array) -> Array:
        return -p

    @staticmethod
    def scalar_dual_weight(m: float) -> float:
        return 1.0 if m < 1 else 0.0

    def gap_bound(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        """(c − α)·max(0, 1 − m) + α·max(0, m − 1), in which nothing cancels."""
        # With an infinite cost the row is a constraint, and the certificate charges its violation separately.
        unused = np.where(np.isfinite(cost), cost - alpha, alpha)
        return np.asarray(unused * np.maximum(shortfall + error, 0) + alpha * np.maximum(error - shortfall, 0))
