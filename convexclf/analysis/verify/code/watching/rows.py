"""Which of the data's rows a value in the user's code holds.

Rows are compared by a few random projections, so that a copy in another precision is still found.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from convexclf.data.precision import format_of
from convexclf.rows import Array, Rows
from convexclf.running.places import as_array

PROJECTIONS = 6
CLOSE = 1e-5  # Of a row's length: float32's rounding, with room for some arithmetic.
REMEMBERED = 2**17  # The most entries of a value that is known again by all its bytes, and not by a sample.
SAMPLED = 200  # Rows and columns.
EXTRA_COLUMNS = 2  # Ones at either end, and a label.


class RowFinder:
    def __init__(self, rows: Rows) -> None:
        self.n, self.d = rows.shape
        self.rows = rows
        self.everything = np.arange(self.n)
        sizes = np.sqrt(rows.column_squares() / self.n)
        directions = np.random.default_rng(0).standard_normal((self.d, PROJECTIONS))
        self._directions = directions / np.where(sizes > 0, sizes, 1.0)[:, None]
        self._keys = rows.times(self._directions)
        self._known: dict[Any, Array | None] = {}

    def find(self, value: Any) -> Array | None:
        """The rows' numbers in the value's order, or None. Equal rows get the first one's, except in all of X."""
        array = as_array(value)
        if array is None or array.ndim > 3:
            return None
        if sparse.issparse(array):
            return self._in_any_form(array)
        sample = array if array.size <= REMEMBERED else _thinned(array)
        if (key := (array.shape, sample.tobytes())) not in self._known:
            self._known[key] = self._in_any_form(array)
        return self._known[key]

    @cached_property
    def first_twins(self) -> Array:
        """For each row, the first that equals it."""
        keys = self._keys[:, 0].astype(np.float32) + 1j * self._keys[:, 1].astype(np.float32)
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(first[group])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._keys, balanced_tree=False)

    def _in_any_form(self, array: Any) -> Array | None:
        if array.ndim != 2:
            array = np.atleast_2d(array.toarray() if sparse.issparse(array) else array.squeeze())
        for table in (array, array.T) if array.ndim == 2 else ():
            extra = table.shape[1] - self.d
            for start in range(min(extra, 1) + 1 if 0 <= extra <= EXTRA_COLUMNS and table.shape[0] else 0):
                columns = (table.tocsr() if sparse.issparse(table) else table)[:, start : start + self.d]
                if (rows := self._nearest(columns)) is not None:
                    return rows
        return None

    def _nearest(self, table: Any) -> Array | None:
        if table.shape[0] == self.n and self._are(
            table[:: 1 + self.n // SAMPLED], self.everything[:: 1 + self.n // SAMPLED]
        ):
            return self.everything
        for part in (table[:1], table):  # Most values are no rows, which the first shows.
            keys = np.asarray(part @ self._directions)
            if not np.isfinite(keys).all() or not self._are(part, nearest := self._tree.query(keys)[1], _format(table)):
                return None
        return np.asarray(self.first_twins[nearest])

    def _are(self, table: Any, rows: Array, precision: float | None = None) -> bool:
        allowed = max(CLOSE, precision or _format(table)) * np.asarray(abs(table) @ np.abs(self._directions))
        return bool((np.abs(table @ self._directions - self._keys[rows]) <= allowed).all())

    def batch_of(self, parts: list[Array]) -> Array:
        """The rows that one expression gave in a pass. A loop over the columns gives each row once for every column."""
        if all(part is self.everything for part in parts):
            return self.everything
        drawn = np.concatenate(parts)
        if len(parts) > 1:
            rows, first, counts = np.unique(drawn, return_index=True, return_counts=True)
            if (repeats := np.gcd.reduce(counts)) > 1 and not self._is_everything(drawn):
                order = np.argsort(first)
                drawn = np.repeat(rows[order], counts[order] // repeats)
        if self._is_everything(drawn):  # Equal rows then stand for all their twins.
            drawn[np.argsort(drawn, kind="stable")] = np.argsort(self.first_twins, kind="stable")
        return drawn

    def _is_everything(self, drawn: Array) -> bool:
        return len(drawn) == self.n and np.array_equal(np.sort(drawn), np.sort(self.first_twins))


def _thinned(array: Array) -> Array:
    return array[tuple(slice(None, None, 1 + length // SAMPLED) for length in array.shape)]


def _format(table: Any) -> float:
    entries = table.data if sparse.issparse(table) else table[:32]
    return format_of(entries.ravel()[:256])
