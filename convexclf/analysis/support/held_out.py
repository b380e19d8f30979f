"""A hinge's optimum without one row, by updates on a block of rows that is factored once for all.

A constraint, or a term of an L1 penalty, is one more row with its own bounds.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from convexclf.analysis.support.crowded import Crowd
from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.kernel_matrix import Gram, LinearGram
from convexclf.rows import EPS, Array, matrices
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution
from convexclf.solvers.active_set.block import Block
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES, WeightPieces
from convexclf.solvers.kernel.dual import Dual, Point, quick_gram
from convexclf.solvers.kernel.polish import MOST_FREE, polished
from convexclf.solvers.working_set import worst

MOST_STORED = 6000  # Up to here a kernel is held whole, in 290 MB.
NEARBY = 500
MOST_ROUNDS = 6
SPARE_FAILURES = 3
FAILURES_PER_SUCCESS = 2
FAILURES_PER_ROW = 0.005
ACCURACY = 1e-10  # To which every row's margin must fit its multiplier, the rounding of the update included.
AT_A_BOUND = 1e-11  # Of the largest multiplier.


class HeldOut(NamedTuple):
    margin: float
    influence: float


class Conditions(NamedTuple):
    """For each row, at some multipliers."""

    faults: Array
    """By how much it misses its KKT condition."""
    shortfall: Array
    moves: Array
    """Of its score, without b's."""


