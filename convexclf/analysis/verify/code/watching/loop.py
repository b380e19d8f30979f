"""The training loop, with the variables that hold its weights."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.analysis.verify.code.watching.scores import Layout, Variable
from convexclf.data.precision import SINGLE
from convexclf.rows import Array
from convexclf.running.places import Place
from convexclf.running.source import Site


class Table(NamedTuple):
    """Data that the code may train on."""

    finder: RowFinder
    scores: int | None
    """For each row, if that is known."""

    def shapes(self, size: int) -> list[tuple[int, ...]]:
        """Of θ, if a variable of this size holds its w, or all of it."""
        width = self.finder.d + 1
        counts = [size // each for each in (width - 1, width) if size % each == 0]
        possible = [self.scores] if self.scores else range(1, self.finder.n // 2 + 1)
        fitting = [count for count in counts if count in possible]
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

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layouts[0].index.shape)

    @cached_property
    def size(self) -> int:
        """Of the code's numbers: those of w, and a b for each score, which is zero if there is no such variable."""
        return self.w.size + math.prod(self.shape[:-1])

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
