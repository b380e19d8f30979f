"""Sharing a pass among the cores. The shares are fixed by the data alone, so no result depends on the thread count."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from convexclf.rows import blas
from convexclf.rows.matrices import Array

MOST_THREADS = 4  # Each holds the interpreter's lock for part of a block, so more of them only queue for it.
RUN = 2**16  # Entries.
LEAST_WORK = 8e6  # That repays starting threads, in entries of a product with a vector.
PER_ENTRY = 4  # What an entry of a run or of a copy counts as.

Share = TypeVar("Share")
Result = TypeVar("Result")


def by_runs(function: Callable[..., Array], *per_row: Any) -> Array:
    """A function of each row's own entries, on runs that stay in the cache. The first argument gives the length."""
    if not isinstance(per_row[0], np.ndarray) or (n := len(per_row[0])) <= 2 * _run(per_row):
        return function(*per_row)
    first = function(*(values[:1] for values in per_row))
    results = np.empty((n, *first.shape[1:]), first.dtype)
    of_runs(lambda out, *parts: np.copyto(out, function(*parts)), results, *per_row)
    return results


def of_runs(function: Callable[..., Result], *per_row: Any) -> list[Result]:
    """The function of each such run, for the caller to reduce."""
    run = _run(per_row)
    if (n := len(per_row[0])) <= 2 * run:
        return [function(*per_row)]

    def on_run(start: int) -> Result:
        return function(*(values[start : start + run] for values in per_row))

    return list(in_order(on_run, range(0, n, run), PER_ENTRY * RUN * n / run))


def _run(per_row: Sequence[Any]) -> int:
    """The rows in a run, which are fewer if each has an entry for every class."""
    return max(1, RUN // max((values.shape[1] for values in per_row if getattr(values, "ndim", 1) > 1), default=1))


def in_order(work: Callable[[Share], Result], shares: Sequence[Share], amount: float) -> Iterator[Result]:
    """Each share's result, for this `amount` of work in all. The threads end with the pass, so no fork inherits one."""
    if amount < LEAST_WORK or (threads := min(blas.thread_count(), len(shares), MOST_THREADS)) == 1:
        yield from map(work, shares)
        return
    context = contextvars.copy_context()  # NumPy keeps its error state there.
    with blas.no_pool(), ThreadPoolExecutor(threads, "convexclf") as pool:
        yield from pool.map(lambda share: context.copy().run(work, share), shares)
