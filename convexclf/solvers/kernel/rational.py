"""The KKT equations of one split of a block of rows, from their exact dot products."""

from fractions import Fraction

import numpy as np

from convexclf.certify.exact.ratios import Ratios
from convexclf.rows import Array
from convexclf.solvers.active_set.rational import solve_exactly


class RationalGramKKT:
    """The shortfalls are `at_zero` − Qα/unit − yb, for the whole numbers Q = unit·yᵢyⱼKᵢⱼ."""

    def __init__(self, Q: Array, unit: int, y: Array, caps: Array, at_zero: Ratios, fixed_balance: Fraction) -> None:
        self.Q = Q
        self.G = Q + unit * y * y[:, None]
        self.unit = unit
        self.balance = y
        self.fixed_balance = fixed_balance
        self.at_zero = at_zero
        self.low = np.full(len(y), Fraction(0))
        self.high = caps
        self.shortfall = np.zeros(len(y))

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, int]:
        fixed = alpha.copy()
        fixed[basis] = 0
        others = Ratios.of(fixed)
        shortfall = self.at_zero + -Ratios(self.Q @ others.numerators, self.unit * others.denominator)
        border = self.balance[basis][:, None] * self.unit
        K = np.block([[self.Q[np.ix_(basis, basis)], border], [border.T, np.zeros((1, 1), object)]])
        imbalance = self.balance @ fixed + self.fixed_balance
        solved = solve_exactly(K, self.unit, shortfall[np.array(basis)].joined(Ratios.of([-imbalance])))
        columns = np.column_stack([self.Q[:, basis], self.balance * self.unit])
        shortfall += -Ratios(columns @ solved.numerators, self.unit * solved.denominator)
        self.shortfall = shortfall.direction().floats()
        return solved[:-1].fractions(), 0

    def express(self, basis: list[int], row: int) -> Array | None:
        products = Ratios(self.G[row, basis], 1)
        shares = solve_exactly(self.G[np.ix_(basis, basis)], 1, products)
        return shares.fractions() if (shares * products).total() == self.G[row, row] else None

    def work(self, basis: list[int]) -> float:
        words = 1 + int(self.G.diagonal().max()).bit_length() / 64
        return float(5 * len(basis) ** 3 * words**2 + self.Q.size * (100 + len(basis) * words))

    def cycled(self) -> None:
        """Nothing here is noise, so Bland's rule alone ends a cycle."""
