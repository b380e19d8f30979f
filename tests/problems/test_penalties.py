"""The contract of a penalty: those in the registry, and mixtures that a new line there could state."""

import cvxpy as cp
import numpy as np
import pytest
from samples import blobs

import convexclf as cc
from convexclf.descent.prox import joint_prox
from convexclf.problems.candidate import Candidate
from convexclf.problems.operator import Pull
from convexclf.problems.penalties import PENALTIES, Mixture
from convexclf.problems.penalties.penalty import Penalty
from convexclf.solvers.referee import Referee

TRIALS = {"mixed": Mixture("mixed", ridge=0.3, l1=0.7), "weak": Mixture("weak", 1e-3, 0), "strong": Mixture("", 0, 3)}
KINDS = {
    "hinge": cc.SoftMarginSVM,
    "squared hinge": lambda *data, **options: cc.SoftMarginSVM(*data, loss="squared_hinge", **options),
    "logistic": cc.Logistic,
}


@pytest.fixture(params=[*PENALTIES, *TRIALS])
def name(request, monkeypatch):
    for trial, mixture in TRIALS.items():
        monkeypatch.setitem(PENALTIES, trial, mixture)
    return request.param


@pytest.mark.parametrize("intercept", ["free", "penalized"])
def test_value_prox_and_gap_agree_with_cvxpy(name, intercept):
    problem = cc.SoftMarginSVM(*blobs(20, 4), penalty=name, intercept=intercept)
    penalty, parts, point = problem.penalty_function, cc.Parts(problem), np.array([2, -0.1, 0, -3, 1.5])
    theta = cp.hstack([parts.w, parts.b])
    cp.Problem(cp.Minimize(0.5 * parts.penalty + cp.sum_squares(theta - point) / 2)).solve("CLARABEL")
    nearest = joint_prox(problem, None, point, 0.5)
    assert nearest == pytest.approx(
        theta.value, abs=1e-6 if penalty.norm is None else 1e-4
    )  # On a cone, cvxpy gets no nearer.
    assert penalty.value(nearest) == pytest.approx(parts.penalty.value, abs=1e-5)
    subgradient = (1 - 1e-12) * (point - nearest) / 0.5
    assert charged(penalty, nearest, subgradient) == pytest.approx((0, 0), abs=1e-9)
    gap, shrink = charged(penalty, nearest, np.full(5, 9.0))
    assert (gap == np.inf or shrink > 0) == (not penalty.ridge.all())


def charged(penalty, theta, v):
    with np.errstate(all="ignore"):
        return penalty.gap(theta, Pull(v, 0 * v, np.abs(v)), np.ones(len(v), bool), np.full(len(v), np.inf))


def test_a_penalty_cannot_gain_a_term_that_the_certificate_would_miss():
    with pytest.raises(TypeError, match="add a Term"):
        type("WithGroups", (Penalty,), {"value": lambda self, theta: np.linalg.norm(theta[:2])})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n", "d", "constraints"), [(80, 5, None), (80, 5, ["x0 >= 1"]), (4000, 6, None), (50, 500, None)]
)
def test_the_certified_optimum_is_cvxpys(name, kind, n, d, constraints):
    problem = KINDS[kind](*blobs(n, d), 0.7, penalty=name, constraints=constraints)
    if (name, kind, d) == ("none", "logistic", 500):
        with pytest.raises(cc.SeparationError):
            cc.solve(problem)
        return
    solution = cc.solve(problem)
    stated = "dual" if (name, kind, d) == ("l2_norm", "squared hinge", 5) else "primal"  # Clarabel fails on that one.
    assert solution.objective == pytest.approx(
        cc.formulate(problem, stated).program.solve("CLARABEL"), rel=1e-6, abs=1e-7
    )
    assert cc.kkt_report(solution).stationarity < 1e-7


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_the_bounds_hold_for_any_candidate(name, kind, intercept):
    best = cc.solve(KINDS[kind](*blobs(40, 5), 0.3, penalty=name, intercept=intercept))
    referee, random = Referee(best.problem), np.random.default_rng(0)
    for size in np.geomspace(1e-7, 1, 15):
        w = best.w + size * random.standard_normal(5)
        for alpha in (best.alpha, None):
            found = referee.certify(Candidate(w, best.b, alpha), precise=alpha is None)
            assert found.objective - found.gap <= best.objective + best.gap
            assert found.w_error + best.w_error >= np.linalg.norm(w - best.w)
    assert referee.solution(referee.judge(Candidate(w, best.b, best.alpha)), "") is None
