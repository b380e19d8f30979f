"""The one gate between a guess and a solution: gap ≤ tol·objective, with no direction left out that matters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from convexclf.certify.balance import balance_classes, balance_flows, unrepaired
from convexclf.certify.collinearity import unconfirmed_columns
from convexclf.certify.decrement import NewtonStep
from convexclf.certify.free_part import FreePart
from convexclf.certify.gap import Certificate, Repair, gap
from convexclf.certify.interior import InteriorStep
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.rows.matrices import per_row

TOLERANCE = 1e-9
LARGE = 1_000_000  # Entries of X from which doubled precision is used only where the tolerance needs it.
NEGLIGIBLE = 1e-30  # A row's share of the losses below which it is surely classified.


@dataclass(frozen=True, eq=False)
class Gate:
    problem: Canonical
    tol: float = TOLERANCE

    def certify(self, candidate: Candidate, precise: bool) -> Certificate:
        """The certificate of exactly this candidate."""
        problem = self.problem
        *classes, _ = problem.shape
        if np.shape(candidate.w) != (*classes, problem.rows.d) or np.shape(candidate.b) != tuple(classes):
            raise TypeError(f"a candidate's w and b must together have the shape {problem.shape}")
        with np.errstate(all="ignore"):  # A wild guess gets an infinite gap.
            certificate = gap(problem.terms, self.repairs, candidate, precise=precise, harmless=self._harmless)
            if precise and problem.loss_function.is_likelihood:
                certificate = self._without_outliers(candidate, certificate)
        return certificate if problem.has_intercept or not np.any(candidate.b) else replace(certificate, gap=np.inf)

    @property
    def _harmless(self) -> float:
        """The share of the gap that a large likelihood may spend to spare its L1 columns a precise pass."""
        problem = self.problem
        return self.tol / 10 if problem.loss_function.is_likelihood and problem.rows.stored >= LARGE else 0.0

    def passes(self, certificate: Certificate) -> bool:
        return certificate.relative_gap <= self.tol and not len(self.unresolved_columns(certificate))

    @cached_property
    def repairs(self) -> list[Repair]:
        """The ways to cancel the pull on the coefficients that have no penalty, the cheapest first."""
        problem = self.problem
        design = problem.design
        if not problem.loss_function.is_likelihood:
            if self.free_part is not None:
                return [InteriorStep(problem, self.free_part)]
            if not problem.has_free_intercept:
                return [partial(unrepaired, problem.has_intercept)]
            return [partial(balance_flows, design) if design.classes else balance_classes]

        on_b = np.full(int(problem.has_free_intercept), problem.rows.d)
        if (free := self.free_part) is None:
            steps = [NewtonStep(problem, on_b, design.of_intercept(problem.has_free_intercept))]
        else:
            steps = [NewtonStep(problem, np.append(free.columns, on_b), free.identified.design)]
        is_smooth = not problem.penalty_function.has_kinks and problem.adversary is None
        if len(steps[0].columns) < design.width and is_smooth:
            steps.append(NewtonStep(problem, np.arange(design.width), design))  # A weak ridge alone proves little.
        return [*steps]

    @cached_property
    def free_part(self) -> FreePart | None:
        return FreePart.of(self.problem)

    @property
    def identified(self) -> Design:
        """The design, without the directions in which collinear columns leave an MLE flat."""
        free = self.free_part
        return free.identified.design if free is not None and free.problem is self.problem else self.problem.design

    def unresolved_columns(self, certificate: Certificate) -> Array:
        """The features that are too nearly collinear to fit, and yet not collinear on every row."""
        if certificate.objective == 0 or (free := self.free_part) is None or not free.identified.null_space.size:
            return np.zeros(0, int)
        problem = self.problem
        weights = problem.loss_function.dual_weight(certificate.margins)
        residuals = per_row(problem.finite_cost * problem.signs, weights) * weights
        return np.asarray(free.columns[unconfirmed_columns(free.problem, free.identified.null_space, residuals)])

    def without_negligible_rows(self, margins: Array) -> tuple[Gate, float]:
        """The other rows of a likelihood, and the losses of these. Leaving them out keeps outliers out of the dual."""
        problem = self.problem
        losses = problem.cost * problem.loss_function.value(margins)
        weights = problem.sample_weight * ~(losses < NEGLIGIBLE * losses.sum())
        if np.array_equal(weights, problem.sample_weight):
            return self, 0.0
        rest = Gate(problem.with_parts(data=replace(problem.data, weights=weights)))
        if not rest.problem.design.norms.any() or rest._free_directions != self._free_directions:
            return self, 0.0  # The other rows span less, so these are separated, and must stay to show it.
        return rest, float(np.sum(losses, where=weights < problem.sample_weight))

    def _without_outliers(self, candidate: Candidate, whole: Certificate) -> Certificate:
        """No loss is negative, so the other rows' optimum is below the whole's, and their lower bound holds for it."""
        rest, left_out = self.without_negligible_rows(whole.margins)
        if rest is self:
            return whole
        part = gap(rest.problem.terms, rest.repairs, candidate, precise=True)
        value = self.problem.terms.losses.value(candidate.w, candidate.b, precise=True)
        bound = part.gap + left_out + value.error
        return replace(whole, gap=bound, w_error=part.w_error) if bound < whole.gap else whole

    @property
    def _free_directions(self) -> int:
        return 0 if self.free_part is None else self.free_part.identified.design.width
