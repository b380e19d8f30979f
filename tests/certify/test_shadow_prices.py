"""A shadow price's range holds the optimum's derivatives on both sides."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samples import overlapping_iris, separable_iris
from scipy.optimize import Bounds, LinearConstraint

import convexclf as cc

KINKS = {
    "hinge": (lambda **limits: cc.SoftMarginSVM([[-1], [1]], [0, 1], 2.0, **limits), 1.0),
    "hard margin": (lambda **limits: cc.HardMarginSVM([[-1], [1]], [0, 1], **limits), 1.0),
    "l1": (lambda **limits: cc.Logistic([[-1], [1], [1], [-1]], [0, 1, 0, 0], 0.5, penalty="l1", **limits), 0.0),
    "no kink": (lambda **limits: cc.Logistic([[-1], [1]], [0, 1], 2.0, **limits), 3.0),
    "many rows": (lambda **limits: cc.SoftMarginSVM(separable_iris()[0][:, :1], separable_iris()[1], **limits), 2.0),
}


@pytest.mark.parametrize("name", KINKS)
def test_the_price_range_holds_the_two_derivatives(name):
    state, value = KINKS[name]

    def optimum(at):
        try:
            return cc.solve(state(constraints=[Bounds(at, at)])).objective
        except cc.InputError:
            return np.inf

    solution = cc.solve(state(constraints=[Bounds(value, value)]))
    ((low, high),) = solution.shadow_price_range[0]
    slopes = [(optimum(value + step) - solution.objective) / step for step in (-1e-7, 1e-7)]
    assert [low, high] == pytest.approx(slopes, rel=1e-5, abs=1e-5) and (low == high) == (name == "no kink")
    assert low <= solution.shadow_prices[0][0] <= high


def test_constraints_that_repeat_each_other_share_one_price(cli):
    solution = cc.solve(cc.Logistic(*overlapping_iris(), 1.0, constraints=["x0 >= 1", "2*x0 >= 2", "x1 <= 50"]))
    price = cc.solve(cc.Logistic(*overlapping_iris(), 1.0, constraints=["x0 >= 1"])).shadow_prices[0][0]
    assert np.vstack(solution.shadow_price_range) == pytest.approx(np.array([[0, price], [0, price / 2], [0, 0]]))
    assert replace(solution, multipliers=None).shadow_price_range is None
    Path("two.csv").write_text("x,y\n-1,a\n1,b\n")
    assert "[-3, 1]" in cli("solve", "two.csv", "-C", 2, "--constraint", "x = 1")[1]


def test_an_l1_weight_that_is_zero_to_rounding_makes_a_kink():
    X, y = [[-2, 2], [2, 1], [-2, 1], [1, -1], [-2, 2]], [1, 0, 1, 0, 1]
    solution = cc.solve(cc.Logistic(X, y, 1.0, penalty="l1", constraints=["x0 >= 1", "x0 + x1 <= 1"]))
    assert np.diff(solution.shadow_price_range[0]).item() == pytest.approx(2)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
@pytest.mark.parametrize("factor", [2.0**-20, 2.0**20])
def test_a_range_scales_with_the_feature_and_with_the_constraint(unit, factor):
    """In plain units w = 1 is held on the margin, where the rows' multipliers can sum to anything from 0 to 4."""
    held = LinearConstraint([factor], factor / unit, factor / unit)
    solution = cc.solve(cc.SoftMarginSVM([[-unit], [unit]], [0, 1], 2 / unit**2, constraints=[held]))
    assert solution.shadow_price_range[0][0] * factor * unit == pytest.approx([-3, 1])


def test_a_constraint_that_is_met_exactly_shares_the_price_and_a_slack_one_does_not():
    texts = ["x0 >= 2", "4*x0 >= 8", "x0 >= 1.999999"]
    solution = cc.solve(cc.SoftMarginSVM([[-1], [1]], [0, 1], constraints=texts))
    for prices in ([2, 0, 0], [0, 0.5, 0]):
        ranges = replace(solution, multipliers=np.array(prices, float)).multiplier_range
        assert ranges == pytest.approx(np.array([[0, 2], [0, 0.5], [0, 0]]))


def test_only_weighted_rows_on_the_margin_widen_a_range():
    """At w = 1 the rows are inside the margin, outside it, and on it with no weight."""
    X, y = [[0.999999], [-1.000001], [1]], [1, 0, 1]
    problem = cc.SoftMarginSVM(X, y, sample_weight=[0.5, 1, 0], intercept="none", constraints=["x0 = 1"])
    assert cc.solve(problem).shadow_price_range[0][0] == pytest.approx([0.5000005] * 2)


@pytest.mark.parametrize(("alpha", "margin"), [(0, 1), (0.25, 1 - 1e-12), (0.125, 1 - 1e-6)])
def test_a_row_is_tied_if_it_is_on_the_margin_or_its_multiplier_is_free(alpha, margin):
    solution = cc.solve(cc.SoftMarginSVM([[-1], [1]], [0, 1], 0.25, intercept="none", constraints=["x0 = 1"]))
    other = replace(solution, alpha=np.full(2, alpha), margins=np.full(2, margin), multipliers=np.r_[1.0 - 2 * alpha])
    assert other.multiplier_range[0] == pytest.approx([0.5, 1])


def test_a_constraint_that_is_met_to_rounding_shares_the_price():
    solution = cc.solve(cc.SoftMarginSVM([[-1], [1]], [0, 1], constraints=["x0 >= 2", "x0 >= 1.999999999999"]))
    assert replace(solution, multipliers=np.array([2.0, 0])).multiplier_range[1] == pytest.approx([0, 2])


def test_each_l1_weight_at_zero_has_the_room_that_its_own_column_leaves():
    X = [[0.25, 0.5], [-0.25, -0.5]]
    solution = cc.solve(cc.SoftMarginSVM(X, [1, 0], 0.5, penalty="l1", intercept="none", constraints=["x1 = 0"]))
    assert replace(solution, multipliers=np.zeros(1)).multiplier_range[0] == pytest.approx([-1.5, 0.5])


def test_a_tiny_l1_weight_on_a_huge_column_makes_no_kink():
    held = Bounds(2.0**-21, 2.0**-21)
    problem = cc.SoftMarginSVM([[2.0**20], [-(2.0**20)]], [1, 0], 2.0**-22, penalty="l1", constraints=[held])
    assert cc.solve(problem).multiplier_range[0] == pytest.approx([0.5, 0.5])


def test_a_constraint_with_no_terms_can_have_any_price():
    problem = cc.SoftMarginSVM([[-1], [1]], [0, 1], constraints=[LinearConstraint([[1], [0]], [2, 0])])
    assert cc.solve(problem).multiplier_range == pytest.approx(np.array([[2, 2], [0, np.inf]]))
