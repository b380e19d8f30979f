"""Newton's equations H·step = −g, solved in the way that is cheapest for their size."""

from typing import Protocol

import numpy as np

from convexclf.budget import BLAS_SPEEDUP, factorisation_work
from convexclf.certify import hessian
from convexclf.problems.design import Design
from convexclf.problems.losses.base import Derivatives
from convexclf.rows import Array
from convexclf.solvers.equations import Solver, conjugate_gradients, factor, jacobi
from convexclf.solvers.newton.preconditioners import Ladder

ALWAYS_FACTORED = 300  # Unknowns.
FACTORED = 1200  # Above this, conjugate gradients on the diagonal are tried first.
SAMPLE_PER_UNKNOWN = 1500  # A Hessian from this many rows per unknown gains a digit or two per iteration.
LEAST_STRIDE = 6  # A sample is a copy, so it is at most this small a part of the rows.
SLOW = 6  # Iterations after which a sampled Hessian is judged too rough.


class System(Protocol):
    work: float
    """Of the last step."""

    def matrix(self, margins: Array) -> Array:
        """H, or an estimate of it."""

    def step(self, gradient: Array, margins: Array, accuracy: float, floor: float) -> tuple[Array, Array | None]:
        """The step, to the relative `accuracy` or a decrement below `floor`, and any known change in the margins."""


class NewtonSystem:
    """Directly if H is cheap, else by conjugate gradients, preconditioned by a sample's H or by its diagonal."""

    def __init__(self, design: Design, loss: Derivatives, cost: Array) -> None:
        self.design = design
        self.loss = loss
        self.cost = cost
        share = design.n / (SAMPLE_PER_UNKNOWN * design.width)
        self.stride = max(LEAST_STRIDE, int(share)) if share > 1 else 1
        self.is_diagonal_too_slow = False
        self.kept: Solver | None = None
        self.work = 0.0
        self.ladder = Ladder(design, loss, cost)

    def matrix(self, margins: Array) -> Array:
        self.work = self.design.entries * (2 + self.design.width / BLAS_SPEEDUP)
        return hessian.matrix(self.design, self.loss, self.cost, margins)

    def step(self, gradient: Array, margins: Array, accuracy: float, floor: float) -> tuple[Array, Array | None]:
        design = self.design
        unknowns = gradient.size
        classes = unknowns / design.width
        one_pass = design.entries * classes
        is_cheap = classes == 1 and unknowns <= FACTORED and unknowns**3 / 3 < 2e4 * design.rows.stored * classes
        is_factored = unknowns <= ALWAYS_FACTORED or is_cheap or self.is_diagonal_too_slow
        if is_factored and self.stride == 1:
            self.work = one_pass * (2 + unknowns / BLAS_SPEEDUP) + factorisation_work(unknowns, unknowns)
            H = hessian.matrix(design, self.loss, self.cost, margins)
            return hessian.without_shared_part(factor(H)(-gradient)), None

        by_row = self.loss.hessians(margins)
        if is_factored:
            inverse = self._from_sample(margins)
        elif classes > 1:
            inverse = self.ladder.at(margins, by_row)
        else:
            inverse = jacobi(design, self.loss, self.cost, margins)
        most = 3 * SLOW if is_factored else 250
        step, change, iterations = conjugate_gradients(
            design, by_row, self.cost, gradient, inverse, accuracy=accuracy, floor=floor, most=most
        )
        self.work = 2 * one_pass * (1 + iterations)
        if is_factored and iterations > SLOW:
            self.stride = self.stride // 4 if self.stride >= 4 * LEAST_STRIDE else 1
            self.kept = None
        elif accuracy > 1e-2:  # Far from the optimum the Hessian still changes.
            self.kept = None
        self.ladder.count(iterations)
        self.is_diagonal_too_slow |= classes == 1 and iterations > unknowns / 8 and unknowns <= hessian.LARGEST
        return step, change

    def _from_sample(self, margins: Array) -> Solver:
        if self.kept is None:
            n = self.design.n
            sample = np.sort(np.random.default_rng(0).integers(n, size=n // self.stride))
            cost = self.stride * self.cost[sample]
            self.kept = factor(hessian.matrix(self.design.on(sample), self.loss.on(sample), cost, margins[sample]))
        return self.kept
