"""The multi-class hinge's certificate, against its objective in fractions."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from bounds_harness import assert_true, certify
from samples import clusters

import convexclf as cc

LOSSES = ("weston_watkins", "crammer_singer")
BOTH = (False, True)
exact = np.frompyfunc(Fraction, 1, 1)


def objective(problem, w, b):
    w, b, y = exact(np.array(w, float)), exact(np.array(b, float)), problem.data.codes
    z = exact(problem.X) @ w.T + b
    slacks = np.maximum(1 - z[np.arange(len(y)), y, None] + z, 0) * (y[:, None] != np.arange(len(b)))
    losses = slacks.max(axis=1) if problem.loss == "crammer_singer" else slacks.sum(axis=1)
    penalty = np.abs(w).sum() if problem.penalty == "l1" else (w * w).sum() / 2
    return penalty + (b * b).sum() / 2 * problem.has_penalised_intercept + exact(problem.cost) @ losses


@pytest.mark.parametrize(
    ("loss", "penalty", "intercept"), list(product(LOSSES, ["l2", "l1"], ["free", "penalized", "none"]))
)
def test_the_bounds_hold_for_any_candidate(loss, penalty, intercept):
    X, y = clusters(12, 2, 3)
    problem = cc.MulticlassSVM(X + 5, y, 3.0, loss=loss, penalty=penalty, intercept=intercept)
    best, random = cc.solve(problem), np.random.default_rng(0)
    optimum = objective(problem, best.w, best.b) - Fraction(best.gap)
    for size, precise, moved in product(np.geomspace(1e-10, 1, 6), BOTH, ("w", "alpha", "both")):
        w = best.w + size * random.standard_normal((3, 2)) * (moved != "alpha")
        alpha = best.alpha + size * random.standard_normal((12, 3)) * (moved != "w")
        found = certify(problem, w, best.b, alpha, precise=precise)
        assert_true(found, objective(problem, w, best.b), optimum + 2 * Fraction(best.gap))
        assert found.w_error + best.w_error >= np.linalg.norm(w - best.w)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_flow_that_is_not_balanced_certifies_no_intercept(loss):
    """With no feature to use, b = 0 charges 2 or 1 per row, and every multiplier at its cap agrees with that."""
    problem = cc.MulticlassSVM(np.zeros((7, 1)), [0, 0, 0, 0, 0, 1, 2], loss=loss)
    alpha = (1 - np.eye(3)[problem.data.codes]) / (1 + (loss == "crammer_singer"))
    optimum = objective(problem, np.zeros((3, 1)), [1, 0, 0])
    assert optimum < objective(problem, np.zeros((3, 1)), np.zeros(3)) and cc.solve(problem).objective == optimum
    for precise in BOTH:
        found = certify(problem, np.zeros((3, 1)), np.zeros(3), alpha, precise=precise)
        assert found.objective - found.gap <= optimum


def test_an_imbalance_cannot_stand_in_for_a_distant_feature():
    """Both rows are on the margin and v = w, but only because the flow out of class 0 is too small."""
    problem = cc.MulticlassSVM([[1000, 1], [1000, -1]], [1, 0], None)
    w, alpha = np.array([[-0.25, -0.5], [0.25, 0.5]]), [[0.250125, 0], [0, 0.249875]]
    for precise in BOTH:
        found = certify(problem, w, np.array([250.0, -250]), alpha, precise=precise)
        assert found.objective - found.gap <= 0.25 < found.objective


def test_multipliers_that_share_a_cap_cannot_each_use_it():
    X, y = clusters(30, 2, 3, spacing=0.5)
    summed = cc.solve(cc.MulticlassSVM(X, y))
    shared = cc.solve(cc.MulticlassSVM(X, y, loss="crammer_singer"))
    found = certify(shared.problem, summed.w, summed.b, summed.alpha, precise=True)
    assert found.objective - found.gap <= shared.objective < 0.999 * found.objective
    assert found.alpha.sum(axis=1).max() <= 1 + 1e-15


def test_a_hard_margin_that_is_missed_is_charged():
    best = cc.solve(cc.MulticlassSVM(*clusters(30, 2, 3, spacing=9), None))
    for share, precise in product((0.5, 0.99, 1 - 1e-7), BOTH):
        found = certify(best.problem, share * best.w, share * best.b, share * best.alpha, precise=precise)
        assert found.objective + found.gap >= best.objective


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("C", "spacing", "shift"), [(1e9, 9, 0), (1e6, 1, 0), (1e-9, 1, 0), (1, 1, 1e5)])
def test_extremes_are_certified_and_true(loss, C, spacing, shift):
    X, y = clusters(30, 2, 3, spacing=spacing)
    best = cc.solve(cc.MulticlassSVM(X + shift, y, C, loss=loss))
    assert abs(objective(best.problem, best.w, best.b) - Fraction(best.objective)) <= best.gap
    assert cc.verify(best.problem, best.w, best.b, tol=1e-8, solution=best)


@pytest.mark.parametrize("intercept", ["free", "none"])
def test_no_hard_margin_comes_with_pairs_that_cancel(intercept):
    """The classes take turns along a line, so the middle one is on both sides of the first."""
    X, y = np.array([[1.0], [2], [3], [4], [5]]), np.array([0, 1, 2, 1, 0])
    with pytest.raises(cc.NotSeparableError, match="against class") as caught:
        cc.solve(cc.MulticlassSVM(X, y, None, intercept=intercept))
    u = caught.value.weights
    on_scores = np.eye(3)[y] * u.sum(axis=1, keepdims=True) - u
    assert u.min() == 0 and u.sum() == pytest.approx(1) and not u[np.arange(5), y].any()
    assert on_scores.T @ np.c_[X, np.full(5, intercept == "free")] == pytest.approx(0, abs=1e-12)
    assert caught.value.rows.tolist() == np.flatnonzero(u.any(axis=1)).tolist()


def test_constraints_that_leave_no_hard_margin_are_named():
    with pytest.raises(cc.InputError, match=r"no hyperplane that meets .*x0\[") as caught:
        cc.solve(cc.MulticlassSVM([[0], [1], [2]], [0, 1, 2], None, constraints=["-0.5 <= x0 <= 0.5"]))
    assert caught.value.weights.shape == (3, 3)
