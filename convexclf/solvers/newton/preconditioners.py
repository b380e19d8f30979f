"""Approximate inverses of a Hessian, for conjugate gradients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convexclf import memory
from convexclf.budget import BLAS_SPEEDUP, factorisation_work
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.problems.losses.base import RowHessians
from convexclf.rows import Array, matrices
from convexclf.rows.matrices import namespace
from convexclf.solvers.equations import Solver, factor
from convexclf.solvers.newton.objective import Hessian
from convexclf.solvers.newton.rounded import OfPieces

MOST_ROWS = 3000
MOST_PIECES = 200
LEAST_DIAGONAL = 1e-12
STEADY = 0.1  # From this decrement on, the Hessian hardly changes.
DIAGONAL, KRONECKER, BY_CLASS, THINNED = range(4)
ROWS_PER_CLASS = 10  # For each column.
BY_CLASS_WORK = 0.14  # Of a class's block beside the Kronecker factor, over the steps that it serves.
LEAST_SHARE = 1e-14
FEWEST_ITERATIONS = 2  # That a step is expected to take.
ROWS_PER_UNKNOWN = 15
WIDEST_KRONECKER = 2500
LARGEST_THINNED = 10_000  # Unknowns, in 800 MB.
SCORE_WORK = 0.35  # Per entry of X and class, in one iteration. BLAS takes the classes together.


def diagonal(H: Hessian, is_low_rank: bool) -> Solver:
    """The rows on a hinge's kink add a matrix of low rank to a ridge, which scaling by their diagonal would spoil."""
    xp = namespace(H.ridge)
    entries = H.diagonal_of_rest() + xp.where((H.design.ridge > 0) & is_low_rank, 0.0, H.diagonal_of_rows())
    entries = xp.where(entries > 0, entries, 1.0)
    return lambda gradient: gradient / entries


def work_by_rows(design: Design) -> float:
    if design.classes or not (design.rows.is_local and 0 < design.n <= MOST_ROWS):
        return np.inf
    per_pair = 30 if design.rows.is_sparse else design.width / BLAS_SPEEDUP
    return 2 * design.n**2 * per_pair + factorisation_work(design.n, design.n) * 2 / 3 + 20 * design.entries


def by_rows(H: Hessian) -> Solver:
    """The rows' Hessian plus the diagonal of the rest, by Woodbury's identity on a matrix with a line per row."""
    rest = H.diagonal_of_rest()
    roots = np.sqrt(np.maximum(rest, LEAST_DIAGONAL * np.median(rest)))
    B = matrices.rescale(H.design.matrix(), np.sqrt(H.weights * H.by_row.values), 1 / roots)
    inner = factor(matrices.dense(B @ B.T) + np.eye(B.shape[0]), overwrite=True)

    def solve(vector: Array) -> Array:
        scaled = vector / roots
        return np.asarray((scaled - B.T @ inner(B @ scaled)) / roots)

    return solve


def has_few_others(H: Hessian) -> bool:
    """Whether it has no other terms, or only a few constraints on weights that all have a ridge."""
    match H.others:
        case [OfPieces() as pieces]:
            return len(pieces.c) <= MOST_PIECES and bool(H.design.ridge[: -H.design.scores_per_row].all())
    return not H.others


def beside_others(H: Hessian, without_them: Solver) -> Solver:
    """For many classes and those constraints, by Woodbury's identity. Only the ridge resists what classes share."""
    (pieces,) = H.others
    assert isinstance(pieces, OfPieces)
    design = replace(H.design, sums_to_zero=True)

    def of_rest(gradient: Array) -> Array:
        unshared = design.without_shared_part(gradient)
        return np.asarray(design.without_shared_part(without_them(unshared)) + (gradient - unshared) / H.ridge)

    if not len(pieces.c):
        return of_rest
    moves = np.array([of_rest(line) for line in pieces.B.toarray()])
    inner = factor(pieces.B @ moves.T + np.diag(1 / pieces.c))
    return lambda gradient: of_rest(gradient) - inner(moves @ gradient) @ moves


