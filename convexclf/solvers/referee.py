"""A candidate has several forms that are equally optimal but for rounding. The referee offers them to the gate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from convexclf.certify.gap import Certificate, DualPoint
from convexclf.certify.gate import LARGE, Gate
from convexclf.problems.candidate import Candidate
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import per_row
from convexclf.rows.threads import of_runs
from convexclf.solutions.assembly import solution_of
from convexclf.solutions.intercept import allowed_intercepts, best_intercepts, flat_intercepts
from convexclf.solutions.solution import Solution
from convexclf.solvers.equations import conjugate_gradients
from convexclf.solvers.lossless import lossless
from convexclf.solvers.newton import preconditioners
from convexclf.solvers.newton.objective import Hessian

SMALL = 2000  # Entries of X up to which doubled precision costs nothing worth saving.
WORTH_REFINING = 1e-11  # A relative gap above this is worth another look, whatever the tolerance.
NOISE = 8 * EPS
HUGE = 1e100
CORRECTIONS = 3
INTERIOR = 1e-6  # A multiplier this far from both bounds is surely free, and so pins b.


@dataclass(frozen=True)
class Ruling:
    candidate: Candidate
    certificate: Certificate
    b_interval: tuple[object, object] | None

    @property
    def relative_gap(self) -> float:
        return self.certificate.relative_gap


@dataclass(frozen=True, eq=False)
class Referee(Gate):
    problem: Problem

    def judge(self, candidate: Candidate) -> Ruling:
        """Certify the candidate in its best form: b at the middle of its interval, and rounding noise set to zero."""
        candidate = lossless(self.problem, candidate) or candidate
        if interval := self._intercept_interval(candidate):
            candidate = replace(candidate, b=(interval[0] + interval[1]) / 2)
        if (tidy := _without_noise(self.problem, candidate)) is None:
            return self._on_the_safe_side(candidate, interval)
        ruling = self._on_the_safe_side(tidy, interval)
        if ruling.relative_gap <= min(self.tol, WORTH_REFINING):
            return ruling
        other = self._on_the_safe_side(candidate, interval)
        return ruling if ruling.relative_gap <= min(self.tol, 2 * other.relative_gap) else other

    def _on_the_safe_side(self, candidate: Candidate, interval: tuple[float, float] | None) -> Ruling:
        """With the rows on the margin rounded to its outside, and in doubled precision, where either helps."""
        problem = self.problem
        precise = problem.rows.stored <= SMALL

        def ruling(form: Candidate, precise: bool) -> Ruling:
            is_b_known = not (isinstance(problem.loss_function, PairLoss) and problem.has_free_intercept)
            return Ruling(form, self.certify(form, precise), interval or ((form.b, form.b) if is_b_known else None))

        best = ruling(candidate, precise)
        if problem.is_separated_by(best.certificate.margins):
            return best
        # Meeting the hard margin's constraints to the last bit is worth a little of the tolerance.
        allowance = self.tol / 10 if problem.is_hard and problem.least_margin(best.certificate.margins) < 1 else 0.0
        is_worth_rescaling = problem.loss_function.has_slack and (best.relative_gap > WORTH_REFINING or allowance)
        if is_worth_rescaling and (rescaled := _rescaled(problem, candidate, best.certificate.margins)):
            other = ruling(rescaled, precise)
            best = other if other.relative_gap < best.relative_gap + allowance else best
        if not precise and best.relative_gap > min(self.tol, WORTH_REFINING if problem.rows.stored < LARGE else 1):
            best = min(best, ruling(best.candidate, True), key=lambda each: each.relative_gap)
        is_smooth_likelihood = problem.loss_function.is_likelihood and not (
            problem.penalty_function.has_kinks or problem.adversary
        )
        if is_smooth_likelihood and problem.is_penalised and self.tol < best.relative_gap:
            with np.errstate(all="ignore"):
                moved = self.with_newton_multipliers(best.candidate)
            best = min(best, ruling(moved, True), key=lambda each: each.relative_gap)
        return best

    def solution(self, ruling: Ruling, method: str) -> Solution | None:
        """The solution, if the gate passes the ruling."""
        if not self.passes(ruling.certificate):
            return None
        return solution_of(self.problem, self, ruling.candidate, ruling.certificate, ruling.b_interval, method)

    def with_newton_multipliers(self, candidate: Candidate) -> Candidate:
        """With the probabilities after Newton steps that are too short to show in w's floats."""
        problem = self.problem
        design = problem.design
        point = DualPoint.of(problem.terms, replace(candidate, alpha=None), True)
        m = point.values[0].excess.values
        H = Hessian(design, problem.loss_function.hessians(m), problem.cost, design.ridge, [])
        inverse = preconditioners.diagonal(H, False)
        slope = problem.penalty_function.ridge * point.theta - sum(pull.values for pull in point.pulls[1:])
        alpha = point.charges[0].duals[0]
        for _ in range(CORRECTIONS):
            descent = design.on_theta(design.bounded_adjoint(alpha, True).values - slope)[0].ravel()
            step, _ = conjugate_gradients(
                H.times, descent, lambda r: design.without_shared_part(inverse(r)), accuracy=1e-6, floor=0.0, most=250
            )
            alpha = alpha - per_row(problem.cost, m) * H.by_row.times(design.times(step))
        return replace(candidate, alpha=alpha)

    def _intercept_interval(self, candidate: Candidate) -> tuple[float, float] | None:
        """All best intercepts at the candidate's w, if there is more than one."""
        problem = self.problem
        if not (problem.is_binary and problem.loss_function.has_slack and problem.has_free_intercept):
            return None
        if problem.loss_function.is_piecewise_linear and not problem.is_hard:
            alpha = candidate.alpha
            if alpha is None or any(of_runs(_has_interior, alpha, problem.caps, problem.cost)):
                return None
            low, high = best_intercepts(problem, candidate.w)
        elif (
            problem.constraints or problem.hard_rows is not None or problem.adversary or self.free_part
        ):  # Otherwise some row is on a curved part of its loss, or on the hard margin.
            low, high = flat_intercepts(problem, candidate.w, candidate.b)
        else:
            return None
        least, greatest = allowed_intercepts(problem, candidate.w)
        low = max(low, least)
        high = min(high, greatest)
        is_wide = np.inf > high - low > 64 * EPS * (1 + abs(low) + np.abs(candidate.w) @ problem.design.scale)
        return (low, high) if is_wide else None


