"""How far the exact optimum's margins can be from a solution's, to first order in its errors and not their root.

Let B be independent rows with free multipliers, G = RᵀR their products, and r their distance from the margin. Putting
them exactly on it moves w by at most Δ = ‖R⁻¹‖·‖r‖, and αᵢ by at most Δ·‖row i of R⁻¹‖. If that leaves those
multipliers free and every other row on its side, the moved point is the exact optimum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from convexclf.problems.kernel_matrix import Gram
from convexclf.rows import EPS, Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solvers.kernel.kkt import pivoted_cholesky, signed_products

MOST_TIED = 6000


@dataclass(frozen=True)
class SplitErrors:
    basis: Array
    margins: Array
    alpha: Array
    """On the basis."""

    @classmethod
    def of(cls, solution: KernelSolution, gram: Gram) -> "SplitErrors | None":
        problem = solution.problem
        alpha = solution.alpha
        free = np.flatnonzero((alpha > 0) & (alpha < problem.cost))
        errors = solution.margin_errors
        if not len(free):
            return cls(free, errors + errors.max(), np.zeros(0))
        if len(free) > MOST_TIED:
            return None
        order, R = pivoted_cholesky(signed_products(gram, problem.signs, free))
        basis = free[order[: len(R)]]
        by_row = np.linalg.norm(linalg.lapack.dtrtri(R[:, : len(R)])[0], axis=1)

        roots = np.sqrt(gram.diagonal + (np.median(gram.diagonal[free]) or 1.0))
        imbalance = abs(alpha @ problem.signs) + EPS * np.linalg.norm(alpha)
        residuals = np.abs(solution.margins[basis] - 1) + errors[basis] + imbalance * roots[basis] * roots[basis].min()
        move = 2 * float(np.linalg.norm(by_row) * np.linalg.norm(residuals))  # Twice, for the rounding of R itself.
        on_b = residuals.max() + move * roots[basis].min()
        return cls(basis, errors + move * roots + on_b, move * by_row + imbalance)
