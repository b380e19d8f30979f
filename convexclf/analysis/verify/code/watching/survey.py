"""A run that looks for a loop with variables of the weights' size, and notes which of them keep changing."""

from __future__ import annotations

import inspect
import time
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from convexclf.analysis.verify.code.watching.loop import Loop
from convexclf.analysis.verify.code.watching.names import LIKE_B
from convexclf.analysis.verify.code.watching.scores import Variable
from convexclf.rows import Array
from convexclf.running.hooks import Stop, Watcher
from convexclf.running.places import Place, as_array, reachable, size_of
from convexclf.running.program import Program
from convexclf.running.source import Site

FEW_TURNS = 3  # After which a loop is tried, though nothing in it has changed.
WATCHED_TURNS = 200
PATIENCE = 3000  # Turns, beside one for each row, that a better loop than an idle one is waited for.
PATIENT_SECONDS = 5.0  # On large data, those turns could take hours.
MOST_WEIGHTS = 10**7


class History:
    """Of one loop's small variables."""

    def __init__(self) -> None:
        self.turns = 0
        self.scope: dict[Place, Any] = {}
        """What the loop and its callers could reach, if it may hold the weights."""
        self.variables: dict[Place, Variable] = {}
        """Those that the first pass began with."""
        self.moving: set[Place] = set()
        """Those in which one entry changed twice before the loop ended. A loop over the entries changes each once."""
        self._turns_before = 0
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
        """A loop over the batches that makes a single pass is still the one that trains."""
        if self.turns - self._turns_before == 2:  # Its start and its end.
            self.moving |= {place for place, changes in self._changes.items() if changes.any()}
        self._turns_before = self.turns
        self._last = {}
        self._changes = {}


class Survey(Watcher):
    """Stops at a loop that is still to be tried, or at one whose weights move."""

    def __init__(
        self, program: Program, may_be_w: Callable[[int], bool], tried: dict[Site, Loop | None], shaken: Loop | None
    ) -> None:
        """The weights of `shaken` are given other values before its first pass."""
        self.program = program
        self.shaken = shaken
        self.may_be_w = may_be_w
        self.tried = tried
        self.histories: dict[Site, History] = {}
        self.active: dict[Site, FrameType] = {}
        self.stopped_at: Site | None = None
        self.callers: Counter[Site] = Counter()
        self._deadline = np.inf
        self._patience = max((PATIENCE + each.finder.n for each in tried.values() if each), default=np.inf)

    def turned(self, loop: Site, frame: FrameType) -> None:
        if self.active.setdefault(loop, frame) is not frame and loop in self.histories:  # It was left by a `return`.
            self.histories[loop].end()
        self.active[loop] = frame
        if self.shaken is not None and loop is self.shaken.site and loop not in self.histories:
            self.shaken.w.write(frame, np.random.default_rng(0).uniform(-1, 1, self.shaken.w.size))
        self._record(loop, frame)
        if self.tried.get(loop) and all(each in self.tried for each in self.active):
            self._patience -= 1
            self._deadline = min(self._deadline, time.monotonic() + PATIENT_SECONDS)
            if self._patience < 0 or time.monotonic() > self._deadline:
                raise Stop

    def done(self, statement: Site, frame: FrameType) -> None:
        if statement in self.active:
            self._record(statement, frame, is_turn=False)
            self.histories[statement].end()
            del self.active[statement]

    def untried(self) -> Site | None:
        """A loop that may hold the weights, and was left too soon to show whether they move."""
        return next(
            (site for site, history in self.histories.items() if history.scope and site not in self.tried), None
        )

    def _record(self, loop: Site, frame: FrameType, *, is_turn: bool = True) -> None:
        history = self.histories.setdefault(loop, History())
        known = self.tried.get(loop)
        if history.turns > WATCHED_TURNS or (loop in self.tried and known is None):
            return
        values = dict(reachable(self.program.roots(frame)))
        history.record({place: value for place, value in values.items() if _may_be_weights(place, value)})
        self.callers[loop] = sum(each is not frame and not _is_a_generator(each) for each in self.active.values())
        possible = [place for place, variable in history.variables.items() if self.may_be_w(variable.size)]
        if known is not None:
            is_due = (known.is_scored or known.is_compiled) and known.w.place in history.moving
        else:
            is_due = bool(possible) and (history.turns > FEW_TURNS or not history.moving.isdisjoint(possible))
        if is_due or (possible and history.turns <= FEW_TURNS):
            history.scope = _with_callers(self.program, frame, values)
        if is_due:
            self.stopped_at = loop
            raise Stop


def _is_a_generator(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & inspect.CO_GENERATOR)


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
