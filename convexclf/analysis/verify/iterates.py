"""Which of its layouts a run was kept in, and how much of it is finite."""

import numpy as np

from convexclf.analysis.verify.advice import ALONG, PARALLEL, Moves
from convexclf.analysis.verify.goal import Goal
from convexclf.io.weights.layouts import Layout
from convexclf.rows import Array

CLEARLY_NEARER = 4.0  # Another layout is taken if the run ends this many times nearer to the optimum in it,
NEAR = 1e-2  # and either ends this near or moves downhill.


def finite_part(points: Array) -> Array:
    """The iterates up to the first that has blown up."""
    is_finite = np.abs(points).reshape(len(points), -1).max(axis=1) < 1e100
    return points[: int(np.argmin(np.append(is_finite, False)))]


def likeliest(goal: Goal, layouts: list[Layout]) -> Layout:
    """The layout in which the run follows the gradient, or else ends by far the nearest to the optimum."""
    usual = layouts[0]
    if len(layouts) == 1 or not (count := len(finite_part(usual.points))):
        return usual
    with np.errstate(all="ignore"):
        cosines = np.array([Moves.of(goal.problem, layout.points[:count]).cosine for layout in layouts])
        gaps = np.abs([goal.measure(layout.points[[count - 1]]).suboptimality[0] for layout in layouts])
    if cosines.max() > PARALLEL:
        return layouts[int(np.argmax(cosines > PARALLEL))]
    nearest = int(np.argmin(gaps))
    is_getting_there = gaps[nearest] < NEAR or cosines[nearest] > max(ALONG, cosines[0])
    return layouts[nearest] if is_getting_there and CLEARLY_NEARER * gaps[nearest] < gaps[0] else usual
