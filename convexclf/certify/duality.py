"""Weak duality: for any multipliers α that the dual allows, with v = Σαᵢyᵢ(xᵢ, 1),

    objective − optimum ≤ (the penalty's Fenchel–Young gap at θ and v) + Σ (each row's Fenchel–Young gap).

Every term is non-negative and is computed with its rounding error added, so nothing cancels. The first is in `penalty`,
with the constraints' terms, and the loss supplies its own, `Loss.gap_bound`.
"""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.penalty import (
    PenaltyGap,
    constraint_gap,
    distance_bound,
    hard_rows_gap,
    only_intercept,
    penalty_gap,
)
from convexclf.certify.rounding import SUM_ERROR, Bounded
from convexclf.problems.candidate import Candidate, Certificate
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, Rows, as_rows
from convexclf.rows.matrices import norm
from convexclf.rows.threads import by_runs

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

    of_losses = alpha if problem.hard_rows is None else np.where(problem.is_hard_row, 0.0, alpha)
    found = _gap_rows(problem, candidate, of_losses, excess, precise)
    excess.values[found.rows] = -found.shortfall
    gap = float(loss.gap_bound(found.shortfall, found.error, of_losses[found.rows], cost[found.rows]).sum())
    gap += hard_rows_gap(problem, candidate, alpha)

    tail = np.zeros(0)
    if precise and loss.is_piecewise_linear and candidate.alpha_tail is not None:
        has_room = 2 * np.abs(candidate.alpha_tail) < np.minimum(of_losses, problem.caps - alpha)
        tail = np.where(has_room, candidate.alpha_tail, 0)
        gap += float(np.abs(tail[found.rows]) @ (np.abs(found.shortfall) + found.error))

    objective = problem.penalty_value(candidate.w, candidate.b)
    error = 0.0
    if problem.is_hard:
        gap += infeasibility(problem, candidate, found.shortfall + found.error) * objective
    else:
        objective += float(np.sum(by_runs(lambda c, e: c * loss.value_at_shortfall(-e), cost, excess.values)))
        error = _error_in_losses(problem, excess, found)

    on_penalty = balanced_penalty_gap(problem, candidate, alpha, tail, precise)
    gap = (gap + on_penalty.gap + constraint_gap(problem, candidate)) * (1 + SUM_ERROR)
    gap += on_penalty.shrink * objective
    w_error = distance_bound(problem, gap, on_penalty.residual)
    gap += error + 2 * SUM_ERROR * objective
    margins = np.add(excess.values, loss.level, out=excess.values)
    return Certificate(objective, float(gap), w_error, margins, alpha)


def _gap_rows(problem: Problem, candidate: Candidate, alpha: Array, excess: Bounded, precise: bool) -> GapRows:
    loss = problem.loss_function

    def has_gap(cost: Array, cap: Array, alpha: Array, excess: Array, error: Array) -> Array:
        has_none = cost == 0
        if loss.has_slack:
            has_none |= (alpha == 0) & (excess > error)
        if loss.is_piecewise_linear:
            has_none |= (alpha == cap) & (excess < -error)
        return np.asarray(~has_none)

    chosen = np.flatnonzero(by_runs(has_gap, problem.cost, problem.caps, alpha, excess.values, excess.errors))
    if precise or not loss.is_piecewise_linear:
        return GapRows(chosen, -excess.values[chosen], excess.errors[chosen])

    # At a kink an error in m enters the gap unsquared, so these few rows are worth computing well.
    signs = problem.signs[chosen]
    scores, errors = rounding.precise_scores(problem.rows.among(chosen), candidate.w, loss.level * signs, candidate.b)
    return GapRows(chosen, -signs * scores, errors)


def infeasibility(problem: Problem, candidate: Candidate, shortfalls: Array) -> float:
    """For the hard margin, the share of the objective that it costs to lengthen (w, b) until every margin is met."""
    violation = float(np.max(shortfalls, initial=0))
    if not violation < LARGEST_VIOLATION:
        return np.inf
    lengthened = replace(candidate, w=candidate.w / (1 - violation), b=candidate.b / (1 - violation))
    return 3 * violation if constraint_gap(problem, lengthened) < np.inf else np.inf


