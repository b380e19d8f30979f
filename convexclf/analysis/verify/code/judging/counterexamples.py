"""Evidence that a loop is wrong, which does not rest on knowing its optimiser."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from convexclf.analysis.verify.code.judging.choices import Choice
from convexclf.analysis.verify.code.judging.experiments import (
    CLEAR,
    Update,
    fresh_update,
    gradients_of,
    has_no_memory,
    points_near_the_optimum,
    telling_points,
)
from convexclf.analysis.verify.code.judging.quantities import holds_the_gradient, kept_gradient
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.steps.replay import largest
from convexclf.analysis.verify.steps.rules import Rule
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.rows import Array
from convexclf.running.source import Site

HELD = 40  # Updates, in the first three quarters of which any momentum has turned.
STILL = 1e-4  # Of the move that a weight's derivative calls for: what rounding may leave in place of none.
OF_THE_GRADIENT = ("uphill", "not_computed", "lost")  # The faults of one update, which do not say what is wrong.
GROWING = 1.8  # Times the step, from the second quarter of the watched updates to the last.
CLIMBING = 1.25  # Times the first objective: more than the noise of small batches adds.
MIXES_WEIGHTS = re.compile(r"\b(solve|cho_solve|solve_triangular|inv|inverse|pinv|lstsq|cg)\(|LBFGS")


@dataclass(frozen=True, eq=False)
class Fault:
    kind: str
    words: str
    update: Update | None = None
    chosen_start: Array | None = None
    """The weights that the run began with, unless they were the code's own."""
    persists: Callable[[Bench], bool] | None = None
    """A quick way to see that a variant of the code still has it."""
    needs_a_fix: bool = False
    """Whether correct code of an unusual kind could look the same. It is then reported only if an edit mends it."""
    site: Site | None = None
    """The statement at fault, where the fault itself shows that."""


def name_of(bench: Bench, reading: Reading, entries: Array) -> str:
    """Of the code's variable that holds the first of these entries of θ."""
    return f"`{bench.loop.name_of(int(reading.layout.index[entries].flat[0]))}`"


def in_the_run(bench: Bench, reading: Reading, terms: LossTerms) -> Fault | None:
    """What the code's own run shows at once."""
    updates = terms.updates
    problem = bench.problem
    if len(beyond := updates.beyond_bounds()):
        return Fault("bounds", "An update leaves the bounds on w.", Update(terms, int(beyond[0])))
    moving_b = np.flatnonzero(largest(updates.moves[..., -1]))
    if len(moving_b) and not problem.has_intercept:
        name = name_of(bench, reading, problem.join(np.zeros(1), 1.0) > 0)
        words = f"{name} is trained as an intercept, and the problem has none."
        return Fault("b_updated", words, Update(terms, int(moving_b[0])))
    return _stays_put(bench, reading, terms)


