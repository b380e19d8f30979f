"""What a method is given."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from convexclf.descent import curvature
from convexclf.descent.prox import joint_prox
from convexclf.descent.steps import BACKTRACKING, Rule, Step, as_rule
from convexclf.errors import InputError
from convexclf.problems.problem import Problem
from convexclf.rows import Array


@dataclass
class Task:
    """Read `problem` afresh each epoch: for the hard margin, the runner raises its C between epochs."""

    problem: Problem
    start: Array
    """w, then b."""
    epochs: int
    step: Step
    batch_size: int
    random: np.random.Generator
    restarts: list[int] = field(default_factory=list)
    """The epochs at which a method dropped its momentum."""
    clock: float = 0.0

    def restart_clock(self) -> None:
        """Start timing the epoch from now. A method calls this once its loops are compiled."""
        self.clock = time.perf_counter()

    @property
    def n(self) -> int:
        return len(self.problem.signs)

    @property
    def is_smooth(self) -> bool:
        return self.problem.has_smooth_loss

    @property
    def searches(self) -> bool:
        """Whether a method that can backtrack should."""
        return self.is_smooth and (self.step is None or self.step == BACKTRACKING)

    @cached_property
    def smoothness(self) -> float:
        return curvature.smoothness(self.problem)

    @cached_property
    def squares(self) -> Array:
        """Each row's ‖(x, 1)‖²."""
        return self.problem.rows.row_squares() + self.problem.has_intercept

    @cached_property
    def row_smoothness(self) -> Array:
        return curvature.row_smoothness(self.problem)

    def safe_step(self, batch_size: int) -> float:
        """A constant step that cannot diverge on batches of this size."""
        return 1 / ((self.smoothness if batch_size >= self.n else float(self.row_smoothness.max())) or 1.0)

    def rule(self, batch_size: int) -> Rule:
        """The user's step rule. A named one halves its step no faster than the penalty's curvature can follow."""
        updates = -(-self.n // batch_size)
        return as_rule(
            self.step,
            lambda: self.safe_step(batch_size),
            lambda: max(updates, min(1 / self.safe_step(batch_size), self.epochs * updates / 10)),
        )

    def step_for_penalty(self, shrinkage: float) -> float:
        """The step at which the weakest ridge shrinks its weight by this share, short of any overshooting."""
        ridge = self.problem.penalty_function.ridge
        on_w = ridge[:-1][ridge[:-1] > 0]
        return float(min(shrinkage / on_w.min(), 1 / ridge.max())) if len(on_w) else np.inf

    def value(self, theta: Array) -> float:
        return self.problem.objective(*self.problem.split(theta))

    def gradient(self, theta: Array) -> Array:
        return self.problem.gradient_at(theta, self.problem.margins(*self.problem.split(theta)))

    def loss_gradient(self, theta: Array) -> Array:
        return self.problem.loss_gradient(theta, self.problem.margins(*self.problem.split(theta)))

    def prox(self, theta: Array, step: float) -> Array:
        """Of the penalty and the constraints together."""
        return joint_prox(self.problem, self.box, theta, step)

    def mapping(self, theta: Array, loss_gradient: Array) -> Array:
        """The gradient mapping, which is zero at an optimum even where the penalty or a bound has a kink."""
        step = self.safe_step(self.n)
        return np.asarray((theta - self.prox(theta - step * loss_gradient, step)) / step)

    @cached_property
    def box(self) -> tuple[Array, Array] | None:
        return box_of(self.problem)


def box_of(problem: Problem) -> tuple[Array, Array] | None:
    """The least and the greatest θ, if there are constraints and each is a bound on one weight or a ball."""
    if problem.constraints is None or (ends := problem.constraints.box()) is None:
        return None
    low, high = (problem.join(end[:-1].reshape(*problem.shape[:-1], -1), end[-1]) for end in ends)
    if problem.has_reference_class:
        low[0] = np.maximum(low[0], 0)
        high[0] = np.minimum(high[0], 0)
    if (low > high).any():
        name = problem.coefficient_names("b")[int(np.argmax(low > high))]
        raise InputError(f"the bounds on {name} cannot be met together: relax or remove one")
    return low, high


Method: TypeAlias = Callable[[Task], Iterator[Array]]
"""Yields w, then b, after each epoch, for as long as it is asked."""
