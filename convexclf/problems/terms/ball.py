"""A ball N(w) ≤ r, for a norm N of some of the weights.

Let n be a normal, so that n·w′ ≤ N(w′) for every w′. The *tangent* n·w′ ≤ r then holds wherever the ball's constraint
does. So a price μ ≤ 0 on the tangent is one on the ball too, with the pull μn and the gap |μ|·|r − n·w|. The tangent
also stands for the ball wherever only its first order matters.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.norms.projections import Split
from convexclf.problems.operator import Precision, Pull, joined
from convexclf.problems.terms.base import FEASIBLE, Charge, Term, Value
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import Bounded


@dataclass(frozen=True, eq=False)
class Ball(Term):
    text: str
    norm: WeightNorm
    """It is at least each weight's size times its factor."""
    radius: float
    features: int
    row: int = 0
    """Its place among the problem's constraints, and so among a candidate's prices."""

    @property
    def reach(self) -> Array:
        reach = np.full(self.features, np.inf)
        reach[self.norm.columns] = self.radius / self.norm.factors * (1 + EPS)
        return reach

    def prox(self, z: Array, step: float) -> Split:
        """On the norm's own entries."""
        return self.norm.norm.onto_ball(z, self.radius)

    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        norm = self.norm.value(w)
        slack = Bounded.of(np.array([norm - self.radius]), np.array([self.norm.norm.rounding * norm]))
        return Value(0.0, 0.0 if norm <= self.radius * (1 + FEASIBLE) else np.inf, slack)

    def charge(self, value: Value, candidate: Candidate) -> Charge:
        if candidate.prices is None or not (price := candidate.prices[self.row]) <= 0:
            return Charge(np.inf, (np.zeros(self.features + 1),))
        normal = self.norm.normal(candidate.w, candidate.normals.get(self.row))
        slack = self.norm.beyond(self.radius, normal, candidate.w)
        return Charge(float(-price * slack), (price * joined(normal, 0.0),))

    def pull(self, dual: Array, precise: Precision) -> Pull:
        return Pull(dual, np.zeros(len(dual)), np.abs(dual))
