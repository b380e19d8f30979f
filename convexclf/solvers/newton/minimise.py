"""Newton's method, once. A `Model` says how each step is found, and the loop when to stop.

The loop and the line search use only the array API, through an objective's operator and loss.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.rows import Array
from convexclf.rows.matrices import dot
from convexclf.solvers.newton.line import line_search
from convexclf.solvers.newton.objective import Objective, Point

ROUNDING = 1e-20  # A Newton decrement this small, beside the objective, leaves an error of rounding after its step.
NEARLY = 1e-14  # Below this, a decrement that has stopped falling is noise.
LINE_SEARCH_WORK = 50  # Per margin.


class Step(NamedTuple):
    theta: Array
    of_kinks: float | None = None
    """If the model has kinks, a bound on what they add over the whole step. Beyond its end nothing is known of them."""
    change: Array | None = None
    """In the margins, if that is known."""


class Model(ABC):
    """The objective's quadratic model, with whatever has a kink kept as it is."""

    @abstractmethod
    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step | None:
        """To the model's minimiser, or None to give up. The last decrement was this `share` of the objective.

        A decrement below `floor` is not worth finding.
        """

    def start(self, objective: Objective, theta: Array) -> Point:
        return objective.at(theta)

    def is_settled(self, here: Point, step: Step, share: float, tolerance: float) -> bool:
        return share <= tolerance

    def advance(self, here: Point, step: Step, decrement: float, budget: Budget) -> Point | None:
        """The next point, or None if the slope is only noise."""
        budget.spend(LINE_SEARCH_WORK * math.prod(here.margins.shape))
        changes = _changes(here, step)
        if decrement <= NEARLY * here.size:
            return here.moved(step.theta, changes)
        return line_search(here, step.theta, changes, decrement, step.of_kinks)


class Reached(NamedTuple):
    here: Point
    last: Step | None = None
    """If the method has settled, a step that is too short to need a search."""

    @property
    def theta(self) -> Array:
        return self.here.theta if self.last is None else self.here.theta + self.last.theta

    @property
    def point(self) -> Point:
        return self.here if self.last is None else self.here.moved(self.last.theta, _changes(self.here, self.last))

    @property
    def alpha(self) -> Array:
        return self.here.alpha if self.last is None else self.here.multipliers_after(_changes(self.here, self.last))[0]


def minimise(
    objective: Objective,
    theta: Array,
    model: Model,
    budget: Budget,
    *,
    tolerance: float = ROUNDING,
    steps: int = 200,
    is_enough: Callable[[Point, float], bool] = lambda here, decrement: False,
) -> Reached:
    """Until the decrement is that share of the objective, or a step leads to a point that `is_enough`."""
    here = model.start(objective, theta)
    previous = np.inf
    share = 1.0
    for _ in range(steps):
        floor = 1e-7 * tolerance * min(here.size, 1e3 * here.of_ridge or here.size)
        if (step := model.step(here, share, floor, budget)) is None or not here.size > 1e-200:
            break
        decrement = -dot(here.gradient, step.theta) - (step.of_kinks or 0.0)
        share = abs(decrement) / here.size
        if 0 < tolerance <= ROUNDING:
            progress.report_gap(share / 2)
        if model.is_settled(here, step, share, tolerance) or (share <= NEARLY and abs(decrement) >= previous / 2):
            return Reached(here, step)
        if not (share <= NEARLY or 0 < decrement < np.inf):
            break
        if (there := model.advance(here, step, decrement, budget)) is None:
            break
        here = there
        if is_enough(here, decrement):
            break
        previous = abs(decrement)
    return Reached(here)


def _changes(here: Point, step: Step) -> tuple[Array, ...]:
    return here.objective.changes(step.theta) if step.change is None else (step.change,)
