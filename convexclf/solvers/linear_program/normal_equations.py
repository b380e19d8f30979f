"""A·diag(weights)·Aᵀ·y = r for a sparse A, by conjugate gradients. An interior-point method solves two in each step."""

import numpy as np
from scipy import sparse

from convexclf import memory
from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.rows import Array, matrices
from convexclf.rows.compiled import compiled
from convexclf.solvers.equations import Solver, conjugate_gradients, factor

LOOSE = 0.02  # The share of an equation's diagonal entry, over the root of its length, that makes its slack matter.
NEGLIGIBLE = 1e-6  # A variable that adds less than this to a unit diagonal is left out of the entries beside it.
MOST_ITERATIONS = 300
MOST_FAILURES = 1  # Steps that a factor may leave unconverged.


class NormalEquations:
    """The preconditioner is the diagonal while that costs less than a factor, and the factor from then on."""

    def __init__(self, A: sparse.csr_array, is_slack: Array, budget: Budget) -> None:
        self.A = A
        self.transposed = sparse.csr_array(A.T)
        self.squares = A**2
        self.is_slack = is_slack
        self.budget = budget
        self.is_factored = False
        self.iterations = 0
        self.failures = 0
        self.weights = np.ones(A.shape[1])
        self.precondition: Solver = np.copy

    def prepare(self, weights: Array, precision: type, *, is_early: bool) -> None:
        """Choose the preconditioner for these weights. While it `is_early`, few equations are tight enough to gain."""
        self.weights = weights
        of_slacks, of_others = (self.squares @ (weights * part) for part in (self.is_slack, ~self.is_slack))
        is_tight = of_slacks * np.sqrt(np.diff(self.A.indptr)) <= LOOSE * of_others
        is_slow = self.iterations * 2 * self.A.nnz > _work(self.A, int(is_tight.sum()))
        is_unconverged = self.iterations >= MOST_ITERATIONS
        self.failures += is_unconverged and self.is_factored
        if self.failures > MOST_FAILURES:
            raise Stuck("the interior-point method's equations are too ill-conditioned")
        self.is_factored |= is_unconverged or (is_slow and not is_early)
        self.iterations = 0
        diagonal = of_slacks + of_others
        self.precondition = lambda residual: residual / diagonal  # This also frees the last factor.
        if self.is_factored and is_tight.any():
            self.precondition = self._by_blocks(is_tight, of_slacks, np.float64 if self.failures else precision)

    def solve(self, right_side: Array, floor: float) -> Array:
        y, iterations = conjugate_gradients(
            self._times, right_side, self.precondition, accuracy=0.0, floor=floor, most=MOST_ITERATIONS
        )
        self.iterations += iterations
        return y

    def _times(self, y: Array) -> Array:
        self.budget.spend(2 * self.A.nnz)
        return np.asarray(self.A @ (self.weights * (self.transposed @ y)))

    def _by_blocks(self, is_tight: Array, of_slacks: Array, precision: type) -> Solver:
        """Block elimination. The tight equations pin x, so what is left of a loose one is nearly its slack's weight."""
        tight = self.A[is_tight]
        loose = self.A[~is_tight]
        inverse = inverse_gram(tight, self.weights, precision, self.budget)

        def solve(residual: Array) -> Array:
            self.budget.spend(2 * self.A.nnz + tight.shape[0] ** 2)
            y = np.empty(len(residual))
            first = inverse(residual[is_tight])
            y[~is_tight] = (residual[~is_tight] - loose @ (self.weights * (first @ tight))) / of_slacks[~is_tight]
            y[is_tight] = first - inverse(tight @ (self.weights * (y[~is_tight] @ loose)))
            return y

        return solve


def inverse_gram(A: sparse.csr_array, weights: Array, precision: type, budget: Budget) -> Solver:
    """Of A·diag(weights)·Aᵀ, approximately."""
    size = A.shape[0]
    budget.spend(_work(A, size))
    memory.check(8 * size**2, "the interior-point method")
    roots = np.sqrt(A**2 @ weights)
    roots[roots == 0] = 1
    B = sparse.csc_array(matrices.rescale(A, 1 / roots, np.sqrt(weights)))
    gram = np.zeros((size, size), precision)
    _add_gram(B.data, B.indices, B.indptr, np.flatnonzero((B**2).sum(axis=0) > NEGLIGIBLE), gram)
    np.fill_diagonal(gram, 1)
    inverse = factor(gram, overwrite=True)
    return lambda residual: inverse(residual / roots) / roots


def _work(A: sparse.csr_array, size: int) -> float:
    return factorisation_work(size, size) / 8 + 10 * size**2 + 40 * int(A.nnz)


@compiled
def _add_gram(values: Array, rows: Array, starts: Array, columns: Array, gram: Array) -> None:
    """Add B·Bᵀ for these columns of a B in compressed sparse columns. SciPy's product takes ten times as long."""
    for j in columns:
        for entry in range(starts[j], starts[j + 1]):
            line = gram[rows[entry]]
            for other in range(starts[j], starts[j + 1]):
                line[rows[other]] += values[entry] * values[other]
