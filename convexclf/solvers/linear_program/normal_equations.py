"""A·diag(weights)·Aᵀ·y = r for a sparse A, by conjugate gradients. An interior-point method solves two in each step."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.rows import Array
from convexclf.rows.compiled import FlatRows, add_row, as_flat_rows, borrowed, borrowed_rows, compiled, row_dot
from convexclf.solvers.equations import conjugate_gradients
from convexclf.solvers.linear_program.blocks import by_blocks, work_of_factor

MOST_ITERATIONS = 500
# The share of a diagonal entry, over the root of the equation's length, at which its lone variables matter.
LOOSE = 0.02
LONG = 200  # Entries of a column, up to which it always counts on the diagonal.
BARELY = 1e-12
MEAN_FIELD_PASSES = 4
NO_RATE = 1e-100  # Of a variable that is in no equation.
MOST_ODDS = 1e12  # Of a lone variable whose equation has no other.

Solver = Callable[[Array, float], Array]


class NormalEquations:
    """A variable that is in one equation alone, as a slack variable is, adds only to the diagonal."""

    def __init__(self, A: sparse.csr_array, budget: Budget) -> None:
        self.A = A
        self.budget = budget
        columns = sparse.csr_array(A.T)
        self.is_lone = np.diff(columns.indptr) <= 1
        shared = columns[~self.is_lone]
        self.shared = as_flat_rows(shared)
        self.shared_squares = shared**2
        self.on_diagonal = np.where(np.diff(shared.indptr) > max(A.shape[0] / 2, LONG), BARELY, 1.0)
        """A constraint on all the weights adds one to the matrix's rank, and would swamp its diagonal."""
        self.lone_squares = columns[self.is_lone] ** 2
        self.is_factored = False
        self.iterations = 0
        """Of the last step."""

    def solver(self, weights: Array, *, is_early: bool) -> Solver:
        """From a right side, and the squared error that may be left, to y.

        The preconditioner is the diagonal until that has cost more than a factor. While it `is_early`, too few
        equations are tight for a factor to help.
        """
        of_shared = weights[~self.is_lone]
        of_lone = weights[self.is_lone] @ self.lone_squares
        diagonal = of_lone + (of_shared * self.on_diagonal) @ self.shared_squares
        is_tight = of_lone * np.sqrt(np.diff(self.A.indptr)) <= LOOSE * diagonal
        is_slow = self.iterations * 2 * self.A.nnz > work_of_factor(self.A, int(is_tight.sum()))
        self.is_factored |= self.iterations >= MOST_ITERATIONS or (is_slow and not is_early)
        self.iterations = 0
        precondition: Callable[[Array], Array] = partial(np.multiply, 1 / diagonal)
        if self.is_factored and is_tight.any():
            precondition = by_blocks(self.A, weights, is_tight, of_lone, self.budget)

        def times(y: Array) -> Array:
            self.budget.spend(2 * self.shared_squares.nnz)
            self.iterations += 1
            product = of_lone * y
            _add_gram_product(self.shared, of_shared, y[None], product[None])
            return np.asarray(product)

        return lambda right_side, floor: conjugate_gradients(
            times, right_side, precondition, accuracy=0.0, floor=floor, most=MOST_ITERATIONS
        )[0]

    def leverage_rates(self, weights: Array) -> Array:
        """For each variable, leverage / (1 − leverage) per unit of its weight.

        This is the mean-field estimate, which takes the inverse to be diagonal. It needs a few passes and no factor.
        """
        of_shared = weights[~self.is_lone]
        of_lone = weights[self.is_lone] @ self.lone_squares
        unspent = of_shared  # What is left of each weight for one equation, when the variable has served the others.
        for _ in range(MEAN_FIELD_PASSES):
            diagonal = (unspent * self.on_diagonal) @ self.shared_squares + of_lone / MOST_ODDS
            shared_rates = self.shared_squares @ (1 / (diagonal + of_lone))
            unspent = of_shared / (1 + of_shared * shared_rates)
        rates = np.empty(len(weights))
        rates[~self.is_lone] = shared_rates
        rates[self.is_lone] = self._with_one_per_equation(self.lone_squares @ (1 / diagonal), weights[self.is_lone])
        return np.asarray(np.maximum(rates, NO_RATE))

    def _with_one_per_equation(self, rates: Array, weights: Array) -> Array:
        """Only one of an equation's lone variables can be basic, so the likeliest lowers the others' odds."""
        lone = sparse.coo_array(self.lone_squares)
        odds = (rates * weights)[lone.row]
        greatest = np.zeros(self.A.shape[0])
        np.maximum.at(greatest, lone.col, odds)
        rivals = greatest[lone.col]
        rates[lone.row] /= np.where(odds < rivals, (1 + rivals) ** 2, 1.0)
        return rates


@compiled
def _add_gram_product(columns: FlatRows, weights: Array, y: Array, product: Array) -> None:
    """Add Σⱼ weightⱼ·(aⱼ·y)·aⱼ, reading each column once."""
    columns = borrowed_rows(columns)
    y = borrowed(y)
    product = borrowed(product)
    for j in range(len(weights)):
        add_row(columns, j, weights[j] * row_dot(columns, j, y, 0), product, 0)
