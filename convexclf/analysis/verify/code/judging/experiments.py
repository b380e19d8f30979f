"""Fresh runs of one update, from weights that are chosen to expose a wrong gradient.

With nothing in its memory, every usual optimiser first moves each weight against that weight's derivative: momentum,
Adam, clipping and a line search only change how far. So where a derivative is about to change its sign, the code's
move must change its sign too. Newton's method mixes the weights, but still goes downhill as a whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from convexclf.analysis.verify.code.watching.bench import Bench, Reading, Subject
from convexclf.analysis.verify.steps.replay import Replay
from convexclf.analysis.verify.steps.rules import OWN_SUMS, Rule, Style, row_counts
from convexclf.analysis.verify.steps.terms import LossTerms, Term
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.descent import curvature
from convexclf.descent.optimisers import Optimiser
from convexclf.rows import Array

CLEAR = 30  # Times its rounding: a derivative or a move whose sign is beyond doubt.
CROSSINGS = 6
HALVINGS = 14
HESSIAN_SIZE = 500


def gradients_of(terms: LossTerms, chosen: Array) -> Term:
    """The right ones. Their errors also cover the correct ways to weigh a batch against the penalty."""
    problem = terms.problem
    rule = Rule.stated(problem)
    usual = Replay(terms, Style(Optimiser()), chosen).gradients(rule)[0]
    errors = usual.errors
    for batch in (*row_counts(problem), OWN_SUMS[-1]) if terms.updates.batches is not None else ():
        other = Replay(terms, Style(Optimiser(), batch), chosen).gradients(rule)[0].values
        if batch in OWN_SUMS:
            other = other * (problem.rows.n / terms.updates.sizes[chosen]).reshape(-1, *[1] * len(problem.shape))
        errors = np.maximum(errors, np.abs(other - usual.values) / CLEAR * 1.01 + usual.errors)
    return Term(usual.values, errors)


@dataclass(frozen=True, eq=False)
class Update:
    """One of the code's updates, beside the right gradient."""

    terms: LossTerms
    t: int

    @cached_property
    def right(self) -> Term:
        return Term(*(part[0] for part in gradients_of(self.terms, np.array([self.t]))))

    @property
    def start(self) -> Array:
        return np.asarray(self.terms.updates.starts[self.t])

    @property
    def move(self) -> Array:
        """What was subtracted."""
        return np.asarray(self.terms.updates.moves[self.t])

    @property
    def rows(self) -> Array | None:
        return None if self.terms.updates.batches is None else self.terms.updates.batches[self.t]

    @cached_property
    def as_a_plain_step(self) -> Replay:
        return Replay(self.terms, Style(Optimiser()), np.array([self.t]))

    @cached_property
    def is_clear(self) -> Array:
        """Per weight, whether its derivative has a sign, and it is free to follow that."""
        updates = self.terms.updates
        at_bound = np.logical_or(*updates.at_bounds)[self.t]
        return np.asarray((np.abs(self.right.values) > CLEAR * self.right.errors) & ~at_bound)

    @cached_property
    def against(self) -> Array:
        """Per weight, whether it clearly moved the wrong way, whatever a projection took back."""
        updates = self.terms.updates
        signs = np.sign(self.right.values) * self.is_clear
        slack = signs * self.move + 4 * updates.storage_errors[self.t]
        if updates.normals is not None and (normal := signs * updates.normals[self.t]).any():
            slack = slack - normal * max(0.0, float(np.max(slack / normal, where=normal < 0, initial=0.0))) * (1 + 1e-9)
        return np.asarray(slack < 0)

    @property
    def is_uphill(self) -> bool:
        """Whether the objective of its batch rises along the move, however short the step."""
        updates = self.terms.updates
        in_the_gradient = CLEAR * self.right.errors * np.abs(self.move)
        in_the_move = np.abs(self.right.values) * updates.storage_errors[self.t]
        is_rising = np.sum(self.right.values * self.move) < -np.sum(in_the_gradient + in_the_move)
        return bool(is_rising) and not self.is_projected

    @property
    def is_projected(self) -> bool:
        normals = self.terms.updates.normals
        return normals is not None and bool(normals[self.t].any())

    @property
    def is_lost(self) -> bool:
        return bool(np.isfinite(self.start).all() and not np.isfinite(self.move).all())

    @property
    def is_like_a_first_move(self) -> bool:
        """A quick test, which the first move of every optimiser that we know passes."""
        updates = self.terms.updates
        if self.is_lost or self.against.any():
            return False
        if np.count_nonzero(self.is_clear[..., :-1]) < 2:  # An adaptive method makes much of their rounding.
            return True
        move = self.move[..., :-1]
        gradient = self.right.values[..., :-1]
        sizes = np.sort(np.abs(self.move).ravel())
        is_adaptive = sizes[-2] > 0.9 * sizes[-1]
        if is_adaptive or updates.box or self.is_projected or self.terms.problem.penalty_function.has_l1:
            return True
        step = np.sum(move * gradient) / np.sum(gradient**2)
        allowed = updates.storage_errors[self.t][..., :-1] + step * self.right.errors[..., :-1]
        return bool(
            np.linalg.norm(move - step * gradient) <= CLEAR * np.linalg.norm(allowed) + 1e-3 * np.linalg.norm(move)
        )


