"""Kernels and constraints in the estimators, and fitted SVCs."""

import numpy as np
import pytest
from samples import blobs, iris, standardised
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import convexclf as cc

X, Y = standardised(*iris())


@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three classes", "two"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "precomputed"])
def test_the_classifier_is_svc_solved_exactly(kernel, rows):
    x, y = X[rows], Y[rows]
    x = rbf_kernel(x) if kernel == "precomputed" else x
    options = {"kernel": kernel, "C": 2, "coef0": 1, "class_weight": {1: 2}}
    ours = cc.SVMClassifier(**options).fit(x, y)
    theirs = SVC(tol=1e-9, **options).fit(x, y)
    assert ours.decision_function(x) == pytest.approx(theirs.decision_function(x), abs=1e-4)
    assert ours.predict(x).tolist() == theirs.predict(x).tolist() and not hasattr(ours, "coef_")
    assert set(theirs.support_) <= set(ours.support_) and ours.dual_coef_.shape[0] == len(theirs.dual_coef_)
    assert cc.verify_estimator(ours, x, y, tol=1e-8) and cc.verify_estimator(theirs, x, y, tol=1e-4)
    assert not cc.verify_estimator(SVC(tol=0.9, **options).fit(x, y), x, y)


def test_a_precomputed_kernel_is_split_by_cross_validation():
    scores = [cross_val_score(kind(kernel="precomputed"), rbf_kernel(X), Y, cv=3) for kind in (cc.SVMClassifier, SVC)]
    assert scores[0].tolist() == scores[1].tolist()


def test_an_svc_is_read_in_a_pipeline_and_past_rows_of_zero_weight():
    x, y = blobs(100, 3)
    assert cc.verify_estimator(make_pipeline(StandardScaler(), SVC(tol=1e-6)).fit(x, y), x, y)
    weights = np.arange(100) % 3
    assert cc.verify_estimator(SVC(tol=1e-6).fit(x, y, weights), x, y, sample_weight=weights)
    with pytest.raises(cc.InputError, match="training data"):
        cc.verify_estimator(SVC().fit(x, y), x[::-1], y[::-1])
    with pytest.raises(cc.InputError, match="sigmoid"):
        cc.verify_estimator(SVC(kernel="sigmoid").fit(x, y), x, y)


def test_a_kernel_takes_no_other_option():
    with pytest.raises(cc.InputError, match="a kernel takes only"):
        cc.SVMClassifier(kernel="rbf", penalty="l1").fit(X, Y)


@pytest.mark.parametrize("kind", [cc.SVMClassifier, cc.LogisticClassifier])
@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three classes", "two"])
def test_constraints_reach_every_fit(kind, rows):
    model = kind(constraints=["w >= 0", "x2 <= 1"]).fit(X[rows], Y[rows])
    assert model.coef_.min() == 0 and model.coef_[:, 2].max() <= 1
    assert cc.verify_estimator(model, X[rows], Y[rows], tol=1e-8)