@dataclass
class Ladder:
    """For many classes: the diagonal, `kronecker`, `by_class` and `thinned`, each once iterations have cost as much."""

    last: int = 0
    """The iterations of the last step."""
    since_built: int = 0
    rung: int = DIAGONAL
    kept: Solver | None = None

    def at(self, H: Hessian, share: float, in_float32: Array | None) -> Solver:
        """The last decrement was this `share` of the objective."""
        design = H.design
        iteration = SCORE_WORK * design.entries * design.scores_per_row
        spent = self.since_built if self.rung == THINNED else self.last
        if design.size <= LARGEST_THINNED and 2 * spent * iteration > _work(design, design.size):
            self.kept = None
            self.since_built = 0
            if memory.fits(8 * design.size**2):
                self.rung = THINNED
                self.kept = thinned(design, H.by_row, H.weights)
            elif self.rung == THINNED:
                self.rung = DIAGONAL
        if self.rung == THINNED and self.kept is not None:
            return self.kept
        of_one = _work(design, design.width)
        rung = DIAGONAL
        if design.width <= WIDEST_KRONECKER and max(self.last, FEWEST_ITERATIONS) * iteration > of_one / 2:
            rung = KRONECKER
            is_affordable = in_float32 is not None and memory.fits(8 * design.size * design.width)
            if is_affordable and self.last * iteration > design.scores_per_row * of_one * BY_CLASS_WORK:
                rung = BY_CLASS
        if self.kept is None or rung > self.rung or share > STEADY or self.rung == DIAGONAL:
            self.rung = max(rung, self.rung)
            if self.rung == BY_CLASS and in_float32 is not None:
                self.kept = by_class(in_float32, H)
            else:
                self.kept = kronecker(design, H.by_row, H.weights) if self.rung else diagonal(H, False)
        return self.kept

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
    """From a sample of the rows."""

    def gram(weights: Array) -> Array:
        unit = (weights.sum() or 1.0) / (ROWS_PER_UNKNOWN * design.width)
        return design.gram(_drawn(weights, unit, np.random.default_rng(0)))

    return kronecker_from(gram, by_row, cost, design.ridge)


def kronecker_from(gram: Callable[[Any], Any], by_row: RowHessians, cost: Any, ridge: Any) -> Solver:
    """H ≈ (the columns' curvature) ⊗ (the classes' curvature) + the ridge, on any device.

    That is exact where every row's Hessian has one shape, as at the start, and it removes the columns' correlation. One
    basis makes both the Gram matrix and the ridge diagonal, so all the classes share two decompositions.
    """
    xp = namespace(cost)
    a, q = by_row.in_two_parts()
    if q is None:
        traces = cost * a
        shares = xp.ones_like(cost[:1])
        directions = shares[:, None]
    else:
        of_classes = _diagonal_matrix(cost @ a) - q.T @ (cost[:, None] * q)
        traces = cost * xp.clip(xp.sum(a - q * q, axis=1), min=0.0)
        shares, directions = xp.linalg.eigh(of_classes / (float(xp.sum(traces)) or 1.0))
        shares = xp.clip(shares[1:], min=LEAST_SHARE)  # The first is what all classes share.
        directions = directions[:, 1:]
    G = gram(traces) * xp.mean(shares)
    typical = G + _diagonal_matrix(ridge[:: directions.shape[0]])
    roots = xp.sqrt(xp.clip(xp.linalg.diagonal(typical), min=1e-300))
    values, vectors = xp.linalg.eigh(typical / roots / roots[:, None])
    whitening = vectors / xp.sqrt(xp.clip(values, min=LEAST_DIAGONAL)) / roots[:, None]
    of_rows, turn = xp.linalg.eigh(whitening.T @ G @ whitening)
    of_rows = xp.clip(of_rows, 0.0, 1.0)[:, None]
    basis = whitening @ turn
    curvatures = 1 - of_rows + of_rows * shares / xp.mean(shares)

    def solve(gradient: Any) -> Any:
        parts = basis.T @ xp.reshape(gradient, (-1, directions.shape[0])) @ directions
        return xp.reshape(basis @ (parts / curvatures) @ directions.T, (-1,))

    return solve


def _diagonal_matrix(values: Any) -> Any:
    return values * namespace(values).eye(values.shape[0], dtype=values.dtype, device=values.device)


def by_class(A: Array, H: Hessian) -> Solver:
    """Each class's own block, from a sample of the rows of A that are in doubt about it."""
    classes = H.design.scores_per_row
    random = np.random.default_rng(0)
    inverses = []
    for curvatures in np.ascontiguousarray((H.weights[:, None] * H.by_row.diagonal()).T):
        unit = curvatures.sum() / (ROWS_PER_CLASS * A.shape[1]) or 1.0
        weights = _drawn(curvatures, unit, random)
        rooted = A[used := np.flatnonzero(weights)]
        rooted *= np.sqrt(weights[used, None] / unit).astype(np.float32)
        block = rooted.T @ rooted
        block[np.diag_indices_from(block)] += H.ridge[::classes] / unit
        inverses.append(factor(block, overwrite=True).of_multiple(unit))

    def solve(gradient: Array) -> Array:
        parts = H.design.without_shared_part(gradient).reshape(-1, classes).T
        return np.column_stack([inverse(part) for inverse, part in zip(inverses, parts, strict=True)]).ravel()

    return solve


def thinned(design: Design, by_row: RowHessians, cost: Array) -> Solver:
    """The Hessian from a sample of its terms. Most rows are in doubt between only two or three classes."""
    unit = float(cost @ by_row.diagonal().sum(axis=1)) / 2 / (ROWS_PER_UNKNOWN * design.size)
    terms = _Sampled(by_row.values, by_row, cost, unit)
    H = hessian.with_ridge(design, hessian.of_losses(design, terms, np.ones(design.n)), design.ridge, True)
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
