"""The check of a proof. It uses only Python's standard library, so a sceptic can read it, copy it out and run it alone.

w, b and α are optimal if they meet the KKT conditions:

    0 ≤ αᵢ ≤ Csᵢ,    w = Σαᵢyᵢxᵢ,    Σαᵢyᵢ = 0 (or b, if b is penalised),
    mᵢ ≤ 1 wherever αᵢ > 0,    mᵢ ≥ 1 wherever αᵢ < Csᵢ.

The primal and dual objectives are then both Σαᵢ − ½‖w‖². For a hard row C is infinite.

A constraint gₖ·w + hₖb ≥ tₖ has a multiplier μₖ ≥ 0, which is zero unless it holds with equality. It adds μₖgₖ to w,
μₖhₖ to Σαᵢyᵢ and μₖtₖ to the objective. Under ≤ the multiplier is at most zero, and under = it has either sign.

A proof about standardised features (xⱼ − meanⱼ)/√varianceⱼ gives each weight over that root, which keeps it rational.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

Number = float | Fraction
Row = tuple[Sequence[int], Sequence[Number]]
"""The columns that are not zero, and their values."""

CLOSE = 1e-13  # Of a score's terms. Its sum in floats errs by under 1e-15 of them, so beyond this its sign is sure.


def fraction(text: str | Fraction) -> Fraction:
    """Read "p" or "p/q", in decimal or with 0x in hexadecimal."""
    return text if isinstance(text, Fraction) else Fraction(*(int(part, 0) for part in text.split("/")))


@lru_cache(maxsize=4096, typed=True)
def ratio(value: Number) -> tuple[int, int]:
    """A number of the data as numerator and denominator. A float is read as the decimal that prints it."""
    return (Decimal(repr(value)) if isinstance(value, float) else value).as_integer_ratio()


def holds(proof: Mapping[str, Any], rows: Sequence[Row], y: Sequence[int], weights: Sequence[Number]) -> bool:
    """Whether everything that the proof states is true of these rows. Each y is +1 or −1."""
    w = [fraction(value) for value in proof["w"]]
    b = fraction(proof["b"])
    alpha = [fraction(value) for value in proof["alpha"]]
    low, high = (fraction(end) for end in proof["b_interval"])
    means = [fraction(value) for value in proof.get("means", ["0"] * len(w))]
    variances = [fraction(value) for value in proof.get("variances", ["1"] * len(w))]
    C = None if proof["C"] is None else fraction(proof["C"])
    if (C is not None and C <= 0) or min(variances) <= 0:
        return False

    hard_rows = set(proof.get("hard_rows", ()))
    if not hard_rows <= set(range(len(weights))):
        return False
    caps = [cap_of(None if i in hard_rows else C, weight) for i, weight in enumerate(weights)]
    constraints = [Constraint(stated, w) for stated in proof.get("constraints", ())]
    if not all(each.holds(end) for each in constraints for end in (low, b, high)):
        return False
    if not all(0 <= value <= cap for value, cap in zip(alpha, caps, strict=True)):
        return False

    shares, unit = over_one_denominator(alpha)
    balance = Fraction(sum(share * sign for share, sign in zip(shares, y, strict=True)), unit)
    on_b = balance + sum(each.multiplier * each.on_b for each in constraints)
    if not {"free": on_b == 0, "penalized": on_b == b, "none": b == 0}.get(proof["intercept"], False):
        return False
    combination = _combination(rows, [share * sign for share, sign in zip(shares, y, strict=True)], len(w))
    on_w = [Fraction(0)] * len(w)
    for each in constraints:
        for j, coefficient in each.on_w:
            on_w[j] += each.multiplier * coefficient
    for total, weight, mean, variance, added in zip(combination, w, means, variances, on_w, strict=True):
        wanted = weight * variance + mean * balance - added
        if total * wanted.denominator != wanted.numerator * unit:
            return False

    numerators, denominator = over_one_denominator(w)
    squares = sum(value * value * variance for value, variance in zip(numerators, variances, strict=True))
    penalty = Fraction(squares, denominator**2) + (b * b if proof["intercept"] == "penalized" else 0)
    gain = Fraction(sum(shares), unit) + sum(each.multiplier * each.target for each in constraints)
    if fraction(proof["objective"]) != gain - penalty / 2:
        return False

    used = [i for i, weight in enumerate(weights) if weight > 0]
    return positions_hold(proof, Margins(rows, y, used, w, means), alpha, caps, constraints)


def positions_hold(
    proof: Mapping[str, Any],
    margins: Any,
    alpha: Sequence[Fraction],
    caps: Sequence[Number],
    constraints: Sequence["Constraint"] = (),
) -> bool:
    """Whether each row's margin fits its multiplier on the whole interval of b, and the proof's sets are right."""
    b = fraction(proof["b"])
    low, high = (fraction(end) for end in proof["b_interval"])
    y = margins.y
    used = margins.used
    may_rise = [i for i in used if alpha[i] < caps[i]]
    may_fall = [i for i in used if alpha[i] > 0]
    sides = {end: margins.sides(end, level=1) for end in {low, b, high}}
    for side in sides.values():
        if any(side[i] < 0 for i in may_rise) or any(side[i] > 0 for i in may_fall):
            return False

    def is_stopped(end: Fraction, way: int) -> bool:
        """Whether a row on the margin, or a constraint, would break its condition if b moved further this way."""
        stopping = [i for i in may_fall if y[i] == way] + [i for i in may_rise if y[i] == -way]
        at_end = sides[end]
        return any(at_end[i] == 0 for i in stopping) or any(each.stops(end, way) for each in constraints)

    at_b = sides[b]
    is_whole_interval = (
        is_stopped(low, -1) and is_stopped(high, 1) if proof["intercept"] == "free" else low == high == b
    )
    return bool(
        is_whole_interval
        and proof["on_margin"] == [i for i in used if at_b[i] == 0]
        and proof["violators"] == [i for i in used if at_b[i] < 0]
        and proof["misclassified"] == [i for i, side in margins.sides(b, level=0).items() if side < 0]
    )


class Constraint:
    """g·w + h·b, its relation to a target, and its multiplier."""

    def __init__(self, stated: Mapping[str, Any], w: Sequence[Fraction]) -> None:
        self.on_w = [(j, fraction(coefficient)) for j, coefficient in stated["w"]]
        self.on_b = fraction(stated["b"])
        self.sign = {">=": 1, "<=": -1, "=": 0}[stated["relation"]]
        self.target = fraction(stated["target"])
        self.multiplier = fraction(stated["multiplier"])
        self.excess_without_b = sum(coefficient * w[j] for j, coefficient in self.on_w) - self.target

    def holds(self, b: Fraction) -> bool:
        excess = self.excess_without_b + self.on_b * b
        if self.sign * self.multiplier < 0:
            return False
        return excess == 0 or (self.sign * excess > 0 and self.multiplier == 0)

    def stops(self, b: Fraction, way: int) -> bool:
        is_tight = self.on_b != 0 and self.excess_without_b + self.on_b * b == 0
        return is_tight and (self.multiplier != 0 or self.sign * self.on_b * way <= 0)


class Margins:
    """The rows' margins under w. Floats settle the rows that are far from a level, and fractions the others."""

    def __init__(
        self, rows: Sequence[Row], y: Sequence[int], used: list[int], w: list[Fraction], means: list[Fraction]
    ) -> None:
        self.rows = rows
        self.y = y
        self.used = used
        self.numerators, self.denominator = over_one_denominator(w)
        self.shift = sum(weight * mean for weight, mean in zip(w, means, strict=True))
        rounded = [float(weight) for weight in w]
        self.estimates = {}
        for i in used:
            terms = [rounded[j] * value for j, value in zip(*rows[i], strict=True)]
            size = sum(map(abs, terms))
            # If the terms overflow, NaN sends the row to the fractions.
            self.estimates[i] = (math.fsum(terms) if size < math.inf else math.nan, size)

    def sides(self, b: Fraction, level: int) -> dict[int, int]:
        """Per row, the sign of m − level."""
        offset = b - self.shift
        rounded_offset = float(offset)
        signs = {}
        for i, (score, size) in self.estimates.items():
            excess: Any = self.y[i] * (score + rounded_offset) - level
            if not abs(excess) > CLOSE * (size + abs(rounded_offset) + 1):
                scaled = _sum_of_products([(self.numerators[j], value) for j, value in zip(*self.rows[i], strict=True)])
                scaled = scaled * offset.denominator + offset.numerator * self.denominator
                excess = self.y[i] * scaled - level * self.denominator * offset.denominator
            signs[i] = 0 if excess == 0 else 1 if excess > 0 else -1
        return signs


