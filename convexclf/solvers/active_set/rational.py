"""The SVM's dual in rational arithmetic: pivots on a few rows, then an exact check of all the others.

With θ = metric·(offset + Σαᵢaᵢ), the program is

    maximise level·Σαᵢtᵢ − ½ θ·(offset + Σαᵢaᵢ) subject to 0 ≤ αᵢ ≤ capᵢ.

At level 1 this is the SVM, in which a margin has tᵢ = 1 and a constraint has its own target and no cap. At level 0 it
finds the combination of the rows that is nearest to −offset.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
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
            equations = OfRows(A, self.system.levels(chosen, self.level), self.caps[chosen], linear, self.metric)
            alpha, held = pivot(
                equations, alpha, equations.independent(basis.tolist()) if held is None else held, budget
            )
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


class RationalKKT(ABC):
    """The KKT equations of one split of some rows. They need only the rows' products, and their shortfalls."""

    def __init__(self, caps: Array, on_b: Ratios, fixed_balance: Fraction) -> None:
        """`on_b` is each row's coefficient of a free b, and `fixed_balance` is the other rows' part of Σαᵢyᵢ."""
        self.low = np.full(len(caps), Fraction(0))
        self.high = caps
        self.on_b = on_b
        self.balance = on_b.numerators
        self.fixed_balance = fixed_balance * on_b.denominator
        self.shortfall = np.zeros(len(caps))

    @abstractmethod
    def products(self, rows: list[int]) -> tuple[Array, int]:
        """Of these rows without their coefficients of a free b, as whole numbers and their denominator."""

    @abstractmethod
    def shortfalls(self, alpha: Ratios, b: Fraction) -> Ratios: ...

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, int]:
        """With the shortfalls s from the fixed multipliers, solve Kβ + yb = s and, for a free b, yᵀβ = −Σαᵢyᵢ."""
        fixed = alpha.copy()
        fixed[basis] = 0
        others = Ratios.of(fixed)
        wanted = self.shortfalls(others, Fraction(0))[np.array(basis, int)]
        K, unit = self.products(basis)
        if self.balance.any():
            y = self.on_b.over(unit)[basis, None]
            K = np.block([[K, y], [y.T, np.zeros((1, 1), object)]])
            imbalance = (others * self.on_b).total() + self.fixed_balance / self.on_b.denominator
            wanted = wanted.joined(Ratios.of([-imbalance]))
        solved = solve_exactly(K, unit, wanted)
        moved = Ratios(np.zeros(len(alpha), object), solved.denominator)
        moved.numerators[basis] = solved.numerators[: len(basis)]
        self.shortfall = self.shortfalls(others + moved, solved[len(basis) :].total()).direction().floats()
        return solved[: len(basis)].fractions(), 0

    def express(self, basis: list[int], row: int) -> Array | None:
        G = self._gram([*basis, row])
        products = Ratios(G[-1, :-1], 1)
        shares = solve_exactly(G[:-1, :-1], 1, products)
        return shares.fractions() if (shares * products).total() == G[-1, -1] else None

    def independent(self, rows: list[int]) -> list[int]:
        return [rows[place] for place in independent(self._gram(rows))] if rows else []

    def cycled(self) -> None:  # noqa: B027
        """Nothing here is noise, so Bland's rule alone ends a cycle."""

    def _gram(self, rows: list[int]) -> Array:
        """Products that are dependent exactly as the whole rows are."""
        return np.asarray(self.products(rows)[0] + np.outer(self.balance[rows], self.balance[rows]))


class OfRows(RationalKKT):
    """From the rows A themselves. `linear` is the offset plus Σαᵢaᵢ over all other rows."""

    def __init__(self, A: RationalRows, levels: Ratios, caps: Array, linear: Ratios, metric: Ratios) -> None:
        self.A = A
        self.levels = levels
        self.linear = linear
        self.metric = metric
        self.free_b = Ratios(1 * (metric.numerators == 0), 1)
        self.theta = linear
        """At the last shortfalls."""
        super().__init__(caps, A.times(self.free_b), (linear * self.free_b).total())

    def products(self, rows: list[int]) -> tuple[Array, int]:
        gram, unit = self.A.gram(rows, self.metric)
        return integer_array(gram), unit

    def shortfalls(self, alpha: Ratios, b: Fraction) -> Ratios:
        self.theta = self.metric * (self.linear + self.A.combine(alpha)) + Ratios.of([b]) * self.free_b
        return self.levels + -self.A.times(self.theta)

    def work(self, basis: list[int]) -> float:
        """The solve grows as the cube of the basis, and its answer's digits as the basis times the entries' own."""
        largest = np.abs(self.A.values.numerators).max(initial=1)
        words = 1 + (2 * int(largest).bit_length() + self.metric.denominator.bit_length()) / 64
        entries = len(self.A.row)
        return float(5 * len(basis) ** 3 * words**2 + entries * (1000 + 5 * len(basis) * words))


class OfProducts(RationalKKT):
    """From the whole numbers Q = unit·yᵢyⱼKᵢⱼ of a kernel. `at_zero` are the shortfalls that the other rows leave."""

    def __init__(self, Q: Array, unit: int, y: Ratios, caps: Array, at_zero: Ratios, fixed_balance: Fraction) -> None:
        self.Q = Q
        self.unit = unit
        self.at_zero = at_zero
        super().__init__(caps, y, fixed_balance)

    def products(self, rows: list[int]) -> tuple[Array, int]:
        return self.Q[np.ix_(rows, rows)], self.unit

    def shortfalls(self, alpha: Ratios, b: Fraction) -> Ratios:
        margins = Ratios(self.Q @ alpha.numerators, self.unit * alpha.denominator) + Ratios.of([b]) * self.on_b
        return self.at_zero + -margins

    def work(self, basis: list[int]) -> float:
        words = 1 + int(self.Q.diagonal().max()).bit_length() / 64
        return float(5 * len(basis) ** 3 * words**2 + self.Q.size * (100 + len(basis) * words))


def independent(G: Array) -> list[int]:
    """Rows that their products G show to be independent modulo a prime, and so in the rationals too.

    Earlier ones are preferred.
    """
    echelon, rank = nmod_mat(integer_matrix(G), PRIME).rref()
    return list(map(int, np.argmax(integer_array(echelon)[:rank] != 0, axis=1)))


def solve_exactly(K: Any, unit: int, wanted: Ratios) -> Ratios:
    """The x with (K / unit)·x = wanted."""
    if not len(K):
        return Ratios.zeros(0)
    numerators, denominator = integer_matrix(K).solve(integer_matrix(wanted.numerators[:, None])).numer_denom()
    return Ratios(integer_array(numerators).ravel() * unit, int(denominator) * wanted.denominator)
