"""Probabilities as targets, and offsets."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, clusters, iris, relative

import convexclf as cc

X, Y = blobs(60, 3)
RATES = np.where(Y, 0.95, 0.05)


@pytest.mark.parametrize("C", [None, 0.5])
def test_proportions_with_their_totals_are_the_repeated_rows(C):
    random = np.random.default_rng(0)
    trials = random.integers(1, 9, 60)
    clicks = random.binomial(trials, 0.2 + 0.5 * Y)
    grouped = cc.solve(cc.Logistic(X, clicks / trials, C, sample_weight=trials))
    single = cc.solve(
        cc.Logistic(np.vstack([X, X]), np.repeat([1, 0], 60), C, sample_weight=np.r_[clicks, trials - clicks])
    )
    assert grouped.objective == pytest.approx(single.objective, rel=1e-12) and relative(grouped.w, single.w) < 1e-10
    assert C or grouped.standard_errors == pytest.approx(single.standard_errors)


@pytest.mark.parametrize("C", [None, 0.5])
def test_a_table_of_probabilities_is_every_label_with_that_weight(C):
    P = np.random.default_rng(0).dirichlet([0.3, 1, 2], 60)
    soft = cc.solve(cc.Softmax(X, pd.DataFrame(P, columns=["c", "a", "b"]), C))
    hard = cc.solve(cc.Softmax(X.repeat(3, axis=0), np.tile([0, 1, 2], 60), C, sample_weight=P.ravel()))
    assert soft.objective == pytest.approx(hard.objective, rel=1e-12) and relative(soft.w, hard.w) < 1e-10
    assert soft.classes.tolist() == ["c", "a", "b"]


def test_one_hot_rows_are_labels_and_float32_rows_sum_to_one():
    features, y = clusters(60, 3, 3)
    assert cc.Softmax(features, np.eye(3)[y], 1).same_as(cc.Softmax(features, y, 1))
    smoothed = 0.9 * np.eye(3)[y] + 0.1 / 3
    single, double = (cc.solve(cc.Softmax(features, P)) for P in (smoothed.astype(np.float32), smoothed))
    assert relative(single.w, double.w) < 1e-6


def test_two_smoothed_labels_are_probabilities_unless_they_are_named():
    hard = cc.solve(cc.Logistic(X, Y))
    assert np.linalg.norm(cc.solve(cc.Logistic(X, RATES)).w) < 0.9 * np.linalg.norm(hard.w)
    for y, options in [
        (RATES.astype(str), {}),
        (pd.Categorical(RATES), {}),
        (RATES, {"positive": 0.95}),
        (Y - 0.5, {}),
    ]:
        assert cc.solve(cc.Logistic(X, y, **options)).w == pytest.approx(hard.w)
    assert cc.SoftMarginSVM(X, RATES).classes.tolist() == [0.05, 0.95]


def test_rates_that_never_reach_a_half_and_a_constant_rate():
    solution = cc.solve(cc.Logistic(X, np.full(60, 1e-5)))
    assert solution.predict_proba(X)[:, 1] == pytest.approx(1e-5, rel=1e-9)


def test_an_offset_is_a_feature_whose_weight_is_one():
    offset = np.random.default_rng(0).normal(-30, 2, 60)
    solution = cc.solve(cc.Logistic(X, Y, offset=offset))
    pinned = cc.solve(cc.Logistic(np.c_[X, offset], Y, constraints=["x3 = 1"]))
    assert np.r_[solution.w, 1, solution.b] == pytest.approx(np.r_[pinned.w, pinned.b])
    assert solution.predict_proba(X, offset) == pytest.approx(pinned.predict_proba(np.c_[X, offset]))
    with pytest.raises(cc.InputError, match="predicting needs one too"):
        solution.predict(X)
    with pytest.raises(cc.InputError, match="fitted with no offset"):
        pinned.predict(np.c_[X, offset], offset)
    with pytest.raises(cc.InputError, match="another problem"):
        cc.verify(cc.Logistic(X, Y), solution.w, solution.b, solution=solution)


def test_an_offset_that_classifies_every_row_still_has_an_mle():
    features, y = blobs(6000, 3)
    problem = cc.Logistic(features, y, offset=6.0 * y - 3)
    solution = cc.solve(problem)
    assert "Newton" in solution.method and np.abs(problem.gradient(solution.w, solution.b)[0]).max() < 1e-9


def test_a_row_with_a_rate_inside_must_lie_on_any_separating_plane():
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Logistic([[0], [1], [2]], [0, 0.3, 1]))
    assert (caught.value.kind, caught.value.rows.tolist()) == ("quasi", [0, 2])
    assert caught.value.direction == pytest.approx([1, -1])
    assert cc.solve(cc.Logistic([[0], [1], [2]], [0, 0.3, 0.9])).w[0] > 0
    assert cc.solve(cc.Softmax(iris()[0], 0.97 * np.eye(3)[iris()[1]] + 0.01)).gap < 1e-9


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: cc.Logistic(X, np.r_[RATES[:-1], 1.2]), "1.2 at row 59"),
        (lambda: cc.Logistic(X, np.r_[Y[:-1], -0.1]), "-0.1 at row 59"),
        (lambda: cc.Logistic(X, np.r_[np.nan, RATES[1:]]), "nan at row 0"),
        (lambda: cc.Logistic(X, RATES[1:]), "y has 59 rows"),
        (lambda: cc.Softmax(X, np.c_[RATES, RATES]), "row 0 of y sum to"),
        (lambda: cc.Softmax(X, np.c_[RATES + 1, -RATES]), "at row 0, and a probability"),
        (lambda: cc.Softmax(X, np.c_[RATES, 1 - RATES, 0 * RATES]), "class 2 has no probability"),
        (lambda: cc.Logistic(X, Y, offset=np.ones(59)), r"offset has shape \(59,\)"),
        (lambda: cc.Logistic(X, Y, offset=np.r_[0, np.inf, np.ones(58)]), "offset is inf at row 1"),
        (lambda: cc.Logistic(pd.DataFrame(X), Y, offset=pd.Series(RATES)[::-1]), "offset has the index of X"),
        (lambda: cc.SoftMarginSVM(cc.Logistic(X, RATES).data), "takes labels"),
        (lambda: cc.Softmax(cc.Logistic(X, Y, offset=RATES).data), "takes no offset"),
    ],
)
def test_bad_targets_and_offsets_are_refused_by_place(make, words):
    with pytest.raises(cc.InputError, match=words):
        make()


def test_many_rates_are_never_classes():
    rates = np.linspace(0.1, 0.6, 60)
    assert cc.solve(cc.Softmax(X, rates)).w[1] == pytest.approx(cc.solve(cc.Logistic(X, rates)).w)
    assert cc.Softmax(X, np.arange(60) % 3 / 2).classes.tolist() == [0, 0.5, 1]
    assert "probabilities" in cc.diagnose(X, RATES, np.ones(3)).failure
    for kind in (cc.SoftMarginSVM, cc.MulticlassSVM):
        with pytest.raises(cc.InputError, match="use Logistic"):
            kind(X, rates)


def test_an_offset_can_be_replaced_or_removed():
    problem = cc.Logistic(X, Y, offset=RATES)
    assert problem.replace(C=1).data.offset is not None and problem.replace(offset=None).same_as(cc.Logistic(X, Y))
    assert problem.replace(offset=Y).same_as(cc.Logistic(X, Y, offset=Y))
