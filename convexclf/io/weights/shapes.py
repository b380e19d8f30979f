"""Weights in the shapes that people have: lists, (1, d) or (d, 1) arrays, tensors, named Series, models and files."""

import math
import os
from typing import Any

import numpy as np

from convexclf.errors import InputError
from convexclf.io.arrays import as_numbers
from convexclf.io.dataset import Dataset
from convexclf.io.encoding import Encoding
from convexclf.io.weights import named
from convexclf.io.weights.fitted import weights_in
from convexclf.rows import Array


def shaped(w: Any, b: Any, data: Dataset, shape: tuple[int, ...], *, has_intercept: bool) -> tuple[Array, Any]:
    """w and b such that side by side they have this shape."""
    per_class = len(shape) > 1
    if (inside := _weights_inside(w, data, shape, has_intercept)) is not None:
        if inside[1] is not None and b is not None and as_numbers(b, "b").any():
            raise InputError("the model holds its own b: leave b out")
        w = inside[0]
        b = b if inside[1] is None else inside[1]
    names_b = named.names_intercept(w)
    w = as_numbers(named.by_name(w, data, per_class=per_class), "w")
    b = as_numbers(0.0 if b is None else named.by_class(b, data) if per_class else b, "b")
    if names_b and w.shape[-1] == shape[-1]:
        if b.any() and not np.array_equal(b.ravel(), w[:, -1]):
            raise InputError("w names an intercept and b is another: give only one of them")
        b = w[:, -1]
        w = w[:, :-1]
    wanted = (*shape[:-1], data.rows.d)
    if not per_class and w.size in (*w.shape, 1):
        w = w.ravel()
    w = w.T if w.shape != wanted and w.T.shape == wanted else w
    if w.shape != wanted:
        raise InputError(f"w has shape {w.shape}, not {wanted}: give one weight per feature, and b separately")
    if b.size not in (1, math.prod(wanted[:-1])):
        raise InputError(f"b has shape {b.shape}: give one number{' per class' if per_class else ''}")
    return w, b.item() if b.size == 1 else b.ravel()


def _weights_inside(source: Any, data: Dataset, shape: tuple[int, ...], has_intercept: bool) -> tuple[Any, Any] | None:
    if not isinstance(source, str | os.PathLike):
        return weights_in(source, data, per_class=len(shape) > 1)
    from convexclf.io.weights.reader import read_weights  # pandas is slow to import, and arrays do not need it.

    saved = read_weights(source, Encoding.plain(data.features, data.classes))
    return split_saved(saved.w, saved.b, shape, has_intercept=has_intercept)


def split_saved(numbers: Array, b: Any, shape: tuple[int, ...], *, has_intercept: bool) -> tuple[Array, Any]:
    """A file's numbers as w and b. With no b of its own, it holds w and then any intercept."""
    width = shape[-1] - 1
    if b is not None or (not has_intercept and numbers.size == math.prod(shape[:-1]) * width):
        return numbers, b
    numbers = numbers.ravel() if len(shape) == 1 and numbers.size in numbers.shape else numbers
    numbers = numbers.T if numbers.shape != shape else numbers
    if numbers.shape != shape:
        wanted = " × ".join(map(str, shape))
        raise InputError(f"it holds {numbers.size:,} numbers, not {wanted}: give the {width:,} weights, then b")
    return numbers[..., :-1], numbers[..., -1]
