"""Some updates replayed under a rule: what each should have shown, and how far rounding could take it from that.

Each is replayed from the user's own iterate before it, so errors do not build up.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.steps.rules import Gradient, Rule, Style
from convexclf.analysis.verify.steps.terms import TOLERANCES, LossTerms, Precision, Term
from convexclf.analysis.verify.steps.updates import ROUNDINGS, Shown
from convexclf.problems.penalties.options import mixture_of
from convexclf.rows import Array

SCREEN = 2  # Updates on which an account is tried first.
AT_ONCE = 64


class Misses(NamedTuple):
    """Per update and coefficient, by how much the rule misses."""

    ratios: Array
    """Over what all rounding allows."""
    in_storage: Array
    """Over the rounding of the iterates themselves. A term of a correct update that is below this simply vanishes."""

    @property
    def size(self) -> float:
        return float(np.sqrt(np.mean(self.ratios**2)))

    @property
    def are_within_rounding(self) -> bool:
        return bool(largest(self.ratios).max() <= 1)

    def are_worse_than(self, other: Misses, factor: float) -> bool:
        return self.size > factor * other.size + 1e-9 and largest(self.in_storage).max() > 1


def largest(ratios: Array) -> Array:
    """Per update. One that overflowed is infinite."""
    return np.asarray(np.nan_to_num(np.abs(ratios), nan=np.inf).reshape(len(ratios), -1).max(axis=1))


class Replay:
    def __init__(self, terms: LossTerms, style: Style, precision: Precision, chosen: Array) -> None:
        updates = terms.updates
        is_nesterov = updates.is_nesterov and not style.looks_ahead
        shown = updates.shown(is_step_in_velocity=style.is_step_in_velocity, is_nesterov=is_nesterov)
        self.terms = terms
        self.updates = updates
        self.problem = updates.problem
        self.style = style
        self.precision = precision
        self.chosen = chosen
        self.shown = Shown(*(part[chosen] for part in shown))
        self.shown_before = Shown(*(part[chosen - 1] * self._by_update(chosen > 0) for part in shown))
        self.sizes = self._by_update(updates.sizes[chosen].astype(float))
        self._losses: dict[Gradient, Term] = {}

    @cached_property
    def screen(self) -> Replay:
        """The updates that the stated rule misses by most. They dismiss most accounts at a fraction of the cost."""
        worst = np.argsort(largest(self.of_stated.ratios))[-SCREEN:]
        return Replay(self.terms, self.style, self.precision, self.chosen[worst])

    @cached_property
    def of_stated(self) -> Misses:
        return self.misses(Rule.stated(self.problem))

    def misses(self, rule: Rule) -> Misses:
        expected = self.expected(rule)
        found = self.against(expected)
        if not rule.may_reset:
            return found
        afresh = self.against(self.expected(rule, is_afresh=True))
        is_reset = self._by_update(largest(afresh.ratios) < largest(found.ratios))
        return Misses(*(np.where(is_reset, *pair) for pair in zip(afresh, found, strict=True)))

    def against(self, expected: Term) -> Misses:
        missed = self.shown.gradients - expected.values
        low, high = (side[self.chosen] for side in self.updates.at_bounds)
        # A weight that was clipped to its bound shows less of a gradient that points beyond it.
        missed = np.where((low & (missed < 0)) | (high & (missed > 0)), 0.0, missed)
        return Misses(missed / self.allowed(expected), missed / (self.shown.errors / ROUNDINGS))

    def allowed(self, expected: Term) -> Array:
        return np.asarray(self.shown.errors + expected.errors[self.precision])

    def expected(self, rule: Rule, *, is_afresh: bool = False) -> Term:
        problem = self.problem
        on_loss = rule.on_loss * self.sizes**rule.loss_power * problem.join(np.ones(1), rule.on_b)
        on_penalty = rule.on_penalty * self.sizes**rule.penalty_power * problem.join(np.ones(1), rule.b_decay)
        losses = self._of_losses(rule.gradient)
        values = on_loss * losses.values + on_penalty * self._penalty.values
        errors = np.abs(on_loss) * losses.errors + np.abs(on_penalty) * self._penalty.errors
        if rule.carry and not is_afresh:
            kept = self.shown_before.gradients - (not rule.carries_penalty) * on_penalty * self._penalty_before
            values = values + rule.carry * kept
            errors = errors + abs(rule.carry) * (self.shown_before.errors + np.multiply.outer(TOLERANCES, np.abs(kept)))
        return Term(values, errors)

    def _by_update(self, values: Array) -> Array:
        return values.reshape(-1, *[1] * len(self.problem.shape))

    @cached_property
    def _penalty(self) -> Term:
        return self._of_penalty(self.chosen)

    @cached_property
    def _penalty_before(self) -> Array:
        return np.asarray(self._of_penalty(np.maximum(self.chosen - 1, 0)).values * self._by_update(self.chosen > 0))

    def _of_penalty(self, chosen: Array) -> Term:
        """With b penalised as a weight is. At zero, an L1 term may have any slope within its weight."""
        problem = self.problem
        mixture = mixture_of(problem.penalty, problem.l1_ratio)
        ridge = problem.penalty_function.ridge + (not problem.is_penalised)
        l1 = problem.penalty_function.l1.copy()
        if problem.is_penalised and not problem.has_penalised_intercept:
            ridge[-1] = mixture.ridge
            l1[-1] = mixture.l1
        points = (self.updates.points(chosen, looks_ahead=self.style.looks_ahead), self.updates.iterates[chosen + 1])
        for_ridge = points[self.style.ridge_at]
        for_l1 = points[self.style.l1_at]
        is_at_kink = np.abs(for_l1) <= self.updates.rounding
        factor = problem.scale * np.ones(len(chosen))
        if self.style.batch == "incremental":
            factor *= self.updates.sizes[chosen] / problem.rows.n
        if self.style.batch == "equal":
            factor /= np.ceil(problem.rows.n / self.updates.sizes.max())
        if self.style.shrinks_last:
            for_ridge = for_ridge / (1 - self._by_update(self.updates.steps[chosen] * factor) * ridge)
        values = ridge * for_ridge + l1 * np.sign(for_l1) * ~is_at_kink
        errors = np.multiply.outer(TOLERANCES, np.abs(values) + l1) + l1 * is_at_kink + ridge * self.updates.rounding
        return Term(self._by_update(factor) * values, self._by_update(factor) * errors)

    def _of_losses(self, gradient: Gradient) -> Term:
        if gradient not in self._losses:
            values, errors = zip(*(self.terms.of(gradient, self.style, t) for t in self.chosen.tolist()), strict=True)
            self._losses[gradient] = Term(np.array(values), np.stack(errors, axis=1))
        return self._losses[gradient]


def in_groups(terms: LossTerms, style: Style, precision: Precision) -> Iterator[Replay]:
    """Every update, some at a time. The first group is short, since most questions are settled at once."""
    count = terms.updates.count
    for chosen in np.split(np.arange(count), range(SCREEN, count, AT_ONCE)):
        yield Replay(terms, style, precision, chosen)
