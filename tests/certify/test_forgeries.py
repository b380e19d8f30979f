"""Forged answers that the gate must refuse."""

import bounds_oracle as oracle
import numpy as np
import pytest
from bounds_harness import assert_true, certify, on_the_penalty
from scipy import sparse, special
from scipy.optimize import LinearConstraint

import convexclf as cc
from convexclf.certify.linear_program import checked_value

X1, Y, ODDS = np.array([[1.0], [1], [-1], [-1]]), [1, 0, 0, 1], [3, 1, 3, 1]


def test_a_tiny_column_excuses_no_broken_constraint():
    problem = cc.SoftMarginSVM([[1, 1e-15], [-1, -1e-15]], [1, 0], 0.25, constraints=["x0 + x1 >= 10"])
    assert certify(problem, [0.5, 0], 0.0, [0.25, 0.25], [0], precise=True).gap == np.inf


def test_nor_does_it_beside_a_huge_column():
    problem = cc.SoftMarginSVM([[1e15, 1e-15], [-1e15, -1e-15]], [1, 0], 0.25, constraints=["x0 + x1 >= 10"])
    assert certify(problem, [1e-15, 0], 0.0, [5e-31, 5e-31], [0], precise=True).gap == np.inf


def test_a_hard_margin_that_a_bound_keeps_from_lengthening():
    problem = cc.HardMarginSVM([[1], [-1]], [1, 0], constraints=[LinearConstraint([1], ub=1 - 1e-10)])
    assert certify(problem, [1 - 1e-10], 0.0, [0.5, 0.5], [0], precise=True).gap == np.inf


def test_a_large_tail_does_not_spoil_the_balance():
    problem, tail = cc.HardMarginSVM([[1, 2.0**33], [-1, 2.0**33]], [1, 0]), [0.125 + 2.0**-33, -0.125]
    found = certify(problem, [1, 0.25], -(2.0**31), [0.375, 0.625], None, tail, precise=True)
    assert found.objective - found.gap <= 0.5


def test_the_heavier_class_shrinks_with_its_tail():
    """With their tails the multipliers are ½ and ⅝. A fifth off the second balances them, and then v = 1."""
    problem, alpha, tail = cc.HardMarginSVM([[1], [-1]], [1, 0]), np.array([0.375, 0.625]), np.array([0.125, 0])
    for w in (0.5, 1.0, 1.5):
        gap, shrink = on_the_penalty(problem, [w], 0.0, alpha, tail, precise=True)
        assert np.sqrt(2 * gap) == pytest.approx(abs(w - 1), abs=1e-12) and shrink >= 1 / 5


def test_large_prices_that_cancel_hide_no_push_in_a_flat_direction():
    total = np.log(3) - 1e-3
    slope = 8 * special.expit(total) - 6
    twice = LinearConstraint([[1, 0], [1, 0]], total / 2, total / 2)
    problem = cc.Logistic(X1[:, [0, 0]], Y, sample_weight=ODDS, constraints=[twice])
    found = certify(problem, [total / 2] * 2, 0.0, None, [2.0**36 + 2 * slope, -(2.0**36)], precise=True)
    assert found.objective - found.gap <= oracle.objective(problem, [total / 2, np.log(3) - total / 2], 0)


def test_a_row_is_sure_only_beyond_the_error_of_its_margin():
    X = np.vstack([np.kron(np.eye(6), X1), [2.0**200, 2.0**100, -10000, -(2.0**100), -(2.0**200), 1000]])
    problem = cc.Logistic(sparse.csr_array(X), [*Y * 6, 1], 1.0, sample_weight=[*ODDS * 6, 1], intercept="none")
    w = np.full(6, 734035508 / 2**30)
    reached = oracle.objective(problem, w, 0)
    assert_true(certify(problem, w, precise=True), reached, reached)


def test_large_multipliers_that_cancel_prove_no_least_value():
    A = sparse.csr_array([[1.0, -1], [-1, 1]])
    assert np.isnan(checked_value(np.array([1.0, 2]), A, -np.ones(2), np.ones(2), np.zeros(2), np.full(2, 1e10)))


def test_dropping_the_only_row_with_a_feature_raises_nothing():
    assert certify(cc.Logistic([[1], [0]], [1, 0], intercept="none"), [100], precise=True).gap == np.inf
