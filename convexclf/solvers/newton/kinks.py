"""Newton's step beside an L1 penalty or constraints, which is the minimiser of the quadratic model plus those pieces.

With the pieces' multipliers μ it is s = H⁻¹(Aᵀμ − g). They solve a small QP over a box, the model's dual, and they
change little from one step to the next.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from convexclf.problems.canonical import Canonical
from convexclf.rows import Array
from convexclf.solvers.active_set.kkt import Pieces
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.equations import factor

HOLDING = 1e-2  # The share of the mean curvature that is added across a kink which θ lies on, where H may have none.
ROUNDING = 1e-12
SPARE_ROUNDS = 30


@dataclass
class Kinks:
    pieces: Pieces
    multipliers: Array
    """Those of the last step."""
    l1: Array
    """Per coefficient."""
    damping: Array
    """An SVM's weight with no ridge may have no curvature at all, so its L1 weight stands in for one in each step."""

    @classmethod
    def of(cls, problem: Canonical) -> Kinks:
        pieces = WeightPieces.of(problem, np.zeros(1)).pieces
        is_l1 = np.isfinite(pieces.high - pieces.low)
        l1 = pieces.high[is_l1] @ pieces.A[is_l1]
        return cls(
            pieces,
            np.zeros(len(pieces.targets)),
            l1,
            l1 * (problem.design.ridge == 0) * problem.loss_function.has_slack,
        )

    @classmethod
    def none(cls, size: int) -> Kinks:
        return cls(Pieces(np.zeros((0, size)), *np.zeros((3, 0))), np.zeros(0), np.zeros(size), np.zeros(size))

    def __len__(self) -> int:
        return len(self.multipliers)

    def slope(self, step: Array) -> float | None:
        """Up to the last step's end, the pieces fall at least as fast as their multipliers say."""
        return -float(self.pull @ step) if len(self) else None

    @property
    def pull(self) -> Array:
        """Aᵀμ, which the smooth part's gradient balances at an optimum."""
        return np.asarray(self.multipliers @ self.pieces.A)

    def on_kinks(self, theta: Array) -> Array:
        """θ with exact zeros where the last step held it on the kink of an L1 term. There must be no constraint."""
        is_held = (self.multipliers > self.pieces.low) & (self.multipliers < self.pieces.high)
        return np.where(self.pieces.A[is_held].any(axis=0), 0.0, theta)

    def step(self, H: Array, gradient: Array, theta: Array) -> Array:
        if not len(self):
            return factor(H)(-gradient)
        pieces = self.pieces
        held = pieces.A[(self.multipliers > pieces.low) & (self.multipliers < pieces.high)]
        H = H + HOLDING * np.trace(H) / len(H) * (held.T @ held) + np.diag(self.damping)
        # A step is never lengthened, so a b with no curvature gets one that moves the margins by 1.
        inverse = factor(H + np.diag(np.abs(gradient) * (H.diagonal() == 0)))
        moves = inverse.on_columns(np.column_stack([pieces.A.T, gradient]))
        changes = pieces.A @ moves
        linear = pieces.targets - pieces.A @ theta + changes[:, -1]
        self.multipliers = least_on_box(changes[:, :-1], linear, pieces.low, pieces.high, self.multipliers)
        return inverse(self.pull - gradient)


def least_on_box(Q: Array, r: Array, low: Array, high: Array, x: Array) -> Array:
    """The minimiser of ½xᵀQx − rᵀx between the bounds, by Newton steps on the entries that are off them."""
    for _ in range(SPARE_ROUNDS + len(x)):
        slope = Q @ x - r
        noise = ROUNDING * (np.abs(Q) @ np.abs(x) + np.abs(r))
        is_moving = ((x > low) | (slope < -noise)) & ((x < high) | (slope > noise))
        if (np.abs(slope) <= noise)[is_moving].all():
            break
        while True:
            step = np.zeros(len(x))
            step[is_moving] = factor(Q[is_moving][:, is_moving])(-slope[is_moving])
            is_blocked = ((x == low) & (step < 0)) | ((x == high) & (step > 0))
            is_moving &= ~is_blocked
            if not is_blocked.any() or not is_moving.any():
                break
        moved = _projected(Q, slope, low, high, x, step * is_moving)
        if np.array_equal(moved, x):
            break
        x = moved
    return x


def _projected(Q: Array, slope: Array, low: Array, high: Array, x: Array, step: Array) -> Array:
    """The longest of the halved steps that descends once it is cut to the box, or else the step to the first bound."""
    bounds = np.where(step > 0, high, low)
    with np.errstate(over="ignore"):
        room = np.divide(bounds - x, step, out=np.full(len(x), np.inf), where=step != 0)
    length = 1.0
    while length > max(room.min(), ROUNDING):
        moved = np.clip(x + length * step, low, high)
        if (moved - x) @ (slope + Q @ (moved - x) / 2) < 0:
            return np.asarray(moved)
        length /= 4
    length = min(1.0, float(room.min()))
    return np.where(room <= length, bounds, x + length * step)