@lru_cache(maxsize=4096, typed=True)
def cap_of(C: Fraction | None, weight: Number) -> Number:
    if C is None:
        return math.inf if weight > 0 else 0
    return C * Fraction(*ratio(weight))


def over_one_denominator(values: list[Fraction]) -> tuple[list[int], int]:
    """Fractions of thousands of digits are slow to add, and their numerators are quick."""
    denominator = math.lcm(*{value.denominator for value in values})
    factors = {below: denominator // below for below in {value.denominator for value in values}}
    return [value.numerator * factors[value.denominator] for value in values], denominator


def _combination(rows: Sequence[Row], factors: list[int], width: int) -> list[Fraction]:
    """Σ factorᵢ·xᵢ."""
    columns: list[list[tuple[int, Number]]] = [[] for _ in range(width)]
    for i, factor in enumerate(factors):
        if factor:
            for j, value in zip(*rows[i], strict=True):
                columns[j].append((factor, value))
    return [_sum_of_products(pairs) for pairs in columns]


def _sum_of_products(pairs: list[tuple[int, Number]]) -> Fraction:
    by_denominator: dict[int, int] = defaultdict(int)
    for factor, value in pairs:
        numerator, denominator = ratio(value)
        by_denominator[denominator] += factor * numerator
    return sum((Fraction(total, denominator) for denominator, total in by_denominator.items()), Fraction(0))
