"""Newton's equations H·step = −g, solved in the way that is cheapest for their size."""

from dataclasses import dataclass, field, replace

import numpy as np

from convexclf.budget import BLAS_SPEEDUP, STEP_OVERHEAD, Budget, factorisation_work
from convexclf.certify import hessian
from convexclf.rows import Array
from convexclf.rows.matrices import dot, namespace, per_row
from convexclf.solvers.equations import Solver, conjugate_gradients, factor
from convexclf.solvers.newton import preconditioners, rough
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.newton.minimise import ROUNDING, Model, Step
from convexclf.solvers.newton.objective import Hessian, Point

ALWAYS_FACTORED = 300  # Unknowns.
FACTORED = 1200  # Above this, conjugate gradients are tried first.
KEPT_PASSES = 3  # A Hessian that costs more passes over the rows than this is kept.
SAMPLE_PER_UNKNOWN = 1500  # A Hessian from this many rows per unknown gains a digit or two per iteration.
LEAST_STRIDE = 6  # A sample is a copy, so it is at most this small a part of the rows.
SLOW = 6  # Iterations after which a sampled Hessian is judged too rough.
FEWEST_FOR_FLOAT32 = 5e6  # Multiplications in a pass.
ROUGH = 1e-2  # The accuracy that is worth having where rows may yet reach or leave a kink.


@dataclass
class Equations(Model):
    """Directly if H is cheap. Otherwise by conjugate gradients, helped by an earlier H, a sample's, or an estimate."""

    is_rounded: bool = False
    """Whether only the rows on a rounded kink have curvature, so that H changes abruptly from step to step."""
    solved: int = 0
    stride: int = 0
    """One row in so many makes the sample."""
    kept: Array | None = None
    """The rows' Hessian at an earlier step."""
    iterating: float = 0.0
    """The work of the last step that had no factorisation."""
    ladder: preconditioners.Ladder = field(default_factory=preconditioners.Ladder)
    in_float32: Array | None = None
    """With many classes, a copy of the rows on which products take half the time."""

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step | None:
        if _has_no_minimum(here):
            return None
        self.solved += 1
        H = here.hessian()
        design = H.design
        one_pass = 2 * design.entries * design.scores_per_row
        factoring = one_pass * design.size / BLAS_SPEEDUP / 2 + factorisation_work(design.size, design.size)
        accuracy = ROUGH if self.is_rounded or H.others else min(0.1, max(share**0.5, 1e-6))

        of_copy: rough.RoughHessian | None = None

        def iterate(inverse: Solver, most: int) -> tuple[Array, int]:
            def times(vector: Array) -> Array:
                budget.spend(one_pass)
                return H.times(vector) if of_copy is None else H.with_others(of_copy.times(vector), vector)

            def precondition(residual: Array) -> Array:
                return design.without_shared_part(inverse(residual))

            return conjugate_gradients(times, -here.gradient, precondition, accuracy=accuracy, floor=floor, most=most)

        by_rows = preconditioners.work_by_rows(design) if self.is_rounded else np.inf
        is_too_slow = self.iterating > factoring and design.size <= hessian.LARGEST and by_rows > factoring
        if self._is_cheap(H) or is_too_slow:
            if self.kept is None:
                budget.spend(factoring)
                of_rows = self._of_rows(H)
                is_dear = bool(H.others) and not self.is_rounded and factoring > KEPT_PASSES * one_pass
                self.kept = of_rows.copy() if is_dear or self.stride > 1 else None
                if self.stride == 1:
                    return Step(design.without_shared_part(factor(H.matrix(of_rows), overwrite=True)(-here.gradient)))
            assert self.kept is not None
            step, iterations = iterate(factor(H.matrix(self.kept.copy()), overwrite=True), 3 * SLOW)
            self._judge_kept(iterations, iterations * one_pass > factoring / 4, accuracy)
        elif by_rows < min(self.iterating, factoring):
            budget.spend(by_rows)
            step, _ = iterate(preconditioners.by_rows(H), 2000)
        elif design.classes and not self.is_rounded and preconditioners.has_few_others(H):
            if self.solved == 1 and one_pass >= FEWEST_FOR_FLOAT32:
                self.in_float32 = rough.in_float32(design)
            if self.in_float32 is not None:
                of_copy = rough.RoughHessian.of(self.in_float32, H.by_row, H.weights, H.ridge)
                accuracy = max(accuracy, rough.ACCURACY)
            inverse = self.ladder.at(replace(H, others=[]), share, self.in_float32)
            step, iterations = iterate(preconditioners.beside_others(H, inverse) if H.others else inverse, 250)
            self.ladder.count(iterations)
        else:
            step, iterations = iterate(
                preconditioners.diagonal(H, self.is_rounded), 2000 if H.others or self.is_rounded else 250
            )
            self.iterating = iterations * (one_pass + STEP_OVERHEAD)
        return Step(step)

    def is_settled(self, here: Point, step: Step, share: float, tolerance: float) -> bool:
        """At a small C the objective is nearly all b's, so the last digits of w are asked for separately."""
        in_w = dot(step.theta, here.objective.ridge * step.theta)
        return share <= tolerance and (tolerance > ROUNDING or in_w <= 1e-18 * here.of_ridge)

    def _is_cheap(self, H: Hessian) -> bool:
        design = H.design
        is_beside_kinks = self.is_rounded or bool(H.others)
        has_many_entries = not design.classes and design.size**3 / 3 < 2e4 * design.rows.stored
        return design.size <= (FACTORED if is_beside_kinks or has_many_entries else ALWAYS_FACTORED)

    def _of_rows(self, H: Hessian) -> Array:
        """From a sample, if the rows are many."""
        n = H.design.n
        if not self.stride:
            share = 0 if self.is_rounded else n / (SAMPLE_PER_UNKNOWN * H.design.width)
            self.stride = max(LEAST_STRIDE, int(share)) if share > 1 else 1
        if self.stride == 1:
            return H.of_rows()
        sample = np.sort(np.random.default_rng(0).integers(n, size=n // self.stride))
        return hessian.of_losses(H.design.on(sample), H.by_row[sample], self.stride * H.weights[sample])

    def _judge_kept(self, iterations: int, is_costly: bool, accuracy: float) -> None:
        if self.stride > 1 and iterations > SLOW:
            self.stride = self.stride // 4 if self.stride >= 4 * LEAST_STRIDE else 1
            self.kept = None
        elif (accuracy > 1e-2) if self.stride > 1 else is_costly:  # Far from the optimum the Hessian still changes.
            self.kept = None


@dataclass
class BesideKinks(Model):
    """From the whole Hessian, with the pieces on w kept exactly."""

    kinks: Kinks

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step:
        step = self.kinks.step(self.matrix(here, budget), here.gradient, here.theta)
        return Step(step, self.kinks.slope(step))

    def matrix(self, here: Point, budget: Budget) -> Array:
        design = here.objective.design
        budget.spend(design.entries * (2 + design.width / BLAS_SPEEDUP))
        return here.hessian().matrix()


def _has_no_minimum(here: Point) -> bool:
    """Whether every row is classified rightly while nothing is penalised."""
    objective = here.objective
    xp = namespace(here.theta)
    if xp.any(objective.ridge != 0) or objective.of_targets or objective.design.offset is not None:
        return False
    return bool(xp.all(2 * abs(here.alpha) <= 0.999 * per_row(objective.cost, here.alpha)))
