"""`Rows`: a matrix that is read one block of rows at a time, so that no temporary is as large as it is.

`map_reduce` is the only loop over blocks. Another way to hold the rows, or to share out the work, is a subclass.
"""

from __future__ import annotations

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np

from convexclf.rows import matrices
from convexclf.rows.matrices import Array, Matrix

FEWEST_IN_A_BLOCK = 256

Result = TypeVar("Result")


def add_each(total: tuple[Any, ...], part: tuple[Any, ...]) -> tuple[Any, ...]:
    """The reduction for a function that returns several things."""
    return tuple(map(operator.iadd, total, part))


class Rows(ABC):
    is_sparse: ClassVar[bool]
    block_entries: ClassVar[int]
    """How many stored entries a block should hold."""

    def __init__(self, shape: tuple[int, int], stored: int) -> None:
        self.n, self.d = shape
        self.stored = stored
        self.block_size = max(1, min(self.n, max(FEWEST_IN_A_BLOCK, self.block_entries * self.n // max(stored, 1))))

    @abstractmethod
    def block(self, where: slice) -> Matrix:
        """A run of rows."""

    @abstractmethod
    def take(self, chosen: Array) -> Matrix:
        """A copy of the chosen rows."""

    @abstractmethod
    def columns(self, chosen: Array) -> Matrix:
        """A copy of the chosen columns."""

    @abstractmethod
    def centred(self, centre: Array) -> Rows:
        """The rows minus the centre."""

    @abstractmethod
    def row_entries(self) -> Array:
        """How many entries each row stores."""

    @property
    def is_one_block(self) -> bool:
        return self.block_size >= self.n

    @property
    def sum_depth(self) -> int:
        """The most additions that a term goes through in a sum over the rows: within its block, then among blocks."""
        return self.block_size + self.n // self.block_size

    def map_reduce(
        self, function: Callable[[slice, Matrix], Result], reduce: Callable[[Any, Any], Any] = operator.iadd
    ) -> Result:
        """Reduce ``function(where, block)`` over the blocks in order. The default adds to the first result."""
        if self.is_one_block:
            return function(slice(None), self.block(slice(None)))
        runs = (slice(start, start + self.block_size) for start in range(0, self.n, self.block_size))
        return functools.reduce(reduce, (function(where, self.block(where)) for where in runs))

    def map(self, function: Callable[[slice, Matrix], Array]) -> Array:
        """One result per row."""
        return np.concatenate(self.map_reduce(lambda where, block: [function(where, block)]))

    def times(self, w: Array) -> Array:
        """X·w."""
        return self.map(lambda _, block: block @ w)

    def combine(self, u: Array) -> Array:
        """Xᵀ·u."""
        return self.map_reduce(lambda where, block: np.asarray(block.T @ u[where]))

    def absolute_times(self, w: Array) -> Array:
        """|X|·|w|: the size of the terms in `times`."""
        return self.map(lambda _, block: abs(block) @ np.abs(w))

    def absolute_combine(self, u: Array) -> Array:
        """|X|ᵀ·|u|: the size of the terms in `combine`."""
        return self.map_reduce(lambda where, block: np.asarray(abs(block).T @ np.abs(u[where])))

    def gram(self, weights: Array, *, with_ones: bool = False) -> Array:
        """Xᵀ·diag(weights)·X for weights ≥ 0, if asked with a last column of ones in X."""
        if not with_ones:
            return self.map_reduce(lambda where, block: matrices.gram(block, weights[where]))

        def on_block(where: slice, block: Matrix) -> tuple[Array, Array]:
            return matrices.gram(block, weights[where]), np.append(weights[where] @ block, weights[where].sum())

        gram = np.empty((self.d + 1, self.d + 1))
        gram[:-1, :-1], gram[-1] = self.map_reduce(on_block, add_each)
        gram[:, -1] = gram[-1]
        return gram

    def column_maxima(self) -> Array:
        """The largest |xᵢⱼ| per column."""
        return self.map_reduce(lambda _, block: matrices.dense(abs(block).max(axis=0)).ravel(), np.maximum)

    def row_squares(self) -> Array:
        """‖xᵢ‖² per row."""
        return self.map(lambda _, block: matrices.row_squares(block))

    def column_squares(self, weights: Array | None = None) -> Array:
        """Σᵢ xᵢⱼ² per column, over the rows whose weight is not zero."""
        if weights is None or weights.all():
            return self.map_reduce(lambda _, block: matrices.column_squares(block))
        return self.map_reduce(lambda where, block: matrices.column_squares(block[weights[where] != 0]))
