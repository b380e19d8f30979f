"""The dual of the textbook SVM, solved one multiplier at a time and then on its free rows."""

from dataclasses import replace

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.compiled import as_flat_rows
from convexclf.solutions.intercept import best_intercepts
from convexclf.solvers.active_set.pivoting import disagrees
from convexclf.solvers.dual_ascent import loops
from convexclf.solvers.existence import overlap

FIRST_EPOCHS = 20
IMPATIENT_EPOCHS = 600
# The largest C·‖x‖² that is tried directly, and the steps to a larger one.
EASY_C = 30.0
C_GROWTH = 6.0
SUSPECTS = 200
MOST_ITERATIONS = 1000
TIED = 1e-13  # A shortfall that the products' rounding could explain.
EXACT = 1e-15
EPOCH_WORK = 1.5  # Per entry of X: rows come in random order, but many are skipped.
BURST = 2e8  # Multiplications per compiled call, so that Ctrl-C is heard between calls.


class Dual:
    """The multipliers, with w = Σαᵢyᵢxᵢ kept in step."""

    def __init__(self, problem: Problem, budget: Budget, start: Candidate | None = None) -> None:
        self.problem = problem
        self.budget = budget
        self.flat = as_flat_rows(problem.X)
        self.squares = problem.rows.row_squares()
        self.alpha = np.zeros(len(self.squares))
        self.w = np.zeros(problem.rows.d)
        self.b = 0.0
        if start is not None and start.alpha is not None:
            self.alpha = start.alpha.copy()
            self.w = problem.rows.combine(start.alpha * problem.signs)
            self.b = float(problem.signs @ self.alpha if problem.has_penalised_intercept else start.b)
        self.burst = max(1, int(BURST / (problem.rows.stored + 1)))
        self.is_free = problem.has_free_intercept
        # b is the weight of a constant feature of this squared size. If b is free, its penalty is recentred each epoch.
        typical = float(np.mean(self.squares)) or 1.0
        self.constant = 0.05 * typical if self.is_free else float(problem.has_penalised_intercept)

    def solve(self, most_epochs: float) -> Candidate:
        """Alternate ever longer ascents with attempts to polish."""
        epochs = FIRST_EPOCHS
        optimum = self.polish() if self.alpha.any() else None
        while optimum is None:
            if epochs > most_epochs:
                raise Stuck("coordinate ascent did not converge")
            if self.problem.C is None and epochs > FIRST_EPOCHS:  # Rows that overlap have multipliers that run away.
                overlap.check_rows(self.problem, np.argsort(-self.alpha)[:SUSPECTS], self.budget)
            self.ascend(epochs)
            self._report()
            optimum = self.polish()
            epochs = epochs * 3
        return optimum

    def _report(self) -> None:
        primal = self.problem.objective(self.w, self.b)
        progress.report_gap(abs(1 - (self.alpha.sum() - self.w @ self.w / 2) / primal))

    def ascend(self, epochs: int) -> None:
        problem = self.problem
        for done in range(0, epochs, self.burst):
            self.budget.spend(min(self.burst, epochs - done) * EPOCH_WORK * problem.rows.stored)
            self.b = loops.ascend(
                self.flat, problem.signs, problem.cost, self.squares, self.constant, self.is_free,
                self.alpha, self.w[None], self.b, min(self.burst, epochs - done), epochs + done,
            )  # fmt: skip

    def polish(self) -> Candidate | None:
        """Solve the split's equations and move the rows that disagree, while that keeps helping."""
        problem = self.problem
        cost = self.problem.cost
        alpha = self.alpha.copy()
        b = self.b
        accuracy = 1e-4
        fewest = np.inf
        free = (alpha > 0) & (alpha < cost)
        for _ in range(30):
            if self.is_free and not free.any():  # One row must pin b: the nearest to the margin at the best b.
                w = problem.rows.combine(alpha * problem.signs)
                b = best_intercepts(problem, w)[0]
                free[np.argmin(np.where(cost > 0, np.abs(1 - problem.margins(w, b)), np.inf))] = True
            w, b, residual = self._put_on_margin(alpha, b, np.flatnonzero(free), accuracy)
            if not residual <= max(1e3 * accuracy, 1e-11):
                return None
            shortfall = 1 - problem.margins(w, b)
            slack = max(residual, TIED)
            leaving = (alpha < -TIED * alpha.max()) | (alpha > cost * (1 + TIED))
            entering = ~free & disagrees(shortfall, alpha, 0, cost, slack)
            changes = int(np.count_nonzero(leaving | entering))
            if not changes and accuracy < TIED:
                return Candidate(w, b, np.clip(alpha, 0, cost))
            if changes > 2 * fewest + 10:
                return None
            alpha = np.clip(alpha, 0, cost)
            free = (free & ~leaving) | entering
            fewest = min(fewest, changes)
            accuracy = min(accuracy, 1e-6) if changes > 2 else EXACT
        return None

    def _put_on_margin(self, alpha: Array, b: float, free: Array, accuracy: float) -> tuple[Array, float, float]:
        """Put the free rows on the margin by changing their multipliers in place. Returns the worst residual too."""
        problem = self.problem
        signs = self.problem.signs
        penalised = float(problem.has_penalised_intercept)
        if self.is_free:
            alpha[free] -= signs[free] * (signs @ alpha) / len(free)
        w = problem.rows.combine(alpha * signs)
        residual = np.inf
        b = b if self.is_free else penalised * float(signs @ alpha)
        most = min(max(self.burst, 100), MOST_ITERATIONS)
        for _ in range(0, MOST_ITERATIONS, most):
            self.budget.spend(min(most, len(free)) * problem.rows.stored * len(free) / len(alpha))
            b, residual = loops.conjugate_gradients(
                self.flat, signs, free, self.squares, penalised, self.is_free, alpha, w[None], b, accuracy, most
            )
            if not residual > accuracy:
                break
        return w, b, residual


def dual_optimum(problem: Problem, budget: Budget, *, patient: bool = True) -> Candidate:
    """Without `patient`, give up early because a better route is waiting."""
    most = np.inf if patient else IMPATIENT_EPOCHS
    if problem.C is None:
        return Dual(problem, budget).solve(most)
    # Ascent moves a multiplier by about 1/‖x‖² at a time, and b by Σαᵢyᵢ, so only a middling C suits it.
    typical = float(np.sum(problem.data.column_sizes**2)) * problem.sample_weight.mean() or 1.0
    C = float(np.clip(problem.C, 2 / typical / problem.rows.n, EASY_C / typical))
    optimum = Dual(problem.replace(C=C), budget).solve(most)
    while C != problem.C:
        alpha = np.asarray(optimum.alpha)
        is_full = alpha >= C * problem.sample_weight
        previous = C
        C = min(problem.C, C * C_GROWTH) if is_full[problem.cost > 0].any() else problem.C
        stated = problem.replace(C=C)
        # Either every multiplier scales with C, or only those at their cap; the dual objective says which.
        scaled = np.where(is_full, stated.cost, alpha * C / previous)
        options = [scaled, np.where(is_full, stated.cost, np.minimum(alpha, stated.cost))]
        duals = [Dual(stated, budget, replace(optimum, alpha=option)) for option in options]
        optimum = max(duals, key=lambda dual: dual.alpha.sum() - dual.w @ dual.w / 2).solve(most)
    return optimum
