"""`verify_estimator`: the objective that a fitted scikit-learn model really minimises."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_class_weight

from convexclf.analysis.verify.weights import Verdict, verify
from convexclf.errors import InputError, listed
from convexclf.io.dataset import Dataset, is_frame
from convexclf.problems.conventions import equivalent_C
from convexclf.problems.kinds import Logistic, SoftMarginSVM, Softmax
from convexclf.problems.losses import SVM_LOSSES
from convexclf.rows import Array, matrices


@dataclass(frozen=True)
class Objective:
    loss: str
    penalty: str | None
    C: float
    intercept: bool
    class_weights: Array
    constant_feature: float | None = None
    """liblinear's intercept is the weight of a constant feature, and is penalised with the rest."""


def verify_estimator(model: Any, X: Any, y: Any, *, sample_weight: Any = None, tol: float = 1e-3) -> Verdict:
    """Verify a fitted SVC(kernel="linear"), LinearSVC, SGDClassifier or LogisticRegression.

    It may be the last step of a Pipeline. Give the X, y and sample_weight that it was fitted on.
    """
    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    if type(last) not in READERS:
        raise InputError(
            f"cannot read the objective of a {type(last).__name__}: use {listed(k.__name__ for k in READERS)}"
        )
    if not hasattr(last, "classes_"):
        raise InputError(f"the {type(last).__name__} is not fitted: call fit first")
    if any(isinstance(part, TargetEncoder) for part in model.get_params().values()):
        raise _refusal(last, "a TargetEncoder before it, whose output in training cannot be made again")
    while isinstance(model, Pipeline):
        try:
            X = model[:-1].transform(X) if len(model) > 1 else X
            model = model[-1]
        except ValueError as error:
            raise InputError(f"the pipeline cannot transform X ({error}): give its training data") from error
    # scikit-learn pairs rows by position, sorts the labels and takes every column for numbers.
    names = tuple(map(str, getattr(X, "column_names", X.columns))) if is_frame(X) else None
    X = np.asarray(X) if names else X
    y = np.asarray(y)
    data = Dataset.of(X, y, None if sample_weight is None else np.asarray(sample_weight), features=names)
    data.check_floats_suffice()
    if data.classes.tolist() != model.classes_.tolist():
        raise InputError(
            f"y has the classes {listed(data.classes)} and the model {listed(model.classes_)}: give its training data"
        )
    if data.names and hasattr(model, "feature_names_in_") and data.names != tuple(model.feature_names_in_):
        raise InputError(f"X's columns are not the model's, {listed(model.feature_names_in_)}: give them in that order")
    found = READERS[type(model)](model, data)
    X = data.X
    w = matrices.dense(model.coef_)
    b = model.intercept_
    intercept = "free" if found.intercept else "none"
    if found.intercept and found.constant_feature == 1 and found.penalty == "l2":
        intercept = "penalized"
    elif found.intercept and found.constant_feature:
        X = matrices.rescale(matrices.with_ones(X), by_column=np.append(np.ones(X.shape[1]), found.constant_feature))
        w = np.append(w, b / found.constant_feature)
        b = 0.0
        intercept = "none"
    weighted = Dataset.of(
        X, y, data.weights * found.class_weights[data.codes], features=data.names if X is data.X else None
    )
    C = found.C if found.penalty else None
    penalty = found.penalty or "l2"
    if penalty not in ("l1", "l2"):
        raise _refusal(model, f"the {penalty} penalty")
    if len(data.classes) > 2:
        if type(model) is not LogisticRegression or penalty == "l1":
            raise _refusal(model, f"{len(data.classes)} classes" + (" and the L1 penalty" if penalty == "l1" else ""))
        return verify(Softmax(weighted, C=C, intercept=intercept), w, b, tol=tol)
    if found.loss == "logistic":
        return verify(Logistic(weighted, C=C, intercept=intercept, penalty=penalty), w, b, tol=tol)
    if C is None:
        raise _refusal(model, "a hinge loss with no penalty")
    return verify(SoftMarginSVM(weighted, C=C, intercept=intercept, loss=found.loss, penalty=penalty), w, b, tol=tol)


def _refusal(model: Any, what: str) -> InputError:
    return InputError(f"cannot verify a {type(model).__name__} with {what}: no problem here states that objective")


def _class_weights(model: Any, data: Dataset, weights: Array | None) -> Array:
    labels = data.classes[data.codes]
    return np.asarray(compute_class_weight(model.class_weight, classes=data.classes, y=labels, sample_weight=weights))


def _svc(model: Any, data: Dataset) -> Objective:
    if model.kernel != "linear":
        raise _refusal(model, f"kernel={model.kernel!r}")
    return Objective("hinge", "l2", model.C, True, model.class_weight_)


def _linear_svc(model: Any, data: Dataset) -> Objective:
    if model.multi_class == "crammer_singer":
        raise _refusal(model, 'multi_class="crammer_singer"')
    weights = _class_weights(model, data, data.weights)
    return Objective(model.loss, model.penalty, model.C, model.fit_intercept, weights, model.intercept_scaling)


def _sgd(model: Any, data: Dataset) -> Objective:
    """It averages the weighted losses over the rows, not over the weights, and balances classes by their counts."""
    losses = {name: name for name in SVM_LOSSES} | {"log_loss": "logistic"}
    if model.loss not in losses or model.learning_rate in ("pa1", "pa2"):
        raise _refusal(model, f"loss={model.loss!r} and learning_rate={model.learning_rate!r}")
    if model.early_stopping:
        raise _refusal(model, "early_stopping=True, which holds back some of the rows")
    penalty = _elastic(model.l1_ratio) if model.penalty == "elasticnet" else model.penalty
    C = equivalent_C("alpha", model.alpha or 1.0, len(data.codes))  # The same under both penalties.
    return Objective(
        losses[model.loss], penalty if model.alpha else None, C, model.fit_intercept, _class_weights(model, data, None)
    )


def _logistic(model: Any, data: Dataset) -> Objective:
    penalty = getattr(model, "penalty", "deprecated")
    penalty = _elastic(model.l1_ratio) if penalty in ("deprecated", "elasticnet") else penalty
    constant = model.intercept_scaling if model.solver == "liblinear" else None
    weights = _class_weights(model, data, data.weights)
    return Objective("logistic", penalty if np.inf > model.C else None, model.C, model.fit_intercept, weights, constant)


def _elastic(l1_ratio: float | None) -> str:
    return {0: "l2", 1: "l1"}.get(l1_ratio or 0, "elastic-net")  # type: ignore[arg-type]


READERS = {SVC: _svc, LinearSVC: _linear_svc, SGDClassifier: _sgd, LogisticRegression: _logistic}
