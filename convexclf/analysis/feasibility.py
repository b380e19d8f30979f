"""Which constraints some weights break, and what breaking them is worth."""

from dataclasses import dataclass

import numpy as np

from convexclf.data.rows import Array
from convexclf.exact import rounding
from convexclf.exact.design import Design
from convexclf.exact.solution import Solution
from convexclf.problems.losses import EPS


@dataclass(frozen=True)
class Violations:
    """One entry per row of the problem's constraints on w."""

    amounts: Array
    sizes: Array
    """What each amount is measured against."""
    gains: Array
    """The most that each can have taken off the objective: the amount times its shadow price."""

    @classmethod
    def of(cls, solution: Solution, w: Array) -> "Violations":
        problem = solution.problem
        if (given := problem.constraints) is None or solution.multipliers is None:
            return cls(np.zeros(0), np.zeros(0), np.zeros(0))
        with np.errstate(all="ignore"):
            excess = rounding.precise_scores(given.matrix, w, given.targets, 0.0)[0]
            amounts = np.nan_to_num(np.maximum(-excess * (given.high > 0), excess * (given.low < 0)), nan=np.inf)
            magnitudes = abs(given.matrix)
            # Weights that cancel can make a constraint's terms as large as they like, so a weight counts for no more
            # than would move a score by 1.
            unit = 1 / Design.of(problem).scale
            counted = np.minimum(np.maximum(np.abs(w), 1 / np.maximum(problem.data.column_sizes, 1)), unit)
            is_rounding = amounts <= 4 * EPS * (magnitudes @ np.abs(w))
            sizes = np.where(is_rounding, np.inf, magnitudes @ counted + np.abs(given.targets))
            return cls(amounts, sizes, np.nan_to_num(np.abs(solution.multipliers) * amounts))

    def is_broken(self, tol: float, optimum: float) -> Array:
        return np.asarray((self.amounts > tol * self.sizes) | (self.gains > tol * optimum))
