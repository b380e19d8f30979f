"""Weak duality, for any terms. With multipliers uₖ that each term allows, and their total pull v = Σₖ Aₖᵀuₖ,

    objective − optimum ≤ Σₖ (term k's Fenchel–Young gap at uₖ) + (the penalty's at v).

Every part is non-negative and has its rounding added, so nothing cancels. The penalty does not allow every v:

- A coefficient with no penalty needs v = 0 exactly. A *repair* shows that multipliers nearby have that, at a cost.
- An L1 weight needs |v| ≤ l1, and a norm needs a dual norm of at most 1, so all multipliers shrink by some share. The
  whole gap is convex in them and is at most the objective at zero, so that costs at most that share of the objective.

Under a robust margin, the adversary takes his part of v before the penalty does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.operator import Precision, Pull, joined
from convexclf.problems.terms.base import Charge, Value
from convexclf.problems.terms.total import Terms
from convexclf.rows import Array
from convexclf.rows.rounding import SUM_ERROR

LARGEST_VIOLATION = 0.1  # Up to here, dividing (w, b) by 1 − violation adds under 3·violation to the objective.


@dataclass(frozen=True)
class Certificate:
    """objective − gap ≤ optimum ≤ objective + gap."""

    objective: float
    gap: float
    w_error: float
    """A bound on ‖w − w*‖."""
    margins: Array
    alpha: Array

    @property
    def relative_gap(self) -> float:
        return relative(self.gap, self.objective)


def relative(gap: float, objective: float) -> float:
    if gap == objective == 0:
        return 0.0
    return gap / objective if 0 < objective < np.inf and gap >= 0 else np.inf


@dataclass(frozen=True)
class DualPoint:
    """Each term's value, charge and pull at θ. The losses come first."""

    terms: Terms
    candidate: Candidate
    values: list[Value]
    charges: list[Charge]
    pulls: list[Pull]
    precise: Precision

    @classmethod
    def of(cls, terms: Terms, candidate: Candidate, precise: bool, harmless: float = 0.0) -> DualPoint:
        guessed = terms.with_multipliers
        values = [term.value(candidate.w, candidate.b, precise=precise) for term in guessed]
        charges = [term.charge(value, candidate) for term, value in zip(guessed, values, strict=True)]
        point = cls(terms, candidate, values, charges, [], precise)._pulled(precise)
        if not precise and len(columns := terms.penalty.at_their_bound(point._left_to_penalty(), harmless)):
            return point._pulled(columns)
        return point

    @property
    def theta(self) -> Array:
        return joined(self.candidate.w, self.candidate.b)

    @property
    def of_rows(self) -> float:
        """Σαᵢ."""
        return float(sum(part.sum() for charge in self.charges if charge.alpha is not None for part in charge.duals))

    def _left_to_penalty(self) -> Pull:
        pull = self.pull
        if (adversary := self.terms.adversary) is None:
            return pull
        taken = adversary.taken(self.candidate.w, self.candidate.attack, adversary.radius * self.of_rows)
        return pull._replace(values=pull.values - joined(taken, 0.0))

    @property
    def pull(self) -> Pull:
        return reduce(Pull.plus, self.pulls)

    def _pulled(self, precise: Precision) -> DualPoint:
        pulls = []
        for term, charge in zip(self.terms.with_multipliers, self.charges, strict=True):
            leading, *tails = charge.duals
            pulls.append(reduce(Pull.plus, (term.pull(tail, False) for tail in tails), term.pull(leading, precise)))
        return replace(self, pulls=pulls, precise=precise)


class Repaired(NamedTuple):
    """There are multipliers nearby with this pull, which is exactly right in the coefficients that were repaired."""

    pull: Pull
    is_open: Array
    """The other coefficients, in which the penalty's gap is still to be charged."""
    cost: float = 0.0
    """What they add to the gap."""
    shrink: float = 0.0
    """The same, as a share of the objective."""
    to_distance: float = np.inf
    """The factor from √(2·gap) to a distance in w, if the repair has found one."""
    local_to: float = np.inf
    """That factor rests on the curvature at θ, so it holds only while √(2·gap) is at most this."""
    drift: float = 0.0
    """The share by which Σαᵢ may have changed beyond the `shrink`."""