def _has_interior(alpha: Array, caps: Array, cost: Array) -> bool:
    return bool((np.minimum(alpha, caps - alpha) > INTERIOR * cost).any())


def _without_noise(problem: Problem, candidate: Candidate) -> Candidate | None:
    """With exact zeros for the numbers that are lost in the rounding of the others. None if there is no such number.

    A weight must be negligible in the scores, and also beside the terms of Σαyx. A huge column rightly has a tiny
    weight, and so does a tiny one under a penalty.
    """
    if np.shape(candidate.w)[-1:] != (problem.rows.d,) or not np.abs(candidate.w).max() < HUGE:
        return None
    sizes = np.where(problem.data.column_sizes > 0, problem.data.column_sizes, 1.0)
    in_scores = np.abs(candidate.w) * sizes
    in_penalty = np.abs(candidate.w) / sizes
    of_scores = NOISE * (in_scores.sum() + np.abs(candidate.b).sum())
    of_penalty = NOISE * max(in_penalty.max(), 0.0 if candidate.alpha is None else np.abs(candidate.alpha).max())
    is_noise = (in_scores <= of_scores) & (in_penalty <= of_penalty)
    w = np.where(is_noise, 0.0, candidate.w)
    b = np.where(np.abs(candidate.b) <= of_scores, 0.0, candidate.b)
    alpha = candidate.alpha
    if (
        alpha is not None
        and problem.loss_function.is_piecewise_linear
        and (alpha[alpha > 0] <= NOISE * alpha.max()).any()
    ):
        alpha = np.where(alpha <= NOISE * np.minimum(per_row(problem.caps, alpha), alpha.max()), 0.0, alpha)
    if alpha is candidate.alpha and np.array_equal(w, candidate.w) and np.array_equal(b, candidate.b):
        return None
    return replace(candidate, w=w, b=b if b.ndim else float(b), alpha=alpha)


def _rescaled(problem: Problem, candidate: Candidate, margins: Array) -> Candidate | None:
    """(w, b) scaled up by a few ulps, so that rounding leaves the margin's rows outside it and not inside.

    Inside, an error of one ulp costs C times that, which for a large C is more than the tolerance.
    """
    losses = problem.terms.losses
    is_near = np.abs(losses.loss.shortfalls(margins)) < 1e-7
    if isinstance(losses.loss, PairLoss):
        is_near &= ~losses.loss.is_own(margins)
    near = np.flatnonzero(is_near.reshape(len(margins), -1).any(axis=1) & (problem.cost > 0))
    if not len(near) or not candidate.w.any():
        return None
    stretch = 0.0
    for _ in range(12):
        w = candidate.w + stretch * candidate.w
        b = candidate.b + stretch * candidate.b
        if problem.constraints is not None:
            w, b = problem.constraints.clip(w, b)
        excess = losses.operator.bounded_times(w, b, 1.0, precise=True, among=near)
        if (shortfall := float(np.max((excess.errors - excess.values)[is_near[near]]))) <= 0:
            return replace(candidate, w=w, b=b) if stretch else None
        stretch = 1.5 * stretch + shortfall + EPS
    return None
