"""One stage of the method of multipliers: Newton's method on the objective with every kink rounded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.rows import EPS, Array, matrices
from convexclf.rows.matrices import per_row
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.lagrangian.equations import Equations
from convexclf.solvers.lagrangian.row_terms import RowTerm
from convexclf.solvers.newton.line import Line
from convexclf.solvers.newton.minimise import LINE_SEARCH_WORK

MOST_STEPS = 50
ACCURACY = 1e-2  # The share of what a stage adds to the dual objective that its own error may be.


@dataclass(frozen=True)
class Stage:
    """The kinks of the rows are rounded about `alpha` by `sigma`, and those on w about `others` by `sigma_on_w`."""

    rows: RowTerm
    alpha: Array
    sigma: Array
    on_w: WeightPieces
    others: Array
    sigma_on_w: Array
    anchor: Array
    proximal: Array
    """Per coefficient, the weight of its squared distance from the `anchor`."""
    linear: Any = 0.0
    """Σαᵢaᵢ over rows that are left out."""

    def on(self, chosen: Array) -> Stage:
        """With the other rows' multipliers held where they are."""
        held = self.alpha.copy()
        held[chosen] = 0
        linear = self.rows.combine(held)
        return replace(
            self, rows=self.rows.on(chosen), alpha=self.alpha[chosen], sigma=self.sigma[chosen], linear=linear
        )

    def of_pieces(self, values: Array) -> Array:
        """The multipliers of the pieces on w, from their values."""
        on_w = self.on_w
        return np.asarray(np.clip(self.others + self.sigma_on_w * (on_w.targets - values), on_w.low, on_w.high))

    def minimise(self, theta: Array, equations: Equations, budget: Budget) -> tuple[Array, Array, Array]:
        """The minimiser, and the multipliers there of the rows and of the pieces."""
        rows = self.rows
        A = self.on_w.A
        curvatures = rows.coordinates.ridge + self.proximal
        values = np.append(rows.margins(theta), A @ theta)
        alpha, others = self._split(self._multipliers(values))
        previous = np.inf
        for _ in range(MOST_STEPS):
            budget.spend((2 * rows.design.entries / len(alpha) + LINE_SEARCH_WORK) * alpha.size)
            of_penalty = curvatures * theta - self.proximal * self.anchor - self.linear
            gradient = of_penalty - rows.combine(alpha) - others @ A
            is_free = (others > self.on_w.low) & (others < self.on_w.high)
            of_pieces = sparse.csr_array(A.T @ matrices.rescale(A, self.sigma_on_w * is_free)) if len(others) else None
            curved = rows.curved(self._split(values)[0], alpha, self.sigma)
            step = equations.solve(curved, curvatures, of_pieces, gradient, budget)
            if not 0 < (decrement := -float(gradient @ step)) < np.inf:
                break

            change = np.append(rows.change(step), A @ step)
            line = Line(self._multipliers, values, change, float(of_penalty @ step), float(curvatures @ step**2))
            is_noise = decrement <= EPS * (np.abs(alpha).sum() + curvatures @ theta**2)
            length, both = (1.0, self._multipliers(values + change)) if is_noise else line.search(decrement)
            theta = theta + length * step
            values = values + length * change
            alpha, others = self._split(both)
            if decrement <= ACCURACY * self._gain(alpha, others) or (is_noise and decrement > previous / 4):
                break
            previous = decrement
        return theta, alpha, others

    def _split(self, both: Array) -> tuple[Array, Array]:
        """The line search takes the rows and then the pieces as one vector."""
        return both[: self.alpha.size].reshape(self.alpha.shape), both[self.alpha.size :]

    def _multipliers(self, values: Array) -> Array:
        margins, on_w = self._split(values)
        return np.append(self.rows.multipliers(margins, self.alpha, self.sigma), self.of_pieces(on_w))

    def _gain(self, alpha: Array, others: Array) -> float:
        """About what the stage adds to the dual objective."""
        gain = float(np.sum((others - self.others) ** 2 / self.sigma_on_w))
        if self.rows.loss.is_piecewise_linear:
            gain += float(np.sum((alpha - self.alpha) ** 2 / per_row(np.where(self.sigma > 0, self.sigma, 1.0), alpha)))
        return gain