Repair = Callable[[DualPoint, float], Repaired | None]
"""It is told the least relative cost of the repairs before it, with the penalty's gap, and may decline."""


def gap(
    terms: Terms, repairs: Iterable[Repair], candidate: Candidate, *, precise: bool, harmless: float = 0.0
) -> Certificate:
    """Certify the candidate by the best of the repairs. `precise` takes about 25 passes over X in place of two."""
    point = DualPoint.of(terms, candidate, precise, harmless)
    penalty, error = terms.penalty.bounded_value(point.theta)
    objective = penalty + sum(value.total for value in point.values)
    error += sum(value.error for value in point.values) + 2 * SUM_ERROR * objective
    of_terms = sum(charge.gap + charge.shrink * objective for charge in point.charges)
    violation = terms.losses.violation(point.values[0].excess)
    of_terms += _lengthening(terms, candidate, violation) * objective

    reach = terms.reach(candidate.w.shape[-1])
    on_theta = to_distance = local_to = np.inf
    for repair in repairs:
        if (repaired := repair(point, on_theta / objective if objective > 0 else np.inf)) is not None:
            repaired = _after_attack(point, repaired, reach)
            closing = terms.penalty.gap(point.theta, repaired.pull, repaired.is_open, reach)
            total = repaired.cost + closing.gap + (repaired.shrink + closing.shrink) * objective
            if total < on_theta:
                on_theta = total
                to_distance = repaired.to_distance
                local_to = repaired.local_to
    bound = (of_terms + on_theta) * (1 + SUM_ERROR)

    # Strong convexity μ gives μ‖w − w*‖²/2 ≤ gap. Under constraints, which w may miss by its rounding, it takes two
    # steps: w is near the minimiser of the Lagrangian, which is near to w*.
    distance = np.sqrt(2 * (bound + sum(charge.unseen for charge in point.charges)))
    if terms.others or violation:
        distance += np.sqrt(2 * on_theta)
    if convexity := terms.penalty.strong_convexity:
        to_distance = convexity**-0.5
    elif not distance <= local_to:
        to_distance = np.inf
    if objective == 0:  # No term is negative, so this needs no dual point. But it must be more than an underflow.
        is_exact = terms.losses.loss.has_slack and not point.theta[..., ~terms.penalty.is_free].any()
        bound = 0.0 if is_exact and error == 0 and of_terms < np.inf else np.inf
    is_finite = bound + error < np.inf
    w_error = to_distance * distance if is_finite and to_distance < np.inf else np.inf
    margins = terms.losses.margins(point.values[0])
    alpha = reduce(np.add, (charge.alpha for charge in point.charges if charge.alpha is not None))
    return Certificate(objective, float(bound + error) if is_finite else np.inf, float(w_error), margins, alpha)


def _after_attack(point: DualPoint, repaired: Repaired, reach: Array) -> Repaired:
    if (adversary := point.terms.adversary) is None:
        return repaired
    is_free = point.terms.penalty.is_free & (reach == np.inf)
    is_free[-1] = False
    doubt = repaired.shrink + repaired.drift + 4 * SUM_ERROR
    cost, pull = adversary.take(point.candidate, repaired.pull, point.of_rows, doubt, is_free[:-1])
    return repaired._replace(pull=pull, is_open=repaired.is_open & ~is_free, cost=repaired.cost + cost)


def _lengthening(terms: Terms, candidate: Candidate, violation: float) -> float:
    """The share of the objective that it costs to lengthen (w, b) until every row meets a hard margin."""
    if violation == 0:
        return 0.0
    if not violation < LARGEST_VIOLATION:
        return np.inf
    w, b = (part / (1 - violation) for part in (candidate.w, candidate.b))
    return 3 * violation + sum(term.value(w, b, precise=False).error for term in terms.others)
