"""Data that several test files share."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets

import convexclf as cc
from convexclf.problems.losses import LIKELIHOODS, MULTICLASS_LOSSES, SVM_LOSSES

FIXTURES = Path(__file__).parent / "fixtures"

# Mining of Massive Datasets (Leskovec, Rajaraman, Ullman), example 12.9.
BOOK = np.array([[1, 4], [2, 2], [3, 4], [1, 1], [2, 1], [3, 1]], float), np.array([1, 1, 1, -1, -1, -1])


def standardised(X, y):
    X = X.toarray() if sparse.issparse(X) else X
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1), y


def cancer(raw=False):
    data = datasets.load_breast_cancer(return_X_y=True)
    return data if raw else standardised(*data)


def iris():
    return datasets.load_iris(return_X_y=True)


def overlapping_iris():
    """Versicolor and virginica."""
    return tuple(part[50:] for part in iris())


def separable_iris():
    """Setosa and versicolor."""
    return tuple(part[:100] for part in iris())


def blobs(n, d, *, noise=1.0, share=0.5, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, d))
    scores = 2 * X @ random.standard_normal(d) / np.sqrt(d) + noise * random.standard_normal(n)
    return X, (scores > np.quantile(scores, 1 - share)).astype(int)


def clusters(n, d, classes, *, spacing=1.5, seed=0):
    """Each class is a unit Gaussian about a centre that is about `spacing` from zero."""
    random = np.random.default_rng(seed)
    y = np.arange(n) % classes
    return random.standard_normal((n, d)) + spacing * random.standard_normal((classes, d))[y] / np.sqrt(d), y


def text(n, d, seed=0):
    random = np.random.default_rng(seed)
    X = sparse.random_array((n, d), density=20 / d, format="csr", rng=random)
    return X, (X @ random.standard_normal(d) > 0).astype(int)


def path_of(name):
    """A public data set in the folder that CONVEXCLF_DATA names. Without the variable, the test is skipped."""
    if not (folder := os.environ.get("CONVEXCLF_DATA")):
        pytest.skip("CONVEXCLF_DATA is not set")
    return Path(folder).resolve() / name


def public(name, **options):
    data = cc.read_table(path_of(name), cc.ReadOptions(**options)).dataset
    return data.X, data.classes[data.codes]


def relative(w, reference):
    return np.linalg.norm(np.asarray(w, float) - reference) / (np.linalg.norm(reference) or 1)


EVERY_LOSS = [*SVM_LOSSES, *MULTICLASS_LOSSES, *LIKELIHOODS, "rates", "offset", "smoothed labels"]


def problem_with(name, C=1.0, **options):
    """150 rows and 4 features. Some labels are flipped, so that every part of a loss is in use at the optimum."""
    X, y = blobs(150, 4, noise=0.2)
    y[np.argsort(X[:, 0])[[0, 1, -1]]] ^= 1
    random = np.random.default_rng(1)
    if name in SVM_LOSSES:
        return cc.SoftMarginSVM(X, y, C, loss=name, **options)
    if name in MULTICLASS_LOSSES:
        return cc.MulticlassSVM(*clusters(150, 4, 4, spacing=2), C, loss=name, **options)
    if name == "cross_entropy":
        return cc.Softmax(*standardised(*iris()), C, **options)
    if name == "smoothed labels":
        return cc.Softmax(standardised(*iris())[0], 0.85 * np.eye(3)[iris()[1]] + 0.05, C, **options)
    if name == "rates":
        return cc.Logistic(X, np.abs(y - random.choice([0, 0.1, 0.45], 150)), C, **options)
    return cc.Logistic(X, y, C, offset=random.normal(1, 1, 150) if name == "offset" else None, **options)
