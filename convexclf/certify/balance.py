"""Repairs that cancel the pull on a free intercept by lowering some multipliers."""

from functools import reduce

import numpy as np

from convexclf.certify.gap import DualPoint, Repaired
from convexclf.problems.design import Design
from convexclf.problems.operator import Pull
from convexclf.rows import Array
from convexclf.rows.matrices import dot
from convexclf.rows.rounding import gamma


def unrepaired(has_intercept: bool, point: DualPoint, _: float) -> Repaired:
    """For a b that is penalised, or absent."""
    return Repaired(point.pull, _all_but_b(point) | has_intercept)


def balance_classes(point: DualPoint, _: float) -> Repaired:
    """A free b needs Σαᵢyᵢ + Σμₖhₖ = 0 exactly. Shrinking the multipliers on the heavier side brings that about."""
    pull = point.pull
    balance = pull.values[-1]
    parts = [
        (term, charge.duals[0], part)
        for term, charge in zip(point.terms.with_multipliers, point.charges, strict=True)
        for part in charge.duals
    ]
    total = sum(dot(np.sign(leading) * np.abs(term.on_b), part) for term, leading, part in parts)
    if total == 0:
        return Repaired(pull, _all_but_b(point))
    shrink = 2 * abs(balance) / (total + abs(balance))
    doubt = 4 * pull.errors[-1] / total  # Twice the slope of that share in the balance, to spare.
    doubt += 2 * gamma(sum(part.size for *_, part in parts)) * shrink  # The rounding of the total.
    if point.precise is False:  # The pull is left as it was, and the shrinking counts as error.
        pull = pull._replace(errors=pull.errors + (shrink + doubt) * pull.sizes)
    else:
        heavier = (
            term.pull(-shrink * part * (term.on_b * leading * balance > 0), False) for term, leading, part in parts
        )
        pull = reduce(Pull.plus, heavier, pull._replace(errors=pull.errors + doubt * pull.sizes))
    return Repaired(pull, _all_but_b(point), shrink=shrink + doubt)


def balance_flows(design: Design, point: DualPoint, _: float) -> Repaired:
    """Read αᵢₖ as a flow from class yᵢ to class k. Free intercepts need as much flow into each class as out of it.

    A flow that misses this by δ in all is a balanced flow plus paths that carry δ. Each path has under K edges and
    passes a class once. So removing the paths lowers Σα by at most (K − 1)·δ, and moves each entry of the pull by at
    most 2δ times the largest entry of its column.
    """
    pull = point.pull
    imbalance = float(np.sum(np.abs(pull.values[:, -1]) + pull.errors[:, -1])) / 2
    largest = design.norms[:-1] * design.scale
    if point.precise is not False:
        largest = np.minimum(largest, design.rows.column_maxima())
    errors = pull.errors + 2 * imbalance * np.append(1.01 * largest, 0.0)
    excess = point.values[0].excess
    shortfall = float(np.max(excess.errors - excess.values, where=point.charges[0].duals[0] > 0, initial=0))
    return Repaired(pull._replace(errors=errors), _all_but_b(point), cost=(len(errors) - 1) * imbalance * shortfall)


def _all_but_b(point: DualPoint) -> Array:
    width = point.theta.shape[-1]
    return np.asarray(np.arange(width) < width - 1)
