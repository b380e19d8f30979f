"""`Rows`: a matrix that is read one block of rows at a time, so that no temporary is as large as it is.

`map_reduce` is the only loop over blocks. Its function may run in any thread or on another machine, so it changes
nothing, and is handed its block's part of each per-row array instead of closing over the whole.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np

from convexclf.rows import matrices
from convexclf.rows.matrices import Array, Matrix

Result = TypeVar("Result")
Reduction = Callable[[Any, Any], Any]


def add_each(total: tuple[Any, ...], part: tuple[Any, ...]) -> tuple[Any, ...]:
    """The reduction for a function that returns several things."""
    return tuple(map(operator.iadd, total, part))


class Rows(ABC):
    is_local: ClassVar[bool] = True
    """Whether this process can hold the `whole`."""
    is_sparse: bool
    sum_depth: int
    """The most additions that a term goes through in a sum over the rows."""

    def __init__(self, shape: tuple[int, int], stored: int) -> None:
        self.n, self.d = self.shape = shape
        self.stored = stored

    @abstractmethod
    def map_reduce(self, function: Callable[..., Result], *per_row: Any, reduce: Reduction = operator.iadd) -> Result:
        """Reduce ``function(block, *the block's part of each array)`` in the rows' order. Blocks are in float64."""

    @abstractmethod
    def whole(self) -> Matrix:
        """All the rows as one matrix in float64. It is a copy only if they are not held so."""

    @abstractmethod
    def take(self, chosen: Array) -> Matrix:
        """A copy of the chosen rows."""

    @abstractmethod
    def columns(self, chosen: Array) -> Matrix:
        """A copy of the chosen columns."""

    @abstractmethod
    def among(self, chosen: Array) -> Rows:
        """The chosen rows for a single pass, which copies one block at a time."""

    @abstractmethod
    def subset(self, chosen: Array) -> Rows:
        """The chosen rows for many passes."""

    @abstractmethod
    def centred(self, centre: Array) -> Rows:
        """The rows minus the centre."""

    @abstractmethod
    def mapped(self, function: Callable[[Matrix], Matrix]) -> Rows:
        """The rows that a function makes of these, each from its own and with the same entries stored."""

    def narrowed(self, columns: Array) -> Rows:
        """The chosen columns, left where the rows are."""
        return self.mapped(lambda X: X[:, columns])

    def check_local(self) -> None:
        """For work that needs all the rows in this process."""
        if not self.is_local:
            self.whole()

    def same_as(self, other: Rows) -> bool:
        return self is other or (self.shape == other.shape and matrices.equal(self.whole(), other.whole()))

    def map(self, function: Callable[..., Array], *per_row: Any) -> Array:
        """One result per row."""
        return np.concatenate(self.map_reduce(lambda *parts: [function(*parts)], *per_row))

    def row_entries(self) -> Array:
        """How many entries each row stores."""
        return self.map(lambda block: np.diff(block.indptr)) if self.is_sparse else np.broadcast_to(self.d, self.n)

    def times(self, w: Array) -> Array:
        """X·w."""
        return self.map(lambda block: block @ w)

    def combine(self, u: Array) -> Array:
        """Xᵀ·u."""
        return self.map_reduce(matrices.combine, u)

    def absolute_times(self, w: Array) -> Array:
        """|X|·|w|: the size of the terms in `times`."""
        return self.map(lambda block: abs(block) @ np.abs(w))

    def absolute_combine(self, u: Array) -> Array:
        """|X|ᵀ·|u|: the size of the terms in `combine`."""
        return self.map_reduce(lambda block, factors: matrices.combine(abs(block), np.abs(factors)), u)

    def gram(self, weights: Array, *, with_ones: bool = False) -> Array:
        """Xᵀ·diag(weights)·X for weights ≥ 0, if asked with a last column of ones in X."""
        return self.map_reduce(matrices.gram_with_ones if with_ones else matrices.gram, weights)

    def column_maxima(self) -> Array:
        """The largest |xᵢⱼ| per column."""
        return self.map_reduce(lambda block: matrices.dense(abs(block).max(axis=0)).ravel(), reduce=np.maximum)

    def row_squares(self) -> Array:
        """‖xᵢ‖² per row."""
        return self.map(matrices.row_squares)

    def column_squares(self, weights: Array | None = None) -> Array:
        """Σᵢ xᵢⱼ² per column, over the rows whose weight is not zero."""
        if weights is None or weights.all():
            return self.map_reduce(matrices.column_squares)
        return self.map_reduce(lambda block, weights: matrices.column_squares(block[weights != 0]), weights)
