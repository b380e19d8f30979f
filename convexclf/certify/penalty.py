"""The terms of a duality gap that belong to w. With v = Σαᵢaᵢ + Σ (multiplier · the constraint's row), they are

    penalty(θ) + penalty*(v) − v·θ  +  Σ |multiplier · slack|.

For ½‖w‖² the first part is ½‖w − v‖². Constraints must hold to `FEASIBLE`. A dual point that the penalty does not allow
is scaled toward zero until it does. The whole gap is convex in the multipliers and is at most the objective at zero, so
that costs at most the same share of the objective.
"""

from typing import NamedTuple

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.rounding import gamma
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, as_rows

FEASIBLE = 256 * EPS  # Floats rarely satisfy an equality, so a constraint on w may be off by this share of its terms.


class PenaltyGap(NamedTuple):
    gap: float
    residual: float
    """Half its square is the gap's part from the ridge."""
    shrink: float
    """The share by which the multipliers had to be scaled down."""


def penalty_gap(problem: Problem, candidate: Candidate, v: Array, error: Array, is_balanced: Array) -> PenaltyGap:
    """From Σαᵢaᵢ and its error, in the shape of θ. Where `is_balanced`, the caller has shown that v is exactly zero.

    Per coefficient, with z the part of v that the L1 weight l can take up and r the ridge weight, the gap is
    (rθ − (v − z))²/2r + l|θ| − zθ. With no ridge the dual needs |v| ≤ l.
    """
    if problem.constraints is not None and candidate.prices is not None:
        added, added_error = rounding.precise_combine(as_rows(problem.constraints.matrix), candidate.prices).rounded()
        added, added_error = (
            problem.join(each[:-1].reshape(candidate.w.shape), each[-1]) for each in (added, added_error)
        )
        v = v + added
        error = error + added_error + EPS * np.abs(v)
    theta = problem.join(candidate.w, candidate.b)[..., ~is_balanced]
    v = v[..., ~is_balanced]
    error = error[..., ~is_balanced]
    ridge = problem.penalty_function.ridge[~is_balanced]
    l1 = problem.penalty_function.l1[~is_balanced]
    has_ridge = ridge > 0

    z = np.clip(v, -l1, l1)
    mismatch = np.abs(ridge * theta - (v - z)) + error + EPS * (np.abs(ridge * theta) + np.abs(v))
    residual = float(np.linalg.norm(mismatch[..., has_ridge] / np.sqrt(ridge[has_ridge]))) * (1 + gamma(theta.size))
    if has_ridge.all() and not l1.any():
        return PenaltyGap(residual**2 / 2, residual, 0.0)

    reach = np.maximum(np.abs(v) + error, l1)[..., ~has_ridge]
    shrink = float(np.max((reach - l1[~has_ridge]) / np.maximum(reach, np.finfo(float).smallest_subnormal), initial=0))
    unused = l1 - np.sign(theta) * np.where(has_ridge, z, v) + np.where(has_ridge, 0, error) + EPS * l1
    return PenaltyGap(residual**2 / 2 + float(np.vdot(np.abs(theta), np.maximum(unused, 0))), residual, shrink)


def only_intercept(problem: Problem) -> Array:
    """For `penalty_gap`: b needs no term if it is absent, or is free and the classes have been balanced."""
    return np.append(np.zeros(problem.rows.d, bool), not problem.has_penalised_intercept)


def distance_bound(problem: Problem, gap: float, residual: float) -> float:
    """Strong convexity μ gives μ‖w − w*‖²/2 ≤ gap. The residual covers a w that misses a constraint by its rounding."""
    convexity = problem.penalty_function.strong_convexity
    return float((np.sqrt(2 * gap) + residual) / np.sqrt(convexity)) if convexity else np.inf


def constraint_gap(problem: Problem, candidate: Candidate) -> float:
    """Σ |multiplier · slack| over the constraints on w; infinite if one is broken or has the wrong sign."""
    given = problem.constraints
    if given is None:
        return 0.0
    w = candidate.w
    prices = candidate.prices
    if prices is None or ((prices < given.low) | (prices > given.high)).any():
        return np.inf
    if problem.has_reference_class and w[0].any():  # The constraints are on the differences from that class.
        return np.inf

    # A weight counts as if it were large enough to matter in its own column.
    norms = np.where(problem.data.column_norms > 0, problem.data.column_norms, 1.0)
    root_n = np.sqrt(problem.rows.n)
    sizes = max(float(np.max(np.abs(w) * norms)), root_n) / norms
    # A tiny column hides a large weight from the margins, but not from a constraint.
    sizes = np.resize(np.minimum(sizes, max(float(np.abs(w).max()), root_n / norms.max())), w.size)
    sizes = np.append(sizes, max(float(np.abs(candidate.b).max()), 1.0))
    if (given.violations(w, candidate.b) > FEASIBLE * (abs(given.matrix) @ sizes + np.abs(given.targets))).any():
        return np.inf
    slack, error = rounding.precise_scores(as_rows(given.matrix), given.point(w, candidate.b), given.targets, 0.0)
    return float(np.abs(prices) @ (np.abs(slack) + error))


def hard_rows_gap(problem: Problem, candidate: Candidate, alpha: Array) -> float:
    """The same for a soft margin's hard rows, whose multipliers are their αᵢ."""
    if (chosen := problem.hard_rows) is None:
        return 0.0
    rows = problem.rows.among(chosen)
    signs = problem.signs[chosen]
    scores, error = rounding.precise_scores(rows, candidate.w, signs, candidate.b)
    if not (-signs * scores <= FEASIBLE * (1 + abs(candidate.b) + rows.absolute_times(candidate.w))).all():
        return np.inf
    return float(alpha[chosen] @ (np.abs(scores) + error))
