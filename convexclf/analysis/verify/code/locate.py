"""Finding the training loop, and its weights.

A survey runs the code until some loop has variables of the right size. Each is then tried as the weights, in a run of
its own. The training loop is the innermost in which those that feed the scores change again and again.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.code.rows import RowFinder
from convexclf.analysis.verify.code.scores import Layout, Match, Scramble, Variable, layouts_of, matches
from convexclf.io.precision import SINGLE
from convexclf.rows import Array
from convexclf.running.hooks import Stop, Watcher
from convexclf.running.places import Place, as_array, reachable, size_of
from convexclf.running.program import Program, Unwatchable
from convexclf.running.source import Site

# Names only say what to try first, and what b is where it feeds nothing.
LIKE_W = re.compile(r"(^|[._'])(w|W|weights?|theta|beta|coefs?|coefficients|params?|kernel)_?('\])?$")
LIKE_B = re.compile(r"(^|[.'])_?(b|B|bias|biases|intercept|offset|(w|b|theta|beta)_?0)_?('\])?$")
FEW_TURNS = 3  # After which a loop is tried, though nothing in it has changed.
WATCHED_TURNS = 200
PATIENCE = 3000  # Turns, beside one for each row, that a better loop than an idle one is waited for.
MOST_WEIGHTS = 10**7
MOST_TRIED = 12


class Table(NamedTuple):
    """Data that the code may train on."""

    finder: RowFinder
    scores: int | None
    """For each row, if that is known."""

    def shapes(self, size: int) -> list[tuple[int, ...]]:
        """Of θ, if a variable of this size holds its w, or all of it."""
        width = self.finder.d + 1
        counts = [size // each for each in (width - 1, width) if size % each == 0]
        fitting = [
            count for count in counts if count == self.scores or (not self.scores and count <= self.finder.n // 2)
        ]
        return [(width,) if count == 1 else (count, width) for count in fitting]


@dataclass(frozen=True, eq=False)
class Loop:
    site: Site
    finder: RowFinder
    w: Variable
    b: Variable | None
    layouts: list[Layout]
    """Those that the scores bear out, or else all."""
    row_sites: list[Site]
    is_scored: bool
    """Whether the scores were seen to follow w."""
    is_moving: bool = True
    scored_at: Site | None = None
    """The expression that gives the scores, if the weights change before it in each pass."""
    precision: float = SINGLE
    seen: dict[Site, Array] = field(default_factory=dict)
    """The start of each expression's first value."""
    scope: dict[Place, Any] = field(default_factory=dict)
    """What the loop and its callers could reach, when the survey stopped."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layouts[0].index.shape)

    @property
    def size(self) -> int:
        """Of the code's numbers: those of w, and a b for each score, which is zero if there is no such variable."""
        return self.w.size + int(np.prod(self.shape[:-1]))

    @property
    def has_b(self) -> bool:
        return self.b is not None or self.w.size == np.prod(self.shape)

    @property
    def is_compiled(self) -> bool:
        return hasattr(self.scope.get(self.w.place), "block_until_ready")

    def read(self, frame: FrameType) -> Array | None:
        w = self.w.read(frame)
        b = np.zeros(self.size - self.w.size) if self.b is None else self.b.read(frame)
        return None if w is None or b is None else np.concatenate([w, b])

    def write(self, frame: FrameType, numbers: Array) -> None:
        self.w.write(frame, numbers[: self.w.size])
        if self.b is not None:
            self.b.write(frame, numbers[self.w.size :])

    def name_of(self, position: int) -> str:
        """Of one of the code's numbers."""
        if position >= self.w.size and self.b is None:
            return "b"
        variable = self.w if position < self.w.size or self.b is None else self.b
        entry = np.unravel_index(position - self.w.size * (variable is self.b), variable.shape)
        return f"{variable.place}[{', '.join(map(str, entry))}]" if variable.size > 1 else str(variable.place)


