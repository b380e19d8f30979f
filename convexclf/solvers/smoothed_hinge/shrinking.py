"""The continuation on ever fewer rows: first on samples, then on all rows, then on those still near the margin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.solvers.active_set.polish import PrimalDual
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.objective import sample_sizes
from convexclf.solvers.newton.rounded import RoundedHinge
from convexclf.solvers.smoothed_hinge.band import smoothed
from convexclf.solvers.smoothed_hinge.continuation import Continuation, strength

WIDEST = 0.5
NARROWING = 4.0
LEFT_BY_A_STEP = 0.25
BAND_FOR_A_STEP = 50  # Rows per column in a sample's band, from which its Hessian can stand for the whole's.
HARD = 1e30  # The factor of the costs that stands for the hard margin.


@dataclass
class Shrinking:
    """Of the rows that are not `kept`, those `inside` the margin are in a linear term and the rest are dropped."""

    problem: Canonical
    continuation: Continuation
    factor: float
    """Of the costs. It stops short of the problem's C where the classes are separated, since C then changes nothing."""
    final: float
    kept: Array
    inside: Array
    count: int = 0
    """Of the rows in the last band."""

    @classmethod
    def from_samples(cls, problem: Canonical, budget: Budget) -> Shrinking:
        design = problem.design
        cost = problem.finite_cost
        final = min(HARD, float(problem.cost.max() / cost.max()))
        kinks = Kinks.of(problem)
        factor = min(final, 100 * strength(design, kinks) * design.width / cost.sum())
        theta = np.zeros(design.width)
        width = WIDEST
        move = np.inf
        sizes = sample_sizes(design.n, design.width)
        for size in sizes:
            sample = smoothed(design, width, cost).on_sample(problem.data, size)
            on_sample = Continuation(
                sample.design, sample.cost, theta, budget, kinks, move, sampling_error=design.width / size
            )
            factor = on_sample.raise_cost(width, factor, final)
            theta = on_sample.theta
            # The next sample's optimum differs from this one's by about this sample's standard error.
            move = 7 * np.sqrt(design.width / size) * max(1.0, np.abs(on_sample.shortfall).mean() / 2)
            if (
                size == sizes[-1]
                and factor == final
                and (step := _toward_all_rows(on_sample, design, cost)) is not None
            ):
                theta = theta + step
                move *= LEFT_BY_A_STEP
            width = min(width, max(width / 4, move / 6))
            if on_sample.is_crowded and width < on_sample.width:  # Tied rows would all be left outside the next band.
                theta = on_sample.predicted(width, factor)
            del sample, on_sample
        continuation = Continuation(design, cost, theta, budget, kinks, move, first_width=width)
        shrinking = cls(
            problem, continuation, factor, final, np.arange(design.n, dtype=np.int32), np.zeros(design.n, bool)
        )
        shrinking._run(width)
        return shrinking

    def narrow(self, *, may_drop: bool) -> float:
        """One more stage. Returns the share of the band's rows that stayed in it."""
        last = self.continuation
        before = self.count
        # Later stages move less than this one did, so rows beyond that reach can wait for the polish's check.
        within = np.flatnonzero(last.within(last.width + last.furthest / 2))
        if may_drop and self.factor == 1 and 10 * last.design.width < len(within) < len(self.kept) / 5:
            self.inside[self.kept if len(self.kept) < len(self.inside) else slice(None)] = last.shortfall > 0
            self.continuation = last.on(within)
            self.kept = self.kept[within]
        self.continuation.move = max(last.move / 2, 1.5 * last.width)
        self._run(last.width / NARROWING)
        return self.count / max(before, 1)

    def on_all_rows(self, theta: Array, alpha: Array) -> PrimalDual:
        """With every row's multiplier, from those of the kept rows."""
        last = self.continuation
        alpha = np.minimum(alpha, self.problem.cost[self.kept])
        everyone = np.where(self.inside, self.problem.cost, 0.0)
        everyone[self.kept] = alpha
        return PrimalDual(theta, everyone, last.linear + last.design.adjoint(alpha))

    def _run(self, width: float) -> None:
        self.factor = self.continuation.raise_cost(width, self.factor, self.final)
        self.count = int(np.count_nonzero(self.continuation.within(width)))
        progress.report_gap(width * self.count / len(self.inside))  # Rounding a kink costs about the band's width.


def _toward_all_rows(sample: Continuation, design: Design, cost: Array) -> Array | None:
    """A Newton step with the gradient of all the rows and the sample's Hessian, if that is good enough.

    It takes one pass, and leaves far fewer rows within reach of the band.
    """
    band = np.flatnonzero(sample.within(sample.width))
    if len(band) < BAND_FOR_A_STEP * design.width or design.rows.is_sparse:
        return None
    H = sample.design.among(band).gram(sample.cost[band] / (2 * sample.width)) + np.diag(design.ridge)
    loss = RoundedHinge.over(sample.width)
    (combination,) = design.sweep(sample.theta, lambda margins, cost: (cost * loss.dual_weight(margins),), cost)
    gradient = design.ridge * sample.theta - combination
    step = sample.kinks.step(H, gradient, sample.theta)
    return step if np.abs(sample.design.among(band).times(step)).max() < 1 else None
