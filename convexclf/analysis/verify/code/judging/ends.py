"""Where the code's own run ends, if it is short enough to be run that far.

Right updates are not enough if the loop is left at once, or its steps die out. And dual and variance-reduced methods
take other directions than the gradient's: if such code gets to the optimum, an update that looks wrong is no evidence.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexclf.analysis.verify.code.judging.counterexamples import CLIMBING, Fault
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.code.watching.recorder import Recorder
from convexclf.errors import InputError
from convexclf.io.weights.layouts import layouts
from convexclf.io.weights.shapes import iterate_of
from convexclf.rows import Array
from convexclf.running.places import as_array
from convexclf.running.source import LOOPS, Site

MOST_PASSES = 5000
MOST_TURNS = 60_000
MOST_ENTRIES = 1e8  # Of X.
ARRIVED = 1e-6  # A suboptimality that a wrong gradient does not reach.
ARRIVED_WITH_NOISE = 1e-4  # The same, on batches or at a kink.
SHORT = 0.02  # A suboptimality at which nobody means a run to end.
FAR = 0.1  # One that is worth a remark, whatever its cause.
DYING = 1e-4  # Of the way that a run has come: what its later half adds, if its steps have died out.
OF_THE_RUN = ("left", "steps")  # The kinds of fault that the first updates do not show.
SAMPLED = 9  # Passes whose median objective stands for a part of the run.


@dataclass(frozen=True, eq=False)
class End:
    bench: Bench
    reading: Reading
    run: Recorder
    optimum: float
    is_noisy: bool

    @classmethod
    def of(cls, bench: Bench, reading: Reading, batch_size: float) -> End | None:
        problem = bench.problem
        entries = batch_size * problem.rows.stored / problem.rows.n
        most = int(min(MOST_PASSES, MOST_TURNS / (bench.subject.first_turns or 1), MOST_ENTRIES / entries))
        if most < 100 or problem.rows.stored > MOST_ENTRIES / 100 or (optimum := bench.subject.optimum) is None:
            return None
        reading = replace(reading, site=None, labels=None)
        run = bench.own_run(reading, most)
        is_noisy = problem.loss_function.smoothness is None or batch_size < problem.rows.n
        return cls(bench, reading, run, optimum.objective, is_noisy) if run.passes else None

    def _excess_at(self, theta: Array) -> float:
        problem = self.bench.problem
        return float(np.nan_to_num(problem.objective(*problem.split(theta)) / self.optimum - 1, nan=np.inf))

    @cached_property
    def _iterates(self) -> Array:
        return self.reading.layout.theta(np.array([each.end for each in self.run.passes]))

    @cached_property
    def excess(self) -> float:
        """The suboptimality of the loop's last weights."""
        return self._excess_at(self._iterates[-1])

    @cached_property
    def returned_excess(self) -> float | None:
        """That of the weights which the code returns, in the layout that suits them best."""
        return min(map(self._excess_at, self._returned()), default=None)

    def _returned(self) -> Iterator[Array]:
        """What follows the weights, such as a history, is left out. b may have been kept elsewhere."""
        problem = self.bench.problem
        returned = self.run.ending.returned
        parts = [as_array(part) for part in (returned[:2] if isinstance(returned, tuple) else [returned])]
        arrays = tuple(part for part in parts if isinstance(part, np.ndarray))
        for weights in (arrays, *arrays):
            with contextlib.suppress(InputError):
                written = iterate_of(weights, problem.data, problem.shape)
                for layout in layouts([written], problem.shape, has_intercept=problem.has_intercept):
                    w, b = problem.split(layout.points[0])
                    yield from (problem.join(w, each) for each in (b, -b, self._iterates[-1][..., -1]))

    @property
    def _least_excess(self) -> float:
        return self.excess if self.returned_excess is None else min(self.excess, self.returned_excess)

    @property
    def is_optimal(self) -> bool:
        return self._least_excess <= (ARRIVED_WITH_NOISE if self.is_noisy else ARRIVED)

    def left_at_once(self) -> Fault | None:
        site = self.bench.loop.site
        loops = [each for each in (site, *site.ancestors()) if self.run.turns[each] == 1]
        exits = [(loop, statement) for loop in loops for statement in _exits_of(loop)]
        if not exits or not self.run.ending.is_finished or self._least_excess <= SHORT:
            return None
        loop, statement = exits[0]

        def persists(variant: Bench) -> bool:
            return variant.own_run(self.reading, len(self.run.passes) + 2).turns[loop] < 2

        words = f"The loop on line {loop.line} is left in its first pass, {self.excess:.0%} above the optimum."
        return Fault("left", words, persists=persists, site=statement if len(exits) == 1 else None)

    def stalled(self) -> Fault | None:
        """For a run whose updates follow, so that only its steps can have stopped it."""
        if self._least_excess <= SHORT or (still := _still_from(self._iterates)) is None:
            return None

        def persists(variant: Bench) -> bool:
            passes = variant.own_run(self.reading, 2 * still + 2).passes
            return len(passes) < 2 or _still_from(np.array([each.end for each in passes])) is not None

        words = f"The steps die out: after {still:,} passes the weights stay put, {self.excess:.0%} above the optimum."
        return Fault("steps", words, persists=persists, needs_a_fix=not self.run.ending.is_finished)

    def climbing(self) -> str | None:
        """A doubt about what happens after the watched updates."""
        parts = np.array_split(self._iterates, min(8, len(self._iterates)))
        excesses = [np.median([self._excess_at(theta) for theta in part[-SAMPLED:]]) for part in parts]
        if 1 + excesses[-1] <= CLIMBING * (1 + min(excesses)):
            return None
        return f"later on the run climbs to {excesses[-1]:.0%} above the optimum: check its schedule"

    def mismatch(self) -> str | None:
        """A doubt about what it returns. An average of the iterates lags behind them, but not by so much."""
        if self.returned_excess is None or self.returned_excess <= max(SHORT, 10 * self.excess):
            return None
        return (
            f"what it returns is {self.returned_excess:.0%} above the optimum, "
            f"and the loop's own weights are only {self.excess:.1%} above it"
        )

    @property
    def remark(self) -> str | None:
        if not self.run.ending.is_finished or self._least_excess <= FAR:
            return None
        return f"But it ends {self._least_excess:.0%} above the optimum: check its steps and how many it takes."


def _still_from(iterates: Array) -> int | None:
    """The pass after which the weights hardly move, if that is in the first half."""
    moves = np.abs(np.diff(iterates, axis=0)).reshape(len(iterates) - 1, iterates[0].size).max(axis=1)
    to_come = np.cumsum(moves[::-1])[::-1]
    still = np.flatnonzero(to_come[: len(moves) // 2 + 1] < DYING * moves.sum())
    return int(still[0]) + 1 if len(still) else None


def _exits_of(loop: Site) -> list[Site]:
    """Each `break` or `return` of its own, or the `if` that guards that."""
    exits = []
    for site in (loop.source.sites[node] for node in ast.walk(loop.node) if isinstance(node, ast.Break | ast.Return)):
        if next(each for each in site.ancestors() if isinstance(each.node, LOOPS)) is loop and site.parent:
            exits.append(site.parent if isinstance(site.parent.node, ast.If) else site)
    return exits
