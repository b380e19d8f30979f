"""The best intercepts for a given w, where the hinge leaves more than one."""

import numpy as np

from convexclf.problems.losses import EPS
from convexclf.problems.problem import Problem
from convexclf.rows.matrices import Array


def weighted_quantile(values: Array, weights: Array, mass: float, tolerance: float) -> tuple[float, float]:
    """The interval of t that have weight `mass` below them; masses within `tolerance` count as equal."""
    order = np.argsort(values)
    order = order[weights[order] > 0]
    below = np.concatenate([[0.0], np.cumsum(weights[order])])
    padded = np.concatenate([[-np.inf], values[order], [np.inf]])
    first = np.searchsorted(below, mass - tolerance)
    last = np.searchsorted(below, mass + tolerance, side="right")
    return float(padded[first]), float(padded[last])


def best_intercepts(problem: Problem, w: Array) -> tuple[float, float]:
    """The interval of b that minimise the hinge losses at this w; for other SVMs, that leave no slack.

    Row i is on the margin at b = yᵢ − w·xᵢ. As b passes that point the slope of the losses rises by sᵢ, from minus
    the positive class's weight, so the minimum is where that much weight has been passed.
    """
    kinks = problem.signs - problem.X @ w
    weights = problem.sample_weight
    if problem.is_hard or problem.loss != "hinge":
        return float(kinks[problem.signs * weights > 0].max()), float(kinks[problem.signs * weights < 0].min())
    tolerance = 4 * EPS * np.sqrt(len(weights)) * weights.sum()  # The rounding of a running sum of the weights.
    return weighted_quantile(kinks, weights, weights[problem.signs > 0].sum(), tolerance)
