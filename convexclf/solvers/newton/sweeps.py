"""The last digits of an optimum on many rows, at one pass over them per step and with no array as long as they are.

The Hessian starts as a sample's, and each step corrects it by the BFGS formula. Where that saves several steps, one
pass near the optimum also sums the Hessian of all the rows.
"""

from typing import Any

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.equations import factor
from convexclf.solvers.newton.minimise import SmoothObjective

SETTLED = 1e-25  # The decrement that the last step is expected to leave, beside the objective.
CONTRACTION = 0.1  # A decrement that falls by less shows that the sample misses something, such as a rare feature.
MOST_STEPS = 20
NEAR = 1e-5  # A step from this decrement ends where the Hessian is the optimum's to four digits.
WIDEST_SUMMED = 100
LEAST_PIVOT = 0.03  # Of a Cholesky factor with unit columns. A Hessian nearer to singular needs float64.


def settle_by_sweeps(
    objective: SmoothObjective, H: Array, theta: Array, budget: Budget, tolerance: float = SETTLED
) -> tuple[Array, bool]:
    """A θ that is no worse than the given one, and whether its decrement is down to this share of the objective."""
    design = objective.design
    ridge = per_row(design.ridge, theta)
    per_row_parts = (objective.loss, objective.cost, *([] if design.offset is None else [design.offset]))
    may_sum = tolerance == SETTLED and _is_worth_summing(design, H)
    best = theta
    least = np.inf
    step = previous = np.zeros_like(theta)
    for _ in range(MOST_STEPS):
        budget.spend(3 * design.entries * theta[0].size)
        if may_sum and least <= NEAR:
            may_sum = False
            combination, gram, size = design.sweep_with_gram(theta, _with_curvatures, *per_row_parts)
            gradient = ridge * theta - combination
            H = gram + np.diag(ridge)
        else:
            combination, size = design.sweep(theta, _multipliers, *per_row_parts)
            gradient = ridge * theta - combination
            H = _updated(H, step.ravel(), (gradient - previous).ravel())
        if objective.kinks is None:
            step = hessian.without_shared_part(factor(H)(-gradient))
        else:
            step = objective.kinks.step(H, gradient, theta)

        share = float(step.ravel() @ H @ step.ravel() / (size + np.vdot(theta, ridge * theta)))
        if tolerance == SETTLED:
            progress.report_gap(share / 2)
        if not share <= CONTRACTION * least:
            break
        if share * (max(share / least, 1e-7) if least < np.inf else 1) <= tolerance:
            return theta + step, True
        best = theta
        least = share
        previous = gradient
        theta = theta + step
    return best, False


def _is_worth_summing(design: Design, H: Array) -> bool:
    is_narrow = len(H) == design.width <= WIDEST_SUMMED
    return is_narrow and design.fits_float32 and bool(factor(H).cholesky.diagonal().min() > LEAST_PIVOT)


def _multipliers(margins: Array, loss: Derivatives, cost: Array, offset: Array | None = None) -> tuple[Array, float]:
    alpha = per_row(cost, margins) * loss.dual_weight(margins if offset is None else margins + offset)
    return alpha, float(np.abs(alpha).sum())


def _with_curvatures(margins: Array, loss: Derivatives, cost: Array, offset: Any = 0.0) -> tuple[Array, Array, float]:
    margins = margins + offset
    alpha, size = _multipliers(margins, loss, cost)
    return alpha, cost * loss.curvature(margins), size


def _updated(H: Array, step: Array, change: Array) -> Array:
    """The nearest Hessian by which this step changes the gradient as it did."""
    if not (curvature := step @ change) > 0:
        return H
    expected = H @ step
    return np.asarray(H + np.outer(change, change) / curvature - np.outer(expected, expected) / (step @ expected))
