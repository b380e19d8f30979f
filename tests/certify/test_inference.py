"""The table that goes with an MLE, and the coefficients that stay finite when there is none."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from samples import blobs, clusters, path_of

import convexclf as cc


def test_the_table_is_statsmodels():
    X, y = blobs(200, 2)
    frame = pd.DataFrame(X, columns=["age", "dose"])
    solution = cc.solve(cc.Logistic(frame, y))
    table, peer = solution.to_frame(), sm.Logit(y, frame.assign(intercept=1.0)).fit(disp=False)
    assert table.index.tolist() == ["age", "dose", "intercept"] and solution.aic == pytest.approx(peer.aic)
    assert table.columns.tolist() == ["coef", "std_err", "z", "p_value", "ci_low", "ci_high", "odds_ratio"]
    expected = np.c_[peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(), np.exp(peer.params)]
    assert table.to_numpy() == pytest.approx(expected, rel=1e-6, abs=0)
    assert cc.verify(solution.problem, table["coef"], tol=1e-9)


def test_softmax_has_a_table_for_each_class_but_the_first():
    X, y = clusters(200, 2, 3)
    solution = cc.solve(cc.Softmax(X, y))
    table, peer = solution.to_frame(), sm.MNLogit(y, np.c_[X, np.ones(200)]).fit(disp=False)
    assert table.index.tolist() == [(k, name) for k in (1, 2) for name in ("x0", "x1", "intercept")]
    assert table["p_value"].to_numpy() == pytest.approx(peer.pvalues.T.ravel(), rel=1e-5, abs=0)
    assert solution.aic == pytest.approx(peer.aic)


def test_only_an_mle_has_tests_and_a_collinear_column_counts_once():
    X, y = blobs(200, 2)
    for problem in (cc.Logistic(X, y, 1), cc.Logistic(X, y, robust=0.1), cc.MulticlassSVM(X, y)):
        solution = cc.solve(problem)
        assert solution.to_frame().columns.tolist() == ["coef"] and solution.aic is None
    assert len(cc.solve(cc.Logistic(X, y, intercept="none")).to_frame()) == 2
    doubled = cc.solve(cc.Logistic(np.c_[X, 2 * X[:, 0]], y))
    assert doubled.aic == pytest.approx(cc.solve(cc.Logistic(X, y)).aic)
    assert doubled.to_frame()["p_value"].isna().tolist() == [True, False, True, False]


def separation(problem):
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(problem)
    return caught.value


def test_the_finite_coefficients_are_the_mle_of_the_other_rows():
    X, y = blobs(200, 2)
    marker = y * (np.arange(200) % 5 == 0)
    offset = np.linspace(-1, 1, 200)
    error = separation(cc.Logistic(np.c_[X + 50, marker], y, offset=offset))
    rest = cc.solve(cc.Logistic(X[marker == 0] + 50, y[marker == 0], offset=offset[marker == 0]))
    assert error.finite == pytest.approx({"x0": rest.w[0], "x1": rest.w[1], "the intercept": rest.b})
    assert f"Finite: x0 → {rest.w[0]:.6g}" in str(error)
    assert separation(cc.Logistic([[0], [1]], [0, 1])).finite == {}


def test_softmax_keeps_the_rows_that_are_rid_of_only_one_rival():
    """No row with the marker is of class 2, so that one weight falls forever. A bound far out shows the limit."""
    X, y = clusters(300, 2, 3)
    X = np.c_[X, (y != 2) & (np.arange(300) % 4 == 0)]
    error = separation(cc.Softmax(X, y))
    near = cc.solve(cc.Softmax(X, y, constraints=["x2[2] >= -18"]))
    expected = dict(
        zip(near.problem.coefficient_names("the intercept")[4:], np.c_[near.w, near.b][1:].ravel(), strict=True)
    )
    del expected["x2 of class 2"]
    assert error.finite == pytest.approx(expected, abs=1e-6)


def test_the_endometrial_data():
    error = separation(cc.Logistic(cc.read_table(path_of("endometrial.csv")).dataset))
    assert error.finite == pytest.approx({"PI": -0.04218, "EH": -2.90261, "the intercept": 4.30452}, abs=1e-5)
