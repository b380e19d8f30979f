"""A run's iterates, in whatever form a training script kept them, as one array."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from convexclf.errors import InputError
from convexclf.io.arrays import as_numbers, from_tensor
from convexclf.io.weights import named
from convexclf.io.weights.fitted import weights_in
from convexclf.problems.problem import Problem
from convexclf.rows import Array


def read_iterates(problem: Problem, iterates: Any) -> Array:
    """One entry per iterate, each with w and then b in the problem's shape. They need not be finite."""
    iterates = from_tensor(getattr(iterates, "iterates", iterates))
    if not isinstance(iterates, Iterable) or isinstance(iterates, str | Mapping):
        raise InputError(f"iterates is a {type(iterates).__name__}: give a list with the weights after each update")
    if isinstance(iterates, np.ndarray) and iterates.shape[1:] == problem.shape:
        return as_numbers(iterates, "iterates")
    items = [row for _, row in iterates.iterrows()] if hasattr(iterates, "iterrows") else iterates
    points = []
    for index, item in enumerate(items):
        try:
            points.append(_read(problem, item))
        except InputError as error:
            raise InputError(f"iterate {index}: {error}") from None
    return np.reshape(points, (-1, *problem.shape))


def finite_part(points: Array) -> Array:
    """The iterates up to the first that has blown up."""
    is_finite = np.abs(points).reshape(len(points), -1).max(axis=1) < 1e100 if len(points) else np.zeros(0, bool)
    return points[: int(np.argmin(np.append(is_finite, False)))]


def _read(problem: Problem, item: Any) -> Array:
    per_class = not problem.is_binary
    if (inside := weights_in(item, problem.data, per_class=per_class)) is not None:
        item = inside
    if isinstance(item, tuple | list) and len(item) == 2 and (pair := _as_pair(problem, item)) is not None:
        return pair
    values = as_numbers(named.by_name(item, problem.data, per_class=per_class), "it")
    classes = problem.scores_per_row
    is_table = values.squeeze().ndim < 2 or (per_class and classes in values.shape)
    if is_table and values.size == math.prod(problem.shape):
        return problem.by_class(values).reshape(problem.shape)
    if is_table and values.size == classes * problem.rows.d and not problem.has_intercept:
        return problem.join(problem.by_class(values), 0.0)
    raise InputError(f"it has shape {values.shape}, not {problem.shape}: give w, then b, or a (w, b) pair")


def _as_pair(problem: Problem, item: Any) -> Array | None:
    """None if the two parts are not of the sizes of w and b. A list of two classes' rows is not a pair."""
    classes = problem.scores_per_row
    w = as_numbers(named.by_name(item[0], problem.data, per_class=not problem.is_binary), "w")
    b = np.zeros(classes) if item[1] is None else as_numbers(item[1], "b")
    is_two_rows = isinstance(item, list) and w.shape == b.shape == problem.shape[-1:]
    if is_two_rows or (w.size, b.size) != (classes * problem.rows.d, classes):
        if isinstance(item, tuple) and w.shape != b.shape:
            wanted = (*problem.shape[:-1], problem.rows.d)
            raise InputError(f"w and b have the shapes {w.shape} and {b.shape}, not {wanted} and {problem.shape[:-1]}")
        return None
    return np.hstack([problem.by_class(w), problem.by_class(b)]).reshape(problem.shape)
