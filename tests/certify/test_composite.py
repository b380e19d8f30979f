"""The certificate of a likelihood beside an L1 penalty, or with coefficients that have no penalty."""

from itertools import product

import numpy as np
import pytest
from bounds_harness import blurred, certify
from samples import blobs, clusters, iris, problem_with

import convexclf as cc
from convexclf.certify.objective import evaluate

BOTH = (False, True)
PROBLEMS = {
    "L1 softmax": lambda: problem_with("cross_entropy", 0.3, penalty="l1"),
    "elastic softmax": lambda: problem_with("smoothed labels", 0.3, penalty="elastic_net", intercept="none"),
    "free ridge": lambda: problem_with("logistic", 0.3, penalty_factor=[0, 1, 1, 0]),
    "free L1": lambda: problem_with("offset", 0.3, penalty="l1", penalty_factor=[0, 1, 1, 0], intercept="penalized"),
    "rates": lambda: problem_with("rates", 0.3, penalty="l1"),
    "bounded softmax": lambda: problem_with("cross_entropy", constraints=["x0 >= 0"]),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_bounds_hold_for_any_candidate(name):
    best, random = cc.solve(PROBLEMS[name]()), np.random.default_rng(0)
    problem = best.problem
    assert problem.has_kinks_in_w or problem.penalty_function.is_free[:-1].any()
    duals = problem.duals(problem.margins(best.w, best.b), best.alpha)
    finite = 0
    for size, precise, alpha in product(np.geomspace(1e-7, 1, 8), BOTH, (None, duals, 0 * duals)):
        for mask in (best.w != 0, problem.penalty_function.is_free[:-1], 0):
            w = best.w + size * random.standard_normal(best.w.shape) * mask
            b = best.b + size * random.standard_normal(np.shape(best.b)) * problem.has_intercept
            found = certify(problem, w, b, alpha, best.multipliers, precise=precise)
            assert not found.objective - found.gap > best.objective + best.gap
            assert found.w_error + best.w_error >= np.linalg.norm(w - best.w)
            finite += found.gap < np.inf
    assert finite > 50


def test_the_step_in_b_is_charged_to_a_column_that_follows_b():
    """At w = 0 and this b, |v| is within the L1 weight only because b is not yet at its best."""
    X = np.r_[np.ones(30), np.zeros(10)][:, None]
    y = np.r_[np.arange(30) < 18, np.arange(10) < 4]
    problem = cc.Logistic(X, y, 0.7, penalty="l1", offset=np.zeros(40))
    best = cc.solve(problem)
    for b in np.log(22 / 18) + np.geomspace(1e-4, 0.1, 30):
        found = certify(problem, [0.0], b, precise=True)
        assert found.objective - found.gap <= best.objective
    assert best.w[0] > 0


@pytest.mark.parametrize("kind", ["margins", "combination", "plain combination"])
def test_no_error_within_its_bound_hides_a_forgery(kind):
    best = cc.solve(PROBLEMS["rates"]())
    for shift, move, precise in product((1e-3, -1e-3), (1.001, 0.999), BOTH):
        with blurred(kind, shift):
            found = certify(best.problem, move * best.w, best.b, precise=precise)
        assert found.objective - found.gap <= best.objective


@pytest.mark.parametrize("name", ["rates", "smoothed labels"])
def test_an_evaluation_brackets_the_objective_though_it_rises_with_a_margin(name):
    problem = problem_with(name)
    w, b = problem.split(30 * np.random.default_rng(0).standard_normal(problem.shape))
    if problem.is_binary:
        w, b = 100 * cc.solve(problem).w, 0.0
    true = problem.objective(w, b)
    for shift in (1e-3, -1e-3):
        with blurred("margins", shift * (1 if problem.is_binary else np.array([1, -1, 0]))):
            found = evaluate(problem.terms, w, b)
        assert found.low <= true <= found.high


@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic_net"])
def test_a_free_feature_that_separates_has_a_witness(penalty):
    X, y = blobs(80, 3)
    X[:, 1] = y * (np.arange(80) % 4 == 0)
    with pytest.raises(cc.SeparationError, match=r"x1 → \+∞.*penalty_factor") as caught:
        cc.solve(cc.Logistic(X, y, 1, penalty=penalty, penalty_factor=[1, 0, 1]))
    assert caught.value.direction.tolist() == [0, 1, 0, 0] and caught.value.kind == "quasi"
    assert caught.value.rows.tolist() == np.flatnonzero(X[:, 1]).tolist()
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Softmax(*iris(), 1, penalty=penalty, penalty_factor={"x2": 0}))
    assert not caught.value.direction[:, [0, 1, 3]].any() and caught.value.rows.tolist() == list(range(50))
    assert cc.solve(cc.Logistic(X, y, 1, penalty=penalty, penalty_factor=[1, 0, 1], constraints=["x1 <= 2"])).w[1] == 2


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_free_features_may_be_collinear_but_not_nearly(penalty):
    X, y = clusters(300, 2, 2)
    sites = np.eye(3)[np.arange(300) % 3]
    every = cc.solve(cc.Logistic(np.c_[X, sites], y, 1, penalty=penalty, penalty_factor=[1, 1, 0, 0, 0]))
    fewer = cc.solve(cc.Logistic(np.c_[X, sites[:, 1:]], y, 1, penalty=penalty, penalty_factor=[1, 1, 0, 0]))
    assert every.objective == pytest.approx(fewer.objective, rel=1e-12) and every.collinear == ("x2", "x3", "x4")

    random = np.random.default_rng(0)
    start = 1.7e15 + random.integers(3e13, size=300)
    end = start + np.minimum(random.integers(1, 8, 300) + y * random.integers(0, 4, 300), 7)
    with pytest.raises(cc.UncertifiedError):
        cc.solve(cc.Logistic(np.c_[X, start, end], y, 1, penalty=penalty, penalty_factor=[1, 1, 0, 0]))


def test_a_weak_direction_does_not_hide_behind_a_rare_class():
    """Class 2 has next to no curvature, and classes 0 and 1 are nearly separated."""
    X = np.repeat([0.0, 1.0], 20)[:, None]
    P = (1 - 3e-7) * np.eye(3)[X[:, 0].astype(int)] + 1e-7
    assert cc.solve(cc.Softmax(X, P)).predict_proba(X) == pytest.approx(P, rel=1e-6)
