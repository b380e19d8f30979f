"""A preconditioner for A·diag(weights)·Aᵀ, from a dense factor of the block of its tight equations."""

import numpy as np
from scipy import sparse

from convexclf import memory
from convexclf.budget import Budget, factorisation_work
from convexclf.rows import Array, matrices
from convexclf.rows.compiled import compiled
from convexclf.solvers.equations import Solver, factor

NEGLIGIBLE = 1e-6  # A variable that adds less than this to a unit diagonal is left out of the entries beside it.


def by_blocks(A: sparse.csr_array, weights: Array, is_tight: Array, of_lone: Array, budget: Budget) -> Solver:
    """Block elimination. The tight equations pin x, so a loose one is left with about its lone variables' part."""
    tight = A[is_tight]
    loose = A[~is_tight]
    budget.spend(work_of_factor(A, tight.shape[0]))
    inverse = _inverse_gram(tight, weights)

    def solve(residual: Array) -> Array:
        budget.spend(2 * A.nnz + tight.shape[0] ** 2)
        y = np.empty(len(residual))
        first = inverse(residual[is_tight])
        y[~is_tight] = (residual[~is_tight] - loose @ (weights * (first @ tight))) / of_lone[~is_tight]
        y[is_tight] = first - inverse(tight @ (weights * (y[~is_tight] @ loose)))
        return y

    return solve


def work_of_factor(A: sparse.csr_array, tight: int) -> float:
    return factorisation_work(tight, tight) / 3 + 10 * tight**2 + 40 * int(A.nnz)


def _inverse_gram(A: sparse.csr_array, weights: Array) -> Solver:
    size = A.shape[0]
    memory.check(8 * size**2, "the interior-point method")
    roots = np.sqrt(A**2 @ weights)
    roots[roots == 0] = 1
    B = sparse.csc_array(matrices.rescale(A, 1 / roots, np.sqrt(weights)))
    gram = np.zeros((size, size))
    _add_gram(B.data, B.indices, B.indptr, np.flatnonzero((B**2).sum(axis=0) > NEGLIGIBLE), gram)
    np.fill_diagonal(gram, 1)
    inverse = factor(gram, overwrite=True)
    return lambda residual: inverse(residual / roots) / roots


@compiled
def _add_gram(values: Array, rows: Array, starts: Array, columns: Array, gram: Array) -> None:
    """Add B·Bᵀ for these columns of a B in compressed sparse columns. SciPy's product takes ten times as long."""
    for j in columns:
        for entry in range(starts[j], starts[j + 1]):
            line = gram[rows[entry]]
            for other in range(starts[j], starts[j + 1]):
                line[rows[other]] += values[entry] * values[other]
