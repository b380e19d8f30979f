"""The user's loop on the bench: runs of it from chosen weights, read as updates of the problem."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from convexclf.analysis.verify.code.watching.loop import Loop
from convexclf.analysis.verify.code.watching.recorder import Microscope, Pass, Recorder
from convexclf.analysis.verify.code.watching.scores import Layout
from convexclf.analysis.verify.steps.terms import IN_SINGLE, LossTerms
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.descent.optimisers import Optimiser
from convexclf.descent.task import box_of
from convexclf.errors import ConvexClfError
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.running.places import Place, as_array, size_of
from convexclf.running.program import Program
from convexclf.running.source import Edit, Site
from convexclf.solvers.solve import solve

GUARD = 1e-6  # The most that code adds to a probability under a logarithm, and is still taken to mean the logarithm.
LONGEST_WAIT = 64  # Passes for one update, as in accumulation.
SLACK = 5  # How many times the unedited code's work a variant may do.
SOLVE_SECONDS = 20.0
MOST_COMPARED = 10**7  # Entries of X. Larger data is taken to be transformed, which accuses nobody.
ON_THE_SPHERE = 1e-6

Recording = TypeVar("Recording", bound=Recorder)


@dataclass(frozen=True, eq=False)
class Reading:
    layout: Layout
    site: Site | None
    """The expression that gives the batch. With none, every update takes all the rows."""
    idle: str = "counted"
    """What a pass that moves nothing is. It is "counted" as an update or "skipped". Or its rows are part of the next
    update, which takes the mean over the "merged" rows, or the "averaged" means of the passes."""
    labels: Site | None = None
    """The expression that tells equal rows apart by their labels."""
    ball: tuple[float, bool] | None = None
    """The radius onto which the weights are projected, and whether b counts in their length."""


class Optimum(NamedTuple):
    theta: Array
    objective: float


@dataclass(frozen=True, eq=False)
class Subject:
    """What all variants of the code share."""

    program: Program
    problem: Problem
    loop: Loop
    first_turns: int | None = None
    """The turns of all the unedited code's loops, up to the end of the first pass."""
    warm_up: int = 0
    """The passes that move nothing at the start of every run, since their step is zero."""

    nudged_start: Array | None = None
    """What stands in for the code's own start, if that lies on so many kinks that it hides the optimiser."""

    def most_turns(self, passes: int) -> int:
        """A variant that needs more is taken to loop forever."""
        return sys.maxsize if self.first_turns is None else SLACK * (self.first_turns + 20) * (passes + 1)

    @cached_property
    def optimum(self) -> Optimum | None:
        try:
            solution = solve(self.problem, time_limit=SOLVE_SECONDS)
        except ConvexClfError:
            return None
        return Optimum(self.problem.join(solution.w, solution.b), solution.objective)

    @cached_property
    def holds_other_rows(self) -> bool:
        """Whether the code has a table like X with other numbers, as after standardising or a feature map.

        Cutting X to whole numbers or jumbling it is no such choice.
        """
        rows = self.problem.rows
        if rows.n * rows.d > MOST_COMPARED:
            return True
        X = matrices.dense(rows.take(np.arange(rows.n)))
        arrays = [as_array(value) for value in self.loop.scope.values() if size_of(value) >= X.size]
        tables = [each for each in arrays if isinstance(each, np.ndarray) and each.ndim == 2 and rows.n in each.shape]
        others = [each for each in tables if self.loop.finder.find(each) is None]
        return any((each % 1).any() and not np.isin(X, each).all() for each in others)

    @cached_property
    def has_rival_twins(self) -> bool:
        """Whether some equal rows differ in their labels or weights, so that a row's value does not say which it is."""
        data = self.problem.data
        twins = self.loop.finder.first_twins
        per_row = (data.codes, data.weights, data.offset, data.targets)
        return any(not np.array_equal(each, each[twins]) for each in per_row if each is not None)

    @cached_property
    def twins_by_label(self) -> dict[tuple[int, int], int]:
        """From a row and a class to the equal row of that class. It is empty if they could still differ."""
        data = self.problem.data
        if any(np.ptp(data.weights[data.codes == code]) for code in range(len(data.classes))):
            return {}
        pairs = zip(self.loop.finder.first_twins.tolist(), data.codes.tolist(), strict=True)
        return {pair: row for row, pair in enumerate(pairs) if data.offset is None and data.targets is None}

    @cached_property
    def settings(self) -> tuple[Place, ...]:
        return tuple(place for place, value in self.loop.scope.items() if isinstance(value, float) and 0.5 <= value < 1)

    def point(self, size: float, seed: int) -> Array:
        """Random weights whose scores are about this large."""
        problem = self.problem
        columns = np.append(np.where(problem.data.column_norms > 0, problem.data.column_sizes, 1.0), 1.0)
        random = np.random.default_rng(seed)
        directions = random.uniform(0.4, 1.5, problem.shape) * random.choice([-1, 1], problem.shape)
        return self.allowed(size * directions / columns / np.sqrt(len(columns)))

    def allowed(self, theta: Array) -> Array:
        theta = self.problem.join(theta[..., :-1], theta[..., -1] * self.problem.has_intercept)
        return theta if (box := box_of(self.problem)) is None else np.clip(theta, *box)


