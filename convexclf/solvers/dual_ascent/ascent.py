"""The dual of an SVM under a ridge, solved one multiplier at a time and then on its free rows."""

from __future__ import annotations

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.rows.compiled import as_flat_rows
from convexclf.solutions.intercept import best_intercepts
from convexclf.solvers.active_set.pivoting import disagrees
from convexclf.solvers.dual_ascent import loops
from convexclf.solvers.dual_ascent.system import System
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
    """The multipliers of a system's rows, with w = Σαᵢyᵢxᵢ kept in step."""

    def __init__(self, system: System, budget: Budget, alpha: Array | None = None, b: float = 0.0) -> None:
        self.system = system
        self.problem = problem = system.problem
        self.budget = budget
        self.flat = as_flat_rows(system.rows.whole())
        self.squares = system.rows.row_squares()
        self.balance = system.signs * system.on_b
        self.alpha = np.zeros(system.rows.n) if alpha is None else alpha.copy()
        self.w = np.zeros(system.rows.d) if alpha is None else system.rows.combine(alpha * system.signs)
        self.b = float(self.balance @ self.alpha if problem.has_penalised_intercept else b)
        self.burst = max(1, int(BURST / (system.rows.stored + 1)))
        self.is_free = problem.has_free_intercept
        # b is the weight of a constant feature of this squared size. If b is free, its penalty is recentred each epoch.
        typical = float(np.mean(self.squares[: problem.rows.n])) or 1.0
        self.constant = 0.05 * typical if self.is_free else float(problem.has_penalised_intercept)

    @property
    def value(self) -> float:
        return float(self.alpha @ self.system.targets - self.w @ self.w / 2)

    @property
    def candidate(self) -> Candidate:
        return self.system.candidate(self.w, self.b, self.alpha)

    def solve(self, most_epochs: float) -> Dual:
        """Alternate ever longer ascents with attempts to polish, and end at the optimum."""
        epochs = FIRST_EPOCHS
        is_optimal = self.alpha.any() and self.polish()
        while not is_optimal:
            if epochs > most_epochs:
                raise Stuck("coordinate ascent did not converge")
            if self.problem.C is None and epochs > FIRST_EPOCHS:  # Rows that overlap have multipliers that run away.
                overlap.check_rows(self.problem, np.argsort(-self.alpha[: self.problem.rows.n])[:SUSPECTS], self.budget)
            self.ascend(epochs)
            progress.report_gap(abs(1 - self.value / self.problem.objective(self.w / self.system.roots, self.b)))
            is_optimal = self.polish()
            epochs = epochs * 3
        return self

    def ascend(self, epochs: int) -> None:
        system = self.system
        for done in range(0, epochs, self.burst):
            self.budget.spend(min(self.burst, epochs - done) * EPOCH_WORK * system.rows.stored)
            self.b = loops.ascend(
                self.flat, system.signs, system.on_b, system.targets, system.low, system.high, self.squares,
                self.constant, self.is_free, self.alpha, self.w[None], self.b, min(self.burst, epochs - done),
                epochs + done,
            )  # fmt: skip

    def polish(self) -> bool:
        """Solve the split's equations and move the rows that disagree, while that keeps helping."""
        system = self.system
        low = system.low
        high = system.high
        alpha = self.alpha.copy()
        b = self.b
        accuracy = 1e-4
        fewest = np.inf
        free = (alpha > low) & (alpha < high)
        for _ in range(30):
            if self.is_free and not self.balance[free].any():  # One row must pin b: the nearest to the margin.
                w = system.rows.combine(alpha * system.signs)
                b = best_intercepts(self.problem, w / system.roots)[0]
                can_pin = (system.on_b > 0) & (high > 0)
                free[np.argmin(np.where(can_pin, np.abs(system.shortfalls(w, b)), np.inf))] = True
            w, b, residual = self._put_on_margin(alpha, b, np.flatnonzero(free), accuracy)
            if not residual <= max(1e3 * accuracy, 1e-11):
                return False
            noise = TIED * np.abs(alpha).max()
            leaving = (alpha < low - noise) | (alpha > high * (1 + TIED) + noise * (high == 0))
            entering = ~free & disagrees(system.shortfalls(w, b), alpha, low, high, max(residual, TIED))
            changes = int(np.count_nonzero(leaving | entering))
            alpha = np.clip(alpha, low, high)
            if not changes and accuracy < TIED:
                self.alpha = alpha
                self.w = w
                self.b = b
                return True
            if changes > 2 * fewest + 10:
                return False
            free = (free & ~leaving) | entering
            fewest = min(fewest, changes)
            accuracy = min(accuracy, 1e-6) if changes > 2 else EXACT
        return False

    def _put_on_margin(self, alpha: Array, b: float, free: Array, accuracy: float) -> tuple[Array, float, float]:
        """Put the free rows on the margin by changing their multipliers in place. Returns the worst residual too.

        A free row on one weight alone fixes that weight, so it is taken out of the equations with its column.
        """
        system = self.system
        signs = system.signs
        penalised = float(self.problem.has_penalised_intercept)
        if self.is_free:
            alpha[free] -= self.balance[free] * (self.balance @ alpha) / system.on_b[free].sum()
        w = system.rows.combine(alpha * signs)
        b = b if self.is_free else penalised * float(self.balance @ alpha)
        holding, columns, entries = system.on_single_weights(free)
        pinned = (system.targets[holding] / entries) - w[columns]
        w[columns] += pinned
        free = np.setdiff1d(free, holding, assume_unique=True)
        A = system.rows.take(free)
        residuals = signs[free] * system.targets[free] - A @ w - b * system.on_b[free]
        moving = np.delete(np.arange(len(w)), columns) if len(columns) else slice(None)
        reduced = A[:, moving] if len(columns) else A
        squares = matrices.row_squares(reduced) if len(columns) else self.squares[free]
        flat = as_flat_rows(reduced)
        beta = np.zeros(len(free))
        change = np.zeros((1, reduced.shape[1]))
        residual = np.inf
        most = int(np.clip(BURST / (reduced.size + 1), 100, MOST_ITERATIONS))
        for _ in range(0, MOST_ITERATIONS, most):
            self.budget.spend(min(most, len(free)) * reduced.size)
            in_b, residual = loops.conjugate_gradients(
                flat, system.on_b[free], residuals, squares, penalised, self.is_free, beta, change, accuracy, most
            )
            b += in_b
            if not residual > accuracy:
                break
        alpha[free] += signs[free] * beta
        w[moving] += change[0]
        if len(columns):
            alpha[holding] += (pinned - (beta @ A)[columns]) / entries
        return w, b, residual


