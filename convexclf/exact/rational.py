"""The KKT equations of one split of the rows, in rational arithmetic."""

from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz_mat

from convexclf.data.rows import Array
from convexclf.exact.decimals import DecimalRows, Ratios


class RationalKKT:
    """The SVM on the rows of A, whose last column belongs to b. `folded` is Σαᵢaᵢ over all other rows."""

    def __init__(self, A: DecimalRows, signs: Array, cost: Array, folded: Ratios, is_free: bool) -> None:
        self.A, self.signs, self.folded, self.is_free = A, signs.astype(int), folded, is_free
        self.low, self.high = np.full(len(cost), Fraction(0)), cost
        self.balance = self.signs * is_free
        self.shortfall, self.theta = np.zeros(len(cost)), folded

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, int]:
        """With θ₀ from the fixed multipliers, solve Kβ + yb = 1 − Aθ₀ and, for a free b, yᵀβ = −Σαᵢyᵢ."""
        A, size, fixed = self.A, len(basis), alpha.copy()
        fixed[basis] = 0
        start = self.folded + A.combine(Ratios.of(fixed))
        imbalance = start.numerators[-1]
        if self.is_free:
            start.numerators[-1] = 0
        margins, unit = A.times(start), A.denominator
        K = A.gram(basis, A.shape[1] - self.is_free).tolist()
        wanted = [(margins.denominator - margins.numerators[row]) * unit for row in basis]
        if self.is_free:
            signs = self.signs[basis].tolist()
            K, wanted = (
                [*([*line, y * unit**2] for line, y in zip(K, signs, strict=True)), [*signs, 0]],
                [*wanted, -imbalance],
            )
        solved = _solve(K, wanted)
        own = np.zeros(len(alpha), object)
        own[basis] = solved.numerators[:size]
        denominator = solved.denominator * start.denominator
        self.theta = start + A.combine(Ratios(own, denominator))
        if self.is_free:
            self.theta.numerators[-1] = solved.numerators[-1] * (self.theta.denominator // denominator)
        self.shortfall = shortfalls(A, self.theta).floats()
        return Ratios(own[basis], denominator).fractions(), 0

    def express(self, basis: list[int], row: int) -> Array | None:
        *K, products = self.A.gram([*basis, row], self.A.shape[1]).tolist()
        shares = _solve([line[:-1] for line in K], products[:-1])
        explained = sum(share * int(product) for share, product in zip(shares.numerators, products, strict=False))
        return shares.fractions() if explained == int(products[-1]) * shares.denominator else None

    def cycled(self) -> None:
        """Nothing here is noise, so Bland's rule alone ends a cycle."""


def shortfalls(A: DecimalRows, theta: Ratios, level: int = 1) -> Ratios:
    """level − m for each row."""
    margins = A.times(theta)
    return Ratios(level * margins.denominator - margins.numerators, margins.denominator)


def _solve(K: list[list[Any]], wanted: list[Any]) -> Ratios:
    if not K:
        return Ratios(np.zeros(0, object), 1)
    numerators, denominator = fmpz_mat(K).solve(fmpz_mat(len(K), 1, wanted)).numer_denom()
    return Ratios(np.array([int(value) for value in numerators.entries()], object), int(denominator))