@dataclass(frozen=True, eq=False)
class Updater:
    """The optimum in its dual. Each array has an entry for each row, and then for each piece on w."""

    gram: Gram
    signs: Array
    balance: Array
    low: Array
    high: Array
    alpha: Array
    shortfall: Array
    to_w: Array | float = 1.0
    """Per column of a linear `gram`, its factor to the user's weight."""
    credit: dict[str, float] = field(default_factory=dict)
    """For each way of updating, how many more failures it is allowed."""

    @classmethod
    def of(cls, solution: Solution | KernelSolution) -> Updater | None:
        """None unless the loss is a binary hinge, and no norm acts."""
        if isinstance(solution, KernelSolution):
            y = solution.problem.signs
            gram = quick_gram(solution.problem, MOST_STORED)
            return cls(gram, y, y, np.zeros(len(y)), solution.problem.caps, solution.alpha, 1 - solution.margins)
        problem = solution.problem
        if not problem.is_binary_hinge or problem.has_norms or WeightPieces.count(problem) > MOST_PIVOTED_FEATURES:
            return None
        design = problem.design
        theta = design.from_user(solution.w, solution.b)
        on_w = WeightPieces.of(problem, solution.alpha)
        others = on_w.start(theta, design.ridge * theta - design.adjoint(solution.alpha))
        A = design.matrix()
        A = sparse.vstack([A, on_w.A], format="csr") if design.rows.is_sparse else np.vstack([A, on_w.pieces.A])
        roots = np.sqrt(design.inverse_ridge)
        return cls(
            LinearGram(matrices.rescale(A, by_column=roots)),
            np.ones(A.shape[0]),
            matrices.dense(A[:, [-1]]).ravel() * problem.has_free_intercept,
            np.append(np.zeros(design.n), on_w.low),
            np.append(problem.caps, on_w.high),
            np.append(solution.alpha, others),
            np.append(1 - solution.margins, on_w.targets - on_w.A @ theta),
            roots * np.append(1 / design.scale, 0.0)[: design.width],
        )

    def without(self, row: int, budget: Budget) -> HeldOut | None:
        """None if no way leads to multipliers that pass the check.

        The path is the quickest way, but it stalls where many rows tie. A way that mostly fails is seldom tried.
        """
        ways = [self._by_path]
        if isinstance(self.gram, LinearGram) and self.gram.X.shape[1] <= MOST_PIVOTED_FEATURES:
            ways.append(self._by_newton)
        for way in ways:
            name = way.__name__
            self.credit[name] = self.credit.get(name, SPARE_FAILURES) + FAILURES_PER_ROW
            if self.credit[name] < 1 and len(ways) > 1:
                continue
            with contextlib.suppress(Stuck), np.errstate(all="ignore"):
                if held_out := way(row, budget):
                    self.credit[name] += FAILURES_PER_SUCCESS
                    return held_out
            self.credit[name] -= 1
        return None

    def _by_path(self, row: int, budget: Budget) -> HeldOut | None:
        alpha = self._along_the_path(row)
        held_out = self._checked(alpha, row)
        if held_out is None and not isinstance(self.gram, LinearGram):
            held_out = self._checked(self._pivoted(alpha, row, budget), row)
        return held_out

    def _by_newton(self, row: int, budget: Budget) -> HeldOut | None:
        """On the rows near the margin, and then with any others that have reached it."""
        near = np.union1d(self._near, [row])
        for _ in range(MOST_ROUNDS):
            alpha = self._spread_over(near, row)
            if held_out := self._checked(alpha, row):
                return held_out
            faults = self._conditions(alpha, row).faults
            faults[near] = 0
            if not len(joining := worst(faults - ACCURACY, len(near))):
                break
            near = np.append(near, joining)
        return None

    @cached_property
    def _near(self) -> Array:
        is_free = (self.alpha > self.low) & (self.alpha < self.high)
        distances = np.select([self.low == self.high, is_free], [np.inf, -1.0], np.abs(self.shortfall))
        count = min(np.count_nonzero(is_free) + NEARBY, np.count_nonzero(self.low < self.high), MOST_FREE)
        return np.argsort(distances, kind="stable")[:count]

    @cached_property
    def _block(self) -> Block | None:
        near = self._near
        G = self.gram.block(near, near) * np.outer(self.signs[near], self.signs[near])
        with contextlib.suppress(np.linalg.LinAlgError):
            return Block.of(
                G, *(each[near] for each in (self.balance, self.low, self.high, self.alpha, self.shortfall))
            )
        return None

    def _along_the_path(self, row: int) -> Array:
        near = self._near
        alpha = self.alpha.copy()
        if self._block is not None and alpha[row]:
            push = alpha[row] * self.signs[row] * self.signs[near] * self.gram.block(np.array([row]), near)[0]
            place = int(np.append(np.flatnonzero(near == row), -1)[0])
            alpha[near] = self._block.without(place, push, float(alpha[row] * self.balance[row]))
        alpha[row] = 0
        return alpha

    def _spread_over(self, near: Array, row: int) -> Array:
        """The row is removed by a cap of zero."""
        gram = self.gram
        assert isinstance(gram, LinearGram)
        A = np.column_stack([matrices.dense(gram.X[near]), self.balance[near]])
        ridge = np.append(np.ones(gram.X.shape[1]), 0.0)
        high = np.where(near == row, 0.0, self.high[near])
        alpha = self.alpha.copy()
        alpha[near] = Crowd(A, ridge, self.low[near], high, alpha[near], self.shortfall[near]).optimum()
        return alpha

    def _pivoted(self, alpha: Array, row: int, budget: Budget) -> Array:
        """For a kernel, whose solve cannot start from a problem with other rows."""
        dual = Dual(self.gram, self.signs, np.where(np.arange(len(alpha)) == row, 0.0, self.high))
        optimum = Point(self.alpha, self.signs * (1 - self.shortfall))  # b takes up any shift of all the scores.
        return polished(dual, dual.moved(optimum, np.arange(len(alpha)), alpha), budget).alpha

    def _change(self, alpha: Array) -> tuple[Array, Array]:
        """The rows whose multipliers differ from the optimum's, and the changes of their yᵢαᵢ."""
        changed = np.flatnonzero(alpha != self.alpha)
        return changed, self.signs[changed] * (alpha[changed] - self.alpha[changed])

    def _conditions(self, alpha: Array, row: int) -> Conditions:
        moves = self.gram.times(*self._change(alpha))
        shortfall = self.shortfall - self.signs * moves
        noise = AT_A_BOUND * np.abs(alpha).max()
        may_rise = alpha < self.high - noise
        may_fall = alpha > self.low + noise
        may_rise[row] = False
        shortfall -= self.balance * self._change_of_b(shortfall, may_rise, may_fall)
        return Conditions(np.maximum(shortfall * may_rise, -shortfall * may_fall), shortfall, moves)

    def _checked(self, alpha: Array, row: int) -> HeldOut | None:
        """The KKT conditions on every row, at margins that come from the certified optimum's in one step."""
        changed, beta = self._change(alpha)
        faults, shortfall, moves = self._conditions(alpha, row)
        fault = faults.max()
        rounding = EPS * self._roots.max() * (self._roots[changed] @ np.abs(beta))
        is_within = ((alpha[changed] >= self.low[changed]) & (alpha[changed] <= self.high[changed])).all()
        if not (
            is_within and abs(alpha @ self.balance) <= 1e-13 * np.abs(alpha).sum() and fault + rounding <= ACCURACY
        ):
            return None
        if isinstance(self.gram, LinearGram):
            return HeldOut(1 - shortfall[row], float(np.linalg.norm(beta @ self.gram.X[changed] * self.to_w)))
        return HeldOut(1 - shortfall[row], self.gram.norm(changed, beta, moves))

    @cached_property
    def _roots(self) -> Array:
        return np.asarray(np.sqrt(self.gram.diagonal))

    @cached_property
    def _ways_of_b(self) -> tuple[Array, Array]:
        return self.balance > 0, self.balance < 0

    def _change_of_b(self, shortfall: Array, may_rise: Array, may_fall: Array) -> float:
        """To the middle of the interval in which every row's margin fits its multiplier."""
        helps, harms = self._ways_of_b
        kinks = shortfall / self.balance
        floor = np.where((helps & may_rise) | (harms & may_fall), kinks, -np.inf).max()
        ceiling = np.where((helps & may_fall) | (harms & may_rise), kinks, np.inf).min()
        return float(floor + ceiling) / 2 if self.balance.any() else 0.0
