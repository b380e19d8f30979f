"""What a method is given."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from convexclf.descent.steps import BACKTRACKING, Rule, Step, as_rule
from convexclf.problems import curvature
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
        return self.problem.loss_function.smoothness is not None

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

    @property
    def row_smoothness(self) -> Array:
        """L of the estimate of the objective that each row alone gives."""
        problem = self.problem
        return np.asarray(
            problem.penalty_function.ridge.max()
            + self.n * (problem.loss_function.smoothness or 1.0) * problem.cost * self.squares
        )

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

    def value(self, theta: Array) -> float:
        return self.problem.objective(*self.problem.split(theta))

    def gradient(self, theta: Array) -> Array:
        return self.problem.gradient_at(theta, self.problem.margins(*self.problem.split(theta)))


Method: TypeAlias = Callable[[Task], Iterator[Array]]
"""Yields w, then b, after each epoch, for as long as it is asked."""
