"""Newton's equations for the augmented Lagrangian: factored if they are few, else by conjugate gradients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg as sparse_linalg

from convexclf.budget import BLAS_SPEEDUP, Budget, factorisation_work
from convexclf.certify import hessian
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.rows.matrices import per_row
from convexclf.solvers.equations import factor
from convexclf.solvers.lagrangian.row_terms import Curved

FACTORED = 1200  # Unknowns up to which the Hessian is always factored.
KEPT_PASSES = 3  # A Hessian that costs more passes over the rows than this is kept.
MOST_ROWS = 3000
LEAST_DIAGONAL = 1e-12
MOST_ITERATIONS = 2000
ACCURACY = 1e-2  # Of conjugate gradients, relative to the gradient.


@dataclass
class Equations:
    coordinates: Coordinates
    is_iteration_too_slow: bool = False
    solved: int = 0
    iterating: float = 0.0
    """The work of the last step by plain conjugate gradients."""
    kept: Array | None = None
    """The rows' Hessian at an earlier step."""

    def solve(
        self, curved: Curved, diagonal: Array, of_pieces: sparse.csr_array | None, gradient: Array, budget: Budget
    ) -> Array:
        """The step for the rows' Hessian, plus a diagonal, plus that of the pieces on w if there are any."""
        self.solved += 1
        size = self.coordinates.size
        classes = self.coordinates.problem.scores_per_row
        factoring = curved.design.entries * classes * size / BLAS_SPEEDUP + factorisation_work(size, size)
        on_w = sparse.diags_array(diagonal, format="csr")
        on_w = on_w if of_pieces is None else on_w + of_pieces
        if size <= FACTORED or self.is_iteration_too_slow:
            return self._by_factoring(curved, on_w, gradient, factoring, budget)

        by_rows = _work_by_rows(curved.design) if classes == 1 and 0 < curved.design.n <= MOST_ROWS else np.inf
        if by_rows < min(self.iterating, factoring):
            budget.spend(by_rows)
            return self._by_iteration(curved, on_w, gradient, budget, _inverse_by_rows(curved, on_w.diagonal()))
        before = budget.spent
        step = self._by_iteration(curved, on_w, gradient, budget)
        self.iterating = budget.spent - before
        self.is_iteration_too_slow = size <= hessian.LARGEST and self.iterating > factoring and by_rows > factoring
        return step

    def _by_factoring(
        self, curved: Curved, on_w: sparse.csr_array, gradient: Array, work: float, budget: Budget
    ) -> Array:
        """A smooth loss's Hessian changes slowly, so a dear one is kept to precondition the next steps."""
        problem = self.coordinates.problem
        is_fresh = self.kept is None
        of_rows = self.kept
        if of_rows is None:
            budget.spend(work)
            whole = hessian.of_losses(curved.design, curved.hessians, curved.weights, problem.scores_per_row)
            of_rows = self.coordinates.square(whole)
        one_pass = 2 * curved.design.entries * problem.scores_per_row
        is_worth_keeping = not problem.loss_function.is_piecewise_linear and work > KEPT_PASSES * one_pass
        H = of_rows.copy() if is_worth_keeping else of_rows
        entries = on_w.tocoo()
        H[entries.row, entries.col] += entries.data
        inverse = factor(H)
        self.kept = of_rows if is_worth_keeping else None
        if is_fresh:
            return inverse(-gradient)
        before = budget.spent
        step = self._by_iteration(
            curved, on_w, gradient, budget, sparse_linalg.LinearOperator(H.shape, inverse, dtype=float)
        )
        if budget.spent - before > work / 4:
            self.kept = None
        return step

    def _by_iteration(
        self, curved: Curved, on_w: sparse.csr_array, gradient: Array, budget: Budget, inverse: Any = None
    ) -> Array:
        coordinates = self.coordinates
        design = curved.design
        if not design.n:
            return np.asarray(sparse_linalg.cg(on_w, -gradient, M=sparse.diags_array(1 / on_w.diagonal()))[0])
        weights = per_row(curved.weights, curved.hessians.values)

        def times(vector: Array) -> Array:
            budget.spend(2 * design.entries * coordinates.problem.scores_per_row)
            change = design.margins(coordinates.shaped(vector))
            return np.asarray(coordinates.flat(design.combine(weights * curved.hessians.times(change))) + on_w @ vector)

        if inverse is None:
            # The rows on a hinge's kink add a matrix of low rank to the ridge, which scaling would spoil.
            of_rows = coordinates.flat(design.diagonal(weights * curved.hessians.diagonal()))
            is_low_rank = coordinates.problem.loss_function.is_piecewise_linear & (coordinates.ridge > 0)
            inverse = sparse.diags_array(1 / (on_w.diagonal() + np.where(is_low_rank, 0.0, of_rows)))
        H = sparse_linalg.LinearOperator(on_w.shape, times, dtype=float)
        return np.asarray(sparse_linalg.cg(H, -gradient, rtol=ACCURACY, maxiter=MOST_ITERATIONS, M=inverse)[0])


def _work_by_rows(design: Design) -> float:
    if not design.rows.is_local:
        return np.inf
    per_pair = 30 if design.rows.is_sparse else design.width / BLAS_SPEEDUP
    return design.n**2 * per_pair + factorisation_work(design.n, design.n) / 3 + 10 * design.entries


def _inverse_by_rows(curved: Curved, diagonal: Array) -> Any:
    """Of the diagonal plus the rows' Hessian, by Woodbury's identity, from a matrix with a line for each row."""
    roots = np.sqrt(np.maximum(diagonal, LEAST_DIAGONAL * np.median(diagonal)))
    B = matrices.rescale(curved.design.matrix(), np.sqrt(curved.weights * curved.hessians.values), 1 / roots)
    inner = factor(matrices.dense(B @ B.T) + np.eye(B.shape[0]), overwrite=True)

    def solve(vector: Array) -> Array:
        scaled = vector / roots
        return np.asarray((scaled - B.T @ inner(B @ scaled)) / roots)

    return sparse_linalg.LinearOperator((len(roots),) * 2, solve, dtype=float)
