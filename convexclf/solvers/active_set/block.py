"""An optimum on the rows near the margin, ready to be followed as their targets move or as a row is taken away.

What it gives is a guess, which ties and rows outside the block can spoil.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from convexclf.rows import Array

DEPENDENT = 1e-11  # The share of a row's squared length within which it lies in the span of others.


class Trail(NamedTuple):
    """With an entry or a line for each event on the way."""

    shares: Array
    """Of the whole way."""
    in_b: Array
    alpha: Array


@dataclass(frozen=True)
class Block:
    G: Array
    """The rows' products, without their coefficients of a free b. Those are the `balance`."""
    balance: Array
    low: Array
    high: Array
    alpha: Array
    shortfall: Array
    basis: Array
    inverse: Array

    @classmethod
    def of(
        cls,
        G: Array,
        balance: Array,
        low: Array,
        high: Array,
        alpha: Array,
        shortfall: Array,
        basis: Array | None = None,
    ) -> Block:
        """By default the basis is among the free multipliers. Raises LinAlgError if it cannot hold b."""
        if basis is None:
            free = np.flatnonzero((alpha > low) & (alpha < high))
            basis = free[_independent(G[np.ix_(free, free)], balance[free])]
        y = balance[basis, None]
        bordered = np.block([[np.full((1, 1), float(not balance.any())), y.T], [y, G[np.ix_(basis, basis)]]])
        return cls(G, balance, low, high, alpha, shortfall, basis, np.linalg.inv(bordered))

    def without(self, place: int, push: Array, lost: float) -> Array:
        """α once a row has gone, which adds `push` to the shortfalls and takes `lost` from Σαy. Its place may be −1."""
        return self._follow(place, push, lost, np.zeros((0, 0)))[0]

    def pushed(self, push: Array, most_events: int) -> Trail:
        """The way on which `push` is added to the shortfalls."""
        trail = np.zeros((most_events, 2 + len(push)))
        trail = trail[: self._follow(-1, push, 0.0, trail)[1]]
        return Trail(trail[:, 0], trail[:, 1], trail[:, 2:])

    def _follow(self, removed: int, push: Array, lost: float, trail: Array) -> tuple[Array, int]:
        from convexclf.solvers.active_set.events import follow  # numba is slow to import.

        alpha = self.alpha.copy()
        state = (alpha, self.shortfall.copy(), self.basis, self.inverse)
        return alpha, follow(self.G, self.balance, self.low, self.high, *state, removed, push, lost, trail)


def _independent(G: Array, balance: Array) -> Array:
    if not len(G):
        return np.zeros(0, int)
    G = G + (np.median(G.diagonal()) or 1.0) * np.outer(balance, balance)
    roots = np.sqrt(np.where(G.diagonal() > 0, G.diagonal(), 1.0))
    _, order, rank, _ = linalg.lapack.dpstrf(G / np.outer(roots, roots), tol=DEPENDENT)
    return np.asarray(order[:rank] - 1, int)
