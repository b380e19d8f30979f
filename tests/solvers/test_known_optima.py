"""Answers from books, other software and hand calculation."""

import json
from fractions import Fraction

import numpy as np
import pytest
from samples import BOOK, FIXTURES, cancer, iris, overlapping_iris, public, relative
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import convexclf as cc

CASES = json.loads((FIXTURES / "small_cases.json").read_text())
FAILURES = {"not_separable": cc.NotSeparableError, "bad_input": cc.InputError}


def state(case):
    if case["problem"] == "hard_margin":
        return cc.HardMarginSVM(case["X"], case["y"])
    kind = cc.SoftMarginSVM if case["problem"] == "soft_margin" else cc.Logistic
    return kind(case["X"], case["y"], case["C"], sample_weight=case["sample_weight"])


@pytest.mark.parametrize("solver", [None, "OSQP", "HiGHS", "SCS"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_cases_on_which_other_tools_fail(case, solver):
    expect = case["expect"]
    if case["problem"] == "logistic" and solver in ("OSQP", "HiGHS"):
        with pytest.raises(cc.InputError, match="only QPs"):
            cc.solve(state(case), solver=solver)
        return
    if expect["outcome"] != "optimal":
        with pytest.raises(FAILURES.get(expect["outcome"], cc.SeparationError)) as caught:
            cc.solve(state(case), solver=solver)
        assert expect["outcome"] in FAILURES or expect["outcome"] == f"{caught.value.kind}_separation"
        return
    solution = cc.solve(state(case), solver=solver)
    assert (solver or "CLARABEL").upper() in solution.method
    assert solution.objective == pytest.approx(expect["objective"], rel=1e-9)
    assert 0 <= solution.gap <= 1e-9 * solution.objective
    for name in {"w", "b", "b_interval"} & set(expect):
        assert relative(getattr(solution, name), expect[name]) < 1e-9
    if "probabilities" in expect:
        assert solution.predict_proba(case["X"])[:, 1] == pytest.approx(expect["probabilities"], abs=1e-10)
    for name in {"on_margin", "violators", "always", "sometimes"} & set(expect):
        assert getattr(cc.support_vectors(solution), name).tolist() == expect[name]


def test_book_optima():
    penalised = cc.solve(cc.SoftMarginSVM(*BOOK, C=0.1, intercept="penalized"))
    assert (*penalised.w, penalised.b, penalised.objective) == pytest.approx((-0.1, 0.3, -0.1, 0.445), abs=1e-14)
    hard = cc.solve(cc.HardMarginSVM(*BOOK))
    assert (*hard.w, hard.b, hard.margin_width) == pytest.approx((0, 2, -3, 1), abs=1e-14)
    proof = cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, C=0.1)))
    assert proof.objective == Fraction(16, 45)
    assert "w = (0, 2/3), b = -5/3" in str(proof)


def test_book_descent_table():
    problem = cc.SoftMarginSVM(*BOOK, C=0.1, intercept="penalized")
    table = [
        [0, 1, -2],
        [0.04, 0.84, -1.58],
        [-0.048, 0.652, -1.304],
        [-0.1184, 0.5016, -1.0832],
        [-0.09472, 0.54128, -0.86656],
        [-0.155776, 0.413024, -0.733248],
    ]
    trace = cc.descend(problem, "batch", epochs=5, step=0.2, w0=[0, 1], b0=-2)
    assert trace.iterates == pytest.approx(np.array(table), abs=1e-12)


def test_spector():
    fit = cc.solve(cc.Logistic(*public("spector.csv")))
    assert [*fit.w, fit.b] == pytest.approx([2.826113, 0.0951577, 2.378688, -13.021348], abs=1e-5)
    assert fit.standard_errors == pytest.approx([1.262941, 0.141554, 1.064564, 4.931325], abs=1e-5)
    assert fit.log_likelihood == pytest.approx(-12.889633, abs=1e-5)


def test_anes96():
    fit = cc.solve(cc.Softmax(*public("anes96.csv")))
    assert fit.log_likelihood == pytest.approx(-1461.922747, abs=1e-6)
    expected = [-0.14088069, 2.0700801, -0.00943265, 0.3219257, 0.10889408, -12.105751]
    assert [*fit.w[6], fit.b[6]] == pytest.approx(expected, abs=1e-6)
    assert not fit.w[0].any() and fit.b[0] == 0


def test_iris_petals():
    X, y = overlapping_iris()
    support = cc.support_vectors(solution := cc.solve(cc.SoftMarginSVM(X[:, 2:], y)))
    assert solution.b == pytest.approx(-14.41487805, abs=1e-8)
    assert [len(rows) for rows in (support.violators, support.on_margin, support.always, support.sometimes)] == [
        21,
        4,
        23,
        2,
    ]


def test_reuters_held_out_accuracy():
    (X, y), (test, labels) = public("reuters_acq_train.xz"), public("reuters_acq_test.xz")
    test = test.copy()
    test.resize(600, X.shape[1])
    assert np.count_nonzero(cc.solve(cc.SoftMarginSVM(X, y)).predict(test) == labels) == 586


@pytest.mark.parametrize("data", [cancer(), iris(), load_digits(return_X_y=True)], ids=["cancer", "iris", "digits"])
def test_likelihoods_agree_with_scikit_learn(data):
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-13, max_iter=200).fit(*data)
    ours = cc.solve((cc.Logistic if len(peer.classes_) == 2 else cc.Softmax)(*data, 1.0))
    assert relative(ours.w, peer.coef_) < 1e-7
    assert ours.predict_proba(data[0]) == pytest.approx(peer.predict_proba(data[0]), abs=1e-7)


def test_softmax_standard_errors_with_two_classes_are_the_logistic_ones():
    binary, softmax = (cc.solve(kind(*overlapping_iris())) for kind in (cc.Logistic, cc.Softmax))
    assert softmax.standard_errors[1] == pytest.approx(binary.standard_errors, rel=1e-9)


def test_collinear_columns_are_named_and_get_no_standard_error():
    X, y = overlapping_iris()
    fit, plain = cc.solve(cc.Logistic(np.column_stack([X, X[:, 0] + 0.1 * X[:, 1]]), y)), cc.solve(cc.Logistic(X, y))
    assert fit.collinear == ("x0", "x1", "x4")
    assert np.isnan(fit.standard_errors[[0, 1, 4]]).all()
    assert fit.standard_errors[[2, 3, 5]] == pytest.approx(plain.standard_errors[2:], rel=1e-8)


@pytest.mark.parametrize("n", [20_000, 300_000])
def test_collinearity_is_seen_through_many_repeated_rows(n):
    random = np.random.default_rng(0)
    x = random.integers(-3, 4, n)
    fit = cc.solve(cc.Logistic(np.column_stack([x, -x, x == 0, x != 0]), x + 3 * random.standard_normal(n) > 0))
    assert fit.collinear == ("x0", "x1", "x2", "x3") and np.abs(fit.w).max() < 1
