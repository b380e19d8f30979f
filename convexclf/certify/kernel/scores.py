"""|the computed Σⱼ βⱼK(xᵢ, xⱼ) − the true one| ≤ Σⱼ |βⱼ|·(the entry's error + γ·|Kᵢⱼ|), for the γ of one tile's sum.

The tiles' sums are added in extended precision. A precise evaluation does everything in that, and so gains three digits
where the platform's long double has them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convexclf.problems.kernel_matrix import TILE_COLUMNS, ComputedGram, Lifted
from convexclf.problems.kernels import Precomputed
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import Bounded

if TYPE_CHECKING:
    from convexclf.problems.kernel_svm import KernelSVM

EXTENDED = float(np.finfo(np.longdouble).eps) / 2


def bounded_scores(problem: KernelSVM, beta: Array, dtype: Any = np.float64, rows: Array | None = None) -> Bounded:
    """Without b."""
    kernel = problem.kernel
    u = float(np.finfo(dtype).eps) / 2
    if isinstance(kernel, Precomputed):
        lifted = Lifted(kernel, *kernel.lifted(problem.points))
        relative, absolute = kernel.error_factors(problem.points, 0, u)
    else:
        gram = ComputedGram(kernel, problem.points, dtype)
        lifted = gram.lifted
        relative, absolute = (each.astype(float) for each in kernel.error_factors(gram.X, gram.terms, u))

    support = np.flatnonzero(beta)
    sizes = np.abs(beta[support])
    signed = beta[support].astype(dtype)
    weights = np.column_stack([sizes, sizes * relative[support]])
    chosen = slice(None) if rows is None else rows
    values = np.zeros(len(beta[chosen]), np.longdouble)
    terms = np.zeros((len(values), 2))
    for where, some, tile in lifted.tiles(rows, support):
        values[where] += tile @ signed[some]
        terms[where] += np.abs(tile, out=tile).astype(float, copy=False) @ weights[some]

    of_sums = min(TILE_COLUMNS, len(support) + 1) * u + (2 + len(support) / TILE_COLUMNS) * EXTENDED
    errors = terms[:, 0] * (relative[chosen] + of_sums) + terms[:, 1] + absolute[chosen] * (absolute[support] @ sizes)
    return Bounded.of(
        values.astype(float), np.nan_to_num(1.01 * errors + EPS * np.abs(values).astype(float), nan=np.inf)
    )


def sharpened(problem: KernelSVM, beta: Array, plain: Bounded, b: float) -> Bounded:
    """With the rows that bear on the objective evaluated again, precisely."""
    margins = problem.signs * (plain.values + b)
    rows = np.flatnonzero(((beta != 0) | ~(margins > 1 + 2 * plain.errors)) & (problem.cost > 0))
    copy = Bounded.of(plain.values.copy(), plain.errors.copy())
    return copy.with_rows(rows, bounded_scores(problem, beta, np.longdouble, rows))
