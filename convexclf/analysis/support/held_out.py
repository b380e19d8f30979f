"""The plain or kernel SVM's optimum without one row, by updates on a block of rows that is factored once for all."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.kernel_matrix import Gram, LinearGram
from convexclf.rows import EPS, Array
from convexclf.solutions.intercept import kernel_intercepts
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution
from convexclf.solvers.kernel.dual import Dual, Point, quick_gram
from convexclf.solvers.kernel.kkt import GramKKT
from convexclf.solvers.kernel.polish import near_rows, polished

MOST_STORED = 6000  # Up to here a kernel is held whole, in 290 MB.
NEARBY = 500
ACCURACY = 1e-10  # To which every row's margin must fit its multiplier, the rounding of the update included.


class HeldOut(NamedTuple):
    margin: float
    influence: float


@dataclass(frozen=True, eq=False)
class Updater:
    dual: Dual
    weights: Array
    optimum: Point
    system: GramKKT
    inverse: Array | None
    """None if no multiplier is free."""

    @classmethod
    def of(cls, solution: Solution | KernelSolution) -> Updater | None:
        """None unless the dual is the textbook's, with a free b."""
        problem = solution.problem
        gram: Gram
        if isinstance(solution, KernelSolution):
            gram = quick_gram(solution.problem, MOST_STORED)
        elif solution.problem.is_plain_svm and solution.problem.has_free_intercept:
            X = problem.X
            gram = LinearGram(X - X.mean(axis=0) if isinstance(X, np.ndarray) else X)
        else:
            return None
        dual = Dual(gram, problem.signs, problem.cost)
        optimum = Point(solution.alpha, problem.signs * solution.margins)  # b takes up any shift of all the scores.
        with contextlib.suppress(Stuck, np.linalg.LinAlgError):
            system = GramKKT(dual, optimum, near_rows(dual, optimum, NEARBY))
            return cls(
                dual, problem.sample_weight, optimum, system, system.bordered_inverse() if system.basis else None
            )
        return None

    def without(self, row: int, budget: Budget) -> HeldOut | None:
        """None if the pivots fail, or what they find fails its check."""
        is_row = np.arange(len(self.weights)) == row
        dual = replace(self.dual, caps=np.where(is_row, 0.0, self.dual.caps))
        weights = np.where(is_row, 0.0, self.weights)
        with contextlib.suppress(Stuck), np.errstate(all="ignore"):
            alpha = self._along_the_path(row)
            if found := self._checked(dual, weights, alpha, row):
                return found
            point = polished(dual, dual.moved(self.optimum, np.arange(len(alpha)), alpha), budget)
            return self._checked(dual, weights, point.alpha, row)
        return None

    def _along_the_path(self, row: int) -> Array:
        """A guess, which ties and rows outside the block can spoil."""
        from convexclf.analysis.support.removal import follow  # numba is slow to import.

        system = self.system
        alpha = self.optimum.alpha.copy()
        if self.inverse is not None and (lost := float(alpha[row] * self.dual.signs[row])):
            y = system.balance
            push = lost * y * self.dual.gram.block(np.array([row]), system.rows)[0]
            own = system.start.copy()
            place = int(np.append(np.flatnonzero(system.rows == row), -1)[0])
            state = (own, system.shortfall_at_start.copy(), np.array(system.basis), self.inverse)
            follow(system.G, y, system.high, *state, place, push, lost)
            alpha[system.rows] = own
        alpha[row] = 0
        return alpha

    def _checked(self, dual: Dual, weights: Array, alpha: Array, row: int) -> HeldOut | None:
        """The KKT conditions on every row, at scores that come from the certified optimum's in one step."""
        changed = np.flatnonzero(alpha != self.optimum.alpha)
        beta = dual.signs[changed] * (alpha[changed] - self.optimum.alpha[changed])
        moves = dual.gram.times(changed, beta)
        point = Point(alpha, self.optimum.scores + moves)
        b = sum(kernel_intercepts(dual.signs, weights, dual.caps, *point)) / 2
        rounding = EPS * np.sqrt(dual.gram.diagonal.max()) * (np.sqrt(dual.gram.diagonal[changed]) @ np.abs(beta))
        is_feasible = abs(alpha @ dual.signs) <= 1e-13 * alpha.sum() and ((alpha >= 0) & (alpha <= dual.caps)).all()
        if not (is_feasible and dual.faults(point, b).max() + rounding <= ACCURACY):
            return None
        return HeldOut(float(dual.signs[row] * (point.scores[row] + b)), dual.gram.norm(changed, beta, moves))
