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
OWN_GROUPS = Path("/proc/self/cgroup")
VERSIONS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
"""By the name of the controller, which version 2 leaves empty: the file of the limit, and what counts against it."""


class TooLarge(InputError):
    """The work would not fit in this process."""


def available() -> float:
    """The bytes that the machine, its control groups and the process's own limits all leave."""
    rooms = [float(psutil.virtual_memory().available)]
    rooms += _left_by_cgroups()
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - size)
    return max(min(rooms) - HEADROOM, 0.0)


def _left_by_cgroups() -> list[float]:
    """The limit of this process's own group binds, and so does that of each group above it."""
    rooms: list[float] = []
    for controller, group in _own_groups():
        limit, used = VERSIONS[controller]
        for folder in (CGROUP / controller / each for each in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError, KeyError):  # There is no such file, or its limit is "max".
                most = int((folder / limit).read_text())
                counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                rooms.append(most - int(counts[used]))
    return rooms


def _own_groups() -> list[tuple[str, Path]]:
    try:
        lines = [line.split(":", 2) for line in OWN_GROUPS.read_text().splitlines()]
    except OSError:
        return []
    return [(name, Path(path.lstrip("/"))) for _, names, path in lines for name in names.split(",") if name in VERSIONS]


def fits(needed: float) -> bool:
    return needed <= ALWAYS_FITS or needed <= available()


def check(needed: float, work: str, advice: str = "use fewer rows or columns, or allow more memory") -> None:
    if not fits(needed):
        left = available()
        raise TooLarge(f"{work} needs about {needed / 1e6:,.0f} MB, and {left / 1e6:,.0f} MB are free", advice=advice)
