"""The proximal method of multipliers (Rockafellar 1976), with semismooth Newton steps.

Every kink is rounded about its present multiplier: those of a hinge, of an L1 penalty and of the constraints. A stage
minimises the smooth function that this leaves, and takes its slopes as the next multipliers. On piecewise-linear terms
the stages converge ever faster as the rounding narrows, and a multiplier that belongs at a bound is exactly at it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf import progress
from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.terms.curved import Curved
from convexclf.rows import Array
from convexclf.rows.matrices import dot, per_row
from convexclf.solvers.active_set.polish import PrimalDual
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.newton.minimise import minimise
from convexclf.solvers.newton.objective import Objective, Point, SmoothTerm
from convexclf.solvers.newton.rounded import RoundedCurve, RoundedHinge, RoundedPairs, RoundedPieces
from convexclf.solvers.newton.systems import Equations
from convexclf.solvers.smooth_loss import first_point
from convexclf.solvers.working_set import grown

MOST_STEPS = 50
ACCURACY = 1e-2  # The share of what a stage adds to the dual objective that its own error may be.
GROWTH = 4.0  # Of σ from stage to stage.
NARROWEST = 1e-5  # The kinks stay rounded over this much of a margin, since α carries σ times the margins' rounding.
PROXIMAL = 1e-3  # The share of a multiplier's size that stands in for the curvature of a coefficient with no ridge.
ROOM = 1e-13  # The share of a radius that is left free, since w may have to be lengthened to meet its rows.
SPARE_ROWS = 3  # Per coefficient, the fewest rows that a stage works on.


class MethodOfMultipliers:
    def __init__(self, problem: Canonical, budget: Budget, start: PrimalDual | None = None) -> None:
        self.problem = problem
        self.design = problem.design
        self.budget = budget
        self.is_hinge = problem.loss_function.is_piecewise_linear
        self.equations = Equations(is_rounded=self.is_hinge)
        self.weights = problem.finite_cost / problem.finite_cost.max()
        self.theta = self.design.without_shared_part(first_point(problem) if start is None else start.theta)
        self.alpha = np.zeros((problem.rows.n, *self.design.classes)) if start is None else start.alpha
        self.margins = problem.operator.margins(self.theta)
        self.on_w = WeightPieces.of(problem, self.alpha)
        self.others = np.zeros(len(self.on_w.targets))
        self.of_curved = [np.zeros(len(term.columns)) for term in problem.curved]
        self.sigma = GROWTH * float(self.alpha.max()) or self._first_sigma()
        self.stiffness = 1.0
        """One over the width to which the kinks on w are rounded."""
        self.proximal = PROXIMAL
        self.move = np.inf
        """How far any margin moved in the last stage."""
        self.residual = np.inf
        """How far the last stage was from meeting its multipliers' conditions, in margins and scaled weights."""

    def advance(self) -> None:
        """One stage."""
        stage = self._stage()
        before = self.equations.solved
        point = self._minimum(stage)
        growth = _growth(self.equations.solved - before)
        self.move = float(np.abs(point.margins - self.margins)[self.weights > 0].max())
        self.residual = max((float(np.abs(shift).max()) for shift, _ in _shifts(point)), default=0.0)
        self.theta = point.theta
        multipliers = point.multipliers
        if self.problem.curved:
            self.residual = max(self.residual, self.move)
            # Multipliers carry σ times the rounding of θ. No pivots may follow, so one more step takes that out.
            if self.residual < NARROWEST and (step := self.equations.step(point, 0.0, 0.0, self.budget)):
                self.theta = point.theta + step.theta
                multipliers = point.multipliers_after(stage.changes(step.theta))
        progress.report_gap(self.residual)
        if self.is_hinge:
            self.sigma = min(growth * self.sigma, (float(point.alpha.max()) or self.sigma) / NARROWEST)
        self.stiffness = min(growth * self.stiffness, 1 / NARROWEST)
        # A likelihood that only a curved constraint holds back may have next to no curvature where it meets it.
        may_vanish = self.problem.curved and not self.problem.is_penalised
        self.proximal = self.proximal / growth if may_vanish else PROXIMAL / self.stiffness
        self.margins = point.margins
        self.alpha = multipliers[0]
        self.on_w = WeightPieces.of(self.problem, self.alpha)
        if len(self.others):
            self.others = np.clip(multipliers[1], self.on_w.low, self.on_w.high)
        self.of_curved = list(multipliers[2:])

    @property
    def is_on_a_curve(self) -> bool:
        """Whether a curved constraint pulls. Pivots know nothing of those, so the stages must then go all the way."""
        return any(pull.any() for pull in self.of_curved)

    def candidate(self) -> Candidate:
        """The point as it stands, but that a single weight is set on its kink unless its multiplier pushes it off."""
        on_w = self.on_w
        shortfall = on_w.targets - on_w.A @ self.theta
        is_off = self.others == np.where(shortfall > 0, on_w.high, on_w.low)
        is_on_kink = ~is_off & (np.diff(on_w.A.indptr) == 1)
        entries = on_w.A.indptr[:-1][is_on_kink]
        theta = self.theta.copy()
        theta[on_w.A.indices[entries]] = on_w.targets[is_on_kink] / on_w.A.data[entries]
        candidate = on_w.candidate(theta, self.alpha, self.others)
        for term, pull in zip(self.problem.curved, self.of_curved, strict=True):
            candidate = _with_price(candidate, term, pull)
        return candidate

    def _stage(self) -> Objective:
        problem = self.problem
        on_w = self.on_w
        usual = float(np.abs(self.alpha).max()) or self.sigma
        proximal = self.proximal * usual * (self.design.ridge == 0)
        hinge = RoundedHinge(
            self.others,
            self._sigma_on(on_w.A, self.others, np.minimum(on_w.high, -on_w.low)),
            on_w.high,
            on_w.low,
            on_w.targets,
        )
        curves = map(self._rounded, problem.curved, self.of_curved)
        others: tuple[SmoothTerm, ...] = (RoundedPieces(on_w.A, hinge), *curves) if len(self.others) else ()
        stage = Objective(
            problem.operator, problem.loss_function, problem.cost, proximal * self.theta, proximal, others
        )
        if not self.is_hinge:
            return stage
        sigma, caps = (per_row(each, self.alpha) for each in (self.sigma * self.weights, problem.caps))
        rounded = RoundedHinge(self.alpha, sigma, caps)
        if isinstance(loss := problem.loss_function, PairLoss):
            rounded = RoundedPairs(self.alpha, sigma, caps, 0.0, 1.0 * ~loss.is_own(self.alpha), loss.shares_slack)
        return replace(stage, loss=rounded, cost=np.broadcast_to(1.0, len(caps)))

    def _rounded(self, term: Curved, pull: Array) -> RoundedCurve:
        """At the optimum, the pull over the radius acts as a ridge. A far larger σ would make Newton's steps short."""
        problem = self.problem
        of_rows = problem.combine(self.alpha if self.alpha.any() else self.sigma * self.weights)[term.columns]
        size = max(np.linalg.norm(pull), np.linalg.norm(of_rows)) or 1.0
        aimed = replace(term, radius=term.radius * (1 - ROOM))
        sigma = self.stiffness * float(size) / term.radius
        return RoundedCurve(problem.rows_on_theta(term.selection), aimed, pull, sigma)

    def _first_sigma(self) -> float:
        """A hinge starts weak enough beside the penalty for Newton's method to take long steps."""
        problem = self.problem
        design = self.design
        penalty = problem.penalty_function
        strengths = (penalty.ridge[:-1] / design.scale + penalty.l1[:-1]) / design.scale
        strengths = strengths[design.norms[: len(strengths)] > 0]
        if not (self.is_hinge and len(strengths)):
            return problem.C or 1.0
        return float(min(problem.cost.max(), 10 * np.median(strengths) * design.width / self.weights.sum()))

    def _sigma_on(self, A: sparse.csr_array, multipliers: Array, known: Array) -> Array:
        """A piece's multiplier converges as fast as its σ outgrows the curvature from the ridge and the rows."""
        of_ridge = A**2 @ self.design.ridge
        if self.is_hinge:
            is_on_kink = (self.alpha > 0) & (self.alpha < per_row(self.problem.caps, self.alpha))
            rows = max(np.count_nonzero(is_on_kink) / self.design.scores_per_row, np.linalg.norm(self.weights))
            of_curves = np.abs(multipliers) if self.problem.curved else 0.0  # One may pull straight against a piece.
            return np.asarray(self.stiffness * (of_ridge + of_curves) + self.sigma * rows)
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
        if isinstance(rounded, RoundedHinge | RoundedCurve):
            change = multipliers - rounded.centre
            yield change / np.where(rounded.sigma > 0, rounded.sigma, 1.0), change


def _with_price(candidate: Candidate, term: Curved, pull: Array) -> Candidate:
    w = candidate.w.copy()
    if term.value(w, candidate.b, precise=False).error:  # Projecting may break another constraint.
        w[term.columns] = term.project(w[term.columns])
    z = w[term.columns]
    prices = np.array(candidate.prices)
    prices[term.row] = min(float(pull @ term.normal(z if z.any() else -pull)), 0.0) + 0.0
    return replace(candidate, w=w, prices=prices)


def _is_enough(point: Point, decrement: float) -> bool:
    """A stage need only be good to a part of what it adds to the dual objective."""
    return decrement <= ACCURACY * sum(dot(shift, change) for shift, change in _shifts(point))


def _growth(steps: int) -> float:
    """Narrower kinks take more Newton steps, so a long stage slows them and an unfinished one widens them."""
    if steps < MOST_STEPS / 3:
        return GROWTH
    return float(GROWTH ** (0.5 if steps < MOST_STEPS else -0.5))
