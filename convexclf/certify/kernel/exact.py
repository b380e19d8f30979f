"""A polynomial or precomputed kernel's entries exactly. The classes overlap if u ≥ 0, Σuᵢyᵢ = 0 and Σuᵢyᵢφ(xᵢ) = 0."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convexclf.certify.exact.ratios import RationalRows, Ratios, integer_array, integer_matrix
from convexclf.data.given import as_fraction
from convexclf.problems.kernels import Polynomial, Precomputed
from convexclf.rows import Array

if TYPE_CHECKING:
    from convexclf.problems.kernel_svm import KernelSVM


def exact_block(problem: KernelSVM, rows: Array, columns: Array) -> tuple[Array, int] | None:
    """Whole numbers and their denominator, reading a float as the decimal that prints it. None for the RBF kernel."""
    kernel = problem.kernel
    if isinstance(kernel, Precomputed):
        block = problem.points[np.ix_(rows, columns)]
        entries = Ratios.read(block.ravel(), True)
        return entries.numerators.reshape(block.shape), entries.denominator
    if not isinstance(kernel, Polynomial):
        return None
    both, places = np.unique(np.append(rows, columns), return_inverse=True)
    given = problem.data.as_given
    if given.fractions is None or given.means is not None:
        X = RationalRows.read(problem.rows.take(both), np.ones(problem.rows.d, bool))
    else:
        X = RationalRows.of_fractions(given.fractions[both])
    left, right = np.split(X.block(np.arange(len(both)), np.union1d(X.column, [0]))[places], [len(rows)])
    terms = Ratios.of([as_fraction(kernel.gamma) / X.values.denominator**2, as_fraction(kernel.coef0)])
    factor, constant = terms.numerators
    products = integer_array(integer_matrix(left) * integer_matrix(right.T))
    return (factor * products + constant) ** kernel.degree, terms.denominator**kernel.degree


def hull_weights(problem: KernelSVM, rows: Array) -> Array | None:
    """Weights of these rows that sum to 1 in each class and give both the same mean, if their null space shows some.

    Σuᵢyᵢφ(xᵢ) is zero exactly when its product with each of those rows is.
    """
    if (exact := exact_block(problem, rows, rows)) is None:
        return None
    y = problem.signs[rows].astype(int).astype(object)
    null_space, nullity = integer_matrix(np.vstack([exact[0] * y, y])).nullspace()
    for u in integer_array(null_space).T[:nullity]:
        if (u >= 0).all() or (u <= 0).all():
            return np.asarray(2 * u / u.sum(), float)
    return None
