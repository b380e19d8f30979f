"""Mehrotra's predictor-corrector method, for as long as its steps cost less than the pivots that they save.

The multipliers are y for the equations, and a price for each finite bound. A bound's room is its distance from x, and
the method follows room·price = μ down towards zero. Each step is solved roughly, by conjugate gradients.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.rows import Array
from convexclf.rows.matrices import dot
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.linear_program.guess import Guess
from convexclf.solvers.linear_program.normal_equations import NormalEquations, Solver

MOST_STEPS = 60
TO_THE_BOUNDARY = 0.99
ACCURACY = 1e-5  # Of a step's equations: the squared error that may be left, beside the gap.
ROUGHER = 10  # The same for a predictor, which only steers.
FREE = 1e-2  # The curvature of a variable with no bound, beside that of one with the usual room.
STEPS_WORTH = 2  # It stops when the pivots would cost less than so many of its last step.
# The gap, as a multiple of the first.
DIVERGED = 3  # Above this, the start was too small.
TELLING = 0.1  # Below this, a point says something of the basis.
FACTORED = 5e-3  # Below this, a factor helps.
NEAR = 1e-6  # Below this, the variables that are still in doubt are ties.
LAST = 1e-10


class Point(NamedTuple):
    x: Array
    room: Array
    y: Array
    prices: Array

    @property
    def gap(self) -> float:
        return dot(self.room, self.prices)

    def towards(self, step: Point, share: float) -> Point:
        """x and the multipliers each take the whole step, or this share of their way to the boundary."""
        primal = share / np.max(-step.room / self.room, initial=share)
        dual = share / np.max(-step.prices / self.prices, initial=share)
        lengths = (primal, primal, dual, dual)
        return Point(*(old + length * change for old, length, change in zip(self, lengths, step, strict=True)))


class InteriorPoint:
    def __init__(self, program: Dual, budget: Budget, *, to_the_end: bool = False) -> None:
        """Going `to_the_end` leaves as many multipliers strictly inside their bounds as any optimum has."""
        self.to_the_end = to_the_end
        self.program = program
        self.budget = budget
        self.equations = NormalEquations(program.A, budget)
        self.can_move = program.low < program.high
        lower, upper = (np.flatnonzero(np.isfinite(end) & self.can_move) for end in (program.low, program.high))
        self.bounded = np.append(lower, upper)
        """Each finite bound's variable."""
        self.sides = np.append(np.ones(len(lower)), -np.ones(len(upper)))
        self.ends = np.append(program.low[lower], program.high[upper])

    def guess(self) -> Guess:
        """The limits usually set the size of α. Where bounds on w lift those, it grows to its cap."""
        cap = float(self.program.problem.cost.max())
        for size, most_growth in ((self.program.unit, DIVERGED), (cap, np.inf)):
            if (guess := self._guess_from(self._start(size), most_growth)) is not None:
                return guess
        raise Stuck("the interior-point method diverged")

    def _guess_from(self, here: Point, most_growth: float) -> Guess | None:
        first_gap = here.gap
        weights = self._weights(here)
        inside = len(here.y)
        for _ in range(MOST_STEPS):
            spent = self.budget.spent
            solve = self.equations.solver(weights, is_early=here.gap > FACTORED * first_gap)
            here, inside = self._next(here, weights, solve)
            weights = self._weights(here)
            if not here.gap < most_growth * first_gap:
                return None
            if here.gap < (LAST if self.to_the_end else NEAR) * first_gap:
                break
            work = self.budget.spent - spent
            if here.gap < TELLING * first_gap and not self.to_the_end:
                guess = self._guess_at(here, weights, inside)
                if guess.work_of_pivots < STEPS_WORTH * work:
                    return guess
        return self._guess_at(here, weights, inside)

    def _guess_at(self, here: Point, weights: Array, inside: int) -> Guess:
        rates = self.equations.leverage_rates(weights)
        return Guess(here.x, self._summed(here.prices), weights, rates, len(here.y), inside)

    def _start(self, size: float) -> Point:
        """Each slack variable at zero, and any other as near to it as leaves room of this size."""
        program = self.program
        margin = np.minimum((program.high - program.low) / 2, size)
        x = np.clip(0.0, program.low + margin, program.high - margin)
        room = self.sides * (x[self.bounded] - self.ends)
        return Point(x, room, np.zeros(len(program.slacks)), np.delete(margin, program.slacks).mean() / 2 / room)

    def _summed(self, of_bounds: Array) -> Array:
        return np.bincount(self.bounded, of_bounds, len(self.program.costs))

    def _weights(self, here: Point) -> Array:
        """The inverse of the barrier's curvature, for each variable."""
        curvature = self._summed(here.prices / here.room)
        curvature[curvature == 0] = FREE * here.gap / len(here.room) / self.program.unit**2
        return np.asarray(self.can_move / curvature)

    def _next(self, here: Point, weights: Array, solve: Solver) -> tuple[Point, int]:
        """The next point, and how many variables the predictor takes to no bound."""
        step_to = partial(self._step, here, weights, solve)
        predictor = step_to(0.0, np.zeros(len(here.y)), ROUGHER * ACCURACY * here.gap)
        centring = (here.towards(predictor, 1.0).gap / here.gap) ** 2
        targets = centring * here.gap / len(here.room) - predictor.room * predictor.prices
        step = step_to(targets, predictor.y, ACCURACY * here.gap)
        is_held = predictor.prices / here.prices > predictor.room / here.room
        is_inside = self.can_move & (self._summed(is_held) == 0)
        return here.towards(step, TO_THE_BOUNDARY), int(is_inside.sum())

    def _step(
        self, here: Point, weights: Array, solve: Solver, targets: Array | float, start: Array, floor: float
    ) -> Point:
        """Newton's step to feasibility and to room·price = target, from a start for its y."""
        reduced_costs = self.program.costs - (here.y + start) @ self.program.A
        slope = reduced_costs - self._summed(self.sides * targets / here.room)
        y = solve(self.program.A @ (weights * slope - here.x), floor)
        x = weights * (y @ self.program.A - slope)
        room = self.sides * x[self.bounded]
        return Point(x, room, start + y, (targets - here.prices * room) / here.room - here.prices)
