"""The ways in which some numbers can be a classifier's weights, as far as their shape and names leave that open.

Weights, runs and steps are all read here. None of them is called wrong until it has failed in every layout.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexclf.errors import InputError
from convexclf.rows import Array

TRANSPOSED = "w is transposed, with a column per class"
B_FIRST = "the first number is b, so that b comes before w"
SAME_ORDER = "w and b have their classes in one order"
MOST_REFERENCES = 20  # Up to this many classes, each is tried as the one that was left out.
REFERENCE = "is the reference, with weights of zero"


class Written(NamedTuple):
    """One set of weights as its owner wrote it down."""

    w: Array
    b: Any = None
    """None if w holds all the numbers."""
    is_oriented: bool = False
    """Whether it is known that the features run along the last axis."""
    is_b_last: bool = False
    """Whether it is known that a b among the numbers of w comes last."""
    w_order: tuple[int, ...] | None = None
    b_order: tuple[int, ...] | None = None
    """Where each class stood before the names of that part put it in order. None if the part names no class."""
    options: Mapping[str, Any] = MappingProxyType({})
    """What a file that holds a run says of its steps."""
    reference: int | None = None
    """The class that has no weights, if names show which."""
    is_recoded: bool = False
    """Whether they were for other indicators of some levels than ours."""


class KernelModel(NamedTuple):
    """The score is Σ coefficientⱼ·K(vectorⱼ, x) + b."""

    kernel: dict[str, Any]
    """As `KernelSVM` takes it."""
    vectors: sparse.csr_array
    coefficients: Array
    b: float


class Layout(NamedTuple):
    words: str | None
    """How the numbers were read. It is None for the usual way: a row per class, of w and then b."""
    points: Array
    """Each set of weights, with w and then b in the problem's shape."""


def layouts(run: Sequence[Written], shape: tuple[int, ...], *, has_intercept: bool) -> Iterator[Layout]:
    """Every layout that all the weights of a run can have, the usual one first."""
    places = [places_of(each, shape, has_intercept=has_intercept) for each in run]
    numbers = [_in_one_line(each, shape) for each in run]
    for position, words in enumerate(places[-1]):
        points = [own[at.get(words, next(iter(at.values())))] for own, at in zip(numbers, places, strict=True)]
        yield Layout(words if position or REFERENCE in words else None, np.array(points))


def places_of(weights: Written, shape: tuple[int, ...], *, has_intercept: bool) -> dict[str, Array]:
    """For each layout, where each coefficient stands among the numbers of w and then b."""
    classes = math.prod(shape[:-1])
    features = shape[-1] - 1
    in_b = 1 if weights.b is None else np.size(weights.b)
    if in_b in (1, classes) and (places := _in_shape(weights, shape, has_intercept)):
        return places | _in_the_others_order(weights, places)
    if classes > 1 and in_b in (1, classes - 1) and (places := _beside_a_reference(weights, shape, has_intercept)):
        return places
    if in_b not in (1, classes):
        raise InputError(f"b has shape {np.shape(weights.b)}: give one number{' per class' * (classes > 1)}")
    if _holds_b(weights, shape, has_intercept):
        raise InputError(f"it has shape {weights.w.shape}, not {shape}: give the {features:,} weights, then b")
    wanted = (*shape[:-1], features)
    raise InputError(f"w has shape {weights.w.shape}, not {wanted}: give one weight per feature, and b separately")


def _holds_b(weights: Written, shape: tuple[int, ...], has_intercept: bool) -> bool:
    return weights.b is None and (has_intercept or weights.w.size != math.prod(shape[:-1]) * (shape[-1] - 1))


def _in_shape(weights: Written, shape: tuple[int, ...], has_intercept: bool) -> dict[str, Array]:
    holds_b = _holds_b(weights, shape, has_intercept)
    may_move_b = holds_b and has_intercept and not weights.is_b_last
    return _places(weights.w.shape, shape, holds_b, weights.is_oriented, may_move_b)


def _beside_a_reference(weights: Written, shape: tuple[int, ...], has_intercept: bool) -> dict[str, Array]:
    """R and statsmodels leave out the first class, and SAS and SPSS the last. Its place is that of a last zero."""
    classes, width = shape
    places = _in_shape(weights, (classes - 1, width), has_intercept)
    references = {"the first class": 0, "the last class": classes - 1}
    if classes <= MOST_REFERENCES:
        references |= {f"class {k + 1} of the {classes}": k for k in range(1, classes - 1)}
    if weights.reference is not None:
        references = {"the class that is not named": weights.reference}
    return {
        _joined(f"{name} {REFERENCE}", words): np.insert(table, reference, -1, axis=0)
        for name, reference in references.items()
        for words, table in places.items()
    }


def _in_the_others_order(weights: Written, places: dict[str, Array]) -> dict[str, Array]:
    """If only one of w and b names the classes, the other may have been kept in the same order."""
    if weights.b is None or (weights.w_order is None) == (weights.b_order is None):
        return {}
    order = list(weights.w_order or weights.b_order or ())
    is_w = np.append(np.ones(weights.w.size // len(order), bool), False)
    is_unnamed = is_w if weights.w_order is None else ~is_w
    return {_joined(words, SAME_ORDER): np.where(is_unnamed, table[order], table) for words, table in places.items()}


def _in_one_line(weights: Written, shape: tuple[int, ...]) -> Array:
    b = np.resize(0.0 if weights.b is None else weights.b, math.prod(shape[:-1]))
    return np.concatenate([np.ravel(weights.w), b, [0.0]])


@cache
def _places(
    given: tuple[int, ...], shape: tuple[int, ...], holds_b: bool, is_oriented: bool, may_move_b: bool
) -> dict[str, Array]:
    classes = math.prod(shape[:-1])
    features = shape[-1] - 1
    numbers = np.arange(math.prod(given)).reshape(given)
    found = {}

    def add(w: Array, b: Array, *words: str) -> None:
        for transposed, table in _tables(w, classes, features, is_oriented):
            found[_joined(*words, transposed)] = np.column_stack([table, b])

    if not holds_b:
        add(numbers, numbers.size + np.arange(classes))
        return {words: table.reshape(shape) for words, table in found.items()}
    for transposed, table in _tables(numbers, classes, features + 1, is_oriented):
        found[transposed] = table
        if may_move_b:
            found[_joined(transposed, B_FIRST)] = np.roll(table, -1, axis=1)
    if found and may_move_b and classes > 1 and numbers.size in given:
        line = numbers.ravel()
        add(line[:-classes], line[-classes:], "all of w comes before all of b")
        add(line[classes:], line[:classes], "all of b comes before all of w")
    return {words: table.reshape(shape) for words, table in found.items()}


def _tables(numbers: Array, classes: int, width: int, is_oriented: bool) -> Iterator[tuple[str, Array]]:
    """The numbers with a row per class. One line of them may run through the rows or through the columns."""
    if numbers.size != classes * width:
        return
    axes = numbers.squeeze().shape
    if len(axes) < 2 or axes == (classes, width):
        yield "", numbers.reshape(classes, width)
    if min(classes, width) > 1 and (len(axes) < 2 or (axes == (width, classes) and not is_oriented)):
        yield TRANSPOSED, numbers.reshape(width, classes).T


def _joined(*words: str) -> str:
    return ", and ".join(filter(None, words))
