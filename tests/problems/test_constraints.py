"""Constraints on w, and the L1 penalty."""

import numpy as np
import pytest
from samples import BOOK, cancer, overlapping_iris, separable_iris
from scipy.optimize import Bounds, LinearConstraint

import convexclf as cc

VARIANTS = [
    lambda **options: cc.SoftMarginSVM(*overlapping_iris(), **options),
    lambda **options: cc.SoftMarginSVM(*overlapping_iris(), loss="squared_hinge", penalty="l1", **options),
    lambda **options: cc.HardMarginSVM(*separable_iris(), **options),
    lambda **options: cc.Logistic(*overlapping_iris(), **options),
    lambda **options: cc.Logistic(*overlapping_iris(), 1.0, penalty="l1", **options),
]


@pytest.mark.parametrize("state", VARIANTS)
def test_shadow_prices_match_finite_differences(state):
    def solve(targets):
        floor, ceiling, total = targets
        bounds = Bounds([floor, -np.inf, -np.inf, -np.inf], [np.inf, np.inf, ceiling, np.inf])
        return cc.solve(state(constraints=[bounds, LinearConstraint([0, 1, 0, 2], total, total)]))

    targets = np.array([0.71, 0.43, 3.3])
    solution = solve(targets)
    on_bounds, on_total = solution.shadow_prices
    slopes = [(solve(targets + step).objective - solve(targets - step).objective) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert [on_bounds[0], on_bounds[2], on_total[0]] == pytest.approx(slopes, rel=1e-5, abs=1e-6)
    assert np.count_nonzero(on_bounds) >= 1 and solution.w[0] >= 0.71 and solution.w[2] <= 0.43


def test_l1_weights_are_exactly_zero():
    solution = cc.solve(cc.SoftMarginSVM(*cancer(), penalty="l1"))
    assert 5 < np.count_nonzero(solution.w) == np.count_nonzero(np.abs(solution.w) > 1e-6) < 25


def test_constraints_that_cannot_be_met_are_named():
    with pytest.raises(cc.InputError, match=r"together: x0 >= 1, x1 >= 0, x0 \+ x1 <= 0\."):
        cc.solve(cc.SoftMarginSVM(*BOOK, constraints=["x0 >= 1", "x1 >= 0", "x1 <= 5", "x0 + x1 <= 0"]))
    with pytest.raises(cc.InputError, match="meets x1 <= 1 separates"):
        cc.solve(cc.HardMarginSVM(*BOOK, constraints=["x1 <= 1"]))


def test_a_constraint_can_make_an_mle_exist():
    with pytest.raises(cc.SeparationError):
        cc.solve(cc.Logistic(*BOOK, constraints=["x1 >= 0"]))
    assert cc.solve(cc.Logistic(*BOOK, constraints=["x1 <= 1"])).w[1] == 1


@pytest.mark.parametrize("options", [{"loss": "hinge"}, {"loss": "squared_hinge"}, None])
def test_a_constraint_can_leave_b_an_interval(options):
    kind = cc.HardMarginSVM if options is None else cc.SoftMarginSVM
    solution = cc.solve(kind([[-1], [5]], [0, 1], constraints=[Bounds(2, 3)], **options or {}))
    assert (*solution.b_interval, solution.b) == pytest.approx((-9, 1, -4))


@pytest.mark.parametrize("state", VARIANTS[:2] + VARIANTS[3:])
def test_constraints_that_meet_only_in_decimals(state):
    limits = [Bounds(0.2, 0.7), LinearConstraint([-1, 1, 0, 0], 0.5, np.inf)]
    assert cc.solve(state(constraints=limits)).w[:2] == pytest.approx([0.2, 0.7], abs=1e-14)
