"""The compiled loop that follows an optimum along a piecewise-linear path (Cauwenberghs and Poggio).

Between events the basis stays on the margin. M is the inverse of [[0, yᵀ], [y, G]] on the basis, whose first place is
b's, and each event changes it by one rank.
"""

import numpy as np

from convexclf.rows import Array
from convexclf.rows.compiled import compiled

STILL = 1e-10  # Of the greatest push. A margin that changes this slowly belongs to a row in the basis's span.
DEPENDENT = 1e-9  # So does one that adds only this share of its squared length to that span.
EVENTS_PER_ROW = 4


@compiled
def follow(
    G: Array, y: Array, low: Array, high: Array, alpha: Array, shortfall: Array, start: Array, inverse: Array,
    removed: int, push: Array, lost: float, trail: Array,
) -> int:  # fmt: skip
    """Update α from an optimum with the basis `start`. Returns the lines of the `trail` that it has filled.

    It stops early if the basis runs empty, or once a trail that has any lines is full.
    """

    def add(total: Array, factor: float, values: Array) -> None:
        """Array expressions would take seconds more to compile."""
        for k in range(len(total)):
            total[k] += factor * values[k]

    count = len(start)
    room = min(len(y), 2 * count + 50)
    basis = np.zeros(room, np.int64)
    M = np.zeros((room + 1, room + 1))
    is_held = np.zeros(len(y), np.bool_)
    leaving = -1
    for i in range(count + 1):
        add(M[i, : count + 1], 1.0, inverse[i])
    for place in range(count):
        basis[place] = start[place]
        is_held[start[place]] = True
        if start[place] == removed:
            leaving = place
    first_alpha = alpha.copy()
    at_the_end = shortfall.copy()
    add(at_the_end, 1.0, push)
    is_spanned = np.zeros(len(y), np.bool_)
    still = 0.0
    for j in range(len(y)):
        still = max(still, STILL * abs(push[j]))
    left = 1.0
    in_b = 0.0
    lines = 0

    for _ in range(len(trail) or EVENTS_PER_ROW * len(y)):
        if leaving >= 0:
            if count == 1:
                break
            own = M[leaving + 1, : count + 1].copy()
            for i in range(count + 1):
                add(M[i, : count + 1], -own[i] / own[leaving + 1], own)
            for i in range(count + 1):
                M[leaving + 1, i] = M[count, i]
            for i in range(count + 1):
                M[i, leaving + 1] = M[i, count]
            is_held[basis[leaving]] = False
            is_spanned[:] = False
            count -= 1
            basis[leaving] = basis[count]

        rates = np.zeros(count + 1)
        add(rates, lost, M[0])
        for place in range(count):
            add(rates, push[basis[place]], M[place + 1])
        slopes = push.copy()
        add(slopes, -rates[0], y)
        for place in range(count):
            add(slopes, -rates[place + 1], G[basis[place]])

        length = left
        leaving = -1
        entering = -1
        for place in range(count):
            rate = rates[place + 1]
            j = basis[place]
            bound = high[j] if rate > 0 else low[j]
            if rate != 0 and (bound - alpha[j]) / rate < length:
                length = max((bound - alpha[j]) / rate, 0.0)
                leaving = place
        for j in range(len(y)):
            may_enter = (slopes[j] > still and alpha[j] < high[j]) or (slopes[j] < -still and alpha[j] > low[j])
            if may_enter and not (is_held[j] or is_spanned[j]) and j != removed and -shortfall[j] / slopes[j] < length:
                length = max(-shortfall[j] / slopes[j], 0.0)
                entering = j
                leaving = -1

        for place in range(count):
            j = basis[place]
            alpha[j] = min(max(alpha[j] + length * rates[place + 1], low[j]), high[j])
        add(shortfall, length, slopes)
        left -= length
        in_b += length * rates[0]
        if leaving >= 0:
            alpha[basis[leaving]] = high[basis[leaving]] if rates[leaving + 1] > 0 else low[basis[leaving]]
        if len(trail):
            trail[lines, 0] = 1 - left
            trail[lines, 1] = in_b
            add(trail[lines, 2:], 1.0, alpha)
            lines += 1
        if leaving >= 0:
            continue
        if entering < 0 or count == room:
            break

        shares = np.zeros(count + 2)
        add(shares[:-1], y[entering], M[0])
        for place in range(count):
            add(shares[:-1], G[entering, basis[place]], M[place + 1])
        pivot = G[entering, entering] - shares[0] * y[entering]
        for place in range(count):
            pivot -= shares[place + 1] * G[entering, basis[place]]
        if not pivot > DEPENDENT * G[entering, entering]:
            is_spanned[entering] = True
            continue
        shares[-1] = -1.0
        for i in range(count + 2):
            M[count + 1, i] = M[i, count + 1] = 0.0
        for i in range(count + 2):
            add(M[i, : count + 2], shares[i] / pivot, shares)
        basis[count] = entering
        is_held[entering] = True
        count += 1

    if left == 0:  # One step of refinement takes out what the updates have rounded.
        for j in range(len(y)):
            if alpha[j] != first_alpha[j]:
                add(at_the_end, first_alpha[j] - alpha[j], G[j])
                lost -= y[j] * (alpha[j] - first_alpha[j])
        rates = np.zeros(count + 1)
        add(rates, lost, M[0])
        for place in range(count):
            add(rates, at_the_end[basis[place]] - in_b * y[basis[place]], M[place + 1])
        for place in range(count):
            j = basis[place]
            alpha[j] = min(max(alpha[j] + rates[place + 1], low[j]), high[j])
    return lines
