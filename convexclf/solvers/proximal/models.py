"""Two ways to minimise one step's model on the columns A: by passes over them, or from its Hessian."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.budget import BLAS_SPEEDUP, Budget, factorisation_work
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.problems.losses.base import RowHessians
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.newton.kinks import least_on_box
from convexclf.solvers.proximal import loops

LARGEST = 2600  # Unknowns in a Hessian.
FACTORISATIONS = 10  # That the minimum over a box usually takes.
PER_CLASS = 6  # The work of a pass for each entry and class. The classes' coupling makes it dearer than a binary one.
MOST_PASSES = 2000
BURST = 2e8  # Multiplications per compiled call, so that Ctrl-C is heard between calls.


def by_iteration(
    A: Any, by_row: RowHessians, cost: Array, model: loops.Model, accuracy: float, enough: float, most_work: float,
    budget: Budget,
) -> tuple[Array, bool]:  # fmt: skip
    """The step, and whether it reached the accuracy within this much work."""
    n = A.shape[0]
    classes = len(model.theta) // A.shape[1]
    step = np.zeros(len(model.theta))
    one_pass = (2 if classes == 1 else PER_CLASS) * (A.size + n) * classes
    if (most := int(min(MOST_PASSES, most_work / one_pass))) < 4 * loops.SWEEPS:
        return step, False

    A = sparse.csc_array(A)
    a, q = by_row.in_two_parts()
    cost = per_row(cost, a)
    lines = (cost * a, np.zeros((n, 0)) if q is None else np.sqrt(cost) * q)
    indices = (A.indices.astype(np.uint32), A.indptr.astype(np.uint64))
    X = loops.Columns(A.data, *indices, *(np.ascontiguousarray(np.atleast_2d(each.T)) for each in lines))
    squares = sparse.csr_array((A.data**2, A.indices, A.indptr), A.shape[::-1])
    diagonal = (squares @ (cost * by_row.diagonal())).ravel() + model.ridge
    scores = np.zeros((classes + (q is not None), n))
    burst = min(most, 20 + int(BURST / one_pass))
    for _ in range(0, most, burst):
        enough, is_done, passes = loops.minimise(X, model, diagonal, step, scores, accuracy, enough, burst)
        budget.spend(passes * one_pass)
        if is_done:
            return step, True
    return step, False


def direct_work(A: Any, classes: int) -> float:
    n, width = map(int, A.shape)
    if (size := width * classes) > LARGEST:
        return np.inf
    gram = A.size**2 / n * (5 if sparse.issparse(A) else 1 / BLAS_SPEEDUP) + 10 * A.size
    return float(gram) * max(1, classes * (classes - 1) / 2) + FACTORISATIONS * (
        factorisation_work(size, size) / 3 + 10 * size**2
    )


def directly(A: Any, by_row: RowHessians, cost: Array, model: loops.Model, start: Array) -> Array:
    """The minimiser with each weight on one side of zero, where the penalty is linear. A later step may cross."""
    size = len(start)
    design = Design.of_matrix(sparse.csr_array(A) if sparse.issparse(A) else A)
    design = replace(design, classes=by_row.values.shape[1:], ridge=model.ridge)
    H = hessian.of_losses(design, by_row, cost)
    H[np.diag_indices(size)] += model.ridge
    downhill, low, high = on_one_side(model, model.theta + start, model.slope + H @ start)
    return least_on_box(H, downhill, low, high, start)


def on_one_side(model: loops.Model, point: Array, slope: Array) -> tuple[Array, Array, Array]:
    """Minus the model's slope, and the bounds on a step, if each weight keeps the side that it has or wants there."""
    sides = np.where(point != 0, np.sign(point), -np.sign(slope)) * (model.l1 > 0)
    sides[(sides == 0) & (model.l1 > 0)] = 1
    low = np.maximum(model.low, np.where(sides > 0, 0.0, -np.inf))
    high = np.minimum(model.high, np.where(sides < 0, 0.0, np.inf))
    return -model.slope - model.l1 * sides, low - model.theta, high - model.theta