def _error_in_losses(problem: Problem, excess: Bounded, found: GapRows) -> float:
    """How far the margins' errors can move the sum of the losses: each error times the steepest slope within it."""
    loss = problem.loss_function
    slopes = by_runs(
        lambda c, m, error: c * loss.slope_at_shortfall(error - m), problem.cost, excess.values, excess.errors
    )
    if not loss.is_piecewise_linear:
        return excess.weighted_error(slopes)
    slopes[found.rows] = 0  # These have smaller errors of their own.
    on_gap_rows = problem.cost[found.rows] @ (loss.slope_at_shortfall(found.shortfall + found.error) * found.error)
    return excess.weighted_error(slopes) + float(on_gap_rows)


def balanced_penalty_gap(
    problem: Problem, candidate: Candidate, alpha: Array, tail: Array, precise: bool
) -> PenaltyGap:
    """The penalty's gap at α, once that has shrunk as far as a free intercept needs."""
    rows = problem.rows
    norms = problem.data.column_norms
    signed = alpha * problem.signs
    whole = alpha + tail if tail.any() else alpha
    terms = norm(np.maximum(alpha, whole) if tail.any() else alpha) * norms  # At least Σᵢ αᵢ|xᵢⱼ|.
    if precise:
        v, error = rounding.precise_combine(rows, signed).rounded()
    else:
        v = rows.combine(signed)
        error = rounding.combine_error(rows) * terms
        if len(tight := _at_their_l1_weight(problem, v, error)):
            v[tight], error[tight] = _precise_on_columns(rows, signed, tight)
            precise = True
    if tail.any():
        error = error + EPS * np.abs(v) + rounding.combine_error(rows) * np.linalg.norm(tail) * norms
        v = v + rows.combine(tail * problem.signs)
    balance, balance_error = rounding.precise_sum(np.append(signed, tail * problem.signs) if tail.any() else signed)

    shrink = 0.0
    on_b = _prices_on_b(problem, candidate)
    if problem.has_free_intercept and on_b.any():
        balance, balance_error = rounding.precise_sum(np.concatenate([signed, tail * problem.signs[: len(tail)], on_b]))
        balance_error += EPS * np.abs(on_b).sum()
    if problem.has_free_intercept and (alpha.any() or on_b.any()):
        # A free b needs Σαᵢyᵢ + Σμₖhₖ = 0 exactly. Shrinking the multipliers on the heavier side brings that about.
        total = float(whole.sum() + np.abs(on_b).sum())
        shrink = 2 * abs(balance) / (total + abs(balance))
        shrink_error = 4 * balance_error / total  # Twice the slope of that share in the balance, to spare.
        if precise:
            v = v - shrink * rows.combine(np.where(signed * balance > 0, whole * problem.signs, 0))
            error = error + EPS * np.abs(v) + shrink * (rounding.combine_error(rows) + SUM_ERROR) * terms
        # In plain precision v is left as it was, and the shrinking counts as error. 1.01 covers the share's rounding.
        error = error + (shrink_error + (0 if precise else 1.01 * shrink)) * terms
        shrink = 1.01 * shrink + shrink_error
        if problem.constraints is not None and candidate.prices is not None:
            error = error + 1.01 * shrink * (np.abs(candidate.prices * (on_b != 0)) @ abs(problem.constraints.on_w))

    found = penalty_gap(
        problem, candidate, np.append(v, balance), np.append(error, balance_error), only_intercept(problem)
    )
    return found._replace(shrink=shrink + found.shrink)


def _at_their_l1_weight(problem: Problem, v: Array, error: Array) -> Array:
    """With no ridge the dual needs |v| ≤ l1, so in these columns the error of v would count unsquared."""
    penalty = problem.penalty_function
    is_near = (np.abs(v) + 10 * error > penalty.l1[:-1]) | (problem.constraints is not None)
    return np.flatnonzero((penalty.ridge[:-1] == 0) & is_near)


def _precise_on_columns(rows: Rows, u: Array, columns: Array) -> tuple[Array, Array]:
    if 4 * len(columns) <= rows.d and rows.is_local:
        return rounding.precise_combine(as_rows(rows.columns(columns)), u).rounded()
    v, error = rounding.precise_combine(rows, u).rounded()
    return v[columns], error[columns]


def _prices_on_b(problem: Problem, candidate: Candidate) -> Array:
    """Each constraint's multiplier μₖ times its coefficient hₖ of b."""
    if problem.constraints is None or candidate.prices is None:
        return np.zeros(0)
    return np.asarray(candidate.prices * problem.constraints.on_b)
