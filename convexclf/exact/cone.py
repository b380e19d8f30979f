"""The nearest point of the cone that the rows span: the one computation behind every question of existence.

Either the target is a non-negative combination of the rows, or the residual is a direction on which every row is
non-negative and the target is not (Farkas's lemma).
"""

import numpy as np
from scipy import optimize, sparse

from convexclf.data import rows
from convexclf.data.rows import Array
from convexclf.exact.attempt import Deadline, Stuck
from convexclf.exact.design import Design
from convexclf.problems.losses import EPS

REACHED = 64 * EPS  # A residual this small, beside the terms that cancel in it, is zero.
MOST_ENTRIES = 3e7  # In the dense working set; a sparse design keeps only the columns that it uses.


def project(
    design: Design, target: Array, among: Array, deadline: Deadline, *, start: Array | None = None, size: float = 0.0
) -> tuple[Array, Array, Array | None]:
    """The rows used, their weights, and the residual, which is None if the target was reached.

    A target longer than the design is wide gives every row a further entry of 1. `size` is that of the terms in the
    target. Non-negative least squares runs on a working set, and rows that would help join it until none would.
    """
    lifted, batch = len(target) > design.width, 2 * design.width + 100
    if start is None:
        start = among[np.linspace(0, len(among) - 1, min(len(among), batch)).astype(int)]
    chosen, best = start, np.inf
    while True:
        deadline.check()
        A = design.on(chosen).matrix()
        A = rows.with_ones(A) if lifted else A
        columns = np.unique(A.indices) if sparse.issparse(A) else np.arange(A.shape[1])
        if len(columns) * len(chosen) > MOST_ENTRIES:
            raise Stuck("too many rows and features to test for existence")
        weights, residual = _least_squares(rows.dense(A[:, columns]), target, columns)
        used, length = np.flatnonzero(weights), float(np.linalg.norm(residual))
        if length <= REACHED * (size + np.linalg.norm(target) + np.linalg.norm(weights @ abs(A))):
            return chosen[used], weights[used], None
        gains = -(design.margins(residual[: design.width]) + (residual[-1] if lifted else 0))[among]
        helpful = np.flatnonzero(gains > REACHED * length * np.sqrt(design.width))
        helpful = helpful[~np.isin(among[helpful], chosen)]
        if not len(helpful):
            return chosen[used], weights[used], residual
        kept = chosen[used] if length < best * (1 - 1e-9) else chosen  # Without progress, drop nothing.
        chosen, best = np.append(kept, among[helpful[np.argsort(-gains[helpful])[:batch]]]), min(best, length)


def _least_squares(A: Array, target: Array, columns: Array) -> tuple[Array, Array]:
    residual, weights = -target, np.zeros(len(A))
    if A.size:
        try:
            weights = optimize.nnls(A.T, target[columns], maxiter=50 * len(A) + 100)[0]
        except RuntimeError as error:
            raise Stuck("the test for existence did not settle") from error
    if weights.any():
        # The residual is orthogonal to the rows in use. Projecting twice keeps that true however large their weights.
        span = np.linalg.qr(A[weights > 0].T)[0]
        for _ in range(2):
            residual[columns] -= span @ (span.T @ residual[columns])
    return weights, residual
