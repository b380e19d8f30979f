"""The Hessian of a smooth objective, and Newton's equations solved with it."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from convexclf.data import rows
from convexclf.data.rows import Array
from convexclf.exact.design import Design
from convexclf.problems.losses import Loss, per_row

LARGEST = 4000  # Unknowns in the largest Hessian that is ever formed: 128 MB, and seconds to factor.
FACTORED = 1200  # Above this, conjugate gradients on the diagonal are tried first.
DAMPING = 1e-13  # Added to the unit diagonal, so that a flat direction gives a long step and no failure.
SAMPLE_PER_UNKNOWN = 1500  # A Hessian from this many rows per unknown gains a digit or two per iteration.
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
    is_flat, unit = unit == 0, np.where(unit > 0, unit, unit.max() or 1.0)
    scaled, damping = H / np.outer(unit, unit), DAMPING
    scaled[is_flat, is_flat] = 1
    while True:
        cholesky, failed = linalg.lapack.dpotrf(scaled + damping * np.eye(len(H)), overwrite_a=True)
        if not failed or damping > 1:
            return lambda g: np.asarray(linalg.lapack.dpotrs(cholesky, g.ravel() / unit)[0] / unit).reshape(g.shape)
        damping *= 100


class NewtonSystem:
    """Solves H·step = −g: directly if H is cheap, else by conjugate gradients from a sample's H or its diagonal."""

    def __init__(self, design: Design, loss: Loss, cost: Array, unknowns: int) -> None:
        self.design, self.loss, self.cost, self.unknowns = design, loss, cost, unknowns
        self.stride = 1 if loss.smoothness is None else max(1, design.n // (SAMPLE_PER_UNKNOWN * design.width))
        cheap = unknowns**3 / 3 < 2e4 * rows.stored(design.X) * unknowns / design.width
        self.is_factored = unknowns <= 300 or (unknowns <= FACTORED and cheap) or loss.smoothness is None
        self.kept: Solver | None = None

    def step(self, gradient: Array, margins: Array, accuracy: float) -> tuple[Array, Array]:
        """The step and the change that it makes in the margins."""
        design = self.design
        if self.is_factored and self.stride == 1:
            step = _centred(factor(matrix(design, self.loss, self.cost, margins))(-gradient))
            return step, design.margins(step)
        step, change, iterations = self._conjugate_gradients(gradient, margins, self._preconditioner(margins), accuracy)
        if self.is_factored and iterations > SLOW:
            self.stride, self.kept = max(1, self.stride // 4), None
        elif accuracy > 1e-2:  # Far from the optimum the Hessian still changes.
            self.kept = None
        self.is_factored |= iterations > self.unknowns / 8 and self.unknowns <= LARGEST
        return step, change

    def _preconditioner(self, margins: Array) -> Solver:
        design = self.design
        if not self.is_factored:
            weights = per_row(self.cost, margins) * self.loss.curvature(margins)
            diagonal = (
                design.diagonal(weights) if design.basis is None else design.norms[:, None] * weights.mean(axis=0)
            )
            diagonal = diagonal.reshape(design.width, *margins.shape[1:])
            diagonal = diagonal + per_row(design.ridge, diagonal)
            diagonal = np.where(diagonal > 0, diagonal, 1.0)
            return lambda g: g / diagonal
        if self.kept is None:
            sample = np.sort(np.random.default_rng(0).integers(design.n, size=design.n // self.stride))
            weights = self.stride * self.cost[sample]
            self.kept = factor(matrix(design.on(sample), self.loss.on(sample), weights, margins[sample]))
        return self.kept

    def _conjugate_gradients(
        self, gradient: Array, margins: Array, precondition: Solver, accuracy: float
    ) -> tuple[Array, Array, int]:
        design, bend, cost = self.design, self.loss.bend(margins), per_row(self.cost, margins)
        step, change, residual = np.zeros_like(gradient), np.zeros_like(margins), -gradient
        direction = _centred(precondition(residual))
        size = first = np.vdot(residual, direction)
        iterations = 0
        while size > accuracy**2 * first and iterations < (3 * SLOW if self.is_factored else 250):
            moved = design.margins(direction)
            curved = design.combine(cost * bend.times(moved)) + per_row(design.ridge, direction) * direction
            if not (curvature := np.vdot(direction, curved)) > 0:
                break
            length, iterations = size / curvature, iterations + 1
            step, change, residual = step + length * direction, change + length * moved, residual - length * curved
            improved = _centred(precondition(residual))
            size, previous = np.vdot(residual, improved), size
            direction = improved + size / previous * direction
        return step, change, iterations


def _centred(step: Array) -> Array:
    """For softmax, the step without the part that all classes share."""
    return step if step.ndim == 1 else step - step.mean(axis=1, keepdims=True)
