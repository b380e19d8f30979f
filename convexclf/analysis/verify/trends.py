"""What a curve of suboptimalities does."""

import numpy as np

from convexclf.rows import Array

FEWEST = 8  # Entries from which a trend can be read.
PROGRESS = 0.85  # A run is still converging if doubling its length cuts the suboptimality to this share.


def levels(gaps: Array) -> tuple[float, float]:
    """The typical value half-way, and at the end."""
    early, late = (float(np.median(gaps[int(0.8 * end) : end + 1])) for end in (len(gaps) // 2, len(gaps) - 1))
    return early, late


def is_steady(values: Array, sign: int) -> bool:
    """Whether the second half's net change has this sign and is most of its movement."""
    tail = values[len(values) // 2 :]
    return bool(sign * (tail[-1] - tail[0]) > 0.5 * np.abs(np.diff(tail)).sum())


def rate(gaps: Array) -> str:
    """The better of a geometric and a power law, fitted to the last three quarters."""
    t = np.arange(max(1, len(gaps) // 4), len(gaps))
    t = t[np.isfinite(gaps[t]) & (gaps[t] > 0)]
    if len(t) < 4:
        return " within a few iterates"
    (linear, miss), (power, power_miss) = (np.polyfit(x, np.log(gaps[t]), 1, full=True)[:2] for x in (t, np.log(t)))
    if miss[0] < power_miss[0] / 2:
        return f" linearly: the suboptimality shrinks by a factor of {np.exp(linear[0]):.4g} per iterate"
    return f" sublinearly: the suboptimality falls as 1/t^{-power[0]:.2g}"
