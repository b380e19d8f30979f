"""The fits inside a `CalibratedClassifierCV`. Its sigmoid or isotonic map comes after them, and is not judged."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from convexclf.errors import InputError
from convexclf.rows import Array


def fits_of(model: Any, X: Any, y: Array) -> Iterator[tuple[str, Any, Array]]:
    """Each inner model, between its name and the rows that it was fitted on."""
    inner = [each.estimator for each in model.calibrated_classifiers_]
    if len(inner) == 1 and not _is_by_folds(model):
        yield "", inner[0], np.arange(len(y))
        return
    splitter = check_cv(model.cv, y, classifier=True)
    is_random = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    try:
        folds = list(splitter.split(X, y))
    except ValueError:  # It needs groups.
        folds = []
    if len(folds) != len(inner) or (is_random and not isinstance(splitter.random_state, Integral)):
        raise InputError(
            "the folds of the CalibratedClassifierCV cannot be made again, so the rows of its fits are unknown",
            advice="give its cv a whole number as random_state, or a list of folds, and fit again",
        )
    for k, (fit, (rows, _)) in enumerate(zip(inner, folds, strict=True)):
        yield f"fold {k}", fit, rows


def _is_by_folds(model: Any) -> bool:
    is_frozen = type(model.estimator).__name__ == "FrozenEstimator" or (
        isinstance(model.cv, str) and model.cv == "prefit"
    )
    return bool(model.ensemble) and not is_frozen
