"""The nearest point of the cone that the rows span, in floats: the guess behind every question of existence.

Either the target is a non-negative combination of the rows, or the residual is a direction on which every row is
non-negative and the target is not (Farkas's lemma).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from convexclf.budget import Budget, factorisation_work
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.rows import EPS, Array, Matrix, matrices
from convexclf.solvers.working_set import grown

REACHED = 64 * EPS  # A residual this small, beside the terms that cancel in it, is zero.
SWAMPED = 1e11  # Terms this much larger than the target are rows that cancel each other, fitted to their rounding.
DAMPING = 1e-9  # The root of the ridge that keeps such rows out.
NESTING = 12
UNBLOCKED = 20  # Non-negative least squares takes one column at a time, so it gains nothing from BLAS.
MOST_ENTRIES = 3e7  # In the dense working set; a sparse design keeps only the columns that it uses.


@dataclass(frozen=True)
class Projection:
    """A guess: nothing about it has been checked."""

    rows: Array
    """Those of positive weight, the heaviest first."""
    residual: Array | None
    """None if the target was reached."""


def project(
    design: Design, target: Array, among: Array, budget: Budget, *, likely: Array | None = None, size: float = 0.0
) -> Projection:
    """Project the target on the cone of the rows `among`.

    A target longer than the design is wide gives every row a further entry of 1. `size` is that of the terms in the
    target, and `likely` are rows to try first. Rows that would help join a working set until none would. Over many
    rows that set is itself searched in the same way, so that few passes read them all.
    """
    batch = 2 * design.width + 100
    is_nested = len(among) > NESTING**2 * batch
    batch *= NESTING if is_nested else 1
    evenly_spaced = among[np.linspace(0, len(among) - 1, min(len(among), batch)).astype(int)]
    chosen = evenly_spaced if likely is None else likely[:batch]
    best = np.inf

    def solve(chosen: Array) -> Projection:
        budget.spend(2 * design.entries)
        if is_nested:
            return project(design.on(chosen), target, np.arange(len(chosen)), budget, size=size)
        return _on_all_rows(design.on(chosen).matrix(), target, size, budget)

    def helpful(projection: Projection, chosen: Array) -> Array:
        if (residual := projection.residual) is None:
            return chosen[:0]
        gains = -(design.times(residual[: design.width]) + residual[design.width :].sum())[among]
        gains[np.isin(among, chosen)] = -np.inf
        places = np.flatnonzero(gains > REACHED * np.linalg.norm(residual) * np.sqrt(design.width))
        if len(places) > (0 if is_nested else batch):  # A large set also takes rows that are only about to help.
            places = np.argpartition(-gains, batch)[:batch]
        return np.asarray(among[places[gains[places] > -np.inf]])

    def in_use(projection: Projection, chosen: Array) -> Array:
        """Without progress, all stay."""
        nonlocal best
        length = float(np.linalg.norm(np.asarray(projection.residual)))
        has_progressed = length < best * (1 - 1e-9)
        best = min(best, length)
        return chosen[projection.rows] if has_progressed and not is_nested else chosen

    projection, chosen = grown(chosen, solve, helpful, in_use)
    return Projection(chosen[projection.rows], projection.residual)


def heaviest_first(weights: Array) -> Array:
    """The places of the positive weights."""
    used = np.flatnonzero(weights > 0)
    return np.asarray(used[np.argsort(-weights[used], kind="stable")])


def _on_all_rows(A: Matrix, target: Array, size: float, budget: Budget) -> Projection:
    A = matrices.with_ones(A) if len(target) > A.shape[1] else A
    columns = np.arange(A.shape[1]) if isinstance(A, np.ndarray) else np.unique(A.indices)
    if len(columns) * A.shape[0] > MOST_ENTRIES:
        raise Stuck("there are too many rows and features to test whether an optimum exists")
    budget.spend(UNBLOCKED * factorisation_work(A.shape[0], len(columns)))
    dense = matrices.dense(A[:, columns])
    weights, residual = _least_squares(dense, target, columns)
    terms = size + np.linalg.norm(target) + np.linalg.norm(weights @ abs(A))
    if terms > SWAMPED * (size + np.linalg.norm(target)):
        budget.spend(UNBLOCKED * factorisation_work(A.shape[0], A.shape[0] + len(columns)))
        weights, residual = _least_squares(dense, target, columns, DAMPING)
        terms = size + np.linalg.norm(target) + np.linalg.norm(weights @ abs(A))
    return Projection(heaviest_first(weights), None if np.linalg.norm(residual) <= REACHED * terms else residual)


def _least_squares(A: Array, target: Array, columns: Array, damping: float = 0.0) -> tuple[Array, Array]:
    residual = -target
    weights = np.zeros(len(A))
    if A.size:
        ridge = np.diag(damping * np.linalg.norm(A, axis=1)) if damping else np.zeros((0, len(A)))
        wanted = np.append(target[columns], np.zeros(len(ridge)))
        try:
            weights = optimize.nnls(np.vstack([A.T, ridge]), wanted, maxiter=50 * len(A) + 100)[0]
        except RuntimeError as error:
            raise Stuck("the test of whether an optimum exists did not converge") from error
    if weights.any():
        # The residual is orthogonal to the rows in use. Projecting twice keeps that true however large their weights.
        in_use = A[weights > 0].T
        span = linalg.orth(in_use, 1 / SWAMPED) if damping else np.linalg.qr(in_use)[0]
        for _ in range(2):
            residual[columns] -= span @ (span.T @ residual[columns])
    return weights, residual
