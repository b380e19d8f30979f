"""The certificate: a bound on how far a candidate is above the optimum, from the user's own data on every row.

For any multipliers α that the dual allows, with v = Σαᵢyᵢxᵢ,

    objective − dual bound = ½‖w − v‖² + Σ (each row's Fenchel–Young gap).

Every term is non-negative and is computed with its rounding error added, so nothing cancels.
"""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.certify import rounding
from convexclf.certify.candidate import Candidate
from convexclf.certify.rounding import SUM_ERROR, Bounded, gamma
from convexclf.problems.losses import EPS
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array

FEASIBLE = 256 * EPS  # Floats rarely satisfy an equality, so a constraint on w may be off by this share of its terms.


@dataclass(frozen=True)
class Certificate:
    objective: float
    gap: float
    w_error: float
    margins: Array
    alpha: Array


def duality_gap(problem: Problem, candidate: Candidate, *, precise: bool) -> Certificate:
    """Certify a penalised binary problem. `precise` takes about 25 passes over X where the plain form takes two."""
    w = candidate.w
    b = candidate.b
    cost = problem.cost
    loss = problem.row_loss
    excess = rounding.bounded_margins(problem, w, b, precise=precise, level=1.0)
    margins = excess.values + 1
    ceiling = cost if loss.largest_pull == 1 else np.where(cost > 0, np.inf, 0)
    alpha = np.clip(cost * loss.pull(margins) if candidate.alpha is None else candidate.alpha, 0, ceiling)

    open_rows, shortfall, error = _open_rows(problem, candidate, alpha, excess, precise)
    excess.values[open_rows] = -shortfall
    margins[open_rows] = 1 - shortfall
    on_rows = float(loss.young(shortfall, error, alpha[open_rows], cost[open_rows]).sum())
    tail = np.zeros(0)
    if precise and problem.loss == "hinge" and candidate.alpha_tail is not None:
        tail = np.where(2 * np.abs(candidate.alpha_tail) < np.minimum(alpha, ceiling - alpha), candidate.alpha_tail, 0)
        on_rows += float(np.abs(tail[open_rows]) @ (np.abs(shortfall) + error))
    if problem.is_hard:
        # Dividing (w, b) by 1 − violation would make it feasible, which bounds the optimum from above.
        violation = float(np.max(shortfall + error, initial=0))
        objective = problem.penalty_value(w, b)
        doubt = 0.0
        can_lengthen = violation < 0.1 and constraint_gap(problem, replace(candidate, w=w / (1 - violation))) < np.inf
        on_rows += 3 * violation * objective if can_lengthen else np.inf
    else:
        if loss.is_likelihood:
            losses = loss.value(margins)
        else:  # From m − 1 itself, which is more precise than m.
            losses = np.maximum(-excess.values, 0) ** (1 if problem.loss == "hinge" else 2)
        objective = problem.penalty_value(w, b) + float(np.sum(cost * losses))
        doubt = _doubt(problem, excess)
        if problem.loss == "hinge":
            doubt += float(cost[open_rows] @ np.where(shortfall + error > 0, error, 0))

    on_penalty, residual, shrink = _penalty_gap(problem, candidate, alpha, tail, precise)
    # The gaps are convex in the multipliers and sum to the objective at zero, so shrinking costs at most this share.
    gap = (on_rows + on_penalty + constraint_gap(problem, candidate)) * (1 + SUM_ERROR) + shrink * objective
    w_error = np.sqrt(2 * gap) + residual if problem.penalty == "l2" else np.inf
    return Certificate(objective, float(gap + doubt + 2 * SUM_ERROR * objective), float(w_error), margins, alpha)


def constraint_gap(problem: Problem, candidate: Candidate) -> float:
    """Σ |multiplier · slack| over the constraints on w; infinite if one is broken or has the wrong sign."""
    given = problem.constraints
    w = candidate.w
    prices = candidate.prices
    if given is None:
        return 0.0
    sizes = np.where(problem.data.column_norms > 0, problem.data.column_norms, 1.0)
    reach = max(float(np.max(np.abs(w) * sizes)), np.sqrt(len(problem.signs))) / sizes
    # A tiny column hides a large weight from the margins, but not from a constraint.
    reach = np.minimum(reach, max(float(np.abs(w).max()), np.sqrt(len(problem.signs)) / sizes.max()))
    allowed = FEASIBLE * (abs(given.matrix) @ reach + np.abs(given.targets))
    if prices is None or (given.violations(w) > allowed).any() or ((prices < given.low) | (prices > given.high)).any():
        return np.inf
    slack, error = rounding.precise_scores(given.matrix, w, given.targets, 0.0)
    return float(np.abs(prices) @ (np.abs(slack) + error))


