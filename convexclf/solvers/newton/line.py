"""The line search of a Newton step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from convexclf.rows import Array
from convexclf.rows.matrices import dot

LONGEST = 64.0  # The furthest that a step is extended.


@dataclass(frozen=True)
class Line:
    """The objective along one step. Only slopes are used, because values cancel near the optimum."""

    multipliers: Callable[[Array], Array]
    """Minus the losses' gradient in the margins."""
    margins: Array
    change: Array
    penalty_slope: float
    penalty_curvature: float
    longest: float = LONGEST

    def search(self, decrement: float) -> tuple[float, Array]:
        """A length at which the slope has nearly vanished, and the rows' multipliers there."""
        aim = -0.05 * decrement
        low = 0.0
        high = np.inf
        at_low = -decrement - aim
        at_high = np.inf
        streak = 0  # How often in a row the low end has moved, or minus that for the high end.
        # Where the Hessian is nearly flat the step is absurdly long, so the first trial is cut to the margins' size.
        largest = float(np.abs(self.change).max())
        length = 1.0 if largest <= 4 else min(1.0, 4 * (1 + float(np.abs(self.margins).max())) / largest)
        for trial in range(60):
            alpha = self.multipliers(self.margins + length * self.change)
            slope = self.penalty_slope + length * self.penalty_curvature - dot(alpha, self.change)
            if -0.2 * decrement <= slope <= (0.1 if length == 1 else 0.01) * decrement:
                break
            # False position, halving the weight of an end that has stayed put (the Illinois rule).
            if slope < 0:
                low = length
                at_low = slope - aim
                streak = max(streak, 0) + 1
                at_high /= 2 ** (streak - 1)
            else:
                high = length
                at_high = slope - aim
                streak = min(streak, 0) - 1
                at_low /= 2 ** (-streak - 1)
            if low >= self.longest or high - low <= 1e-12 * low or trial == 59:
                break
            if high == np.inf:
                length = min(length * (2 if length >= 1 else 4), self.longest)
            else:
                length = low + (high - low) * float(np.clip(at_low / (at_low - at_high), 0.02, 0.98))
        return length, alpha
