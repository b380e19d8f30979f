"""The search for one side of Farkas's alternative. `certify.exact.farkas` checks whichever it finds."""

from fractions import Fraction

import numpy as np
from flint import nmod_mat

from convexclf.budget import Budget
from convexclf.certify.exact.farkas import Combination, Equations, from_fractions, is_direction
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios, integer_matrix
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.solvers.active_set.rational import PRIME, Multipliers, RationalDual
from convexclf.solvers.existence import cone

QUICK_COLUMNS = 20  # Up to here exact pivots are quick, however long the numbers.
LONG_NUMBERS = 2**40  # Entries over a smaller denominator were typed, and carry no rounding.
WHITENED_ENTRIES = 400_000


def decide(system: Inequalities, target: Ratios, among: Array, guess: Array, budget: Budget) -> Combination | Ratios:
    """The combination or the direction. `guess` holds rows that may take part, the likeliest first."""
    guess = guess[: system.width]
    equations = Equations.of(system, target, guess, budget)
    if combination := equations.enclosed(np.arange(len(guess)), budget):
        return combination
    is_degenerate = equations.count > max(QUICK_COLUMNS, len(guess)) and equations.row_denominator > LONG_NUMBERS
    if is_degenerate and (combination := _after_whitening(system, target, among, guess, budget)):
        return combination
    return _by_exact_pivots(system, target, among, guess, budget)


def _by_exact_pivots(
    system: Inequalities, target: Ratios, among: Array, guess: Array, budget: Budget
) -> Combination | Ratios:
    """Project the target on the rows' cone. What is left over, if anything, is the direction."""
    no_caps = np.broadcast_to(np.array(np.inf, object), system.n)
    program = RationalDual(system, among, 0, -target, no_caps, Ratios(np.ones(system.width, object), 1))
    start = Multipliers(guess, np.full(len(guess), Fraction(0)), guess[:0])
    residual, found = program.solve(start, np.arange(len(guess)), budget)
    if residual.numerators.any():
        if is_direction(system, target, among, residual.direction(), budget.renewed()):
            return residual.direction()
    else:
        used = np.flatnonzero(found.values)
        if combination := from_fractions(system, target, found.rows[used], Ratios.of(found.values[used]), budget):
            return combination
    raise Stuck("a witness failed its check, which is a fault in convexclf")


def _after_whitening(
    system: Inequalities, target: Ratios, among: Array, guess: Array, budget: Budget
) -> Combination | None:
    """Guess again in coordinates in which floats see every direction."""
    if system.width**2 > WHITENED_ENTRIES / 2:
        return None
    count = min(len(among), WHITENED_ENTRIES // system.width)
    chosen = np.union1d(guess, among[np.linspace(0, len(among) - 1, count).astype(int)])
    equations = Equations.of(system, target, chosen, budget)
    if nmod_mat(integer_matrix(equations.numerators[:-1]), PRIME).rank() < equations.count:
        return None
    equations = equations.whitened(budget).whitened(budget)
    rows, wanted = equations.in_floats
    projection = cone.project(Design.of_matrix(rows), wanted, np.arange(len(chosen)), budget)
    if projection.residual is not None and system.has_targets and len(chosen) == len(among):
        raise Stuck("whether the rows conflict depends on their rounding")
    return equations.enclosed(projection.rows, budget)
