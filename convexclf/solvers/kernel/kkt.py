"""The KKT equations of one split of a block of rows, from their dot products alone, on an updated Cholesky factor.

They are solved for the change from a point whose margins are known, so the rounding is only that of the change.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg

from convexclf.errors import Stuck
from convexclf.problems.kernel_matrix import Gram
from convexclf.rows import EPS, Array
from convexclf.solvers.kernel.dual import Dual, Point

DEPENDENT = 1e-13  # The share of a row's squared length within which it lies in the span of others.
NOISE = 4
REFINEMENTS = 3


def signed_products(gram: Gram, signs: Array, rows: Array) -> Array:
    """yᵢyⱼ(Kᵢⱼ + ρ). The constant ρ stands for b, and makes rows of both classes independent even where K is zero."""
    G = gram.block(rows, rows)
    G += np.median(gram.diagonal[rows]) or 1.0
    G *= signs[rows]
    G *= signs[rows, None]
    return G


def pivoted_cholesky(G: Array) -> tuple[Array, Array]:
    """An order of the rows with the independent ones first, and R with RᵀR = G in that order, with a row for each."""
    if not len(G):
        return np.zeros(0, int), G
    roots = np.sqrt(G.diagonal())
    scaled = G / roots
    scaled /= roots[:, None]
    R, order, rank, _ = linalg.lapack.dpstrf(scaled.T, tol=DEPENDENT, overwrite_a=True)
    R = np.tril(R[:rank].T).T  # In LAPACK's order, which the solves would otherwise copy it into.
    R *= roots[order - 1]
    return order - 1, R


def _without_column(R: Array, place: int) -> Array:
    """Only the rows from that place on need rotating to make it triangular again."""
    smaller = np.empty((len(R) - 1,) * 2, order="F")
    smaller[:, :place] = R[:-1, :place]
    smaller[:, place:] = R[:-1, place + 1 :]
    if len(tail := R[place:, place:]) > 1:
        Q = np.eye(len(tail), order="F")
        _, rotated = linalg.qr_delete(Q, tail, 0, which="col", overwrite_qr=True, check_finite=False)
        smaller[place:, place:] = rotated[:-1]
    return smaller


class GramKKT:
    def __init__(self, dual: Dual, point: Point, rows: Array) -> None:
        self.rows = rows
        self.G = signed_products(dual.gram, dual.signs, rows)
        self.roots = np.sqrt(self.G.diagonal())
        self.balance = dual.signs[rows]
        self.low = np.zeros(len(rows))
        self.high = dual.caps[rows]
        self.start = point.alpha[rows]
        self.imbalance_at_start = float(point.alpha @ dual.signs)
        self.shortfall_at_start = 1 - self.balance * (point.scores[rows] + dual.usual_intercept(point))
        self.shortfall = self.shortfall_at_start
        self.floor = NOISE * EPS * (1 + self.roots * np.linalg.norm(np.sqrt(dual.gram.diagonal) * point.alpha))
        self.tolerance = self.floor
        self.widening = 1.0

        free = np.flatnonzero(dual.is_free(point)[rows])
        order, R = pivoted_cholesky(self.G[np.ix_(free, free)])
        self.basis: list[int] = free[order[: len(R)]].tolist()
        self.R = np.asfortranarray(R[:, : len(R)])

    @property
    def fixed_balance(self) -> float:
        return self.imbalance_at_start - float(self.balance @ self.start)

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, float]:
        self._factor(basis)
        held = np.array(basis)
        y = self.balance[held]
        change = alpha - self.start
        shortfall = self.shortfall_at_start - self.G @ change
        for _ in range(REFINEMENTS):
            step, along_b = linalg.lapack.dpotrs(self.R, np.array([shortfall[held], y]).T)[0].T
            b = (y @ step + self.balance @ change + self.imbalance_at_start) / (y @ along_b)
            step = step - b * along_b
            change[held] += step
            shortfall -= self.G @ np.bincount(held, step, len(change)) + b * self.balance
            self.tolerance = self.widening * (self.floor + NOISE * EPS * self.roots * (self.roots @ np.abs(change)))
            is_tied = np.abs(shortfall) <= self.tolerance
            if is_tied[held].all():
                break
        if not np.isfinite(b):
            raise Stuck("the rows on the margin are nearly dependent")
        shortfall[is_tied] = shortfall[held] = 0
        self.shortfall = shortfall
        return self.start[held] + change[held], NOISE * self.widening * EPS * float(alpha.max())

    def express(self, basis: list[int], row: int) -> Array | None:
        self._factor(basis)
        if not basis:
            return None
        column = linalg.lapack.dtrtrs(self.R, self.G[row, basis], trans=1)[0]
        shares = linalg.lapack.dtrtrs(self.R, column)[0]
        sizes = np.abs(shares) * self.roots[basis]
        if self.G[row, row] - column @ column > DEPENDENT * self.G[row, row] + 16 * EPS * (sizes @ sizes):
            return None
        return np.where(sizes > 1e-9 * sizes.max(), shares, 0.0)

    def work(self, basis: list[int]) -> float:
        return 5.0 * len(basis) * len(self.rows)

    def cycled(self) -> None:
        self.widening *= 4

    def _factor(self, basis: list[int]) -> None:
        """Pivots remove rows from anywhere in the basis, and add them at its end."""
        if basis == self.basis:
            return
        R = self.R
        held = list(self.basis)
        for place in range(len(held)):
            while place < len(held) and held[place : place + 1] != basis[place : place + 1]:
                del held[place]
                R = _without_column(R, place)
        for row in basis[len(held) :]:
            column = linalg.lapack.dtrtrs(R, self.G[row, held], trans=1)[0] if held else np.zeros(0)
            grown = np.zeros((len(held) + 1,) * 2, order="F")
            grown[:-1, :-1] = R
            grown[:-1, -1] = column
            grown[-1, -1] = np.sqrt(max(self.G[row, row] - column @ column, EPS * self.G[row, row]))
            R = grown
            held.append(row)
        self.R = np.asfortranarray(R)
        self.basis = held
