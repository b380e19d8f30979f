"""The estimators with more than two classes, and `verify_estimator` on models of several parts and on statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import clusters, iris, path_of, relative, separable_iris
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import convexclf as cc

X, Y = (part[np.random.default_rng(0).permutation(120)[:100]] for part in clusters(120, 4, 3))
X = X + 0.5
WEIGHTS = 1.0 + np.arange(100) % 2
TIGHT = {"tol": 1e-10, "max_iter": 200_000, "random_state": 0}
SGD = {"alpha": 0.05, "max_iter": 3000, "tol": None, "random_state": 0}
MODELS = [
    (SVC(kernel="linear", tol=1e-9), 3),
    (LinearSVC(**TIGHT), 3),
    (LinearSVC(penalty="l1", intercept_scaling=2, **TIGHT), 3),
    (LinearSVC(multi_class="crammer_singer", **TIGHT), 1),
    (LinearSVC(multi_class="crammer_singer", intercept_scaling=3, C=0.3, **TIGHT), 1),
    (SGDClassifier(loss="log_loss", penalty="elasticnet", **SGD), 3),
    (LogisticRegression(solver="saga", l1_ratio=0.4, C=0.2, **TIGHT), 1),
    (LogisticRegressionCV(Cs=[0.1, 1], cv=2, l1_ratios=[0.3, 0.8], solver="saga", **TIGHT), 1),
    (cc.SVMClassifier(), 3),
    (cc.SVMClassifier(multi_class="ovr", penalty="l1"), 3),
    (cc.SVMClassifier(multi_class="crammer_singer", penalty="elasticnet", l1_ratio=0.2), 1),
    (cc.LogisticClassifier(penalty="l1", penalty_factor=[0, 1, 1, 1]), 1),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("y", [Y, Y > 0], ids=["three classes", "two classes"])
@pytest.mark.parametrize(("model", "parts"), MODELS, ids=str)
def test_a_converged_estimator_minimises_the_objective_that_we_read(model, parts, y):
    model = clone(model).set_params(class_weight={0: 0.6, 1: 1.3}).fit(X, y, sample_weight=WEIGHTS)
    tol = 1e-4 if isinstance(model, SGDClassifier) else 1e-6
    verdict = cc.verify_estimator(model, X, y, sample_weight=WEIGHTS, tol=tol)
    assert verdict.ok and isinstance(verdict, cc.Verdicts if parts > 1 and y is Y else cc.Verdict)
    assert not cc.verify_estimator(model, X, y, tol=tol)


@pytest.mark.parametrize("model", [LinearSVC(**TIGHT), cc.SVMClassifier(multi_class="ovr")], ids=str)
def test_one_bad_part_fails_the_whole(model):
    model = clone(model).fit(X, Y)
    model.coef_[1] *= 1.3
    verdicts = pickle.loads(pickle.dumps(cc.verify_estimator(model, X, Y)))
    assert [part.ok for part in verdicts] == [True, False, True] and not verdicts and not verdicts.ok
    assert verdicts.suboptimality == verdicts[1].suboptimality and verdicts.to_dict()["outcome"] == "not optimal"
    assert "1 against the rest  NOT optimal" in verdicts.summary()


def test_wrappers_and_searches_are_opened():
    scaled = make_pipeline(StandardScaler(), LinearSVC(**TIGHT))
    for model in (
        OneVsRestClassifier(scaled),
        OneVsOneClassifier(scaled),
        GridSearchCV(scaled, {"linearsvc__C": [0.1, 3]}),
    ):
        verdicts = cc.verify_estimator(model.fit(X, Y), X, Y, tol=1e-8)
        assert verdicts and len(verdicts) == 3 and not cc.verify_estimator(model, X, np.roll(Y, 1))
    hard = SVC(kernel="linear", C=np.inf, tol=1e-8).fit(*separable_iris())
    verdict = cc.verify_estimator(hard, *separable_iris())
    assert verdict and verdict.problem.is_hard


def test_pairs_are_laid_out_as_svc_s():
    features, y = clusters(120, 4, 4)
    ours, peer = (model.fit(features, y) for model in (cc.SVMClassifier(), SVC(kernel="linear", tol=1e-10)))
    for name in ("coef_", "intercept_", "support_", "n_support_", "support_vectors_", "dual_coef_"):
        assert getattr(ours, name) == pytest.approx(getattr(peer, name), abs=1e-4), name
    others = np.random.default_rng(0).standard_normal((2000, 4))
    assert (ours.predict(others) == peer.predict(others)).all()
    assert ours.decision_function(others) == pytest.approx(peer.decision_function(others), abs=1e-4)


@pytest.mark.parametrize(("scheme", "y"), [("ovo", Y > 0), ("ovr", Y), ("weston_watkins", Y), ("crammer_singer", Y)])
def test_the_support_vectors_make_the_weights(scheme, y):
    model = cc.SVMClassifier(multi_class=scheme).fit(X, y)
    assert relative(model.dual_coef_ @ model.support_vectors_, model.coef_) < 1e-10
    assert model.n_support_.tolist() == np.bincount(y[model.support_]).tolist()


def test_the_vowels():
    table = pd.read_csv(path_of("vowel.csv")).query("is_train == 1")
    features = table.filter(like="x.")
    assert cc.SVMClassifier().fit(features, table.y).score(features, table.y) == pytest.approx(0.871, abs=5e-4)


def test_the_logistic_estimator_takes_probabilities_and_an_offset():
    rates, offset = 0.1 + 0.4 * Y, X[:, 0] ** 2
    model = cc.LogisticClassifier().fit(X, rates, offset=offset)
    assert model.predict_proba(X, offset) == pytest.approx(
        cc.solve(cc.Logistic(X, rates, 1, offset=offset)).predict_proba(X, offset)
    )
    assert cc.verify_estimator(model, X, rates, offset=offset, tol=1e-9)
    with pytest.raises(cc.InputError, match="offset"):
        model.predict(X)
    P = 0.7 * np.eye(3)[iris()[1]] + 0.1
    assert cc.LogisticClassifier().fit(iris()[0], P).coef_ == pytest.approx(cc.solve(cc.Softmax(iris()[0], P, 1)).w)


A = sm.add_constant(X)
COUNTS = np.c_[Y + 1, 1 + np.arange(100) % 5]
STATSMODELS = {
    "Logit": lambda: sm.Logit(Y > 0, A, offset=X[:, 0] ** 2),
    "no constant": lambda: sm.Logit(Y > 0, X),
    "counts": lambda: sm.GLM(COUNTS, A, family=sm.families.Binomial(), freq_weights=WEIGHTS),
    "rates": lambda: sm.GLM(0.1 + 0.4 * Y, A, family=sm.families.Binomial(), var_weights=WEIGHTS),
    "MNLogit": lambda: sm.MNLogit(Y, A),
    "MNLogit on probabilities": lambda: sm.MNLogit(0.7 * np.eye(3)[Y] + 0.1, A),
    "formula": lambda: smf.logit("y ~ x + C(g)", pd.DataFrame({"y": 1 * (Y > 0), "x": X[:, 0], "g": WEIGHTS})),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", STATSMODELS)
def test_statsmodels_results(name):
    model = STATSMODELS[name]()
    assert cc.verify_estimator(model.fit(disp=False), tol=1e-9)
    start = np.zeros(model.exog.shape[1] * (2 if "MNLogit" in name else 1))
    assert not cc.verify_estimator(model.fit(start_params=start, maxiter=1, disp=False), tol=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_other_statsmodels_results_are_refused_by_name():
    result = sm.Logit(Y > 0, A).fit(disp=False)
    assert cc.verify_estimator(result, X, Y > 0) and cc.verify_estimator(result, A, Y > 0)
    for words, call in {
        "not the rows": lambda: cc.verify_estimator(result, X, Y > 1),
        "Probit": lambda: cc.verify_estimator(sm.Probit(Y > 0, A).fit(disp=False)),
        "Poisson": lambda: cc.verify_estimator(sm.GLM(Y, A, family=sm.families.Poisson()).fit()),
        "regularised": lambda: cc.verify_estimator(result.model.fit_regularized(alpha=1, disp=False)),
        "regularised or constrained GLM": lambda: cc.verify_estimator(
            STATSMODELS["rates"]().fit_regularized(alpha=0.1, refit=True)
        ),
        "not fitted": lambda: cc.verify_estimator(result.model),
    }.items():
        with pytest.raises(cc.InputError, match=words):
            call()


@pytest.mark.parametrize(("scheme", "words"), [("ovo", "'b' against 'c'"), ("ovr", "'b' against the rest")])
def test_a_part_with_no_hard_margin_is_named_with_the_user_s_rows(scheme, words):
    with pytest.raises(cc.NotSeparableError, match=words) as caught:
        cc.SVMClassifier(C=np.inf, multi_class=scheme).fit([[9], [8], [0], [2], [1]], list("aabbc"))
    assert caught.value.weights.shape == (5,) and (scheme == "ovr" or caught.value.rows.tolist() == [2, 3, 4])


@pytest.mark.parametrize(
    "options", [{"l1_ratio": 1}, {"penalty": "l1", "l1_ratio": 0.5}, {"penalty": "elasticnet", "l1_ratio": 7}]
)
def test_an_l1_ratio_is_never_ignored(options):
    with pytest.raises(cc.InputError, match="l1_ratio"):
        cc.LogisticClassifier(**options).fit(X, Y)


def test_a_search_on_rates_compares_cross_entropies():
    rates = 0.01 / (1 + np.exp(-3 * X[:, 0]))
    assert GridSearchCV(cc.LogisticClassifier(), {"C": [1e-6, 100]}).fit(X, rates).best_params_ == {"C": 100}
