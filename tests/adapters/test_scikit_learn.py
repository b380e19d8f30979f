"""Reading scikit-learn's estimators, and being one."""

import numpy as np
import pytest
from samples import iris, overlapping_iris, relative, separable_iris, standardised
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import convexclf as cc

X, Y = (part[20:] for part in standardised(*overlapping_iris()))
WEIGHTS = 0.5 + np.arange(80) % 3 + (Y == 1)
TIGHT = {"tol": 1e-10, "max_iter": 200_000, "random_state": 0}
SGD = {"alpha": 0.1, "tol": None, "max_iter": 5000, "random_state": 0}
MODELS = [
    SVC(kernel="linear", C=0.3, tol=1e-9),
    LinearSVC(C=0.3, **TIGHT),
    LinearSVC(loss="hinge", intercept_scaling=3, **TIGHT),
    LinearSVC(penalty="l1", C=0.3, **TIGHT),
    LinearSVC(fit_intercept=False, **TIGHT),
    LogisticRegression(C=0.3, **TIGHT),
    LogisticRegression(C=np.inf, solver="newton-cholesky", **TIGHT),
    LogisticRegression(solver="liblinear", intercept_scaling=0.5, **TIGHT),
    LogisticRegression(solver="liblinear", l1_ratio=1, **TIGHT | {"tol": 1e-7}),
    LogisticRegression(solver="saga", l1_ratio=1, **TIGHT),
    SGDClassifier(**SGD),
    SGDClassifier(loss="log_loss", **SGD),
    SGDClassifier(loss="modified_huber", **SGD),
]


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3.0}])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_converged_estimator_minimises_the_objective_that_we_read(model, class_weight):
    model = clone(model).set_params(class_weight=class_weight).fit(X, Y, sample_weight=WEIGHTS)
    tol = 1e-3 if isinstance(model, SGDClassifier) else 1e-6
    assert cc.verify_estimator(model, X, Y, sample_weight=WEIGHTS, tol=tol).ok
    assert not cc.verify_estimator(model, X, Y, tol=tol).ok


def test_pipelines_and_several_classes():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(**TIGHT)).fit(*iris())
    verdict = cc.verify_estimator(pipeline, *iris(), tol=1e-9)
    assert verdict.ok and isinstance(verdict.problem, cc.Softmax)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SVC(kernel="sigmoid"), "kernel='sigmoid'"),
        (RidgeClassifier(), "RidgeClassifier"),
        (SGDClassifier(loss="perceptron"), "perceptron"),
        (SGDClassifier(penalty=None), "no penalty"),
        (SGDClassifier(early_stopping=True), "early_stopping"),
        (GridSearchCV(LinearSVC(), {"C": [1]}, refit=False), "refit=False"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(model, words):
    with pytest.raises(cc.InputError, match=words):
        cc.verify_estimator(model.fit(X, Y), X, Y)


@parametrize_with_checks([cc.SVMClassifier(), cc.LogisticClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_our_estimators_agree_with_their_peers():
    ours = cc.SVMClassifier(class_weight="balanced").fit(X, Y)
    peer = SVC(kernel="linear", class_weight="balanced", tol=1e-10).fit(X, Y)
    assert relative(ours.coef_, peer.coef_) < 1e-5 and ours.support_.tolist() == sorted(peer.support_)
    ours, peer = (
        cc.LogisticClassifier().fit(*iris()),
        LogisticRegression(solver="newton-cholesky", **TIGHT).fit(*iris()),
    )
    assert ours.predict_proba(iris()[0]) == pytest.approx(peer.predict_proba(iris()[0]), abs=1e-7)


def test_hard_margin_one_against_the_rest_and_search():
    assert isinstance(cc.SVMClassifier(C=np.inf).fit(*separable_iris()).solution_.problem, cc.HardMarginSVM)
    rest = cc.SVMClassifier(multi_class="ovr").fit(*iris())
    assert rest.coef_[2] == pytest.approx(cc.solve(cc.SoftMarginSVM(iris()[0], iris()[1] == 2)).w)
    search = GridSearchCV(make_pipeline(StandardScaler(), cc.SVMClassifier()), {"svmclassifier__C": [1e-3, 10]}, cv=3)
    assert search.fit(*iris()).best_params_ == {"svmclassifier__C": 10}
