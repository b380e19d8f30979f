"""What a route to the optimum hands on, and how it gives up."""

import time
from dataclasses import dataclass
from typing import Any

from convexclf.data import rows
from convexclf.data.rows import Array
from convexclf.problems.problem import Problem

BASE_SECONDS = 30.0
SECONDS_PER_ENTRY = 5e-6  # Ten thousand passes over X: a hundred times what a healthy solve takes.
SECONDS_PER_CUBE = 1e-8  # Hundreds of dense factorisations.


class Stuck(Exception):
    """A route gives up. `solve` tries the next one."""


@dataclass(frozen=True)
class Candidate:
    """A guess in the user's units. Nothing about it is trusted."""

    w: Array
    b: Any
    alpha: Array | None = None
    prices: Array | None = None
    """One multiplier per row of the problem's constraints."""
    alpha_tail: Array | None = None
    """For the hinge, what α's floats leave out."""


@dataclass(frozen=True)
class Deadline:
    """The time at which a route must give up, so that no solve hangs."""

    end: float

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @classmethod
    def for_route(cls, problem: Problem) -> "Deadline":
        entries = rows.stored(problem.X) * (1 if problem.is_binary else len(problem.classes))
        return cls.after(
            BASE_SECONDS + SECONDS_PER_ENTRY * entries + SECONDS_PER_CUBE * min(*problem.X.shape, 2500) ** 3
        )

    @property
    def seconds_left(self) -> float:
        return max(self.end - time.monotonic(), 1e-3)

    def check(self) -> None:
        if time.monotonic() > self.end:
            raise Stuck("out of time")
