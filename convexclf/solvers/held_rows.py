"""A hard row as one more constraint on w and b, and the way back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.constraints import Constraints
from convexclf.rows import Array, matrices


def held(problem: Canonical, rows: Array) -> dict[str, Any]:
    """The changes that leave the problem with no hard rows, and with mᵢ ≥ 1 on these among its constraints."""
    if not len(rows):
        return {"hard_rows": None}
    on_b = np.full(len(rows), float(problem.has_intercept))
    margins = matrices.rescale(matrices.with_column(problem.rows.take(rows), on_b), problem.signs[rows])
    constraints = Constraints.at_least(sparse.csr_array(margins), np.ones(len(rows)), after=problem.constraints)
    return {"hard_rows": None, "constraints": constraints}


def released(candidate: Candidate, rows: Array) -> Candidate:
    """The prices of those constraints are the rows' multipliers."""
    if candidate.prices is None or candidate.alpha is None:
        return candidate
    prices, of_rows = np.split(candidate.prices, [len(candidate.prices) - len(rows)])
    alpha = candidate.alpha + np.bincount(rows, of_rows, len(candidate.alpha))
    return replace(candidate, alpha=alpha, prices=prices if len(prices) else None)
