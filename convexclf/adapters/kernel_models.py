"""A fitted SVC with a kernel, or a NuSVC, as the multipliers of each pair of its classes."""

import copy
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.svm import NuSVC

from convexclf.adapters import schemes
from convexclf.adapters.claims import Claim, refusal
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.io.intake import as_dataset
from convexclf.io.weights.behaviour import AGREEMENT, called, check_scores
from convexclf.problems.kernels import KERNELS, Kernel, Linear, Precomputed, kernel_named
from convexclf.rows import Array, matrices
from convexclf.solutions.classifier import KernelClassifier


def claims_of(model: Any, data: Dataset) -> dict[str, Claim]:
    """SVC keeps a support vector's αy against each other class in a row of `dual_coef_`, in the classes' order."""
    X: Any = data.X
    if callable(model.kernel):
        X = X if data.names is None else pd.DataFrame(matrices.dense(X), columns=list(data.names))
        try:
            gram = model.kernel(X, X)
        except Exception as error:  # It is the user's own code, which may raise anything.
            raise InputError(f"the model's kernel fails on these rows ({error!r}): give its training data") from error
        data = replace(
            as_dataset(gram if sparse.issparse(gram) else np.asarray(gram), data.codes, data.weights),
            classes=data.classes,
        )
    elif model.kernel not in KERNELS:
        raise refusal(model, f"kernel={model.kernel!r}")
    name = Precomputed.name if callable(model.kernel) else model.kernel
    kernel = kernel_named(name, data.X, model.gamma, model.degree, model.coef0)  # SVC's gamma knows no weights.
    coefficients = np.zeros((len(data.classes) - 1, data.rows.n))
    rows = _support_rows(model, data, X.shape, isinstance(kernel, Precomputed))
    coefficients[:, rows] = matrices.dense(model.dual_coef_)

    is_nu = isinstance(model, NuSVC)  # LIBSVM's ν-SVM ignores the classes' weights.
    weights = data.weights if is_nu else data.weights * model.class_weight_[data.codes]
    weighted = replace(data, weights=weights, weight_fractions=None)
    parts = schemes.whole(weighted) if len(data.classes) == 2 else schemes.one_against_one(weighted)
    claims = {}
    scores = []
    pairs = combinations(range(len(data.classes)), 2)
    for part, (first, second), b in zip(parts, pairs, model.intercept_, strict=True):
        against = np.where(data.codes[part.rows] == first, second - 1, first)
        beta = coefficients[against, part.rows]
        # LIBSVM rescales the ν-SVM's multipliers to those of the C-SVM with the same optimum, whose sum is ν·C·Σsᵢ.
        C = np.abs(beta).sum() / (model.nu * part.data.weights.sum()) if is_nu else model.C
        ((_, problem),) = schemes.with_kernel([part], None if np.inf == C else C, kernel)
        is_linear = isinstance(kernel, Linear)
        claims[part.name] = Claim(problem.in_features(), beta @ problem.X, b) if is_linear else Claim(problem, beta, b)
        scores.append(_scores(kernel, data, part.rows[beta != 0], beta[beta != 0]) + b)
    by_pairs = copy.copy(model).set_params(decision_function_shape="ovo")
    allowed = AGREEMENT * (1 + np.abs(scores).max())
    check_scores(model, called(by_pairs, "decision_function", X), np.column_stack(scores), allowed)
    return claims


def _scores(kernel: Kernel, data: Dataset, rows: Array, coefficients: Array) -> Array:
    vectors = rows[:, None] if isinstance(kernel, Precomputed) else data.rows.take(rows)
    return KernelClassifier(kernel, vectors, coefficients, 0.0, data.rows.d, data.classes, None, None).scores(data.X)


def _support_rows(model: Any, data: Dataset, shape: tuple[int, ...], is_precomputed: bool) -> Array:
    """LIBSVM numbers its support vectors after it has dropped the rows of zero weight."""
    classes = np.repeat(np.arange(len(data.classes)), model.n_support_)
    for numbered in (np.arange(data.rows.n), np.flatnonzero(data.weights)):
        if model.shape_fit_ == shape and model.support_.max() < len(numbered):
            rows = numbered[model.support_]
            are_same = is_precomputed or matrices.equal(data.rows.take(rows), model.support_vectors_)
            if are_same and np.array_equal(data.codes[rows], classes) and data.weights[rows].all():
                return np.asarray(rows)
    raise InputError("the model's support vectors are not these rows of X: give its training data, in the same order")
