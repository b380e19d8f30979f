"""Weak duality for a likelihood beside any penalty: an L1 term, or none at all on some of the coefficients.

The dual needs the gradient in the unpenalised coefficients to be exactly zero. A Newton step in those alone moves the
fitted probabilities to such a point, at a cost of at most its decrement λ², as `decrement` shows. By Cauchy–Schwarz,
that changes the gradient in a penalised coefficient j by at most λ·√Hⱼⱼ. So with v known to within that,

    objective − optimum ≤ λ² + (the penalty's Fenchel–Young gap at θ and v).

A finite λ also shows that no direction among the unpenalised coefficients raises the likelihood forever.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from convexclf.certify import hessian
from convexclf.certify.decrement import (
    SHORT_STEP,
    bounded_combination,
    bounded_gradient,
    hessian_bound,
    in_flat_directions,
)
from convexclf.certify.likelihood import Fit
from convexclf.certify.penalty import constraint_gap, only_intercept, penalty_gap
from convexclf.certify.rank import Identified
from convexclf.certify.rounding import SUM_ERROR, gamma
from convexclf.problems.candidate import Candidate, Certificate
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row


def is_composite(problem: Problem) -> bool:
    """Whether the problem needs this bound.

    `decrement` takes a ridge on all of w, but not constraints that keep the classes' weights from summing to zero.
    `duality` takes an L1 term on all of w, but only beside the plain logistic loss.
    """
    penalty = problem.penalty_function
    if not (problem.loss_function.is_likelihood and problem.is_penalised):
        return False
    if penalty.is_free[:-1].any():
        return True
    if not problem.is_binary:
        return penalty.has_l1 or problem.constraints is not None
    return penalty.has_l1 and (problem.data.targets is not None or problem.data.offset is not None)


@dataclass(frozen=True, eq=False)
class FreePart:
    """A likelihood's unpenalised coefficients, as an MLE of their own."""

    problem: Problem
    columns: Array
    """Its features' places among all."""
    design: Design
    identified: Identified

    @classmethod
    def of(cls, whole: Problem) -> FreePart | None:
        """None if there is no such coefficient. An intercept alone is the weight of a column of ones."""
        columns = np.flatnonzero(whole.penalty_function.is_free[:-1] & (whole.data.column_norms > 0))
        if not len(columns) and not whole.has_free_intercept:
            return None
        data = (
            whole.data.with_columns(columns) if len(columns) else whole.data.with_features(np.ones((whole.rows.n, 1)))
        )
        constraints = None
        if (given := whole.constraints) is not None and (len(columns) or given.names_b):
            weights = np.add.outer(np.arange(whole.scores_per_row) * whole.rows.d, columns).ravel()
            matrix = given.matrix[:, np.append(weights, [-1] * whole.has_free_intercept).astype(int)]
            matrix.resize((matrix.shape[0], whole.scores_per_row * data.rows.d + 1))
            constraints = replace(given, matrix=matrix, targets=np.zeros_like(given.targets))
        problem = whole.replace(
            data=replace(data, weights=whole.cost, weight_fractions=None),
            C=None,
            penalty="l2",
            penalty_factor=None,
            intercept="free" if whole.has_free_intercept and len(columns) else "none",
            constraints=constraints,
        )
        design = Design.of(problem)
        return cls(problem, columns, design, Identified.of(problem, design))

    def flat_directions(self, null_space: Array, features: int) -> Array:
        """An orthonormal basis of these directions, among all the features' weights."""
        directions = np.zeros((features, null_space.shape[1]))
        directions[self.columns] = self.design.to_user(null_space)[0].T
        return np.asarray(np.linalg.qr(directions)[0])

    def decrement(self, candidate: Candidate, margins: Array, duals: Array, precise: bool) -> float:
        """At least λ²."""
        design = self.identified.design
        if design.width * self.problem.scores_per_row > hessian.LARGEST:
            return np.inf
        gradient, error = bounded_gradient(self.problem, design, candidate, duals, precise=precise)
        bound = hessian_bound(self.problem, design, np.abs(gradient) + error, margins)[0]
        return bound + in_flat_directions(self.problem, design, candidate)


def composite_gap(
    problem: Problem, design: Design, free: FreePart | None, candidate: Candidate, *, precise: bool
) -> Certificate:
    """Certify a penalised likelihood. `precise` computes the margins and sums in doubled precision.

    A solver's last step may be too short to show in w's floats, so the probabilities first move toward its dual
    weights.
    """
    fit = Fit.of(problem, candidate, precise)
    m = fit.margins
    by_row = problem.loss_function.hessians(m)
    cost = per_row(problem.cost, m)
    step = np.zeros_like(m)
    if candidate.alpha is not None and candidate.alpha.shape == m.shape:
        step = np.clip(np.nan_to_num((fit.duals - candidate.alpha) / (cost * by_row.values)), -SHORT_STEP, SHORT_STEP)
    duals = fit.duals - cost * by_row.times(step)
    of_last_step = float(np.vdot(step, cost * by_row.times(step)))

    decrement = 0.0 if free is None else free.decrement(candidate, m, duals, precise)
    v, error = bounded_combination(problem, design, duals, precise=precise)
    # The last step's own rounding is far within the like bound on its whole effect.
    moved = 1.01 * np.sqrt(decrement) + SUM_ERROR * problem.scores_per_row * np.sqrt(of_last_step)
    error = error + moved * np.sqrt(design.diagonal(cost * by_row.diagonal()))
    is_balanced = only_intercept(problem)
    if free is not None:
        is_balanced[free.columns] = True
    v, error = (_in_users_units(problem, design, each) for each in (v, error))
    if (given := problem.constraints) is not None and candidate.prices is not None:
        # The design is centred where b is free, and then the rows' gradient in b is exactly minus the constraints'.
        on_b = candidate.prices * given.on_b
        v[..., :-1] -= on_b.sum() * design.centre
        error[..., :-1] += gamma(len(on_b)) * np.abs(on_b).sum() * np.abs(design.centre)
    on_penalty = penalty_gap(problem, candidate, v, error, is_balanced)

    # Both moves together cost at most twice the sum of their χ² distances.
    gap = (2 * (of_last_step + decrement) + on_penalty.gap + constraint_gap(problem, candidate)) * (1 + SUM_ERROR)
    gap += on_penalty.shrink * fit.objective
    convexity = problem.penalty_function.strong_convexity
    to_distance = 2 * convexity**-0.5 if convexity else np.inf
    return replace(fit, duals=duals).certificate(gap if gap >= 0 else np.inf, to_distance)


def _in_users_units(problem: Problem, design: Design, gradient: Array) -> Array:
    """But for centring, which changes no entry where the gradient in b is zero."""
    d = problem.rows.d
    return problem.join(gradient[:d].T * design.scale, gradient[d] if design.has_intercept else 0.0)
