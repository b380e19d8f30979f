"""Some updates replayed under a rule: the move that each should have made, and how far rounding could take it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.steps.forward import Prediction, by_update, dots, forward, unexplained
from convexclf.analysis.verify.steps.rules import Gradient, Rule, Style
from convexclf.analysis.verify.steps.terms import LossTerms, Term
from convexclf.analysis.verify.steps.updates import ROUNDINGS
from convexclf.problems.penalties.options import mixture_of
from convexclf.rows import Array

SCREEN = 2  # Updates on which an account is tried first.
NEWTON_ROUNDS = 8
GROWTH = 8  # Of the groups in which all updates are replayed.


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
    sizes = np.abs(ratios).reshape(len(ratios), -1).max(axis=1)
    return np.where(np.isnan(sizes), np.inf, sizes)


class Replay:
    def __init__(self, terms: LossTerms, style: Style, chosen: Array) -> None:
        self.terms = terms
        self.updates = terms.updates
        self.problem = terms.problem
        self.style = style
        self.chosen = chosen
        self.moves = self.updates.moves[chosen]
        self.sizes = by_update(self.updates.sizes[chosen].astype(float), self.moves)
        self._losses: dict[Gradient, Term] = {}

    @cached_property
    def screen(self) -> Replay:
        """A few updates that the stated rule misses. They dismiss most accounts at a fraction of the cost."""
        misses = largest(self.of_stated.ratios)
        early = np.argsort(misses <= 1, kind="stable")[: 3 * SCREEN]
        return Replay(self.terms, self.style, np.sort(self.chosen[early[np.argsort(misses[early])[-SCREEN:]]]))

    @cached_property
    def earliest(self) -> Replay:
        """The first update that is missed. A number has not yet compounded there, so it can be fitted at once."""
        whole = self._from_the_start if self.chosen[-1] < 3 * SCREEN + 1 else self
        return Replay(self.terms, self.style, whole.chosen[[np.argmax(largest(whole.of_stated.ratios) > 1)]])

    @cached_property
    def stated(self) -> Prediction:
        return self.predicted(Rule.stated(self.problem))

    @cached_property
    def of_stated(self) -> Misses:
        return self.against(self.stated)

    def misses(self, rule: Rule) -> Misses:
        return self.against(self.predicted(rule))

    def against(self, prediction: Prediction) -> Misses:
        missed = unexplained(self.updates, self.chosen, prediction.moves)
        in_storage = self.updates.storage_errors[self.chosen] / ROUNDINGS
        return Misses(missed / self.allowed(prediction), missed / in_storage)

    def allowed(self, prediction: Prediction) -> Array:
        return np.asarray(self.updates.storage_errors[self.chosen] + prediction.errors)

    def predicted(self, rule: Rule) -> Prediction:
        needs_the_past = self.style.optimiser.has_memory or rule.carry
        if needs_the_past and len(self.chosen) <= self.chosen[-1]:
            return Prediction(*(part[self.chosen] for part in self._from_the_start.predicted(rule)))
        steps = None if self.updates.steps is None or rule.has_own_steps else self.updates.steps[self.chosen]
        return forward(self.style.optimiser, self.updates, self.chosen, *self.gradients(rule), steps)

    def gradients(self, rule: Rule) -> tuple[Term, Array]:
        """What the optimiser is given at each update, and the penalty's part of that."""
        problem = self.problem
        on_loss = rule.on_loss * self.sizes**rule.loss_power * problem.join(np.ones(1), rule.on_b)
        on_penalty = rule.on_penalty * self.sizes**rule.penalty_power * problem.join(np.ones(1), rule.b_decay)
        losses = self._of_losses(rule.gradient)
        penalties = on_penalty * self._penalty.values
        values = on_loss * losses.values + penalties
        errors = np.abs(on_loss) * losses.errors + np.abs(on_penalty) * self._penalty.errors
        for t in range(1, len(values) if rule.carry else 0):
            if not rule.zeroed_every or t % rule.zeroed_every:
                values[t] += rule.carry * (values[t - 1] - (not rule.carries_penalty) * penalties[t - 1])
                errors[t] += abs(rule.carry) * errors[t - 1]
        return Term(values, errors), penalties

    @cached_property
    def _from_the_start(self) -> Replay:
        return Replay(self.terms, self.style, np.arange(self.chosen[-1] + 1))

    @cached_property
    def _penalty(self) -> Term:
        """With b penalised as a weight is. At zero, an L1 term may have any slope within its weight."""
        problem = self.problem
        updates = self.updates
        mixture = mixture_of(problem.penalty, problem.l1_ratio)
        ridge = problem.penalty_function.ridge + (not problem.is_penalised)
        l1 = problem.penalty_function.l1.copy()
        if problem.is_penalised and not problem.has_penalised_intercept:
            ridge[-1] = mixture.ridge
            l1[-1] = mixture.l1
        points = (updates.points(self.chosen, self.style.ahead), updates.ends[self.chosen])
        for_ridge = points[self.style.ridge_at]
        for_l1 = points[self.style.l1_at]
        is_at_kink = np.abs(for_l1) <= updates.rounding
        factor = problem.scale * np.ones_like(self.sizes)
        if self.style.batch == "incremental":
            factor *= self.sizes / problem.rows.n
        if self.style.batch == "equal":
            factor /= np.ceil(problem.rows.n / updates.sizes.max())
        if self.style.shrinks_last:  # The end is the shrunken result of the losses' step, so that is what was shrunk.
            for_ridge = for_ridge / (1 - by_update(self._steps_of_shrinking(factor * ridge), factor) * factor * ridge)
        values = ridge * for_ridge + l1 * np.sign(for_l1) * ~is_at_kink
        errors = self.terms.tolerance * (np.abs(values) + l1) + l1 * is_at_kink + ridge * updates.rounding
        return Term(factor * values, factor * errors)

    def _steps_of_shrinking(self, ridge: Array) -> Array:
        """If they are not known, they solve end = (1 − η·ridge)(start − η·losses), by Gauss–Newton from zero."""
        if self.updates.steps is not None:
            return np.asarray(self.updates.steps[self.chosen])
        stated = Rule.stated(self.problem)
        ridge = ridge * self.problem.join(np.array(stated.on_penalty), stated.b_decay)
        losses = self._of_losses(stated.gradient).values * self.problem.join(np.ones(1), stated.on_b)
        starts = self.updates.starts[self.chosen]
        ends = self.updates.ends[self.chosen]
        steps = np.zeros_like(self.sizes)
        for _ in range(NEWTON_ROUNDS):
            stepped = starts - steps * losses
            slopes = ridge * stepped + (1 - steps * ridge) * losses
            steps = steps + by_update(dots((1 - steps * ridge) * stepped - ends, slopes) / dots(slopes, slopes), steps)
        return np.asarray(np.nan_to_num(steps.ravel()))

    def _of_losses(self, gradient: Gradient) -> Term:
        if gradient not in self._losses:
            values, errors = zip(*(self.terms.of(gradient, self.style, t) for t in self.chosen.tolist()), strict=True)
            self._losses[gradient] = Term(np.array(values), np.array(errors))
        return self._losses[gradient]


def in_groups(terms: LossTerms, style: Style) -> Iterator[Replay]:
    """Every update, some at a time. The first group is short, since most questions are settled at once."""
    start = 0
    stop = SCREEN
    while start < terms.updates.count:
        yield Replay(terms, style, np.arange(start, min(stop, terms.updates.count)))
        start = stop
        stop = GROWTH * stop


def first_miss(terms: LossTerms, style: Style, rule: Rule | None = None) -> int:
    """The first update that misses by more than rounding allows, or the number of updates if none does."""
    for replay in in_groups(terms, style):
        misses = replay.of_stated if rule is None else replay.misses(rule)
        if len(bad := replay.chosen[largest(misses.ratios) > 1]):
            return int(bad[0])
    return terms.updates.count
