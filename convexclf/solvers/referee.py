"""The one gate between a guess and a `Solution`: gap ≤ tol·objective, with no direction left out that matters.

Only `Referee.certify` and `Referee.solution` decide. `judge` tries a few forms of a candidate, and certifies each.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.collinearity import unconfirmed_columns
from convexclf.certify.composite import FreePart, composite_gap, is_composite
from convexclf.certify.duality import duality_gap
from convexclf.certify.likelihood import likelihood_gap
from convexclf.certify.pairs import pair_gap, precise_shortfalls
from convexclf.certify.rank import INVOLVED, Identified
from convexclf.problems.candidate import Candidate, Certificate
from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import per_row
from convexclf.rows.threads import of_runs
from convexclf.solutions.inference import standard_errors
from convexclf.solutions.intercept import allowed_intercepts, best_intercepts, flat_intercepts
from convexclf.solutions.solution import Solution
from convexclf.solutions.uniqueness import open_directions

TOLERANCE = 1e-9
SMALL = 2000  # Entries of X up to which doubled precision costs nothing worth saving.
LARGE = 1_000_000  # From here it is used only if the plain certificate fails.
WORTH_REFINING = 1e-11  # A relative gap above this is worth another look, whatever the tolerance.
NOISE = 8 * EPS
HUGE = 1e100
INTERIOR = 1e-6  # A multiplier this far from both bounds is surely free, and so pins b.


@dataclass(frozen=True)
class Ruling:
    candidate: Candidate
    certificate: Certificate
    b_interval: tuple[object, object] | None

    @property
    def relative_gap(self) -> float:
        gap = self.certificate.gap
        objective = self.certificate.objective
        return gap / objective if 0 < objective < np.inf and gap >= 0 else np.inf


@dataclass(frozen=True, eq=False)
class Referee:
    problem: Problem
    tol: float = TOLERANCE

    @cached_property
    def design(self) -> Design:
        return Design.of(self.problem)

    @cached_property
    def identified(self) -> Identified:
        return Identified.of(self.problem, self.design)

    @cached_property
    def free_part(self) -> FreePart | None:
        """A likelihood's unpenalised coefficients, which may be collinear or may separate the classes."""
        problem = self.problem
        if not problem.is_penalised:
            return FreePart(problem, np.arange(problem.rows.d), self.design, self.identified)
        return FreePart.of(problem) if is_composite(problem) else None

    def certify(self, candidate: Candidate, precise: bool) -> Certificate:
        """The certificate of exactly this candidate."""
        problem = self.problem
        if (
            np.shape(candidate.w) != (*problem.shape[:-1], problem.rows.d)
            or np.shape(candidate.b) != problem.shape[:-1]
        ):
            raise TypeError(f"a candidate's w and b must together have the shape {problem.shape}")
        if not problem.has_intercept and np.any(candidate.b):  # Every bound takes the candidate to be feasible.
            return replace(self.certify(replace(candidate, b=np.zeros_like(candidate.b)[()]), precise), gap=np.inf)
        with np.errstate(all="ignore"):  # A wild guess gets an infinite gap.
            if isinstance(problem.loss_function, PairLoss):
                return pair_gap(problem, problem.loss_function, candidate, precise=precise)
            if is_composite(problem):
                return composite_gap(problem, self.design, self.free_part, candidate, precise=precise)
            if problem.loss_function.is_likelihood and not problem.penalty_function.has_l1:
                return likelihood_gap(problem, self.identified.design, candidate, precise=precise)
            return duality_gap(problem, candidate, precise=precise)

    def judge(self, candidate: Candidate) -> Ruling:
        """Certify the candidate in its best form: b at the middle of its interval, and rounding noise set to zero."""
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
        # Meeting the hard margin's constraints to the last bit is worth a little of the tolerance.
        allowance = self.tol / 10 if problem.is_hard and problem.least_margin(best.certificate.margins) < 1 else 0.0
        is_worth_rescaling = problem.loss_function.has_slack and (best.relative_gap > WORTH_REFINING or allowance)
        if is_worth_rescaling and (rescaled := _rescaled(problem, candidate, best.certificate.margins)):
            other = ruling(rescaled, precise)
            best = other if other.relative_gap < best.relative_gap + allowance else best
        if not precise and best.relative_gap > min(self.tol, WORTH_REFINING if problem.rows.stored < LARGE else 1):
            best = min(best, ruling(best.candidate, True), key=lambda each: each.relative_gap)
        return best

    def unresolved_columns(self, ruling: Ruling) -> Array:
        """The features that are too nearly collinear to fit, and yet not collinear on every row."""
        if (free := self.free_part) is None or not free.identified.null_space.size:
            return np.zeros(0, int)
        problem = self.problem
        weights = problem.loss_function.dual_weight(ruling.certificate.margins)
        residuals = per_row(problem.cost * problem.signs, weights) * weights
        return np.asarray(free.columns[unconfirmed_columns(free.problem, free.identified.null_space, residuals)])

    def solution(self, ruling: Ruling, method: str) -> Solution | None:
        """The solution, if the ruling is within the tolerance and left out no direction that matters."""
        if not ruling.relative_gap <= self.tol or len(self.unresolved_columns(ruling)):
            return None
        problem = self.problem
        certificate = ruling.certificate
        errors = None
        if not problem.is_penalised and problem.constraints is None:
            errors = standard_errors(problem, self.identified.design, certificate.margins)
            errors = np.where(self.identified.is_unidentified, np.nan, errors)
        collinear = np.zeros(0, int)
        flat = None
        if (free := self.free_part) is not None and len(free.columns):
            directions = open_directions(problem, free, ruling.candidate)
            collinear = free.columns[np.linalg.norm(directions[: len(free.columns)], axis=1) > INVOLVED]
            flat = free.flat_directions(directions, problem.rows.d) if len(collinear) else None
        return Solution(
            w=ruling.candidate.w,
            b=ruling.candidate.b,
            classes=problem.classes,
            names=problem.data.names,
            is_likelihood=problem.loss_function.is_likelihood,
            encoding=problem.data.encoding,
            has_offset=problem.data.offset is not None,
            problem=problem,
            objective=certificate.objective,
            gap=certificate.gap,
            w_error=certificate.w_error,
            b_interval=ruling.b_interval,
            alpha=certificate.alpha,
            margins=problem.loss_function.lead(certificate.margins),
            method=method,
            standard_errors=errors,
            collinear=tuple(problem.data.features[j] for j in collinear),
            flat_directions=flat,
            degrees_of_freedom=None if errors is None else self.identified.design.width * (len(problem.classes) - 1),
            multipliers=ruling.candidate.prices,
        )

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
            problem.constraints or problem.hard_rows is not None
        ):  # Otherwise some row is on a curved part of its loss, or on the hard margin.
            low, high = flat_intercepts(problem, candidate.w, candidate.b)
        else:
            return None
        least, greatest = allowed_intercepts(problem, candidate.w)
        low = max(low, least)
        high = min(high, greatest)
        is_wide = np.inf > high - low > 64 * EPS * (1 + abs(low) + np.abs(candidate.w) @ self.design.scale)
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
    loss = problem.loss_function
    is_near = (
        np.abs(loss.shortfalls(margins) + loss.is_own(margins) if isinstance(loss, PairLoss) else 1 - margins) < 1e-7
    )
    near = np.flatnonzero(is_near.reshape(len(margins), -1).any(axis=1) & (problem.cost > 0))
    if not len(near) or not candidate.w.any():
        return None
    stretch = 0.0
    for _ in range(12):
        w = candidate.w + stretch * candidate.w
        b = candidate.b + stretch * candidate.b
        if problem.constraints is not None:
            w, b = problem.constraints.clip(w, b)
        if (shortfall := float(np.max(_greatest_shortfalls(problem, w, b, near)[is_near[near]]))) <= 0:
            return replace(candidate, w=w, b=b) if stretch else None
        stretch = 1.5 * stretch + shortfall + EPS
    return None


def _greatest_shortfalls(problem: Problem, w: Array, b: Any, chosen: Array) -> Array:
    """1 − m on the chosen rows, or on their pairs, rounded up."""
    if not problem.is_binary:
        return np.asarray(np.add(*precise_shortfalls(problem, w, b, chosen)))
    signs = problem.signs[chosen]
    excess, error = rounding.precise_scores(problem.rows.among(chosen), w, signs, b)
    return np.asarray(error - signs * excess)
