"""Weak duality in a kernel's space. For any α in the box 0 ≤ αᵢ ≤ cᵢ, with w = Σαᵢyᵢφ(xᵢ) and any b,

    Σαᵢ − ½‖w‖² − |b*|·|Σαᵢyᵢ|  ≤  optimum  ≤  ½‖w‖² + Σ cᵢ·max(0, 1 − mᵢ).

Some optimal b* puts a row on the margin, so |b*| ≤ 1 + ‖w*‖·max √Kᵢᵢ. ‖w‖² is Σαᵢyᵢ times the scores, and both sides
take the scores at the worse end of their errors. The right side is the objective at the very α and b that are returned.

Rounding can leave a precomputed K with an eigenvalue of −s. The left side then bounds the objective of any other
coefficients β′ but for s·‖β′ − β‖²/2, where β = αy: that is all that they can gain from the rounding.
"""

import math
from dataclasses import dataclass

import numpy as np

from convexclf.certify.kernel.scores import Scores
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.rows import EPS, Array


@dataclass(frozen=True)
class Bounds:
    low: float
    value: float
    high: float

    @classmethod
    def of_sum(cls, terms: Array, errors: Array | float = 0.0) -> "Bounds":
        """Of terms that were each rounded a few times, beyond these errors."""
        if not np.isfinite(terms).all():
            return cls(-np.inf, np.inf, np.inf)
        value = math.fsum(terms.tolist())
        error = 1.001 * float(np.sum(errors) + 2 * EPS * np.abs(terms).sum())
        return cls(value - error, value, value + error)


def squared_norm(beta: Array, scores: Scores) -> Bounds:
    used = beta != 0
    return Bounds.of_sum(beta[used] * scores.values[used], np.abs(beta[used]) * scores.errors[used])


def primal(problem: KernelSVM, beta: Array, b: float, scores: Scores, stretch: float = 1.0) -> Bounds:
    """The objective at `stretch` times (w, b). A hard margin's is infinite unless that meets every constraint."""
    used = problem.cost > 0
    margins, errors = (stretch * each[used] for each in margins_of(problem, scores, b))
    losses = []
    for shortfalls in (1 - margins - errors, 1 - margins, 1 - margins + errors):
        inside = ~(shortfalls <= 0)
        losses.append(Bounds.of_sum(problem.cost[used][inside] * shortfalls[inside]))
    norm = squared_norm(beta, scores)
    half = stretch**2 / 2
    low = (half * max(norm.low, 0) + abs(losses[0].low)) * (1 - 4 * EPS)
    return Bounds(low, half * norm.value + losses[1].value, (half * norm.high + losses[2].high) * (1 + 4 * EPS))


def margins_of(problem: KernelSVM, scores: Scores, b: float) -> tuple[Array, Array]:
    """With errors that also cover a stretch and a subtraction from 1."""
    margins = problem.signs * (scores.values + b)
    return margins, scores.errors + 2 * EPS * np.abs(margins)


def certified(problem: KernelSVM, alpha: Array, b: float, scores: Scores) -> Bounds:
    """Of the optimum. Its `value` is the objective at α and b, and its `high` bounds that too."""
    if not ((alpha >= 0) & (alpha <= problem.cost)).all():
        return Bounds(-np.inf, np.inf, np.inf)
    beta = alpha * problem.signs
    upper = primal(problem, beta, b, scores)
    longest = float(np.sqrt(problem.kernel.diagonal(problem.points).max()))
    balance = Bounds.of_sum(beta).value
    of_balance = 1.01 * abs(balance) * (1 + np.sqrt(2 * upper.high) * longest)
    low = (Bounds.of_sum(alpha).low - squared_norm(beta, scores).high / 2 - of_balance) * (1 - 4 * EPS)
    return Bounds(float(np.nan_to_num(low, nan=-np.inf)), upper.value, upper.high)
