"""The back end for rows that Dask holds in parts. A pass sends its function to each part, and only results come back.

Each part is a task that can be run again, so a worker that dies loses nothing.
"""

from __future__ import annotations

import copy
import functools
import operator
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import dask
import distributed
import numpy as np
from scipy import sparse

from convexclf.errors import InputError
from convexclf.memory import TooLarge
from convexclf.rows import matrices
from convexclf.rows.base import Reduction, Result, Rows
from convexclf.rows.in_memory import as_rows
from convexclf.rows.matrices import Array, Matrix

MOST_GATHERED = 2**20  # Entries that come to this process at once: 8 MB.
HELD_SHARE = 0.3  # Of the workers' memory. Larger rows are computed afresh in each pass.
BYTES_AT_ONCE = 4e6  # Of per-row arrays in one message to the scheduler.


@dataclass(frozen=True)
class Facts:
    """What the first pass learns of a part."""

    shape: tuple[int, int]
    stored: int
    is_sparse: bool
    sum_depth: int
    fingerprint: int

    @classmethod
    def of(cls, X: Matrix) -> Facts:
        rows = as_rows(X)
        return cls(rows.shape, rows.stored, rows.is_sparse, rows.sum_depth, _fingerprint(X))


@dataclass(frozen=True, eq=False)
class Part:
    task: Any
    """A `Delayed` matrix."""
    n: int

    def then(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return dask.delayed(_call)(self.task, *(dask.delayed(each, traverse=False) for each in (function, *arguments)))


class DaskRows(Rows):
    is_local = False

    def __init__(self, parts: Sequence[Part], like: Facts, stored: int, centre: Array | None = None) -> None:
        super().__init__((sum(part.n for part in parts), like.shape[1]), stored)
        self.parts = parts
        self.like = like
        """Of the part with the deepest sums."""
        self.centre = centre
        self.is_sparse = like.is_sparse
        self.sum_depth = like.sum_depth + len(parts)
        self.starts = np.cumsum([0, *(part.n for part in parts)])
        self._sent: dict[int, tuple[Array, list[Any]]] = {}

    @classmethod
    def of(cls, tasks: Sequence[Any], facts: Sequence[Facts]) -> DaskRows:
        """From each part's task and what it was seen to hold. Empty parts are left out."""
        parts = [
            Part(dask.delayed(_unchanged)(task, of_part.shape, of_part.fingerprint), of_part.shape[0])
            for task, of_part in zip(tasks, facts, strict=True)
            if of_part.shape[0]
        ]
        like = max(facts, key=lambda of_part: of_part.sum_depth)
        return cls(parts, like, sum(of_part.stored for of_part in facts))._held(HELD_SHARE)

    def __reduce__(self) -> NoReturn:
        raise TooLarge("rows that Dask holds cannot be pickled", advice="keep the classifier with save_model")

    def map_reduce(self, function: Callable[..., Result], *per_row: Any, reduce: Reduction = operator.iadd) -> Result:
        work = functools.partial(_on_part, function, reduce, self.centre, np.geterr())
        by_array = [self._in_parts(values) for values in per_row]
        tasks = [part.then(work, *arrays) for part, *arrays in zip(self.parts, *by_array, strict=True)]
        first, *others = _computed(tasks, sum(getattr(values, "nbytes", 8 * self.n) for values in per_row))
        total: Result = functools.reduce(reduce, others, copy.deepcopy(first))  # What was received may be read-only.
        return total

    def whole(self) -> NoReturn:
        raise _too_much("all the rows")

    def take(self, chosen: Array) -> Matrix:
        if self._entries(chosen) > MOST_GATHERED:
            raise _too_much(f"{len(chosen):,} of the rows")
        order = np.argsort(chosen, kind="stable")
        pieces = _computed([part.task for part in self._selected(chosen[order])], chosen.nbytes)
        return self._joined(pieces or [np.zeros((0, self.d))], slice(None))[np.argsort(order)]

    def columns(self, chosen: Array) -> Matrix:
        if self.stored / self.d * len(chosen) > max(MOST_GATHERED, self.n):
            raise _too_much(f"{len(chosen):,} of the columns")
        return self._joined(
            _computed([part.then(operator.getitem, np.s_[:, chosen]) for part in self.parts], 0), chosen
        )

    def among(self, chosen: Array) -> Rows:
        if self._entries(chosen) <= MOST_GATHERED or (np.diff(chosen) < 0).any():
            return as_rows(self.take(chosen))
        # A sparse subset's blocks may hold more rows than the whole's do.
        parts = self._selected(chosen)
        depth = max(part.n + 1 for part in parts) if self.is_sparse else self.like.sum_depth
        return DaskRows(parts, replace(self.like, sum_depth=depth), self._entries(chosen), self.centre)

    def subset(self, chosen: Array) -> Rows:
        rows = self.among(chosen)
        return rows._held(HELD_SHARE / 2) if isinstance(rows, DaskRows) else rows

    def centred(self, centre: Array) -> Rows:
        depth = max(part.n + 1 for part in self.parts) if self.is_sparse else self.like.sum_depth
        total = centre if self.centre is None else self.centre + centre
        return DaskRows(self.parts, replace(self.like, sum_depth=depth), self.stored, total)

    def mapped(self, function: Callable[[Matrix], Matrix]) -> Rows:
        parts = [Part(part.then(function), part.n) for part in self.parts]
        return DaskRows(parts, self.like, self.stored)._held(HELD_SHARE)

    def narrowed(self, columns: Array) -> Rows:
        parts = [Part(part.then(operator.getitem, np.s_[:, columns]), part.n) for part in self.parts]
        like = replace(self.like, shape=(self.like.shape[0], len(columns)), sum_depth=max(part.n + 1 for part in parts))
        centre = None if self.centre is None else self.centre[columns]
        return DaskRows(parts, like, self.stored * len(columns) // self.d, centre)._held(HELD_SHARE)

    def same_as(self, other: Rows) -> bool:
        return isinstance(other, DaskRows) and self.parts is other.parts and self.centre is other.centre

    def _entries(self, chosen: Array) -> int:
        return self.stored * len(chosen) // self.n

    def _selected(self, ascending: Array) -> list[Part]:
        by_part = np.split(ascending, np.searchsorted(ascending, self.starts[1:-1]))
        return [
            Part(part.then(matrices.take, (in_part - start).astype(np.min_scalar_type(part.n))), len(in_part))
            for part, start, in_part in zip(self.parts, self.starts, by_part, strict=False)
            if len(in_part)
        ]

    def _joined(self, pieces: Sequence[Any], columns: Any) -> Matrix:
        X = (
            sparse.vstack(list(map(sparse.csr_array, pieces)), "csr")
            if self.is_sparse
            else np.vstack(pieces, dtype=float)
        )
        return X if self.centre is None else matrices.shift(X, self.centre[columns])

    def _held(self, share: float) -> DaskRows:
        """Kept in the workers' memory if it takes at most this share of that."""
        if (client := _client()) is None:
            return self
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        if (8 + 4 * self.is_sparse) * self.stored > share * sum(each["memory_limit"] or np.inf for each in workers):
            return self
        tasks = client.persist([part.task for part in self.parts])
        parts = [Part(task, part.n) for task, part in zip(tasks, self.parts, strict=True)]
        return DaskRows(parts, self.like, self.stored, self.centre)

    def _in_parts(self, values: Any) -> list[Any]:
        """A read-only array, such as the rows' signs, is sent only once."""
        if id(values) in self._sent:
            return self._sent[id(values)][1]
        pieces = [values[start : start + part.n] for part, start in zip(self.parts, self.starts, strict=False)]
        if not isinstance(values, np.ndarray) or values.flags.writeable or (client := _client()) is None:
            return pieces
        self._sent[id(values)] = (values, [client.persist(dask.delayed(np.array)(piece)) for piece in pieces])
        return self._sent[id(values)][1]


def _client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:  # Dask then works in this process's threads, one part at a time.
        return None


def _computed(tasks: Sequence[Any], payload: float) -> list[Any]:
    if (client := _client()) is None or not tasks:
        return list(dask.compute(*tasks))
    size = max(1, int(len(tasks) * BYTES_AT_ONCE / max(payload, 1)))
    futures = [
        each for start in range(0, len(tasks), size) for each in client.compute(list(tasks[start : start + size]))
    ]
    return list(client.gather(futures))


def _call(X: Matrix, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(X, *arguments)


def _on_part(function: Any, reduce: Reduction, centre: Array | None, errors: Any, X: Matrix, *per_row: Any) -> Any:
    rows = as_rows(X) if centre is None else as_rows(X).centred(centre)
    with np.errstate(**errors):
        return rows.map_reduce(function, *per_row, reduce=reduce)


def _fingerprint(X: Matrix) -> int:
    checksum = 0
    for values in [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]:
        checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return checksum


def _unchanged(X: Matrix, shape: tuple[int, int], fingerprint: int) -> Matrix:
    """A certificate is about one matrix, with each row beside its own label."""
    if (X.shape, _fingerprint(X)) != (shape, fingerprint):
        raise InputError(
            "a part of X held other rows when Dask computed it again, as it may after a shuffle or if a file changes",
            advice="write the rows to Parquet, and read them from there",
        )
    return X


def _too_much(what: str) -> TooLarge:
    return TooLarge(
        f"this cannot run distributed, since it needs {what} in one process",
        advice="if X fits there, pass X.compute()",
    )
