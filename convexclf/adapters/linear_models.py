"""The objective that each of scikit-learn's linear classifiers really minimises."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_class_weight

from convexclf.adapters import schemes
from convexclf.adapters.claims import Claim, refusal
from convexclf.data.dataset import Dataset
from convexclf.io.intake import as_dataset
from convexclf.problems.conventions import equivalent_C
from convexclf.problems.kinds import HardMarginSVM, Logistic, MulticlassSVM, SoftMarginSVM, Softmax
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices

UNSET = "deprecated"


@dataclass(frozen=True)
class Objective:
    loss: str
    C: float
    """Infinite for the hard margin and for an MLE."""
    l1_ratio: float
    intercept: bool
    class_weights: Array
    scheme: str = "whole"
    """How more than two classes are fitted: "whole", "ovo" or "ovr"."""
    constant_feature: float | None = None
    """liblinear's intercept is the weight of a constant feature, and is penalised with the rest."""


def claims_of(model: Any, data: Dataset) -> dict[str, Claim]:
    """A claim for each fit that the model made."""
    found = READERS[type(model)](model, data)
    w = matrices.dense(model.coef_)
    b = np.broadcast_to(model.intercept_, len(w))
    weighted = replace(data, weights=data.weights * found.class_weights[data.codes], weight_fractions=None)
    if found.loss in MULTICLASS_LOSSES and len(w) == 1:  # It keeps only the difference of its two classes' weights.
        w = np.vstack([-w, w]) / 2
        b = np.append(-b, b) / 2
    if len(data.classes) == 2 or found.scheme == "whole":
        return {"all classes": _claim(found, weighted, w, b)}
    parts = list(schemes.one_against_one(weighted))
    if found.scheme == "ovr":  # A class's weight counts only in its own fit.
        parts = [
            part._replace(data=replace(part.data, weights=np.where(part.data.codes, weighted.weights, data.weights)))
            for part in schemes.one_against_rest(weighted)
        ]
    return {part.name: _claim(found, part.data, w[[k]], b[[k]]) for k, part in enumerate(parts)}


def _claim(found: Objective, data: Dataset, w: Array, b: Array) -> Claim:
    X = data.X
    names = data.names
    intercept = "free" if found.intercept else "none"
    if found.intercept and found.constant_feature == 1 and not found.l1_ratio and np.inf > found.C:
        intercept = "penalized"
    elif found.intercept and found.constant_feature:
        X = matrices.rescale(matrices.with_ones(X), by_column=np.append(np.ones(X.shape[1]), found.constant_feature))
        names = None
        w = np.column_stack([w, b / found.constant_feature])
        b = np.zeros_like(b)
        intercept = "none"
    checked = replace(as_dataset(X, data.codes, data.weights, features=names), classes=data.classes)
    return Claim(_problem(found, checked, intercept), w, b)


def _problem(found: Objective, data: Dataset, intercept: str) -> Problem:
    C = None if np.inf == found.C else found.C
    options: dict[str, Any] = {"intercept": intercept}
    if C is not None and found.l1_ratio == 1:
        options["penalty"] = "l1"
    elif C is not None and found.l1_ratio:
        options |= {"penalty": "elastic_net", "l1_ratio": found.l1_ratio}
    if found.loss in MULTICLASS_LOSSES:
        return MulticlassSVM(data, C=C, loss=found.loss, **options)
    if found.loss not in SVM_LOSSES:
        return (Logistic if len(data.classes) == 2 else Softmax)(data, C=C, **options)
    return HardMarginSVM(data, **options) if C is None else SoftMarginSVM(data, C=C, loss=found.loss, **options)


def _class_weights(model: Any, data: Dataset, weights: Array | None) -> Array:
    labels = data.classes[data.codes]
    return np.asarray(compute_class_weight(model.class_weight, classes=data.classes, y=labels, sample_weight=weights))


def _l1_ratio(penalty: str | None, l1_ratio: float | None) -> float:
    """The penalty's name decides, where there is one."""
    return {"l1": 1.0, "l2": 0.0, None: 0.0}.get(penalty, float(l1_ratio or 0))


def _svc(model: Any, data: Dataset) -> Objective:
    return Objective("hinge", model.C, 0.0, True, model.class_weight_, "ovo")


def _linear_svc(model: Any, data: Dataset) -> Objective:
    """Crammer and Singer's method ignores `loss` and `penalty`."""
    weights = _class_weights(model, data, data.weights)
    if model.multi_class == "crammer_singer":
        return Objective("crammer_singer", model.C, 0.0, model.fit_intercept, weights, "whole", model.intercept_scaling)
    l1_ratio = _l1_ratio(model.penalty, None)
    return Objective(model.loss, model.C, l1_ratio, model.fit_intercept, weights, "ovr", model.intercept_scaling)


def _sgd(model: Any, data: Dataset) -> Objective:
    """It averages the weighted losses over the rows, not over the weights, and balances classes by their counts."""
    losses = {name: name for name in SVM_LOSSES} | {"log_loss": "logistic"}
    if model.loss not in losses or model.learning_rate in ("pa1", "pa2"):
        raise refusal(model, f"loss={model.loss!r} and learning_rate={model.learning_rate!r}")
    if model.early_stopping:
        raise refusal(model, "early_stopping=True, which holds back some of the rows")
    is_penalised = model.alpha and model.penalty
    if model.loss in SVM_LOSSES and not is_penalised:
        raise refusal(model, "a hinge loss with no penalty")
    C = equivalent_C("alpha", model.alpha, len(data.codes)) if is_penalised else np.inf  # Whatever the penalty.
    l1_ratio = _l1_ratio(model.penalty, model.l1_ratio)
    return Objective(losses[model.loss], C, l1_ratio, model.fit_intercept, _class_weights(model, data, None), "ovr")


def _logistic(model: Any, data: Dataset) -> Objective:
    """From scikit-learn 1.10, `alpha` is 1/C, and an option that was not set holds the word "deprecated"."""
    C = _inverse(model.alpha) if _option(model, "C") is None else model.C
    return _logistic_at(model, data, C, model.l1_ratio, _option(model, "intercept_scaling") or 1.0)


def _logistic_cv(model: Any, data: Dataset) -> Objective:
    """Only its folds use `intercept_scaling`. The final fit is made at 1, whatever was asked for."""
    if not model.refit:
        raise refusal(model, "refit=False, which averages the weights of its folds")
    C = _inverse(np.ravel(model.alpha_)[0]) if hasattr(model, "alpha_") else np.ravel(model.C_)[0]
    return _logistic_at(model, data, float(C), np.ravel(model.l1_ratio_)[0], 1.0)


def _logistic_at(model: Any, data: Dataset, C: float, l1_ratio: float | None, scaling: float) -> Objective:
    penalty = getattr(model, "penalty", UNSET)
    constant = scaling if model.solver == "liblinear" else None
    weights = _class_weights(model, data, data.weights)
    C = np.inf if penalty is None else C
    return Objective("logistic", C, _l1_ratio(penalty, l1_ratio), model.fit_intercept, weights, "whole", constant)


def _option(model: Any, name: str) -> Any:
    value = getattr(model, name, UNSET)
    return None if value == UNSET else value


def _inverse(alpha: float) -> float:
    return 1 / alpha if alpha else np.inf


READERS: dict[type, Callable[[Any, Dataset], Objective]] = {
    SVC: _svc,
    LinearSVC: _linear_svc,
    SGDClassifier: _sgd,
    LogisticRegression: _logistic,
    LogisticRegressionCV: _logistic_cv,
}
