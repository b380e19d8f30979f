"""The last digits of an optimum on many rows, at one pass over them per step and with no array as long as they are.

The Hessian starts as a sample's, and each step corrects it by the BFGS formula. Where that saves several steps, one
pass near the optimum also sums the Hessian of all the rows.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.equations import factor
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import Model, Step, minimise
from convexclf.solvers.newton.objective import Objective, Point

SETTLED = 1e-25  # The decrement that the last step is expected to leave, beside the objective.
CONTRACTION = 0.1  # A decrement that falls by less shows that the sample misses something, such as a rare feature.
MOST_STEPS = 20
NEAR = 1e-5  # A step from this decrement ends where the Hessian is the optimum's to four digits.
QUICK = 1e-4  # A decrement that falls by this factor needs no better Hessian.
WIDEST_SUMMED = 100
LEAST_PIVOT = 0.03  # Of a Cholesky factor with unit columns. A Hessian nearer to singular needs float64.


@dataclass
class Sweeps(Model):
    """It takes whole steps, and gives up unless each decrement is far below the last."""

    H: Array
    kinks: Kinks
    may_sum: bool
    best: Array
    """The last θ that was better than the one before."""
    least: float = np.inf
    """The decrement there, beside the objective."""
    has_settled: bool = False
    is_trusted: bool = False
    """Whether H may be right already, so that it is summed only once a step has gained little."""

    def start(self, objective: Objective, theta: Array) -> Point:
        self.may_sum = self.may_sum and _is_worth_summing(objective.design, self.H)
        return self._swept(objective, theta)

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step:
        design = here.objective.design
        budget.spend(3 * design.entries * design.scores_per_row)
        step = design.without_shared_part(self.kinks.step(self.H, here.gradient, here.theta))
        return Step(step, self.kinks.slope(step))

    def is_settled(self, here: Point, step: Step, share: float, tolerance: float) -> bool:
        """The step is expected to gain as much as the last one did."""
        left = max(share / self.least, 1e-7) if self.least < np.inf else 1.0
        self.has_settled = share <= CONTRACTION * self.least and share * left <= tolerance
        return self.has_settled

    def advance(self, here: Point, step: Step, decrement: float, budget: Budget) -> Point | None:
        if not (share := abs(decrement) / here.size) <= CONTRACTION * self.least:
            return None
        is_summed = self.may_sum and share <= NEAR and not (self.is_trusted and share <= QUICK * self.least)
        self.best = here.theta
        self.least = share
        there = self._swept(here.objective, here.theta + step.theta, is_summed)
        if not is_summed:
            self.H = _updated(self.H, step.theta, there.gradient - here.gradient)
        return there

    def _swept(self, objective: Objective, theta: Array, is_summed: bool = False) -> Point:
        """A point that has its gradient and its size, but no margins."""
        design = objective.design
        per_row_parts = (objective.loss, objective.cost, *([] if design.offset is None else [design.offset]))
        if is_summed:
            combination, gram, size = design.sweep_with_gram(theta, _with_curvatures, *per_row_parts)
            self.H = gram + np.diag(design.ridge)
            self.may_sum = False
        else:
            combination, size = design.sweep(theta, _multipliers, *per_row_parts)
        point = Point(objective, theta, ())
        point.gradient = design.ridge * theta - combination
        point.size = size + point.of_ridge
        return point


class Swept(NamedTuple):
    theta: Array
    """No worse than the start."""
    is_settled: bool
    H: Array


def settle_by_sweeps(
    objective: Objective, H: Array, kinks: Kinks, theta: Array, budget: Budget,
    tolerance: float = SETTLED, *, is_trusted: bool = False,
) -> Swept:  # fmt: skip
    """Until the decrement is down to this share of the objective."""
    sweeps = Sweeps(H, kinks, may_sum=tolerance == SETTLED, best=theta, is_trusted=is_trusted)
    reached = minimise(objective, theta, sweeps, budget, tolerance=tolerance, steps=MOST_STEPS)
    return Swept(reached.theta if sweeps.has_settled else sweeps.best, sweeps.has_settled, sweeps.H)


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
