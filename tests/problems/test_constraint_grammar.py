"""What a constraint's text may say, and the names and SciPy objects that stand for several weights."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, iris
from scipy.optimize import Bounds, LinearConstraint

import convexclf as cc

X, Y = blobs(120, 3)
SITES = pd.DataFrame(
    {"age": X[:, 0], "site": pd.Categorical.from_codes(np.arange(120) % 4, list("abcd")), "bmi": X[:, 1]}
)


def rows_of(text, rows=X):
    problem = cc.Logistic(rows, Y, 1, constraints=[text])
    return [problem.describe_constraint(row) for row in range(len(problem.constraints.targets))]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("(x0 + x1)/2 <= 1", ["0.5*x0 + 0.5*x1 <= 1"]),
        ("3 (x0 - (x1 - 1)) >= 1/4", ["3*x0 - 3*x1 >= -2.75"]),
        ("sum(w) = 0", ["x0 + x1 + x2 = 0"]),
        ("sum(x0, x2) - x2 <= b", ["x0 - b <= 0"]),
        ("abs(x0 - x1 + 1) <= 3", ["x0 - x1 <= 2", "- x0 + x1 <= 4"]),
        ("1 >= abs(x0) + 2*abs(b)", ["x0 + 2*b <= 1", "x0 - 2*b <= 1", "- x0 + 2*b <= 1", "- x0 - 2*b <= 1"]),
        ("x1 >= abs(x0)", ["- x0 + x1 >= 0", "x0 + x1 >= 0"]),
        ("2 >= norm_inf(x2, x0)", ["norm_inf(x2, x0) <= 2"]),
        ("norm2(w)/2 + 1 <= 4", ["0.5*norm2(w) <= 3"]),
        ("sum(abs(w)) <= 1", ["norm1(w) <= 1"]),
    ],
)
def test_a_text_gives_these_rows(text, rows):
    assert rows_of(text) == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("abs(x0) >= 1", r"abs\(...\) from below, which is not convex"),
        ("-norm1(w) <= 1", r"norm1\(...\) from below"),
        ("0 <= norm2(w) <= 1", "not convex"),
        ("norm_inf(w) <= -1", "positive, finite radius"),
        ("norm2(w) + x0 <= 1", "one norm by one number"),
        ("norm2(2*x0) <= 1", "different features"),
        ("norm2(x0, b) <= 1", "not of b"),
        ("abs(abs(x0) - 1) <= 1", "inside another function"),
        ("abs(x0, x1) <= 1", "one argument"),
        ("abs(x0 - x0 + 1) <= 2", "no limit on any"),
        ("1/x0 <= 1", "divide only by a number"),
        ("x0/(1 - 1) <= 1", "not zero"),
        ("(x0 <= 1", "not a linear relation"),
        ("(" * 999 + "x0" + ")" * 999 + " <= 1", "not a linear relation"),
        ("1e200*1e200*x0 <= 1", "too large"),
    ],
    ids=lambda value: value[:25],
)
def test_other_text_is_refused_by_its_cause(text, words):
    with pytest.raises(cc.InputError, match=words):
        rows_of(text)


@pytest.mark.parametrize("text", ["abs(x0 - x1) <= {}", "abs(w) <= {}", "2*norm1(w) <= {}", "abs(x0) + abs(x1) <= {}"])
def test_a_price_is_the_slope_in_the_number_that_was_written(text):
    low, high = (cc.solve(cc.Logistic(X, Y, 1, constraints=[text.format(bound)])) for bound in (0.1, 0.1000001))
    (prices,) = low.shadow_prices
    assert len(prices) == (3 if text.startswith("abs(w)") else 1)
    assert prices.sum() == pytest.approx(1e7 * (high.objective - low.objective), rel=1e-5)
    assert low.shadow_price_range[0] == pytest.approx(np.column_stack([prices, prices]))


def test_a_categorical_columns_name_stands_for_its_indicators():
    assert rows_of("site >= age", SITES) == [f"- age + site={level} >= 0" for level in "bcd"]
    assert rows_of("sum(site) = 1", SITES) == ["site=b + site=c + site=d = 1"]
    assert cc.Logistic(SITES, Y, constraints=["norm2(site) <= 1"]).balls[0].norm.columns.tolist() == [1, 2, 3]
    problem = cc.SoftMarginSVM(SITES, Y, penalty_factor={"site": 0, "site=c": 2})
    assert problem.penalty_factor.tolist() == [1, 0, 2, 0, 1]
    with pytest.raises(cc.InputError, match="different numbers of weights"):
        rows_of("site <= w", SITES)


def test_its_indicators_are_one_group_unless_they_are_given_others():
    grouped = cc.Logistic(SITES, Y, 0.3, penalty="group_lasso")
    assert grouped.groups.tolist() == [0, 1, 1, 1, 2] and cc.solve(grouped).w[1:4].tolist() == [0, 0, 0]
    assert grouped.replace(groups={"age": "body", "bmi": "body"}).groups.tolist() == [0, 1, 1, 1, 0]
    assert grouped.replace(C=2).groups.tolist() == [0, 1, 1, 1, 2] and grouped.replace(penalty="l1").groups is None


def test_sums_and_absolute_values_hold_for_each_class():
    solution = cc.solve(cc.Softmax(*iris(), 1, constraints=["sum(w) = 0", "abs(x2) <= 1"]))
    assert solution.w.sum(axis=1) == pytest.approx(0, abs=1e-12) and np.abs(solution.w[:, 2]).max() == 1
    assert [len(prices) for prices in solution.shadow_prices] == [3, 3]


def test_scipys_constraints_may_have_an_entry_for_b():
    by_text = cc.solve(cc.SoftMarginSVM(X, Y, constraints=["b >= 1"]))
    for given in (LinearConstraint([0, 0, 0, 1], lb=1), Bounds([-np.inf] * 3 + [1], np.inf)):
        assert cc.solve(cc.SoftMarginSVM(X, Y, constraints=[given])).objective == pytest.approx(by_text.objective)
    assert by_text.b == 1 and cc.solve(cc.SoftMarginSVM(X, Y, constraints=[Bounds(1, 2)])).b < 1


def test_replace_takes_sample_weights():
    weights = pd.Series(np.arange(120) % 3)
    assert cc.Logistic(SITES, Y).replace(sample_weight=weights).same_as(cc.Logistic(SITES, Y, sample_weight=weights))
    by_mean = cc.Logistic(X, Y, cc.Convention("lambda_half", 0.1))
    assert by_mean.replace(sample_weight=np.full(120, 2)).C == by_mean.C / 2
    assert cc.KernelSVM(X, Y).replace(sample_weight=weights).sample_weight.tolist() == weights.tolist()
    with pytest.raises(cc.InputError, match="another order"):
        cc.Logistic(SITES, Y).replace(sample_weight=weights[::-1])
