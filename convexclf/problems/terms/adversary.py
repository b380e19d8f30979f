"""An adversary who moves each row by up to r, which lowers every margin by r·N(w), for the dual N of his own norm.

With multipliers α on the lowered margins, he acts as one more penalty λ·N(w), whose weight is λ = r·Σαᵢ. So he takes up
any part p of the rows' pull that has a dual norm of at most λ, with the gap λ·N(w) − p·w. His best *attack* moves row i
by −r·yᵢ·p/λ.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.operator import Precision, Pull, joined
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import Bounded


@dataclass(frozen=True, eq=False)
class Adversary:
    radius: float
    norm: WeightNorm
    """N, of all the weights."""

    def harm(self, w: Array) -> float:
        """What he takes off each margin."""
        return self.radius * self.norm.value(w)

    def taken(self, w: Array, guess: Array | None, weight: float) -> Array:
        """A part p of the pull that he can take at this weight λ. It is the `guess`, if that is one."""
        if not weight > 0:
            return np.zeros(len(w))
        return np.asarray(weight * self.norm.normal(w, None if guess is None else guess / weight))

    def shift(self, w: Array, alpha: Array, guess: Array | None = None) -> Array:
        """What his attack takes off each yᵢ(xᵢ, 1) under these multipliers."""
        total = float(alpha.sum()) or 1.0
        return joined(self.taken(w, guess, self.radius * total) / total, 0.0)

    def take(self, candidate: Candidate, pull: Pull, total: float, doubt: float, is_free: Array) -> tuple[float, Pull]:
        """His gap, and the pull that he leaves. Σαᵢ is within the share `doubt` of the `total`.

        He takes the whole pull on the weights that are free, since no other term can.
        """
        w = candidate.w
        least, greatest = (self.radius * total * (1 + side * (doubt + 4 * EPS)) for side in (-1, 1))
        taken = self.taken(w, candidate.attack, least)
        taken = np.where(is_free, pull.values[:-1], taken)
        errors = np.where(is_free, pull.errors[:-1], 0.0)
        if is_free.any() and not self.norm.dual_bound(np.abs(taken) + errors) <= least:
            return np.inf, pull
        penalty = greatest * self.norm.value(w) * (1 + self.norm.norm.rounding)
        gap = self.norm.beyond(penalty, taken, w) + float(errors @ np.abs(w))
        return gap, pull.plus(Pull(joined(-taken, 0.0), np.zeros(len(w) + 1), joined(np.abs(taken), 0.0)))


@dataclass(frozen=True, eq=False)
class AttackedRows:
    """The rows as an operator whose margins he has lowered. Its pull is the rows' own, of which he takes a part."""

    design: Design
    adversary: Adversary

    @property
    def signs(self) -> Array:
        return self.design.signs

    def bounded_times(self, w: Array, b: Any, level: float, *, precise: bool, among: Array | None = None) -> Bounded:
        plain = self.design.bounded_times(w, b, level, precise=precise, among=among)
        harm = self.adversary.harm(w)
        values = plain.values - harm
        in_harm = (self.adversary.norm.norm.rounding + EPS) * harm + EPS * np.abs(values)
        return Bounded(values, plain.errors + in_harm, plain.norm + float(np.linalg.norm(in_harm)))

    def bounded_adjoint(self, u: Array, precise: Precision) -> Pull:
        return self.design.bounded_adjoint(u, precise)
