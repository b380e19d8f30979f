"""A sign of life on stderr while a long command runs."""

import sys
import threading
import time
from typing import Self

QUIET_SECONDS = 3.0  # A quicker command prints nothing.
TERMINAL_INTERVAL = 0.2
LOG_INTERVAL = 5.0


class Progress:
    """Call it with what is happening; a thread shows the latest."""

    def __init__(self) -> None:
        self._status = "reading"
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __call__(self, status: str) -> None:
        self._status = status

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _show(self) -> None:
        start = time.monotonic()
        is_terminal = sys.stderr.isatty()
        wait = QUIET_SECONDS
        width = 0
        while not self._done.wait(wait):
            line = f"[{time.monotonic() - start:.0f} s] {self._status}"
            print(line.ljust(width), end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            wait, width = (TERMINAL_INTERVAL, max(width, len(line))) if is_terminal else (LOG_INTERVAL, 0)
        if width:
            print(" " * width, end="\r", file=sys.stderr, flush=True)
