"""Where an exact solve starts: at a vertex of the dual optima, which has few multipliers strictly inside their bounds.

A vertex is fixed by the data alone, so its fractions are as short as the data allows.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program
from convexclf.certify.exact.ratios import ZERO
from convexclf.data.given import as_fractions
from convexclf.rows import Array
from convexclf.solvers.active_set import kkt

NEAR = 1e-7  # Rows this near the margin take part in the repair from the start.
AT_BOUND = 1e-12  # A multiplier this near a bound starts at it.
FEW_TIED = 24  # Among so few rows, several vertices are tried.
TRIED = 8


def near_and_capped(alpha: Array, caps: Array, distance: Array, nearest: float) -> tuple[Array, Array]:
    """The rows that may be on the margin, with the `nearest` to pin b; and those others that are at their cap."""
    is_capped = (alpha >= caps * (1 - AT_BOUND)) & (alpha > 0)
    is_free = ~is_capped & (alpha > AT_BOUND * alpha.max())
    is_near = is_free | (distance <= max(NEAR, nearest))
    return np.flatnonzero(is_near), np.flatnonzero(is_capped & ~is_near)


def vertices(
    A: Array, alpha: Array, caps: Array, exact_caps: Array, distance: Array, budget: Budget
) -> Iterator[tuple[Array, Array]]:
    """Multipliers as fractions, all at a bound but for those of a basis, and that basis."""
    is_tied = distance <= NEAR
    has_choice = len(kkt.independent_rows(A[is_tied], np.ones(len(A))[is_tied])) < np.count_nonzero(is_tied)
    random = np.random.default_rng(0)
    seen = set()
    for _ in range(TRIED if has_choice and len(alpha) <= FEW_TIED else 1):
        moved = _cheapest(A, alpha, caps, is_tied, random.exponential(size=len(alpha)), budget) if has_choice else alpha
        room = np.minimum(moved, caps - moved)
        basis = np.array(kkt.independent_rows(A, np.where(room > AT_BOUND * alpha.max(), room, 0)), int)
        values = np.where(2 * moved > caps, exact_caps, ZERO)
        if (state := (frozenset(basis.tolist()), tuple(2 * moved > caps))) not in seen:
            seen.add(state)
            values[basis] = np.minimum(as_fractions(moved[basis]), exact_caps[basis])
            yield values, basis


def digits(fractions: Array) -> int:
    """How long they are to write, in bits."""
    return sum(value.numerator.bit_length() + value.denominator.bit_length() for value in fractions)


def _cheapest(A: Array, alpha: Array, caps: Array, is_tied: Array, costs: Array, budget: Budget) -> Array:
    """The optimum of least cost, which the simplex method finds at a vertex."""
    unit = alpha.max() or 1.0
    equations = sparse.csr_array(A.T)
    box = np.where(is_tied[:, None], np.column_stack([-alpha, caps - alpha]) / unit, 0.0)
    options = linear_program.SOLVER_TOLERANCES | linear_program.limits(equations, budget)
    zeros = np.zeros(A.shape[1])
    found = optimize.linprog(costs, A_eq=equations, b_eq=zeros, bounds=box, method="highs-ds", options=options)
    return alpha if found.x is None else np.clip(alpha + unit * found.x, 0, caps)
