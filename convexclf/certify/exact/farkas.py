"""Farkas's lemma: either target = Σuᵢaᵢ with every uᵢ ≥ 0, or some θ has every aᵢ·θ ≥ 0 and target·θ < 0.

A search may suggest either. It counts once a function here has checked it on the user's own numbers.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from convexclf.budget import Budget, factorisation_work
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import SMALLEST, Ratios, integer_array, integer_matrix
from convexclf.rows import Array
from convexclf.rows.rounding import gamma

WHITENING_WORK = 3000  # Per entry.


@dataclass(frozen=True)
class Combination:
    """Rows that make the target, with their positive weights rounded to floats. Only a check makes one."""

    rows: Array
    weights: Array


def conflict_target(system: Inequalities) -> Ratios:
    """Rows (aᵢ, tᵢ) that make this target have Σuᵢaᵢ = 0 and Σuᵢtᵢ = 1, so the sum of their aᵢ·θ ≥ tᵢ reads 0 ≥ 1."""
    return Ratios.of(np.arange(system.width) == system.width - 1)


def is_direction(system: Inequalities, target: Ratios, among: Array, theta: Ratios, budget: Budget) -> bool:
    """Whether θ shows that no combination of these rows is the target."""
    return (target * theta).total() < 0 and bool((system.excess(theta, 0, among, budget) >= 0).all())


def from_fractions(system: Inequalities, target: Ratios, rows: Array, u: Ratios, budget: Budget) -> Combination | None:
    """The combination with exactly these weights, if it is one."""
    remainder = system.exact(rows, budget).combine(u) + -target
    return None if remainder.numerators.any() or (u.signs() <= 0).any() else Combination(rows, u.floats())


@dataclass(frozen=True)
class Equations:
    """Σuᵢaᵢ = target over some rows, in integers, on the columns that the rows or the target use."""

    rows: Array
    numerators: Array
    """The rows', and last the target's."""
    row_denominator: int
    target_denominator: int

    @classmethod
    def of(cls, system: Inequalities, target: Ratios, rows: Array, budget: Budget) -> "Equations":
        A = system.exact(rows, budget)
        columns = np.union1d(A.column, np.flatnonzero(target.numerators))
        numerators = np.vstack([A.block(np.arange(len(rows)), columns), target.numerators[columns]])
        return cls(rows, numerators, A.values.denominator, target.denominator)

    @property
    def count(self) -> int:
        return int(self.numerators.shape[1])

    @cached_property
    def in_floats(self) -> tuple[Array, Array]:
        """The rows and the target, each entry rounded once, with every equation scaled to a size near 1."""
        rows = self.numerators[:-1]
        target = self.numerators[-1] * self.row_denominator / (self._units * self.target_denominator)
        return (rows / self._units).astype(float), target.astype(float)

    def whitened(self, budget: Budget) -> "Equations":
        """Equations with the same solutions, in which floats resolve twelve more digits.

        A computed column is dependent on the others in floats and independent of them exactly. Multiplying both sides
        by one matrix, exactly, magnifies that last equation. The matrix is nonsingular if the result is.
        """
        if len(self.rows) < self.count:  # The matrix would not be square, and would lose equations.
            return self
        budget.spend(WHITENING_WORK * self.numerators.size)
        _, values, Vt = np.linalg.svd(self.in_floats[0], full_matrices=False)
        factors = np.frompyfunc(int, 1, 1)(Vt.T * (2.0**60 * values[0] / np.maximum(values, 1e-12 * values[0])))
        scaled = self.numerators * (self._units.max() // self._units)
        return replace(self, numerators=integer_array(integer_matrix(scaled) * integer_matrix(factors)))

    def enclosed(self, places: Array, budget: Budget) -> Combination | None:
        """The combination of these of the rows, if they are as many as the equations and bounds show it to be one."""
        if not 0 < len(places) == self.count:
            return None
        rows, target = self.in_floats
        weights = positive_solution(rows[places].T, target, budget)
        return None if weights is None else Combination(self.rows[places], weights)

    @cached_property
    def _units(self) -> Array:
        """Per equation, a power of two above its largest entry."""
        largest = np.abs(self.numerators[:-1]).max(axis=0)
        return np.array([1 << int(entry).bit_length() for entry in largest], object)


def positive_solution(M: Array, wanted: Array, budget: Budget) -> Array | None:
    """The solution of Mu = wanted, if error bounds show it to be positive. The entries are exact ones, rounded once.

    With R close to the inverse of M and ρ = ‖I − RM‖ < 1, M is nonsingular and the exact solution lies within
    ‖R(wanted − Mu)‖ / (1 − ρ) of any u. That settles rows in general position far faster than an exact solve.
    """
    size = len(M)
    budget.spend(10 * factorisation_work(size, size))
    factors, pivots, _ = linalg.lapack.dgetrf(M)
    R = linalg.lapack.dgetrs(factors, pivots, np.eye(size))[0]
    with np.errstate(all="ignore"):  # A singular M gives NaN, which fails the comparisons.
        u = R @ wanted
        u += R @ (wanted - M @ u)
        rounding = 2 * gamma(size)  # Of the products, and of the entries of M and the target.
        contraction = np.max(np.sum(np.abs(np.eye(size) - R @ M) + rounding * (np.abs(R) @ np.abs(M)), axis=1))
        residual = np.abs(wanted - M @ u) + rounding * (np.abs(wanted) + np.abs(M) @ np.abs(u))
        residual += 2 * SMALLEST * (1 + np.abs(u).sum())  # For entries too small for a float.
        return np.asarray(u) if contraction < 0.25 and u.min() > 2 * np.max(np.abs(R) @ residual) else None