class _History:
    """Of one loop's small variables."""

    def __init__(self) -> None:
        self.turns = 0
        self.variables: dict[Place, Variable] = {}
        """Those that the first pass began with."""
        self.moving: set[Place] = set()
        """Those in which one entry changed twice before the loop ended. A loop over the entries changes each once."""
        self._last: dict[Place, tuple[Any, Array]] = {}
        self._changes: dict[Place, Array] = {}

    def record(self, values: dict[Place, Any]) -> None:
        for place, value in values.items():
            if (array := as_array(value)) is None:
                continue
            array = np.array(array)
            if not self.turns:
                self.variables[place] = Variable(place, array.shape, True)
            before, numbers = self._last.get(place, (value, array))
            self._last[place] = value, array
            if place in self.variables and before is not value:
                self.variables[place] = self.variables[place]._replace(is_changed_in_place=False)
            if numbers.size == array.size:
                self._changes[place] = self._changes.get(place, 0) + (numbers.ravel() != array.ravel())
                if self._changes[place].max() >= 2:
                    self.moving.add(place)
            else:
                self._changes.pop(place, None)
                self.moving.add(place)  # As broadcasting can.
        self.turns += 1

    def end(self) -> None:
        self._last = {}
        self._changes = {}


class _Survey(Watcher):
    """Stops at a loop that is still to be tried, or at one whose weights move."""

    def __init__(self, program: Program, may_be_w: Callable[[int], bool], tried: dict[Site, Loop | None]) -> None:
        self.program = program
        self.may_be_w = may_be_w
        self.tried = tried
        self.histories: dict[Site, _History] = {}
        self.active: dict[Site, FrameType] = {}
        self.stopped_at: Site | None = None
        self.scope: dict[Place, Any] = {}
        self.callers: Counter[Site] = Counter()
        self._patience = max((PATIENCE + each.finder.n for each in tried.values() if each), default=np.inf)

    def turned(self, loop: Site, frame: FrameType) -> None:
        if self.active.setdefault(loop, frame) is not frame and loop in self.histories:  # It was left by a `return`.
            self.histories[loop].end()
        self.active[loop] = frame
        self._record(loop, frame)
        if self.tried.get(loop) and all(each in self.tried for each in self.active):
            self._patience -= 1
        if self._patience < 0:
            raise Stop

    def done(self, statement: Site, frame: FrameType) -> None:
        if statement in self.active:
            self._record(statement, frame, is_turn=False)
            self.histories[statement].end()
            del self.active[statement]

    def _record(self, loop: Site, frame: FrameType, *, is_turn: bool = True) -> None:
        history = self.histories.setdefault(loop, _History())
        known = self.tried.get(loop)
        if history.turns > WATCHED_TURNS or (loop in self.tried and known is None):
            return
        values = dict(reachable(self.program.roots(frame)))
        history.record({place: value for place, value in values.items() if _may_be_weights(place, value)})
        self.callers[loop] = sum(each is not frame for each in self.active.values())
        possible = [place for place, variable in history.variables.items() if self.may_be_w(variable.size)]
        if known is not None:
            is_due = (known.is_scored or known.is_compiled) and known.w.place in history.moving
        else:
            is_due = bool(possible) and (history.turns > FEW_TURNS or not history.moving.isdisjoint(possible))
        if is_due:
            self.stopped_at = loop
            self.scope = _with_callers(self.program, frame, values)
            raise Stop


def _may_be_weights(place: Place, value: Any) -> bool:
    """Whole numbers are counts and labels, except in a list that starts at zero, or a b that does."""
    if isinstance(value, int):
        return type(value) is int and bool(LIKE_B.search(str(place)))
    if isinstance(value, list | tuple):
        return size_of(value) <= 10**5
    is_float = isinstance(value, float) or "float" in str(getattr(value, "dtype", ""))
    return is_float and not hasattr(value, "nnz") and 0 < size_of(value) <= MOST_WEIGHTS


