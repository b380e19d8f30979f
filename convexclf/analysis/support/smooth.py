"""A smooth binary loss's optimum without each of many rows, all found together in products of matrices.

Each row's Newton steps use the optimum's Hessian less that row's own part, by the Sherman–Morrison formula. The first
is the usual approximate leave-one-out. A row is done once the gradient over all the other rows has vanished.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from convexclf.analysis.support.held_out import HeldOut
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.rows import Array, Matrix, matrices
from convexclf.solutions.solution import Solution
from convexclf.solvers.equations import factor
from convexclf.solvers.referee import Referee

MOST_STEPS = 25
LAST_DECREMENT = 1e-15  # Beside the objective. One more step follows.
NEXT_DECREMENT = 1e-21  # What that step is expected to leave, if it gains as the last one did.
FURTHEST = 2.0  # A row that moves any margin further has changed the Hessian too much.
MOST_LEVERAGE = 1 - 1e-6  # Beyond it, the row may be all that settles some coefficient.
MARGINS_AT_ONCE = 2**17
FEWEST_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class SmoothUpdater:
    solution: Solution
    design: Design
    A: Matrix
    theta: Array
    margins: Array
    inverse: Array

    @classmethod
    def of(cls, solution: Solution) -> SmoothUpdater | None:
        """None unless the whole objective is smooth, and its Hessian can be formed."""
        problem = solution.problem
        low, high = solution.b_interval or (0, 0)
        is_smooth = problem.is_binary and problem.has_smooth_loss and not problem.has_kinks_in_w and low == high
        if not is_smooth or problem.design.size > hessian.LARGEST:
            return None
        design = Referee(problem).identified
        theta = design.from_user(solution.w, solution.b)
        margins = design.margins(theta)
        H = hessian.matrix(design, problem.loss_function, problem.cost, margins)
        return cls(solution, design, design.matrix(), theta, margins, factor(H).on_columns(np.eye(len(H))))

    def without_each(self, rows: Array) -> Iterator[HeldOut | None]:
        """None for a row whose steps do not settle."""
        size = max(FEWEST_AT_ONCE, MARGINS_AT_ONCE // self.design.n)
        for start in range(0, len(rows), size):
            with np.errstate(all="ignore"):
                found = self._together(rows[start : start + size])
            yield from found

    def _together(self, rows: Array) -> list[HeldOut | None]:
        """Each array has a line for each of these rows."""
        problem = self.solution.problem
        own_loss = problem.loss_function.on(rows)
        own = matrices.dense(self.A[rows])
        directions = own @ self.inverse
        curvatures = problem.cost[rows] * own_loss.curvature(self.margins[rows])
        unexplained = 1 - curvatures * np.sum(own * directions, axis=1)  # One less the leverage.
        change = -directions * (problem.cost[rows] * own_loss.dual_weight(self.margins[rows]) / unexplained)[:, None]
        previous = np.zeros(len(rows))
        is_done = np.zeros(len(rows), bool)
        pending = np.flatnonzero(unexplained > 1 - MOST_LEVERAGE)
        for _ in range(MOST_STEPS):
            if not len(pending):
                break
            gradient, furthest = self._gradients(rows[pending], change[pending])
            corrections = curvatures[pending] / unexplained[pending] * np.sum(directions[pending] * gradient, axis=1)
            step = gradient @ self.inverse + corrections[:, None] * directions[pending]
            change[pending] -= step
            is_near = furthest <= FURTHEST
            share = np.sum(gradient * step, axis=1) / self.solution.objective
            is_done[pending] = (
                is_near & (share <= LAST_DECREMENT) & (share**2 <= NEXT_DECREMENT * np.fmax(previous[pending], share))
            )
            previous[pending] = share
            pending = pending[is_near & ~is_done[pending]]
        margins = self.margins[rows] + np.sum(own * change, axis=1)
        influence = np.linalg.norm(self.design.to_user(change.T)[0], axis=1)
        return [HeldOut(*pair) if done else None for done, *pair in zip(is_done, margins, influence, strict=True)]

    def _gradients(self, rows: Array, change: Array) -> tuple[Array, Array]:
        """Without each row, at its own change of θ. Then a bound on how far that moves any margin."""
        problem = self.solution.problem
        margins = change @ self.A.T
        furthest = np.maximum(margins.max(axis=1), -margins.min(axis=1))
        margins += self.margins
        alpha = problem.loss_function.dual_weight(margins)
        alpha *= problem.cost
        alpha[np.arange(len(rows)), rows] = 0
        return self.design.ridge * (self.theta + change) - alpha @ self.A, furthest
