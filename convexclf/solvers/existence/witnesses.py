"""The errors that word a checked conflict among margins and constraints."""

from collections import defaultdict

import numpy as np

from convexclf.certify.exact.farkas import Combination
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.errors import InputError, NotSeparableError, listed
from convexclf.problems.problem import Problem
from convexclf.results import short
from convexclf.rows import Array


def not_separable(problem: Problem, system: Inequalities, conflict: Combination) -> NotSeparableError:
    weights = _on_margins(problem, system, conflict)
    return _hulls_meet(problem, weights) if problem.is_binary else _pairs_cancel(problem, weights)


def unmet(problem: Problem, system: Inequalities, conflict: Combination, words: str) -> InputError:
    """`words` has a place for the constraints that take part."""
    assert problem.constraints is not None
    origins = problem.constraints.inequalities()[2]
    by_constraint = np.bincount(origins, np.bincount(conflict.rows, conflict.weights, system.n)[len(system.owners) :])
    multipliers: dict[str, float] = defaultdict(float)
    for row in np.flatnonzero(by_constraint):
        multipliers[problem.describe_constraint(row)] += float(by_constraint[row])
    weights = _on_margins(problem, system, conflict)
    return InputError(words.format(listed(multipliers)), multipliers=dict(multipliers), weights=weights)


def _on_margins(problem: Problem, system: Inequalities, conflict: Combination) -> Array:
    """The combination's weights per row, or with more classes per row and rival."""
    on_margins = np.bincount(conflict.rows, conflict.weights, system.n)[: len(system.owners)]
    weights = np.zeros((problem.rows.n, *problem.shape[:-1]))
    if problem.is_binary:
        return np.bincount(system.owners, on_margins, len(weights))
    np.add.at(weights, (system.owners, system.rivals(len(problem.classes))), on_margins)
    return weights


def _hulls_meet(problem: Problem, weights: Array) -> NotSeparableError:
    has_intercept = problem.has_intercept
    weights = weights * (2 if has_intercept else 1)  # Each class holds half of the weight.
    chosen = np.flatnonzero(weights)
    is_positive = problem.signs[chosen] > 0
    point = problem.rows.take(chosen).T @ (weights[chosen] * is_positive) * has_intercept
    if has_intercept:
        negative, positive = problem.data.class_names
        reason = (
            f"the point {short(point, 4)} is a weighted mean "
            f"of the rows [{listed(chosen[is_positive])}] (class {positive}) "
            f"and also of [{listed(chosen[~is_positive])}] (class {negative})"
        )
    else:
        reason = f"with no intercept, a weighted mean of yᵢxᵢ over rows {listed(chosen)} is zero"
    what = "the classes"
    advice = "Use the soft margin (SoftMarginSVM, --model soft-margin)"
    if problem.hard_rows is not None:
        what = "the hard rows"
        advice = "Leave one of them out of the hard rows"
    return NotSeparableError(
        f"no hyperplane separates {what}: {reason}, counting rows from 0. {advice}, or check those rows' labels",
        weights=weights,
        rows=chosen,
        point=point,
    )


def balls_meet(problem: Problem, system: Inequalities, conflict: Combination) -> NotSeparableError:
    """Under a robust margin, where the classes' hulls are too near each other."""
    has_intercept = problem.has_intercept
    weights = _on_margins(problem, system, conflict) * (2 if has_intercept else 1)
    chosen = np.flatnonzero(weights)
    X = problem.rows.take(chosen)
    is_positive = problem.signs[chosen] > 0
    length = np.linalg.norm(X.T @ (weights * problem.signs)[chosen], float(problem.robust_norm or 2))
    reason = f"with no intercept, a weighted mean of yᵢxᵢ over rows {listed(chosen)} is only {length:.6g} from zero"
    if has_intercept:
        negative, positive = problem.data.class_names
        reason = (
            f"a weighted mean of the rows [{listed(chosen[is_positive])}] (class {positive}) is only {length:.6g} "
            f"from one of [{listed(chosen[~is_positive])}] (class {negative})"
        )
    return NotSeparableError(
        f"no hyperplane separates the rows once each may move by {problem.robust:g}: {reason}, counting rows from 0. "
        f"Give a robust below {length / (1 + has_intercept):.6g}, or let those rows have slack",
        weights=weights,
        rows=chosen,
        point=X.T @ weights[chosen] / 2 * has_intercept,
    )


def _pairs_cancel(problem: Problem, weights: Array) -> NotSeparableError:
    names = problem.data.class_names
    rows, rivals = np.nonzero(weights)
    pairs = (f"row {row} against class {names[k]}" for row, k in zip(rows, rivals, strict=True))
    return NotSeparableError(
        "no linear scores put every row's own class first: whatever the weights, a weighted mean of these margins "
        f"is zero: {listed(pairs)}, counting rows from 0. Give a C for the soft margin, or check those rows' labels",
        weights=weights,
        rows=np.unique(rows),
        point=None,
    )
