"""The KKT equations of one split of the rows, in floating point.

Hinges, constraints on w and the terms of ‖w‖₁ are all *pieces* max α(t − a·θ) over low ≤ α ≤ high: a hinge has t = 1
and α ∈ [0, C], a constraint has an infinite bound, and |wⱼ| has t = 0 and α ∈ [−1, 1].
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg

from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.results import frozen
from convexclf.rows import EPS, Array, as_rows
from convexclf.rows.rounding import precise_combine
from convexclf.solvers.active_set.pivoting import pivot

LARGEST = 2500  # Columns for which a dense factorisation per pivot is still affordable.
DEPENDENT = 1e-12  # A row this close to the span of others, beside the terms that make it up, lies in it.
CLEARLY_INDEPENDENT = 1e-8  # A first basis can afford to leave doubtful rows out: pivots add them if needed.
NOISE = 4  # Multiples of the estimated rounding within which a row counts as tied.
LOOSEST = 1e-11  # No estimate of noise excuses a greater shortfall until the pivots have cycled.


@dataclass(frozen=True)
class Pieces:
    A: Array
    targets: Array
    low: Array
    high: Array

    def carried_over(self, multipliers: Array, former: Pieces) -> Array:
        """Multipliers of the same pieces under their former bounds. One that was at a bound stays at it."""
        bounds = [multipliers == former.low, multipliers == former.high]
        return np.select(bounds, [self.low, self.high], np.clip(multipliers, self.low, self.high))

    def __add__(self, other: Pieces) -> Pieces:
        return Pieces(*(np.concatenate([mine, vars(other)[name]]) for name, mine in vars(self).items()))


def check_width(width: int) -> None:
    if width > LARGEST:
        raise Stuck(f"polishing is limited to {LARGEST:,} features")


def independent_rows(A: Array, room: Array) -> list[int]:
    """A basis among the rows whose multipliers have room to move both ways, preferring those with the most."""
    free = np.flatnonzero((room > 0) & A.any(axis=1))
    if not len(free):
        return []
    lengths = np.linalg.norm(A[free], axis=1)
    room = room[free] * lengths
    finite = np.sort(room[room < np.inf])
    typical = finite[len(finite) // 2] if len(finite) else 1.0
    weights = np.clip(room, 1e-3 * typical, typical) / typical / lengths
    R, order = linalg.qr((A[free] * weights[:, None]).T, mode="r", pivoting=True, check_finite=False)
    return [int(row) for row in free[order[: np.count_nonzero(np.abs(np.diag(R)) > CLEARLY_INDEPENDENT)]]]


@lru_cache(maxsize=16)
def _random_signs(count: int) -> Array:
    return frozen(np.random.default_rng(0).choice([-1.0, 1.0], size=(count, 3)))


class FloatKKT:
    """Minimise ½θᵀPθ − qᵀθ plus the pieces. `q_terms` is the size of the terms that were summed into q."""

    def __init__(self, P: Array, q: Array, pieces: Pieces, theta: Array, q_terms: Any = 0.0) -> None:
        self.P = P
        self.q = q
        self.q_terms = q_terms + np.abs(q)
        self.theta = theta
        self.A = pieces.A
        self.targets = pieces.targets
        self.low = pieces.low
        self.high = pieces.high
        self.sizes = np.abs(self.A)
        self.target_sizes = np.abs(self.targets)
        self.tail = np.zeros(len(self.targets))
        self.balance = self.A[:, -1] * (P[-1, -1] == 0)
        self.fixed_balance = q[-1]
        self.shortfall = self.targets - self.A @ theta
        self.noise = np.zeros_like(theta)
        self.tolerance = np.zeros_like(self.targets)
        self.widening = 1.0
        self.basis: list[int] = []
        # Eliminating the least penalised variables first keeps the small curvatures from drowning in the large.
        self._order = np.argsort(np.diag(P), kind="stable")
        self._signs = _random_signs(2 * len(q) + 1)
        self._factored: tuple[list[int], Callable[[Array, Array], tuple[Array, Array]]] | None = None

    def optimum(self, alpha: Array, budget: Budget, max_pivots: int | None = None) -> tuple[Array, Array]:
        """θ and α, by pivots from these multipliers."""
        alpha, self.basis = pivot(self, alpha, self.first_basis(alpha), budget, max_pivots)
        return self.finish(self.basis, alpha)

    def first_basis(self, alpha: Array) -> list[int]:
        return independent_rows(self.A, np.minimum(alpha - self.low, self.high - alpha))

    def solver(self, basis: list[int], alpha: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        """The map from (r, t) to the θ and α with Pθ − Aᵀα = r and Aθ = t on the basis."""
        if self._factored is None or self._factored[0] != basis:
            order = self._order
            size = len(self.q)
            unit = float(np.abs(alpha).max(initial=0)) or 1.0
            K = np.zeros((size + len(basis),) * 2, order="F")
            K[:size, :size] = self.P[order][:, order] / unit
            K[size:, :size] = self.A[basis][:, order]
            K[:size, size:] = -K[size:, :size].T
            lu, pivots, singular = linalg.lapack.dgetrf(K, overwrite_a=True)
            if singular:  # Rounding cancelled a tiny pivot. Any tiny one gives the long step that drops a row.
                np.fill_diagonal(lu, np.where(np.diag(lu) == 0, EPS**2, np.diag(lu)))

            def solve(r: Array, t: Array) -> tuple[Array, Array]:
                both = linalg.lapack.dgetrs(lu, pivots, np.concatenate([r[order] / unit, t]))[0]
                theta = np.empty_like(r)
                theta[order] = both[:size]
                return theta, both[size:] * unit

            self._factored = (list(basis), solve)
        return self._factored[1]

    def solve(self, basis: list[int], alpha: Array) -> tuple[Array, Array]:
        solve = self.solver(basis, alpha)
        A = self.A[basis]
        targets = self.targets[basis]
        fixed = alpha.copy()
        fixed[basis] = 0
        right_side = self.q + fixed @ self.A
        theta, of_basis = solve(right_side, targets)
        for _ in range(2):
            step, change = solve(right_side + of_basis @ A - self.P @ theta, targets - A @ theta)
            theta = theta + step
            of_basis = of_basis + change
        if not np.isfinite(theta).all():
            raise Stuck("the rows on the margin are nearly dependent")
        # Solving once more for errors of rounding's size shows how far each unknown can be trusted.
        terms = (
            self.q_terms + np.abs(fixed) @ self.sizes + np.abs(of_basis) @ np.abs(A) + np.abs(self.P) @ np.abs(theta)
        )
        levels = EPS * (self.sizes @ np.abs(theta) + self.target_sizes)
        signs = self._signs[: len(theta) + len(basis)]
        # One at a time, since for several OpenBLAS starts threads that then spin while ours need the cores.
        trials = [solve(EPS * terms * each[: len(theta)], levels[basis] * each[len(theta) :]) for each in signs.T]
        noise, own_noise = map(np.column_stack, zip(*trials, strict=True))
        self.theta = theta
        self.noise = NOISE * np.abs(noise).max(axis=1)
        self.tolerance = self.widening * NOISE * (levels + np.minimum(np.abs(self.A @ noise).max(axis=1), LOOSEST))
        self.shortfall = self.targets - self.A @ theta
        self.shortfall[np.abs(self.shortfall) <= self.tolerance] = 0
        self.shortfall[basis] = 0
        own_tolerance = np.minimum(np.abs(own_noise).max(axis=1), LOOSEST * np.abs(alpha).max(initial=0))
        return of_basis, self.widening * NOISE * own_tolerance

    def express(self, basis: list[int], row: int) -> Array | None:
        A = self.A[basis]
        a = self.A[row]
        lengths = np.linalg.norm(A, axis=1)
        if not basis:
            return None if a.any() else np.zeros(0)
        projected, R = linalg.qr_multiply((A / lengths[:, None]).T, a)
        shares = linalg.solve_triangular(R, projected, check_finite=False)
        negligible = DEPENDENT * (np.linalg.norm(a) + np.abs(shares).sum())
        if len(basis) < len(a) and np.linalg.norm(a - (shares / lengths) @ A) > negligible:
            return None
        # What the solve may have lost.
        negligible *= float(np.clip(EPS / DEPENDENT / linalg.lapack.dtrcon(R)[0], 1, 1e6))
        return np.asarray(np.where(np.abs(shares) > negligible, shares / lengths, 0.0))

    def work(self, basis: list[int]) -> float:
        size = len(self.q) + len(basis)
        return 10 * self.A.size + 10 * size**2 + factorisation_work(size, size)

    def cycled(self) -> None:
        self.widening *= 4

    def finish(self, basis: list[int], alpha: Array) -> tuple[Array, Array]:
        """θ and α to the last bit that the data allows, with exact zeros where only noise is left."""
        theta = self.theta
        solve = self.solver(basis, alpha)
        alpha = alpha.copy()
        # Where the penalty is very weak beside α, α's last bit matters, and a second round finds what it leaves out.
        is_delicate = EPS * np.abs(alpha).max(initial=0) > 1e-8 * np.sqrt(
            np.diag(self.P)[:-1].min(initial=1) * np.abs(alpha).sum()
        )
        self.tail = np.zeros(len(alpha))
        for target in [alpha] + [self.tail] * int(is_delicate):
            right_side = precise_combine(as_rows(self.A), alpha).plus(self.q).plus(-self.P @ theta).rounded()[0]
            step, change = solve(right_side, self.targets[basis] - self.A[basis] @ theta)
            theta = theta + step
            target[basis] += change
        theta[(np.abs(theta) <= self.noise) & (np.abs(theta) <= 1e-14 * np.abs(theta).max())] = 0
        for row in np.array(basis, int)[np.count_nonzero(self.A[basis], axis=1) == 1]:  # A bound is met exactly.
            column = np.argmax(self.sizes[row])
            theta[column] = self.targets[row] / self.A[row, column]
        return theta, np.clip(alpha, self.low, self.high)
