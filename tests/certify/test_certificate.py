"""The certificate bounds the truth for any candidate, and a wrong one fails it."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from samples import blobs, cancer, iris, overlapping_iris, separable_iris
from scipy import sparse
from scipy.optimize import Bounds

import convexclf as cc
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.rows import rounding
from convexclf.solvers import backends
from convexclf.solvers.referee import Referee

PROBLEMS = {
    "soft": cc.SoftMarginSVM(*cancer()),
    "soft, no intercept": cc.SoftMarginSVM(*overlapping_iris(), intercept="none"),
    "soft, penalised": cc.SoftMarginSVM(*overlapping_iris(), intercept="penalized"),
    "hard": cc.HardMarginSVM(*separable_iris()),
    "squared": cc.SoftMarginSVM(*overlapping_iris(), loss="squared_hinge"),
    "l1": cc.SoftMarginSVM(*overlapping_iris(), penalty="l1"),
    "l1 logistic": cc.Logistic(*overlapping_iris(), 1.0, penalty="l1"),
    "constrained": cc.SoftMarginSVM(*overlapping_iris(), constraints=[Bounds(0, 1)]),
    "logistic": cc.Logistic(*cancer(), 1.0),
    "mle": cc.Logistic(*overlapping_iris()),
    "softmax": cc.Softmax(*iris(), 1.0),
    "softmax mle": cc.Softmax(iris()[0][:, 1:2], iris()[1]),
}


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("size", [1e-9, 1e-6, 1e-3, 0.3])
def test_a_perturbed_answer_is_bounded_and_fails(name, size):
    problem, random = PROBLEMS[name], np.random.default_rng(0)
    optimum, referee = cc.solve(problem), Referee(problem)
    for _ in range(5):
        w, b, alpha = (
            value * (1 + size * random.standard_normal(np.shape(value)))
            for value in (optimum.w, optimum.b, optimum.alpha)
        )
        ruling = referee.judge(Candidate(w, b, alpha, optimum.multipliers))
        found = ruling.certificate
        assert found.objective - found.gap <= optimum.objective
        if problem.penalty == "l2" or name == "mle":
            assert np.linalg.norm(ruling.candidate.w - optimum.w) <= found.w_error + optimum.w_error
        assert size < 1e-3 or referee.solution(ruling, "") is None


def test_multipliers_that_do_not_balance_prove_nothing():
    """With no free intercept these α are optimal, and their dual value lies above this problem's optimum."""
    X, y = overlapping_iris()
    other, problem = cc.solve(cc.SoftMarginSVM(X, y, intercept="none")), cc.SoftMarginSVM(X, y)
    found = Referee(problem).judge(Candidate(other.w, 0.0, other.alpha)).certificate
    assert found.objective - found.gap <= cc.solve(problem).objective < other.objective


def test_no_point_of_a_separated_likelihood_is_certified():
    problem = cc.Logistic([[0], [1], [1], [2]], [0, 0, 1, 1])
    for size in (1, 10, 30, 100, 1000):
        assert Referee(problem).judge(Candidate(np.array([size * 1.0]), -size * 1.0)).relative_gap == np.inf


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_precise_products_are_within_their_tiny_bounds(form):
    random = np.random.default_rng(0)
    A, v = random.standard_normal((20, 30)) * 10.0 ** random.integers(-8, 9, 30), random.standard_normal(30)
    A[:, -1] = -(A[:, :-1] @ v[:-1]) / v[-1]
    values, errors = rounding.precise_product(form(A), v).rounded()
    for row, value, error in zip(A, values, errors, strict=True):
        exact = sum(Fraction(a) * Fraction(b) for a, b in zip(row, v, strict=True))
        assert abs(Fraction(value) - exact) <= error <= 1e-27 * np.abs(row) @ np.abs(v)


@pytest.mark.parametrize("n", [60, 5000])
def test_a_named_solver_is_never_swapped(monkeypatch, n):
    asked = set()

    def failing(program, solver, *arguments, **options):
        asked.add(solver)
        raise Stuck(f"{solver} failed")

    monkeypatch.setattr(backends, "run", failing)
    problem = cc.SoftMarginSVM(*blobs(n, 5))
    with pytest.raises(cc.UncertifiedError, match="OSQP failed"):
        cc.solve(problem, solver="OSQP")
    assert asked == {"OSQP"}
    assert "cvxpy" not in cc.solve(problem).method


def test_beyond_float64_the_error_names_centring():
    X, y = blobs(60, 3)
    with pytest.raises(cc.UncertifiedError, match="centring") as caught:
        cc.solve(cc.SoftMarginSVM(X + 1e12, y))
    assert caught.value.gap > 0 and caught.value.candidate.w.shape == (3,)


def test_a_loose_tolerance_still_polishes():
    assert cc.solve(PROBLEMS["soft"], tol=0.1).gap < 1e-10


@pytest.mark.parametrize("name", PROBLEMS)
def test_kkt_report(name):
    solution = cc.solve(PROBLEMS[name])
    good = cc.kkt_report(solution)
    assert max(good.stationarity, good.primal_feasibility, good.dual_feasibility, good.complementary_slackness) < 1e-9
    bad = cc.kkt_report(replace(solution, w=solution.w * 1.01))
    assert max(bad.stationarity, bad.complementary_slackness) > 1e-3
    if name == "soft":
        assert good.active_margin.tolist() == cc.support_vectors(solution).always.tolist()
