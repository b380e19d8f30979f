"""The SVM's dual in rational arithmetic: pivots on a few rows, then an exact check of all the others.

With θ = metric·(offset + Σαᵢaᵢ), the program is

    maximise level·Σαᵢtᵢ − ½ θ·(offset + Σαᵢaᵢ) subject to 0 ≤ αᵢ ≤ capᵢ.

At level 1 this is the SVM, in which a margin has tᵢ = 1 and a constraint has its own target and no cap. At level 0 it
finds the combination of the rows that is nearest to −offset.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import nmod_mat

from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import ZERO, RationalRows, Ratios, integer_array, integer_matrix
from convexclf.rows import Array
from convexclf.solvers.active_set.pivoting import pivot
from convexclf.solvers.working_set import grown, worst

PRIME = 2**61 - 1
FEWEST_ADDED = 10


@dataclass(frozen=True)
class Multipliers:
    """α as fractions on some rows. On the rows in `capped` it is at its cap, and on all others it is zero."""

    rows: Array
    values: Array
    capped: Array


@dataclass(frozen=True, eq=False)
class RationalDual:
    system: Inequalities
    among: Array
    """The rows that have a multiplier."""
    level: int
    offset: Ratios
    caps: Array
    """For each row of the system, a fraction or infinity."""
    metric: Ratios
    """Per column. A last entry of zero is a free intercept, which needs Σαᵢyᵢ = 0 and is that equation's multiplier."""

    def solve(self, start: Multipliers, basis: Array, budget: Budget) -> tuple[Ratios, Multipliers]:
        """θ and α at the optimum. `basis` holds places in ``start.rows`` that are thought to be on the margin."""
        alpha = start.values
        capped = start.capped
        linear = self.offset + self._at_caps(capped, budget)
        held: list[int] | None = None

        def on_rows(chosen: Array) -> Ratios:
            nonlocal alpha, capped, linear, held
            joined = chosen[len(alpha) :]
            is_capped = np.isin(joined, capped)
            linear += -self._at_caps(joined[is_capped], budget)
            capped = np.setdiff1d(capped, joined)
            alpha = np.append(alpha, np.where(is_capped, self.caps[joined], ZERO))
            A = self.system.exact(chosen, budget)
            equations = RationalKKT(A, self.system.levels(chosen, self.level), self.caps[chosen], linear, self.metric)
            alpha, held = pivot(equations, alpha, independent_rows(A, basis.tolist()) if held is None else held, budget)
            return equations.theta

        theta, chosen = grown(
            start.rows, on_rows, lambda theta, chosen: self._disagreeing(theta, chosen, capped, budget)
        )
        return theta, Multipliers(chosen, alpha, capped)

    def _at_caps(self, rows: Array, budget: Budget) -> Ratios:
        """Σ capᵢ·aᵢ."""
        total = Ratios.zeros(self.system.width)
        for some in self.system.runs(rows, None):
            total += self.system.exact(some, budget).combine(Ratios.of(self.caps[some]))
        return total

    def _disagreeing(self, theta: Ratios, chosen: Array, capped: Array, budget: Budget) -> Array:
        """Some of the other rows whose multiplier does not fit their side of the margin, the worst first."""
        if self.level == 0:
            if not theta.numerators.any():
                return chosen[:0]
            theta = theta.direction()  # A residual may be too small for floats, and only signs matter.
        others = self.among[~np.isin(self.among, chosen)]
        sides = np.where(np.isin(others, capped), 1, -1)
        for places, excess in self.system.excesses(theta, self.level, others, budget):
            if len(wrong := worst(sides[places] * excess, max(FEWEST_ADDED, len(chosen)))):
                return np.asarray(others[places[wrong]])
        return chosen[:0]


