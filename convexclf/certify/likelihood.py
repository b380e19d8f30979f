"""objective − optimum ≤ (a bound at the computed scores) + (what the scores' rounding can do), for a likelihood.

The bound is `decrement`'s where the objective is smooth and all of w or none of it is penalised, and otherwise
`composite`'s.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.decrement import dual_sizes, in_flat_directions, least_bound
from convexclf.certify.penalty import constraint_gap
from convexclf.certify.rank import Identified
from convexclf.certify.rounding import SUM_ERROR, Bounded
from convexclf.problems.candidate import Candidate, Certificate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row

TIGHT = 1e-15  # A share of the objective below which a better bound could not show in the gap.
NEGLIGIBLE = 1e-30  # A row's share of the objective below which it is surely classified.
UNCERTAIN = 0.25  # A smaller error in each score cannot double the slope of a loss.


def likelihood_gap(problem: Problem, design: Design, candidate: Candidate, *, precise: bool) -> Certificate:
    """Certify an MLE, or a likelihood with a ridge on all of w. `precise` computes the margins in doubled precision."""
    fit = Fit.of(problem, candidate, precise)
    duals = fit.duals
    gap = 0.0
    if precise:
        problem, design, gap = without_negligible_rows(problem, design, fit.margins)
        duals = duals * per_row(problem.cost > 0, duals)
    bound, to_distance = least_bound(problem, design, candidate, fit.margins, duals, TIGHT * fit.objective, precise)
    gap += bound + constraint_gap(problem, candidate) + in_flat_directions(problem, design, candidate)
    if problem.is_penalised and not problem.is_binary:  # What all classes share moves no score and only adds penalty.
        gap += problem.penalty_value(candidate.w.mean(axis=0), candidate.b.mean())
    return fit.certificate(gap, to_distance)


@dataclass(frozen=True)
class Fit:
    """A likelihood at a candidate's scores as they were computed, to which its dual weights belong."""

    objective: float
    margins: Array
    duals: Array
    """Each row's cost times its dual weights."""
    error: float
    """What the rounding of the scores and of the sum can do to the objective."""
    in_scores: float
    """The length of the scores' errors, weighted by the root of the cost."""

    @classmethod
    def of(cls, problem: Problem, candidate: Candidate, precise: bool) -> Fit:
        margins = rounding.bounded_margins(problem, candidate.w, candidate.b, precise=precise)
        m = margins.values
        duals = problem.dual_weights(m)
        sizes = dual_sizes(problem, duals)
        objective = problem.objective_at(candidate.w, candidate.b, m)
        in_subtraction = 0.0 if problem.is_binary else rounding.in_subtraction(m)
        error = loss_of_uncertain_rows(problem, margins) + 2 * SUM_ERROR * objective
        error += 2 * (margins.weighted_error(sizes) + float(np.sum(np.abs(sizes) * in_subtraction)))
        error += 4 * rounding.error_in_linear_part(problem, m, margins.errors * (margins.errors > UNCERTAIN))
        in_scores = (margins.norm + np.linalg.norm(in_subtraction)) * np.sqrt(problem.cost.max())
        return cls(objective, m, duals, error, float(in_scores))

    def certificate(self, gap: float, to_distance: float) -> Certificate:
        """From the gap at the computed scores, and the factor from √(2·gap) to a distance in w."""
        alpha = self.duals if self.duals.ndim == 1 else self.duals.max(axis=1)
        w_error = float(to_distance * np.sqrt(2 * gap + self.in_scores**2)) if to_distance < np.inf else np.inf
        return Certificate(self.objective, float(gap + self.error), w_error, self.margins, alpha)


def loss_of_uncertain_rows(problem: Problem, margins: Bounded) -> float:
    """Twice the worst loss of the rows whose margins are too uncertain for the computed slope to bound it."""
    is_uncertain = (margins.errors > UNCERTAIN).reshape(len(problem.cost), -1).any(axis=1) & (problem.cost > 0)
    if not is_uncertain.any():
        return 0.0
    loss = problem.loss_function
    worst = margins.values - loss.improving_signs(margins.values) * margins.errors
    return 2 * float(problem.cost[is_uncertain] @ loss.value(worst)[is_uncertain])


def without_negligible_rows(problem: Problem, design: Design, m: Array) -> tuple[Problem, Design, float]:
    """Rows with next to no loss get no part in the dual. That costs only their loss, and keeps outliers out of it."""
    unchanged = (problem, design, 0.0)
    losses = problem.cost * problem.loss_function.value(m)
    weights = problem.sample_weight * (losses >= NEGLIGIBLE * losses.sum())
    if np.array_equal(weights, problem.sample_weight):
        return unchanged
    data = replace(problem.data, weights=weights)
    if not problem.is_penalised and not problem.has_intercept and not data.column_norms.any():
        return unchanged
    rest = problem.replace(data=data)
    trimmed = Identified.of(rest, Design.of(rest)).design
    if trimmed.width != design.width:  # The other rows span less, so these are separated, and must stay to show it.
        return unchanged
    return rest, trimmed, float(losses[weights == 0].sum())
