"""A run's updates, checked: where each began and ended, on which rows, and how finely the weights were kept."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.data.arrays import as_numbers, as_row_numbers
from convexclf.data.dataset import Dataset
from convexclf.data.numbers import positive
from convexclf.data.precision import DOUBLE, SINGLE, format_of
from convexclf.data.printing import evident_rounding
from convexclf.descent.optimisers import Optimiser
from convexclf.descent.task import box_of
from convexclf.errors import InputError
from convexclf.problems.problem import Problem
from convexclf.rows import Array

ROUNDINGS = 4  # How often an update may round a weight.
TINY = 1e-140  # What is allowed where nothing is rounded.
SAMPLED = 2000

ONE_EACH = "give one per update, and let the iterates begin with the start"


@dataclass(frozen=True, eq=False)
class Updates:
    problem: Problem
    starts: Array
    ends: Array
    steps: Array | None
    """None if they are not known. The replay then fits each update's."""
    batches: list[Array] | None
    """None if every update sees every row."""
    optimiser: Optimiser
    rounding: float = 0.0
    """What each number may have lost when it was written down."""
    shares: list[Array] | None = None
    """Per batch, a factor for each row, where it is a mean of the means of unequal parts."""
    scored: Array | None = None
    """The weights from which the scores were computed, where the loop changes them first."""
    normals: Array | None = None
    """Per update, the outward unit normal if it was projected onto a ball, and otherwise zero."""

    @classmethod
    def of(
        cls, problem: Problem, points: Array, step: Any, batches: Any, optimiser: Optimiser, rounding: Any
    ) -> Updates:
        """From a user's iterates."""
        check_replayable(problem)
        if len(points) < 2:
            raise InputError(f"there are {len(points)} iterates: give the start, and the weights after each update")
        steps = _checked_steps(step, len(points) - 1)
        rows = None if batches is None else _checked_batches(batches, len(steps), problem.data)
        distinct = np.unique(_sample(points[1:]))  # A run that has converged repeats its digits.
        lost = evident_rounding(distinct) if rounding is None else positive("rounding", rounding)
        return cls(problem, points[:-1], points[1:], steps, rows, optimiser, lost)

    def first(self, count: int) -> Updates:
        per_update = ("starts", "ends", "steps", "batches", "shares", "scored", "normals")
        return replace(self, **{name: part[:count] for name in per_update if (part := getattr(self, name)) is not None})

    @property
    def count(self) -> int:
        return len(self.starts)

    @cached_property
    def moves(self) -> Array:
        """What each update subtracted."""
        return np.asarray(self.starts - self.ends)

    @cached_property
    def sizes(self) -> Array:
        """Each update's number of rows."""
        return (
            np.full(self.count, self.problem.rows.n) if self.batches is None else np.array(list(map(len, self.batches)))
        )

    def batch(self, t: int) -> Array | slice:
        return slice(None) if self.batches is None else self.batches[t]

    def points(self, chosen: Array | int, ahead: float) -> Array:
        """Where these updates take their gradients, if they look ahead by this share of the move before."""
        return np.asarray(self.starts[chosen] - ahead * self._moves_before[chosen])

    @cached_property
    def _moves_before(self) -> Array:
        return np.concatenate([np.zeros_like(self.moves[:1]), self.moves[:-1]])

    @cached_property
    def box(self) -> tuple[Array, Array] | None:
        return box_of(self.problem)

    @cached_property
    def at_bounds(self) -> tuple[Array, Array]:
        """Per update, which weights end on their lower bound, and which on their upper."""
        low, high = self.box or (-np.inf, np.inf)
        near = self.precision * np.abs(self.ends) + self.rounding
        return np.abs(self.ends - low) <= near, np.abs(self.ends - high) <= near

    def beyond_bounds(self) -> Array:
        """The updates that end outside the problem's bounds on w."""
        if self.box is None:
            return np.zeros(0, int)
        near = self.precision * np.abs(self.ends) + self.rounding
        is_beyond = (self.ends < self.box[0] - near) | (self.ends > self.box[1] + near)
        return np.flatnonzero(is_beyond.reshape(self.count, -1).any(axis=1))

    @property
    def is_single(self) -> bool:
        """Whether w was kept in float32 or less."""
        return bool(self.precision.flat[0] >= SINGLE)

    @cached_property
    def precision(self) -> Array:
        """Per coefficient. A loop may keep w in float32 and b as a Python float, or the reverse."""
        of_w = format_of(_sample(self.ends[..., :-1]))
        of_b = min(format_of(_sample(self.ends[..., -1])), SINGLE) if of_w == DOUBLE else of_w
        return self.problem.join(np.array(of_w), of_b)

    @cached_property
    def storage_errors(self) -> Array:
        """What the rounding of the weights themselves leaves open in each move."""
        terms = (np.abs(self.starts) + np.abs(self.ends)) / 2 + 2 * np.abs(self.moves)
        return np.asarray(ROUNDINGS * self.precision / 2 * terms + 2 * self.rounding + TINY)


def check_replayable(problem: Problem) -> None:
    if problem.has_norms:
        raise InputError(
            "steps are not replayed under a norm penalty, a ball or a robust margin",
            advice="use verify_run for the run, and check_gradient for its gradient",
        )
    if problem.is_hard_row.any() or (problem.constraints is not None and box_of(problem) is None):
        raise InputError("steps cannot be replayed under a hard margin, or constraints other than bounds")


def _sample(values: Array) -> Array:
    sample = values.ravel()[:: 1 + values.size // SAMPLED]
    return np.asarray(sample[np.isfinite(sample)])


def _checked_steps(step: Any, count: int) -> Array:
    if step is None or isinstance(step, str):
        raise InputError(f"step is {step!r}: give a number, one number per update, or a function of t = 1, 2, ...")
    steps = as_numbers([step(t) for t in range(1, count + 1)] if callable(step) else step, "step")
    if steps.ndim == 0:
        return np.full(count, positive("step", float(steps)))
    if steps.ndim > 1:
        raise InputError(f"step has shape {steps.shape}: give one number per update, in a flat list")
    if steps.shape != (count,):
        raise InputError(f"there are {len(steps)} steps for {count} updates: {ONE_EACH}")
    if len(bad := np.flatnonzero(~(np.isfinite(steps) & (steps >= 0)))):
        raise InputError(
            f"the step of update {bad[0] + 1} is {steps[bad[0]]}: give a finite number that is not negative"
        )
    return steps


def _checked_batches(batches: Any, count: int, data: Dataset) -> list[Array]:
    if not np.iterable(batches):
        raise InputError(f"batches is {batches!r}: give the rows of each update, not their number")
    given = list(batches)
    if len(given) != count:
        raise InputError(f"there are {len(given)} batches for {count} updates: {ONE_EACH}")
    checked = [
        as_row_numbers(batch, data.rows.n, f"the batch of update {t}", data.index) for t, batch in enumerate(given, 1)
    ]
    if (empty := next((t for t, rows in enumerate(checked, 1) if not len(rows)), None)) is not None:
        raise InputError(f"the batch of update {empty} has no rows: give at least one")
    return checked
