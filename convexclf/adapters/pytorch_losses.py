"""Each of PyTorch's loss modules as our rows' targets and weights."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from convexclf.data.arrays import as_numbers
from convexclf.data.probabilities import Probabilities
from convexclf.errors import InputError, listed
from convexclf.problems.kinds import Logistic, MulticlassSVM, Softmax
from convexclf.problems.problem import Problem
from convexclf.rows import Array


class Terms(NamedTuple):
    """The module's sum is Σ weightᵢ·lossᵢ, and its mean is that over `divisor`."""

    kind: Callable[..., Problem]
    y: Any
    weights: Array
    divisor: float
    is_divisor_by_row: bool = False
    """Whether the rows count unequally in that, so that each batch has a divisor of its own."""


def as_module(criterion: Any) -> Any:
    """One of `CRITERIA`. A function of ``torch.nn.functional`` becomes the module that calls it."""
    import torch

    function, options = (criterion.func, criterion.keywords) if isinstance(criterion, partial) else (criterion, {})
    kind = next((kind for name, kind in FUNCTIONS.items() if function is getattr(torch.nn.functional, name)), None)
    if kind is not None and not getattr(criterion, "args", ()):
        try:
            criterion = getattr(torch.nn, kind)(**options)
        except TypeError as error:
            raise InputError(f"cannot read the options of {function.__name__} ({error})") from None
    if type(criterion).__name__ not in CRITERIA or not type(criterion).__module__.startswith("torch."):
        raise InputError(
            f"cannot read the loss {getattr(function, '__name__', type(criterion).__name__)}",
            advice=f"use {listed(CRITERIA)}, or the function that one of them calls",
        )
    if criterion.reduction not in ("mean", "sum"):
        raise InputError(f'the loss has reduction="{criterion.reduction}", which leaves the objective to the loop')
    return criterion


def _binary_cross_entropy(criterion: Any, y: Array, outputs: int) -> Terms:
    """`pos_weight` multiplies the positive class's share of each row, which changes both its weight and its target."""
    table = Probabilities.of_rates(_one_per_row(criterion, y, outputs)).table
    table = table * np.append(1.0, _option(criterion, "pos_weight", 1))
    weights = table.sum(axis=1)
    targets = Probabilities.of_table(table / weights[:, None])
    return Terms(Logistic, targets, weights * _option(criterion, "weight", len(weights)), len(weights))


def _soft_margin(criterion: Any, y: Array, outputs: int) -> Terms:
    y = _one_per_row(criterion, y, outputs)
    if len(bad := np.flatnonzero(np.abs(y) != 1)):
        raise InputError(f"y is {y[bad[0]]:g} at row {bad[0]}, and SoftMarginLoss takes labels of ±1: give it 2·y − 1")
    return Terms(Logistic, y.astype(int), np.ones(len(y)), len(y))


def _cross_entropy(criterion: Any, y: Array, outputs: int) -> Terms:
    """A class's weight multiplies its share of each row. The mean over labels divides by their own classes' weights."""
    by_class = _option(criterion, "weight", outputs)
    if y.ndim == 2 and y.shape[1] == outputs:
        table = Probabilities.of_table(y).table
        is_used = np.ones(len(y), bool)
        counts = np.ones(len(y))
    else:
        is_used = y.ravel() != criterion.ignore_index
        codes = _codes(np.where(is_used, y.ravel(), 0), outputs)
        table = np.eye(outputs)[codes]
        counts = by_class[codes] * is_used
    smoothing = getattr(criterion, "label_smoothing", 0.0)
    shares = ((1 - smoothing) * table + smoothing / outputs) * by_class
    _check_every_class(shares[is_used].sum(axis=0))
    weights = shares.sum(axis=1)
    targets = np.divide(shares, weights[:, None], out=table.copy(), where=weights[:, None] > 0)
    return Terms(Softmax, Probabilities.of_table(targets), weights * is_used, float(counts.sum()), bool(np.ptp(counts)))


def _multi_margin(criterion: Any, y: Array, outputs: int) -> Terms:
    """It is Weston and Watkins's loss over the number of classes."""
    if criterion.p != 1:
        raise InputError(f"MultiMarginLoss(p={criterion.p}) squares each hinge, which no problem here does: use p=1")
    if criterion.margin != 1:
        raise InputError(f"MultiMarginLoss has margin={criterion.margin:g}, and every margin here is 1")
    codes = _codes(y.ravel(), outputs)
    _check_every_class(np.bincount(codes, minlength=outputs))
    labels = Probabilities.of_table(np.eye(outputs)[codes])
    return Terms(MulticlassSVM, labels, _option(criterion, "weight", outputs)[codes] / outputs, len(codes))


def _one_per_row(criterion: Any, y: Array, outputs: int) -> Array:
    if outputs != 1 or y.size != len(y):
        name = type(criterion).__name__
        raise InputError(f"{name} on several outputs fits a classifier for each: state one Logistic per output")
    return y.ravel()


def _codes(y: Array, outputs: int) -> Array:
    if outputs < 2:
        raise InputError("the layer has one output, so this loss is constant: use BCEWithLogitsLoss, or two outputs")
    if len(bad := np.flatnonzero(~np.isin(y, np.arange(outputs)))):
        raise InputError(f"y is {y[bad[0]]:g} at row {bad[0]}, and the layer's classes are 0 to {outputs - 1}")
    return y.astype(int)


def _check_every_class(totals: Array) -> None:
    if not totals.all():
        raise InputError(f"output {np.argmin(totals)} has no row that counts: give the layer one output per class in y")


def _option(criterion: Any, name: str, size: int) -> Array:
    """A tensor of factors, which are 1 if it was not given."""
    given = getattr(criterion, name, None)
    values = np.ones(1) if given is None else as_numbers(given, name).ravel()
    if values.size not in (1, size):
        raise InputError(f"the loss's {name} has {values.size} entries, not {size}")
    return np.broadcast_to(values, size)


CRITERIA: dict[str, tuple[str, Callable[[Any, Array, int], Terms]]] = {
    "BCEWithLogitsLoss": ("scores", _binary_cross_entropy),
    "BCELoss": ("a sigmoid", _binary_cross_entropy),
    "SoftMarginLoss": ("scores", _soft_margin),
    "CrossEntropyLoss": ("scores", _cross_entropy),
    "NLLLoss": ("a log-softmax", _cross_entropy),
    "MultiMarginLoss": ("scores", _multi_margin),
}
"""By the module's name, what it takes from the model, and its reader."""
FUNCTIONS = {
    "binary_cross_entropy_with_logits": "BCEWithLogitsLoss",
    "binary_cross_entropy": "BCELoss",
    "soft_margin_loss": "SoftMarginLoss",
    "cross_entropy": "CrossEntropyLoss",
    "nll_loss": "NLLLoss",
    "multi_margin_loss": "MultiMarginLoss",
}
