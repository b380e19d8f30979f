"""A search that fails is never reported as a witness that there is no optimum."""

import numpy as np
import pandas as pd
import pytest
from samples import BOOK, blobs
from scipy.optimize import LinearConstraint

import convexclf as cc


@pytest.mark.parametrize("step", [1, 60, 86_400])
def test_an_idle_constraint_beside_unix_times_denies_no_hyperplane(step):
    X, y = np.column_stack([1.7e9 + step * np.arange(6), [3, 1, 2, 2, 3, 1]]), [0, 0, 0, 1, 1, 1]
    try:
        found = cc.solve(cc.HardMarginSVM(X, y, constraints=["x0 >= 0"]))
    except cc.UncertifiedError as error:
        assert step < 86_400 and "centring" in str(error)
    else:
        assert found.margins.min() >= 1 - 1e-9


def test_constraints_that_meet_far_away_are_not_called_unmeetable():
    limits = [LinearConstraint([[1, 1], [-1, -1 - 1e-10]], [1, 0])]
    with pytest.raises(cc.UncertifiedError):
        cc.solve(cc.Logistic(*BOOK, 1.0, constraints=limits), tol=1e-30)


def test_conflicting_constraints_come_with_their_multipliers():
    with pytest.raises(cc.InputError) as caught:
        cc.solve(cc.SoftMarginSVM(*BOOK, constraints=["x0 >= 1", "x1 >= 3", "2*x0 + 2*x1 <= 6", "x1 <= 9"]))
    assert caught.value.multipliers == pytest.approx({"x0 >= 1": 1, "x1 >= 3": 1, "2*x0 + 2*x1 <= 6": 0.5})


def test_a_typed_constraint_is_summed_exactly():
    assert cc.solve(cc.SoftMarginSVM(*BOOK, constraints=["x0 + 0.1 <= 0.3", "x0 >= 0.2"])).w[0] == 0.2


def test_whole_numbers_far_from_zero_are_not_called_inseparable():
    with pytest.raises(cc.UncertifiedError, match="centring"):
        cc.solve(cc.HardMarginSVM(4e15 + np.array([[0.0], [1], [4], [7]]), [0, 0, 1, 1]), tol=1e-17)


@pytest.mark.parametrize("power", [30, 44, 52])
def test_a_hair_of_overlap_is_not_separation(power):
    try:
        found = cc.solve(cc.Logistic([[0], [1], [1 + 2.0**-power], [2]], [0, 1, 0, 1]))
    except cc.UncertifiedError:
        assert power > 30
    else:
        assert found.objective == pytest.approx(2 * np.log(2))
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Logistic([[0], [1 + 2.0**-power], [1], [2]], [0, 1, 0, 1]))
    assert caught.value.kind == "complete"


def test_typed_ties_are_ties_for_existence_too(tmp_path):
    """The first three rows lie on one line in decimal, and in binary they do not."""
    X, y = [[0.0, 0.3], [0.1, 0.2], [0.3, 0.0], [1, 1], [0, 0]], [0, 1, 0, 1, 0]
    pd.DataFrame(X, columns=["u", "v"]).assign(y=y).to_csv(tmp_path / "line.csv", index=False)
    for standardize in (False, True):
        data = cc.read_table(tmp_path / "line.csv", cc.ReadOptions(standardize=standardize)).dataset
        with pytest.raises(cc.NotSeparableError) as overlap:
            cc.solve(cc.HardMarginSVM(data))
        with pytest.raises(cc.SeparationError) as separation:
            cc.solve(cc.Logistic(data))
        assert overlap.value.rows.tolist() == [0, 1, 2] and separation.value.rows.tolist() == [3, 4]
        assert np.abs(data.X[:3] @ separation.value.direction[:2] + separation.value.direction[2]).max() < 1e-15


def test_a_computed_column_does_not_hide_overlap():
    X, y = blobs(300, 4)
    with pytest.raises(cc.NotSeparableError):
        cc.solve(cc.HardMarginSVM(np.column_stack([X, X[:, 0] + X[:, 1], X.mean(axis=1)]), y))


def test_overlap_is_shown_among_many_columns_of_which_some_are_computed():
    X, y = blobs(600, 40)
    X = np.column_stack([X, X[:, 0] + X[:, 1], X.mean(axis=1)])
    with pytest.raises(cc.NotSeparableError) as caught:
        cc.solve(cc.HardMarginSVM(X, y))
    weights = caught.value.weights
    assert len(caught.value.rows) == 44 and np.abs((weights * (2 * y - 1)) @ X).max() < 1e-13
    assert (weights @ y, weights.sum()) == pytest.approx((1, 2))


def test_rows_that_only_their_rounding_separates_are_not_called_inseparable():
    random = np.random.default_rng(0)
    X = random.standard_normal((40, 3)) @ random.standard_normal((3, 30))
    with pytest.raises(cc.UncertifiedError):
        cc.solve(cc.HardMarginSVM(X, np.arange(40) % 2))
