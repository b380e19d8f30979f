"""The fewest constraints that conflict, by implicit hitting sets.

Any point breaks some constraint of every conflicting set. So a smallest set that shares a member with what each of some
points breaks is no larger than the smallest conflict. If it conflicts, it is one. If not, it gives one more point.
"""

import numpy as np
from scipy import optimize, sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program
from convexclf.errors import Stuck
from convexclf.rows import Array

BROKEN = 1e-8
ROUND_WORK = 2e7
WORK_PER_ENTRY = 3e3


def fewest_in_conflict(A: sparse.csr_array, owners: Array, known: Array, budget: Budget) -> Array:
    """Among rows (a, t) for a·θ ≥ t. Each belongs to a constraint in `owners`, or to −1 if it always holds.

    Raises `Stuck` if none are found that are fewer than the `known` conflict.
    """
    names = np.unique(owners[owners >= 0])
    broken_sets: list[Array] = []
    chosen = names[:0]
    while len(chosen) < np.count_nonzero(known >= 0):
        budget.spend(ROUND_WORK + WORK_PER_ENTRY * (A.nnz + len(broken_sets) * len(names)))
        is_broken = _least_broken(A, np.isin(owners, [-1, *chosen]), budget)
        if is_broken is None:
            return chosen
        if not is_broken.any():
            break
        broken_sets.append(np.isin(names, owners[is_broken]))
        hits = optimize.LinearConstraint(1.0 * np.array(broken_sets), lb=1)
        ones = np.ones(len(names))
        if (found := optimize.milp(ones, integrality=ones, bounds=(0, 1), constraints=hits).x) is None:
            break
        chosen = names[found > 0.5]
    raise Stuck("no smaller conflict was found")


def _least_broken(A: sparse.csr_array, is_kept: Array, budget: Budget) -> Array | None:
    """The rows that a point breaks which meets the kept ones, and the others as nearly as it can. None if none does."""
    count, width = A.shape
    others = np.flatnonzero(~is_kept)
    with_slack = sparse.hstack([A[:, :-1], sparse.eye_array(count, format="csr")[:, others]], format="csr")
    answer = optimize.linprog(
        np.append(np.zeros(width - 1), np.ones(len(others))),
        A_ub=-with_slack,
        b_ub=-A[:, [-1]].toarray().ravel(),
        bounds=[(None, None)] * (width - 1) + [(0, None)] * len(others),
        options=linear_program.limits(with_slack, budget),
    )
    return None if answer.x is None else np.isin(np.arange(count), others[answer.x[width - 1 :] > BROKEN])
