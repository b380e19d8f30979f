"""The continuation on ever fewer rows: first on samples, then on all rows, then on those still near the margin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.newton.minimise import sample_sizes
from convexclf.solvers.smoothed_hinge.band import smoothed
from convexclf.solvers.smoothed_hinge.continuation import Continuation

WIDEST = 0.5
NARROWING = 4.0
HARD = 1e30  # The factor of the costs that stands for the hard margin.


@dataclass
class Shrinking:
    """Of the rows that are not `kept`, those `inside` the margin are in a linear term and the rest are dropped."""

    problem: Problem
    continuation: Continuation
    factor: float
    """Of the costs. It stops short of the problem's C where the classes are separated, since C then changes nothing."""
    kept: Array
    inside: Array
    count: int = 0
    """Of the rows in the last band."""

    @classmethod
    def from_samples(cls, problem: Problem, design: Design, budget: Budget) -> Shrinking:
        cost = (problem.cost > 0) * 1.0 if problem.is_hard else problem.cost
        final = HARD if problem.is_hard else 1.0
        factor = min(final, 100 * design.ridge[: design.rows.d].min() * design.width / cost.sum())
        theta = np.zeros(design.width)
        width = WIDEST
        move = np.inf
        for size in sample_sizes(design.n, design.width):
            sample = smoothed(design, width, cost).on_sample(problem.data.codes, size)
            on_sample = Continuation(sample.design, sample.cost, theta, budget, move)
            factor = on_sample.raise_cost(width, factor, final)
            theta = on_sample.theta
            # The next sample's optimum differs from this one's by about this sample's standard error.
            move = 7 * np.sqrt(design.width / size) * max(1.0, np.abs(on_sample.shortfall).mean() / 2)
            width = min(width, max(width / 4, move / 6))
            del sample, on_sample
        continuation = Continuation(design, cost, theta, budget, move)
        shrinking = cls(problem, continuation, factor, np.arange(design.n, dtype=np.int32), np.zeros(design.n, bool))
        shrinking._run(width)
        return shrinking

    def narrow(self, *, may_drop: bool) -> float:
        """One more stage. Returns the share of the band's rows that stayed in it."""
        last = self.continuation
        before = self.count
        # Later stages move less than this one did, so rows beyond that reach can wait for the polish's check.
        within = np.flatnonzero(np.abs(last.shortfall) < last.width + last.furthest / 2)
        if may_drop and self.factor == 1 and 10 * last.design.width < len(within) < len(self.kept) / 5:
            self.inside[self.kept] = last.shortfall > 0
            self.continuation = last.on(within)
            self.kept = self.kept[within]
        self.continuation.move = max(last.move / 2, 1.5 * last.width)
        self._run(last.width / NARROWING)
        return self.count / max(before, 1)

    def on_all_rows(self, alpha: Array) -> Array:
        """Every row's multiplier, from those of the kept rows."""
        everyone = np.where(self.inside, self.problem.cost, 0.0)
        everyone[self.kept] = np.minimum(alpha, self.problem.cost[self.kept])
        return everyone

    def _run(self, width: float) -> None:
        self.factor = self.continuation.raise_cost(width, self.factor, HARD if self.problem.is_hard else 1.0)
        self.count = int(np.count_nonzero(np.abs(self.continuation.shortfall) < width))
