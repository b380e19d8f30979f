"""The SVM on many features, through its dual: coordinate ascent finds the split, conjugate gradients finish it."""

import numpy as np

from convexclf.data import rows
from convexclf.data.compiled import as_flat_rows
from convexclf.data.rows import Array
from convexclf.exact import dual_loops
from convexclf.exact.attempt import Candidate, Deadline, Stuck
from convexclf.problems.problem import Problem

FIRST_EPOCHS = 20
MOST_EPOCHS = 4000
MOST_ITERATIONS = 1000
TIED = 1e-13  # A shortfall that the products' rounding could explain.
BURST = 2e8  # Multiplications per compiled call, so that Ctrl-C is heard between calls.


class Dual:
    """The multipliers, with w = Σαᵢyᵢxᵢ kept in step."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self.problem, self.deadline, self.flat = problem, deadline, as_flat_rows(problem.X)
        self.squares = rows.row_squares(problem.X)
        self.alpha, self.w, self.b = np.zeros(len(self.squares)), np.zeros(problem.X.shape[1]), 0.0
        self.burst = max(1, int(BURST / (rows.stored(problem.X) + 1)))
        self.is_free = problem.intercept == "free"
        # b is the weight of a constant feature of this squared size. If b is free, its penalty is recentred each epoch.
        typical = float(np.mean(self.squares)) or 1.0
        self.constant = {"free": 0.05 * typical, "penalized": 1.0, "none": 0.0}[problem.intercept]

    def ascend(self, epochs: int) -> None:
        problem = self.problem
        for done in range(0, epochs, self.burst):
            self.deadline.check()
            self.b = dual_loops.ascend(
                self.flat, problem.signs, problem.cost, self.squares, self.constant, self.is_free,
                self.alpha, self.w[None], self.b, min(self.burst, epochs - done), epochs + done,
            )  # fmt: skip

    def finish(self) -> Candidate | None:
        """Solve the split's equations and move the rows that disagree, while that keeps helping."""
        problem, cost = self.problem, self.problem.cost
        alpha, b, accuracy, fewest = self.alpha.copy(), self.b, 1e-4, np.inf
        free = (alpha > 0) & (alpha < cost)
        for _ in range(30):
            w, b, residual = self._solve(alpha, b, np.flatnonzero(free), accuracy)
            if not residual <= max(1e3 * accuracy, 1e-11):
                return None
            shortfall, slack = 1 - problem.margins(w, b), max(residual, TIED)
            leaving = (alpha < 0) | (alpha > cost)
            entering = ~free & (((shortfall > slack) & (alpha < cost)) | ((shortfall < -slack) & (alpha > 0)))
            changes = int(np.count_nonzero(leaving | entering))
            if not changes and accuracy < TIED:
                return Candidate(w, b, alpha)
            if changes > 2 * fewest + 10:
                return None
            alpha, free, fewest = np.clip(alpha, 0, cost), (free & ~leaving) | entering, min(fewest, changes)
            accuracy = min(accuracy, 1e-6) if changes > 2 else 1e-15
        return None

    def _solve(self, alpha: Array, b: float, free: Array, accuracy: float) -> tuple[Array, float, float]:
        """Put the free rows on the margin by changing their multipliers in place. Returns the worst residual too."""
        problem, signs = self.problem, self.problem.signs
        penalised = float(problem.intercept == "penalized")
        if self.is_free:
            if not len(free):
                raise Stuck("no row is on the margin")
            alpha[free] -= signs[free] * (signs @ alpha) / len(free)
        w, residual = problem.X.T @ (alpha * signs), np.inf
        b = b if self.is_free else penalised * float(signs @ alpha)
        most = min(max(self.burst, 100), MOST_ITERATIONS)
        for _ in range(0, MOST_ITERATIONS, most):
            self.deadline.check()
            b, residual = dual_loops.conjugate_gradients(
                self.flat, signs, free, self.squares, penalised, self.is_free, alpha, w[None], b, accuracy, most
            )
            if not residual > accuracy:
                break
        return w, b, residual


def dual_optimum(problem: Problem, deadline: Deadline, start: Candidate | None = None) -> Candidate:
    dual, epochs = Dual(problem, deadline), FIRST_EPOCHS
    if start is not None and start.alpha is not None:
        dual.alpha, dual.w, dual.b = start.alpha.copy(), problem.X.T @ (start.alpha * problem.signs), float(start.b)
    while epochs <= MOST_EPOCHS:
        dual.ascend(epochs)
        if (found := dual.finish()) is not None:
            return found
        epochs *= 3
    raise Stuck("coordinate ascent did not settle")