def _stays_put(bench: Bench, reading: Reading, terms: LossTerms) -> Fault | None:
    """Over the later half of the run. An L1 term may hold a weight at zero, and a bound anywhere."""
    updates = terms.updates
    problem = bench.problem
    later = np.arange(updates.count // 2, updates.count)[:60]
    gradients = gradients_of(terms, later)
    is_pulled = np.abs(gradients.values.sum(axis=0)) > CLEAR * gradients.errors.sum(axis=0)
    moved = np.abs(updates.moves[later]).sum(axis=0)
    pulled = np.abs(gradients.values).sum(axis=0)
    is_still = (moved <= STILL * pulled * moved.max() / pulled.max()) & ~np.logical_or(*updates.at_bounds)[-1]
    is_b = problem.join(np.zeros(1), 1.0) > 0
    if len(later) < 3 * is_b.size:  # Coordinate descent may not have come round yet.
        is_still = np.where(is_b, is_still[is_b].all(), is_still[~is_b].all()) & (len(later) >= 4)
    if not (is_stuck := is_still & is_pulled).any():
        return None
    if not bench.loop.has_b and not is_stuck[~is_b].any():
        return Fault("no_b", "The code has no intercept, and the problem has one.", Update(terms, int(later[0])))
    name = name_of(bench, reading, is_stuck)
    when = (
        "stops moving"
        if np.abs(updates.moves[:, is_stuck]).max() > STILL * np.abs(updates.moves).max()
        else "never moves"
    )
    if is_stuck[~is_b].all() or (bench.loop.b and not is_stuck[~is_b].any()):
        name = f"`{(bench.loop.w if is_stuck[~is_b].all() or not bench.loop.b else bench.loop.b).place}`"

    def persists(variant: Bench) -> bool:
        again = variant.terms(reading, variant.started_at(reading, updates.starts[0], 4).passes)
        if again is None:
            return True
        moves = np.abs(again.updates.moves).max(axis=0)
        return when == "never moves" and not (moves[is_stuck] > STILL * moves.max()).all()

    return Fault(
        "stays_put", f"{name} {when}, though its gradient is not zero.", Update(terms, int(later[0])), None, persists
    )


def in_the_momentum(choice: Choice, terms: LossTerms) -> Fault | None:
    decay = 0.0 if choice.momentum is None else np.min(choice.momentum.decay)
    words = f"Each update keeps {decay:g} times the one before, so the moves never die down."
    return Fault("momentum", words, Update(terms, terms.updates.count - 1)) if decay >= 1 else None


def in_the_steps(bench: Bench, reading: Reading, terms: LossTerms, steps: Array) -> Fault | None:
    """In a run that climbs. One long step is a choice that may suit other data, but steps that only grow suit none."""
    by_quarter = [np.median(part) for part in np.array_split(steps, 4) if len(part)]
    if len(steps) < 4 or not (np.diff(by_quarter) > 0).all() or by_quarter[3] < GROWING * by_quarter[1]:
        return None
    words = f"The step keeps growing over the first {len(steps):,} updates, and the run climbs."

    def persists(variant: Bench) -> bool:
        again = variant.terms(reading, variant.own_run(reading, len(steps)).passes)
        return again is None or climbs(again)

    return Fault("steps", words, Update(terms, len(steps) - 1), None, persists, needs_a_fix=True)


def climbs(terms: LossTerms) -> bool:
    """Whether the objective is clearly higher over the last updates than at the start."""
    updates = terms.updates
    last = updates.ends[::-1][: max(1, min(8, updates.count // 8))]
    first, *others = (terms.problem.objective(*terms.problem.split(theta)) for theta in (updates.starts[0], *last))
    return not np.mean(others) <= CLIMBING * first


def by_experiment(bench: Bench, reading: Reading, suspects: Iterable[int]) -> Fault | None:
    """`suspects` are updates that do not follow, whose batches may show what the first one's does not."""
    theta = bench.subject.point(1.0, 0)
    if (first := fresh_update(bench, reading, theta)) is None:
        return None
    if fault := _in_a_fresh_update(bench, reading, first) or _in_later_updates(bench, reading, first):
        return fault
    for t in sorted(set(suspects) - {0}) or [1]:
        later = fresh_update(bench, reading, theta, t) if has_no_memory(bench, reading, t) else None
        if later is not None and (fault := _in_a_fresh_update(bench, reading, later)):
            return fault
    return None


def may_mix_weights(bench: Bench, update: Update) -> bool:
    """Newton's method and its kin need a smooth objective on all the rows, or else a linear solver."""
    is_smooth = bench.problem.loss_function.smoothness is not None and not bench.problem.has_kinks_in_w
    sources = bench.subject.program.sources.values()
    return (is_smooth and update.rows is None) or any(MIXES_WEIGHTS.search(source.text) for source in sources)


def _in_a_fresh_update(bench: Bench, reading: Reading, first: Update) -> Fault | None:
    may_mix = may_mix_weights(bench, first)
    points = telling_points(bench, first)
    if may_mix and first.rows is None:
        points = chain(islice(points, 4), points_near_the_optimum(bench, reading, first.t))
    which = f"Update {first.t + 1:,}" if first.t else "The first update"
    updates = []
    for theta in points:
        if (update := fresh_update(bench, reading, theta, first.t)) is None:
            continue
        updates.append(update)
        persists = partial(fails_at, reading, theta, first.t)
        if update.is_lost and len(updates) <= 2:  # Further out, a correct exponential may overflow.
            return Fault("lost", f"{which} gives NaN or infinity, from ordinary weights.", update, theta, persists)
        if update.is_uphill if may_mix else update.against.any():
            against = update.against if update.against.any() else update.move * update.right.values < 0
            words = f"{which} moves {name_of(bench, reading, against)} uphill."
            return Fault("uphill", words, update, theta, persists)
    return None if may_mix else _with_two_steps(bench, reading, updates)


def fails_at(reading: Reading, theta: Array, t: int, bench: Bench) -> bool:
    update = fresh_update(bench, reading, theta, t)
    return update is None or not update.is_like_a_first_move


def _with_two_steps(bench: Bench, reading: Reading, updates: list[Update]) -> Fault | None:
    """Plain steps whose length depends on whether the row is inside the margin weigh the rows unequally."""
    steps: dict[bool, list[tuple[float, Update]]] = {True: [], False: []}
    for update in updates:
        replay = update.as_a_plain_step
        if update.rows is None or not replay.of_stated.are_within_rounding:
            return None
        losses = replay.gradients(replace(Rule.stated(bench.problem), on_penalty=0.0))[0].values
        if update.is_clear.any():
            steps[bool(losses.any())].append((float(replay.stated.steps[0]), update))
    inside, outside = (np.array([step for step, _ in steps[key]]) for key in (True, False))
    if min(len(inside), len(outside)) < 2 or max(np.ptp(inside), np.ptp(outside)) > 1e-3 * inside[0]:
        return None
    if np.isclose(inside[0], outside[0], rtol=0.01, atol=0):
        return None
    ratio = outside[0] / inside[0]
    words = f"For a row beyond the margin the penalty's step is {ratio:.3g} times that for a row inside it."
    words = words if ratio else "For a row beyond the margin, the penalty is missing from the update."
    pair = [steps[key][0][1].start for key in (True, False)]

    def persists(variant: Bench) -> bool:
        again = [fresh_update(variant, reading, theta, updates[0].t) for theta in pair]
        if not all(each and each.is_like_a_first_move for each in again):
            return True
        first, second = (each.as_a_plain_step.stated.steps[0] for each in again if each)
        return not np.isclose(first, second, rtol=0.01, atol=0)

    return Fault("two_steps", words, steps[False][0][1], pair[1], persists)


def _in_later_updates(bench: Bench, reading: Reading, first: Update) -> Fault | None:
    theta = first.start
    if (kept := kept_gradient(bench, reading, theta)) is not None:
        place, update = kept
        words = f"`{place}` is not zeroed between updates, so each gradient is added to all the earlier ones."
        return Fault(
            "not_zeroed", words, update, theta, lambda variant: kept_gradient(variant, reading, theta) is not None
        )
    if (held := _while_held(bench, reading, theta)) is not None:
        words = (
            f"With the weights held still for {HELD} updates, the moves keep going uphill, as if for earlier weights."
        )
        return Fault("stale", words, held, None, lambda variant: _while_held(variant, reading, theta) is not None)
    return None


def _while_held(bench: Bench, reading: Reading, theta: Array) -> Update | None:
    """One update is made on one side of the optimum, and all the others on the other."""
    if reading.idle != "counted" or bench.subject.optimum is None:
        return None
    centre = bench.subject.optimum.theta
    first, later = (bench.subject.allowed(centre + side * theta) for side in (-1, 1))
    terms = bench.terms(reading, bench.run([reading], HELD, lambda t: later if t else first).passes)
    if terms is None or terms.updates.count < HELD:
        return None
    return Update(terms, HELD - 1) if all(Update(terms, t).is_uphill for t in range(HELD * 3 // 4, HELD)) else None


def not_computed(bench: Bench, reading: Reading, theta: Array | None, terms: LossTerms, t: int) -> Fault | None:
    """An update that no optimiser of ours explains, and in which no value at all is the gradient."""
    if reading.idle != "counted" or holds_the_gradient(bench, reading, theta, t):
        return None
    words = f"In update {t + 1:,}, nothing that the code computes is the gradient on that update's rows."
    persists = None if t or theta is None else partial(fails_at, reading, theta, 0)
    return Fault("not_computed", words, Update(terms, t), theta, persists, needs_a_fix=True)
