"""Where the code's own run ends, if it is short enough to be run that far.

Dual and variance-reduced methods take other directions than the gradient's, and some code trains in other coordinates.
If such code gets to the optimum, an update that looks wrong is no evidence against it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.rows import Array
from convexclf.running.places import as_array

MOST_PASSES = 5000
MOST_TURNS = 60_000
MOST_ENTRIES = 1e8  # Of X.
ARRIVED = 1e-6  # A suboptimality that a wrong gradient does not reach.
ARRIVED_WITH_NOISE = 1e-4  # The same, on batches or at a kink.
FAR = 0.1  # A suboptimality that is worth a remark.


class End(NamedTuple):
    suboptimality: float
    """Of what the code returns, or else of the loop's last weights."""
    is_finished: bool
    is_optimal: bool

    @property
    def remark(self) -> str | None:
        if not self.is_finished or self.suboptimality <= FAR:
            return None
        advice = "check its steps, its stopping and what it returns"
        return f"But its result is {self.suboptimality:.0%} above the optimum: {advice}."


def end_of(bench: Bench, reading: Reading, batch_size: float) -> End | None:
    problem = bench.problem
    entries = batch_size * problem.rows.stored / problem.rows.n
    most = int(min(MOST_PASSES, MOST_TURNS / (bench.subject.first_turns or 1), MOST_ENTRIES / entries))
    if most < 100 or problem.rows.stored > MOST_ENTRIES / 100 or (optimum := bench.subject.optimum) is None:
        return None
    run = bench.run([replace(reading, site=None, labels=None)], lambda _: None, lambda _: False, most)
    if not run.passes:
        return None
    last = run.passes[-1].end
    returned = _numbers_in(run.ending.returned, bench.loop.size)
    results = [last] if returned is None else [last, returned]
    excess = [problem.objective(*problem.split(reading.layout.theta(each))) / optimum.objective - 1 for each in results]
    is_exact = problem.loss_function.smoothness is not None and batch_size == problem.rows.n
    is_optimal = any(each <= (ARRIVED if is_exact else ARRIVED_WITH_NOISE) for each in excess)
    # What it returns may be laid out otherwise, so that counts only if it is better, or is where the run began.
    is_untrained = returned is not None and np.array_equal(returned, run.passes[0].start)
    return End(float(excess[-1] if is_untrained else min(excess)), run.ending.is_finished, is_optimal)


def _numbers_in(returned: Any, size: int) -> Array | None:
    """w and then b, as `Loop.read` gives them. Whatever follows, such as a history, is left out."""
    parts = [as_array(part) for part in (returned[:2] if isinstance(returned, tuple) else [returned])]
    numbers = np.concatenate(
        [np.zeros(0), *(part.ravel() for part in parts if isinstance(part, np.ndarray) and part.size <= size)]
    )
    return np.pad(numbers, (0, size - len(numbers))) if size / 2 <= len(numbers) <= size else None
