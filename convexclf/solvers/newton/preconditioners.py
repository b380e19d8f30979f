"""Approximate inverses of a Hessian with many classes. A dearer one is built once the iterations have cost as much."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from convexclf import memory
from convexclf.budget import BLAS_SPEEDUP, factorisation_work
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives, RowHessians
from convexclf.rows import Array
from convexclf.solvers.equations import Solver, factor, jacobi

ROWS_PER_UNKNOWN = 15
WIDEST_KRONECKER = 2500
LARGEST_THINNED = 10_000  # Unknowns, in 800 MB.
SCORE_WORK = 0.35  # Per entry of X and class, in one iteration. BLAS takes the classes together.


@dataclass
class Ladder:
    """First the diagonal, then `kronecker`, then `thinned`, which is kept until it has cost its price again."""

    design: Design
    loss: Derivatives
    cost: Array
    last: int = 0
    """The iterations of the last step."""
    since_built: int = 0
    has_left_diagonal: bool = False
    kept: Solver | None = None

    def at(self, margins: Array, by_row: RowHessians) -> Solver:
        design = self.design
        classes = margins.shape[1]
        unknowns = design.width * classes
        iteration = SCORE_WORK * design.entries * classes
        spent = self.last if self.kept is None else self.since_built
        if unknowns <= LARGEST_THINNED and 2 * spent * iteration > _work(design, unknowns):
            self.kept = None
            self.since_built = 0
            if memory.fits(8 * unknowns**2):
                self.kept = thinned(design, by_row, self.cost)
        if self.kept is not None:
            return self.kept
        self.has_left_diagonal |= self.last * iteration > _work(design, design.width) / 2
        if self.has_left_diagonal and design.width <= WIDEST_KRONECKER:
            return kronecker(design, by_row, self.cost)
        return jacobi(design, self.loss, self.cost, margins)

    def count(self, iterations: int) -> None:
        self.last = iterations
        self.since_built += iterations


def _work(design: Design, unknowns: int) -> float:
    """Of summing and factoring a matrix of this size."""
    per_row = design.entries / design.n
    per_term = per_row**2 * (2 if design.rows.is_sparse else 1 / BLAS_SPEEDUP)
    terms = min(ROWS_PER_UNKNOWN * unknowns, design.n * unknowns / design.width)
    return terms * per_term + factorisation_work(unknowns, unknowns) / 4 + 20 * unknowns**2


def kronecker(design: Design, by_row: RowHessians, cost: Array) -> Solver:
    """H ≈ (the columns' curvature) ⊗ (the classes' curvature) + the ridge.

    That is exact where every row's Hessian has one shape, as at the start, and it removes the columns' correlation.
    """
    a, q = by_row.in_two_parts()
    assert q is not None
    traces = cost * by_row.diagonal().sum(axis=1)
    total = traces.sum() or 1.0
    of_classes = (np.diag(cost @ a) - q.T @ (cost[:, None] * q)) / total
    shares, directions = (part[..., 1:] for part in np.linalg.eigh(of_classes))  # The first is what all classes share.
    gram = design.gram(_drawn(traces, total / (ROWS_PER_UNKNOWN * design.width), np.random.default_rng(0)))
    inverses = [factor(max(share, 0) * gram + np.diag(design.ridge)) for share in shares]

    def solve(gradient: Array) -> Array:
        parts = [inverse(own) for inverse, own in zip(inverses, (gradient @ directions).T, strict=True)]
        return np.asarray(np.transpose(parts) @ directions.T)

    return solve


def thinned(design: Design, by_row: RowHessians, cost: Array) -> Solver:
    """The Hessian from a sample of its terms. Most rows are in doubt between only two or three classes."""
    classes = by_row.values.shape[1]
    unit = float(cost @ by_row.diagonal().sum(axis=1)) / 2 / (ROWS_PER_UNKNOWN * design.width * classes)
    terms = _Sampled(by_row.values, by_row, cost, unit)
    H = hessian.with_ridge(design, hessian.of_losses(design, terms, np.ones(design.n), classes))
    return factor(H, overwrite=True)


@dataclass(frozen=True)
class _Sampled(RowHessians):
    whole: RowHessians
    cost: Array
    unit: float

    def rank_one_terms(self) -> Iterator[tuple[Array, Array]]:
        random = np.random.default_rng(0)
        for weights, direction in self.whole.rank_one_terms():
            yield _drawn(self.cost * weights, self.unit, random), direction


def _drawn(weights: Array, unit: float, random: np.random.Generator) -> Array:
    """Each weight below the unit becomes either that or zero, so that its mean stays as it is."""
    return np.where(weights >= unit * random.random(len(weights)), np.maximum(weights, unit), 0.0)
