"""The active-set method that turns a good guess into the exact split of the rows, in floats or in rationals.

A *basis* is a set of independent rows that are held exactly on the margin. The other rows' multipliers stay where
they are, inside their bounds or at one, so any number of further rows may tie on the margin at no cost. Each pivot
raises the dual objective or keeps it, and the method ends when no row's multiplier disagrees with its position.
"""

from typing import Any, Protocol

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.rows import Array


class Infeasible(Stuck):
    """A combination of rows raises the dual without limit, so the constraints cannot all be met."""

    def __init__(self, weights: Array) -> None:
        super().__init__("the pivots reached no feasible point")
        self.weights = weights


class Arithmetic(Protocol):
    """The linear algebra of a pivot. Arrays hold floats or Fractions."""

    low: Array
    high: Array
    balance: Array
    """Each row's coefficient of a free intercept; Σ balanceᵢαᵢ must be zero."""
    shortfall: Array
    """1 − m after the last `solve`, as floats that are exactly zero for a tie."""

    @property
    def fixed_balance(self) -> Any:
        """What rows outside the system add to that sum."""

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, Any]:
        """The basis's multipliers that put it on the margin, and how much of each may be noise."""

    def express(self, basis: list[int], row: int) -> Array | None:
        """The row as a combination of the basis, or None if it is independent of it."""

    def work(self, basis: list[int]) -> float:
        """What one pivot on this basis costs."""

    def cycled(self) -> None:
        """The same state has come round again."""


def disagrees(shortfall: Array, alpha: Array, low: Any, high: Array, tolerance: float = 0.0) -> Array:
    """The rows inside the margin whose multiplier could still rise, and those outside it whose could still fall."""
    return np.asarray(((shortfall > tolerance) & (alpha < high)) | ((shortfall < -tolerance) & (alpha > low)))


def pivot(
    system: Arithmetic, alpha: Array, basis: list[int], budget: Budget, most: int | None = None
) -> tuple[Array, list[int]]:
    """Optimal multipliers and their basis. `alpha` must be within its bounds."""
    alpha = alpha.copy()
    basis = list(basis)
    seen = set()
    careful = False
    for _ in range(most or 200 + 20 * len(alpha)):
        budget.spend(system.work(basis))
        if system.balance.any() and not system.balance[basis].any():
            basis.append(_anchor(system, alpha))
        target, noise = system.solve(basis, alpha)
        low = system.low[basis]
        high = system.high[basis]
        if (outside := (target < low - noise) | (target > high + noise)).any():
            basis.remove(_advance(system, alpha, basis, target - alpha[basis], outside))
            continue
        alpha[basis] = np.minimum(np.maximum(target, low), high)
        wrong = disagrees(system.shortfall, alpha, system.low, system.high)
        if not wrong.any():
            return alpha, basis
        state = (frozenset(basis), wrong.tobytes())
        if state in seen:
            careful = True
            system.cycled()
        seen.add(state)
        # The worst row is the quickest way in; the first one is Bland's rule, which cannot cycle.
        _enter(system, alpha, basis, int(np.argmax(wrong if careful else wrong * np.abs(system.shortfall))))
    raise Stuck("the active-set method did not converge")


def _anchor(system: Arithmetic, alpha: Array) -> int:
    """A row to pin a free intercept: the nearest to the margin that can take up the imbalance Σαᵢyᵢ."""
    can_rise = (system.balance > 0) == (system.balance @ alpha + system.fixed_balance < 0)
    able = (system.balance != 0) & np.where(can_rise, alpha < system.high, alpha > system.low)
    if not able.any():
        able = (system.balance != 0) & (system.low < system.high)
    return int(np.argmin(np.where(able, np.abs(system.shortfall), np.inf)))


def _enter(system: Arithmetic, alpha: Array, basis: list[int], row: int) -> None:
    combination = system.express(basis, row)
    if combination is None:
        basis.append(row)
        return
    # The row's multiplier moves and the basis makes up for it, so w stays put until one of them meets a bound.
    direction = np.append(-combination, 1) * (1 if system.shortfall[row] > 0 else -1)
    basis.append(row)
    bounded = np.where(direction > 0, system.high[basis] < np.inf, system.low[basis] > -np.inf) & (direction != 0)
    if not bounded.any():
        weights = np.zeros(len(alpha))
        weights[basis] = direction
        raise Infeasible(weights)
    basis.remove(_advance(system, alpha, basis, direction, bounded))


def _advance(system: Arithmetic, alpha: Array, moving: list[int], direction: Array, blocking: Array) -> int:
    """Move the multipliers until the first of the blocking ones meets its bound, and return that row."""
    rows = np.array(moving)
    bounds = np.where(direction > 0, system.high[rows], system.low[rows])[blocking]
    lengths = (bounds - alpha[rows[blocking]]) / direction[blocking]
    first = min(np.flatnonzero(lengths == lengths.min()), key=lambda k: rows[blocking][k])
    alpha[rows] = np.minimum(np.maximum(alpha[rows] + lengths[first] * direction, system.low[rows]), system.high[rows])
    alpha[rows[blocking][first]] = bounds[first]
    return int(rows[blocking][first])
