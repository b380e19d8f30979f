"""Witnesses under a robust margin.

Take weights u ≥ 0 on the rows mᵢ − r·N(w) ≥ 1 and on the constraints gₖ·θ ≥ tₖ, such that b cancels in their sum. That
sum reads v·w − r·Σuᵢ·N(w) ≥ Σuᵢ + Σuₖtₖ. If the dual norm of v is at most r·Σuᵢ, its left side is never positive. So
the rows conflict if its right side is.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.farkas import Combination
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import RationalRows, Ratios
from convexclf.data.given import as_fraction
from convexclf.problems.canonical import Canonical
from convexclf.problems.norms.grouped import SumOfLengths
from convexclf.problems.terms.adversary import Adversary
from convexclf.rows import Array


def attack_conflict(
    system: Inequalities, adversary: Adversary, rows: Array, weights: Iterable[Any], budget: Budget
) -> Combination | None:
    """The conflict with these weights, once those on the heavier side of b are scaled down, if it is one."""
    A = system.exact(rows, budget)
    u = Ratios.of(weights).fractions()
    d = len(system.features.means)
    if system.has_intercept:
        on_b = A.times(Ratios.of(np.arange(system.width) == d)).fractions()
        sides = [on_b > 0, on_b < 0]
        totals = [abs(Fraction(np.sum(u[side] * on_b[side]))) for side in sides]
        for side, of_side in zip(sides, totals, strict=True):
            u[side] *= min(totals) / (of_side or 1)
    total = A.combine(Ratios.of(u)).fractions()
    v = total[:d] / Ratios.of(system.features.scales).fractions()
    reach = as_fraction(adversary.radius) * Fraction(np.sum(u[rows < len(system.owners)]))
    if (u < 0).any() or total[d:-1].any() or not total[-1] > 0 or not _is_within(adversary, v, reach):
        return None
    return Combination(rows[u > 0], (u[u > 0] / total[-1]).astype(float))


def _is_within(adversary: Adversary, v: Array, reach: Fraction) -> bool:
    """Whether v is no longer than that in the adversary's own norm, which is ‖·‖₂, ‖·‖∞ or ‖·‖₁."""
    of_w = adversary.norm.norm
    if len(of_w.weights) == 1:
        return bool(v @ v <= reach**2)
    return bool((np.abs(v).max() if isinstance(of_w, SumOfLengths) else np.abs(v).sum()) <= reach)


def separating_direction(problem: Canonical, w: Array, b: float) -> Array | None:
    """The part of θ that nothing holds back, if every robust margin surely grows along it and no constraint falls."""
    theta: Array = problem.join(w, b) * (problem.penalty_function.is_free & (problem.terms.reach(len(w)) == np.inf))
    rows = problem.with_parts(data=replace(problem.data, offset=None)).terms.losses.operator
    margins = rows.bounded_times(*problem.split(theta), 0.0, precise=False)
    if not (margins.values > 2 * margins.errors)[problem.sample_weight > 0].all():
        return None
    if (given := problem.constraints) is None:
        return theta
    G = RationalRows.read(given.inequalities()[0], np.zeros(len(theta), bool))
    return theta if (G.times(Ratios.of(theta)).signs() >= 0).all() else None
