"""A long call's stage and gap, on one line of a terminal or a notebook. Anywhere else it is silent.

The code that works only says what it is doing. A thread draws that, so the line moves during a long step too.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO

QUIET_SECONDS = 2.0  # A quicker call shows nothing.
INTERVAL = 0.2


@dataclass
class Status:
    stages: list[str] = field(default_factory=list)
    """From the outermost."""
    gap: float | None = None
    compilations: int = 0
    """That are under way."""

    def __str__(self) -> str:
        stages = list(self.stages)
        if self.compilations:
            return ": ".join([*stages[:1], "compiling, which is needed only once"])
        doing = ": ".join(dict.fromkeys([*stages[:1], *stages[-1:]]))
        return doing if self.gap is None else f"{doing}, gap ≈ {self.gap:.0e}"


_status: ContextVar[Status | None] = ContextVar("status", default=None)


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Name what is being done. The outermost stage owns the line."""
    with contextlib.ExitStack() as stack:
        if (status := _status.get()) is None:
            status = stack.enter_context(_line(sys.stderr))
        status.stages.append(name)
        try:
            yield
        finally:
            status.stages.pop()
            status.gap = None


def rename(name: str) -> None:
    """Move the innermost stage on."""
    if (status := _status.get()) is not None:
        status.stages[-1] = name


def report_gap(gap: float) -> None:
    """A solver's own estimate of its relative gap, which certifies nothing."""
    if (status := _status.get()) is not None:
        status.gap = gap


def count_compilations(change: int) -> None:
    if (status := _status.get()) is not None:
        status.compilations += change


@contextlib.contextmanager
def _line(stream: TextIO) -> Iterator[Status]:
    status = Status()
    done = threading.Event()
    drawer = threading.Thread(target=_draw, args=(status, done, stream), daemon=True)
    token = _status.set(status)
    if is_watched := _is_watched(stream):
        drawer.start()
    try:
        yield status
    finally:
        _status.reset(token)
        done.set()
        if is_watched:
            drawer.join()


def _is_watched(stream: Any) -> bool:
    is_open = hasattr(stream, "isatty") and not getattr(stream, "closed", False)
    return is_open and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))


def _draw(status: Status, done: threading.Event, stream: TextIO) -> None:
    if done.wait(QUIET_SECONDS):
        return
    from tqdm import tqdm

    # tqdm's own monitor thread would outlive the call, and its own lock would fix multiprocessing's start method.
    line = type("Line", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
    with line(desc=str(status), bar_format="[{elapsed}] {desc}", leave=False, file=stream) as bar:
        bar.start_t -= QUIET_SECONDS
        while not done.wait(INTERVAL):
            bar.set_description_str(str(status))