def dual_optimum(problem: Problem, budget: Budget, *, patient: bool = True) -> Candidate:
    """Without `patient`, give up early because a better route is waiting."""
    most = np.inf if patient else IMPATIENT_EPOCHS
    if problem.C is None:
        return Dual(System.of(problem), budget).solve(most).candidate
    # Ascent moves a multiplier by about 1/‖x‖² at a time, and b by Σαᵢyᵢ, so only a middling C suits it.
    typical = float(np.sum(problem.data.column_sizes**2)) * problem.sample_weight.mean() or 1.0
    C = float(np.clip(problem.C, 2 / typical / problem.rows.n, EASY_C / typical))
    optimum = Dual(System.of(problem if C == problem.C else problem.replace(C=C)), budget).solve(most)
    while C != problem.C:
        alpha = optimum.alpha
        is_row = optimum.system.on_b > 0
        is_full = is_row & (alpha >= optimum.system.high)
        previous = C
        C = min(problem.C, C * C_GROWTH) if (is_full & (alpha > 0)).any() else problem.C
        system = System.of(problem.replace(C=C))
        # Either every multiplier scales with C, or only those at their cap; the dual objective says which.
        options = [
            np.where(is_full, system.high, np.clip(each, system.low, system.high))
            for each in (alpha * C / previous, alpha)
        ]
        duals = [Dual(system, budget, option, optimum.b) for option in options]
        optimum = max(duals, key=lambda dual: dual.value).solve(most)
    return optimum.candidate