def _open_rows(
    problem: Problem, candidate: Candidate, alpha: Array, excess: Bounded, precise: bool
) -> tuple[Array, Array, Array]:
    """The rows whose gap is not plainly zero, with their 1 − m and its error."""
    settled = problem.cost == 0
    if not problem.row_loss.is_likelihood:
        settled |= (alpha == 0) & (excess.values > excess.errors)
    if problem.loss == "hinge":
        settled |= (alpha == problem.cost) & (excess.values < -excess.errors)
    chosen = np.flatnonzero(~settled)
    if precise or problem.loss != "hinge":
        return chosen, -excess.values[chosen], excess.errors[chosen]
    # At the hinge's kink an error in m enters the gap unsquared, so these few rows are worth computing well.
    parts = []
    for some in np.array_split(chosen, 1 + len(chosen) // rows.block_rows(problem.X)):
        signs = problem.signs[some]
        scores, error = rounding.precise_scores(rows.take(problem.X, some), candidate.w, signs, candidate.b)
        parts.append((-signs * scores, error))
    return chosen, np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _doubt(problem: Problem, excess: Bounded) -> float:
    """How far the margins' errors can move the sum of the losses; for the hinge, on rows clearly inside."""
    if problem.loss == "hinge":
        slopes: Array = excess.values < -excess.errors
    elif problem.loss == "squared_hinge":
        slopes = 2 * np.maximum(excess.errors - excess.values, 0)
    else:  # The log loss reads m itself, which costs one more rounding.
        slopes = problem.row_loss.pull(1 + excess.values - excess.errors)
        return excess.weighted_error(problem.cost * slopes) + EPS * float(
            problem.cost * slopes @ np.abs(1 + excess.values)
        )
    return excess.weighted_error(problem.cost * slopes)


def _penalty_gap(
    problem: Problem, candidate: Candidate, alpha: Array, tail: Array, precise: bool
) -> tuple[float, float, float]:
    """The penalty's gap, ‖w − v‖, and the share by which the multipliers had to shrink to be dual feasible."""
    X = problem.X
    signed = alpha * problem.signs
    w = candidate.w
    whole = alpha + tail if tail.any() else alpha
    bulk = float(np.linalg.norm(np.maximum(alpha, whole))) * problem.data.column_norms  # At least Σᵢ αᵢ|xᵢⱼ|.
    if precise:
        v, error = rounding.precise_combine(X, signed).rounded()
    else:
        v = rows.combine(X, signed)
        error = rounding.combine_error(X) * bulk
    if tail.any():
        signed_tail = tail * problem.signs
        error = error + EPS * np.abs(v) + rounding.combine_error(X) * np.linalg.norm(tail) * problem.data.column_norms
        v = v + rows.combine(X, signed_tail)
    balance, balance_error = rounding.precise_sum(np.append(signed, signed_tail) if tail.any() else signed)
    shrink = on_b = 0.0
    if problem.intercept == "penalized":
        on_b = abs(candidate.b - balance) + balance_error
    elif problem.intercept == "free" and alpha.any():
        # A free b needs Σαᵢyᵢ = 0 exactly. Shrinking the heavier class's multipliers brings that about.
        total = float(whole.sum())
        shrink = 2 * abs(balance) / (total + abs(balance))
        shrink_error = 4 * balance_error / total
        if precise:
            v = v - shrink * rows.combine(X, np.where(signed * balance > 0, whole * problem.signs, 0))
            error = error + EPS * np.abs(v) + shrink * (rounding.combine_error(X) + SUM_ERROR) * bulk
        error = error + (shrink_error + (0 if precise else 1.01 * shrink)) * bulk
        shrink = 1.01 * shrink + shrink_error
    if problem.constraints is not None and candidate.prices is not None:
        pushed, push_error = rounding.precise_combine(problem.constraints.matrix, candidate.prices).rounded()
        error = error + push_error + EPS * np.abs(v + pushed)
        v = v + pushed
    if problem.penalty == "l2":
        residual = float(np.hypot(np.linalg.norm(np.abs(w - v) + error), on_b)) * (1 + gamma(len(w)))
        return residual**2 / 2, residual, shrink
    # The L1 dual needs |vⱼ| ≤ 1, and then the gap is ‖w‖₁ − w·v.
    shrink += max(0.0, 1 - 1 / max(float(np.max(np.abs(v) + error)), 1.0))
    return float(np.abs(w) @ np.maximum(1 - np.sign(w) * v + error + EPS, 0)) + on_b**2 / 2, np.inf, shrink
