"""A logistic or softmax likelihood as a term.

Its multipliers come from the fitted probabilities at the scores as they were computed, so its gap there is zero. Moving
the probabilities a little costs at most their χ² distance, which is sᵀHs for the step s in the scores.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.terms.base import Charge, Value
from convexclf.problems.terms.losses import Losses
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.rows.rounding import Bounded, in_subtraction

UNCERTAIN = 0.25  # A smaller error in each score cannot double the slope of a loss.
SHORT_STEP = 0.01  # A guessed step may move no score further than this.


class Likelihood(Losses):
    def value(self, w: Array, b: Any, *, precise: bool) -> Value:
        scores = self.operator.bounded_times(w, b, 0.0, precise=precise)
        m = scores.values
        total = float(np.sum(self._by_row(lambda loss, cost, m: cost * loss.value(m), m)))
        fitted = self._by_row(lambda loss, cost, m: per_row(cost, m) * loss.dual_weight(m), m)
        sizes = self.loss.dual_sizes(fitted, self.cost)
        error = 2 * scores.weighted_error(sizes) + self.of_uncertain_rows(scores)
        if m.ndim > 1:
            error += 2 * float(np.sum(np.abs(sizes) * in_subtraction(m), where=sizes != 0))
        return Value(total, error + 4 * self._of_linear_part(scores), scores, slopes=fitted)

    def charge(self, value: Value, candidate: Candidate) -> Charge:
        """A solver's last step may be too short to show in w's floats, so the probabilities move toward its α."""
        m = value.excess.values
        duals = value.slopes
        in_scores = value.excess.norm + (np.linalg.norm(in_subtraction(m)) if m.ndim > 1 else 0.0)
        unseen = float(in_scores**2 * self.cost.max() / 2)
        gap = 0.0
        if candidate.alpha is not None and candidate.alpha.shape == m.shape:
            by_row = self.loss.hessians(m)
            cost = per_row(self.cost, m)
            step = np.clip(np.nan_to_num((duals - candidate.alpha) / (cost * by_row.values)), -SHORT_STEP, SHORT_STEP)
            change = cost * by_row.times(step)
            gap = abs(float(np.vdot(step, change)))
            duals = duals - change
        return Charge(gap, (duals,), unseen=unseen, alpha=duals if m.ndim == 1 else duals.max(axis=1))

    def of_uncertain_rows(self, scores: Bounded) -> float:
        """For rows whose slope the computed one does not bound: twice the worst loss, or the most that it can move."""
        errors = scores.errors.reshape(len(self.cost), -1)
        if not len(rows := np.flatnonzero((errors > UNCERTAIN).any(axis=1) & (self.cost > 0))):
            return 0.0
        loss = self.loss.on(rows)
        m = scores.values[rows]
        worst = loss.value(m - loss.improving_signs(m) * scores.errors[rows])
        return 2 * float(self.cost[rows] @ np.minimum(worst, errors[rows].sum(axis=1)))

    def _of_linear_part(self, scores: Bounded) -> float:
        """What uncertain scores, and the rounding of its own slopes, can do to the part of the loss that is linear."""
        if (slopes := self.loss.linear_part) is None:
            return 0.0
        errors = scores.errors * (scores.errors > UNCERTAIN)
        if slopes.ndim > 1:
            errors = errors + slopes.shape[1] * in_subtraction(scores.values)
        cost = per_row(self.cost, slopes)
        return float(np.sum(cost * np.abs(slopes) * errors, where=cost > 0))
