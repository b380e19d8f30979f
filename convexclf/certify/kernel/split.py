"""How far the exact optimum's margins can be from a solution's, to first order in its errors and not their root.

Let B be independent rows with free multipliers, G = RᵀR their products, and r their distance from the margin. Putting
them exactly on it moves w by at most Δ = ‖R⁻¹‖·‖r‖, and αᵢ by at most Δ·‖row i of R⁻¹‖. If that leaves those
multipliers free and every other row on its side, the moved point is the exact optimum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from convexclf.certify.kernel.solution import KernelSolution
from convexclf.problems.kernel_matrix import Gram
from convexclf.rows import EPS, Array

DEPENDENT = 1e-13  # The share of a row's squared length within which it lies in the span of others.
MOST_TIED = 6000


def signed_products(gram: Gram, signs: Array, rows: Array) -> Array:
    """yᵢyⱼ(Kᵢⱼ + ρ). The constant ρ stands for b, and makes rows of both classes independent even where K is zero."""
    G = gram.block(rows, rows)
    G += np.median(gram.diagonal[rows]) or 1.0
    G *= signs[rows]
    G *= signs[rows, None]
    return G


def pivoted_cholesky(G: Array) -> tuple[Array, Array]:
    """An order of the rows with the independent ones first, and R with RᵀR = G in that order, with a row for each."""
    if not len(G):
        return np.zeros(0, int), G
    roots = np.sqrt(G.diagonal())
    scaled = G / roots
    scaled /= roots[:, None]
    R, order, rank, _ = linalg.lapack.dpstrf(scaled.T, tol=DEPENDENT, overwrite_a=True)
    R = np.triu(R[:rank])
    R *= roots[order - 1]
    return order - 1, R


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
