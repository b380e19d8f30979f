"""Sharing a pass among the cores. The shares are fixed by the data alone, so no result depends on the thread count."""

import contextvars
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from convexclf.rows.matrices import Array

MOST_THREADS = 4  # Each holds the interpreter's lock for part of a block, so more of them only queue for it.
RUN = 2**16  # Entries.

Share = TypeVar("Share")
Result = TypeVar("Result")


def thread_count() -> int:
    """As many as BLAS may use now, which obeys OMP_NUM_THREADS, `threadpool_limits` and the process's affinity."""
    if counts := [library.num_threads for library in _blas()]:
        return int(max(counts))  # Some solvers bring a BLAS that has no threads at all.
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or os.cpu_count() or 1)


@functools.cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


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
    return list(
        in_order(lambda start: function(*(values[start : start + run] for values in per_row)), range(0, n, run))
    )


def _run(per_row: Sequence[Any]) -> int:
    """The rows in a run, which are fewer if each has an entry for every class."""
    return max(1, RUN // max((values.shape[1] for values in per_row if getattr(values, "ndim", 1) > 1), default=1))


def in_order(work: Callable[[Share], Result], shares: Sequence[Share]) -> Iterator[Result]:
    """Each share's result. The threads end with the pass, so a fork never inherits one."""
    if len(shares) == 1 or (threads := min(thread_count(), len(shares), MOST_THREADS)) == 1:
        yield from map(work, shares)
        return
    context = contextvars.copy_context()  # NumPy keeps its error state there.
    with ThreadPoolExecutor(threads, "convexclf") as pool:
        yield from pool.map(lambda share: context.copy().run(work, share), shares)
