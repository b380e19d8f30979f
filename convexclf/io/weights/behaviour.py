"""Our reading of another library's model counts only if the model itself gives the same scores, on every row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.rows import Array, Matrix, Rows, matrices

ENTRIES_AT_ONCE = 2**20
AGREEMENT = 1e-4  # Of a score's terms. LIBSVM sums over its support vectors, which cancel to far fewer digits than w·x.


def in_runs(rows: Rows, *, is_dense: bool) -> Iterator[tuple[int, Matrix]]:
    """Copies of a few rows at a time, each with the number of its first row."""
    size = max(1, ENTRIES_AT_ONCE // (rows.d if is_dense else 1 + rows.stored // rows.n))
    for start in range(0, rows.n, size):
        X = rows.take(np.arange(start, min(start + size, rows.n)))
        yield start, matrices.dense(X) if is_dense else X


def term_sizes(X: Matrix, w: Array, b: Array) -> Array:
    """Per row, as a column: the size of the terms in its largest score, for w with a row per score."""
    return np.asarray((abs(X) @ np.abs(w).T + np.abs(b)).max(axis=1, keepdims=True) + 1)


def feature_names(model: Any) -> Any:
    """A name for each of an estimator's weights, or None. Ours make indicators of a frame's categories."""
    own = getattr(model, "features_", None)
    return own if isinstance(own, tuple) else getattr(model, "feature_names_in_", None)


def check_estimator(model: Any, data: Dataset, w: Array, b: Array, order: Array | None) -> None:
    """w and b are in the model's own order of features and classes, and `order` places our features among those."""
    for start, X in in_runs(data.rows, is_dense=False):
        X = X if order is None else X[:, np.argsort(order)]
        ours = X @ w.T + b
        allowed = AGREEMENT * term_sizes(X, w, b)
        if hasattr(model, "decision_function"):
            theirs = called(model, "decision_function", X)
            is_difference = theirs.ndim == 1 and len(w) == 2
            check_scores(model, theirs, np.diff(ours) if is_difference else ours, allowed, start)
        if hasattr(model, "predict"):
            _check_classes(model, called(model, "predict", X), ours, allowed, start)


def check_scores(model: Any, theirs: Array, ours: Array, allowed: Array | float, start: int = 0) -> None:
    """Each has a row of scores for each row from `start` on."""
    is_same = np.zeros(ours.shape, bool)
    if theirs.size == ours.size:
        is_same = np.abs(theirs.reshape(ours.shape) - ours) <= allowed
    if not is_same.all():
        raise _misread(model, "decision_function", start + int(np.argwhere(~is_same)[0, 0]))


def _check_classes(model: Any, theirs: Array, ours: Array, allowed: Array, start: int) -> None:
    """The class that it predicts must have the greatest score, or nearly so."""
    by_class = np.column_stack([np.zeros(len(ours)), ours]) if ours.shape[1] == 1 else ours
    is_best = by_class >= by_class.max(axis=1, keepdims=True) - 2 * allowed
    is_same = (is_best & (theirs.reshape(-1, 1) == np.asarray(model.classes_))).any(axis=1)
    if not is_same.all():
        raise _misread(model, "predict", start + int(np.argmin(is_same)))


def called(model: Any, method: str, X: Matrix) -> Array:
    """The method's result on X, in the form that the model was fitted on. An offset is no part of the weights."""
    import pandas as pd

    options = {"offset": np.zeros(X.shape[0])} if getattr(model, "has_offset_", False) else {}
    if (names := feature_names(model)) is not None and not hasattr(X, "iloc"):
        X = pd.DataFrame(matrices.dense(X), columns=list(names))
    elif sparse.issparse(X) and not getattr(model, "_sparse", True):
        X = matrices.dense(X)  # An SVC that was fitted on dense rows takes no others.
    try:
        return np.asarray(getattr(model, method)(X, **options))
    except ValueError as error:
        raise InputError(f"the model cannot score these rows ({error})", advice="give its training data") from error


def _misread(model: Any, method: str, row: int) -> InputError:
    return InputError(
        f"the {type(model).__name__}'s {method} does not give what its weights give on row {row}, so they are not the "
        "classifier that this problem states",
        advice="a model that is made of several fits needs verify_estimator, with its own training data",
    )
