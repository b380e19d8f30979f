"""SGDClassifier's modified Huber loss: the squared hinge down to m = −1, and the line −4m below."""

import numpy as np

from convexclf.problems.losses.base import SlackLoss
from convexclf.rows import Array


class ModifiedHuber(SlackLoss):
    text = "(max(0, 1 − mᵢ)², or −4mᵢ if mᵢ < −1)"
    slack_text = "(ξᵢ², or 4ξᵢ − 4 if ξᵢ > 2)"
    smoothness = 2.0
    max_slope = 4.0
    is_piecewise_quadratic = True

    def of_slack(self, xi: Array) -> Array:
        return np.where(xi <= 2, np.minimum(xi, 2) ** 2, 4 * (xi - 1))

    def slope(self, xi: Array) -> Array:
        return np.asarray(2 * np.minimum(xi, 2))

    def curvature(self, m: Array) -> Array:
        return np.asarray(2.0 * (np.abs(m) < 1))

    def conjugate(self, p: Array) -> Array:
        return np.asarray(p * p / 4 - p)

    @staticmethod
    def scalar_dual_weight(m: float) -> float:
        return 2 * min(max(1 - m, 0.0), 2.0)
