"""The Hessian of a smooth objective, and Newton's equations solved with it."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from convexclf.budget import BLAS_SPEEDUP, factorisation_work
from convexclf.problems.design import Design
from convexclf.problems.losses import Loss, per_row
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array

LARGEST = 4000  # Unknowns in the largest Hessian that is ever formed: 128 MB, and seconds to factor.
FACTORED = 1200  # Above this, conjugate gradients on the diagonal are tried first.
DAMPING = 1e-13  # Added to the unit diagonal, so that a flat direction gives a long step and no failure.
SAMPLE_PER_UNKNOWN = 1500  # A Hessian from this many rows per unknown gains a digit or two per iteration.
BAND_PER_UNKNOWN = 100  # A smoothed hinge is only a stage on the way, and can do with a rougher one.
LEAST_STRIDE = 6  # A sample is a copy, so it is at most this small a part of the rows.
SLOW = 6  # Iterations after which a sampled Hessian is judged too rough.

Solver = Callable[[Array], Array]


def matrix(design: Design, loss: Loss, cost: Array, margins: Array) -> Array:
    """The Hessian in θ.ravel(). Softmax is flat where all classes move together, so one class is held."""
    classes = 1 if margins.ndim == 1 else margins.shape[1]
    H = np.zeros((design.width, classes, design.width, classes))
    for weights, direction in loss.bend(margins).terms():
        gram = design.gram(cost * weights)
        for k in np.flatnonzero(direction):
            for other in np.flatnonzero(direction):
                H[:, k, :, other] += direction[k] * direction[other] * gram
    own = np.arange(design.width)
    H[own, :, own, :] += design.ridge[:, None, None] * (np.eye(classes) - (classes > 1) / classes)
    if classes > 1:  # Holding the most curved class still leaves a nearly separated class its own small curvature.
        held = np.einsum("jkjk->jk", H).argmax(axis=1)
        H[own, held, own, held] *= 2
    return H.reshape(design.width * classes, -1)


def factor(H: Array) -> Solver:
    unit = np.sqrt(np.diag(H))
    is_flat = unit == 0
    unit = np.where(unit > 0, unit, unit.max() or 1.0)
    scaled = H / np.outer(unit, unit)
    damping = DAMPING
    scaled[is_flat, is_flat] = 1
    while True:
        cholesky, failed = linalg.lapack.dpotrf(scaled + damping * np.eye(len(H)), overwrite_a=True)
        if not failed or damping > 1:
            return lambda g: np.asarray(linalg.lapack.dpotrs(cholesky, g.ravel() / unit)[0] / unit).reshape(g.shape)
        damping *= 100


class BandSystem:
    """Newton's equations for a smoothed hinge, whose Hessian changes only by the rows that enter or leave the band."""

    def __init__(self, design: Design, loss: Loss, cost: Array) -> None:
        self.design = design
        self.loss = loss
        self.cost = cost
        self.weights = np.zeros(design.n)
        self.gram = np.zeros((design.width, design.width))
        self.work = 3 * design.entries + factorisation_work(design.width, design.width)
        """Of one step."""

    def step(self, gradient: Array, margins: Array, accuracy: float, floor: float) -> tuple[Array, Array]:
        design = self.design
        weights = self.cost * self.loss.curvature(margins)
        changed = np.flatnonzero(weights != self.weights)
        band = np.flatnonzero(weights)
        if len(changed) < len(band) and len(changed) * design.width <= rows.BLOCK_ENTRIES:
            A = design.dense_rows(changed)
            self.gram += A.T @ (A * (weights - self.weights)[changed, None])
            np.fill_diagonal(self.gram, np.abs(np.diag(self.gram)))  # A column that has emptied is left with rounding.
            self.weights = weights
        elif not sparse.issparse(design.X) and (stride := len(band) // (BAND_PER_UNKNOWN * design.width)) > 1:
            self.gram = design.on(band[::stride]).gram(stride * weights[band[::stride]])
            self.weights = 0 * weights
        else:
            self.gram = design.gram(weights)
            self.weights = weights
        step = factor(self.gram + np.diag(design.ridge))(-gradient)
        return step, design.margins(step)


class NewtonSystem:
    """Solves H·step = −g: directly if H is cheap, else by conjugate gradients from a sample's H or its diagonal."""

    def __init__(self, design: Design, loss: Loss, cost: Array, unknowns: int) -> None:
        self.design = design
        self.loss = loss
        self.cost = cost
        self.unknowns = unknowns
        share = design.n / (SAMPLE_PER_UNKNOWN * design.width)
        self.stride = max(LEAST_STRIDE, int(share)) if share > 1 else 1
        cheap = unknowns**3 / 3 < 2e4 * rows.stored(design.X) * unknowns / design.width
        self.is_factored = unknowns <= 300 or (unknowns <= FACTORED and cheap)
        self.kept: Solver | None = None
        self.work = 0.0
        """Of the last step."""

    def step(self, gradient: Array, margins: Array, accuracy: float, floor: float) -> tuple[Array, Array]:
        """The step and its change in the margins, to the relative `accuracy` or to a decrement below `floor`."""
        design = self.design
        one_pass = design.entries * self.unknowns / design.width
        if self.is_factored and self.stride == 1:
            self.work = one_pass * (2 + self.unknowns / BLAS_SPEEDUP) + factorisation_work(self.unknowns, self.unknowns)
            step = _centred(factor(matrix(design, self.loss, self.cost, margins))(-gradient))
            return step, design.margins(step)
        step, change, iterations = self._conjugate_gradients(
            gradient, margins, self._preconditioner(margins), accuracy, floor
        )
        self.work = 2 * one_pass * (1 + iterations)
        if self.is_factored and iterations > SLOW:
            self.stride = self.stride // 4 if self.stride >= 4 * LEAST_STRIDE else 1
            self.kept = None
        elif accuracy > 1e-2:  # Far from the optimum the Hessian still changes.
            self.kept = None
        self.is_factored |= iterations > self.unknowns / 8 and self.unknowns <= LARGEST
        return step, change

    def _preconditioner(self, margins: Array) -> Solver:
        design = self.design
        if not self.is_factored:
            weights = per_row(self.cost, margins) * self.loss.curvature(margins)
            diagonal = (
                design.diagonal(weights)
                if design.basis is None
                else np.resize(weights.sum(axis=0), (design.width, *margins.shape[1:]))
            )
            diagonal = diagonal + per_row(design.ridge, diagonal)
            diagonal = np.where(diagonal > 0, diagonal, 1.0)
            return lambda g: g / diagonal
        if self.kept is None:
            sample = np.sort(np.random.default_rng(0).integers(design.n, size=design.n // self.stride))
            weights = self.stride * self.cost[sample]
            self.kept = factor(matrix(design.on(sample), self.loss.on(sample), weights, margins[sample]))
        return self.kept

    def _conjugate_gradients(
        self, gradient: Array, margins: Array, precondition: Solver, accuracy: float, floor: float
    ) -> tuple[Array, Array, int]:
        design = self.design
        bend = self.loss.bend(margins)
        cost = per_row(self.cost, margins)
        step = np.zeros_like(gradient)
        change = np.zeros_like(margins)
        residual = -gradient
        direction = _centred(precondition(residual))
        size = first = np.vdot(residual, direction)
        iterations = 0
        while size > max(accuracy**2 * first, floor) and iterations < (3 * SLOW if self.is_factored else 250):
            moved, curved = design.there_and_back(direction, lambda at, part: cost[at] * bend.on(at).times(part))
            curved += per_row(design.ridge, direction) * direction
            if not (curvature := np.vdot(direction, curved)) > 0:
                break
            length = size / curvature
            iterations = iterations + 1
            step = step + length * direction
            residual = residual - length * curved
            change += length * moved
            improved = _centred(precondition(residual))
            previous = size
            size = np.vdot(residual, improved)
            direction = improved + size / previous * direction
        return step, change, iterations


def _centred(step: Array) -> Array:
    """For softmax, the step without the part that all classes share."""
    return step if step.ndim == 1 else step - step.mean(axis=1, keepdims=True)
