"""Pivots on a working set of a hinge's rows. Every row is then checked, and those that disagree join it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.pair_design import PairDesign
from convexclf.rows import Array
from convexclf.rows.matrices import norm
from convexclf.rows.threads import by_runs
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import Infeasible, disagrees, pivot

ALL_ROWS = 20_000  # Entries of A up to which every row takes part in the pivots.
PROXIMAL = 1e-6  # The weight of a proximal term, which stands in for the curvature that a coefficient lacks.


@dataclass(frozen=True)
class Settled:
    theta: Array
    alpha: Array
    others: Array
    """The multipliers of the pieces on w."""
    chosen: Array
    """The working set, which makes the first rows of the system."""
    system: FloatKKT
    basis: list[int]
    has_summed_rows: bool
    """Whether rows outside the first working set had multipliers, whose sum carries rounding."""


@dataclass(frozen=True)
class Hinges:
    """Minimise ½ Σ ridgeⱼθⱼ² − linear·θ + Σ capᵢ·max(0, targetᵢ − aᵢ·θ), plus the pieces on w."""

    design: Design | PairDesign
    targets: Array
    caps: Array
    on_w: Pieces
    linear: Array
    linear_terms: Any = 0.0
    """The size of the terms that were summed into `linear`."""

    def settle(
        self, theta: Array, alpha: Array, others: Array, proximal: Array, budget: Budget,
        near: Array | None = None, max_pivots: int | None = None, combination: Array | None = None,
    ) -> Settled:  # fmt: skip
        """The optimum next to a guess. `proximal` holds θ near the last one, until it no longer moves.

        `combination` is Σαᵢaᵢ, if the caller has it.
        """
        design = self.design
        alpha = alpha.copy()
        chosen = self._first_rows(theta, alpha) if near is None else near
        A = design.dense_rows(chosen)
        left_out = alpha.copy()
        left_out[chosen] = 0
        linear = self.linear
        if has_summed_rows := bool(left_out.any()):
            linear = linear + (design.combine(left_out) if combination is None else combination - alpha[chosen] @ A)
        linear_terms = self.linear_terms + norm(left_out) * design.norms
        del left_out

        for _ in range(100):
            size = len(chosen)
            pieces = Pieces(A, self.targets[chosen], np.zeros(size), self.caps[chosen]) + self.on_w
            system = FloatKKT(np.diag(design.ridge + proximal), linear + proximal * theta, pieces, theta, linear_terms)
            multipliers = np.concatenate([alpha[chosen], others])
            try:
                multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget, max_pivots)
            except Infeasible as ray:
                raise Infeasible(np.bincount(chosen, ray.weights[:size], design.n)) from None
            previous = theta
            theta, multipliers = system.finish(basis, multipliers)
            alpha[chosen], others = np.split(multipliers, [size])

            if len(wrong := self._disagreeing(theta, alpha, chosen, system.tolerance[:size].max())):
                added = design.dense_rows(wrong)
                chosen = np.append(chosen, wrong)
                A = np.vstack([A, added])
                linear = linear - alpha[wrong] @ added
            elif not proximal.any() or (np.abs(theta - previous) <= system.noise + 1e-13 * np.abs(theta).max()).all():
                return Settled(theta, alpha, others, chosen, system, basis, has_summed_rows)
            else:
                proximal = proximal / 4
        raise Stuck("the active-set method did not converge on its working set of rows")

    def _first_rows(self, theta: Array, alpha: Array) -> Array:
        """The rows with a free multiplier, then those nearest the margin."""
        width = self.design.width
        used = np.flatnonzero(self.caps)
        if len(used) * width <= ALL_ROWS:
            return used
        distances = np.abs(self.targets - self.design.margins(theta))
        free = (alpha > 0) & (alpha < self.caps)
        size = min(len(used) - 1, 2 * width + min(int(free.sum()), 20 * width) + 50)
        return np.asarray(used[np.argpartition(np.where(free, -1.0, distances)[used], size)[: size + 1]])

    def _disagreeing(self, theta: Array, alpha: Array, chosen: Array, tolerance: float) -> Array:
        """Rows left out whose multiplier does not fit their position; at most as many as are in, the worst first."""
        if len(chosen) == self.design.n:
            return np.zeros(0, int)
        shortfall = self.design.margins(theta)
        np.subtract(self.targets, shortfall, out=shortfall)
        shortfall[chosen] = 0
        wrong = np.flatnonzero(
            by_runs(lambda s, a, cap: disagrees(s, a, 0, cap, tolerance), shortfall, alpha, self.caps)
        )
        return np.asarray(wrong[np.argsort(-np.abs(shortfall[wrong]))[: len(chosen)]])
