"""The minimiser of the hinge rounded over one band after another.

A stage iterates only on rows within reach of the band. Those deep inside the margin are summed into one linear term,
and those outside are dropped. It ends by checking that choice on every row.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.rows.in_memory import DenseRows
from convexclf.rows.threads import of_runs
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import minimise
from convexclf.solvers.newton.objective import Objective
from convexclf.solvers.newton.rounded import RoundedHinge
from convexclf.solvers.smoothed_hinge.band import Band, smoothed
from convexclf.solvers.working_set import grown

C_GROWTH = 10.0
ALL_BUT_HARD = 0.05  # With no row's dual weight above this, a greater C changes nothing.
FEWEST_NEAR = 20  # Rows per column.
MOST_NEAR = 200  # Per row of the last band.
CROWDED = 0.9
NEGLIGIBLE = 2e-2
TOLERANCE = 1e-3  # Times the band's width squared: a stage need only be good to a part of its band.


@dataclass
class Continuation:
    design: Design
    cost: Array
    theta: Array
    budget: Budget
    kinks: Kinks
    move: float = np.inf
    """How far most margins moved in the last stage."""
    linear: Any = 0.0
    """Σ costᵢ·aᵢ over rows that are inside the margin and no longer among these."""
    width: float = 0.0
    """Of the last stage's band."""
    first_width: float = np.inf
    sampling_error: float = 0.0
    """For a sample, the decrement by which its minimiser misses the whole's in any case."""
    furthest: float = field(default=np.inf, init=False)
    """How far any margin moved in it."""
    shortfall: Array = field(init=False)

    def __post_init__(self) -> None:
        if not self.theta.any():  # At zero no row is in the band. One that holds them all gives a least-squares start.
            weak = self.cost / self.cost.sum() * self.design.width * 100 * strength(self.design, self.kinks)
            start = smoothed(self.design, 2.0, np.minimum(weak, self.cost.max()))
            self.theta = self._minimiser(start, self.theta, steps=1) / 2
        # One pass finds the margins and sums the rows that are too deep inside to take part in the first stage.
        depth = self.first_width + self.move

        def weigh(margins: Array, cost: Array) -> tuple[Array, list[Array]]:
            shortfall = 1 - margins
            return cost * (shortfall >= depth), [shortfall]

        self._inside_sum, parts = self.design.sweep(self.theta, weigh, self.cost)
        self.shortfall = np.concatenate(parts)
        self._inside = self.shortfall >= depth

    def on(self, chosen: Array) -> "Continuation":
        """The stages to come, on the chosen rows alone."""
        inside = self.shortfall > 0
        inside[chosen] = False
        linear = self.linear_term(inside)
        return Continuation(
            self.design.on(chosen),
            self.cost[chosen],
            self.theta,
            self.budget,
            self.kinks,
            self.move,
            linear,
            self.width,
        )

    def linear_term(self, inside: Array) -> Array:
        """Σ costᵢ·aᵢ over the given rows, updated from the last call's."""
        changed = np.flatnonzero(inside != self._inside)
        if 4 * len(changed) > self.design.n:
            self._inside_sum = self.design.adjoint(self.cost * inside)
        elif len(changed):
            signed = np.where(inside[changed], 1, -1) * self.cost[changed]
            self._inside_sum = self._inside_sum + self.design.among(changed).adjoint(signed)
        self._inside = inside
        return np.asarray(self._inside_sum + self.linear)

    def within(self, reach: float) -> Array:
        """Per row, whether it is this near the margin."""
        return np.asarray((self.shortfall < reach) & (self.shortfall > -reach))

    @property
    def is_crowded(self) -> bool:
        """Whether the band holds far more rows than spread margins would put there, so that most of them tie."""
        distances = np.abs(self.shortfall[:: 1 + self.design.n // 2048])
        return bool(
            np.count_nonzero(distances < self.width) > CROWDED * np.count_nonzero(distances < 3 * self.width) + 100
        )

    def _nearest(self, count: int) -> Array:
        distances = np.abs(self.shortfall)
        return np.asarray(distances <= np.partition(distances, count)[count])

    def multipliers(self) -> Array:
        """The rows' costs times their dual weights at the last stage's minimiser."""
        return np.asarray(self.cost * RoundedHinge.over(self.width).dual_weight(1 - self.shortfall))

    def raise_cost(self, width: float, factor: float, final: float) -> float:
        """Reach the final cost factor by steps, since a large C makes the first Newton steps short. Returns it."""
        self.minimise(width, factor)
        while factor < final and self.shortfall.max(where=self.cost > 0, initial=-1) > width * (2 * ALL_BUT_HARD - 1):
            factor = min(final, factor * C_GROWTH)
            self.minimise(width, factor)
        return factor

    def minimise(self, width: float, factor: float) -> None:
        """Minimise with the hinge smoothed over `width` and every cost multiplied by `factor`."""
        design = self.design
        start = self.shortfall
        tolerance = max(TOLERANCE * width**2, self.sampling_error)
        theta = self.predicted(width, factor) if width < self.width else self.theta
        near = self.within(max(width + self.move, self.width))
        # Separated classes have a nearly empty band and margins that move far, so the reach says little there.
        most = MOST_NEAR * max(design.width, int(np.count_nonzero(self.within(self.width)))) if self.width else design.n
        count = int(np.count_nonzero(near))
        if (wanted := min(max(count, FEWEST_NEAR * design.width), most)) != count and wanted < design.n / 30:
            near = self._nearest(wanted)

        def solve(chosen: Array) -> tuple[Array, Array]:
            """The shortfalls at the minimiser, and the rows that must join."""
            nonlocal theta
            if not design.width < len(chosen) < design.n / 3:
                theta = self._minimiser(
                    smoothed(design, width, factor * self.cost, factor * self.linear), theta, tolerance=tolerance
                )
                return _shortfalls(design, theta), chosen[:0]
            near[chosen] = True
            inside = (start > 0) & ~near
            linear = factor * self.linear_term(inside)
            reduced = smoothed(_for_many_products(design.on(chosen)), width, factor * self.cost[chosen], linear)
            minimiser = self._minimiser(reduced, theta, tolerance=tolerance, steps=100)
            del reduced  # Its copy of the rows is the largest thing held.
            shortfall = _shortfalls(design, minimiser)
            wrong = np.flatnonzero(~near & ((inside & (shortfall < width)) | (~inside & (shortfall > -width))))
            if len(wrong) > len(chosen):  # The reduced problem ran away: widen the reach and start again.
                return shortfall, np.flatnonzero(self._nearest(2 * len(chosen)) & ~near)
            theta = minimiser
            return shortfall, wrong[:0] if len(wrong) and _are_negligible(
                shortfall[wrong], shortfall[chosen], width
            ) else wrong

        (shortfall, _), _ = grown(np.flatnonzero(near), solve, lambda answer, chosen: answer[1])
        every = 1 + design.n // 2048
        probe = np.sort(np.abs(shortfall[::every] - start[::every]))
        self.move = float(probe[9 * len(probe) // 10])
        self.furthest = float(max(of_runs(lambda new, old: np.abs(new - old).max(), shortfall, start)))
        self.theta = theta
        self.shortfall = shortfall
        self.width = width

    def _minimiser(self, objective: Objective, theta: Array, **limits: Any) -> Array:
        return minimise(objective, theta, Band(self.kinks), self.budget, **limits).theta

    def predicted(self, width: float, factor: float) -> Array:
        """The minimiser for a narrower band if the same rows stay in it, as they do once the split has settled."""
        band = np.flatnonzero(self.within(self.width))
        if not (0 < len(band) <= 20 * self.design.width or self.is_crowded):
            return self.theta
        design = self.design.among(band)
        cost = factor * self.cost[band]
        right_side = design.adjoint(cost * self.shortfall[band] * (1 / width - 1 / self.width) / 2)
        H = design.gram(cost / (2 * width)) + np.diag(design.ridge)
        return np.asarray(self.theta + self.kinks.step(H, self.kinks.pull - right_side, self.theta))


def _shortfalls(design: Design, theta: Array) -> Array:
    margins = design.times(theta)
    return np.asarray(np.subtract(1, margins, out=margins))


def _are_negligible(wrong: Array, chosen: Array, width: float) -> bool:
    """A few rows that only just entered a crowded band can wait for the next stage."""
    return bool(np.abs(wrong).max() < width and len(wrong) < NEGLIGIBLE * np.count_nonzero(np.abs(chosen) < width))


def strength(design: Design, kinks: Kinks) -> float:
    """The weakest penalty's slope at a weight of the usual size."""
    return float((design.ridge + kinks.l1)[: design.rows.d].min())


def _for_many_products(design: Design) -> Design:
    """A few sparse rows made dense, because every sparse operation has a large fixed cost."""
    rows = design.rows
    if rows.is_sparse and rows.n * rows.d <= DenseRows.block_entries:
        return replace(design, rows=DenseRows(matrices.dense(rows.whole())))
    return design
