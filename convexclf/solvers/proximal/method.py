"""Each step minimises the loss's quadratic model plus the penalty, on a working set of columns (Lee, Sun and Saunders).

The set holds the columns that have a weight and those that most want one, so it can at most double in a step.
"""

from typing import Any

import numpy as np
from scipy import sparse

from convexclf import progress
from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array, Matrix, matrices
from convexclf.rows.matrices import per_row
from convexclf.solvers.active_set.weight_pieces import l1_bounds
from convexclf.solvers.newton.line import Line
from convexclf.solvers.newton.route import first_point
from convexclf.solvers.proximal import loops, models

MOST_STEPS = 300
FEWEST_ADDED = 50
DAMPING = 1e-13  # Of a column's greatest curvature, so that a flat direction gives a long step and no failure.
SETTLED = 1e-24  # The decrement beside the objective's size.
NEARLY = 1e-14  # Below this, a decrement that has stopped falling is noise.


class ProximalNewton:
    """Its arrays have a line for each of the design's columns, and an entry for each score of a row."""

    def __init__(self, problem: Problem, design: Design, budget: Budget) -> None:
        self.problem = problem
        self.design = design
        self.budget = budget
        self.is_slow = False
        """Whether iterating on the model has cost more than its Hessian would."""
        self.whole = None
        if design.rows.is_sparse:
            self.whole = _by_columns(design.rows.whole(), design.scale, design.has_intercept)
        self.ridge = design.ridge[:, None]
        self.low, self.high = _box(problem, design)
        self.theta = np.clip(first_point(problem, design).reshape(design.width, -1), self.low, self.high)
        self.margins = design.margins_with_offset(self._shaped(self.theta))

    def optimum(self) -> Candidate:
        problem = self.problem
        alpha = problem.dual_weights(self.margins)
        share = 1.0
        for _ in range(MOST_STEPS):
            l1 = np.append(l1_bounds(problem, self.design, alpha) / self.design.scale, 0.0)[: self.design.width, None]
            slope = self.ridge * self.theta - self.design.combine(alpha).reshape(self.theta.shape)
            size = float(np.abs(problem.loss_function.dual_sizes(alpha, problem.cost)).sum())
            step, change = self._step(slope, l1, min(0.1, max(share**0.25, 1e-4)), 1e-8 * SETTLED * size)

            moved = np.where(step == self.low - self.theta, self.low, np.minimum(self.theta + step, self.high))
            of_l1 = float(
                np.sum(l1 * np.where(moved * self.theta > 0, np.sign(moved) * step, abs(moved) - abs(self.theta)))
            )
            decrement = -float(np.vdot(slope, step)) - of_l1
            previous = share
            share = abs(decrement) / size
            progress.report_gap(share / 2)
            if share <= SETTLED or NEARLY >= share > previous / 2:
                # The multipliers take the last step too, even where it is too short to change θ.
                alpha = alpha - per_row(problem.cost, alpha) * problem.loss_function.hessians(self.margins).times(
                    change
                )
                return self._candidate(moved, alpha, l1)

            of_ridge = self.ridge * step
            penalty = (float(np.vdot(of_ridge, self.theta)) + of_l1, float(np.vdot(of_ridge, step)))
            line = Line(problem.dual_weights, self.margins, change, *penalty, longest=1.0)
            length = line.search(decrement)[0] if share > NEARLY else 1.0
            self.theta = moved if length == 1 else self.theta + length * step
            self.margins = self.margins + length * change
            alpha = problem.dual_weights(self.margins)
        raise Stuck("the proximal Newton method did not converge")

    def _step(self, slope: Array, l1: Array, accuracy: float, enough: float) -> tuple[Array, Array]:
        """And its change in the margins."""
        problem = self.problem
        design = self.design
        chosen = self._working_set(slope, l1)
        if not len(chosen):  # There is no intercept, and no weight wants to leave zero.
            return np.zeros_like(self.theta), np.zeros_like(self.margins)
        A = self._columns(chosen)
        ridge = self.ridge + DAMPING * problem.cost.mean() * np.maximum(design.norms[:, None], 1) ** 2
        parts = (self.theta, slope, ridge, l1, self.low, self.high)
        ones = np.ones(self.theta.shape[1])
        model = loops.Model(*((each[chosen] * ones).ravel() for each in parts))
        by_row = problem.loss_function.hessians(self.margins)
        self.budget.spend(4 * design.entries * len(ones))

        own = np.zeros(len(model.theta))
        direct_work = models.direct_work(A, len(ones))
        if not self.is_slow or direct_work == np.inf:
            own, is_done = models.by_iteration(
                A, by_row, problem.cost, model, accuracy, enough, direct_work, self.budget
            )
            self.is_slow = not is_done
        if self.is_slow and direct_work < np.inf:
            self.budget.spend(direct_work)
            own = models.directly(A, by_row, problem.cost, model, own)
        step = np.zeros_like(self.theta)
        step[chosen] = own.reshape(len(chosen), -1)
        change = self._shaped(A @ step[chosen])
        return step, change * per_row(design.signs, change)

    def _working_set(self, slope: Array, l1: Array) -> Array:
        is_held = (self.theta != 0).any(axis=1) | (l1[:, 0] == 0)
        pushes = np.maximum((-slope - l1) * (self.high > 0), (slope - l1) * (self.low < 0)).max(axis=1)
        wanting = np.flatnonzero((pushes > 0) & ~is_held)
        worst_first = wanting[np.argsort(-pushes[wanting] / self.design.norms[wanting])]
        is_held[worst_first[: max(FEWEST_ADDED, np.count_nonzero(is_held))]] = True
        return np.flatnonzero(is_held)

    def _columns(self, chosen: Array) -> Any:
        """Of the design, without the rows' signs."""
        design = self.design
        if self.whole is not None:
            return self.whole[:, chosen]
        features = chosen[chosen < design.rows.d]
        X = matrices.rescale(design.rows.columns(features), by_column=1 / design.scale[features])
        return matrices.with_ones(X) if design.has_intercept else X

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.problem.is_binary else values

    def _candidate(self, theta: Array, alpha: Array, l1: Array) -> Candidate:
        """A bound's multiplier is what the penalty leaves of the slope in its weight."""
        design = self.design
        w, b = self.problem.normalise(*design.to_user(self._shaped(theta)))
        if (given := self.problem.constraints) is None:
            return Candidate(w, b, alpha)
        slope = self.ridge * theta - design.combine(alpha).reshape(theta.shape)
        left = np.where(theta == 0, slope - np.clip(slope, -l1, l1), slope + l1 * np.sign(theta))
        left = (left[: design.rows.d].T * design.scale).ravel()
        w, b = given.clip(w, b)
        weights = given.matrix.indices
        prices = np.clip(left[weights] / given.matrix.data, given.low, given.high) * given.is_active(w, b)
        bearing = np.flatnonzero(prices)
        firsts = bearing[np.unique(weights[bearing], return_index=True)[1]]
        return Candidate(w, b, alpha, np.bincount(firsts, prices[firsts], len(prices)))


def _by_columns(X: Matrix, scale: Array, has_intercept: bool) -> sparse.csc_array:
    A = sparse.csc_array(matrices.rescale(X, by_column=1 / scale))
    return sparse.hstack([A, sparse.csc_array(np.ones((A.shape[0], 1)))], format="csc") if has_intercept else A


def _box(problem: Problem, design: Design) -> tuple[Array, Array]:
    low, high = (np.full((design.width, problem.scores_per_row), end) for end in (-np.inf, np.inf))
    if problem.constraints is not None:
        for own, ends in zip((low, high), problem.constraints.box() or (), strict=True):
            own[: design.rows.d] = (ends[:-1].reshape(problem.scores_per_row, -1) * design.scale).T
    return low, high
