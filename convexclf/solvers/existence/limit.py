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
from convexclf.solvers.equations import factor
from convexclf.solvers.newton.minimise import minimise
from convexclf.solvers.newton.objective import Objective
from convexclf.solvers.newton.systems import Equations

NEAR = 1e-3  # A Newton step that moves no probability further than this is as good as the distance to the optimum.
SETTLED = 1e-6  # The share of a coefficient, or of what would move a score by 1, by which that step may change it.


def limiting_coefficients(problem: Problem, design: Design, witness: Separation, budget: Budget) -> Array:
    """w, then b, of which only the finite ones mean anything. One that Newton's method has not settled is NaN."""
    objective = _overlapping_part(problem, design, witness)
    part = objective.design
    try:
        theta = minimise(objective, np.zeros(design.size), Equations(), budget, steps=100).theta
    except Stuck:
        return np.full(problem.shape, np.nan)
    here = objective.at(theta)
    step = factor(here.hessian().matrix())(-here.gradient)
    limit, change = (problem.join(*problem.normalise(*design.to_user(each))) for each in (theta, step))
    is_near = np.abs(objective.loss.hessians(here.margins).times(part.times(step))).max() <= NEAR
    is_settled = np.abs(change) <= SETTLED * (np.abs(limit) + 1 / np.append(design.scale, 1.0))
    return np.where(is_near & is_settled, limit, np.nan)


def _overlapping_part(problem: Problem, design: Design, witness: Separation) -> Objective:
    system = witness.system
    rows = np.unique(system.owners[witness.overlapping])
    if design.classes:
        offset = np.zeros((design.n, len(problem.classes)))
        offset[system.owners[witness.separable], system.rivals(len(problem.classes))[witness.separable]] = -np.inf
        design = replace(design, offset=offset)
    return Objective(design, problem.loss_function, problem.cost).on(rows)
