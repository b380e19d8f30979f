"""Weak duality for the multi-class hinge. Pair (i, k) has the row aᵢₖ = (e_yᵢ − eₖ) ⊗ (xᵢ, 1), and with v = Σαᵢₖaᵢₖ,

    objective − optimum ≤ (the penalty's Fenchel–Young gap at θ and v) + Σ (each row's Fenchel–Young gap).

Free intercepts need v's part for each class's b to be exactly zero. Read αᵢₖ as a flow from class yᵢ to class k: the
flow into each class must equal the flow out of it. A flow that misses this by δ in all is a balanced flow plus paths
that carry δ. Each path has under K edges and passes a class once. So removing the paths lowers Σα by at most (K − 1)·δ,
and moves each entry of v by at most 2δ times the largest entry of its column.
"""

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.duality import infeasibility
from convexclf.certify.penalty import constraint_gap, distance_bound, only_intercept, penalty_gap
from convexclf.certify.rounding import SUM_ERROR, Precise, gamma
from convexclf.problems.candidate import Candidate, Certificate
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, Matrix, as_rows


def pair_gap(problem: Problem, loss: PairLoss, candidate: Candidate, *, precise: bool) -> Certificate:
    """Certify a multi-class SVM. `precise` computes every row and sum in doubled precision."""
    cost = problem.cost
    scores = rounding.bounded_margins(problem, candidate.w, candidate.b, precise=False)
    shortfalls = loss.shortfalls(scores.values)
    errors = scores.errors + loss.own(scores.errors)[:, None] + rounding.in_subtraction(scores.values) + EPS
    has_no_pair = loss.is_own(errors) | (cost == 0)[:, None]
    shortfalls[has_no_pair] = errors[has_no_pair] = 0
    alpha = _feasible(problem, loss, candidate, shortfalls)

    # At a kink an error enters the gap unsquared, so the rows that have any gap are worth computing well.
    gaps = loss.pair_gap_bound(shortfalls, errors, alpha, cost)
    chosen = np.flatnonzero((gaps != 0) | (precise & (cost > 0)))
    shortfalls[chosen], errors[chosen] = precise_shortfalls(problem, candidate.w, candidate.b, chosen)
    gap = float(loss.on(chosen).pair_gap_bound(shortfalls[chosen], errors[chosen], alpha[chosen], cost[chosen]).sum())

    objective = problem.penalty_value(candidate.w, candidate.b)
    error = 0.0
    if problem.is_hard:
        gap += infeasibility(problem, candidate, shortfalls + errors) * objective
    else:
        objective += float(np.sum(cost * loss.of_shortfalls(shortfalls)))
        error = float(cost @ loss.of_shortfalls(errors * (shortfalls + errors > 0)))

    v, v_error = _combination(problem, loss, alpha, precise)
    if problem.has_free_intercept:
        imbalance = float(np.sum(np.abs(v[:, -1]) + v_error[:, -1])) / 2
        v_error[:, :-1] += 2 * imbalance * _largest_entries(problem, precise)
        gap += (len(v) - 1) * imbalance * float(np.max(shortfalls + errors, where=alpha > 0, initial=0))
    on_penalty = penalty_gap(problem, candidate, v, v_error, only_intercept(problem))
    gap = (gap + on_penalty.gap + constraint_gap(problem, candidate)) * (1 + SUM_ERROR)
    # Multipliers that share a cap may pass it by the rounding of their sum, which a like shrinking takes back.
    gap += (on_penalty.shrink + 4 * gamma(len(v)) * loss.shares_slack) * objective
    w_error = distance_bound(problem, gap, on_penalty.residual)
    gap += error + (2 * SUM_ERROR + gamma(len(v))) * objective
    return Certificate(objective, gap, w_error, scores.values, alpha)


def precise_shortfalls(problem: Problem, w: Array, b: Array, chosen: Array) -> tuple[Array, Array]:
    """1 − mᵢₖ on the chosen rows, and each entry's error. Both are zero for a row's own class."""
    if not len(chosen):
        return np.zeros((0, len(b))), np.zeros((0, len(b)))

    def on_block(block: Matrix, codes: Array) -> Array:
        rows = as_rows(block)
        by_class = [rounding.precise_times(rows, own_w).plus(own_b) for own_w, own_b in zip(w, b, strict=True)]
        high, low, error = (np.column_stack([getattr(z, part) for z in by_class]) for part in ("high", "low", "error"))
        own = (np.arange(len(codes))[:, None], codes[:, None])
        values, errors = Precise(high, low, error).plus(-high[own], -low[own], error[own]).plus(1.0).rounded()
        values[own] = errors[own] = 0
        return np.stack([values, errors], axis=1)

    both = problem.rows.among(chosen).map(on_block, problem.data.codes[chosen])
    return both[:, 0], both[:, 1]


def _feasible(problem: Problem, loss: PairLoss, candidate: Candidate, shortfalls: Array) -> Array:
    """The candidate's multipliers within their bounds."""
    alpha = loss.steepest(shortfalls) * (problem.C or 0) * problem.sample_weight[:, None]
    if candidate.alpha is not None:
        alpha = np.clip(candidate.alpha, 0, problem.cost[:, None]) * ~loss.is_own(shortfalls)
    if (
        loss.shares_slack
        and (is_over := (sums := alpha.sum(axis=1)) > problem.cost * (1 + gamma(alpha.shape[1]))).any()
    ):
        alpha[is_over] *= (problem.cost[is_over] / sums[is_over])[:, None]
    return np.asarray(alpha)


def _combination(problem: Problem, loss: PairLoss, alpha: Array, precise: bool) -> tuple[Array, Array]:
    """Σαᵢₖaᵢₖ and its error. Each row's sum over its rivals is kept in doubled precision."""
    rows = problem.rows
    norms = problem.data.column_norms
    is_own = loss.is_own(alpha)
    sums = sum((Precise(by_rival, 0.0, 0.0) for by_rival in alpha.T[1:]), Precise(alpha[:, 0], 0.0, 0.0))
    high = np.where(is_own, sums.high[:, None], -alpha)
    low = is_own * sums.low[:, None]
    lost = np.linalg.norm(sums.error)

    if precise:
        by_class = [rounding.precise_combine(rows, column).rounded() for column in high.T]
        on_w, error = (np.array(part) for part in zip(*by_class, strict=True))
    else:
        on_w = rows.combine(high).T
        error = rounding.combine_error(rows) * np.outer(np.linalg.norm(high, axis=0), norms)
    on_w = on_w + rows.combine(low).T
    error += EPS * np.abs(on_w) + (rounding.combine_error(rows) * np.linalg.norm(low) + lost) * norms
    on_b, b_error = np.transpose([rounding.precise_sum(column) for column in np.vstack([high, low]).T])
    return problem.join(on_w, on_b), problem.join(error, b_error + np.sqrt(rows.n) * lost)


def _largest_entries(problem: Problem, precise: bool) -> Array:
    """At least each column's largest entry on the rows of positive weight."""
    norms = problem.data.column_norms
    return np.asarray(np.minimum(norms, problem.rows.column_maxima())) if precise else norms
