"""The floating-point format that some numbers came from, as their digits show it. Each format is named by its ε."""

import numpy as np

from convexclf.rows import EPS, Array

DOUBLE = EPS
SINGLE = 2.0**-23
TF32 = 2.0**-10  # Float16 has as many digits.
BFLOAT16 = 2.0**-7
FEWEST = 4  # Distinct numbers that must use a short format's last digits. Round ones, such as 0.75, show nothing.


def format_of(values: Array) -> float:
    """The coarsest format that holds every number, or float32 if they are printed from that."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    if not (single == values).all():
        is_printed = float(str(single.flat[0])) == values.flat[0] or single.flat[0] == values.flat[0]
        return SINGLE if is_printed and (single.astype(str).astype(float) == values)[single != values].all() else DOUBLE
    fractions = np.frexp(np.unique(np.abs(values)))[0]
    for short in (BFLOAT16, TF32):
        digits = fractions * 2 / short
        if not (digits % 1).any():
            return short if np.count_nonzero(digits % 4) >= FEWEST else SINGLE
    return SINGLE
