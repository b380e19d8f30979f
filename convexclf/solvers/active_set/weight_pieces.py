"""The constraints on w and the terms of an L1 penalty, as pieces for the active-set method."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.certify.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array
from convexclf.solvers.active_set.kkt import Pieces

ACTIVE = 1e-6  # A guess's constraint is taken as active when it is this near, in scaled units.
MOST_PIVOTED_FEATURES = 350  # From here, pivots over a piece for every feature are too expensive.


@dataclass(frozen=True)
class WeightPieces:
    """The constraints' pieces, then one for each |wⱼ| that is penalised."""

    problem: Problem
    design: Design
    pieces: Pieces
    lengths: Array
    """What each row was divided by to be of unit length."""

    @classmethod
    def of(cls, problem: Problem, design: Design, alpha: Array) -> WeightPieces:
        pieces = Pieces(np.zeros((0, design.width)), np.zeros(0), np.zeros(0), np.zeros(0))
        if (given := problem.constraints) is not None:
            pieces += Pieces(design.rows_on_w(given.matrix), given.targets, given.low, given.high)
        penalty = problem.penalty_function
        if len(columns := np.flatnonzero(penalty.l1)):
            # With no ridge the dual needs |vⱼ| ≤ l1ⱼ. Aiming just inside keeps that true when α is rounded.
            l1 = penalty.l1[columns]
            rounding = 4 * EPS * (l1 + np.linalg.norm(alpha) * problem.data.column_norms[columns])
            bound = l1 - np.minimum(l1 / 2, rounding) * (penalty.ridge[columns] == 0)
            units = sparse.eye_array(problem.rows.d, format="csr")[columns]
            pieces += Pieces(design.rows_on_w(units), np.zeros(len(columns)), -bound, bound)
        lengths = np.abs(pieces.A).max(axis=1)
        lengths[lengths == 0] = 1
        unit = Pieces(
            pieces.A / lengths[:, None], pieces.targets / lengths, pieces.low * lengths, pieces.high * lengths
        )
        return cls(problem, design, unit, lengths)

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
        w, b = self.design.to_user(theta)
        if (given := self.problem.constraints) is None:
            return Candidate(w, b, alpha)
        return Candidate(given.clip(w), b, alpha, (multipliers / self.lengths)[: len(given.targets)] + 0.0)
