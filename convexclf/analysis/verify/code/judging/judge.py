"""The verdict on one version of the code, edited or not.

It is right if an optimiser replays its own run and runs from weights of ours, and those showed the whole objective.
It is wrong if it has a fault in every reading.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from convexclf.analysis.verify.code.judging import counterexamples
from convexclf.analysis.verify.code.judging.choices import Choice, clips
from convexclf.analysis.verify.code.judging.counterexamples import Fault
from convexclf.analysis.verify.code.judging.draws import Draws
from convexclf.analysis.verify.code.judging.identify import identified
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.code.watching.recorder import Pass
from convexclf.analysis.verify.steps.coverage import FEW_ROWS, why_unseen
from convexclf.analysis.verify.steps.forward import SHARP
from convexclf.analysis.verify.steps.replay import Replay, largest
from convexclf.analysis.verify.steps.terms import IN_DOUBLE, LossTerms
from convexclf.errors import counted
from convexclf.io.torch_optimisers import DECOUPLED
from convexclf.rows import Array

WATCHED = 40  # The fewest updates of the code's own run, if it makes so many.
REPLAYED = 300  # The most.
FOR_THE_ROWS = 3000  # The most passes that are watched for their batches alone.
EPOCHS = 2.2  # Which show a short batch, a new order of the rows, and a schedule's first change.
DRAWS = 25  # For each row, after which one that was never drawn cannot be.
ENTRIES = 3e7  # Of X, after which a run on large data is cut short.
PROBES = ((1.0, 0), (-3.0, 0), (2.0, 1))  # The sizes and seeds of the weights that runs are started from.
FAR = (10.0, -100.0, 1e3, -1e5)  # For a penalty that is too small to show nearer.
PROBED = 6  # Updates from each.
LOOKING_AHEAD = 4  # Updates in which a method that looks ahead may still take its gradients where it stands.
OVERFLOWING = 1e12
UNEVEN = 0.02  # A change of step that rounding does not explain.


@dataclass(frozen=True, eq=False)
class Finding:
    """With a `choice`, every update follows. It is right if there is also no `doubt` and no `fault`."""

    reading: Reading
    own_run: LossTerms | None = None
    choice: Choice | None = None
    doubt: str | None = None
    fault: Fault | None = None
    remark: str | None = None

    @property
    def is_right(self) -> bool:
        return self.choice is not None and self.doubt is None and self.fault is None


class Judge:
    def __init__(self, bench: Bench, reading: Reading) -> None:
        self.bench = bench
        self.reading = reading
        self.recorded = bench.own_run(reading, FOR_THE_ROWS, self._has_shown_enough())
        self.passes = _without_idle_end(self.recorded.passes)
        self.whole_run = bench.terms(reading, self.passes)

    def _has_shown_enough(self) -> Callable[[list[Pass]], bool]:
        rows = self.bench.problem.rows
        twins = self.bench.loop.finder.first_twins if self.reading.site else None
        counts = np.zeros(rows.n, int)
        draws = 0

        def is_enough(passes: list[Pass]) -> bool:
            nonlocal draws
            batch = self.bench.batch(self.reading, passes[-1])
            draws += 0 if batch is None else len(batch)
            is_large = draws * rows.stored / rows.n > ENTRIES
            if twins is None or batch is None or len(batch) == rows.n:
                return len(passes) >= (PROBED * 2 if is_large else WATCHED)
            np.add.at(counts, twins[batch], 1)
            if len(passes) < WATCHED or (draws < EPOCHS * rows.n and not is_large):
                return False
            is_by_epochs = len(passes) % 8 == 0 and np.ptp(counts[twins] / np.bincount(twins)[twins]) <= 1
            return bool(is_large or is_by_epochs or draws >= DRAWS * rows.n)

        return is_enough

    @cached_property
    def own_run(self) -> LossTerms:
        """As much as is replayed. Weights that have overflowed are not."""
        assert self.whole_run is not None
        updates = self.whole_run.updates
        is_tame = largest(updates.ends) < OVERFLOWING
        count = min(REPLAYED, updates.count if is_tame.all() else int(np.argmin(is_tame)) + 1)
        return LossTerms(updates.first(count), self.whole_run.tolerance, self.whole_run.guard)

    @cached_property
    def draws(self) -> Draws | None:
        batches = self.whole_run and self.whole_run.updates.batches
        return Draws(self.bench, self.reading, batches) if batches else None

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers.of(self.bench, self.passes[:REPLAYED])

    @cached_property
    def on_its_own(self) -> tuple[Choice, bool]:
        """The optimiser of the code's own run, and whether it replays that."""
        return identified([self.own_run], self.numbers)

    def probe(self, theta: Array, count: int = PROBED) -> LossTerms | None:
        passes = self.bench.started_at(self.reading, theta, count).passes
        terms = self.bench.terms(self.reading, _without_idle_end(passes))
        return terms if terms is not None and np.isfinite(terms.updates.ends).all() else None

    @cached_property
    def probes(self) -> list[tuple[Array, LossTerms]]:
        starts = [self.bench.subject.point(*probe) for probe in PROBES]
        if self.bench.problem.has_intercept:  # Random weights leave b the smaller part.
            starts.append(self.bench.problem.join(starts[0][..., :-1] / 5, 2 * np.sign(starts[1][..., -1])))
        return [(theta, terms) for theta in starts if (terms := self.probe(theta)) is not None]

    @cached_property
    def takes_our_weights(self) -> bool:
        """Some loops keep their weights twice, or rebuild them from other state. Setting them then proves nothing.

        That shows where the code's own run follows, and a fresh run from where that had got to does not.
        """
        choice, follows = self.on_its_own
        if not follows or np.mean(_is_sharp(choice.replay(self.own_run), SHARP / 10)) < 0.5:
            return True
        again = self.probe(self.own_run.updates.ends[min(2, self.own_run.updates.count - 1)])
        return again is not None and identified([again], self.numbers, choice)[1]

    def followed(self) -> Finding | None:
        """None unless an optimiser replays every update."""
        if self.whole_run is None or not self.on_its_own[1]:
            return None
        runs = [self.own_run, *(terms for _, terms in self.probes)]
        choice, follows = identified(runs, self.numbers, self.on_its_own[0])
        if not follows and self.takes_our_weights:
            return None
        if not follows:
            runs = runs[:1]
            choice = self.on_its_own[0]
        finding = Finding(self.reading, self.own_run, choice)
        fault = self._in_its_own_run() or counterexamples.in_the_momentum(choice, self.own_run)
        if fault := fault or (self.draws.unequally_drawn() if self.draws else None):
            return replace(finding, fault=fault)
        steps = choice.replay(self.own_run).stated.steps
        if self._climbs(steps):
            fault = counterexamples.in_the_steps(self.bench, self.reading, self.own_run, steps)
            return replace(finding, doubt="the run climbs or overflows: shorten the step", fault=fault)
        doubt = self._about_the_run(choice, steps) or self._about_the_steps(choice, runs) or self._unseen(choice, runs)
        return replace(finding, doubt=doubt)

    def _climbs(self, steps: Array) -> bool:
        """Steps that start long and cool, as Pegasos's do, may climb at first."""
        is_cooling = _last_quarter(steps).max() < 0.5 * steps.max()
        overflows = not largest(self.own_run.updates.ends).max() < OVERFLOWING
        return overflows or (not is_cooling and counterexamples.climbs(self.own_run))

    def refuted(self, *, is_likeliest: bool) -> Finding:
        """A less likely reading may have uneven batches only because they are not the batches."""
        if self.whole_run is None:
            return Finding(self.reading)
        if is_likeliest and self.draws and self.draws.may_be_by_importance:
            doubt = "it draws some rows more often than others, and may weigh them to make up for that"
            return Finding(self.reading, doubt=doubt)
        fault = self._in_its_own_run()
        if fault is None and self.takes_our_weights:
            suspects = (int(missed[0]) for *_, missed in self._misses())
            fault = counterexamples.by_experiment(self.bench, self.reading, suspects) or self._not_computed()
        return Finding(self.reading, self.own_run, fault=fault)

    def _in_its_own_run(self) -> Fault | None:
        assert self.whole_run is not None
        if self.recorded.reshaped:
            persists = partial(counterexamples.fails_at, self.reading, self.bench.subject.point(1.0, 0), 0)
            return Fault("reshaped", self.recorded.reshaped, persists=persists)
        of_rows = self.draws.never_drawn() if self.draws else None
        is_finite = np.isfinite(self.own_run.updates.ends).all()
        if of_rows or not is_finite:
            return of_rows
        fault = counterexamples.in_the_run(self.bench, self.reading, self.own_run)
        if fault or self.own_run.updates.moves.any():
            return fault
        # Its own start may lie on a kink, where zero could be a subgradient.
        elsewhere = self.probe(self.bench.subject.point(1.0, 0), 2 * PROBED)
        return None if elsewhere is None else counterexamples.in_the_run(self.bench, self.reading, elsewhere)

    def _misses(self) -> Iterator[tuple[Array | None, LossTerms, Array]]:
        """Each run's start, and the updates in it that the likeliest optimiser does not explain."""
        for theta, terms in (*self.probes, (self.bench.own_start(self.reading), self.own_run)):
            if len(missed := np.flatnonzero(self.on_its_own[0].misses(terms) > 1)):
                yield theta, terms, missed

    def _not_computed(self) -> Fault | None:
        for theta, terms, missed in self._misses():
            for t in missed[(missed == 0) | (missed >= LOOKING_AHEAD)][:1].tolist():
                if fault := counterexamples.not_computed(self.bench, self.reading, theta, terms, t):
                    return fault
        return None

    def _about_the_run(self, choice: Choice, steps: Array) -> str | None:
        updates = self.own_run.updates
        if crash := self.recorded.ending.crash:
            return f"the code crashed after {len(self.passes):,} passes, with {crash}"
        if self.draws and self.draws.doubt:
            return self.draws.doubt
        if choice.decay is not None:
            return f"{DECOUPLED}, though the gradients are right: put the penalty in the loss"
        if any(not np.array_equal(one.end, following.start) for one, following in pairwise(self.passes[:REPLAYED])):
            return "something outside the loop changes the weights between two of its passes"
        if updates.count < 3:
            return f"the loop makes only {counted(updates.count, 'update')}"
        if 0 < _last_quarter(steps).max() < 1e-5 * steps.max():
            return "the step falls to almost nothing within the first updates"
        return None

    def _about_the_steps(self, choice: Choice, runs: list[LossTerms]) -> str | None:
        """On all the rows any step will do. On batches it must follow a schedule, or some rows count for more."""
        if self.own_run.updates.batches is None or all(_is_scheduled(choice, terms) for terms in runs):
            return None
        for other in clips(choice, runs[-1], self.numbers):
            if all(_is_scheduled(other, terms) and other.misses(terms).max() <= 1 for terms in runs[::-1]):
                return None
        return "the steps rise and fall as no schedule does, so some rows may count for more than others"

    def _unseen(self, choice: Choice, runs: list[LossTerms]) -> str | None:
        style = choice.as_style
        finder = self.bench.loop.finder
        has_twins = self.reading.site is not None and (finder.first_twins < finder.everything).any()
        if (why := why_unseen(runs, style)) is None or (why == FEW_ROWS and has_twins):  # One row stands for its twins.
            return None
        exact = [LossTerms(terms.updates, IN_DOUBLE) for terms in runs]
        if all(choice.misses(terms).max() <= 1 for terms in exact) and why_unseen(exact, style) is None:
            return None
        for size in FAR if len(runs) > 1 else ():
            if (terms := self.probe(self.bench.subject.point(size, 2))) is None:
                continue
            runs = [*runs, terms]
            choice, follows = identified(runs, self.numbers, choice)
            if not follows:
                break
            if why_unseen(runs, choice.as_style) is None:
                return None
        return why.partition(":")[0]