def fresh_update(bench: Bench, reading: Reading, theta: Array, t: int = 0) -> Update | None:
    """From these weights: the first update, or a later one of a loop that has no memory. None if the code crashes."""
    if t:
        terms = bench.terms(reading, bench.run([reading], t + 1, {t: theta}.get).passes)
        return None if terms is None or terms.updates.count <= t else Update(terms, t)
    if bench.subject.warm_up:  # The weights stay where they are put, so the gradients so far are all taken there.
        reading = replace(reading, idle="merged")
    terms = bench.terms(reading, bench.started_at(reading, theta, 1).passes)
    return None if terms is None else Update(terms, 0)


def has_no_memory(bench: Bench, reading: Reading, t: int) -> bool:
    """Whether that update comes out the same from the same weights, whatever they were before."""
    ends = []
    for size in (2.0, -2.0):

        def start_of(k: int, size: float = size) -> Array:
            return bench.subject.point(1.0, 0) if k == t else bench.subject.point(size, k + 1)

        ends += [each.end for each in bench.run([reading], t + 1, start_of).passes[t:]]
    return reading.idle == "counted" and len(ends) == 2 and np.array_equal(ends[0], ends[1])


def telling_points(bench: Bench, first: Update) -> Iterator[Array]:
    """Random weights, and then both sides of the places where single derivatives are zero for the first batch."""
    subject = bench.subject
    problem = bench.problem
    yield from (subject.point(size, seed) for seed, size in enumerate((1.0, 3.0)) for size in (size, -size))
    free = np.flatnonzero(problem.join(np.ones(1), problem.has_intercept))
    order = np.random.default_rng(0).permutation(free)
    order = np.concatenate([free[-1:], free[:1], order])
    for seed, entry in zip(range(2, 2 + CROSSINGS), np.resize(order, CROSSINGS), strict=True):
        base = subject.point(2.0, seed)
        if problem.loss_function.has_slack and problem.penalty_function.strong_convexity and seed % 2:
            # Only rows inside the margin can balance the penalty, so the other weights keep them there.
            pull = _gradient_at(first, 0 * base).values / problem.scale / problem.penalty_function.ridge.max()
            base = subject.allowed(base + 5 * pull)
        yield from _sides(first, base, int(entry), subject)


def _gradient_at(like: Update, theta: Array) -> Term:
    """On the same batch."""
    terms = like.terms
    batches, shares = (each and [each[like.t]] for each in (terms.updates.batches, terms.updates.shares))
    updates = Updates(terms.problem, theta[None], theta[None], None, batches, Optimiser(), shares=shares)
    return Term(*(part[0] for part in gradients_of(LossTerms(updates, terms.tolerance, terms.guard), np.zeros(1, int))))


def _sides(first: Update, base: Array, entry: int, subject: Subject) -> Iterator[Array]:
    """A derivative rises with its own weight. These are the nearest points where it is clearly below 0 and above."""
    unit = np.zeros(base.shape)
    unit.flat[entry] = np.abs(subject.point(1.0, 0)).flat[entry] + np.abs(subject.point(1.0, 1)).flat[entry] or 1.0

    @cache
    def sign_at(distance: float) -> int:
        gradient = _gradient_at(first, base + distance * unit)
        value = gradient.values.flat[entry]
        error = gradient.errors.flat[entry]
        return int(np.sign(value)) if abs(value) > 2 * CLEAR * error else 0

    reach = next((4.0**k for k in range(1, 8) if (sign_at(-(4.0**k)), sign_at(4.0**k)) == (-1, 1)), None)
    if reach is None:
        return
    for side in (-1, 1):
        inside = -side * reach
        outside = side * reach
        for _ in range(HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if sign_at(middle) == side else (middle, outside)
        yield subject.allowed(base + outside * unit)


def points_near_the_optimum(bench: Bench, reading: Reading, t: int) -> Iterator[Array]:
    """Code that leaves the optimum goes uphill a little way on. Then come points where one derivative is not 0."""
    problem = bench.problem
    if (optimum := bench.subject.optimum) is None:
        return
    theta = optimum.theta
    if (update := fresh_update(bench, reading, theta, t)) is not None and update.move.any():
        scores = np.abs(problem.scores(*problem.split(update.move))).max() or 1.0
        yield from (bench.subject.allowed(theta - 10.0**-k * update.move / scores) for k in range(5))
    if theta.size <= HESSIAN_SIZE:
        H = curvature.hessian(problem, problem.loss_function.hessians(problem.margins(*problem.split(theta))))
        for column in np.linalg.pinv(H, hermitian=True)[::-1][:CROSSINGS]:
            shift = np.zeros(theta.shape)
            shift[..., : problem.rows.d + problem.has_intercept] = column.reshape(*theta.shape[:-1], -1)
            shift /= np.abs(problem.scores(*problem.split(shift))).max() or 1.0
            yield from (
                bench.subject.allowed(theta + side * size * shift) for size in (0.3, 0.03, 0.003) for side in (1, -1)
            )
