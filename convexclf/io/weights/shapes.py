"""Weights in the shapes that people have: lists, (1, d) or (d, 1) arrays, tensors and named Series."""

import math
from typing import Any

import numpy as np

from convexclf.errors import InputError
from convexclf.io.arrays import as_numbers
from convexclf.io.dataset import Dataset
from convexclf.io.weights import named
from convexclf.rows import Array


def shaped(w: Any, b: Any, data: Dataset, shape: tuple[int, ...]) -> tuple[Array, Any]:
    """w and b such that side by side they have this shape."""
    per_class = len(shape) > 1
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
