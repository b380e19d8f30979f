"""A·diag(weights)·Aᵀ·y = r for a sparse A, by conjugate gradients. An interior-point method solves two in each step."""

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.rows import Array
from convexclf.rows.compiled import FlatRows, add_row, as_flat_rows, borrowed, borrowed_rows, compiled, row_dot
from convexclf.solvers.equations import conjugate_gradients

MOST_ITERATIONS = 1000
PASSES = 4
NO_RATE = 1e-100  # Of a variable that is in no equation.
LEAST_SHARE = 1e-12  # That the shared variables are taken to have in an equation, so that no odds are infinite.


class NormalEquations:
    """A variable that is in one equation alone, as a slack variable is, adds only to the diagonal."""

    def __init__(self, A: sparse.csr_array, budget: Budget) -> None:
        self.budget = budget
        columns = sparse.csr_array(A.T)
        self.is_lone = np.diff(columns.indptr) <= 1
        shared = columns[~self.is_lone]
        self.shared = as_flat_rows(shared)
        self.shared_squares = shared**2
        self.lone_squares = columns[self.is_lone] ** 2

    def solve(self, weights: Array, right_side: Array, floor: float) -> Array:
        of_shared = weights[~self.is_lone]
        of_lone = weights[self.is_lone] @ self.lone_squares
        diagonal = of_lone + of_shared @ self.shared_squares

        def times(y: Array) -> Array:
            self.budget.spend(2 * self.shared_squares.nnz)
            product = of_lone * y
            _add_gram_product(self.shared, of_shared, y[None], product[None])
            return np.asarray(product)

        return conjugate_gradients(
            times, right_side, lambda residual: residual / diagonal, accuracy=0.0, floor=floor, most=MOST_ITERATIONS
        )[0]

    def leverage_rates(self, weights: Array) -> Array:
        """For each variable, leverage / (1 − leverage) per unit of its weight.

        This is the mean-field estimate, which takes the inverse to be diagonal. It needs a few passes and no factor.
        """
        of_shared = weights[~self.is_lone]
        of_lone = weights[self.is_lone] @ self.lone_squares
        unspent = of_shared  # What is left of each weight for one equation, when the variable has served the others.
        for _ in range(PASSES):
            diagonal = unspent @ self.shared_squares + LEAST_SHARE * of_lone
            shared_rates = self.shared_squares @ (1 / (diagonal + of_lone))
            unspent = of_shared / (1 + of_shared * shared_rates)
        rates = np.empty(len(weights))
        rates[~self.is_lone] = shared_rates
        rates[self.is_lone] = self.lone_squares @ (1 / diagonal)
        return np.asarray(np.maximum(rates, NO_RATE))


@compiled
def _add_gram_product(columns: FlatRows, weights: Array, y: Array, product: Array) -> None:
    """Add Σⱼ weightⱼ·(aⱼ·y)·aⱼ, reading each column once."""
    columns, y, product = borrowed_rows(columns), borrowed(y), borrowed(product)
    for j in range(len(weights)):
        add_row(columns, j, weights[j] * row_dot(columns, j, y, 0), product, 0)
