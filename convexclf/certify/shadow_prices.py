"""The range of each constraint's multiplier over all dual optima, which keep Σ multiplier·row as it is.

Its ends are the optimum's derivatives on the two sides of the constraint's bound. They differ at a kink, where the
active constraints, the rows on the margin and the weights that an L1 penalty holds at zero are linearly dependent.
"""

from typing import Any

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program, rank
from convexclf.certify.ties import TiedMultipliers, distances_from_tie
from convexclf.problems.constraints import Constraints
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices

TIED = 1e-9  # A solution is polished to rounding, so an active constraint is met this closely.


def multiplier_ranges(problem: Problem, given: Constraints, w: Array, b: Any, alpha: Array, prices: Array) -> Array:
    """The least and the greatest value of each row's multiplier, as two columns."""
    design = Design.of(problem)
    coordinates = Coordinates(problem, design)
    loss = problem.loss_function
    margins = problem.margins(w, b)
    terms = abs(given.matrix) @ np.abs(w.ravel()) + np.abs(given.targets)
    active = np.flatnonzero((np.abs(given.matrix @ w.ravel() - given.targets) <= TIED * terms) | (prices != 0))
    # Each multiplier that is free to change: its row in Σ multiplier·row, its value and its bounds.
    on_w = [given.matrix[active]]
    values = [prices[active]]
    low = [given.low[active]]
    high = [given.high[active]]
    if problem.penalty_function.has_l1:
        sizes = np.abs(w) * design.scale
        zeros = np.flatnonzero(sizes <= TIED * max(1.0, sizes.max()))
        l1 = problem.penalty_function.l1[zeros % problem.rows.d]
        v = problem.combine(problem.duals(margins, alpha))[..., :-1].ravel() + prices @ given.matrix
        on_w.append(sparse.eye_array(w.size, format="csr")[zeros])
        values.append(np.clip(-v[zeros], -l1, l1))
        low.append(-l1)
        high.append(l1)
    A = coordinates.rows_on_w(sparse.vstack(on_w, format="csr"))
    if loss.is_piecewise_linear:
        is_free = (alpha > 0) & (alpha < problem.caps) if problem.is_binary else False
        tied = TiedMultipliers.of(coordinates, alpha, (distances_from_tie(problem, margins) <= TIED) | is_free)
        A.resize((A.shape[0], tied.A.shape[1]))
        A = sparse.vstack([A, tied.A], format="csr")
        values.append(tied.values)
        low.append(np.zeros(len(tied.values)))
        high.append(tied.caps)

    ranges = np.column_stack([prices, prices])
    if len(active):
        current = np.concatenate(values)
        down = np.concatenate(low) - current
        up = np.concatenate(high) - current
        ranges[active] += _changes(A, current, down, up, len(active), Budget.of(problem))
    return np.asarray(np.clip(ranges, given.low[:, None], given.high[:, None]))


def _changes(A: sparse.csr_array, values: Array, down: Array, up: Array, count: int, budget: Budget) -> Array:
    """How far each of the first `count` multipliers can fall and rise while Σ multiplier·row stays as it is."""
    lengths = np.sqrt(matrices.row_squares(A))
    lengths[lengths == 0] = 1
    A = matrices.rescale(A, 1 / lengths)
    units = (np.abs(values * lengths).max() or 1.0) / lengths
    changes = np.zeros((count, 2))
    for row in np.flatnonzero(rank.is_in_a_dependence(A)[:count]).tolist():
        for end, side in enumerate((1, -1)):
            c = side * np.eye(1, len(values), row)[0]
            change = linear_program.least(c, A, down / units, up / units, budget)
            changes[row, end] = 0 if abs(change) <= linear_program.ACCURACY else side * change * units[row]
    return changes
