"""`--convention` states the objective that its name stands for."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import overlapping_iris
from scipy import special
from sklearn.linear_model import SGDClassifier

import convexclf as cc


@pytest.fixture
def weighted(cli):
    X, y = overlapping_iris()
    X, weights = X - X.mean(axis=0), 1 + np.arange(100) % 4
    pd.DataFrame(X, columns=list("pqrs")).assign(weight=weights, y=y).to_csv("iris.csv", index=False)

    def solve(*options):
        code, out, err = cli("solve", "iris.csv", "--weight", "weight", "--model", "logistic", "--json", *options)
        assert code == 0, err
        return json.loads(out)

    return X, 2 * y - 3, weights, solve


@pytest.mark.parametrize(
    ("name", "divisor"),
    [("lambda", 250), ("lambda_half", 250), ("alpha", 100), ("lambda_sum", 1), ("lambda_half_sum", 1)],
)
def test_under_l1_every_lambda_multiplies_the_norm(weighted, name, divisor):
    X, y, weights, solve = weighted
    found = solve("-C", 0.02, "--convention", name, "--penalty", "l1")
    w = np.array(found["w"])
    slope = (weights * y * special.expit(-y * (X @ w + found["b"]))) @ X / divisor
    assert w.any() and slope[w != 0] == pytest.approx(0.02 * np.sign(w[w != 0]))
    assert found["problem"]["C"] == cc.equivalent_C(name, 0.02, divisor, penalty="l1") == 50 / divisor


def test_alpha_divides_by_the_rows_as_sgdclassifier_does(weighted):
    X, y, weights, solve = weighted
    model = SGDClassifier("log_loss", alpha=0.1, tol=None, max_iter=3000, random_state=0).fit(
        X, y, sample_weight=weights
    )
    assert solve("-C", 0.1, "--convention", "alpha")["w"] == pytest.approx(model.coef_[0], rel=5e-3)


def test_weight_decay_decays_b_unless_told_otherwise(weighted):
    X, y, weights, solve = weighted
    found = solve("-C", 0.1, "--convention", "weight_decay")
    slopes = weights * y * special.expit(-y * (X @ found["w"] + found["b"])) / weights.sum()
    assert [*slopes @ X, slopes.sum()] == pytest.approx(0.1 * np.append(found["w"], found["b"]))
    assert solve("-C", 0.1, "--convention", "weight_decay", "--intercept", "free")["problem"]["intercept"] == "free"
