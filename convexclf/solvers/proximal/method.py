"""Each step minimises the loss's quadratic model plus the penalty, on a working set of columns (Lee, Sun and Saunders).

The set holds the columns that have a weight and those that most want one, so it can at most double in a step. Once
few want to join, the other columns of a dense X are left alone until the set's own optimum has been found.
"""

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.active_set.weight_pieces import l1_bounds
from convexclf.solvers.newton.minimise import Model, Step, minimise
from convexclf.solvers.newton.objective import Objective, Point
from convexclf.solvers.proximal import loops, models
from convexclf.solvers.proximal.columns import Columns
from convexclf.solvers.proximal.products import Products
from convexclf.solvers.smooth_loss import first_point
from convexclf.solvers.working_set import worst

MOST_STEPS = 300
FEWEST_ADDED = 50
STEADY = 0.5  # The set is steady once those that want to join are less than this share of those with a weight.
SPARE = 15  # A steady set takes one and a half times the columns that want to join, and this many more.
DAMPING = 1e-13  # Of a column's greatest curvature, so that a flat direction gives a long step and no failure.
LARGE = 500_000  # Entries of a dense X, from which a pass over all its columns is worth saving.
SETTLED = 1e-24  # The decrement beside the objective's size.


class Coordinatewise(Model):
    """Its arrays have a line for each of the design's columns, and an entry for each score of a row."""

    def __init__(self, problem: Canonical, columns: Columns, with_a_factor: float) -> None:
        self.problem = problem
        self.design = design = problem.design
        self.columns = columns
        self.with_a_factor = with_a_factor
        """The tolerance for steps that a factor of the Hessian has preconditioned."""
        self.is_slow = False
        """Whether iterating on the model has cost more than its Hessian would."""
        self.ridge = self._by_column(design.ridge)
        self.l1 = np.zeros((design.width, 1))
        self.low, self.high = _box(problem, design)
        self.is_steady = False
        """Whether the working set stays as it is."""

    @property
    def products(self) -> Products | None:
        products = self.columns.products
        return products if products and products.are_quicker(self.design.scores_per_row) else None

    def optimum(self, budget: Budget, nearby: Candidate | None = None) -> Candidate:
        problem = self.problem
        design = self.design
        C = problem.C or 1.0
        objective = Objective(design, problem.loss_function, problem.cost)
        theta = first_point(problem) if nearby is None else design.from_user(nearby.w, nearby.b)
        theta = self._by_column(np.clip(theta, self.low.ravel(), self.high.ravel()))
        if self.columns.pull is not None:
            self.l1[: design.rows.d, 0] = problem.penalty_function.l1[:-1] / design.scale
            self._choose(theta, self.ridge * theta - C * self.columns.pull)
        for _ in range(MOST_STEPS):
            reached = minimise(objective, theta.ravel(), self, budget, tolerance=SETTLED, steps=MOST_STEPS)
            if reached.last is None:
                break
            theta = _moved(
                self._by_column(reached.here.theta), self._by_column(reached.last.theta), self.low, self.high
            )
            alpha = reached.alpha
            if not self.is_steady or len(self.columns.chosen) == design.width:
                return self._candidate(theta, alpha)
            for pull, doubt in self.columns.pulls(alpha):
                self.columns.pull = pull / C
                if not (np.delete(self._pushes(-pull) + doubt, self.columns.chosen) > 0).any():
                    return self._candidate(theta, alpha)
            self._choose(theta, self.ridge * theta - pull)
        raise Stuck("the proximal Newton method did not converge")

    def start(self, objective: Objective, theta: Array) -> Point:
        if not self.is_steady:
            return objective.at(theta)
        margins = self._in_margins(self._by_column(theta))
        return Point(objective, theta, (margins if self.design.offset is None else margins + self.design.offset,))

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step:
        design = self.design
        theta = self._by_column(here.theta)
        self.l1[: design.rows.d, 0] = l1_bounds(self.problem, here.alpha) / design.scale
        if self.is_steady:
            slope = self.ridge * theta
            slope[self.columns.chosen] -= self.columns.A.T @ (here.alpha.reshape(design.n, -1) * design.signs[:, None])
            here.gradient = slope.ravel()
        else:
            slope = self._by_column(here.gradient)
            self._choose(theta, slope)
        step = np.zeros_like(theta)
        if not len(chosen := self.columns.chosen):  # There is no b, and no weight wants to leave zero.
            return Step(step.ravel(), 0.0)
        ridge = self.ridge[chosen] + DAMPING * self.problem.cost.mean() * np.maximum(design.norms[chosen, None], 1) ** 2
        l1 = np.repeat(self.l1[chosen], theta.shape[1])
        parts = (theta[chosen], slope[chosen], ridge, l1, self.low[chosen], self.high[chosen])
        model = loops.Model(*(each.ravel() for each in parts))
        accuracy = min(0.1, max(share**0.25, 1e-4))
        change = self._solved(model, here, accuracy, 1e-8 * SETTLED * here.size, budget)
        step[chosen] = change.reshape(len(chosen), -1)

        moved = _moved(model.theta, change, model.low, model.high)
        of_sizes = np.where(moved * model.theta > 0, np.sign(moved) * change, abs(moved) - abs(model.theta))
        return Step(step.ravel(), float(np.sum(l1 * of_sizes)), self._in_margins(step))

    def is_settled(self, here: Point, step: Step, share: float, tolerance: float) -> bool:
        """A step that is found without a factor of the Hessian may leave more of its way than it seems to."""
        return share <= (self.with_a_factor if self.products and self.products.earlier else tolerance)

    def advance(self, here: Point, step: Step, decrement: float, budget: Budget) -> Point | None:
        """Adding one number to a column's classes changes no loss, so each column takes its cheapest such shift."""
        there = super().advance(here, step, decrement, budget)
        if there is None or not (self.products and self.design.classes):
            return there
        theta = self._by_column(there.theta)
        shift = _cheapest_shifts(theta, self.ridge[:, :1], self.l1)
        shift = np.clip(shift, (theta - self.high).max(axis=1), (theta - self.low).min(axis=1))
        return Point(there.objective, np.clip(theta - shift[:, None], self.low, self.high).ravel(), there.values)

    def _in_margins(self, theta: Array) -> Array:
        """For a θ that is zero outside the working set."""
        scores = (self.columns.A @ theta[self.columns.chosen]).reshape(-1, *self.design.classes)
        return np.asarray(scores * per_row(self.design.signs, scores))

    def _solved(self, model: loops.Model, here: Point, accuracy: float, enough: float, budget: Budget) -> Array:
        classes = self.design.scores_per_row
        cost = self.problem.cost
        by_row = self.problem.loss_function.hessians(here.margins)
        budget.spend(4 * self.design.entries * classes)
        if self.products and (step := self.products.step(by_row, cost, model, accuracy, enough, budget)) is not None:
            return step

        A, order = self.columns.ascending()
        model = loops.Model(*(each.reshape(-1, classes)[order].ravel() for each in model))
        step = np.zeros(len(model.theta))
        direct_work = models.direct_work(A, classes)
        if not self.is_slow or direct_work == np.inf:
            step, is_done = models.by_iteration(A, by_row, cost, model, accuracy, enough, direct_work, budget)
            self.is_slow = not is_done
        if self.is_slow and direct_work < np.inf:
            budget.spend(direct_work)
            step = models.directly(A, by_row, cost, model, step)
        by_place = np.empty((A.shape[1], classes))
        by_place[order] = step.reshape(-1, classes)
        return by_place.ravel()

    def _by_column(self, values: Array) -> Array:
        return values.reshape(self.design.width, -1)

    def _pushes(self, slope: Array) -> Array:
        """By how much each column's slope passes what holds it at zero."""
        rising = np.where(self.high > 0, -slope - self.l1, -np.inf)
        falling = np.where(self.low < 0, slope - self.l1, -np.inf)
        return np.asarray(np.maximum(rising, falling).max(axis=1))

    def _choose(self, theta: Array, slope: Array) -> None:
        """A steady set also has the columns that come nearest to wanting a weight."""
        is_held = (theta != 0).any(axis=1) | (self.l1[:, 0] == 0)
        pushes = np.where(is_held, -np.inf, self._pushes(slope) / self.design.norms)
        joining = worst(pushes, max(FEWEST_ADDED, int(is_held.sum())))
        is_large = not self.design.rows.is_sparse and self.design.rows.stored >= LARGE
        self.is_steady = is_large and len(joining) < max(FEWEST_ADDED, STEADY * is_held.sum())
        if self.is_steady:
            joining = np.argsort(-pushes)[: SPARE + 3 * len(joining) // 2]
        is_held[joining] = True
        self.columns.hold(is_held)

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


def _moved(theta: Array, step: Array, low: Array, high: Array) -> Array:
    """A step to a bound ends exactly on it."""
    return np.where(step == low - theta, low, np.where(step == high - theta, high, theta + step))


def _cheapest_shifts(theta: Array, ridge: Array, l1: Array) -> Array:
    """Per line, the s that minimises Σ ridge·(θ − s)²/2 + l1·|θ − s|: a median of the kinks and the pieces' minima."""
    classes = theta.shape[1]
    slopes = l1 * np.linspace(-1, 1, classes + 1)
    without_ridge = np.where(slopes == 0, 0.0, np.copysign(np.inf, slopes))
    minima = np.where(
        ridge > 0, theta.mean(axis=1, keepdims=True) + slopes / np.where(ridge > 0, ridge, 1), without_ridge
    )
    return np.asarray(np.sort(np.hstack([theta, minima]), axis=1)[:, classes])


def _box(problem: Canonical, design: Design) -> tuple[Array, Array]:
    low, high = (np.full((design.width, problem.scores_per_row), end) for end in (-np.inf, np.inf))
    if problem.constraints is not None:
        for side, ends in zip((low, high), problem.constraints.box() or (), strict=True):
            side[: design.rows.d] = (ends[:-1].reshape(problem.scores_per_row, -1) * design.scale).T
    return low, high
