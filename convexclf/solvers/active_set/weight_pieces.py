"""The constraints on w and the terms of an L1 penalty, as pieces for the active-set method."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.rows import EPS, Array, matrices
from convexclf.solvers.active_set.kkt import Pieces

ACTIVE = 1e-6  # A guess's constraint is taken as active when it is this near, in scaled units.
MOST_PIVOTED_FEATURES = 350  # From here, pivots over a piece for every feature are too expensive.


@dataclass(frozen=True)
class WeightPieces:
    """The constraints' pieces, then one for each |wⱼ| that is penalised."""

    problem: Canonical
    A: sparse.csr_array
    targets: Array
    low: Array
    high: Array
    lengths: Array
    """What each row was divided by to be of unit length."""

    @classmethod
    def of(cls, problem: Canonical, alpha: Array) -> WeightPieces:
        if problem.constraints is None and not problem.penalty_function.has_l1:
            return cls(problem, _no_rows(problem.design.size), *np.zeros((4, 0)))
        size = problem.scores_per_row * problem.rows.d
        l1 = np.resize(l1_bounds(problem, alpha), size)
        weights = np.flatnonzero(l1)
        parts = [
            (sparse.eye_array(size, size + 1, format="csr")[weights], np.zeros(len(weights)), -l1[weights], l1[weights])
        ]
        if problem.constraints is not None:
            given = problem.constraints.linear
            parts.insert(0, (given.matrix, given.targets, given.low, given.high))
        A = problem.rows_on_theta(sparse.vstack([part[0] for part in parts], format="csr"))
        targets, low, high = (np.concatenate([part[k] for part in parts]) for k in (1, 2, 3))
        lengths = matrices.dense(abs(A).max(axis=1)).ravel()
        lengths[lengths == 0] = 1
        return cls(problem, matrices.rescale(A, 1 / lengths), targets / lengths, low * lengths, high * lengths, lengths)

    @staticmethod
    def count(problem: Canonical) -> int:
        of_l1 = int(np.count_nonzero(problem.penalty_function.l1)) * problem.scores_per_row
        return of_l1 + (0 if problem.constraints is None else len(problem.constraints.targets))

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(
            self.A.toarray() if len(self.targets) else np.zeros(self.A.shape), self.targets, self.low, self.high
        )

    def at(self, theta: Array, prices: Array | None) -> Array:
        """The multipliers that go with a point and with the constraints' prices, as far as those tell."""
        is_l1 = np.isfinite(self.high - self.low)
        multipliers = np.zeros(len(self.targets))
        multipliers[is_l1] = -np.sign(self.A @ theta)[is_l1] * self.high[is_l1] + 0.0
        if prices is not None:
            multipliers[: len(prices)] = prices * self.lengths[: len(prices)]
        return np.asarray(np.clip(multipliers, self.low, self.high))

    def start(self, theta: Array, gradient: Array) -> Array:
        """Multipliers that fit a guess: at a bound where a piece is slack, else balancing the gradient."""
        pieces = self.pieces
        shortfall = pieces.targets - pieces.A @ theta
        bound = np.where(shortfall > 0, pieces.high, pieces.low)
        active = (np.abs(shortfall) <= ACTIVE * max(1.0, np.abs(theta).max())) | np.isinf(bound)
        multipliers = np.where(active, 0.0, bound)
        if active.any():
            multipliers[active] = np.linalg.lstsq(pieces.A[active].T, gradient - multipliers @ pieces.A)[0]
        return np.asarray(np.clip(multipliers, pieces.low, pieces.high))

    def candidate(self, theta: Array, alpha: Array, multipliers: Array) -> Candidate:
        w, b = self.problem.to_user(theta)
        if (given := self.problem.constraints) is None:
            return Candidate(w, b, alpha)
        prices = (multipliers / self.lengths)[: len(given.targets)] + 0.0
        prices[[ball.row for ball in given.balls]] = 0  # Their rows here are empty.
        return Candidate(*given.clip(w, b), alpha, prices)


@lru_cache(maxsize=16)
def _no_rows(width: int) -> sparse.csr_array:
    return sparse.csr_array((0, width))


def l1_bounds(problem: Canonical, alpha: Array) -> Array:
    """With no ridge the dual needs |vⱼ| ≤ l1ⱼ. Aiming just inside keeps that true when α is rounded."""
    l1 = problem.penalty_function.l1[:-1]
    if not l1.any():
        return l1
    rounding = rounding_of_pull(problem, alpha, l1)
    return np.asarray(l1 - np.minimum(l1 / 2, rounding) * (problem.penalty_function.ridge[:-1] == 0))


def rounding_of_pull(problem: Canonical, alpha: Array, sizes: Array) -> Array:
    """Per feature, more than the certificate will allow for the rounding of a pull of about these sizes."""
    roundings = 4 * problem.scores_per_row
    if problem.loss_function.is_likelihood:  # Its multipliers are rounded probabilities, which a repair moves again.
        roundings = 16 * (3 + problem.scores_per_row)
    norms = problem.design.norms[: len(sizes)] * problem.design.scale
    if problem.constraints is not None and problem.constraints.names_b:
        norms = problem.data.column_norms
    return np.asarray(
        roundings * EPS * (sizes + matrices.norm(problem.loss_function.dual_sizes(alpha, problem.cost)) * norms)
    )
