"""Decomposition: optimise a block of rows in memory, update every row's score, and choose the next block."""

import numpy as np

from convexclf import progress
from convexclf.budget import Budget
from convexclf.rows import Array
from convexclf.solvers.kernel.dual import Dual, Point, largest
from convexclf.solvers.kernel.polish import MOST_FREE
from convexclf.solvers.kernel.smo import smo

NEW_ROWS = 1024  # Of a block, beside the free ones.
SPARE_ROWS = 100  # On each side, beyond those that violate their condition.
LARGEST_BLOCK = 6000  # 290 MB.
STEPS_PER_ROW = 30  # A block that takes more is ill-conditioned, and pivots do better.
PATIENCE = 3
PROGRESS = 1e-3  # Each block is solved to this share of the whole violation.


def decompose(dual: Dual, point: Point, tolerance: float, budget: Budget) -> Point:
    """Until one b suits every row to `tolerance`, or the blocks become too slow."""
    random = np.random.default_rng(0)
    slow_blocks = 0
    while slow_blocks < PATIENCE:
        floors, ceilings = dual.limits(point)
        if (violation := floors.max() - ceilings.min()) <= tolerance:
            break
        progress.report_gap(min(violation, 1.0))
        rows = _block(dual, point, floors, ceilings, random)
        y = dual.signs[rows]
        beta = y * point.alpha[rows]
        low, high = (extreme(y * dual.caps[rows], 0.0) for extreme in (np.minimum, np.maximum))
        accuracy = tolerance / 2 if len(rows) == len(floors) else max(tolerance / 2, PROGRESS * violation)
        most = STEPS_PER_ROW * len(rows)
        steps = smo(dual.gram.block(rows, rows), beta, low, high, y - point.scores[rows], accuracy, most)
        changed = np.count_nonzero(np.abs(beta) != point.alpha[rows])
        budget.spend(dual.gram.work * (len(rows) ** 2 + changed * len(floors)) + 4 * steps * len(rows))
        point = dual.moved(point, rows, np.minimum(np.abs(beta), dual.caps[rows]))
        slow_blocks += bool(not changed or (steps == most and np.count_nonzero(dual.is_free(point)) <= MOST_FREE))
    return point


def _block(dual: Dual, point: Point, floors: Array, ceilings: Array, random: np.random.Generator) -> Array:
    """The rows that most want a higher b and a lower one, and the free rows."""
    if len(floors) <= 2 * NEW_ROWS:
        return np.arange(len(floors))
    free = np.flatnonzero(dual.is_free(point))
    if len(free) > LARGEST_BLOCK - NEW_ROWS:
        free = random.choice(free, LARGEST_BLOCK - NEW_ROWS, replace=False)
    jitter = 1e-14 * random.random(len(floors))  # Ties, as at the start, are broken at random.
    jitter[free] = -np.inf
    sides = (floors - ceilings.min(), floors.max() - ceilings)
    chosen = (largest(side + jitter, min(NEW_ROWS // 2, SPARE_ROWS + int(np.sum(side > 0)))) for side in sides)
    return np.unique(np.concatenate([free, *chosen]))
