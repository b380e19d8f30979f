"""How much numbers have lost if they were printed to a few digits."""

import numpy as np

from convexclf.rows import Array

MOST_DIGITS = 8


def decimals(values: Array) -> int | None:
    """The fewest decimal places, from 2, that hold all the values. Those may have been kept in float32."""
    single = values.astype(np.float32)
    is_single = np.array_equal(single, values)
    for places in range(2, MOST_DIGITS + 1):
        rounded = values.round(places)
        if np.array_equal(rounded.astype(np.float32) if is_single else rounded, values):
            return places
    return None


def evident_rounding(values: Array) -> float:
    """The most that a value lost, if most values fill a fixed number of decimals or digits. Exact short ones do not."""
    values = values[values != 0]
    if len(values) < 20:
        return 0.0
    magnitudes = 10.0 ** np.floor(np.log10(np.abs(values)))
    lost = 0.0
    for units in (np.ones(1), magnitudes):
        for places in range(3, MOST_DIGITS + 1 if units is not magnitudes else 6):
            if _has_places(values / units, places).all() and _has_places(values / units, places - 1).mean() < 0.4:
                lost = max(lost, float(0.5 * 10.0**-places * units.max()))
    return lost


def _has_places(values: Array, places: int) -> Array:
    return np.isclose(values.round(places), values, rtol=1e-14, atol=0)
