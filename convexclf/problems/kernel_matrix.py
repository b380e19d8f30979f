"""A kernel's matrix on some rows, as an operator. It is computed in tiles, and held whole only if it is small."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.problems.kernels import Kernel
from convexclf.rows import Array, Matrix, matrices

TILE_ROWS = 512
TILE_COLUMNS = 128  # Few enough that a tile's sums are shallow, and that it stays in the cache.
DENSE_CELLS = 2**24  # A sparse X up to this size is quicker as a dense one, unless it is very sparse.
VERY_SPARSE = 0.01


class Gram(ABC):
    """The dot products of the rows' features."""

    diagonal: Array

    @abstractmethod
    def block(self, rows: Array, columns: Array) -> Array: ...

    @abstractmethod
    def times(self, columns: Array, beta: Array) -> Array:
        """Σⱼ βⱼK(xᵢ, xⱼ) on every row."""

    @property
    @abstractmethod
    def work(self) -> float:
        """Of one entry, in the budget's unit."""

    def norm(self, columns: Array, beta: Array, scores: Array) -> float:
        """The length of Σβⱼφ(xⱼ), whose `scores` are known."""
        return float(np.sqrt(max(float(beta @ scores[columns]), 0)))


class StoredGram(Gram):
    def __init__(self, K: Array) -> None:
        self.K = K
        self.diagonal = np.array(K.diagonal())

    def block(self, rows: Array, columns: Array) -> Array:
        return np.asarray(self.K[np.ix_(rows, columns)])

    def times(self, columns: Array, beta: Array) -> Array:
        tiles = _runs(len(columns), TILE_ROWS)
        return sum((beta[some] @ self.K[columns[some]] for some in tiles), np.zeros(len(self.K)))

    @property
    def work(self) -> float:
        return 1.0


class LinearGram(Gram):
    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.diagonal = matrices.row_squares(X)

    def block(self, rows: Array, columns: Array) -> Array:
        return matrices.dense(self.X[rows] @ self.X[columns].T)

    def times(self, columns: Array, beta: Array) -> Array:
        return np.asarray(self.X @ (beta @ self.X[columns]))

    @property
    def work(self) -> float:
        return 1.0


@dataclass(frozen=True, eq=False)
class Lifted:
    """Two sets of rows, ready for a kernel's `entries`."""

    kernel: Kernel
    left: Matrix
    right: Matrix

    def tiles(self, rows: Array | None, columns: Array) -> Iterator[tuple[slice, slice, Array]]:
        """Each with its place among the rows, which may be all, and among the columns."""
        rights = [(some, self.right[columns[some]]) for some in _runs(len(columns), TILE_COLUMNS)]
        for where in _runs(self.left.shape[0] if rows is None else len(rows), TILE_ROWS):
            left = self.left[where if rows is None else rows[where]]
            for some, right in rights:
                yield where, some, self.kernel.entries(left, right)

    def times(self, columns: Array, beta: Array) -> Array:
        scores = np.zeros(self.left.shape[0])
        for where, some, tile in self.tiles(None, columns):
            scores[where] += tile @ beta[some]
        return scores


class ComputedGram(Gram):
    def __init__(self, kernel: Kernel, X: Matrix, dtype: Any = np.float64) -> None:
        self.kernel = kernel
        self.X = prepared(X, centre_for(kernel, X), dtype)
        self.lifted = Lifted(kernel, *kernel.lifted(self.X))
        self.diagonal = kernel.diagonal(self.X)

    def block(self, rows: Array, columns: Array) -> Array:
        block = np.empty((len(rows), len(columns)))
        for where, some, tile in self.lifted.tiles(rows, columns):
            block[where, some] = tile
        return block

    def times(self, columns: Array, beta: Array) -> Array:
        return self.lifted.times(columns, beta)

    @cached_property
    def terms(self) -> int:
        """The most entries of a row that are not zero."""
        return int((self.X != 0).sum(axis=1).max())

    @property
    def work(self) -> float:
        return 5 + (self.X.shape[1] / 20 if isinstance(self.X, np.ndarray) else self.terms)


def centre_for(kernel: Kernel, X: Matrix) -> Array | None:
    """For a kernel of distances, the middle of each column that lies far from zero, where its squares would cancel."""
    if not kernel.is_translation_invariant:
        return None
    sample = X[:: 1 + X.shape[0] // 1000]
    columns = np.flatnonzero(2 * (sample != 0).sum(axis=0) > sample.shape[0])
    values = matrices.dense(sample[:, columns])
    middle = np.sort(values, axis=0)[len(values) // 2]
    centre = np.zeros(X.shape[1])
    centre[columns] = np.where(np.abs(middle) > 2 * values.std(axis=0), middle, 0.0)
    return centre


def prepared(X: Matrix, centre: Array | None, dtype: Any = np.float64) -> Matrix:
    X = (matrices.dense(X) if _is_dense(X) else X).astype(dtype, copy=False)
    return X if centre is None else matrices.shift(X, centre)


def _is_dense(X: Matrix) -> bool:
    cells = X.shape[0] * X.shape[1]
    return isinstance(X, np.ndarray) or bool(cells <= DENSE_CELLS and X.nnz >= VERY_SPARSE * cells)


def _runs(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