def _with_callers(program: Program, frame: FrameType, values: dict[Place, Any]) -> dict[Place, Any]:
    caller = frame.f_back
    while caller is not None and caller.f_code is not Program.run.__code__:
        if caller.f_code.co_filename in program.sources:
            outer = reachable(program.roots(caller))
            values = values | {Place(f"{caller.f_code.co_name}:{at.root}", at.steps): value for at, value in outer}
        caller = caller.f_back
    return values


def located(program: Program, tables: Table | Callable[[dict[Place, Any]], Iterator[Table]]) -> Loop:
    """`tables` is the data, or what finds it in a scope."""
    may_be_w = (lambda size: bool(tables.shapes(size))) if isinstance(tables, Table) else lambda size: True
    tried: dict[Site, Loop | None] = {}
    while True:
        survey = _Survey(program, may_be_w, tried)
        crash = program.run(survey).crash
        if (site := survey.stopped_at) is None:
            return _idle_or_unscored(survey, crash)
        history = survey.histories[site]
        if site not in tried:
            each_table = [tables] if isinstance(tables, Table) else tables(survey.scope)
            loops = [_weights_in(program, site, history, table) for table in each_table]
            tried[site] = max(
                filter(None, loops), key=lambda loop: (loop.is_scored, loop.w.place in history.moving), default=None
            )
        if (loop := tried[site]) is not None:
            tried[site] = loop = replace(loop, scope=survey.scope)
            if loop.w.place in history.moving and (loop.is_scored or loop.is_compiled):
                return _as_changed(loop, history)


def _as_changed(loop: Loop, history: _History) -> Loop:
    b = loop.b and history.variables.get(loop.b.place, loop.b)
    return replace(loop, w=history.variables.get(loop.w.place, loop.w), b=b, is_moving=loop.w.place in history.moving)


def _idle_or_unscored(survey: _Survey, crash: str | None) -> Loop:
    """The likeliest loop, though its weights stay put or were not seen in any scores."""

    def promise(loop: Loop) -> tuple[Any, ...]:
        moving = survey.histories[loop.site].moving
        moves = loop.w.place in moving or (loop.b is not None and loop.b.place in moving)
        depth = sum(each in survey.tried for each in loop.site.ancestors())
        return moves, -survey.callers[loop.site], bool(moving), depth

    loops = [loop for loop in survey.tried.values() if loop and loop.site in survey.histories]
    if loops := [loop for loop in loops if loop.is_scored or loop.w.place in survey.histories[loop.site].moving]:
        best = max(loops, key=promise)
        if crash is None or best.w.place in survey.histories[best.site].moving:
            return _as_changed(best, survey.histories[best.site])
    if crash is not None:
        raise Unwatchable(f"it crashed with {crash}")
    if not survey.histories:
        raise Unwatchable("no loop of yours ran in it, so a library does the training, or nothing does")
    raise Unwatchable("no loop in it makes several passes with weights that have the shape for this data and problem")


def _weights_in(program: Program, site: Site, history: _History, table: Table) -> Loop | None:
    def order(pattern: re.Pattern[str]) -> Callable[[Variable], tuple[bool, int, bool]]:
        return lambda each: (
            not pattern.search(str(each.place)),
            len(each.place.steps),
            each.place not in history.moving,
        )

    variables = list(history.variables.values())
    loops = []
    for w in sorted((each for each in variables if table.shapes(each.size)), key=order(LIKE_W))[:MOST_TRIED]:
        for shape in table.shapes(w.size):
            others = [each for each in variables if each.size == np.prod(shape[:-1]) and each is not w]
            possible_b = sorted(others, key=order(LIKE_B))[:MOST_TRIED] if w.size < np.prod(shape) else []
            if (trial := _tried(program, site, table.finder, w, possible_b, shape)) is None:
                continue
            loop, is_scored_at_once = trial
            if is_scored_at_once:
                return loop
            if loop.is_scored or (w.place in history.moving and loop.row_sites) or LIKE_W.search(str(w.place)):
                loops.append(loop)
    return max(loops, key=lambda loop: loop.is_scored, default=None)


