"""Weak duality: for any multipliers α that the dual allows, with v = Σαᵢyᵢ(xᵢ, 1),

    objective − optimum ≤ (the penalty's Fenchel–Young gap at θ and v) + Σ (each row's Fenchel–Young gap).

For ½‖w‖² the first term is ½‖w − v‖². Every term is non-negative and is computed with its rounding error added, so
nothing cancels. The loss supplies its own term, `Loss.gap_bound`.

Constraints on w add their multipliers to v, and Σ |multiplier · slack| to the bound. They must hold to `FEASIBLE`.
Multipliers that the dual does not allow are scaled toward zero until it does, which costs that share of the objective.
"""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.candidate import Candidate, Certificate
from convexclf.certify.rounding import SUM_ERROR, Bounded, gamma
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, as_rows

FEASIBLE = 256 * EPS  # Floats rarely satisfy an equality, so a constraint on w may be off by this share of its terms.
LARGEST_VIOLATION = 0.1  # Up to here, dividing (w, b) by 1 − violation adds under 3·violation to the objective.


@dataclass(frozen=True)
class GapRows:
    """The rows whose gap is not plainly zero, each with its shortfall level − m and the error in that."""

    rows: Array
    shortfall: Array
    error: Array


def duality_gap(problem: Problem, candidate: Candidate, *, precise: bool) -> Certificate:
    """Certify a penalised binary problem. `precise` takes about 25 passes over X where the plain form takes two."""
    loss = problem.loss_function
    cost = problem.cost
    excess = rounding.bounded_margins(problem, candidate.w, candidate.b, precise=precise, level=loss.level)
    alpha = cost * loss.slope_at_shortfall(-excess.values) if candidate.alpha is None else candidate.alpha
    alpha = np.clip(alpha, 0, problem.caps)

    found = _gap_rows(problem, candidate, alpha, excess, precise)
    excess.values[found.rows] = -found.shortfall
    gap = float(loss.gap_bound(found.shortfall, found.error, alpha[found.rows], cost[found.rows]).sum())

    tail = np.zeros(0)
    if precise and loss.is_piecewise_linear and candidate.alpha_tail is not None:
        has_room = 2 * np.abs(candidate.alpha_tail) < np.minimum(alpha, problem.caps - alpha)
        tail = np.where(has_room, candidate.alpha_tail, 0)
        gap += float(np.abs(tail[found.rows]) @ (np.abs(found.shortfall) + found.error))

    objective = problem.penalty_value(candidate.w, candidate.b)
    error = 0.0
    if problem.is_hard:
        gap += _infeasibility(problem, candidate, found) * objective
    else:
        objective += float(np.sum(cost * loss.value_at_shortfall(-excess.values)))
        error = _error_in_losses(problem, excess, found)

    on_penalty, residual, shrink = penalty_gap(problem, candidate, alpha, tail, precise)
    gap = (gap + on_penalty + constraint_gap(problem, candidate)) * (1 + SUM_ERROR)
    # The gaps are convex in the multipliers and sum to the objective at zero, so shrinking costs at most this share.
    gap += shrink * objective

    # Strong convexity μ gives μ‖w − w*‖²/2 ≤ gap. The residual covers a w that misses a constraint by its rounding.
    convexity = problem.penalty_function.strong_convexity
    w_error = (np.sqrt(2 * gap) + residual) / np.sqrt(convexity) if convexity else np.inf
    gap += error + 2 * SUM_ERROR * objective
    return Certificate(objective, float(gap), float(w_error), excess.values + loss.level, alpha)


