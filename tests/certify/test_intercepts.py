"""The interval of b that is reported as optimal is exactly that on which the losses stay as they are."""

from fractions import Fraction

import numpy as np
import pytest

import convexclf as cc
from convexclf.problems.candidate import Candidate
from convexclf.solutions.intercept import best_intercepts, flat_intercepts
from convexclf.solvers.referee import Referee

W = np.ones(1)
STEP = Fraction(1, 64)
OF_SLACK = {
    "hinge": lambda xi: xi,
    "squared_hinge": lambda xi: xi**2,
    "modified_huber": lambda xi: xi**2 if xi <= 2 else 4 * xi - 4,
}


def svm(scores, y, weights=None, loss="modified_huber", **options):
    return cc.SoftMarginSVM(np.c_[scores].astype(float), y, loss=loss, sample_weight=weights, **options)


def losses(problem, b):
    rows = zip(problem.X[:, 0], problem.signs, problem.sample_weight, strict=True)
    of_slack = OF_SLACK[problem.loss]
    return sum(Fraction(s) * of_slack(max(1 - int(y) * (Fraction(x) + Fraction(b)), 0)) for x, y, s in rows)


def assert_is_the_minimum(problem, low, high):
    least = losses(problem, low)
    assert losses(problem, high) == least
    assert losses(problem, Fraction(low) - STEP) > least < losses(problem, Fraction(high) + STEP)


# Scores at w = 1, labels, weights, and the interval around b = 0.
FLAT = {
    "no row has a loss": ([3, 5, -2, -7], [1, 1, 0, 0], None, (-2, 1)),
    "two rows on the line": ([-3, 5], [1, 0], None, (-4, 2)),
    "rows with no loss end it first": ([-3, 5, 1.5, -2], [1, 0, 1, 0], None, (-0.5, 1)),
    "one heavy row against two": ([-3, 5, 2.5], [1, 0, 0], [3, 1, 2], (-1.5, 2)),
    "a row of no weight on the square": ([-3, 5, 0.5], [1, 0, 1], [1, 1, 0], (-4, 2)),
    "weights that cancel as typed": ([-3, 5, 5], [1, 0, 0], [0.3, 0.1, 0.2], (-4, 2)),
}
SLOPED = {
    "one row on the line": ([-3, 5, -5], [1, 1, 0], None),
    "as many rows, but unequal weights": ([-3, 5], [1, 0], [1, 2]),
    "weights a hair apart": ([-3, 5], [1, 0], [1, 1 + 1e-13]),
    "a partner of no weight": ([-3, 5, -5], [1, 0, 0], [1, 0, 1]),
    "two rows on the square": ([0.5, -0.5], [1, 0], None),
    "two rows low on the square": ([-0.5, 0.5], [1, 0], None),
}


@pytest.mark.parametrize("name", FLAT)
@pytest.mark.parametrize("shift", [0, 16])
@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_a_flat_interval_ends_where_a_row_reaches_the_square(name, shift, unit):
    scores, y, weights, (low, high) = FLAT[name]
    problem = svm(np.add(scores, shift), y, weights and unit * np.array(weights))
    assert flat_intercepts(problem, W, -shift) == (low - shift, high - shift)


@pytest.mark.parametrize("name", SLOPED)
@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_slopes_that_do_not_cancel_leave_no_interval(name, unit):
    scores, y, weights = SLOPED[name]
    low, high = flat_intercepts(svm(scores, y, weights and unit * np.array(weights)), W, 0.0)
    assert low > high


@pytest.mark.parametrize("loss", OF_SLACK)
def test_every_interval_is_the_whole_minimum_in_fractions(loss):
    random = np.random.default_rng(0)
    wide = 0
    for _ in range(80):
        problem = svm(random.integers(-24, 25, 4) / 4, [0, 1, 0, 1], [1, 1, *random.integers(0, 3, 2)], loss)
        b = random.integers(-8, 9) / 4
        low, high = best_intercepts(problem, W) if loss == "hinge" else flat_intercepts(problem, W, b)
        if low <= high:
            assert_is_the_minimum(problem, low, high)
        wide += low < high
    assert wide >= 5


def test_a_hard_margin_s_interval_is_where_no_row_is_inside():
    for shift in (0, 16):
        problem = cc.HardMarginSVM(np.c_[[4.0, 7, -1, -3]] + shift, [1, 1, 0, 0])
        assert best_intercepts(problem, W) == (-3 - shift, -shift)


def test_the_referee_looks_for_the_interval_around_the_candidate_s_own_b():
    problem = svm([13, 21], [1, 0], constraints=["x0 >= 1"])
    ruling = Referee(problem).judge(Candidate(W, -16.0, None, np.array([33.0])))
    assert (ruling.candidate.b, ruling.b_interval) == (-17, (-20, -14))
    assert ruling.relative_gap < 1e-13
