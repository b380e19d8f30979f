"""Whether some numbers in the code are the weights: set them to random ones, and see if the scores follow."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.data.precision import SINGLE, TF32, format_of
from convexclf.errors import InputError
from convexclf.io.weights.layouts import Written, places_of
from convexclf.rows import Array, matrices
from convexclf.running.hooks import Stop, Watcher
from convexclf.running.places import Place, as_array
from convexclf.running.source import Site

COMPARED = 8  # Entries of a value.
EXECUTIONS = 2  # Of an expression in the pass.
LONGEST_PASS = 3000  # Statements after which the scores would have been seen.
SATURATING = 8.0
CLOSE = 1e-5  # Of the scores' size, as for rows.


class Variable(NamedTuple):
    place: Place
    shape: tuple[int, ...]
    is_changed_in_place: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, frame: FrameType) -> Array | None:
        array = as_array(self.place.get(frame))
        return np.array(array).ravel() if isinstance(array, np.ndarray) and array.size == self.size else None

    def write(self, frame: FrameType, numbers: Array) -> None:
        if self.read(frame) is not None:
            self.place.set(frame, numbers, in_place=self.is_changed_in_place)


@dataclass(frozen=True, eq=False)
class Layout:
    """How the code's numbers, those of w and then of b, make θ."""

    index: Array
    b_sign: int = 1

    def theta(self, numbers: Array) -> Array:
        theta = numbers[..., self.index]
        theta[..., -1] *= self.b_sign
        return theta

    def numbers(self, theta: Array, size: int) -> Array:
        numbers = np.zeros(size)
        numbers[self.index] = theta
        numbers[self.index[..., -1]] *= self.b_sign
        return numbers


def layouts_of(w: Variable, shape: tuple[int, ...], signs: tuple[int, ...] = (1, -1)) -> list[Layout]:
    """All that its shape allows. It may hold b too."""
    holds_b = w.size == np.prod(shape)
    try:
        places = places_of(Written(np.zeros(w.shape or 1)), shape, has_intercept=holds_b)
    except InputError:
        return []
    return [Layout(index, sign) for index in places.values() for sign in signs]


class Sighting(NamedTuple):
    site: Site
    value: Array
    rows: Array | None
    numbers: Array
    """The weights at that moment, and then each possible b."""
    is_on_a_gpu: bool


@dataclass
class Scramble(Watcher):
    """Gives some variables random values at the start of a loop's first pass, and records that pass."""

    loop: Site
    finder: RowFinder
    scrambled: list[Variable]
    others: list[Variable]
    sightings: list[Sighting] = field(default_factory=list)
    first: Array | None = None

    sites = None

    def __post_init__(self) -> None:
        self._frame: FrameType | None = None
        self._executions: dict[Site, int] = {}
        self._statements = 0

    def turned(self, loop: Site, frame: FrameType) -> None:
        if loop is not self.loop:
            return
        if self._frame is not None:
            raise Stop
        self._frame = frame
        random = np.random.default_rng(0)
        largest = max(float(np.sqrt(self.finder.rows.row_squares()[:COMPARED].max())), 1e-9)
        for variable in self.scrambled:
            sizes = random.uniform(0.3, 1.0, variable.size) / (largest if variable is self.scrambled[0] else 1.0)
            variable.write(frame, sizes * random.choice([-1, 1], variable.size))
        self.first = self._numbers(frame)

    def done(self, statement: Site, frame: FrameType) -> None:
        self._statements += self._frame is not None
        if self._frame is not None and (statement is self.loop or self._statements > LONGEST_PASS):
            raise Stop

    def saw(self, site: Site, value: Any) -> None:
        if self._frame is None or self._executions.get(site, 0) >= EXECUTIONS:
            return
        self._executions[site] = self._executions.get(site, 0) + 1
        if (array := as_array(value)) is not None and array.size:
            rows = self.finder.find(array)
            start = matrices.dense(array[:COMPARED]) if array.ndim else array
            is_on_a_gpu = "cuda" in str(getattr(value, "device", ""))
            self.sightings.append(
                Sighting(site, np.array(start.flat[:256]), rows, self._numbers(self._frame), is_on_a_gpu)
            )

    def _numbers(self, frame: FrameType) -> Array:
        variables = [*self.scrambled, *self.others]
        return np.concatenate(
            [np.zeros(each.size) if (read := each.read(frame)) is None else read for each in variables]
        )


class Match(NamedTuple):
    sighting: Sighting
    precision: float
    """Of the arithmetic that gave the scores."""


def matches(scramble: Scramble, theta_of: Callable[[Array], Array]) -> Iterator[Match]:
    """The values that are the scores of some rows, up to their signs, under the weights of that moment."""
    heads = {each.rows[:COMPARED].tobytes(): each for each in scramble.sightings if each.rows is not None}
    tables = [matrices.dense(scramble.finder.rows.take(each.rows[:COMPARED])) for each in heads.values()]  # type: ignore[index]
    rounded = [format_of(each.value) for each in scramble.sightings if each.rows is not None]
    of_rows = (
        max(rounded, default=SINGLE) if max(rounded, default=0) > max(map(format_of, tables), default=1) else SINGLE
    )
    scores: dict[bytes, list[Array]] = {}
    for sighting in scramble.sightings:
        if sighting.rows is not None or not sighting.value.any():
            continue
        if (key := sighting.numbers.tobytes()) not in scores:
            theta = np.atleast_2d(theta_of(sighting.numbers))
            telling = [X for X in tables if np.abs(X @ theta[:, :-1].T).max() > 0.01 * np.abs(theta[:, -1]).max()]
            scores[key] = [np.abs(form) for X in telling for form in _as_shown(X @ theta[:, :-1].T + theta[:, -1])]
        value = np.abs(sighting.value[:COMPARED])
        miss = min((_miss(value, each) for each in scores[key]), default=np.inf)
        precision = max(of_rows, format_of(sighting.value), TF32 if sighting.is_on_a_gpu and miss > CLOSE else SINGLE)
        if miss <= (max(CLOSE, 4 * precision) if len(value) >= 4 else CLOSE):
            yield Match(sighting, precision)


def _as_shown(scores: Array) -> list[Array]:
    """A library's model may show only its probabilities. Those that are nearly 0 or 1 would match any label."""
    if np.abs(scores).max() > SATURATING:
        return [scores]
    if scores.shape[1] == 1:
        return [scores, special.expit(scores)]
    return [scores, special.softmax(scores, axis=1), special.log_softmax(scores, axis=1)]


def _miss(value: Array, scores: Array) -> float:
    """A single number may be any score. More must be the first ones, by rows or by classes."""
    forms = scores.reshape(-1, 1) if len(value) == 1 else [scores.ravel(), scores[:, 0]]
    misses = [np.abs(value - form[: len(value)]).max() for form in forms if len(form) >= len(value)]
    return float(min(misses, default=np.inf) / (np.ptp(scores) if len(value) >= 4 else scores.max()))
