"""The optimum as one row's multiplier falls to zero, along its piecewise-linear path (Cauwenberghs and Poggio).

Between events the basis stays on the margin. M is the inverse of [[0, yᵀ], [y, G]] on the basis, whose first place is
b's, and each event changes it by one rank.
"""

import numpy as np

from convexclf.rows import Array
from convexclf.rows.compiled import compiled

STILL = 1e-11  # A margin that changes this slowly belongs to a row in the basis's span.
EVENTS_PER_ROW = 4


@compiled
def follow(
    G: Array, y: Array, caps: Array, alpha: Array, shortfall: Array, start: Array, inverse: Array,
    removed: int, push: Array, lost: float,
) -> None:  # fmt: skip
    """Update a block's α from an optimum with the basis `start`. It stops early if the basis runs empty.

    Over the whole path the removed row adds `push` to the shortfalls, and takes `lost` from Σαy. Its place in the block
    is `removed`, or −1.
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
    left = 1.0

    for _ in range(EVENTS_PER_ROW * len(y)):
        if leaving >= 0:
            if count == 1:
                return
            own = M[leaving + 1, : count + 1].copy()
            for i in range(count + 1):
                add(M[i, : count + 1], -own[i] / own[leaving + 1], own)
            for i in range(count + 1):
                M[leaving + 1, i] = M[count, i]
            for i in range(count + 1):
                M[i, leaving + 1] = M[i, count]
            is_held[basis[leaving]] = False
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
            bound = caps[j] if rate > 0 else 0.0
            if rate != 0 and (bound - alpha[j]) / rate < length:
                length = max((bound - alpha[j]) / rate, 0.0)
                leaving = place
        for j in range(len(y)):
            may_enter = (slopes[j] > STILL and alpha[j] < caps[j]) or (slopes[j] < -STILL and alpha[j] > 0)
            if may_enter and not is_held[j] and j != removed and -shortfall[j] / slopes[j] < length:
                length = max(-shortfall[j] / slopes[j], 0.0)
                entering = j
                leaving = -1

        for place in range(count):
            j = basis[place]
            alpha[j] = min(max(alpha[j] + length * rates[place + 1], 0.0), caps[j])
        add(shortfall, length, slopes)
        left -= length
        if leaving >= 0:
            alpha[basis[leaving]] = caps[basis[leaving]] if rates[leaving + 1] > 0 else 0.0
            continue
        if entering < 0 or count == room:
            return

        shares = np.zeros(count + 2)
        add(shares[:-1], y[entering], M[0])
        for place in range(count):
            add(shares[:-1], G[entering, basis[place]], M[place + 1])
        pivot = G[entering, entering] - shares[0] * y[entering]
        for place in range(count):
            pivot -= shares[place + 1] * G[entering, basis[place]]
        if not pivot > 0:
            return
        shares[-1] = -1.0
        for i in range(count + 2):
            M[count + 1, i] = M[i, count + 1] = 0.0
        for i in range(count + 2):
            add(M[i, : count + 2], shares[i] / pivot, shares)
        basis[count] = entering
        is_held[entering] = True
        count += 1
