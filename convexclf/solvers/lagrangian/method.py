"""The proximal method of multipliers (Rockafellar 1976), with semismooth Newton steps.

Every kink is rounded about its present multiplier: those of a hinge, of the penalty and of the constraints. A stage
minimises the smooth function that this leaves, and takes its slopes as the next multipliers. On piecewise-linear terms
the stages converge ever faster as the rounding narrows, and a multiplier that belongs at a bound is exactly at it.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf import progress
from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import Array
from convexclf.rows.matrices import dot, per_row
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.lagrangian.norms import InBall, NormTerm, norm_terms
from convexclf.solvers.newton.minimise import minimise
from convexclf.solvers.newton.objective import Objective, Point, SmoothTerm
from convexclf.solvers.newton.rounded import RoundedHinge, RoundedNorm, RoundedPairs, RoundedPieces
from convexclf.solvers.newton.systems import Equations
from convexclf.solvers.smooth_loss import first_point
from convexclf.solvers.working_set import grown

MOST_STEPS = 50
ACCURACY = 1e-2  # The share of what a stage adds to the dual objective that its own error may be.
GROWTH = 4.0  # Of σ from stage to stage.
NARROWEST = 1e-5  # The kinks stay rounded over this much of a margin, since α carries σ times the margins' rounding.
NEARLY = 1e-9  # From here, a residual that has stopped falling is rounding.
SETTLED = 1e-12  # From here, the next stage leaves only rounding.
PROXIMAL = 1e-3  # The share of a multiplier's size that stands in for the curvature of a coefficient with no ridge.
STIFFEST = 1e10  # A norm has no pivots to finish it, so it is stiffened this far while the stages gain little.
REACH = 4.0  # How far the furthest margin may move, in multiples of the usual error or of the last move.
FEW_NEAR = 0.05  # The share of the rows from which stages are taken on those alone.
SPARE_ROWS = 3  # Per coefficient, the fewest rows that a stage works on.


class MethodOfMultipliers:
    def __init__(
        self, problem: Canonical, budget: Budget, start: Candidate | None = None, cone: NormTerm | None = None
    ) -> None:
        """The `cone` is that of a robust margin, which has been lifted."""
        self.problem = problem
        self.design = problem.design
        self.budget = budget
        self.is_hinge = problem.loss_function.is_piecewise_linear
        self.equations = Equations(is_rounded=self.is_hinge)
        self.weights = problem.finite_cost / problem.finite_cost.max()
        theta = first_point(problem) if start is None else self.design.from_user(start.w, start.b)
        self.theta = self.design.without_shared_part(theta)
        self.margins = problem.operator.margins(self.theta)
        self.alpha = np.zeros((problem.rows.n, *self.design.classes))
        if start is not None and start.alpha is not None:
            self.alpha = problem.loss_function.allowed(start.alpha, problem.caps) if self.is_hinge else start.alpha
        self.on_w = WeightPieces.of(problem, self.alpha)
        self.others = self.on_w.at(self.theta, None if start is None else start.prices)
        self.norms = [*norm_terms(problem, start), *([] if cone is None else [cone])]
        self.sigma = GROWTH * float(self.alpha.max()) or self._first_sigma()
        self.stiffness = self.of_norms = 1.0
        """One over the width to which the kinks on w are rounded, and the same for the norms."""
        self.is_zero = np.zeros(self.design.size, bool)
        """Where a norm holds θ at zero."""
        self.held: Any = 0.0
        """Σαᵢaᵢ over rows that are no longer among these."""
        self.of_held = np.zeros(0)
        """The length of their α."""
        self.proximal = PROXIMAL
        self.stages = 0
        self.move = np.inf
        """How far any margin moved in the last stage."""
        self.residual = np.inf
        """How far the last stage was from meeting its multipliers' conditions, in margins and scaled weights."""

    def trust_start(self, error: float) -> None:
        """Skip the stages that would only bring the margins within this error."""
        self.move = REACH * error
        self.stiffness = self.of_norms = error ** (-1 if self.is_hinge else -3)
        if self.is_hinge:
            self.sigma = float(self.problem.caps.max()) / error
            self.alpha = RoundedHinge.over(error / 2).dual_weight(self.margins) * self.problem.caps

    def advance(self) -> None:
        """One stage."""
        self.stages += 1
        stage = self._stage()
        before = self.equations.solved
        point = self._minimum(stage)
        growth = _growth(self.equations.solved - before)
        self.move = float(np.abs(point.margins - self.margins)[self.weights > 0].max())
        previous = self.residual
        self.residual = max((float(np.abs(shift).max()) for shift, _ in _shifts(point)), default=0.0)
        self.theta = point.theta
        multipliers = point.multipliers
        if self.norms:
            self.residual = max(self.residual, self.move)
            # Multipliers carry σ times the rounding of θ. No pivots may follow, so one more step takes that out.
            if self.residual < NARROWEST and (step := self.equations.step(point, 0.0, 0.0, self.budget)):
                self.theta = point.theta + step.theta
                multipliers = point.multipliers_after(stage.changes(step.theta))
        progress.report_gap(self.residual)
        if self.is_hinge:
            self.sigma = min(growth * self.sigma, (float(point.alpha.max()) or self.sigma) / NARROWEST)
        self.stiffness = min(growth * self.stiffness, 1 / NARROWEST)
        if self.is_stiff and previous < self.residual < NARROWEST:  # That is the rounding of a norm that is too stiff.
            growth = 1 / GROWTH
        is_slow = max(previous / GROWTH, NEARLY) < self.residual
        self.of_norms = min(growth * self.of_norms, STIFFEST if is_slow else max(self.of_norms, 1 / NARROWEST))
        # A loss that only a norm holds back may have next to no curvature where it meets it.
        may_vanish = self.norms and not self.is_hinge
        self.proximal = self.proximal / growth if may_vanish else PROXIMAL / self.stiffness
        self.margins = point.margins
        self.alpha = multipliers[0]
        sizes = np.append(self.alpha, self.of_held) if len(self.of_held) else self.alpha
        if len(self.others):
            self.on_w = WeightPieces.of(self.problem, sizes)
            self.others = np.clip(multipliers[-1], self.on_w.low, self.on_w.high)
        self.norms = [
            term.after(self.problem, pull, sizes) for term, pull in zip(self.norms, multipliers[1:], strict=False)
        ]
        self.is_zero = np.zeros(len(self.theta), bool)
        for term, values in zip(stage.others, point.values[1:], strict=True):
            if isinstance(term, RoundedNorm):
                self.is_zero[term.places] |= term.split(values).kept == 0

    def advance_near_kinks(self) -> None:
        """Many stages on the few rows that can still reach a kink, if they are few. The next stage checks the rest."""
        if not (self.is_hinge and self.norms and self.alpha.ndim == 1 and self.residual > NEARLY):
            return
        leeway = self._leeway()
        is_near = leeway <= REACH * self.move
        if not SPARE_ROWS * self.design.size < len(rows := np.flatnonzero(is_near)) < FEW_NEAR * len(leeway):
            return
        problem = self.problem
        far = self.alpha * ~is_near
        part = copy(self)
        part.design = self.design.on(rows)
        part.problem = problem.with_parts(
            data=problem.data.with_rows(rows), design=part.design, caps=problem.caps[rows], hard_rows=None
        )
        part.weights, part.alpha, part.margins = (each[rows] for each in (self.weights, self.alpha, self.margins))
        part.held = self.design.adjoint(far)
        part.of_held = np.array([np.linalg.norm(far)])
        travelled = 0.0
        while part.residual > SETTLED and travelled < REACH * self.move and part.stages < self.stages + MOST_STEPS:
            part.advance()
            travelled += part.move
        if travelled < REACH * self.move:
            far[rows] = part.alpha
            kept = ("problem", "design", "weights", "held", "of_held")
            vars(self).update({name: value for name, value in vars(part).items() if name not in kept}, alpha=far)
            self.margins = problem.operator.margins(self.theta)

    @property
    def is_stiff(self) -> bool:
        """Whether the kinks have been narrowed as far as is usual."""
        return self.stiffness >= 1 / NARROWEST

    @property
    def is_held_by_a_norm(self) -> bool:
        """Pivots know nothing of those, so the stages must then go all the way."""
        return any(not isinstance(term, InBall) or term.pull.any() for term in self.norms)

    def candidate(self) -> Candidate:
        """The point as it stands, but that a single weight is set on its kink unless its multiplier pushes it off."""
        on_w = self.on_w
        shortfall = on_w.targets - on_w.A @ self.theta
        is_off = self.others == np.where(shortfall > 0, on_w.high, on_w.low)
        is_on_kink = ~is_off & (np.diff(on_w.A.indptr) == 1)
        entries = on_w.A.indptr[:-1][is_on_kink]
        theta = np.where(self.is_zero, 0.0, self.theta)
        theta[on_w.A.indices[entries]] = on_w.targets[is_on_kink] / on_w.A.data[entries]
        candidate = on_w.candidate(theta, self.alpha, self.others)
        for term in self.norms:
            candidate = term.recorded(candidate)
        return candidate

    def _stage(self) -> Objective:
        problem = self.problem
        on_w = self.on_w
        usual = float(np.abs(self.alpha).max()) or self.sigma
        proximal = self.proximal * usual * (self.design.ridge == 0)
        others: tuple[SmoothTerm, ...] = tuple(
            term.rounded(problem, self.theta, self._of_rows, self.of_norms) for term in self.norms
        )
        if len(self.others):
            sigma = self._sigma_on(on_w.A, self.others, np.minimum(on_w.high, -on_w.low))
            others += (RoundedPieces(on_w.A, RoundedHinge(self.others, sigma, on_w.high, on_w.low, on_w.targets)),)
        stage = Objective(
            problem.operator, problem.loss_function, problem.cost, proximal * self.theta + self.held, proximal, others
        )
        if not self.is_hinge:
            return stage
        sigma, caps = (per_row(each, self.alpha) for each in (self.sigma * self.weights, problem.caps))
        rounded = RoundedHinge(self.alpha, sigma, caps)
        if isinstance(loss := problem.loss_function, PairLoss):
            rounded = RoundedPairs(self.alpha, sigma, caps, 0.0, 1.0 * ~loss.is_own(self.alpha), loss.shares_slack)
        return replace(stage, loss=rounded, cost=np.broadcast_to(1.0, len(caps)))

    def _of_rows(self) -> Array:
        """About the rows' pull on w."""
        alpha = self.alpha if self.alpha.any() else self.sigma * self.weights
        return self.problem.combine(alpha)

    def _first_sigma(self) -> float:
        """A hinge starts weak enough beside the penalty for Newton's method to take long steps."""
        problem = self.problem
        design = self.design
        penalty = problem.penalty_function
        slopes = penalty.l1[:-1].copy()
        if penalty.norm is not None:
            slopes[penalty.norm.columns] = penalty.norm.factors
        strengths = (penalty.ridge[:-1] / design.scale + slopes) / design.scale
        strengths = strengths[(design.norms[: len(strengths)] > 0) & (strengths > 0)]
        if not (self.is_hinge and len(strengths)):
            return problem.C or 1.0
        return float(min(problem.cost.max(), 10 * np.median(strengths) * design.width / self.weights.sum()))

    def _sigma_on(self, A: sparse.csr_array, multipliers: Array, known: Array) -> Array:
        """A piece's multiplier converges as fast as its σ outgrows the curvature from the ridge and the rows."""
        of_ridge = A**2 @ self.design.ridge
        if self.is_hinge:
            is_on_kink = (self.alpha > 0) & (self.alpha < per_row(self.problem.caps, self.alpha))
            rows = max(np.count_nonzero(is_on_kink) / self.design.scores_per_row, np.linalg.norm(self.weights))
            of_norms = np.abs(multipliers) if self.norms else 0.0  # One may pull straight against a piece.
            return np.asarray(self.stiffness * (of_ridge + of_norms) + self.sigma * rows)
        # An L1 term's multiplier has a known size. A constraint's is guessed from the rows' and from the last one.
        of_rows = float(np.linalg.norm(self.alpha)) or self.sigma * float(np.linalg.norm(self.weights))
        sizes = np.where((known == 0) | (known == np.inf), np.maximum(of_rows, np.abs(multipliers)), known)
        return np.asarray(self.stiffness * (of_ridge + sizes))

    def _minimum(self, stage: Objective) -> Point:
        """Rows far from their kinks keep their multipliers, and are left out until they disagree."""
        n = len(self.alpha)
        leeway = self._leeway()
        theta = self.theta
        is_far = np.ones(n, bool)
        wrong = np.zeros(0, int)

        def solve(near: Array) -> Point:
            nonlocal theta, wrong
            wrong = near[:0]
            if 2 * len(near) >= n:
                return self._minimised(stage, theta)
            is_far[near] = False
            held = stage.operator.adjoint(self.alpha * per_row(is_far, self.alpha))
            part = self._minimised(replace(stage.on(near), linear=stage.linear + held), theta)
            whole = Point(stage, part.theta, (stage.operator.margins(part.theta), *part.values[1:]))
            wrong = np.flatnonzero((whole.alpha != self.alpha).reshape(n, -1).any(axis=1) & is_far)
            whole.alpha[near] = part.alpha
            if len(wrong) > len(near):  # It ran away: widen the reach and start again.
                wrong = np.flatnonzero(is_far & (leeway <= np.partition(leeway, 2 * len(near))[2 * len(near)]))
            else:
                theta = part.theta
            return whole

        fewest = min(SPARE_ROWS * self.design.size, n - 1)
        near = np.flatnonzero(leeway <= max(self.move, np.partition(leeway, fewest)[fewest]))
        return grown(near, solve, lambda point, near: wrong)[0]

    def _minimised(self, stage: Objective, theta: Array) -> Point:
        limits: dict[str, Any] = {"tolerance": 0.0, "steps": MOST_STEPS, "is_enough": _is_enough}
        return minimise(stage, theta, self.equations, self.budget, **limits).point

    def _leeway(self) -> Array:
        """About how far each row's margins can move before its multipliers should."""
        if not self.is_hinge:
            return np.zeros(len(self.alpha))
        loss = self.problem.loss_function
        shortfalls = 1 - self.margins
        if isinstance(loss, PairLoss):
            shortfalls[loss.is_own(shortfalls)] = 0
        settled = np.where(loss.slope_at_shortfall(shortfalls) > 0, per_row(self.problem.caps, shortfalls), 0)
        leeway = np.where(self.alpha == settled, loss.distances_from_kink(shortfalls), 0)
        return np.asarray(leeway.reshape(len(leeway), -1).min(axis=1))


def _shifts(point: Point) -> Iterator[tuple[Array, Array]]:
    """For each rounded term, the change in its multipliers over σ, which is its residual, and the change itself."""
    stage = point.objective
    for term, multipliers in zip((stage.loss, *stage.others), point.multipliers, strict=True):
        rounded = term.hinge if isinstance(term, RoundedPieces) else term
        if isinstance(rounded, RoundedHinge | RoundedNorm):
            change = multipliers - rounded.centre
            units = rounded.factors if isinstance(rounded, RoundedNorm) else 1.0
            yield change / np.where(rounded.sigma > 0, rounded.sigma, 1.0) / units, change * units


def _is_enough(point: Point, decrement: float) -> bool:
    """A stage need only be good to a part of what it adds to the dual objective."""
    return decrement <= ACCURACY * sum(dot(shift, change) for shift, change in _shifts(point))


def _growth(steps: int) -> float:
    """Narrower kinks take more Newton steps, so a long stage slows them and an unfinished one widens them."""
    if steps < MOST_STEPS / 3:
        return GROWTH
    return float(GROWTH ** (0.5 if steps < MOST_STEPS else -0.5))
