"""A kernel SVM as terms, at one w = Σβⱼφ(xⱼ). Any vector of the kernel's space is held as such coefficients β.

A pass over the kernel is dear, so both terms are built on the scores Σβⱼ·K(xᵢ, xⱼ), and hold for that β alone.

Rounding can leave a precomputed K with an eigenvalue of −s. The gap then bounds the objective of any other coefficients
β′ but for s·‖β′ − β‖²/2: that is all that they can gain from the rounding.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from convexclf.certify.balance import balance_classes
from convexclf.certify.gap import Certificate, gap
from convexclf.problems.candidate import Candidate
from convexclf.problems.losses.hinge import Hinge
from convexclf.problems.operator import Precision, Pull, joined
from convexclf.problems.penalties.penalty import PenaltyGap
from convexclf.problems.terms.losses import losses_of
from convexclf.problems.terms.total import Terms
from convexclf.rows import EPS, Array, rounding
from convexclf.rows.rounding import Bounded

if TYPE_CHECKING:
    from convexclf.problems.kernel_svm import KernelSVM


@dataclass(frozen=True, eq=False)
class KernelRows:
    """The operator with the rows yᵢ(φ(xᵢ), 1)."""

    signs: Array
    scores: Bounded

    def bounded_times(self, w: Array, b: Any, level: float, *, precise: bool, among: Array | None = None) -> Bounded:
        chosen = slice(None) if among is None else among
        margins = self.signs * (self.scores.values + b)
        errors = self.scores.errors + EPS * (np.abs(margins) + np.abs(margins - level))
        return Bounded.of(margins[chosen] - level, errors[chosen])

    def bounded_adjoint(self, u: Array, precise: Precision) -> Pull:
        on_b, error = rounding.precise_sum(u * self.signs)
        return Pull(joined(u * self.signs, on_b), joined(0 * u, error), joined(np.abs(u), np.abs(u).sum()))


@dataclass(frozen=True, eq=False)
class SquaredNorm:
    """½‖w‖², which is half of Σβᵢ times row i's score."""

    lengths: Array
    """Of each φ(xᵢ)."""
    scores: Bounded

    strong_convexity = 1.0

    @property
    def is_free(self) -> Array:
        return np.append(np.zeros(len(self.lengths), bool), True)

    def bounded_value(self, theta: Array, stretch: float = 1.0) -> tuple[float, float]:
        used = np.flatnonzero(theta[:-1])
        products = theta[used] * self.scores.values[used]
        if not np.isfinite(products).all():
            return np.inf, np.inf
        error = np.abs(theta[used]) @ self.scores.errors[used] + EPS * np.abs(products).sum()
        half = stretch**2 / 2
        return half * math.fsum(products.tolist()), 1.001 * half * float(error)

    def gap(self, theta: Array, pull: Pull, is_open: Array, reach: Array) -> PenaltyGap:
        """½‖w − v‖², by the triangle inequality."""
        mismatch = (np.abs(theta - pull.values) + pull.errors)[:-1]
        return PenaltyGap(1.01 * float(mismatch @ self.lengths) ** 2 / 2, 0.0)

    def at_their_bound(self, pull: Pull, harmless: float = 0.0) -> Array:
        return np.zeros(0, int)


def kernel_terms(problem: KernelSVM, scores: Bounded) -> Terms:
    lengths = np.sqrt(np.abs(problem.kernel.diagonal(problem.points)) + problem.shift)
    losses = losses_of(KernelRows(problem.signs, scores), Hinge(), problem.cost, problem.caps)
    return Terms(losses, (), SquaredNorm(lengths, scores))


def certified(problem: KernelSVM, alpha: Array, b: float, scores: Bounded) -> Certificate:
    """The certificate of β = αy, whose `scores` these are."""
    candidate = Candidate(alpha * problem.signs, b, alpha)
    with np.errstate(all="ignore"):
        return gap(kernel_terms(problem, scores), [balance_classes], candidate, precise=True)
