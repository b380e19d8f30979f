"""Which coefficients collinear columns still leave open, once the constraints have had their say.

The other optima are θ + Nt, where N spans the directions that change no score and t keeps every active constraint.
Those t form a cone. It spans the directions that are level along each constraint which no t in it can leave.
"""

import numpy as np
from scipy import linalg, optimize

from convexclf.certify.free_part import FreePart
from convexclf.certify.rank import INVOLVED
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array


def open_directions(problem: Problem, free: FreePart, candidate: Candidate) -> Array:
    """Orthonormal columns in the free part's coordinates, which span the changes in any one class's weights."""
    flat = free.identified.null_space
    if problem.constraints is None or not flat.size:
        return flat
    given = problem.constraints.linear  # A weight in a ball is not in the free part.
    on_w, on_b = free.problem.design.to_user(flat)
    of_one_class = np.zeros((problem.rows.d, flat.shape[1]))
    of_one_class[free.columns] = on_w.T
    # What all classes share is fixed by the normalisation, so the first class stays where it is.
    classes = np.eye(problem.scores_per_row)[:, int(not problem.is_binary) :]
    moves = np.vstack(
        [np.kron(classes, of_one_class), on_b if problem.is_binary else np.zeros(classes.shape[1] * len(on_b))]
    )

    active = np.flatnonzero(given.is_active(candidate.w, candidate.b))
    if not len(active):
        return flat
    sizes = abs(given.matrix[active]) @ np.linalg.norm(moves, axis=1)
    slopes = given.matrix[active] @ moves / np.where(sizes > 0, sizes, 1)[:, None]
    slopes[np.abs(slopes) <= INVOLVED] = 0
    inward = np.vstack([slopes[given.high[active] > 0], -slopes[given.low[active] < 0]])
    level = null_space(inward[~_can_be_left(inward)])
    by_class = np.hstack(np.split(level, classes.shape[1]))
    return np.asarray(flat @ linalg.orth(by_class, INVOLVED)) if level.size else flat[:, :0]


def _can_be_left(inward: Array) -> Array:
    """Per row g, whether g·t > 0 for some t in the cone. If that is not settled, none is taken to pin a coefficient."""
    count, width = inward.shape
    gains = np.append(np.zeros(width), -np.ones(count))
    bounds = [(None, None)] * width + [(0, 1)] * count
    answer = optimize.linprog(gains, np.hstack([-inward, np.eye(count)]), np.zeros(count), bounds=bounds)
    return np.asarray(answer.x[width:] > 0.5) if answer.success else np.ones(count, bool)


def null_space(A: Array) -> Array:
    """Of rows that are about of unit length, or zero."""
    if not A.size:
        return np.eye(A.shape[1])
    _, values, Vt = np.linalg.svd(A, full_matrices=len(A) < A.shape[1])
    return np.asarray(Vt[np.count_nonzero(values > INVOLVED) :].T)
