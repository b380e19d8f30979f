"""Farkas's alternative, decided on the user's own numbers.

Either the target is Σuᵢaᵢ with every uᵢ ≥ 0, or some direction θ has every aᵢ·θ ≥ 0 and target·θ < 0. Floating point
suggests the rows to start from, and has no say in the answer.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import nmod_mat
from scipy import linalg

from convexclf.budget import Budget, factorisation_work
from convexclf.certify.candidate import Stuck
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import SMALLEST, Ratios, integer_array, integer_matrix
from convexclf.certify.rounding import gamma
from convexclf.problems.design import Design
from convexclf.rows.matrices import Array
from convexclf.solvers.active_set.rational import PRIME, Multipliers, RationalDual
from convexclf.solvers.existence import cone

QUICK_COLUMNS = 20  # Up to here exact pivots are quick, however long the numbers.
LONG_NUMBERS = 2**40  # Entries over a smaller denominator were typed, and carry no rounding.
WHITENED_ENTRIES = 400_000
WHITENING_WORK = 3000  # Per entry.


@dataclass(frozen=True)
class Combination:
    """Rows that make the target, with their positive weights rounded to floats."""

    rows: Array
    weights: Array


def decide(system: Inequalities, target: Ratios, among: Array, guess: Array, budget: Budget) -> Combination | Ratios:
    """The combination or the direction. `guess` holds rows that may take part, the likeliest first."""
    guess = guess[: system.width]
    A = system.exact(guess, budget)
    columns = np.union1d(A.column, np.flatnonzero(target.numerators))
    if 0 < len(columns) == len(guess):
        M = A.block(np.arange(len(guess)), columns).T / A.values.denominator
        if (weights := _enclosed_weights(M.astype(float), target[columns].floats(), budget)) is not None:
            return Combination(guess, weights)
    is_degenerate = len(columns) > max(QUICK_COLUMNS, len(guess)) and A.values.denominator > LONG_NUMBERS
    if is_degenerate and (combination := _after_whitening(system, target, among, guess, budget)):
        return combination
    no_caps = np.broadcast_to(np.array(np.inf, object), system.n)
    program = RationalDual(system, among, 0, -target, no_caps, Ratios(np.ones(system.width, object), 1))
    start = Multipliers(guess, np.full(len(guess), Fraction(0)), guess[:0])
    residual, found = program.solve(start, np.arange(len(guess)), budget)
    if residual.numerators.any():
        return residual.direction()
    used = np.flatnonzero(found.values)
    return Combination(found.rows[used], Ratios.of(found.values[used]).floats())


def _after_whitening(
    system: Inequalities, target: Ratios, among: Array, guess: Array, budget: Budget
) -> Combination | None:
    """Guess again in coordinates in which floats see every direction.

    A computed column is dependent on the others in floats and independent of them exactly, so a guess misses the
    equation of its rounding. Multiplying the rows and the target by one matrix, exactly, magnifies that equation and
    changes no solution.
    """
    if system.width**2 > WHITENED_ENTRIES / 2:
        return None
    count = min(len(among), WHITENED_ENTRIES // system.width)
    chosen = np.union1d(guess, among[np.linspace(0, len(among) - 1, count).astype(int)])
    A = system.exact(chosen, budget)
    columns = np.union1d(A.column, np.flatnonzero(target.numerators))
    block = np.vstack([A.block(np.arange(len(chosen)), columns), target.numerators[columns]])
    if len(chosen) < len(columns) or nmod_mat(integer_matrix(block[:-1]), PRIME).rank() < len(columns):
        return None
    for _ in range(2):  # Each round resolves twelve more digits.
        budget.spend(WHITENING_WORK * block.size)
        floats, units = _in_own_units(block[:-1])
        _, values, Vt = np.linalg.svd(floats, full_matrices=False)
        factors = np.frompyfunc(int, 1, 1)(Vt.T * (2.0**60 * values[0] / np.maximum(values, 1e-12 * values[0])))
        block = integer_array(integer_matrix(block * (units.max() // units)) * integer_matrix(factors))
    floats, units = _in_own_units(block[:-1])
    wanted = (block[-1] * A.values.denominator / (units * target.denominator)).astype(float)
    found = cone.project(Design.of_matrix(floats), wanted, np.arange(len(chosen)), budget)
    if found.residual is not None and system.has_targets and len(chosen) == len(among):
        raise Stuck("whether the rows conflict depends on their rounding")
    if len(found.rows) != len(columns):
        return None
    weights = _enclosed_weights(floats[found.rows].T, wanted, budget)
    return None if weights is None else Combination(chosen[found.rows], weights)


def _in_own_units(block: Array) -> tuple[Array, Array]:
    """Integers as floats of at most 1, and the power of two that each column was divided by."""
    units = np.array([1 << int(largest).bit_length() for largest in np.abs(block).max(axis=0)], object)
    return (block / units).astype(float), units


def _enclosed_weights(M: Array, wanted: Array, budget: Budget) -> Array | None:
    """The solution of Mu = wanted, if error bounds show it to be positive. The entries are exact ones, rounded once.

    With R close to the inverse of M and ρ = ‖I − RM‖ < 1, M is regular and the exact solution lies within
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
