"""`verify_estimator`: from a fitted model, through whatever wraps it, to a verdict on each fit that it made."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import NuSVC
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter

from convexclf.adapters import calibration, kernel_models, linear_models, statsmodels_results
from convexclf.adapters.certified import Certified
from convexclf.adapters.claims import Claim
from convexclf.adapters.pipelines import training_rows
from convexclf.analysis.verify.call import verify
from convexclf.analysis.verify.parts import Verdicts
from convexclf.analysis.verify.verdict import Verdict
from convexclf.data import labels
from convexclf.data.arrays import check_local, is_frame
from convexclf.data.foreign import on_host
from convexclf.errors import InputError, listed
from convexclf.io.intake import as_dataset
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.solutions.classifier import check_offset_given

WRAPPERS = (OneVsRestClassifier, OneVsOneClassifier)


def verify_estimator(
    model: Any, X: Any = None, y: Any = None, *, sample_weight: Any = None, offset: Any = None, tol: float = 1e-3
) -> Verdict | Verdicts:
    """Judge a fitted model against the objective that its own library minimises.

    Args:
        model: An `SVC`, `NuSVC`, `LinearSVC`, `SGDClassifier`, `LogisticRegression`, `LogisticRegressionCV` or one of
            our estimators, also inside a pipeline, a search, `CalibratedClassifierCV`, `OneVsRestClassifier` or
            `OneVsOneClassifier`. It may also be the result of statsmodels' `Logit`, `MNLogit` or binomial `GLM`, which
            holds its own data.
        X: The features that it was fitted on. For a `FrozenEstimator`, those of the fit inside it.
        y: The labels that it was fitted on.
        sample_weight: The rows' weights in that fit.
        offset: The offset in that fit.
        tol: The greatest suboptimality that passes.

    Returns:
        A `Verdict`, or `Verdicts` if the model is made of several fits.

    Raises:
        InputError: If the model is not fitted, or minimises no objective that convexclf states.
        NotSeparableError, SeparationError: If the problem has no optimum.
        UncertifiedError: If its optimum cannot be certified.

    Example:
        >>> import convexclf as cc
        >>> from sklearn.svm import SVC
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> cc.verify_estimator(SVC(kernel="linear").fit(X, y), X, y).ok
        True
    """
    if statsmodels_results.is_from_statsmodels(model):
        if sample_weight is not None or offset is not None:
            raise InputError("a statsmodels result holds its own weights and offset: leave them out")
        return verify(*statsmodels_results.claim_of(model, X, y), tol=tol)
    if X is None or y is None:
        raise InputError("a scikit-learn model does not hold its rows: give the X and y that it was fitted on")
    check_local(X)
    X, y, sample_weight = map(on_host, (X, y, sample_weight))
    verdicts = {name: verify(*claim, tol=tol) for name, claim in _claims(model, X, y, sample_weight, offset).items()}
    return Verdicts.of(verdicts) if len(verdicts) > 1 else next(iter(verdicts.values()))


def _claims(model: Any, X: Any, y: Any, weights: Any, offset: Any) -> dict[str, Claim]:
    if isinstance(model, Pipeline):
        _check_readable(_innermost(model))
        return _claims(model[-1], training_rows(model, X, y), y, weights, offset)
    if (inner := _inside(model)) is not None:
        return _claims(inner, X, y, weights, offset)
    _check_readable(model)
    if isinstance(model, Certified):
        return _of_our_own(model, X, y, weights, offset)
    check_offset_given(offset, False)
    # scikit-learn pairs rows by position, sorts the labels and takes every column for numbers.
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    weights = None if weights is None else np.asarray(weights)
    if isinstance(model, (*WRAPPERS, CalibratedClassifierCV)):
        read = _of_wrapper if isinstance(model, WRAPPERS) else _of_calibrated
        return read(model, X.tocsr() if sparse.issparse(X) else X, y, weights)
    names = tuple(map(str, getattr(X, "column_names", X.columns))) if is_frame(X) else None
    data = as_dataset(np.asarray(X) if names else X, y, weights, features=names)
    data.check_floats_suffice()
    _check_classes(model, data.classes)
    if data.names and hasattr(model, "feature_names_in_") and data.names != tuple(model.feature_names_in_):
        raise InputError(f"X's columns are not the model's, {listed(model.feature_names_in_)}: give them in that order")
    has_kernel = getattr(model, "kernel", "linear") != "linear" or type(model) is NuSVC
    return kernel_models.claims_of(model, data) if has_kernel else linear_models.claims_of(model, data)


def _inside(model: Any) -> Any:
    """The one model that a search or another wrapper fitted on all the rows, or None if this is no such wrapper."""
    kind = type(model).__name__
    is_threshold = isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV)
    if isinstance(model, FrozenEstimator):
        return model.estimator
    if not is_threshold and not all(hasattr(model, name) for name in ("estimator", "refit", "cv")):
        return None
    if not getattr(model, "refit", True) and getattr(model, "cv", None) != "prefit":
        raise InputError(f"the {kind} has refit=False, so it holds no model of all the rows: fit one, and verify that")
    if (inner := getattr(model, "estimator_" if is_threshold else "best_estimator_", None)) is None:
        raise InputError(f"the {kind} is not fitted: call fit first")
    return inner


def _innermost(model: Any) -> Any:
    inner = model[-1] if isinstance(model, Pipeline) else _inside(model)
    return model if inner is None else _innermost(inner)


def _check_readable(model: Any) -> None:
    kind = type(model).__name__
    readable = [*linear_models.READERS, NuSVC]
    if not (type(model) in readable or isinstance(model, (*WRAPPERS, CalibratedClassifierCV, Certified))):
        raise InputError(f"cannot read the objective of a {kind}: use {listed(each.__name__ for each in readable)}")
    if not hasattr(model, "classes_"):
        raise InputError(f"the {kind} is not fitted: call fit first")


def _check_classes(model: Any, classes: Array) -> None:
    if classes.tolist() != model.classes_.tolist():
        raise InputError(
            f"y has the classes {listed(classes)} and the model {listed(model.classes_)}: give its training data"
        )


def _of_our_own(model: Any, X: Any, y: Any, weights: Any, offset: Any) -> dict[str, Claim]:
    """The weights are judged as they now stand, on problems that are stated afresh."""
    check_offset_given(offset, getattr(model.solution_, "has_offset", False))
    data = model.read(X, y, weights, is_fitting=False)
    _check_classes(model, data.classes)
    stated = list(model.stated_parts(data if offset is None else data.with_offset(offset)))
    is_kernel = not isinstance(stated[0][1], Problem)
    if sum(problem.scores_per_row for _, problem in stated) != len(model.intercept_) or is_kernel == hasattr(
        model, "coef_"
    ):
        raise InputError(f"the {type(model).__name__}'s parameters have changed since it was fitted: fit it again")
    if is_kernel:
        by_fit = [fit.on_rows(data)[part.rows] for fit, (part, _) in zip(model.kernel_fits_, stated, strict=True)]
    else:
        by_fit = np.split(model.coef_, len(stated))
    by_part = zip(stated, by_fit, np.split(model.intercept_, len(stated)), strict=True)
    return {part.name: Claim(problem, w, b) for (part, problem), w, b in by_part}


def _of_wrapper(model: Any, X: Any, y: Array, weights: Array | None) -> dict[str, Claim]:
    """Each inner model was fitted to the labels 0 and 1. A table of indicators for y has a column per model."""
    names = labels.shown(model.classes_)
    if y.ndim == 1:
        _check_classes(model, np.unique(y))
    if isinstance(model, OneVsRestClassifier):
        columns = matrices.dense(model.label_binarizer_.transform(y)).T
        parts = [
            (f"{names[k - len(columns)]} against the rest", np.arange(len(y)), own) for k, own in enumerate(columns)
        ]
    else:
        parts = []
        for first, second in combinations(range(len(names)), 2):
            rows = np.flatnonzero(np.isin(y, model.classes_[[first, second]]))
            parts.append((f"{names[second]} against {names[first]}", rows, 1 * (y[rows] == model.classes_[second])))
    claims = {}
    for inner, (name, rows, own) in zip(model.estimators_, parts, strict=True):
        (claims[name],) = _on_rows(inner, rows, X, own, weights).values()
    return claims


def _of_calibrated(model: Any, X: Any, y: Array, weights: Array | None) -> dict[str, Claim]:
    """It gives the rows' weights only to a fit that takes them, and some releases number the classes first."""
    _check_classes(model, np.unique(y))
    claims: dict[str, Claim] = {}
    for fold, inner, rows in calibration.fits_of(model, X, y):
        is_numbered = np.asarray(inner.classes_).dtype.kind in "iu" and y.dtype.kind not in "biuf"
        own = np.unique(y, return_inverse=True)[1] if is_numbered else y
        is_weighted = weights is not None and (
            isinstance(inner, FrozenEstimator) or has_fit_parameter(inner, "sample_weight")
        )
        of_fold = _on_rows(inner, rows, X, own[rows], weights if is_weighted else None)
        claims |= {", ".join(filter(None, [fold, name * (len(of_fold) > 1)])): claim for name, claim in of_fold.items()}
    return claims


def _on_rows(model: Any, rows: Array, X: Any, own_y: Array, weights: Array | None) -> dict[str, Claim]:
    features = _safe_indexing(X, rows)
    if get_tags(model).input_tags.pairwise:  # A precomputed kernel has a column for each training row.
        features = _safe_indexing(np.asarray(features) if isinstance(X, list) else features, rows, axis=1)
    return _claims(model, features, own_y, None if weights is None else weights[rows], None)
