"""The objective at any weights lies in its interval, and the interval is narrow."""

from functools import partial

import bounds_oracle as oracle
import numpy as np
import pytest
from scipy import sparse

import convexclf as cc
from convexclf.certify.objective import evaluate

KINDS = {
    "hinge": cc.SoftMarginSVM,
    "squared hinge": partial(cc.SoftMarginSVM, loss="squared_hinge"),
    "penalised b": partial(cc.SoftMarginSVM, intercept="penalized"),
    "logistic": cc.Logistic,
    "softmax": cc.Softmax,
}


def assert_enclosed(problem, w, b, width=1e-10):
    found, truth = evaluate(problem.terms, np.asarray(w, float), b), oracle.objective(problem, w, b)
    assert found.low <= truth <= found.high
    assert found.low <= found.objective <= found.high
    assert found.high - found.low <= width * truth
    return found


@pytest.mark.parametrize("name", KINDS)
def test_weights_that_cancel_on_distant_columns(name):
    random = np.random.default_rng(0)
    for offset in (0, 1e3, 1e6, 1e12):
        problem = KINDS[name](random.standard_normal((4, 2)) + offset, [0, 1, 1, 2 * (name == "softmax")])
        w = random.standard_normal((*problem.shape[:-1], 1)) * [1, -1]
        b = random.standard_normal(problem.shape[:-1])
        found = assert_enclosed(problem, w, b)
        scores = oracle.fractions(problem.X) @ oracle.fractions(w).T + oracle.fractions(b)
        assert found.margins == pytest.approx((scores.T * problem.signs).T.astype(float), abs=1e-10)


@pytest.mark.parametrize("name", KINDS)
def test_the_rounding_of_the_sum_itself(name):
    """At zero weights no margin is rounded."""
    for C in (1 / 3, 0.1, 0.7, 1e9 / 7):
        problem = KINDS[name]([[1.0], [2.0], [3.0]], [0, 1, 1], C)
        assert_enclosed(problem, np.zeros((*problem.shape[:-1], 1)), np.zeros(problem.shape[:-1]), 1e-13)


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_a_tiny_loss_magnifies_the_last_bit_of_its_margin(name):
    problem = KINDS[name]([[-0.7], [0.7]], [0, 1])
    for size in np.random.default_rng(0).uniform(200, 250, 6):
        assert_enclosed(problem, [size] if problem.is_binary else [[-size / 3], [size]], np.zeros(problem.shape[:-1]))


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_the_same_where_the_weights_also_cancel(name):
    problem = KINDS[name]([[1e6 - 0.7, 1e6], [1e6 + 0.7, 1e6]], [0, 1])
    for size in np.random.default_rng(0).uniform(200, 250, 6):
        w = np.array([size, -size])
        assert_enclosed(problem, w if problem.is_binary else [-w / 3, w], np.zeros(problem.shape[:-1]))


@pytest.mark.parametrize("C", [1e-12, 1e12])
def test_the_interval_is_narrow_in_any_unit(C):
    problem = cc.Logistic([[1e9, 1e9 + 0.1], [1e9, 1e9 - 0.3]], [0, 1], sample_weight=[C, C])
    assert_enclosed(problem, [0.7, -0.7], 0.0)


def test_weights_too_large_for_doubled_precision_keep_the_plain_interval():
    """Splitting 1e301 overflows, even where its column is empty."""
    problem = cc.Logistic([[0, 1e9, 1e9], [0, -1e9, -1e9]], [0, 1])
    assert_enclosed(problem, [1e301, 1, -1], 0.0, width=1e-4)


def test_a_shortfall_below_the_last_bit_of_the_margin_is_still_paid_for():
    """Three times the float nearest to ⅓ is 1 − 2⁻⁵⁴, and three times the next float exceeds 1."""
    problem = cc.SoftMarginSVM([[-3.0], [3.0]], [0, 1], 1e15)
    inside = assert_enclosed(problem, [1 / 3], 0.0, width=2)
    assert inside.high > 0.15
    assert_enclosed(problem, [np.nextafter(1 / 3, 1)], 0.0)


def test_shortfalls_of_a_few_bits_are_rounded_outward():
    for x in np.random.default_rng(0).uniform(1, 2, 12):
        assert_enclosed(cc.SoftMarginSVM([[-x], [x]], [0, 1], 1e12), [(1 - 1e-15) / x], 0.0, width=1e-2)


def test_a_margin_of_exactly_one_costs_nothing_at_any_C():
    assert_enclosed(cc.SoftMarginSVM([[-2.0], [2.0]], [0, 1], 1e15), [0.5], 0.0)


def test_the_hard_margin_lengthens_short_weights_and_keeps_long_ones():
    problem = cc.HardMarginSVM([[-1.0], [1.0]], [0, 1], intercept="penalized")
    assert_enclosed(problem, [0.3], 0.1)
    assert_enclosed(problem, [3.0], 0.5)
    for w in (1e-6 / 3, 1e-6 / 7, 1e-6 / 9):
        assert_enclosed(problem, [w], 0.0, width=1e-7)
    assert evaluate(problem.terms, np.array([-1.0]), 0.0).low == np.inf


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_row_of_no_weight_may_overflow(form):
    problem = cc.Logistic(form([[1e-100], [1e-100], [1e100]]), [0, 1, 0], sample_weight=[0.5, 1, 0])
    with np.errstate(all="raise"):
        assert_enclosed(problem, [1e210], 0.0)


def test_an_objective_that_overflows_is_infinite():
    problem = cc.Logistic([[1e100, 1e100], [-1e100, 1e100]], [0, 1])
    with np.errstate(all="raise"):
        found = evaluate(problem.terms, np.array([1e300, -1e300]), 0.0)
    assert found.high == found.objective == np.inf
