"""A run's updates, checked, and the gradient that each one shows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from convexclf.descent.task import box_of
from convexclf.errors import InputError
from convexclf.io.arrays import as_numbers, as_row_numbers
from convexclf.io.dataset import Dataset
from convexclf.io.numbers import positive, share
from convexclf.io.printing import evident_rounding
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array

SINGLE = float(np.finfo(np.float32).eps)
ROUNDINGS = 4  # How often an update may round a weight.
TINY = 1e-150  # Stands for a step of zero.
ANYTHING = 1e10  # The gradient that such a step leaves open.
SAMPLED = 2000


class Shown(NamedTuple):
    """Per update, the gradient that it took, and what the iterates' rounding leaves open in that."""

    gradients: Array
    errors: Array


@dataclass(frozen=True, eq=False)
class Updates:
    problem: Problem
    iterates: Array
    steps: Array
    batches: list[Array] | None
    """None if every update sees every row."""
    momentum: float
    is_nesterov: bool
    rounding: float
    """What each number may have lost when it was written down."""
    _shown: dict[tuple[bool, bool], Shown] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, problem: Problem, points: Array, step: Any, batches: Any, momentum: Any, nesterov: bool, rounding: Any
    ) -> Updates:
        if problem.is_hard_row.any() or (problem.constraints is not None and box_of(problem) is None):
            raise InputError("steps cannot be replayed under a hard margin, or constraints other than bounds")
        if len(points) < 2:
            raise InputError(f"there are {len(points)} iterates: give the start, and the weights after each update")
        steps = _checked_steps(step, len(points) - 1)
        rows = None if batches is None else _checked_batches(batches, len(steps), problem.data)
        distinct = np.unique(_sample(points[1:]))  # A run that has converged repeats its digits.
        lost = evident_rounding(distinct) if rounding is None else positive("rounding", rounding)
        return cls(problem, points, steps, rows, share("momentum", momentum), bool(nesterov), lost)

    def first(self, count: int) -> Updates:
        batches = self.batches and self.batches[:count]
        return replace(self, iterates=self.iterates[: count + 1], steps=self.steps[:count], batches=batches)

    @property
    def count(self) -> int:
        return len(self.steps)

    @cached_property
    def sizes(self) -> Array:
        """Each update's number of rows."""
        return (
            np.full(self.count, self.problem.rows.n) if self.batches is None else np.array(list(map(len, self.batches)))
        )

    def batch(self, t: int) -> Array | slice:
        return slice(None) if self.batches is None else self.batches[t]

    def points(self, chosen: Array | int, *, looks_ahead: bool) -> Array:
        """Where these updates take their gradients."""
        before = self.iterates[np.maximum(chosen - 1, 0)]
        return np.asarray(self.iterates[chosen] + self.momentum * looks_ahead * (self.iterates[chosen] - before))

    @cached_property
    def box(self) -> tuple[Array, Array] | None:
        return box_of(self.problem)

    @cached_property
    def at_bounds(self) -> tuple[Array, Array]:
        """Per update, which weights end on their lower bound, and which on their upper."""
        reached = self.iterates[1:]
        low, high = self.box or (-np.inf, np.inf)
        near = self.precision * np.abs(reached) + self.rounding
        return np.abs(reached - low) <= near, np.abs(reached - high) <= near

    def beyond_bounds(self) -> Array:
        """The updates that end outside the problem's bounds on w."""
        if self.box is None:
            return np.zeros(0, int)
        reached = self.iterates[1:]
        near = self.precision * np.abs(reached) + self.rounding
        is_beyond = (reached < self.box[0] - near) | (reached > self.box[1] + near)
        return np.flatnonzero(is_beyond.reshape(self.count, -1).any(axis=1))

    @cached_property
    def is_single(self) -> bool:
        """Whether w was kept in float32."""
        return _is_single(self.iterates[..., :-1])

    @cached_property
    def precision(self) -> Array:
        """Per coefficient. A loop may keep w in float32 and b as a Python float, or the reverse."""
        of_b = SINGLE if self.is_single or _is_single(self.iterates[..., -1]) else EPS
        return self.problem.join(np.array(SINGLE if self.is_single else EPS), of_b)

    def shown(self, *, is_step_in_velocity: bool, is_nesterov: bool) -> Shown:
        if (key := (is_step_in_velocity, is_nesterov)) not in self._shown:
            self._shown[key] = self._undone(*key)
        return self._shown[key]

    def _undone(self, is_step_in_velocity: bool, is_nesterov: bool) -> Shown:
        """Undo the step and the momentum, which starts at zero.

        The velocity is v ← μv + g and the move −ηv, or v ← μv − ηg and the move v. They differ only if η changes.
        PyTorch's form of Nesterov's method moves by −η(g + μv).
        """
        mu = self.momentum
        steps = np.maximum(self.steps, TINY).reshape(-1, *[1] * (self.iterates.ndim - 1))
        sizes = np.abs(self.iterates)
        moves = -np.diff(self.iterates, axis=0)
        terms = (sizes[1:] + sizes[:-1]) / 2 + 2 * np.abs(moves)
        errors = ROUNDINGS * self.precision / 2 * terms + 2 * self.rounding + ANYTHING * TINY
        if not is_step_in_velocity:
            moves = moves / steps
            errors = errors / steps
        moves[1:] -= mu * moves[:-1]
        errors[1:] += mu * errors[:-1]
        if is_nesterov:  # What is left is (1 + μ)·g − μ·(the g before).
            for t in range(self.count):
                moves[t] = (moves[t] + mu * moves[t - 1] * (t > 0)) / (1 + mu)
                errors[t] = (errors[t] + mu * errors[t - 1] * (t > 0)) / (1 + mu)
        return Shown(moves / steps, errors / steps) if is_step_in_velocity else Shown(moves, errors)


