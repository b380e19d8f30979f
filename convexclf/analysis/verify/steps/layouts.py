"""Other orders in which a loop may have kept its weights, which the shapes alone cannot rule out."""

from collections.abc import Iterator

import numpy as np

from convexclf.problems.problem import Problem
from convexclf.rows import Array


def other_layouts(problem: Problem, points: Array) -> Iterator[tuple[str, Array]]:
    """Each in words, with the iterates as they are if they were kept so."""
    if problem.has_intercept:
        yield "b comes before w", np.roll(points, -1, axis=-1)
    if problem.is_binary:
        return
    count, classes, width = points.shape
    if classes == width - 1:
        yield "w has a column per class", np.concatenate([points[..., :-1].mT, points[..., -1:]], axis=-1)
    flat = points.reshape(count, -1)
    yield "the weights have a column per class", flat.reshape(count, width, classes).mT
    w, b = np.hsplit(flat, [-classes])
    yield "all of w comes before all of b", np.concatenate([w.reshape(count, classes, -1), b[..., None]], axis=-1)
