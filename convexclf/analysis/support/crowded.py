"""An optimum without one row, where more rows are on the margin than could be independent.

Pivots stall there, as they swap tied rows one at a time. The proximal method of multipliers spreads the change over all
of them. In each stage αᵢ becomes clip(αᵢ + σ·shortfallᵢ), and Newton's method finds the θ that agrees with those, by
minimising the augmented Lagrangian. Here θ is the change from the optimum with every row.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from convexclf.rows import Array
from convexclf.solvers.equations import factor

MOST_STEPS = 150
SPARE_STEPS = 6
# σ, as a multiple of the greatest multiplier.
FIRST_SIGMA = 1e3
LAST_SIGMA = 1e6
GROWTH = 10.0
# Errors, as distances in margins.
STAGE = 1e-5  # The disagreement of θ with the multipliers at which a stage ends.
NEARLY = 2e-11  # From here the error may be rounding, so only the spare steps are taken.
ENOUGH = 1e-13
NEGLIGIBLE = 1e-2  # One error beside another.


@dataclass(frozen=True)
class Crowd:
    """The rows near the margin, at an optimum."""

    A: Array
    ridge: Array
    """1 for each column of A, or 0 for that of a free b."""
    low: Array
    high: Array
    alpha: Array
    shortfall: Array

    def optimum(self) -> Array:
        """A guess at the optimal α, now that a bound has moved."""
        size = np.abs(self.alpha).max()
        sigma = FIRST_SIGMA * size
        theta = np.zeros(len(self.ridge))
        shortfall = self.shortfall.copy()
        unclipped = self.alpha + sigma * shortfall
        was_free = np.zeros(len(shortfall), bool)
        gram = np.zeros((len(theta), len(theta)))
        best = self._clipped(unclipped)
        least = np.inf
        spare_steps = SPARE_STEPS
        for _ in range(MOST_STEPS):
            alpha = self._clipped(unclipped)
            descent = (alpha - self.alpha) @ self.A - self.ridge * theta
            disagreement = max(np.abs(self.A @ descent).max(), np.abs(descent).max())
            off_margin = np.abs(self._clipped(alpha + size * shortfall) - alpha).max() / size
            error = max(disagreement, off_margin)
            if error < least:
                best = alpha
                least = error
            spare_steps -= least <= NEARLY
            if least <= ENOUGH or not spare_steps:
                break
            is_worth_a_stage = off_margin > max(NEGLIGIBLE * disagreement, ENOUGH)
            if disagreement <= STAGE and is_worth_a_stage:
                sigma = min(sigma * GROWTH, LAST_SIGMA * size)
                unclipped = alpha + sigma * shortfall
                descent += (self._clipped(unclipped) - alpha) @ self.A

            is_free = (unclipped > self.low) & (unclipped < self.high)
            joining = self.A[is_free & ~was_free]
            leaving = self.A[was_free & ~is_free]
            gram += joining.T @ joining - leaving.T @ leaving
            was_free = is_free
            step = factor(sigma * gram + np.diag(self.ridge), overwrite=True)(descent)
            gains = self.A @ step
            length = self._length(unclipped, sigma * gains, gains, step @ descent, step @ (self.ridge * step))
            theta += length * step
            shortfall -= length * gains
            unclipped -= length * sigma * gains
        return best

    def _clipped(self, alpha: Array) -> Array:
        return np.minimum(np.maximum(alpha, self.low), self.high)

    def _length(self, unclipped: Array, falls: Array, gains: Array, decrement: float, of_ridge: float) -> float:
        """The share of the step at which the augmented Lagrangian stops falling."""
        alpha = self._clipped(unclipped)

        def slope(length: float) -> float:
            return float(length * of_ridge + (alpha - self._clipped(unclipped - length * falls)) @ gains - decrement)

        return float(optimize.brentq(slope, 0, 1, rtol=1e-2)) if decrement > 0 and slope(1) > 0 else 1.0
