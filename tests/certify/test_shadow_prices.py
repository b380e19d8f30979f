"""A shadow price's range holds the optimum's derivatives on both sides."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samples import overlapping_iris, separable_iris
from scipy.optimize import Bounds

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
