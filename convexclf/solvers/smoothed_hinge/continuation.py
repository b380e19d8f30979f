"""The minimiser of the hinge rounded over one band after another.

A stage iterates only on rows within reach of the band. Those deep inside the margin are summed into one linear term,
and those outside are dropped. It ends by checking that choice on every row.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.rows.in_memory import DenseRows
from convexclf.solvers.smoothed_hinge.band import SmoothedHinge, smoothed

C_GROWTH = 10.0
ALL_BUT_HARD = 0.05  # With no row's dual weight above this, a greater C changes nothing.
TOLERANCE = 1e-3  # Times the band's width squared: a stage need only be good to a part of its band.


@dataclass
class Continuation:
    design: Design
    cost: Array
    theta: Array
    budget: Budget
    move: float = np.inf
    """How far most margins moved in the last stage."""
    linear: Any = 0.0
    """Σ costᵢ·aᵢ over rows that are inside the margin and no longer among these."""
    width: float = 0.0
    """Of the last stage's band."""
    furthest: float = field(default=np.inf, init=False)
    """How far any margin moved in it."""
    shortfall: Array = field(init=False)

    def __post_init__(self) -> None:
        if not self.theta.any():  # At zero no row is in the band. One that holds them all gives a least-squares start.
            weak = self.cost / self.cost.sum() * self.design.width * 100 * self.design.ridge[:-1].min(initial=1.0)
            start = smoothed(self.design, 2.0, np.minimum(weak, self.cost.max()))
            self.theta = start.minimise(self.theta, self.budget, steps=1) / 2
        self.shortfall = 1 - self.design.margins(self.theta)
        self._inside = np.zeros(self.design.n, bool)
        self._inside_sum = np.zeros(self.design.width)

    def on(self, chosen: Array) -> "Continuation":
        """The stages to come, on the chosen rows alone."""
        inside = self.shortfall > 0
        inside[chosen] = False
        linear = self.linear_term(inside)
        return Continuation(
            self.design.on(chosen), self.cost[chosen], self.theta, self.budget, self.move, linear, self.width
        )

    def linear_term(self, inside: Array) -> Array:
        """Σ costᵢ·aᵢ over the given rows, updated from the last call's."""
        changed = np.flatnonzero(inside != self._inside)
        if 10 * len(changed) > self.design.n:
            self._inside_sum = self.design.combine(self.cost * inside)
        elif len(changed):
            signed = np.where(inside[changed], 1, -1) * self.cost[changed]
            self._inside_sum = self._inside_sum + self.design.on(changed).combine(signed)
        self._inside = inside
        return np.asarray(self._inside_sum + self.linear)

    def multipliers(self) -> Array:
        """The rows' costs times their dual weights at the last stage's minimiser."""
        return np.asarray(self.cost * SmoothedHinge(self.width).dual_weight(1 - self.shortfall))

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
        tolerance = TOLERANCE * width**2
        theta = self._predicted(width, factor) if width < self.width else self.theta
        near = np.abs(start) < max(width + self.move, self.width)
        while True:
            chosen = np.flatnonzero(near)
            if not design.width < len(chosen) < design.n / 3:
                whole = smoothed(design, width, factor * self.cost, factor * self.linear)
                theta = whole.minimise(theta, self.budget, tolerance=tolerance)
                shortfall = 1 - design.margins(theta)
                break
            inside = (start > 0) & ~near
            linear = factor * self.linear_term(inside)
            reduced = smoothed(_for_many_products(design.on(chosen)), width, factor * self.cost[chosen], linear)
            found = reduced.minimise(theta, self.budget, tolerance=tolerance, steps=100)
            del reduced  # Its copy of the rows is the largest thing held.
            shortfall = 1 - design.margins(found)
            wrong = np.flatnonzero(~near & ((inside & (shortfall < width)) | (~inside & (shortfall > -width))))
            if len(wrong) > len(chosen):  # The reduced problem ran away: widen the reach and start again.
                near |= np.abs(start) <= np.partition(np.abs(start), 2 * len(chosen))[2 * len(chosen)]
                continue
            near[wrong] = True
            theta = found
            if not len(wrong):
                break
        moves = np.abs(shortfall - start)
        probe = np.sort(moves[:: 1 + design.n // 2048])
        self.move = float(probe[9 * len(probe) // 10])
        self.furthest = float(moves.max())
        self.theta = theta
        self.shortfall = shortfall
        self.width = width

    def _predicted(self, width: float, factor: float) -> Array:
        """The minimiser for a narrower band if the same rows stay in it, as they do once the split has settled."""
        band = np.flatnonzero(np.abs(self.shortfall) < self.width)
        if not 0 < len(band) <= 20 * self.design.width:
            return self.theta
        design = self.design.on(band)
        cost = factor * self.cost[band]
        right_side = design.combine(cost * self.shortfall[band] * (1 / width - 1 / self.width) / 2)
        return np.asarray(
            self.theta + hessian.factor(design.gram(cost / (2 * width)) + np.diag(design.ridge))(right_side)
        )


def _for_many_products(design: Design) -> Design:
    """A few sparse rows made dense, because every sparse operation has a large fixed cost."""
    rows = design.rows
    if rows.is_sparse and rows.n * rows.d <= 2 * DenseRows.block_entries:
        return replace(design, rows=DenseRows(matrices.dense(rows.block(slice(None)))))
    return design
