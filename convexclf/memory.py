"""How much memory is left, so that work which cannot fit is refused before it starts.

Native solvers abort the whole process when an allocation fails, and a container is killed without any error.
"""

import contextlib
import sys
from pathlib import Path

import psutil

from convexclf.errors import InputError

ALWAYS_FITS = 2e7  # Bytes that are not worth a look.
HEADROOM = 1e8  # For libraries' own buffers and threads.
CGROUP = Path("/sys/fs/cgroup")


class TooLarge(InputError):
    """The work would not fit in this process."""


def available() -> float:
    """The bytes that the machine, a container's limit and the process's own limits all leave."""
    rooms = [float(psutil.virtual_memory().available)]
    with contextlib.suppress(OSError, ValueError, KeyError):  # There is no such file, or its limit is "max".
        counts = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
        rooms.append(int((CGROUP / "memory.max").read_text()) - int(counts["anon"]))
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - size)
    return max(min(rooms) - HEADROOM, 0.0)


def fits(needed: float) -> bool:
    return needed <= ALWAYS_FITS or needed <= available()


def check(needed: float, work: str, advice: str = "use fewer rows or columns, or allow more memory") -> None:
    if not fits(needed):
        left = available()
        raise TooLarge(f"{work} needs about {needed / 1e6:,.0f} MB, and {left / 1e6:,.0f} MB are free", advice=advice)
