"""The multipliers that can differ between dual optima of a hinge. Any two optima differ by a δ on them with Aᵀδ = 0.

They belong to the rows on the margin, or with more classes to the pairs on it. Where a row's pairs share one slack,
they are the pairs that tie for its greatest shortfall. Its own class then counts as a pair of shortfall zero, whose
multiplier is what the others leave of the cap, and one more column of A keeps their sum as it is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.problems.canonical import Canonical
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row


@dataclass(frozen=True, eq=False)
class TiedMultipliers:
    places: Array
    """In ``alpha.ravel()``."""
    A: sparse.csr_array
    values: Array
    caps: Array

    @classmethod
    def of(cls, problem: Problem, alpha: Array, is_tied: Array) -> TiedMultipliers:
        loss = problem.loss_function
        places = np.flatnonzero(is_tied)
        A = problem.operator.sparse_rows(places)
        if not isinstance(loss, PairLoss):
            return cls(places, A, alpha[places], problem.caps[places])

        rows = places // problem.scores_per_row
        if not loss.shares_slack:
            return cls(places, A, alpha.ravel()[places], problem.caps[rows])
        distinct, columns = np.unique(rows, return_inverse=True)
        in_sums = sparse.eye_array(len(distinct), format="csr")[columns]
        values = with_remainder(problem, loss, alpha).ravel()[places]
        return cls(places, sparse.hstack([A, in_sums], format="csr"), values, np.full(len(rows), np.inf))


def with_remainder(problem: Canonical, loss: PairLoss, alpha: Array) -> Array:
    """Multipliers that share a cap, with what they leave of it in the place of the row's own class."""
    remainder = problem.cost - alpha.sum(axis=1)
    remainder[remainder <= 4 * alpha.shape[1] * np.spacing(problem.cost)] = 0
    return np.where(loss.is_own(alpha), remainder[:, None], alpha)


def distances_from_tie(problem: Problem, margins: Array) -> Array:
    """Per multiplier, how far its margin is from where the multiplier is free to move. Infinite where there is none."""
    loss = problem.loss_function
    shortfalls = loss.shortfalls(margins)
    return np.where(per_row(problem.cost > 0, margins), loss.distances_from_kink(shortfalls), np.inf)
