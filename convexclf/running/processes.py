"""Work in a process of its own, under limits on its time and memory. It has the same rights as this one."""

import contextlib
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import psutil

LOOK_EVERY = 0.05  # Seconds.


class Limits(NamedTuple):
    seconds: float
    gigabytes: float


class Outcome(NamedTuple):
    last: Any
    """The last thing that the work yielded, or None."""
    failure: str | None
    """Why it did not finish."""


def in_a_process(work: Callable[[], Iterator[Any]], limits: Limits) -> Outcome:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender))
    process.start()
    sender.close()
    child = psutil.Process(process.pid)
    deadline = time.monotonic() + limits.seconds
    last = None
    try:
        while True:
            if receiver.poll(LOOK_EVERY):
                is_done, value = receiver.recv()
                if is_done:
                    return Outcome(last, None)
                last = value
            elif time.monotonic() > deadline:
                return Outcome(last, f"it was stopped after {limits.seconds:g} s")
            elif _memory(child) > limits.gigabytes * 2**30:
                return Outcome(last, f"it was stopped for using more than {limits.gigabytes:g} GB")
    except EOFError:
        process.join(1)
        return Outcome(last, f"its process ended with the code {process.exitcode}")
    finally:
        for each in _family(child):
            with contextlib.suppress(psutil.Error):
                each.kill()
        process.join()
        receiver.close()


def _serve(work: Callable[[], Iterator[Any]], sender: Connection) -> None:
    """Nothing that the work prints is shown, and it opens no window."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.environ["MPLBACKEND"] = "agg"
    for value in work():
        sender.send((False, value))
    sender.send((True, None))


def _family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [*process.children(recursive=True), process]
    except psutil.Error:
        return []


def _memory(process: psutil.Process) -> int:
    total = 0
    for each in _family(process):
        with contextlib.suppress(psutil.Error):
            total += each.memory_info().rss
    return total
