"""Farkas's alternative, decided on the user's own numbers.

Either the target is Σuᵢaᵢ with every uᵢ ≥ 0, or some direction θ has every aᵢ·θ ≥ 0 and target·θ < 0. Floating point
suggests the rows to start from, and has no say in the answer.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import linalg

from convexclf.data.rows import Array
from convexclf.exact.budget import Budget, factorisation_work
from convexclf.exact.inequalities import Inequalities
from convexclf.exact.rational import Multipliers, RationalDual
from convexclf.exact.ratios import RationalRows, Ratios
from convexclf.exact.rounding import gamma


@dataclass(frozen=True)
class Combination:
    """Rows that make the target, with their positive weights rounded to floats."""

    rows: Array
    weights: Array


def decide(system: Inequalities, target: Ratios, among: Array, guess: Array, budget: Budget) -> Combination | Ratios:
    """The combination or the direction. `guess` holds rows that may take part, the likeliest first."""
    guess = guess[: system.width]
    weights = _enclosed_weights(system.exact(guess, budget), target, budget)
    if weights is not None:
        return Combination(guess, weights)
    no_caps = np.broadcast_to(np.array(np.inf, object), system.n)
    program = RationalDual(system, among, 0, -target, no_caps, Ratios(np.ones(system.width, object), 1))
    start = Multipliers(guess, np.full(len(guess), Fraction(0)), guess[:0])
    residual, found = program.solve(start, np.arange(len(guess)), budget)
    if residual.numerators.any():
        return residual.direction()
    used = np.flatnonzero(found.values)
    return Combination(found.rows[used], Ratios.of(found.values[used]).floats())


def _enclosed_weights(A: RationalRows, target: Ratios, budget: Budget) -> Array | None:
    """The solution of Aᵀu = target, if that system is square and error bounds show the solution to be positive.

    With R close to the inverse of M = Aᵀ and ρ = ‖I − RM‖ < 1, M is regular and the exact solution lies within
    ‖R(target − Mu)‖ / (1 − ρ) of any u. That settles rows in general position far faster than an exact solve.
    """
    columns = np.union1d(A.column, np.flatnonzero(target.numerators))
    size = len(columns)
    if size != A.shape[0] or not size:
        return None
    budget.spend(10 * factorisation_work(size, size))
    M = (A.block(np.arange(size), columns).T / A.values.denominator).astype(float)
    wanted = target[columns].floats()
    factors, pivots, _ = linalg.lapack.dgetrf(M)
    R = linalg.lapack.dgetrs(factors, pivots, np.eye(size))[0]
    with np.errstate(all="ignore"):  # A singular M gives NaN, which fails the comparisons.
        u = R @ wanted
        u += R @ (wanted - M @ u)
        rounding = 2 * gamma(size)  # Of the products, and of the entries of M and the target.
        contraction = np.max(np.sum(np.abs(np.eye(size) - R @ M) + rounding * (np.abs(R) @ np.abs(M)), axis=1))
        residual = np.abs(wanted - M @ u) + rounding * (np.abs(wanted) + np.abs(M) @ np.abs(u))
        return np.asarray(u) if contraction < 0.25 and u.min() > 2 * np.max(np.abs(R) @ residual) else None
