"""The rows' losses Σ cᵢ·ℓ(mᵢ) as a term. Each loss bounds its own row's gap, in `Loss.gap_bound`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.losses.base import Loss
from convexclf.problems.operator import Operator, Precision, Pull
from convexclf.problems.terms.base import Charge, Term, Value
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.rows.rounding import Bounded, gamma
from convexclf.rows.threads import by_runs

NEAR_A_KINK = 4  # Multiples of a margin's error.


@dataclass(frozen=True, eq=False)
class Losses(Term):
    operator: Operator
    loss: Loss
    cost: Array
    caps: Array
    """The greatest multiplier that this term gives each row."""

    @property
    def on_b(self) -> Array:
        return self.operator.signs

    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        """The error is each margin's, times the steepest slope within it."""
        excess = self._excess(w, b, precise)
        losses = self._by_row(lambda loss, cost, over: cost * loss.value_at_shortfall(-over), excess.values)
        slopes = self._by_row(
            lambda loss, cost, over, error: per_row(cost, over) * loss.slope_at_shortfall(error - over),
            excess.values,
            excess.errors,
        )
        total = float(np.sum(losses))
        return Value(total, excess.weighted_error(slopes) + _of_classes(excess.values) * total, excess)

    def charge(self, value: Value, candidate: Candidate) -> Charge:
        excess = value.excess
        alpha = candidate.alpha
        if alpha is None:
            cost = np.where(self.cost < np.inf, self.cost, 0.0)
            alpha = per_row(cost, excess.values) * self.loss.slope_at_shortfall(-excess.values)
        alpha = self.loss.allowed(alpha, self.caps)
        gaps = self._by_row(
            lambda loss, cost, over, error, alpha: loss.gap_bound(-over, error, alpha, cost),
            excess.values,
            excess.errors,
            alpha,
        )
        gap = float(np.sum(gaps))
        if candidate.alpha_tail is None or not self.loss.is_piecewise_linear or alpha.ndim > 1:
            return Charge(gap, (alpha,), shrink=4 * _of_classes(alpha), alpha=alpha)
        has_room = 2 * np.abs(candidate.alpha_tail) < np.minimum(alpha, self.caps - alpha)
        tail = np.where(has_room, candidate.alpha_tail, 0.0)
        of_tail = np.abs(tail[has_room]) @ (np.abs(excess.values[has_room]) + excess.errors[has_room])
        return Charge(gap + float(of_tail), (alpha, tail), alpha=alpha)

    def pull(self, dual: Array, precise: Precision) -> Pull:
        return self.operator.bounded_adjoint(dual, precise)

    def violation(self, excess: Bounded, side: int = 1) -> float:
        """The most by which any row misses a hard margin, with its error added or, on the other `side`, taken off."""
        return 0.0

    def margins(self, value: Value) -> Array:
        return self.loss.margins_at(value.excess.values)

    def _excess(self, w: Array, b: Any, precise: bool) -> Bounded:
        """At a kink an error in m enters the gap unsquared, so the few rows there are always computed precisely."""
        level = self.loss.level
        excess = self.operator.bounded_times(w, b, level, precise=precise)
        if precise or not self.loss.is_piecewise_linear:
            return excess
        near = np.flatnonzero(self._by_row(_is_near_a_kink, excess.values, excess.errors))
        if not len(near):
            return excess
        return excess.with_rows(near, self.operator.bounded_times(w, b, level, precise=True, among=near))

    def _by_row(self, function: Any, *per_row_arrays: Array) -> Array:
        """``function(loss, cost, ...)`` of each row. A row of no weight gives zero, though its margin may overflow."""

        def on_run(cost: Array, loss: Loss, *parts: Array) -> Array:
            values = function(loss, cost, *parts)
            return np.asarray(values if cost.all() else np.where(per_row(cost > 0, values), values, False))

        return by_runs(on_run, self.cost, self.loss, *per_row_arrays)


class HardMargins(Losses):
    """mᵢ ≥ 1 on every row of positive weight, which is a hinge at an infinite cost."""

    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        return Value(0.0, 0.0, self._excess(w, b, precise))

    def violation(self, excess: Bounded, side: int = 1) -> float:
        shortfalls = self._by_row(lambda loss, cost, over, error: side * error - over, excess.values, excess.errors)
        return float(np.max(shortfalls, initial=0))


def losses_of(operator: Operator, loss: Loss, cost: Array, caps: Array) -> Losses:
    return (HardMargins if cost.max() == np.inf else Losses)(operator, loss, cost, caps)


def _is_near_a_kink(loss: Loss, cost: Array, excess: Array, errors: Array) -> Array:
    distances = loss.distances_from_kink(-excess)
    if excess.ndim == 1:
        return np.asarray(distances <= NEAR_A_KINK * errors)
    return np.asarray(distances.min(axis=1) <= NEAR_A_KINK * errors.max(axis=1))


def _of_classes(values: Array) -> float:
    """The relative rounding of a row's sum over its rival classes."""
    return 0.0 if values.ndim == 1 else gamma(values.shape[1])
