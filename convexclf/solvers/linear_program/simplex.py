"""Dantzig's parametric self-dual simplex method, which starts from a basis that is neither feasible nor optimal.

The basis is optimal for some other program: the one in which its variables have the interior point's values, and the
rest have its reduced costs. The method moves that program in a straight line to ours. It makes a dual pivot whenever a
basic variable reaches a bound, and a primal pivot whenever a reduced cost changes its sign.
"""

from typing import Any

import numpy as np

from convexclf.budget import BLAS_SPEEDUP, Budget
from convexclf.errors import Stuck
from convexclf.rows import Array
from convexclf.rows.compiled import compiled
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.linear_program.guess import Guess
from convexclf.solvers.linear_program.tableau import Tableau

TOLERANCE = 1e-12  # Of a bound or a reduced cost, beside its usual size.
LEAST_PIVOT = 1e-8
MOST_PIVOTS = 30  # For each variable in the tableau. One is usual.


def allowed_costs(x: Array, low: Array, high: Array) -> tuple[Any, Any]:
    """The least and the greatest reduced cost at which a nonbasic variable gains nothing by moving."""
    return np.where(x < high, 0.0, -np.inf), np.where(x > low, 0.0, np.inf)


class Drifting:
    """Values that drift, and the intervals that they must stay in."""

    def __init__(self, start: Array, end: Array, low: Array, high: Array, tolerance: float) -> None:
        self.values = start
        self.drift = end - start
        self.low = low
        self.high = high
        self.tolerance = tolerance

    def first_exit(self, rates: Array, limit: float = np.inf) -> tuple[int, float]:
        """The entry that is first to leave its interval at these rates, and when. It is −1 if none does in time."""
        return _first_exit(self.values, rates, self.low, self.high, self.tolerance, limit)

    def exchange(self, k: int, rates: Array, end: float, newcomer: float, low: float, high: float) -> None:
        """Move at these rates until entry k is at `end` and still. Its place goes to the value that drove the move."""
        move = (end - self.values[k]) / rates[k]
        drift = -self.drift[k] / rates[k]
        self.values += move * rates
        self.drift += drift * rates
        self.values[k] = newcomer + move
        self.drift[k] = drift
        self.low[k] = low
        self.high[k] = high


class Simplex:
    """It changes the tableau, and x at the nonbasic variables. `costs` are the reduced ones."""

    def __init__(self, program: Dual, guess: Guess, tableau: Tableau, x: Array, costs: Array) -> None:
        self.tableau = tableau
        self.x = x
        self.low = low = program.low
        self.high = high = program.high
        basic = tableau.basic
        nonbasic = tableau.nonbasic
        self.primal = Drifting(guess.x[basic], x[basic], low[basic], high[basic], TOLERANCE * program.unit)
        least, greatest = allowed_costs(x[nonbasic], low[nonbasic], high[nonbasic])
        signs = np.sign(least) + np.sign(greatest)
        self.dual = Drifting(signs * guess.cost_sizes[nonbasic], costs[nonbasic], least, greatest, TOLERANCE)

    def run(self, budget: Budget) -> None:
        """Go to the optimum. A variable for which the tableau has no pivot is left to go wrong."""
        primal = self.primal
        dual = self.dual
        way_left = 1.0
        for _ in range(MOST_PIVOTS * (len(primal.values) + len(dual.values)) + 1):
            budget.spend(self.tableau.entries.size / BLAS_SPEEDUP)
            i, length = primal.first_exit(primal.drift, way_left)
            j, length = dual.first_exit(dual.drift, length)
            if i < 0 and j < 0:
                return
            primal.values += length * primal.drift
            dual.values += length * dual.drift
            way_left -= length
            if j >= 0 and not self._primal_pivot(j):
                dual.low[j] = -np.inf
                dual.high[j] = np.inf
            elif j < 0 and not self._dual_pivot(i):
                primal.low[i] = -np.inf
                primal.high[i] = np.inf
        raise Stuck("the pivots cycle")

    def _primal_pivot(self, j: int) -> bool:
        """This column's variable is about to gain by moving, so it moves until it or a basic one meets a bound."""
        entering = self.tableau.nonbasic[j]
        column = self.tableau.column(j)
        rates, end = (-column, self.low[entering]) if self.dual.drift[j] > 0 else (column, self.high[entering])
        i, move = self.primal.first_exit(rates, abs(end - self.x[entering]))
        if i >= 0:
            return self._exchange(i, j, self.tableau.row(i), column, is_rising=rates[i] > 0)
        if move == np.inf:
            return False
        self.primal.values += move * rates
        self.x[entering] = end
        self.dual.low[j], self.dual.high[j] = allowed_costs(end, self.low[entering], self.high[entering])
        return True

    def _dual_pivot(self, i: int) -> bool:
        """This row's variable is about to leave its bounds, so it takes on a reduced cost until another's is zero."""
        is_rising = self.primal.drift[i] > 0
        row = self.tableau.row(i)
        j, _ = self.dual.first_exit(row if is_rising else -row)
        return j >= 0 and self._exchange(i, j, row, self.tableau.column(j), is_rising=is_rising)

    def _exchange(self, i: int, j: int, row: Array, column: Array, *, is_rising: bool) -> bool:
        if not abs(row[j]) > LEAST_PIVOT:
            return False
        x = self.x
        low = self.low
        high = self.high
        leaving = self.tableau.basic[i]
        entering = self.tableau.nonbasic[j]
        x[leaving] = high[leaving] if is_rising else low[leaving]
        self.primal.exchange(i, column, x[leaving], x[entering], low[entering], high[entering])
        self.dual.exchange(j, -row, 0.0, 0.0, *allowed_costs(x[leaving], low[leaving], high[leaving]))
        self.tableau.pivot(i, j, row, column)
        return True


@compiled
def _first_exit(
    values: Array, rates: Array, low: Array, high: Array, tolerance: float, limit: float
) -> tuple[int, float]:
    """Harris's ratio test: of the entries that leave at about the same time, the one with the greatest rate."""
    times = np.empty(len(values))
    latest = np.inf
    for k in range(len(values)):
        room = max(high[k] - values[k] if rates[k] > 0 else values[k] - low[k], 0.0)
        times[k] = room / abs(rates[k])
        latest = min(latest, (room + tolerance) / abs(rates[k]))
    if latest >= limit:
        return -1, limit
    first = 0
    greatest = 0.0
    for k in range(len(values)):
        if times[k] <= latest and abs(rates[k]) > greatest:
            first = k
            greatest = abs(rates[k])
    return first, times[first]
