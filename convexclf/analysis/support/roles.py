"""Which multipliers can be zero, and which positive, over all dual optima.

Only rows on the margin have a choice. From one optimum α, the others are α + δ with Aᵀδ = 0 inside the box. Linear
programs in floats only suggest an answer. A multiplier can vanish if a dual optimum without it is shown, and it cannot
if some g makes g·δ = 0 impossible without it.
"""

import contextlib
from dataclasses import replace

import numpy as np

from convexclf.analysis.support.ties import Ties
from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.rows import EPS, Array
from convexclf.solutions.moves import Moves

NEVER = "never"
SOMETIMES = "sometimes"
ALWAYS = "always"
UNDECIDED = "undecided"
ZERO = 1e-9  # A multiplier that a linear program leaves this share of is worth trying at zero.
ROUNDING = 16 * EPS  # Without a proof, a multiplier this near a bound, beside the largest, is at it.
NEGLIGIBLE = 1e-9  # One this near may be.
VISIBLE = 1e-4  # Multipliers below this share of the largest wait for a linear program at their own scale.


def roles(ties: Ties, budget: Budget) -> Array:
    """Each tied row's role. What the budget does not reach stays undecided."""
    role = np.full(len(ties.alpha), UNDECIDED)
    is_unique = np.zeros(len(role), bool)
    with contextlib.suppress(Stuck):
        is_unique = ties.is_unique(budget)
    role[is_unique] = np.where(ties.alpha[is_unique] > 0, ALWAYS, NEVER)
    if not is_unique.all():
        places, rest = ties.without(is_unique)
        role[places] = _settle(rest, role[places], budget)
    return role


def roles_to_rounding(ties: Ties, largest: float, noise: float, budget: Budget, drift: float = 0.0) -> Array:
    """The same for multipliers in floats, of which the `largest` sets the rounding, beside any absolute `noise`.

    One that is barely off a bound may truly be at it, so a role stands only if it is the same either way. The same
    goes for multipliers that were never polished, and may all be off by the share `drift`.
    """

    def snapped(share: float) -> Ties:
        alpha, room = (np.where(values > share * largest, values, 0.0) for values in (ties.alpha, ties.room))
        return replace(ties, alpha=alpha, room=room)

    fine = snapped(ROUNDING)
    coarse = snapped(NEGLIGIBLE + noise / (largest or 1.0))
    coarse = replace(coarse, alpha=coarse.alpha * (1 - drift), room=coarse.room * (1 + drift))
    role = roles(fine, budget)
    if np.array_equal(fine.alpha, coarse.alpha) and np.array_equal(fine.room, coarse.room):
        return role
    return np.where(role == roles(coarse, budget), role, UNDECIDED)


def _settle(ties: Ties, role: Array, budget: Budget) -> Array:
    is_positive = ties.alpha > 0
    with contextlib.suppress(Stuck):
        if not is_positive.all():
            role[~is_positive] = np.where(ties.can_grow(budget.renewed())[~is_positive], SOMETIMES, NEVER)
    with contextlib.suppress(Stuck):
        if (is_positive & (role == UNDECIDED)).any():
            _push_down(ties, role, budget)
        for row in np.flatnonzero(is_positive & (role == UNDECIDED)):
            role[row] = SOMETIMES if ties.can_vanish(row, budget) else ALWAYS
    return role


def _push_down(ties: Ties, role: Array, budget: Budget) -> None:
    """Push all unsettled multipliers down at once while that zeroes some, then one at a time."""
    alpha = ties.alpha
    room = ties.room
    pending = (alpha > 0) & (role == UNDECIDED)
    moves = Moves(ties.A)
    unit = np.inf
    together = True
    while pending.any():
        if not (visible := pending & (alpha >= VISIBLE * unit)).any():
            unit = alpha[pending].max()
            together = True
            moves.keep_within(np.maximum(-alpha / unit, -1e6), np.minimum(room / unit, 1e6))
            continue
        row = int(np.argmax(visible * alpha))
        is_pushed = visible if together else np.arange(len(alpha)) == row
        if (guess := moves.minimiser(1.0 * is_pushed, budget)) is None:
            return
        delta, g = guess
        other = alpha + unit * delta
        vanished = visible & (other <= ZERO * alpha)
        if vanished.any() and not ties.is_optimum_without(vanished, other, budget):
            vanished[:] = False
        needed = pending & ties.always_positive(g)
        role[needed] = ALWAYS
        role[vanished] = SOMETIMES
        pending &= ~(needed | vanished)
        pending[row] &= together
        together = together and bool(vanished.any())
