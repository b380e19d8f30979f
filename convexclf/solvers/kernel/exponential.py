"""The RBF kernel with an exponential that vectorises, which takes a quarter of NumPy's time without AVX-512.

The solver's guesses use it. The certificate uses NumPy's.
"""

import math

import numpy as np

from convexclf.problems.kernels import RBF
from convexclf.rows import Array, Matrix, matrices
from convexclf.rows.compiled import compiled

LOG_2 = math.log(2)
TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))  # The rest is under 1e-17 for |r| ≤ ½ log 2.


@compiled
def _exponentiate(values: Array) -> None:
    """In place, as 2ᵏ·exp(r), with x clipped to ±700."""
    for i in range(len(values)):
        x = min(max(values[i], -700.0), 700.0)
        k = np.floor(x * (1 / LOG_2) + 0.5)
        r = x - k * LOG_2
        total = 0.0
        for place in range(len(TAYLOR)):
            total = total * r + TAYLOR[place]
        values[i] = total * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)


class QuickRBF(RBF):
    def entries(self, left: Matrix, right: Matrix) -> Array:
        exponents = np.ascontiguousarray(matrices.dense(left @ right.T))
        _exponentiate(exponents.ravel())
        return exponents