def _without_idle_end(passes: list[Pass]) -> list[Pass]:
    """A loop may test for convergence and leave before its update."""
    return passes[:-1] if len(passes) > 1 and passes[-1].is_idle and not passes[-2].is_idle else passes


def _last_quarter(steps: Array) -> Array:
    return steps[-max(1, len(steps) // 4) :]


def _is_sharp(replay: Replay, share: float) -> Array:
    """Per update, whether rounding and kinks leave less than this share of it open."""
    return np.asarray(largest(replay.allowed(replay.stated)) < share * largest(replay.moves))


def _is_scheduled(choice: Choice, terms: LossTerms) -> bool:
    """A schedule may start again, but not in every epoch. A short batch's sum may take the same step as the others."""
    updates = terms.updates
    replay = choice.replay(terms)
    is_shown = _is_sharp(replay, SHARP * UNEVEN) & (updates.sizes == updates.sizes.max())
    if updates.normals is not None:
        is_shown &= largest(updates.normals) == 0
    steps = replay.stated.steps[is_shown]
    changes = np.diff(np.log(steps))
    directions = np.sign(changes[np.abs(changes) > UNEVEN])
    valleys = np.count_nonzero(np.diff(directions) > 0)
    return bool(valleys <= updates.sizes.sum() / terms.problem.rows.n // 2)
