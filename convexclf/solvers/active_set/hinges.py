"""Pivots on a working set of a hinge's rows. Every row is then checked, and those that disagree join it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.pairs import Pairs
from convexclf.rows import Array
from convexclf.rows.matrices import norm
from convexclf.rows.threads import by_runs
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import Infeasible, disagrees
from convexclf.solvers.working_set import grown, worst

ALL_ROWS = 20_000  # Entries of A up to which every row takes part in the pivots.
MOST_ROUNDS = 100


@dataclass
class Hinges:
    """Minimise ½ Σ ridgeⱼθⱼ² − linear·θ + Σ capᵢ·max(0, targetᵢ − aᵢ·θ), plus the pieces on w.

    θ and the multipliers start as a guess, and `settle` moves them to the optimum.
    """

    operator: Design | Pairs
    targets: Array
    caps: Array
    on_w: Pieces
    theta: Array
    alpha: Array
    others: Array
    """The multipliers of the pieces on w."""
    linear: Array
    linear_terms: Any = 0.0
    """The size of the terms that were summed into `linear`."""
    has_summed_rows: bool = False
    """Whether rows outside the first working set had multipliers, whose sum carries rounding."""

    def settle(
        self, proximal: Array, budget: Budget,
        near: Array | None = None, max_pivots: int | None = None, combination: Array | None = None,
    ) -> tuple[FloatKKT, Array]:  # fmt: skip
        """Returns the last system, and the rows that come first in it. `combination` is Σαᵢaᵢ, if that is known.

        `proximal` holds θ near the last one, until it no longer moves.
        """
        operator = self.operator
        self.alpha = alpha = self.alpha.copy()
        chosen = self._first_rows() if near is None else near
        A = operator.dense_rows(chosen)
        left_out = alpha.copy()
        left_out[chosen] = 0
        linear = self.linear
        self.has_summed_rows = bool(left_out.any())
        if self.has_summed_rows:
            linear = linear + (operator.adjoint(left_out) if combination is None else combination - alpha[chosen] @ A)
        linear_terms = self.linear_terms + norm(left_out) * operator.norms
        del left_out

        def solve(chosen: Array) -> FloatKKT:
            nonlocal A, linear
            if len(joined := chosen[len(A) :]):
                added = operator.dense_rows(joined)
                A = np.vstack([A, added])
                linear = linear - alpha[joined] @ added
            pieces = Pieces(A, self.targets[chosen], np.zeros(len(A)), self.caps[chosen]) + self.on_w
            P = np.diag(operator.ridge + proximal)
            system = FloatKKT(P, linear + proximal * anchor, pieces, self.theta, linear_terms)
            try:
                self.theta, multipliers = system.optimum(np.append(alpha[chosen], self.others), budget, max_pivots)
            except Infeasible as ray:
                raise Infeasible(np.bincount(chosen, ray.weights[: len(A)], len(alpha))) from None
            alpha[chosen], self.others = np.split(multipliers, [len(A)])
            return system

        for _ in range(MOST_ROUNDS):
            anchor = self.theta
            system, chosen = grown(chosen, solve, self._disagreeing)
            noise = system.noise + 1e-13 * np.abs(self.theta).max()
            if not proximal.any() or (np.abs(self.theta - anchor) <= noise).all():
                return system, chosen
            proximal = proximal / 4
        raise Stuck("the active-set method did not converge on its working set of rows")

    def shortfalls(self) -> Array:
        margins = self.operator.times(self.theta).ravel()
        return np.asarray(np.subtract(self.targets, margins, out=margins))

    def _first_rows(self) -> Array:
        """The rows with a free multiplier, then those nearest the margin."""
        width = len(self.theta)
        used = np.flatnonzero(self.caps)
        if len(used) * width <= ALL_ROWS:
            return used
        free = (self.alpha > 0) & (self.alpha < self.caps)
        size = min(len(used) - 1, 2 * width + min(int(free.sum()), 20 * width) + 50)
        distances = np.abs(self.shortfalls())
        distances[free] = -1 - np.random.default_rng(0).random(np.count_nonzero(free))  # Sorted rows would span little.
        return np.asarray(used[np.argpartition(distances[used], size)[: size + 1]])

    def _disagreeing(self, system: FloatKKT, chosen: Array) -> Array:
        """Rows left out whose multiplier does not fit their position; at most as many as are in."""
        if len(chosen) == len(self.caps):
            return chosen[:0]
        tolerance = system.tolerance[: len(chosen)].max()
        shortfall = self.shortfalls()
        shortfall[chosen] = 0
        wrong = np.flatnonzero(
            by_runs(lambda s, a, cap: disagrees(s, a, 0, cap, tolerance), shortfall, self.alpha, self.caps)
        )
        return np.asarray(wrong[worst(np.abs(shortfall[wrong]), len(chosen))])
