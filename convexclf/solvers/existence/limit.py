"""Where a separated likelihood tends: the MLE of the rows that overlap, once the others are predicted perfectly.

For softmax a row may be rid of some rivals and not of others. Those that it is rid of get a score of −∞.
"""

from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.separation import Separation
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solvers.newton.minimise import SmoothObjective

STATIONARY = 1e-11  # The gradient's share of its terms at which the limit counts as found.
SETTLED = 1e-8  # Further steps may change a coefficient by this share of itself, or of what moves a score by 1.


def limiting_coefficients(
    problem: Problem, design: Design, witness: Separation, is_finite: Array, budget: Budget
) -> Array | None:
    """w, then b, of which only the finite ones mean anything. None unless Newton's method comes to rest on those."""
    objective = _overlapping_part(problem, design, witness)
    try:
        first = objective.minimise(np.zeros((design.width, *problem.shape[:-1])), budget)
        second = objective.minimise(first, budget, steps=3)
    except Stuck:
        return None
    part = objective.design
    alpha = objective.multipliers(part.margins_with_offset(second))
    terms = np.sqrt(design.n) * np.linalg.norm(per_row(objective.cost, alpha))
    before, after = (problem.join(*problem.normalise(*design.to_user(theta))) for theta in (first, second))
    allowed = SETTLED * (np.abs(after) + 1 / np.append(design.scale, 1.0))
    is_at_rest = (
        np.abs(part.combine(alpha)).max() <= STATIONARY * terms and (np.abs(after - before) <= allowed)[is_finite].all()
    )
    return after if is_at_rest else None


def _overlapping_part(problem: Problem, design: Design, witness: Separation) -> SmoothObjective:
    system = witness.system
    rows = np.unique(system.owners[witness.overlapping])
    if not problem.is_binary:
        offset = np.zeros((design.n, len(problem.classes)))
        offset[system.owners[witness.separable], system.rivals(len(problem.classes))[witness.separable]] = -np.inf
        design = replace(design, offset=offset)
    return SmoothObjective(design.on(rows), problem.loss_function.on(rows), problem.cost[rows])
