"""The unpenalised coefficients, which may be collinear or may separate the classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexclf.certify.rank import Identified
from convexclf.problems.canonical import Canonical
from convexclf.problems.penalties.penalty import Penalty
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class FreePart:
    whole: Canonical
    columns: Array
    """Its features' places among all. A free intercept belongs to it too."""

    @classmethod
    def of(cls, whole: Canonical) -> FreePart | None:
        """None if there is no such feature. A weight that some term keeps bounded is not free.

        Nor is one that an adversary turns against the rows.
        """
        if whole.adversary is not None or not whole.penalty_function.is_free[:-1].any():
            return None
        is_free = (whole.penalty_function.is_free & (whole.terms.reach(whole.rows.d) == np.inf))[:-1]
        if whole.is_penalised:
            is_free &= whole.data.column_norms > 0
        return cls(whole, np.flatnonzero(is_free)) if is_free.any() else None

    @cached_property
    def problem(self) -> Canonical:
        """The part as an MLE of its own. Its constraints are the directions that the whole's allow without end."""
        whole = self.whole
        d = len(self.columns)
        if not whole.is_penalised and d == whole.rows.d:
            return whole
        constraints = None
        if (given := whole.constraints) is not None:
            weights = np.add.outer(np.arange(whole.scores_per_row) * whole.rows.d, self.columns).ravel()
            matrix = given.linear.matrix[:, np.append(weights, [-1] * whole.has_free_intercept).astype(int)]
            matrix.resize((matrix.shape[0], whole.scores_per_row * d + 1))
            constraints = replace(given.linear, coefficients=matrix, targets=np.zeros_like(given.targets))
        data = replace(whole.data.with_columns(self.columns), weights=whole.finite_cost, weight_fractions=None)
        return whole.with_parts(
            data=data,
            design=whole.design.of_columns(data, self.columns, whole.has_free_intercept),
            C=None,
            is_penalised=False,
            has_intercept=whole.has_free_intercept,
            penalty_function=Penalty(np.zeros(d + 1), np.zeros(d + 1), ""),
            constraints=constraints,
            hard_rows=None,
        )

    @cached_property
    def identified(self) -> Identified:
        return Identified.of(self.problem)

    def flat_directions(self, null_space: Array) -> Array:
        """An orthonormal basis of these directions, among all the features' weights."""
        directions = np.zeros((self.whole.rows.d, null_space.shape[1]))
        directions[self.columns] = self.problem.design.to_user(null_space)[0].T
        return np.asarray(np.linalg.qr(directions)[0])
