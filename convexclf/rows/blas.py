"""How many threads BLAS may use, and keeping its pools of them out of each other's way.

NumPy's and SciPy's wheels each bring an OpenBLAS, whose threads spin for many milliseconds after every call. Where two
pools take turns, or threads of ours call one, they fight for the cores, and take three times as long as one thread
would.

A thread count is the whole process's. Other libraries also save and restore it, and would save a held one. So only
calls on the main thread hold any, and those in a pool of workers leave the counts alone.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

WORTH_THREADS = 2500

_requests: dict[object, list[Any] | None] = {}
"""Each that is in force has the libraries that it holds to one thread, or None if it lifts all holds."""
_own_counts: dict[Any, int] = {}
"""Of the libraries that are held."""


def thread_count() -> int:
    """As many as the user allows BLAS, by OMP_NUM_THREADS, `threadpool_limits` or the process's affinity."""
    if counts := [_own_counts.get(library) or library.num_threads for library in _libraries()]:
        return int(max(counts))  # Some solvers bring a BLAS that has no threads at all.
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or os.cpu_count() or 1)


@contextlib.contextmanager
def one_pool() -> Iterator[None]:
    """For a call that goes back and forth between NumPy and SciPy. Only NumPy's BLAS keeps its threads."""
    with _requested(_pools_of_scipy()):
        yield


def no_pool() -> contextlib.AbstractContextManager[None]:
    """For work that threads of our own share."""
    return _requested(_pools())


def to_factor(lines: int) -> contextlib.AbstractContextManager[None]:
    """Every pool, for a factorisation so large that it takes far longer than the spinning."""
    return _requested(None) if lines >= WORTH_THREADS else contextlib.nullcontext()


@contextlib.contextmanager
def _requested(held: list[Any] | None) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    request = object()
    try:
        _requests[request] = held
        _apply()
        yield
    finally:
        _requests.pop(request, None)
        _apply()


def _apply() -> None:
    held = {library for each in _requests.values() for library in each or ()}
    if None in _requests.values():
        held = set()
    for library in held - _own_counts.keys():
        if (count := library.num_threads) > 1:
            _own_counts[library] = count
            library.set_num_threads(1)
    for library in _own_counts.keys() - held:
        library.set_num_threads(_own_counts.pop(library))


def _after_fork() -> None:
    """The calls that held the pools go on only in the parent."""
    _requests.clear()
    _apply()


@functools.cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  It loads SciPy's BLAS, and is slow to import.

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@functools.cache
def _pools() -> list[Any]:
    """A BLAS that is built on OpenMP has no pool of its own, and a count for each calling thread."""
    return [library for library in _libraries() if getattr(library, "threading_layer", None) == "pthreads"]


@functools.cache
def _pools_of_scipy() -> list[Any]:
    """A wheel keeps its libraries in scipy.libs, or on macOS in scipy/.dylibs."""
    return [pool for pool in _pools() if {"scipy.libs", "scipy"} & set(Path(pool.filepath).parts[-3:-1])]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
