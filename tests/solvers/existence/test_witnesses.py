"""Each "no solution" comes with a witness that can be checked."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, cancer, iris, overlapping_iris, public
from scipy.optimize import linprog

import convexclf as cc


def failure(problem, kind):
    with pytest.raises(kind) as caught:
        cc.solve(problem)
    return caught.value


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize("data", [overlapping_iris(), blobs(20_000, 10)], ids=["small", "tall"])
def test_the_witness_is_a_point_in_both_hulls(data, intercept):
    X, y = data
    error, signs = (
        failure(cc.HardMarginSVM(X, y, intercept=intercept), cc.NotSeparableError),
        np.where(y == y.max(), 1, -1),
    )
    u = error.weights
    assert u.min() >= 0 and np.flatnonzero(u).tolist() == error.rows.tolist() and len(error.rows) <= X.shape[1] + 2
    assert np.abs(u * signs @ X).max() < 1e-14
    if intercept == "none":
        assert u.sum() == pytest.approx(1)
    else:
        assert (u @ (signs > 0), u @ (signs < 0)) == pytest.approx((1, 1))
        assert error.point == pytest.approx(u * (signs < 0) @ X)
    assert "soft margin" in str(error)
    assert pickle.loads(pickle.dumps(error)).rows.tolist() == error.rows.tolist()


@pytest.mark.parametrize("size", [2.0**-10, 2.0**-20, 2.0**-30])
def test_barely_separable_and_barely_overlapping(size):
    def rows(shift):
        return [[0, 0], [4, 4], [3, 0], [5, 1], [2, 2 + shift], [0, 3], [1, 5]], [0, 0, 0, 0, 1, 1, 1]

    assert cc.solve(cc.HardMarginSVM(*rows(size))).w == pytest.approx([-2 / size, 2 / size], rel=1e-9)
    assert 4 in failure(cc.HardMarginSVM(*rows(-size)), cc.NotSeparableError).rows
    assert failure(cc.Logistic(*rows(size)), cc.SeparationError).kind == "complete"
    assert failure(cc.Logistic(*rows(0)), cc.SeparationError).kind == "quasi"
    assert np.isfinite(cc.solve(cc.Logistic(*rows(-size))).standard_errors).all()


def test_raw_breast_cancer_is_separable():
    solution = cc.solve(cc.HardMarginSVM(*cancer(raw=True)))
    assert np.linalg.norm(solution.w) == pytest.approx(24_170, rel=1e-3)
    assert solution.margins.min() >= 1
    assert failure(cc.Logistic(*cancer(raw=True)), cc.SeparationError).kind == "complete"


def test_a_row_of_zero_weight_cannot_spoil_separation():
    X, y, weights = [[0], [1], [2], [3]], [0, 1, 0, 1], [1, 0, 1, 1]
    assert cc.solve(cc.HardMarginSVM(X, y, sample_weight=weights)).w == pytest.approx([2])
    assert failure(cc.Logistic(X, y, sample_weight=weights), cc.SeparationError).rows.tolist() == [0, 2, 3]


@given(st.integers(0, 10**6))
def test_separation_agrees_with_one_linear_program_per_question(seed):
    random = np.random.default_rng(seed)
    n, d = random.integers(5, 14), random.integers(1, 5)
    X, y = random.integers(0, 3, (n, d)) * 1.0, np.append([0, 1], random.integers(2, size=n - 2))
    A = np.column_stack([X, np.ones(n)]) * (2 * y - 1)[:, None]

    def can_be_positive(function):
        return -linprog(-function, A_ub=-A, b_ub=np.zeros(n), bounds=(-1, 1)).fun > 1e-7

    separable = np.flatnonzero([can_be_positive(row) for row in A])
    if not len(separable):
        assert cc.solve(cc.Logistic(X, y)).gap < 1e-9
        return
    error = failure(cc.Logistic(X, y), cc.SeparationError)
    up, down = (np.array([can_be_positive(sign * unit) for unit in np.eye(d + 1)]) for sign in (1, -1))
    assert error.rows.tolist() == separable.tolist() == np.flatnonzero(A @ error.direction > 1e-11).tolist()
    assert (A @ error.direction).min() > -1e-12
    assert error.kind == ("complete" if len(separable) == n else "quasi")
    assert [*error.infinite, error.infinite_intercept] == (up * 1 - down).tolist()
    assert error.undetermined.tolist() == np.flatnonzero((up & down)[:-1]).tolist()


def test_endometrial():
    X, y = public("endometrial.csv")
    error = failure(cc.Logistic(pd.DataFrame(X, columns=["NV", "PI", "EH"]), y), cc.SeparationError)
    assert (error.kind, error.infinite.tolist(), error.infinite_intercept) == ("quasi", [1, 0, 0], 0)
    assert error.rows.tolist() == np.flatnonzero(X[:, 0]).tolist()
    assert "NV → +∞" in str(error) and "C=1" in str(error)


def test_ionosphere_and_sonar():
    X, y = public("ionosphere.csv")
    error = failure(cc.Logistic(X, y), cc.SeparationError)
    assert (error.kind, np.flatnonzero(error.infinite).tolist(), error.infinite_intercept) == ("quasi", [0], -1)
    assert error.rows.tolist() == np.flatnonzero(X[:, 0] == 0).tolist()
    assert failure(cc.Logistic(*public("sonar.csv")), cc.SeparationError).kind == "complete"


def test_softmax_on_iris_separates_setosa():
    X, y = iris()
    error = failure(cc.Softmax(X, y), cc.SeparationError)
    scores = X @ error.direction[:, :-1].T + error.direction[:, -1]
    assert (error.kind, error.rows.tolist()) == ("quasi", list(range(50)))
    assert (scores[np.arange(150), y] >= scores.max(axis=1) - 1e-9).all()
    assert (scores[:50, 0] > scores[:50, 1:].max(axis=1)).all()


@pytest.mark.parametrize("C", [None, 1.0])
@pytest.mark.parametrize(
    ("row", "weight"), [([1e12, 0], 0), ([1e30, -1e30], 0), ([1e9, 0], 1), ([9999999, 9999999], 1)]
)
def test_a_masked_or_well_classified_outlier_changes_nothing(row, weight, C):
    X, y = overlapping_iris()
    problem = cc.Logistic(np.vstack([X[:, 2:], row]), np.append(y, 2), C, sample_weight=[1] * 100 + [weight])
    found, clean = cc.solve(problem), cc.solve(cc.Logistic(X[:, 2:], y, C))
    assert found.w == pytest.approx(clean.w, rel=1e-8)
    assert C or found.standard_errors == pytest.approx(clean.standard_errors, rel=1e-7)


def test_an_outlier_is_not_mistaken_for_separation():
    X, y = overlapping_iris()
    with pytest.raises(cc.UncertifiedError):  # Beyond float64, but the other rows overlap, so an MLE exists.
        cc.solve(cc.Logistic(np.vstack([X[:, 2:], [1e15, 1e15]]), np.append(y, 2)))
