"""A `Convention` states the objective as its user writes it."""

import pickle

import numpy as np
import pytest
from samples import blobs, iris, overlapping_iris
from scipy import sparse

import convexclf as cc

X, Y = blobs(60, 3)
WEIGHTS = 1.0 + np.arange(60) % 4
W = np.array([0.5, -1.0, 2.0])
B = 0.3
PENALTIES = {"l2": W @ W / 2, "l1": np.abs(W).sum(), "elastic_net": 0.25 * np.abs(W).sum() + 0.75 * W @ W / 2}


def as_written(name, value, penalty):
    total = WEIGHTS @ np.logaddexp(0, -(2 * Y - 1) * (X @ W + B))
    mean = total / WEIGHTS.sum()
    half = PENALTIES[penalty]
    whole = W @ W if penalty == "l2" else half
    return {
        "C": half + value * total,
        "C_mean": half + value * mean,
        "lambda": value * whole + mean,
        "lambda_half": value * half + mean,
        "lambda_sum": value * whole + total,
        "lambda_half_sum": value * half + total,
        "alpha": value * half + total / 60,
        "weight_decay": value * (half + B**2 / 2) + mean,
    }[name]


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(
    "name", ["C", "C_mean", "lambda", "lambda_half", "lambda_sum", "lambda_half_sum", "alpha", "weight_decay"]
)
def test_results_show_the_number_that_the_users_loop_prints(name, penalty):
    options = {"penalty": penalty, "l1_ratio": 0.25 if penalty == "elastic_net" else None, "sample_weight": WEIGHTS}
    if penalty == "elastic_net" and name in ("lambda", "lambda_sum"):
        with pytest.raises(cc.InputError, match="lambda_half"):
            cc.Logistic(X, Y, cc.Convention(name, 0.03), **options)
        return
    problem = cc.Logistic(X, Y, cc.Convention(name, 0.03), **options)
    verdict = cc.verify(problem, W, B)
    assert verdict.your_objective == pytest.approx(as_written(name, 0.03, penalty), rel=1e-12)
    assert verdict.your_objective / verdict.solution.your_objective == pytest.approx(1 + verdict.suboptimality)
    assert f"{verdict.your_objective:.10g}" in str(verdict)
    assert f"{verdict.solution.your_objective:.10g}" in str(verdict.solution)


def test_c_stays_ours_and_follows_the_options():
    problem = cc.SoftMarginSVM(X, Y, cc.Convention("lambda", 0.01))
    assert cc.equivalent_C("lambda", 0.01, 60) == problem.C
    assert cc.equivalent_C("lambda", 0.01, 60, penalty="l1") == problem.replace(penalty="l1").C
    assert problem.replace(C=2.0).convention is None
    assert pickle.loads(pickle.dumps(problem)).convention == problem.convention
    plain = cc.solve(cc.SoftMarginSVM(X, Y, problem.C))
    assert plain.your_objective == plain.objective
    assert cc.verify(problem, plain.w, plain.b, solution=plain).your_objective == pytest.approx(0.02 * plain.objective)


def test_weight_decay_penalises_b_unless_told_otherwise():
    decay = cc.Convention("weight_decay", 0.1)
    assert cc.Logistic(X, Y, decay).intercept == "penalized"
    assert cc.Logistic(X, Y, decay, intercept="free").intercept == "free"


def test_a_lambda_of_zero_is_the_mle_with_a_mean_loss():
    zero = cc.Convention("lambda", 0)
    assert cc.solve(cc.Logistic(X, Y, zero)).your_objective == pytest.approx(cc.solve(cc.Logistic(X, Y)).objective / 60)
    with pytest.raises(cc.InputError, match="needs a penalty"):
        cc.SoftMarginSVM(X, Y, zero)


@pytest.mark.parametrize("arguments", [("lamda", 1), ("lambda", -1), ("C", 0), ("lambda", np.nan), ("lambda", "big")])
def test_a_bad_convention_is_refused(arguments):
    with pytest.raises(cc.InputError):
        cc.Convention(*arguments)


MIXED = {
    "penalty": "elastic_net",
    "l1_ratio": 0.4,
    "penalty_factor": [0, 1, 2, 3.5],
    "sample_weight": 1 + np.arange(50, 150) % 3,
}
# The intercept and the weights from R's glmnet 5.0 at lambda = 0.03 and thresh = 1e-20.
GLMNET = [
    (MIXED, [-10.9774425426, -0.3323076225, -0.7542317339, 2.2040471178, 2.6506674862]),
    (MIXED | {"intercept": "none"}, [0, -1.747242516, -1.648063475, 2.268677779, 2.764967444]),
    ({"penalty": "l1"}, [-16.8971870692, 0, -0.4852491156, 1.9974235846, 5.1460667505]),
    ({}, [-12.32909151239, -0.03117220448, -1.04527158559, 1.81503374042, 3.99483746713]),
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("options", "theirs"), GLMNET)
def test_glmnet_has_glmnets_optimum(options, theirs, form):
    X, y = overlapping_iris()
    found = cc.solve(cc.Logistic(form(X), y, cc.Convention("glmnet", 0.03), **options))
    assert [found.b, *found.w] == pytest.approx(theirs, abs=1e-7)


def test_glmnet_on_three_classes():
    found = cc.solve(cc.Softmax(*iris(), cc.Convention("glmnet", 0.03), penalty="elastic_net", l1_ratio=0.4))
    assert found.b == pytest.approx([3.4452098483, 2.96854357932, -6.4137534276], abs=1e-7)
    assert found.w[1] == pytest.approx([0, -0.33110175057, 0, -0.06140534612], abs=1e-7)


def test_equivalent_c_cannot_state_glmnet():
    with pytest.raises(cc.InputError, match="Convention"):
        cc.equivalent_C("glmnet", 0.03, 100)
