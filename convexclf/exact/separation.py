"""Whether a finite MLE exists, and if not, the direction in which the likelihood rises forever.

The MLE exists unless some direction has A·θ ≥ 0 and not all zero (Albert and Anderson). The rows that are zero on
every such direction *overlap*; all the others are positive on one direction at once.
"""

import numpy as np
from scipy import sparse

from convexclf.data import rows
from convexclf.data.rows import Array, Matrix
from convexclf.errors import SeparationError, listed
from convexclf.exact import rank
from convexclf.exact.attempt import Deadline
from convexclf.exact.design import Design
from convexclf.exact.rays import Rays
from convexclf.problems.problem import Problem


def check_separation(problem: Problem, design: Design, hint: Array | None, deadline: Deadline) -> None:
    """Raise `SeparationError` if no finite MLE exists. `hint` is a θ from a fit that may have been diverging."""
    used = np.flatnonzero(problem.sample_weight)
    system, owners = _comparisons(problem, design, used)
    among = np.flatnonzero(owners >= 0) if system is design else np.arange(system.n)
    if hint is not None and hint.ndim == 2:
        hint = (hint[:, 1:] - hint[:, :1]).T.ravel()
    rays = Rays(system, among, deadline)
    direction, separable, overlap_span = rays.widest(hint)
    if not (separable & (owners >= 0)).any():
        return
    rays.confirm(direction)
    perfect = np.setdiff1d(owners[separable & (owners >= 0)], owners[~separable])
    signs, is_open, unsettled = rays.signs(_functions(problem, design), direction, separable, overlap_span)
    if problem.is_binary:
        theta = direction
    else:
        theta = np.column_stack([np.zeros(design.width), direction.reshape(-1, design.width).T])
        signs, is_open = (
            np.vstack([np.zeros_like(v[: problem.shape[1]]), v.reshape(-1, problem.shape[1])]) for v in (signs, is_open)
        )
    in_user_units = problem.join(*design.to_user(theta))
    raise _error(problem, in_user_units / np.abs(in_user_units).max(), perfect, len(used), signs, is_open, unsettled)


def _comparisons(problem: Problem, design: Design, used: Array) -> tuple[Design, Array]:
    """The rows that a direction must keep non-negative, and the user's row for each (−1 for none)."""
    if problem.is_binary and problem.constraints is None:
        return design, np.where(problem.sample_weight > 0, np.arange(design.n), -1)
    A = sparse.csr_array(design.on(used).matrix())
    if (given := problem.constraints) is not None:
        G = design.rows_on_w(given.inequalities()[0])
        G /= np.maximum(np.linalg.norm(G, axis=1, keepdims=True), 1e-300)
        return Design.of_matrix(sparse.vstack([A, G], format="csr")), np.append(used, np.full(len(G), -1))
    # For softmax, the true class's score must beat each other class's. The first class is fixed at zero.
    codes, count = problem.data.codes[used], len(problem.classes)
    row, rival = np.nonzero(codes[:, None] != np.arange(count))
    by_class = [rows.rescale(A[row], (codes[row] == k) * 1.0 - (rival == k)) for k in range(1, count)]
    pairs = sparse.hstack(by_class, format="csr")
    pairs.eliminate_zeros()
    return Design.of_matrix(pairs), used[row]


def _functions(problem: Problem, design: Design) -> Matrix:
    return sparse.block_diag(
        [rank.coefficients(design)] * (1 if problem.is_binary else problem.shape[0] - 1), format="csr"
    )


def _error(
    problem: Problem, direction: Array, perfect: Array, n: int, signs: Array, is_open: Array, unsettled: int
) -> SeparationError:
    names = problem.coefficient_names("the intercept")
    kind = "complete" if len(perfect) == n else "quasi"
    which = (
        "every row" if kind == "complete" else f"{len(perfect):,} of {n:,} rows ({listed(perfect, 5)}, counting from 0)"
    )
    found = f"a direction predicts {which} perfectly" if len(perfect) else "some classes can be told apart perfectly"
    facts = [f"no finite MLE exists: {found} ({'complete' if kind == 'complete' else 'quasi-complete'} separation)"]
    if signs.any():
        runs = (f"{names[j]} → {'+' if signs.flat[j] > 0 else '−'}∞" for j in np.flatnonzero(signs))
        facts.append(f"Infinite: {listed(runs)}")
    if is_open.any():
        facts.append(f"Undetermined (either sign): {listed((names[j] for j in np.flatnonzero(is_open)), 5)}")
    if unsettled:
        facts.append(f"The signs of {unsettled:,} more coefficients were not examined")
    return SeparationError(
        ". ".join([*facts, "Add a penalty (C=1, -C 1), or drop the columns that give the answer away"]),
        kind=kind,
        direction=direction,
        infinite=signs[..., :-1],
        infinite_intercept=int(signs[-1]) if problem.is_binary else signs[:, -1],
        undetermined=np.flatnonzero(np.atleast_2d(is_open)[:, :-1].any(axis=0)),
        rows=perfect,
        unexamined=unsettled,
    )
