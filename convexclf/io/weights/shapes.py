"""Weights in the forms that people have: lists, arrays, tensors, named Series, models and files; and runs of them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.data.arrays import as_numbers
from convexclf.data.dataset import Dataset
from convexclf.data.foreign import on_host
from convexclf.errors import InputError
from convexclf.io.weights import named
from convexclf.io.weights.fitted import weights_in
from convexclf.io.weights.layouts import Written, places_of
from convexclf.rows import Array


def one_set(w: Any, b: Any, data: Dataset, shape: tuple[int, ...]) -> Written:
    """A call's w and b. Only a file, a model or a name can put b among the numbers of w."""
    b, b_order = _intercept(b, data, shape)
    if isinstance(w, str | os.PathLike):
        from convexclf.io.weights.reader import read_weights  # pandas is slow to import, and arrays do not need it.

        if not isinstance(written := read_weights(w, data.file_encoding), Written):
            raise InputError(
                f"the model has the {written.kernel['kernel']} kernel, and so no w: verify it on a KernelSVM"
            )
        holds_b = written.b is not None or written.w.size != np.prod(shape[:-1], dtype=int) * data.rows.d
        return _without(b, written) if holds_b or not b.any() else written._replace(b=b)
    written = _written(w, data, shape)
    if written.is_b_last and written.w.shape[-1] == shape[-1]:
        if b.any() and not np.array_equal(b.ravel(), written.w[:, -1]):
            raise InputError("w names an intercept and b is another: give only one of them")
        return written
    return written._replace(b=b, b_order=b_order) if written.b is None else _without(b, written)


def _without(b: Any, written: Written) -> Written:
    if b.any():
        raise InputError("the model holds its own b: leave b out")
    return written


def run_of(iterates: Any, data: Dataset, shape: tuple[int, ...], *, has_intercept: bool) -> list[Written]:
    """A run's iterates, in whatever form a training script kept them. They need not be finite."""
    if hasattr(iterates, "iterates") and not hasattr(iterates, "iloc"):  # Our own descent made them.
        iterates = [Written(theta, is_oriented=True, is_b_last=True) for theta in iterates.iterates]
    iterates = iterates if isinstance(iterates, list | tuple) else on_host(iterates)
    if not isinstance(iterates, Iterable) or isinstance(iterates, str | Mapping):
        raise InputError(f"iterates is a {type(iterates).__name__}: give a list with the weights after each update")
    items = (row for _, row in iterates.iterrows()) if hasattr(iterates, "iterrows") else iterates
    run = []
    for index, item in enumerate(items):
        try:
            run.append(iterate_of(item, data, shape))
            places_of(run[-1], shape, has_intercept=has_intercept)
        except InputError as error:
            raise InputError(f"iterate {index}: {error}") from None
    if not run:
        raise InputError("there are 0 iterates: give the start, and the weights after each update")
    return run


def iterate_of(item: Any, data: Dataset, shape: tuple[int, ...]) -> Written:
    """All the weights in one object, or a pair of w and b in either order."""
    if isinstance(item, Written):
        return item
    if not isinstance(item, tuple | list) and (inside := weights_in(item, data, shape)) is not None:
        return inside._replace(b=0.0) if inside.b is None and not inside.is_b_last else inside
    if not isinstance(item, tuple | list) or len(item) != 2:
        return named.by_name(item, data, per_class=len(shape) > 1)
    classes = int(np.prod(shape[:-1]))
    sizes = list(map(_size, item))
    if sizes == [classes, classes] and data.rows.d == 1 and (classes != 2 or isinstance(item, tuple)):
        return Written(np.column_stack([as_numbers(part, "it").ravel() for part in item]), is_oriented=True)
    if sizes[0] == sizes[1] and classes <= 2:  # These are two numbers, or the rows of two classes.
        return Written(as_numbers(item, "w"))
    w, b = item[::-1] if sizes == [classes, classes * data.rows.d] else item
    b, b_order = _intercept(b, data, shape)
    return _written(w, data, shape)._replace(b=b, b_order=b_order)


def _size(values: Any) -> int:
    if values is None or isinstance(values, Mapping):
        return 0 if values is None else sum(map(_size, values.values()))
    return as_numbers(values, "it").size


def _written(w: Any, data: Dataset, shape: tuple[int, ...]) -> Written:
    return weights_in(w, data, shape) or named.by_name(w, data, per_class=len(shape) > 1)


def _intercept(b: Any, data: Dataset, shape: tuple[int, ...]) -> tuple[Array, tuple[int, ...] | None]:
    b, order = (
        named.by_class(b, labels.as_scalars(data.classes)) if hasattr(b, "iloc") and len(shape) > 1 else (b, None)
    )
    return as_numbers(0.0 if b is None else b, "b"), order
