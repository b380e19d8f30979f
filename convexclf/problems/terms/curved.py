"""A constraint N(z) ≤ r on some weights z, for a norm N that is at least the largest |zⱼ|.

Let n be the normal at z, so that n·z = N(z) and n·z′ ≤ N(z′) for every z′. The *tangent* n·z′ ≤ r then holds wherever
the constraint does. So a price μ ≤ 0 on the tangent is one on the constraint too, with the pull μn and the gap
|μ|·|r − n·z|. The tangent also stands for the constraint wherever only its first order matters.

The bound is true for any norm. It can be tight only if the norm has no kink at the optimum, since one price then says
all that there is to say about the pull.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.candidate import Candidate
from convexclf.problems.operator import Precision, Pull
from convexclf.problems.terms.base import FEASIBLE, Charge, Term, Value
from convexclf.rows import EPS, Array
from convexclf.rows.rounding import Bounded

ROUNDING = 4 * EPS  # What `norm` and each entry of `normal` may be off by, as a share.
INSIDE = 1 - 4 * ROUNDING  # A normal times this is surely not too long, even once it is multiplied by a price.


@dataclass(frozen=True, eq=False)
class Curved(Term):
    """A subclass gives the norm. Everything that the certificate needs follows from `norm` and `normal`."""

    text: str
    columns: Array
    radius: float
    features: int
    row: int = 0
    """Its place among the problem's constraints, and so among a candidate's prices."""

    @abstractmethod
    def norm(self, z: Array) -> float: ...

    @abstractmethod
    def normal(self, z: Array) -> Array:
        """A subgradient of the norm."""

    @abstractmethod
    def project(self, z: Array) -> Array:
        """The nearest point that meets the constraint. This is the term's prox."""

    @abstractmethod
    def curvature(self, z: Array) -> tuple[sparse.csr_array, Array]:
        """B and c such that Bᵀ·diag(c)·B is the Hessian of half the squared distance to that point."""

    @property
    def reach(self) -> Array:
        reach = np.full(self.features, np.inf)
        reach[self.columns] = self.radius
        return reach

    @property
    def selection(self) -> sparse.csr_array:
        """The matrix from w and b to z."""
        return sparse.eye_array(self.features + 1, format="csr")[self.columns]

    def tangent(self, w: Array) -> Array:
        """As a row on w and b."""
        row = np.zeros(self.features + 1)
        row[self.columns] = INSIDE * self.normal(w[self.columns])
        return row

    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        norm = self.norm(w[self.columns])
        slack = Bounded.of(np.array([norm - self.radius]), np.array([2 * (1 - INSIDE) * norm]))
        return Value(0.0, 0.0 if norm <= self.radius * (1 + FEASIBLE) else np.inf, slack)

    def charge(self, value: Value, candidate: Candidate) -> Charge:
        if candidate.prices is None or not (price := candidate.prices[self.row]) <= 0:
            return Charge(np.inf, (np.zeros(self.features + 1),))
        slack = value.excess
        return Charge(float(-price * (abs(slack.values[0]) + slack.errors[0])), (price * self.tangent(candidate.w),))

    def pull(self, dual: Array, precise: Precision) -> Pull:
        return Pull(dual, np.zeros(len(dual)), np.abs(dual))