class RationalKKT:
    """The KKT equations of one split of A's rows. `linear` is the offset plus Σαᵢaᵢ over all other rows."""

    def __init__(self, A: RationalRows, levels: Ratios, caps: Array, linear: Ratios, metric: Ratios) -> None:
        self.A = A
        self.levels = levels
        self.linear = linear
        self.metric = metric
        self.low = np.full(len(caps), Fraction(0))
        self.high = caps
        self.is_free = metric.numerators[-1] == 0
        last_column = A.block(np.arange(len(caps)), np.array([A.shape[1] - 1]))[:, 0]
        self.balance = last_column * self.is_free
        self.fixed_balance = linear[-1:].total() * A.values.denominator
        self.shortfall = np.zeros(len(caps))
        self.theta = linear

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, int]:
        """With θ₀ from the fixed multipliers, solve Kβ + yb = level − Aθ₀ and, for a free b, yᵀβ = −Σαᵢyᵢ."""
        A = self.A
        fixed = alpha.copy()
        fixed[basis] = 0
        total = self.linear + A.combine(Ratios.of(fixed))
        wanted = self._shortfalls(self.metric * total)[np.array(basis, int)]
        gram, unit = A.gram(basis, self.metric)
        K = integer_array(gram)
        if self.is_free:
            y = self.balance[basis][:, None] * (unit // A.values.denominator)
            K = np.block([[K, y], [y.T, np.zeros((1, 1), object)]])
            wanted = wanted.joined(-total[-1:])
        solved = solve_exactly(K, unit, wanted)
        own = Ratios(np.zeros(len(alpha), object), solved.denominator)
        own.numerators[basis] = solved.numerators[: len(basis)]
        self.theta = self.metric * (total + A.combine(own))
        if self.is_free:
            self.theta = self.theta[:-1].joined(solved[-1:])
        self.shortfall = self._shortfalls(self.theta).direction().floats()
        return solved[: len(basis)].fractions(), 0

    def express(self, basis: list[int], row: int) -> Array | None:
        gram = integer_array(self.A.gram([*basis, row], _ones(self.A.shape[1]))[0])
        products = Ratios(gram[-1, :-1], 1)
        shares = solve_exactly(gram[:-1, :-1], 1, products)
        return shares.fractions() if (shares * products).total() == gram[-1, -1] else None

    def work(self, basis: list[int]) -> float:
        """The solve grows as the cube of the basis, and its answer's digits as the basis times the entries' own."""
        largest = np.abs(self.A.values.numerators).max(initial=1)
        words = 1 + (2 * int(largest).bit_length() + self.metric.denominator.bit_length()) / 64
        entries = len(self.A.row)
        return float(5 * len(basis) ** 3 * words**2 + entries * (1000 + 5 * len(basis) * words))

    def cycled(self) -> None:
        """Nothing here is noise, so Bland's rule alone ends a cycle."""

    def _shortfalls(self, theta: Ratios) -> Ratios:
        return self.levels + -self.A.times(theta)


def independent_rows(A: RationalRows, chosen: list[int]) -> list[int]:
    products = integer_array(A.gram(chosen, _ones(A.shape[1]))[0]) if chosen else np.zeros((0, 0))
    return [chosen[place] for place in independent(products, list(range(len(chosen))))]


def independent(G: Array, chosen: list[int]) -> list[int]:
    """Chosen rows that their products G show to be independent modulo a prime, and so in the rationals too.

    Earlier ones are preferred.
    """
    if not chosen:
        return []
    echelon, rank = nmod_mat(integer_matrix(G[np.ix_(chosen, chosen)]), PRIME).rref()
    leading = np.argmax(integer_array(echelon)[:rank] != 0, axis=1)
    return [chosen[place] for place in leading]


def _ones(size: int) -> Ratios:
    return Ratios(np.ones(size, object), 1)


def solve_exactly(K: Any, unit: int, wanted: Ratios) -> Ratios:
    """The x with (K / unit)·x = wanted."""
    if not len(K):
        return Ratios.zeros(0)
    numerators, denominator = integer_matrix(K).solve(integer_matrix(wanted.numerators[:, None])).numer_denom()
    return Ratios(integer_array(numerators).ravel() * unit, int(denominator) * wanted.denominator)
