"""Linear constraints as terms. Each is the indicator of a set, so its gap is Σ |multiplier · slack|."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.constraints import Constraints
from convexclf.problems.design import Design
from convexclf.problems.operator import Operator, Precision, Pull, joined
from convexclf.problems.terms.base import FEASIBLE, Charge, Term, Value
from convexclf.rows import EPS, Array, as_rows, rounding
from convexclf.rows.rounding import Bounded


@dataclass(frozen=True, eq=False)
class LinearConstraints(Term):
    given: Constraints
    design: Design
    has_reference_class: bool
    """Whether they are on the differences from a first class, whose weights are zero."""

    @property
    def on_b(self) -> Array:
        return self.given.on_b

    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        given = self.given
        slack, errors = rounding.precise_scores(as_rows(given.matrix), given.point(w, b), given.targets, 0.0)
        allowed = FEASIBLE * (abs(given.matrix) @ self._sizes(w, b) + np.abs(given.targets))
        holds = (given.violations(w, b) <= allowed).all() and not (self.has_reference_class and w[0].any())
        return Value(0.0, 0.0 if holds else np.inf, Bounded.of(slack, errors))

    def charge(self, value: Value, candidate: Candidate) -> Charge:
        prices = candidate.prices
        if prices is None or ((prices < self.given.low) | (prices > self.given.high)).any():
            return Charge(np.inf, (np.zeros(len(self.given.targets)),))
        return Charge(_complementarity(prices, value.excess), (prices,))

    def pull(self, dual: Array, precise: Precision) -> Pull:
        G = self.given.matrix
        values, errors = rounding.precise_combine(as_rows(G), dual).rounded()
        sizes = np.abs(dual) @ abs(G)
        centre = np.append(self.design.centre, 0.0)
        shift = centre * values[-1]
        shift_error = np.abs(centre) * errors[-1] + EPS * np.abs(shift)
        of_centring = Pull(-shift, shift_error, np.abs(centre) * sizes[-1])
        return Pull(*map(self._as_theta, (values, errors, sizes))).plus(of_centring)

    def _as_theta(self, values: Array) -> Array:
        """With more classes no constraint is on b."""
        classes = self.design.shape[1:]
        return joined(values[:-1].reshape(*classes, -1), np.full(classes, values[-1]))

    def _sizes(self, w: Array, b: Any) -> Array:
        """A weight counts as if it were large enough to matter in its own column.

        A tiny column hides a large weight from the margins, but not from a constraint.
        """
        data = self.design.data
        norms = np.where(data.column_norms > 0, data.column_norms, 1.0)
        root_n = np.sqrt(data.rows.n)
        sizes = max(float(np.max(np.abs(w) * norms)), root_n) / norms
        sizes = np.minimum(sizes, max(float(np.abs(w).max()), root_n / norms.max()))
        return np.append(np.resize(sizes, w.size), max(float(np.abs(b).max()), 1.0))


@dataclass(frozen=True, eq=False)
class HardRows(Term):
    """mᵢ ≥ 1 on some rows of a soft margin. Their multipliers are those rows' α."""

    design: Design
    operator: Operator
    rows: Array

    @property
    def on_b(self) -> Array:
        return self.design.signs

    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        excess = self.operator.bounded_times(w, b, 1.0, precise=True, among=self.rows)
        sizes = 1 + abs(b) + self.design.data.rows.among(self.rows).absolute_times(w)
        return Value(0.0, 0.0 if (-excess.values <= FEASIBLE * sizes).all() else np.inf, excess)

    def charge(self, value: Value, candidate: Candidate) -> Charge:
        alpha = np.zeros(self.design.n)
        if candidate.alpha is not None:
            alpha[self.rows] = np.maximum(candidate.alpha[self.rows], 0)
        return Charge(_complementarity(alpha[self.rows], value.excess), (alpha,), alpha=alpha)

    def pull(self, dual: Array, precise: Precision) -> Pull:
        return self.operator.bounded_adjoint(dual, precise)


def _complementarity(multipliers: Array, slack: Bounded) -> float:
    return float(np.abs(multipliers) @ (np.abs(slack.values) + slack.errors))
