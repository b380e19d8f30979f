"""Pivots on the rows near the margin. Every row is then checked, and those that disagree join the next block."""

import numpy as np

from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.kernel_matrix import LinearGram
from convexclf.rows import EPS, Array
from convexclf.solvers.active_set.pivoting import Infeasible, pivot
from convexclf.solvers.kernel.dual import Dual, Point, largest
from convexclf.solvers.kernel.kkt import GramKKT
from convexclf.solvers.working_set import grown

MOST_FREE = 5000
NEARBY = 300  # Rows at a bound that take part.
ROUNDS = 300


def near_rows(dual: Dual, point: Point, count: int = NEARBY) -> Array:
    """The free rows, and those of the others that disagree most with their margin, or come nearest to it."""
    is_free = dual.is_free(point)
    if np.count_nonzero(is_free) > MOST_FREE:
        raise Stuck(f"polishing is limited to {MOST_FREE:,} free multipliers")
    faults = dual.faults(point, dual.usual_intercept(point))
    return np.union1d(np.flatnonzero(is_free), largest(np.where(is_free, -np.inf, faults), count))


def _on_block(dual: Dual, point: Point, system: GramKKT, budget: Budget) -> Array:
    """The block's optimal multipliers, while all the others stay as they are."""
    try:
        alpha = pivot(system, system.start, system.basis, budget)[0]
    except Infeasible as ray:
        raise Infeasible(np.bincount(system.rows, ray.weights, len(point.alpha))) from None
    noise = 64 * EPS * alpha.max()
    return np.where(alpha <= noise, 0.0, np.where(system.high - alpha <= noise, system.high, alpha))


def polished(dual: Dual, point: Point, budget: Budget) -> Point:
    rounds = 0

    def solve(rows: Array) -> float:
        """Returns how far rounding may leave a row on its wrong side."""
        nonlocal point, rounds
        if (rounds := rounds + 1) > ROUNDS:
            raise Stuck("the active-set method did not converge on the rows near the margin")
        system = GramKKT(dual, point, rows)
        budget.spend(
            dual.gram.work * len(rows) * (len(rows) + len(point.alpha)) + factorisation_work(len(rows), len(rows))
        )
        point = dual.moved(point, rows, _on_block(dual, point, system, budget))
        return float(system.tolerance.max())

    def next_block(tolerance: float, rows: Array) -> Array:
        faults = dual.faults(point, dual.usual_intercept(point))
        if faults.max() <= 4 * max(tolerance, faults[rows].max()):
            return rows[:0]
        return near_rows(dual, point, NEARBY * min(2**rounds, 5))

    grown(near_rows(dual, point), solve, next_block, lambda tolerance, rows: rows[:0])
    return point


def polish_in_dual(problem: Canonical, alpha: Array, budget: Budget) -> Candidate:
    """For the textbook SVM on more features than pivots in w can take. Its kernel is the rows' inner products."""
    rows = problem.rows
    dual = Dual(LinearGram(problem.X), problem.signs, problem.cost)
    point = polished(dual, Point(alpha, rows.times(rows.combine(alpha * problem.signs))), budget)
    return Candidate(rows.combine(point.alpha * problem.signs), dual.usual_intercept(point), point.alpha)
