"""Where the code's own run ends, if it is short enough to be run that far.

Right updates are not enough if the loop is left at once, or goes astray later. And dual and variance-reduced methods
take other directions than the gradient's: if such code gets to the optimum, an update that looks wrong is no evidence.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from convexclf.analysis.verify.code.judging.counterexamples import CLIMBING, Fault
from convexclf.analysis.verify.code.watching.bench import Bench, Optimum, Reading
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
REMARKABLE = 0.1  # One that is worth a remark, even where the run is only too short.
DYING = 1e-4  # Of the way that a run has come: what its later half adds, if its steps have died out.
OF_THE_RUN = ("left", "steps")  # The kinds of fault that the first updates do not show.
SAMPLED = 9  # Passes whose median objective stands for a part of the run.


@dataclass(frozen=True, eq=False)
class End:
    bench: Bench
    reading: Reading
    run: Recorder
    optimum: Optimum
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
        return cls(bench, reading, run, optimum, is_noisy) if run.passes else None

    def _excess_at(self, theta: Array) -> float:
        problem = self.bench.problem
        return float(np.nan_to_num(problem.objective(*problem.split(theta)) / self.optimum.objective - 1, nan=np.inf))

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
        returned = list(returned.values()) if isinstance(returned, dict) else returned
        parts = [returned, *returned[:2]] if isinstance(returned, tuple | list) else [returned]
        arrays = [array for part in parts if isinstance(array := as_array(part), np.ndarray)]
        for weights in (tuple(arrays[-2:]), *arrays):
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
        """Code may stop early on purpose. But then it has a test, and would stop at the optimum too."""
        site = self.bench.loop.site
        if not self.run.ending.is_finished or self._least_excess <= SHORT:
            return None
        for loop in (each for each in (site, *site.ancestors()) if self.run.turns[each] == 1):
            exits = _exits_of(loop)
            untested = [each for each in exits if each.parent is loop and not isinstance(each.node, ast.If)]
            if untested and isinstance(loop.node, ast.For):
                return self._leaving(loop, untested)
            if exits and self._turns_from(self.bench, self.optimum.theta, loop) > 1:
                return self._leaving(loop, exits)
        return None

    def _turns_from(self, bench: Bench, theta: Array | None, loop: Site) -> int:
        return bench.run([self.reading], len(self.run.passes) + 2, {0: theta}.get).turns[loop]

    def _leaving(self, loop: Site, exits: list[Site]) -> Fault:
        def persists(variant: Bench) -> bool:
            return self._turns_from(variant, None, loop) < 2

        words = f"The loop on line {loop.line} is left in its first pass, {self.excess:.0%} above the optimum."
        return Fault("left", words, persists=persists, site=exits[0] if len(exits) == 1 else None)

    @property
    def doubt(self) -> str | None:
        """About what happens after the watched updates."""
        return self._dying() or self._climbing() or self._mismatch()

    def _dying(self) -> str | None:
        moves = np.array([np.abs(each.end - each.start).max() for each in self.run.passes])
        if self._least_excess <= SHORT or moves[len(moves) // 2 :].sum() >= DYING * moves.sum():
            return None
        return f"its steps die out while it is still {self.excess:.0%} above the optimum: check its schedule"

    def _climbing(self) -> str | None:
        """A search over settings starts the weights afresh, and then only its first run counts."""
        is_fresh = [not np.array_equal(one.end, other.start) for one, other in pairwise(self.run.passes)]
        iterates = self._iterates[: np.argmax([*is_fresh, True]) + 1]
        parts = np.array_split(iterates, min(8, len(iterates)))
        excesses = [np.median([self._excess_at(theta) for theta in part[-SAMPLED:]]) for part in parts]
        if 1 + excesses[-1] <= CLIMBING * (1 + min(excesses)):
            return None
        return f"later on the run climbs to {excesses[-1]:.0%} above the optimum: check its schedule"

    def _mismatch(self) -> str | None:
        """An average of the iterates lags behind them, so it is in doubt too if it lags far."""
        if self.returned_excess is None or self.returned_excess <= max(SHORT, 10 * self.excess):
            return None
        return (
            f"what it returns is {self.returned_excess:.0%} above the optimum, "
            f"and the loop's own weights are only {self.excess:.1%} above it"
        )

    @property
    def remark(self) -> str | None:
        if crash := self.run.ending.crash:
            return f"But later on the code crashes, with {crash}."
        if not self.run.ending.is_finished or self._least_excess <= REMARKABLE:
            return None
        return f"But it ends {self._least_excess:.0%} above the optimum: check its steps and how many it takes."


def _exits_of(loop: Site) -> list[Site]:
    """Each `break` or `return` of its own, or the `if` that guards that."""
    exits = []
    for site in (loop.source.sites[node] for node in ast.walk(loop.node) if isinstance(node, ast.Break | ast.Return)):
        if next(each for each in site.ancestors() if isinstance(each.node, LOOPS)) is loop and site.parent:
            exits.append(site.parent if isinstance(site.parent.node, ast.If) else site)
    return exits