def _gap_rows(problem: Problem, candidate: Candidate, alpha: Array, excess: Bounded, precise: bool) -> GapRows:
    loss = problem.loss_function
    has_no_gap = problem.cost == 0
    if loss.has_slack:
        has_no_gap |= (alpha == 0) & (excess.values > excess.errors)
    if loss.is_piecewise_linear:
        has_no_gap |= (alpha == problem.caps) & (excess.values < -excess.errors)
    chosen = np.flatnonzero(~has_no_gap)
    if precise or not loss.is_piecewise_linear:
        return GapRows(chosen, -excess.values[chosen], excess.errors[chosen])

    # At a kink an error in m enters the gap unsquared, so these few rows are worth computing well.
    found = GapRows(chosen, np.empty(len(chosen)), np.empty(len(chosen)))
    for places in np.array_split(np.arange(len(chosen)), 1 + len(chosen) // problem.rows.block_size):
        signs = problem.signs[chosen[places]]
        rows = as_rows(problem.rows.take(chosen[places]))
        scores, found.error[places] = rounding.precise_scores(rows, candidate.w, loss.level * signs, candidate.b)
        found.shortfall[places] = -signs * scores
    return found


def _infeasibility(problem: Problem, candidate: Candidate, found: GapRows) -> float:
    """For the hard margin, the share of the objective that it costs to lengthen (w, b) until every margin is met."""
    violation = float(np.max(found.shortfall + found.error, initial=0))
    if not violation < LARGEST_VIOLATION:
        return np.inf
    lengthened = replace(candidate, w=candidate.w / (1 - violation))
    return 3 * violation if constraint_gap(problem, lengthened) < np.inf else np.inf


def _error_in_losses(problem: Problem, excess: Bounded, found: GapRows) -> float:
    """How far the margins' errors can move the sum of the losses: each error times the steepest slope within it."""
    loss = problem.loss_function
    slopes = loss.slope_at_shortfall(excess.errors - excess.values)
    slopes *= problem.cost
    if not loss.is_piecewise_linear:
        return excess.weighted_error(slopes)
    slopes[found.rows] = 0  # These have smaller errors of their own.
    on_gap_rows = problem.cost[found.rows] @ (loss.slope_at_shortfall(found.shortfall + found.error) * found.error)
    return excess.weighted_error(slopes) + float(on_gap_rows)


def constraint_gap(problem: Problem, candidate: Candidate) -> float:
    """Σ |multiplier · slack| over the constraints on w; infinite if one is broken or has the wrong sign."""
    given = problem.constraints
    if given is None:
        return 0.0
    w = candidate.w
    prices = candidate.prices
    if prices is None or ((prices < given.low) | (prices > given.high)).any():
        return np.inf

    # A weight counts as if it were large enough to matter in its own column.
    norms = np.where(problem.data.column_norms > 0, problem.data.column_norms, 1.0)
    root_n = np.sqrt(problem.rows.n)
    sizes = max(float(np.max(np.abs(w) * norms)), root_n) / norms
    # A tiny column hides a large weight from the margins, but not from a constraint.
    sizes = np.minimum(sizes, max(float(np.abs(w).max()), root_n / norms.max()))
    if (given.violations(w) > FEASIBLE * (abs(given.matrix) @ sizes + np.abs(given.targets))).any():
        return np.inf
    slack, error = rounding.precise_scores(as_rows(given.matrix), w, given.targets, 0.0)
    return float(np.abs(prices) @ (np.abs(slack) + error))


def penalty_gap(
    problem: Problem, candidate: Candidate, alpha: Array, tail: Array, precise: bool
) -> tuple[float, float, float]:
    """The penalty's gap, the residual whose square is its ridge part, and the share by which α had to shrink.

    Per coefficient, with z the part of v that the L1 weight l can take up and r the ridge weight, the gap is
    (rθ − (v − z))²/2r + l|θ| − zθ. With no ridge the dual needs |v| ≤ l, and shrinking α brings that about.
    """
    v, error, shrink = _dual_point(problem, candidate, alpha, tail, precise)
    fitted = slice(problem.rows.d + problem.has_penalised_intercept)
    theta = problem.join(candidate.w, candidate.b)[fitted]
    ridge = problem.penalty_function.ridge[fitted]
    l1 = problem.penalty_function.l1[fitted]
    v = v[fitted]
    error = error[fitted]
    has_ridge = ridge > 0

    z = np.clip(v, -l1, l1)
    mismatch = np.abs(ridge * theta - (v - z)) + error + EPS * (np.abs(ridge * theta) + np.abs(v))
    residual = float(np.linalg.norm(mismatch[has_ridge] / np.sqrt(ridge[has_ridge]))) * (1 + gamma(len(theta)))
    if has_ridge.all() and not l1.any():
        return residual**2 / 2, residual, shrink

    reach = np.maximum(np.abs(v) + error, l1)[~has_ridge]
    shrink += float(np.max(1 - l1[~has_ridge] / np.maximum(reach, 1e-300), initial=0))
    unused = l1 - np.sign(theta) * np.where(has_ridge, z, v) + np.where(has_ridge, 0, error) + EPS * l1
    return residual**2 / 2 + float(np.abs(theta) @ np.maximum(unused, 0)), residual, shrink


def _dual_point(
    problem: Problem, candidate: Candidate, alpha: Array, tail: Array, precise: bool
) -> tuple[Array, Array, float]:
    """v with the constraints' multipliers in it, its error, and the share by which α shrank to balance the classes."""
    rows = problem.rows
    norms = problem.data.column_norms
    signed = alpha * problem.signs
    whole = alpha + tail if tail.any() else alpha
    terms = float(np.linalg.norm(np.maximum(alpha, whole))) * norms  # At least Σᵢ αᵢ|xᵢⱼ|.
    if precise:
        v, error = rounding.precise_combine(rows, signed).rounded()
    else:
        v = rows.combine(signed)
        error = rounding.combine_error(rows) * terms
    if tail.any():
        error = error + EPS * np.abs(v) + rounding.combine_error(rows) * np.linalg.norm(tail) * norms
        v = v + rows.combine(tail * problem.signs)
    balance, balance_error = rounding.precise_sum(np.append(signed, tail * problem.signs) if tail.any() else signed)

    shrink = 0.0
    if problem.has_free_intercept and alpha.any():
        # A free b needs Σαᵢyᵢ = 0 exactly. Shrinking the heavier class's multipliers brings that about.
        total = float(whole.sum())
        shrink = 2 * abs(balance) / (total + abs(balance))
        shrink_error = 4 * balance_error / total  # Twice the slope of that share in the balance, to spare.
        if precise:
            v = v - shrink * rows.combine(np.where(signed * balance > 0, whole * problem.signs, 0))
            error = error + EPS * np.abs(v) + shrink * (rounding.combine_error(rows) + SUM_ERROR) * terms
        # In plain precision v is left as it was, and the shrinking counts as error. 1.01 covers the share's rounding.
        error = error + (shrink_error + (0 if precise else 1.01 * shrink)) * terms
        shrink = 1.01 * shrink + shrink_error

    if problem.constraints is not None and candidate.prices is not None:
        added, added_error = rounding.precise_combine(as_rows(problem.constraints.matrix), candidate.prices).rounded()
        v = v + added
        error = error + added_error + EPS * np.abs(v)
    return np.append(v, balance), np.append(error, balance_error), shrink