def _sample(values: Array) -> Array:
    sample = values.ravel()[:: 1 + values.size // SAMPLED]
    return np.asarray(sample[np.isfinite(sample)])


def _is_single(values: Array) -> bool:
    """Whether every number is a float32, or is printed as one."""
    values = _sample(values)
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return bool(((single == values) | (single.astype(str).astype(float) == values)).all())


def _checked_steps(step: Any, count: int) -> Array:
    if step is None or isinstance(step, str):
        raise InputError(f"step is {step!r}: give a number, one number per update, or a function of t = 1, 2, ...")
    steps = as_numbers([step(t) for t in range(1, count + 1)] if callable(step) else step, "step")
    if steps.ndim == 0:
        return np.full(count, positive("step", float(steps)))
    if steps.ndim > 1:
        raise InputError(f"step has shape {steps.shape}: give one number per update, in a flat list")
    if steps.shape != (count,):
        lacking = f"step {len(steps)} is missing" if len(steps) < count else f"step {count} has no update"
        raise InputError(f"there are {len(steps)} steps for {count} updates, so {lacking}: give one per update")
    if len(bad := np.flatnonzero(~(np.isfinite(steps) & (steps >= 0)))):
        raise InputError(f"step {bad[0]} is {steps[bad[0]]}: give a finite number that is not negative")
    return steps


def _checked_batches(batches: Any, count: int, data: Dataset) -> list[Array]:
    if not np.iterable(batches):
        raise InputError(f"batches is {batches!r}: give the rows of each update, not their number")
    given = list(batches)
    if len(given) != count:
        lacking = f"batch {len(given)} is missing" if len(given) < count else f"batch {count} has no update"
        raise InputError(f"there are {len(given)} batches for {count} updates, so {lacking}: give one per update")
    checked = [as_row_numbers(batch, data.rows.n, f"batch {t}", data.index) for t, batch in enumerate(given)]
    if (empty := next((index for index, rows in enumerate(checked) if not len(rows)), None)) is not None:
        raise InputError(f"batch {empty} has no rows: give at least one")
    return checked