def _tried(
    program: Program, site: Site, finder: RowFinder, w: Variable, possible_b: list[Variable], shape: tuple[int, ...]
) -> tuple[Loop, bool] | None:
    """The loop with these weights, and whether the scores came from them before anything changed them."""
    layouts = layouts_of(w, shape)
    scramble = Scramble(site, finder, [w], possible_b)
    program.run(scramble)
    if not layouts or scramble.first is None:
        return None
    found = {layout: _scores_of_w(scramble, layout, w.size) for layout in layouts}
    if w.size == np.prod(shape):
        whole = {layout: list(matches(scramble, layout.theta)) for layout in layouts}
        found = whole if any(whole.values()) else found
    is_scored = any(found.values())
    scramble_of_w = scramble
    b = None
    for candidate in possible_b if is_scored else ():
        with_b = Scramble(site, finder, [w, candidate], [])
        program.run(with_b)
        if any((whole := {layout: list(matches(with_b, layout.theta)) for layout in layouts}).values()):
            b = candidate
            found = whole
            scramble = with_b
            break
    is_scored = is_scored and not _has_a_scale_apart(program, scramble_of_w, layouts)
    if b is None and possible_b and (LIKE_B.search(str(possible_b[0].place)) or not is_scored):
        b = possible_b[0]

    borne_out = [layout for layout in layouts if found[layout]] or layouts
    if b is None and w.size < np.prod(shape):
        borne_out = [layout for layout in borne_out if layout.b_sign == 1]
    first = next(iter(found[borne_out[0]]), None)
    assert scramble.first is not None
    is_at_once = first is not None and np.array_equal(first.sighting.numbers[: w.size], scramble.first[: w.size])
    row_sites = list(dict.fromkeys(each.site for each in scramble.sightings if each.rows is not None))
    seen = {each.site: each.value for each in reversed(scramble.sightings)}
    loop = Loop(site, finder, w, b, borne_out, row_sites, is_scored, seen=seen)
    if first is not None:
        is_shrunk = not is_at_once and _is_multiple(first.sighting.numbers[: w.size], scramble.first[: w.size])
        precision = max(match.precision for match in found[borne_out[0]])
        loop = replace(loop, precision=precision, scored_at=first.sighting.site if is_shrunk else None)
    return loop, is_at_once


def _has_a_scale_apart(program: Program, scramble: Scramble, layouts: list[Layout]) -> bool:
    """Whether the weights are this variable times a number that starts at 1, as in SGD on sparse rows."""
    w = scramble.scrambled[0]
    assert scramble.first is not None
    ones = [
        each for each, value in zip(scramble.others, scramble.first[w.size :], strict=False) if each.size == value == 1
    ]

    def theta_of(numbers: Array) -> Array:
        return layouts[0].theta(np.append(numbers[-1] * numbers[:-1], 0.0))

    for scale in ones:
        program.run(scaled := Scramble(scramble.loop, scramble.finder, [w, scale], []))
        if any(matches(scaled, theta_of)):
            return True
    return False


def _is_multiple(shrunk: Array, weights: Array) -> bool:
    return bool(np.allclose(shrunk * weights[0], weights * shrunk[0], rtol=1e-5, atol=0))


def _scores_of_w(scramble: Scramble, layout: Layout, size: int) -> list[Match]:
    """With no b, or with any of those that it may have. A library's layer shows no product without its b."""
    count = layout.index[..., -1].size

    def theta_with(start: int | None) -> Callable[[Array], Array]:
        def theta_of(numbers: Array) -> Array:
            theta = layout.theta(np.append(numbers[:size], np.zeros(count)))
            theta[..., -1] = 0.0 if start is None else (layout.b_sign * numbers[start : start + count]).squeeze()
            return theta

        return theta_of

    assert scramble.first is not None
    starts = [None, *range(size, len(scramble.first), count)]
    return next(filter(None, (list(matches(scramble, theta_with(start))) for start in starts)), [])
