"""The losses' gradient in one update, and how far rounding could have moved it.

A row whose score is within rounding of a kink may have any slope between those on its two sides.
"""

from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.steps.rules import OWN_SUMS, Gradient, Style, row_counts
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.problems.losses.base import Loss
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import Array, Rows, as_rows
from convexclf.rows.matrices import per_row

IN_DOUBLE = 1e-13  # The relative error of a term of a gradient.
IN_SINGLE = 1e-6


class Term(NamedTuple):
    values: Array
    errors: Array


class LossTerms:
    """The terms of one run, in the user's units. Each takes passes over its batch, so it is computed once."""

    def __init__(self, updates: Updates, tolerance: float, guard: float = 0.0) -> None:
        """`guard` is what the loop may add to a probability before it takes the logarithm."""
        self.updates = updates
        self.problem = updates.problem
        self.tolerance = tolerance
        self.guard = guard
        self._counts = row_counts(self.problem)
        self._known: dict[tuple[Gradient, float, int], Term] = {}

    def of(self, gradient: Gradient, style: Style, t: int) -> Term:
        if (key := (gradient, style.ahead, t)) not in self._known:
            scored = self.updates.scored
            point = self.updates.points(t, style.ahead) if scored is None else scored[t]
            self._known[key] = self._in_order(gradient, t, point)
        factor = self.problem.scale * self._batch_factor(style, t)
        return Term(*(factor * part for part in self._known[key]))

    def _batch_factor(self, style: Style, t: int) -> float:
        if (every := self._counts.get(style.batch)) is not None:
            return float(every.sum() / (every[self.updates.batch(t)].sum() or 1.0))
        return 1.0 if style.batch in OWN_SUMS else float(self.problem.rows.n / self.updates.sizes[t])

    def _in_order(self, gradient: Gradient, t: int, point: Array) -> Term:
        """One of w and b may have been updated before the other's gradient was taken."""
        after = self.updates.ends[t]
        for_w = self.problem.join(point[..., :-1], after[..., -1]) if gradient.is_w_from_new_b else point
        for_b = self.problem.join(after[..., :-1], point[..., -1]) if gradient.is_b_from_new_w else point
        term = self._on_batch(gradient, t, for_w)
        if for_b is not for_w:
            for own, other in zip(term, self._on_batch(gradient, t, for_b), strict=True):
                own[..., -1] = other[..., -1]
        return term

    def _on_batch(self, gradient: Gradient, t: int, theta: Array) -> Term:
        problem = self.problem
        batch = self.updates.batch(t)
        rows: Rows = problem.rows if isinstance(batch, slice) else as_rows(problem.rows.take(batch))
        loss = gradient.loss_of(problem).on(batch)
        y = problem.signs[batch]
        w, b = problem.split(theta)
        offset = 0.0 if problem.data.offset is None else problem.data.offset[batch]
        scores = rows.times(w.T) + gradient.b_in_scores * b + offset
        slopes = gradient.slopes(loss, y, scores)
        shares = 1.0 if self.updates.shares is None else self.updates.shares[t]
        cost = per_row(shares * problem.cost[batch], slopes)

        sizes = rows.absolute_times(w.T) + np.abs(b) + np.abs(offset) + 1
        lost = self.updates.rounding * (rows.absolute_times(np.ones_like(w.T)) + 1) if self.updates.rounding else 0.0
        # A probability that is subtracted from 1 keeps only its absolute precision.
        in_the_sum = (1 + np.sqrt(rows.n) / 4) * np.abs(slopes) + loss.is_likelihood
        by_row = (
            _range_of_slopes(gradient, loss, y, scores, self.tolerance * sizes + lost) + self.tolerance * in_the_sum
        )
        if self.guard and loss.is_likelihood:  # It multiplies a row's slopes by p/(p + guard).
            surprise = loss.value(per_row(y, scores) * scores)
            by_row += np.abs(slopes) * per_row(np.minimum(self.guard * np.exp(surprise), 1), slopes)
        errors = problem.join(rows.absolute_combine(cost * by_row).T, np.sum(cost * by_row, axis=0))
        return Term(-problem.join(rows.combine(cost * slopes).T, np.sum(cost * slopes, axis=0)), errors)


def _range_of_slopes(gradient: Gradient, loss: Loss, y: Array, scores: Array, errors: Array) -> Array:
    """As each score moves by its error. With more classes, any one score moves by twice the row's largest."""
    if scores.ndim == 1:
        return np.asarray(abs(gradient.slopes(loss, y, scores - errors) - gradient.slopes(loss, y, scores + errors)))
    moves = 2 * errors.max(axis=1, keepdims=True)
    if not isinstance(loss, PairLoss):
        return np.asarray(loss.curvature(scores) * moves)
    moved = (scores + side * moves * unit for unit in np.eye(scores.shape[1]) for side in (-1, 1))
    return np.asarray(np.ptp([gradient.slopes(loss, y, each) for each in moved], axis=0))
