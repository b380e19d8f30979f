"""The check of a proof for the kernel K(x, z) = (γ·x·z + c)ᵖ. Like `checker`, it uses only the standard library.

With γ > 0 and c ≥ 0 that is a dot product of features, and w is Σαᵢyᵢ times those. So the conditions of `checker` hold
with the scores Σⱼ αⱼyⱼK(xⱼ, xᵢ) for w·xᵢ, and with Σᵢ αᵢyᵢ times its score for ‖w‖².
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from operator import mul
from typing import Any

from convexclf.certify.proof.checker import Number, Row, cap_of, fraction, over_one_denominator, positions_hold, ratio

LARGEST_DEGREE = 100


def holds(proof: Mapping[str, Any], rows: Sequence[Row], y: Sequence[int], weights: Sequence[Number]) -> bool:
    """Whether everything that the proof states is true of these rows. Each y is +1 or −1."""
    alpha = [fraction(value) for value in proof["alpha"]]
    C = None if proof["C"] is None else fraction(proof["C"])
    gamma = fraction(proof["gamma"])
    coef0 = fraction(proof["coef0"])
    is_kernel = gamma > 0 and coef0 >= 0 and 1 <= proof["degree"] <= LARGEST_DEGREE
    if not is_kernel or (C is not None and C <= 0) or proof["intercept"] != "free":
        return False

    caps = [cap_of(C, weight) for weight in weights]
    signed = [value * sign for value, sign in zip(alpha, y, strict=True)]
    if sum(signed) != 0 or not all(0 <= value <= cap for value, cap in zip(alpha, caps, strict=True)):
        return False

    used = [i for i, weight in enumerate(weights) if weight > 0]
    shares, unit = over_one_denominator(signed)
    kernel = Polynomial(rows, proof["features"], gamma, coef0, proof["degree"])
    support = [j for j, share in enumerate(shares) if share]
    totals = {i: sum(shares[j] * kernel.numerator(i, j) for j in support) for i in used}
    squared_norm = Fraction(sum(shares[i] * totals[i] for i in support), unit**2 * kernel.denominator)
    if fraction(proof["objective"]) != sum(alpha) - squared_norm / 2:
        return False
    return positions_hold(proof, Margins(totals, unit * kernel.denominator, y), alpha, caps)


class Polynomial:
    """The kernel's entries, as whole numbers over one denominator."""

    def __init__(self, rows: Sequence[Row], features: int, gamma: Fraction, coef0: Fraction, degree: int) -> None:
        pairs = [[(j, ratio(value)) for j, value in zip(*rows[i], strict=True) if value] for i in range(len(rows))]
        unit = math.lcm(*{denominator for row in pairs for _, (_, denominator) in row})
        self.columns = [[j for j, _ in row] for row in pairs]
        self.values = [[numerator * (unit // denominator) for _, (numerator, denominator) in row] for row in pairs]
        (self.factor, self.constant), common = over_one_denominator([gamma / unit**2, coef0])
        self.degree = degree
        self.denominator: int = common**degree
        self._features = features
        self._row = -1
        self._dense: list[int] = []

    def numerator(self, i: int, j: int) -> int:
        """It is quickest for one i and many j in turn."""
        if i != self._row:
            self._row = i
            self._dense = [0] * self._features
            for column, value in zip(self.columns[i], self.values[i], strict=True):
                self._dense[column] = value
        product = sum(map(mul, map(self._dense.__getitem__, self.columns[j]), self.values[j]))
        return int((self.factor * product + self.constant) ** self.degree)


class Margins:
    def __init__(self, totals: Mapping[int, int], denominator: int, y: Sequence[int]) -> None:
        self.totals = totals
        self.denominator = denominator
        self.y = y
        self.used = list(totals)

    def sides(self, b: Fraction, level: int) -> dict[int, int]:
        """Per row, the sign of m − level."""
        signs = {}
        for i, total in self.totals.items():
            score = total * b.denominator + b.numerator * self.denominator
            excess = self.y[i] * score - level * self.denominator * b.denominator
            signs[i] = (excess > 0) - (excess < 0)
        return signs
