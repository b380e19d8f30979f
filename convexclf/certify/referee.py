"""The one gate between a guess and a `Solution`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.candidate import Candidate
from convexclf.certify.collinearity import unconfirmed_columns
from convexclf.certify.duality import Certificate, duality_gap
from convexclf.certify.likelihood import likelihood_gap, standard_errors
from convexclf.certify.rank import Identified
from convexclf.certify.solution import Solution
from convexclf.problems.design import Design
from convexclf.problems.intercept import best_intercepts
from convexclf.problems.losses import EPS, per_row
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array
from convexclf.solvers.newton import systems as hessian

TOLERANCE = 1e-9
SMALL = 2000  # Entries of X up to which doubled precision costs nothing worth saving.
LARGE = 1_000_000  # From here it is used only if the plain certificate fails.
TIGHT = 1e-11  # A relative gap above this is worth another look, whatever the tolerance.
INTERIOR = 1e-6  # A multiplier this far from both bounds is surely free, and so pins b.


@dataclass(frozen=True)
class Ruling:
    candidate: Candidate
    certificate: Certificate
    b_interval: tuple[object, object]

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
        """For an MLE, the design without the directions in which the likelihood seems flat."""
        if self.problem.penalty or self.design.width > hessian.LARGEST:
            return Identified.whole(self.design)
        return Identified.of(self.problem, self.design)

    def unresolved_columns(self, ruling: Ruling) -> Array:
        """The features that are too nearly collinear to fit, and yet not collinear on every row."""
        problem = self.problem
        null_space = self.identified.null_space
        if not null_space.size:
            return np.zeros(0, int)
        pull = problem.row_loss.pull(ruling.certificate.margins)
        return unconfirmed_columns(problem, null_space, per_row(problem.cost * problem.signs, pull) * pull)

    def judge(self, candidate: Candidate) -> Ruling:
        """Certify the candidate in its best form: b at the middle of its interval, and rounded to the safe side."""
        candidate, interval = self._middle_intercept(candidate)
        problem = self.problem
        entries = rows.stored(self.problem.X)
        precise = entries <= SMALL
        best = Ruling(candidate, self._certify(candidate, precise), interval)
        # Meeting the hard margin's constraints to the last bit is worth a little of the tolerance.
        allowance = self.tol / 10 if problem.is_hard and problem.least_margin(best.certificate.margins) < 1 else 0.0
        is_worth_lifting = "hinge" in problem.loss and (best.relative_gap > TIGHT or allowance)
        if is_worth_lifting and (lifted := self._lift(candidate, best)):
            interval = interval if interval[0] != interval[1] else (lifted.b, lifted.b)
            other = Ruling(lifted, self._certify(lifted, precise), interval)
            best = other if other.relative_gap < best.relative_gap + allowance else best
        if not precise and best.relative_gap > min(self.tol, TIGHT if entries < LARGE else 1):
            other = replace(best, certificate=self._certify(best.candidate, True))
            best = min(best, other, key=lambda ruling: ruling.relative_gap)
        return best

    def solution(self, ruling: Ruling, method: str) -> Solution | None:
        """The solution, if the ruling is within the tolerance and left out no direction that matters."""
        if not ruling.relative_gap <= self.tol or len(self.unresolved_columns(ruling)):
            return None
        problem = self.problem
        found = ruling.candidate
        proof = ruling.certificate
        margins = proof.margins
        errors = None
        is_open = self.identified.is_open
        if problem.penalty is None and problem.constraints is None:
            errors = np.where(is_open, np.nan, standard_errors(problem, self.identified.design, margins))
        if not problem.is_binary:
            is_true = problem.data.codes[:, None] == np.arange(margins.shape[1])
            margins = margins[is_true] - np.where(is_true, -np.inf, margins).max(axis=1)
        return Solution(
            w=found.w,
            b=found.b,
            classes=problem.classes,
            names=problem.data.names,
            is_likelihood=problem.row_loss.is_likelihood,
            encoding=problem.data.encoding,
            problem=problem,
            objective=proof.objective,
            gap=proof.gap,
            w_error=proof.w_error,
            b_interval=ruling.b_interval,
            alpha=proof.alpha,
            margins=margins,
            method=method,
            standard_errors=errors,
            collinear=tuple(problem.data.features[j] for j in np.flatnonzero(is_open[:-1])),
            multipliers=found.prices,
        )

    def _certify(self, candidate: Candidate, precise: bool) -> Certificate:
        problem = self.problem
        with np.errstate(over="ignore", invalid="ignore"):  # A wild guess gets an infinite gap.
            if problem.row_loss.is_likelihood and problem.penalty != "l1":
                return likelihood_gap(problem, self.identified.design, candidate, precise=precise)
            return duality_gap(problem, candidate, precise=precise)

    def _middle_intercept(self, candidate: Candidate) -> tuple[Candidate, tuple[object, object]]:
        problem = self.problem
        alpha = candidate.alpha
        if "hinge" in problem.loss and problem.intercept == "free" and alpha is not None:
            is_capped = problem.loss == "hinge" and not problem.is_hard
            # With no cap on α, only a constraint that makes w longer than it need be leaves b any room.
            is_pinned = (
                (np.minimum(alpha, problem.cost - alpha) > INTERIOR * problem.cost).any()
                if is_capped
                else not problem.constraints
            )
            if not is_pinned:
                low, high = best_intercepts(problem, candidate.w)
                if high - low > 64 * EPS * (1 + abs(low) + np.abs(candidate.w) @ self.design.scale):
                    return replace(candidate, b=(low + high) / 2), (low, high)
        return candidate, (candidate.b, candidate.b)

    def _lift(self, candidate: Candidate, ruling: Ruling) -> Candidate | None:
        """(w, b) stretched by a few ulps, so that rounding leaves the margin's rows outside it and not inside.

        Inside, an error of one ulp costs C times that, which for a large C is more than the tolerance.
        """
        problem = self.problem
        w = candidate.w
        b = candidate.b
        near = np.flatnonzero((np.abs(ruling.certificate.margins - 1) < 1e-7) & (problem.cost > 0))
        if not len(near) or not w.any():
            return None
        X = rows.take(problem.X, near)
        signs = problem.signs[near]
        stretch = 0.0
        for _ in range(12):
            lifted = replace(candidate, w=w + stretch * w, b=b + stretch * b)
            if problem.constraints is not None:
                lifted = replace(lifted, w=problem.constraints.clip(lifted.w))
            excess, error = rounding.precise_scores(X, lifted.w, signs, lifted.b)
            if (shortfall := float(np.max(error - signs * excess))) <= 0:
                return lifted if stretch else None
            stretch = 1.5 * stretch + shortfall + EPS
        return None