@dataclass(frozen=True, eq=False)
class Bench:
    subject: Subject
    edit: Edit | None = None

    @property
    def problem(self) -> Problem:
        return self.subject.problem

    @property
    def loop(self) -> Loop:
        return self.subject.loop

    def run(
        self,
        readings: list[Reading],
        most_passes: int,
        start_of: Callable[[int], Array | None] | None = None,
        is_enough: Callable[[list[Pass]], bool] | None = None,
    ) -> Recorder:
        """`start_of` may give a θ for a pass, which is set in the first reading's layout."""

        def has_ended(passes: list[Pass]) -> bool:
            return len(passes) >= most_passes or (is_enough is not None and is_enough(passes))

        def numbers_of(t: int) -> Array | None:
            theta = None if start_of is None else start_of(t)
            return None if theta is None else readings[0].layout.numbers(theta, self.loop.size)

        row_sites = frozenset(filter(None, (each.site for each in readings)))
        labels = frozenset(filter(None, (each.labels for each in readings)))
        recorder = Recorder(self.loop, row_sites, numbers_of, has_ended, labels, self.subject.settings)
        return self._ran(recorder, most_passes)

    def own_start(self, reading: Reading) -> Array | None:
        """None leaves the start as it is. Code that is stuck there must be seen to be."""
        if self.subject.nudged_start is None or all(each.is_idle for each in self.run([reading], 2).passes):
            return None
        return self.subject.nudged_start

    def own_run(
        self, reading: Reading, most_passes: int, is_enough: Callable[[list[Pass]], bool] | None = None
    ) -> Recorder:
        return self.run([reading], most_passes, {0: self.own_start(reading)}.get, is_enough)

    def started_at(self, reading: Reading, theta: Array, count: int) -> Recorder:
        """A fresh run from these weights, for so many updates. Any passes before the first move come on top."""

        def is_enough(passes: list[Pass]) -> bool:
            return reading.idle != "counted" and sum(not each.is_idle for each in passes) >= count

        most = count + self.subject.warm_up if reading.idle == "counted" else count * LONGEST_WAIT
        return self.run([reading], most, {0: theta}.get, is_enough)

    def magnified(self, reading: Reading, starts: dict[int, Array], chosen: int = 0) -> Microscope:
        """Every value of one pass, in a run that is given these weights before these passes."""
        numbers = {t: reading.layout.numbers(theta, self.loop.size) for t, theta in starts.items()}
        row_sites = frozenset(filter(None, [reading.site]))
        return self._ran(Microscope(self.loop, row_sites, numbers.get, chosen), chosen + 1)

    def _ran(self, recorder: Recording, passes: int) -> Recording:
        if self.edit is not None:
            recorder.most_turns = self.subject.most_turns(passes)
        recorder.ending = self.subject.program.run(recorder, self.edit)
        recorder.finish()
        return recorder

    def terms(self, reading: Reading, passes: list[Pass]) -> LossTerms | None:
        """None if the reading does not fit the passes."""
        groups = list(_updates(passes, reading.idle))
        parts: list[list[Any]] = [[self.batch(reading, each) for each in group] for group in groups]
        if not groups or any(batch is None for group in parts for batch in group):
            return None
        batches = [group[0] if len(group) == 1 else np.concatenate(group) for group in parts]
        theta = reading.layout.theta
        starts = theta(np.array([group[0].start for group in groups]))
        ends = theta(np.array([group[-1].end for group in groups]))
        updates = Updates(
            self.problem, starts, ends, None, None if all(map(self._is_whole, batches)) else batches, Optimiser()
        )
        if reading.idle == "averaged" and updates.batches is not None:
            updates = replace(updates, shares=[_shares([len(batch) for batch in group]) for group in parts])
        if self.loop.scored_at is not None:
            scored = [group[0].start if group[0].scored is None else group[0].scored for group in groups]
            updates = replace(updates, scored=theta(np.array(scored)))
        if reading.ball is not None:
            updates = replace(updates, normals=_normals(ends, *reading.ball))
        tolerance = max(IN_SINGLE, self.loop.precision, float(updates.precision.max()))
        return LossTerms(updates, tolerance, GUARD)

    def batch(self, reading: Reading, one: Pass) -> Array | None:
        finder = self.loop.finder
        if reading.site is None:
            return finder.everything
        parts = one.rows.get(reading.site)
        if parts is None and self.edit is not None:  # The edit took the expression's place.
            parts = min(one.rows.values(), key=lambda each: len(each[0]), default=None)
        if parts is None:
            return None
        rows = finder.batch_of(parts)
        if self._is_whole(rows) or not self.subject.has_rival_twins:
            return rows
        return None if reading.labels is None else self._by_label(rows, one.values.get(reading.labels))

    def _is_whole(self, rows: Array) -> bool:
        everything = self.loop.finder.everything
        return rows is everything or (len(rows) == len(everything) and np.array_equal(np.sort(rows), everything))

    def _by_label(self, rows: Array, values: list[Array] | None) -> Array | None:
        """For each row, its twin with the label that the code took."""
        problem = self.problem
        labels = np.concatenate([value.ravel() for value in values or [np.zeros(0)]])
        labels = labels[:1] if len(rows) == 1 and not np.ptp(labels if len(labels) else [0, 1]) else labels
        if len(labels) == len(rows) * len(problem.classes):
            labels = labels.reshape(len(rows), -1).argmax(axis=1)
        if len(labels) != len(rows) or (labels % 1).any():
            return None
        codes = labels > 0 if problem.is_binary else labels
        twins = [
            self.subject.twins_by_label.get(pair)
            for pair in zip(rows.tolist(), codes.astype(int).tolist(), strict=True)
        ]
        return None if None in twins else np.array(twins)


def _updates(passes: list[Pass], idle: str) -> Iterator[list[Pass]]:
    group = []
    for each in passes:
        group.append(each)
        if idle == "counted" or not each.is_idle:
            yield group[-1:] if idle == "skipped" else group
            group = []


def _shares(sizes: list[int]) -> Array:
    return np.repeat(np.mean(sizes) / np.array(sizes), sizes)


def lengths(points: Array, counts_b: bool) -> Array:
    counted = points if counts_b else points[..., :-1]
    return np.asarray(np.linalg.norm(counted.reshape(len(points), -1), axis=1))


def _normals(ends: Array, radius: float, counts_b: bool) -> Array:
    normals = ends / radius
    normals[..., -1] *= counts_b
    normals[~(np.abs(lengths(ends, counts_b) / radius - 1) <= ON_THE_SPHERE)] = 0
    return normals
