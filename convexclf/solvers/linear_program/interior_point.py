"""Mehrotra's predictor-corrector method, ended by a projection onto the optimal face (Mehrotra and Ye).

The multipliers are y for the equations, and a price for each finite bound. A bound's room is its distance from x, and
the method follows room·price = μ down to zero.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.rows import Array
from convexclf.rows.matrices import dot
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.linear_program.normal_equations import NormalEquations, inverse_gram
from convexclf.solvers.linear_program.vertex import at_a_vertex, null_space

MOST_STEPS = 80
TO_THE_BOUNDARY = 0.99
ACCURACY = 1e-6  # Of a step's equations: the squared error that may be left, beside the gap.
ROUGHER = 10  # The same for a predictor, which only steers.
FREE = 1e-6  # A variable with no bound is priced as if it had one this much further away, squared, than is usual.
# Shares of the first gap, below which a factor helps, the optimal face may show, float32 is too rough, and steps end.
FACTORED = 5e-3
NEAR = 1e-5
DOUBLE = 1e-6
LAST = 1e-14
DECIDED = 0.3  # By this much more of itself, the predictor takes either a bound's room or its price to zero.
MOST_UNDECIDED = 3
MOST_FACES = 5
REFINEMENTS = 3
FEASIBLE = 1e-9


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


class OnFace(NamedTuple):
    x: Array
    y: Array
    is_free: Array
    ray: Array
    """If no x on the face meets the equations, a direction in which y gains."""
    open_directions: Callable[[], Array]
    """Those in which y can move without changing a free variable's reduced cost."""


class InteriorPoint:
    def __init__(self, program: Dual, budget: Budget) -> None:
        self.program = program
        self.budget = budget
        self.equations = NormalEquations(program.A, program.is_slack, budget)
        lower, upper = (np.flatnonzero(np.isfinite(end)) for end in (program.low, program.high))
        self.bounded = np.append(lower, upper)
        """Each finite bound's variable."""
        self.sides = np.append(np.ones(len(lower)), -np.ones(len(upper)))
        self.ends = np.append(program.low[lower], program.high[upper])

    def optimum(self) -> tuple[Array, Array] | None:
        """x and y, or None if no optimal face was found."""
        here = self._start()
        first_gap = here.gap
        is_unbounded = self._summed(np.ones(len(self.ends))) == 0
        for _ in range(MOST_STEPS):
            mu = here.gap / len(here.room)
            weights = 1 / (self._summed(here.prices / here.room) + is_unbounded * FREE * mu / self.program.unit**2)
            share = here.gap / first_gap
            self.equations.prepare(weights, np.float32 if share > DOUBLE else np.float64, is_early=share > FACTORED)
            predictor = self._step(here, 0.0, np.zeros(len(here.y)), ROUGHER * ACCURACY * here.gap)
            leaning = predictor.prices / here.prices - predictor.room / here.room
            is_decided = share < NEAR and np.count_nonzero(np.abs(leaning) < DECIDED) <= MOST_UNDECIDED
            if is_decided and (optimum := self._crossed_over(here, leaning > 0)):
                return optimum
            if not share > LAST:
                break
            centring = (here.towards(predictor, 1.0).gap / here.gap) ** 2
            targets = centring * mu - predictor.room * predictor.prices
            here = here.towards(self._step(here, targets, predictor.y, ACCURACY * here.gap), TO_THE_BOUNDARY)
        return None

    def _start(self) -> Point:
        """Each slack variable at zero, and any other as near to it as leaves room of the usual size."""
        program = self.program
        margin = np.minimum((program.high - program.low) / 2, program.unit)
        x = np.clip(0.0, program.low + margin, program.high - margin)
        room = self.sides * (x[self.bounded] - self.ends)
        return Point(x, room, np.zeros(program.A.shape[0]), margin[~program.is_slack].mean() / 2 / room)

    def _summed(self, of_bounds: Array) -> Array:
        return np.bincount(self.bounded, of_bounds, len(self.program.costs))

    def _reduced_costs(self, y: Array) -> Array:
        return np.asarray(self.program.costs - self.equations.transposed @ y)

    def _step(self, here: Point, targets: Array | float, guess: Array, floor: float) -> Point:
        """Newton's step to feasibility and to room·price = target, from a guess at its y."""
        equations = self.equations
        slope = self._reduced_costs(here.y + guess) - self._summed(self.sides * targets / here.room)
        y = equations.solve(equations.A @ (equations.weights * slope - here.x), floor)
        x = equations.weights * (equations.transposed @ y - slope)
        room = self.sides * x[self.bounded]
        return Point(x, room, guess + y, (targets - here.prices * room) / here.room - here.prices)

    def _crossed_over(self, here: Point, is_held: Array) -> tuple[Array, Array] | None:
        """The optimum on the face where these bounds hold, or on one that differs from it in a few of them."""
        program = self.program
        for _ in range(MOST_FACES):
            x, y, is_free, ray, open_directions = self._on_face(here, is_held)
            reduced = self._reduced_costs(y)
            room = self.sides * (x[self.bounded] - self.ends) / program.unit
            prices = self.sides * reduced[self.bounded]
            is_wrong = np.where(is_held, prices, room) < -FEASIBLE
            if np.abs(program.A @ x).max() > FEASIBLE * program.unit:  # Too many hold: y moves until one lets go.
                falls = self.sides * (self.equations.transposed @ -ray)[self.bounded] * is_held
                is_wrong[np.argmax(falls / here.prices)] = True
            elif np.abs(reduced[is_free]).max(initial=0) > FEASIBLE:  # Too few: x moves until it meets one.
                falls = self.sides * (np.sqrt(self.equations.weights) * reduced * is_free)[self.bounded]
                is_wrong[np.argmax(falls / here.room)] = True
            elif not is_wrong.any():
                normals = self.equations.transposed[self.bounded[is_held]] * self.sides[is_held, None]
                y = at_a_vertex(y, open_directions(), sparse.csr_array(normals), prices[is_held])
                return np.clip(x, program.low, program.high), y
            if np.count_nonzero(is_wrong) > MOST_UNDECIDED:
                break
            is_held = is_held ^ is_wrong
        return None

    def _on_face(self, here: Point, is_held: Array) -> OnFace:
        """The nearest x and y at which just these bounds hold, by least squares."""
        program = self.program
        x = here.x.copy()
        x[self.bounded[is_held]] = self.ends[is_held]
        is_free = self._summed(is_held) == 0
        is_loose = is_free & program.is_slack
        is_tight = program.A @ is_loose == 0
        weights = np.sqrt(self.equations.weights) * is_free
        tight = program.A[is_tight]
        inverse = inverse_gram(tight, weights, np.float64, self.budget) if is_tight.any() else np.copy

        def nearest(change: Array) -> Array:
            """The y whose Aᵀy comes nearest to this change in the free variables' reduced costs."""
            self.budget.spend(2 * tight.nnz + tight.shape[0] ** 2)
            y = np.zeros(len(is_tight))
            y[is_tight] = inverse(tight @ (weights * change))
            return y

        y = here.y * is_tight
        ray = np.zeros(len(y))
        for _ in range(REFINEMENTS):
            ray[is_tight] = inverse(tight @ x)
            x -= weights * (self.equations.transposed @ ray)
            y += nearest(self._reduced_costs(y))
        x[is_loose] += (program.A @ x)[~is_tight]
        return OnFace(
            x, y, is_free, ray, lambda: null_space(lambda y: nearest(self.equations.transposed @ y), is_tight)
        )
