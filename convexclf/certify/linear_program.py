"""A linear program whose answer is checked from both sides, since its solver's status is no evidence.

For any g, the reduced costs r = c − Ag give c·δ = r·δ ≥ Σ min(rᵢ·lowᵢ, rᵢ·highᵢ) on every δ in the box with Aᵀδ = 0.
"""

import numpy as np
from scipy import optimize, sparse

from convexclf.budget import Budget
from convexclf.rows import Array, Matrix

ACCURACY = 1e-9  # The share of its terms to which each equation must hold, and the two sides agree.
SOLVER_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
SIMPLEX_WORK = 10  # Per entry and iteration.


def limits(A: sparse.csr_array, budget: Budget) -> dict[str, float | None]:
    """SciPy's options for a program with this sparse matrix."""
    return {"maxiter": 1 + int(budget.left / (SIMPLEX_WORK * A.nnz + 1e4)), "time_limit": budget.seconds_left}


def least(c: Array, A: Matrix, low: Array, high: Array, budget: Budget) -> float:
    """The least c·δ with Aᵀδ = 0 and low ≤ δ ≤ high, in a box that holds zero. NaN if it could not be shown."""
    options = SOLVER_TOLERANCES | limits(A, budget)
    answer = optimize.linprog(
        c, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=np.column_stack([low, high]), options=options
    )
    if answer.status == 0:
        return checked_value(c, A, low, high, answer.x, answer.eqlin.marginals)
    if np.isfinite([low, high]).all():
        return np.nan
    along_a_ray = least(c, A, -1.0 * np.isinf(low), 1.0 * np.isinf(high), budget)
    return -np.inf if along_a_ray < -ACCURACY else np.nan


def checked_value(c: Array, A: Matrix, low: Array, high: Array, delta: Array, g: Array) -> float:
    """c·δ if δ is feasible and g shows that nothing is lower; else NaN."""
    delta = np.clip(delta, low, high)
    is_feasible = np.abs(A.T @ delta).max() <= ACCURACY * max(1.0, (abs(A).T @ np.abs(delta)).max())
    reduced = c - A @ g
    is_zero = np.abs(reduced) <= ACCURACY * np.abs(c).max()
    bound = reduced[~is_zero] @ np.where(reduced > 0, low, high)[~is_zero]
    value = float(c @ delta)
    return value if is_feasible and value - bound <= ACCURACY * (1 + abs(value)) else np.nan
