"""One run of the training loop, pass by pass: the weights before and after, and the rows in between."""

from __future__ import annotations

import ast
import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from convexclf.analysis.verify.code.watching.loop import Loop
from convexclf.rows import Array
from convexclf.running.hooks import Stop, Watcher
from convexclf.running.places import Place, as_array, size_of
from convexclf.running.program import Ending
from convexclf.running.source import Site

LARGEST_VALUE = 10**6  # Entries that are kept of one expression in a pass.
EXECUTIONS = 2000
FOLLOWED = 200  # Statements of a pass after each of which the variables are read. Later, only the loop's own are.


@dataclass
class Pass:
    start: Array
    """The code's numbers, as `Loop.read` gives them."""
    settings: dict[Place, float] = field(default_factory=dict)
    """Some numbers that a scheduler may change."""
    end: Array = field(init=False)
    scored: Array | None = None
    rows: dict[Site, list[Array]] = field(default_factory=dict)
    values: dict[Site, list[Array]] = field(default_factory=dict)
    """Each execution's value, for the expressions that are kept."""
    changes: list[tuple[Site | None, Place, Array]] = field(default_factory=list)
    """What each statement left in the variables that have the weights' size. None is the start of the pass."""

    @property
    def is_idle(self) -> bool:
        return np.array_equal(self.start, self.end)


class Recorder(Watcher):
    def __init__(
        self,
        loop: Loop,
        row_sites: frozenset[Site],
        start_of: Callable[[int], Array | None],
        is_enough: Callable[[list[Pass]], bool],
        kept: frozenset[Site] = frozenset(),
        settings: tuple[Place, ...] = (),
    ) -> None:
        """`start_of` gives the numbers to set before each pass, or None to leave them."""
        self.loop = loop
        self.sites = row_sites | kept | frozenset(filter(None, [loop.scored_at]))
        self.passes: list[Pass] = []
        self.ending = Ending(0)
        self.reshaped: str | None = None
        self.turns: Counter[Site] = Counter()
        """Of each loop."""
        self._start_of = start_of
        self._first = start_of(0)
        self._is_enough = is_enough
        self._kept = kept
        self._settings = settings
        self._not_rows = set(self.sites - row_sites)
        self._open: Pass | None = None
        self._frame: FrameType | None = None

    def turned(self, loop: Site, frame: FrameType) -> None:
        self.turns[loop] += 1
        if loop is not self.loop.site:
            return
        self._close()
        self._frame = frame
        if (numbers := self._start_of(len(self.passes))) is not None:
            self.loop.write(frame, numbers)
        if (start := self.loop.read(frame)) is None:
            raise Stop
        settings = {place: float(value) for place in self._settings if isinstance(value := place.get(frame), float)}
        self._open = Pass(start, settings)

    def done(self, statement: Site, frame: FrameType) -> None:
        if statement is self.loop.site:
            self._close()
        elif self._frame is None and self._first is not None and statement.scope is self.loop.site.scope:
            self.loop.write(frame, self._first)  # As soon as they exist, since the code may use them before its loop.

    def saw(self, site: Site, value: Any) -> None:
        if (current := self._open) is None:
            return
        if site is self.loop.scored_at and current.scored is None and self._frame is not None:
            current.scored = self.loop.read(self._frame)
        if site in self._kept:
            keep(current.values, site, value)
        if site not in self._not_rows:
            if (rows := self.loop.finder.find(value)) is None:
                self._not_rows.add(site)
            else:
                current.rows.setdefault(site, []).append(rows)

    def finish(self) -> None:
        """A `return` leaves the last pass open."""
        with contextlib.suppress(Stop):
            if self.ending.is_finished and not self.passes:
                self._close()

    def _close(self) -> None:
        if self._open is None or self._frame is None:
            return
        if (end := self.loop.read(self._frame)) is None:
            variable = self.loop.b if self.loop.b and self.loop.w.read(self._frame) is not None else self.loop.w
            if (array := as_array(variable.place.get(self._frame))) is not None:
                self.reshaped = (
                    f"An update changes the shape of `{variable.place}` from {variable.shape} to {array.shape}."
                )
            self._open.end = np.full_like(self._open.start, np.nan)
            self.passes.append(self._open)
            raise Stop
        self._open.end = end
        self.passes.append(self._open)
        self._open = None
        if self._is_enough(self.passes):
            raise Stop


class Microscope(Recorder):
    """It also keeps every value of one pass, and what came before the loop."""

    def __init__(
        self, loop: Loop, row_sites: frozenset[Site], start_of: Callable[[int], Array | None], chosen: int
    ) -> None:
        super().__init__(loop, row_sites, start_of, lambda passes: len(passes) > chosen)
        self.before: dict[Site, list[Array]] = {}
        self.executed: dict[Site, None] = {}
        """The statements, in the order in which they first gave a value or ended."""
        self.begun: dict[Site, None] = {}
        """Those that gave any value, such as the calls that the loop is inside."""
        self._chosen = chosen
        self._statements = 0
        self._row_sites = row_sites
        self._latest: dict[Place, Array] = {}
        sizes = {loop.w.size, loop.size - loop.w.size}
        self._tracked = [place for place, value in loop.scope.items() if size_of(value) in sizes]
        self._tracked += [grad for each in (loop.w, loop.b) if each and (grad := each.place.grad) not in self._tracked]
        self.sites = None

    def turned(self, loop: Site, frame: FrameType) -> None:
        super().turned(loop, frame)
        if loop is self.loop.site:
            self._note_changes(None)

    def done(self, statement: Site, frame: FrameType) -> None:
        self.executed[statement] = None
        self._statements += self._open is not None and len(self.passes) == self._chosen
        if self._statements <= FOLLOWED or statement.parent is self.loop.site:
            self._note_changes(statement)
        super().done(statement, frame)

    def saw(self, site: Site, value: Any) -> None:
        self.begun[site.statement] = None
        if site.parent is site.statement:
            self.executed[site.statement] = None
        if self._frame is None:
            keep(self.before, site, value, most=1)
        elif self._open is not None and len(self.passes) == self._chosen:
            keep(self._open.values, site, value)
        is_edits = site.node not in site.source.sites and isinstance(site.node, ast.Name | ast.Subscript)
        if site in self._row_sites or site is self.loop.scored_at or is_edits:
            super().saw(site, value)

    def _note_changes(self, statement: Site | None) -> None:
        if self._open is None or self._frame is None or len(self.passes) != self._chosen:
            return
        for place in self._tracked:
            array = as_array(place.get(self._frame))
            if isinstance(array, np.ndarray) and not np.array_equal(array, self._latest.get(place, np.nan)):
                self._latest[place] = np.array(array)
                self._open.changes.append((statement, place, self._latest[place]))


def keep(values: dict[Site, list[Array]], site: Site, value: Any, most: int = EXECUTIONS) -> None:
    kept = values.get(site, ())
    array = as_array(value) if len(kept) < most else None
    if isinstance(array, np.ndarray) and 0 < array.size * (len(kept) + 1) <= LARGEST_VALUE:
        values.setdefault(site, []).append(np.array(array))
