"""Sequential minimal optimisation on a dense block, with Fan, Chen and Lin's second-order choice of the pair."""

import numpy as np

from convexclf.rows import Array
from convexclf.rows.compiled import compiled

FLAT = 1e-12  # The least curvature along a pair, beside their diagonal entries.


@compiled
def smo(K: Array, beta: Array, low: Array, high: Array, kinks: Array, tolerance: float, most: int) -> int:
    """Update β = α·y within its bounds, and the kinks y − score. Returns the number of steps."""
    n = len(beta)
    diagonal = np.diag(K).copy()
    for steps in range(most):
        i = -1
        floor = -np.inf
        for k in range(n):
            if beta[k] < high[k] and kinks[k] > floor:
                floor = kinks[k]
                i = k
        j = -1
        best = 0.0
        ceiling = np.inf
        curvature = 1.0
        for k in range(n):
            if beta[k] > low[k] and kinks[k] < floor:
                ceiling = min(ceiling, kinks[k])
                own = max(diagonal[i] + diagonal[k] - 2 * K[i, k], FLAT * (diagonal[i] + diagonal[k]) + 1e-300)
                if (floor - kinks[k]) ** 2 > best * own:
                    best = (floor - kinks[k]) ** 2 / own
                    curvature = own
                    j = k
        if j < 0 or floor - ceiling <= tolerance:
            return steps

        rise = high[i] - beta[i]
        fall = beta[j] - low[j]
        step = min((floor - kinks[j]) / curvature, rise, fall)
        beta[i] = high[i] if step == rise else beta[i] + step
        beta[j] = low[j] if step == fall else beta[j] - step
        for k in range(n):
            kinks[k] -= step * (K[i, k] - K[j, k])
    return most
