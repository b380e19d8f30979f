"""At a given w, b is optimal wherever the slope of the losses in b can be zero. For an SVM that may be an interval."""

import numpy as np

from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array

INTERIOR = 1e-6  # A multiplier this far from both bounds, beside the largest, is surely free, and so pins b.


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
    """The interval of b that minimise the hinge losses at this w; for the hard margin, that leave no slack.

    Row i is on the margin at b = yᵢ − w·xᵢ. As b passes that point the slope of the losses rises by sᵢ, from minus
    the positive class's weight, so the minimum is where that much weight has been passed.
    """
    if problem.is_hard:
        return flat_intercepts(problem, w, 0.0)
    return hinge_intercepts(problem.signs - _worst_scores(problem, w), problem.signs, problem.sample_weight)


def hinge_intercepts(kinks: Array, signs: Array, weights: Array) -> tuple[float, float]:
    return weighted_quantile(kinks, weights, weights[signs > 0].sum(), _rounding_of_sums(weights))


def allowed_intercepts(problem: Problem, w: Array) -> tuple[float, float]:
    """The interval of b in which the constraints and the hard rows hold at this w."""
    low, high = (-np.inf, np.inf) if problem.constraints is None else problem.constraints.intercepts(w)
    if (hard := problem.hard_rows) is None:
        return low, high
    y = problem.signs[hard]
    kinks = y - _worst_scores(problem, w)[hard]
    return float(kinks[y > 0].max(initial=low)), float(kinks[y < 0].min(initial=high))


def flat_intercepts(problem: Problem, w: Array, b: float) -> tuple[float, float]:
    """For an SVM whose loss has no kink, the interval near b in which the losses do not change. It may be empty.

    Every row must stay where its loss is zero, or where its slope is greatest, and those slopes must cancel.
    """
    loss = problem.loss_function
    used = problem.sample_weight > 0
    y = problem.signs[used]
    weights = problem.sample_weight[used]
    scores = _worst_scores(problem, w)[used]
    curved_length = loss.max_slope / (loss.smoothness or 1.0) if loss.is_piecewise_quadratic else np.inf
    is_steepest = 1 - y * (scores + b) > curved_length / 2
    is_floor = (y > 0) != is_steepest
    if abs(weights @ (y * is_steepest)) > _rounding_of_sums(weights * is_steepest):
        return np.inf, -np.inf
    limits = y * np.where(is_steepest, 1 - curved_length, 1) - scores
    return float(limits[is_floor].max(initial=-np.inf)), float(limits[~is_floor].min(initial=np.inf))


def _worst_scores(problem: Problem, w: Array) -> Array:
    """w·xᵢ, once any adversary has moved the row."""
    scores = problem.rows.times(w)
    return scores if problem.adversary is None else scores - problem.signs * problem.adversary.harm(w)


def _rounding_of_sums(weights: Array) -> float:
    return float(4 * EPS * np.sqrt(len(weights)) * weights.sum())


def kernel_intercepts(signs: Array, weights: Array, caps: Array, alpha: Array, scores: Array) -> tuple[float, float]:
    """The optimal b at an optimum's scores, which is an interval only if every multiplier is at a bound."""
    kinks = signs - scores
    is_free = np.minimum(alpha, caps - alpha) > INTERIOR * alpha.max()
    if is_free.any():
        return (b := float(np.median(kinks[is_free]))), b
    low, high = hinge_intercepts(kinks, signs, weights)
    is_wide = high - low > 64 * EPS * (1 + np.abs(scores).max())
    return (low, high) if is_wide else (low, low)
