"""Each step minimises the loss's quadratic model plus the penalty, on a working set of columns (Lee, Sun and Saunders).

The set holds the columns that have a weight and those that most want one, so it can at most double in a step.
"""

from typing import Any

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.rows import Array, Matrix, matrices
from convexclf.rows.matrices import per_row
from convexclf.solvers.active_set.weight_pieces import l1_bounds
from convexclf.solvers.newton.minimise import Model, Step, minimise
from convexclf.solvers.newton.objective import Objective, Point
from convexclf.solvers.proximal import loops, models
from convexclf.solvers.smooth_loss import first_point
from convexclf.solvers.working_set import worst

MOST_STEPS = 300
FEWEST_ADDED = 50
DAMPING = 1e-13  # Of a column's greatest curvature, so that a flat direction gives a long step and no failure.
SETTLED = 1e-24  # The decrement beside the objective's size.


class Coordinatewise(Model):
    """Its arrays have a line for each of the design's columns, and an entry for each score of a row."""

    def __init__(self, problem: Canonical) -> None:
        self.problem = problem
        self.design = design = problem.design
        self.is_slow = False
        """Whether iterating on the model has cost more than its Hessian would."""
        self.whole = (
            _by_columns(design.rows.whole(), design.scale, design.has_intercept) if design.rows.is_sparse else None
        )
        self.ridge = self._by_column(design.ridge)
        self.l1 = np.zeros((design.width, 1))
        self.low, self.high = _box(problem, design)

    def optimum(self, budget: Budget, nearby: Candidate | None = None) -> Candidate:
        problem = self.problem
        objective = Objective(self.design, problem.loss_function, problem.cost)
        start = first_point(problem) if nearby is None else self.design.from_user(nearby.w, nearby.b)
        start = np.clip(start, self.low.ravel(), self.high.ravel())
        reached = minimise(objective, start, self, budget, tolerance=SETTLED, steps=MOST_STEPS)
        if reached.last is None:
            raise Stuck("the proximal Newton method did not converge")
        return self._candidate(
            self._moved(*map(self._by_column, (reached.here.theta, reached.last.theta))), reached.alpha
        )

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step:
        design = self.design
        theta, slope = map(self._by_column, (here.theta, here.gradient))
        self.l1[: design.rows.d, 0] = l1_bounds(self.problem, here.alpha) / design.scale
        step = np.zeros_like(theta)
        if not len(chosen := self._working_set(theta, slope)):  # There is no b, and no weight wants to leave zero.
            return Step(step.ravel(), 0.0)
        A = self._columns(chosen)
        ridge = self.ridge + DAMPING * self.problem.cost.mean() * np.maximum(design.norms[:, None], 1) ** 2
        parts = np.broadcast_arrays(*(each[chosen] for each in (theta, slope, ridge, self.l1, self.low, self.high)))
        model = loops.Model(*(each.flatten() for each in parts))
        accuracy = min(0.1, max(share**0.25, 1e-4))
        step[chosen] = self._solved(A, model, here, accuracy, 1e-8 * SETTLED * here.size, budget).reshape(
            len(chosen), -1
        )

        moved = self._moved(theta, step)
        of_l1 = np.sum(self.l1 * np.where(moved * theta > 0, np.sign(moved) * step, abs(moved) - abs(theta)))
        change = (A @ step[chosen]).reshape(here.margins.shape)
        return Step(step.ravel(), float(of_l1), change * per_row(design.signs, change))

    def _solved(self, A: Any, model: loops.Model, here: Point, accuracy: float, enough: float, budget: Budget) -> Array:
        cost = self.problem.cost
        by_row = self.problem.loss_function.hessians(here.margins)
        budget.spend(4 * self.design.entries * self.design.scores_per_row)
        step = np.zeros(len(model.theta))
        direct_work = models.direct_work(A, self.design.scores_per_row)
        if not self.is_slow or direct_work == np.inf:
            step, is_done = models.by_iteration(A, by_row, cost, model, accuracy, enough, direct_work, budget)
            self.is_slow = not is_done
        if self.is_slow and direct_work < np.inf:
            budget.spend(direct_work)
            step = models.directly(A, by_row, cost, model, step)
        return step

    def _moved(self, theta: Array, step: Array) -> Array:
        """A step to a bound ends exactly on it."""
        return np.select([step == self.low - theta, step == self.high - theta], [self.low, self.high], theta + step)

    def _by_column(self, values: Array) -> Array:
        return values.reshape(self.design.width, -1)

    def _working_set(self, theta: Array, slope: Array) -> Array:
        is_held = (theta != 0).any(axis=1) | (self.l1[:, 0] == 0)
        pushes = np.maximum((-slope - self.l1) * (self.high > 0), (slope - self.l1) * (self.low < 0)).max(axis=1)
        is_held[worst(np.where(is_held, 0, pushes / self.design.norms), max(FEWEST_ADDED, int(is_held.sum())))] = True
        return np.flatnonzero(is_held)

    def _columns(self, chosen: Array) -> Any:
        """Of the design, without the rows' signs."""
        design = self.design
        if self.whole is not None:
            return self.whole[:, chosen]
        features = chosen[chosen < design.rows.d]
        X = matrices.rescale(design.rows.columns(features), by_column=1 / design.scale[features])
        return matrices.with_ones(X) if design.has_intercept else X

    def _candidate(self, theta: Array, alpha: Array) -> Candidate:
        """A bound's multiplier is what the penalty leaves of the slope in its weight."""
        design = self.design
        l1 = self.l1
        w, b = self.problem.to_user(theta.ravel())
        if (given := self.problem.constraints) is None:
            return Candidate(w, b, alpha)
        slope = self.ridge * theta - design.adjoint(alpha).reshape(theta.shape)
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


def _box(problem: Canonical, design: Design) -> tuple[Array, Array]:
    low, high = (np.full((design.width, problem.scores_per_row), end) for end in (-np.inf, np.inf))
    if problem.constraints is not None:
        for side, ends in zip((low, high), problem.constraints.box() or (), strict=True):
            side[: design.rows.d] = (ends[:-1].reshape(problem.scores_per_row, -1) * design.scale).T
    return low, high
