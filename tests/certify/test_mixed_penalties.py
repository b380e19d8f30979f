"""With ridge and L1 weights other than 0 and 1, the gap and `w_error` are true and no larger than they need be."""

from fractions import Fraction
from itertools import product

import bounds_oracle as oracle
import numpy as np
import pytest
from bounds_harness import assert_true, blurred, certify, on_the_penalty
from scipy import optimize, special

import convexclf as cc
from convexclf.problems.penalties import PENALTIES, Mixture

D = 2.0**-10
BOTH = (False, True)
TRIALS = {
    "weak ridge": Mixture("", 1 / 64, 0),
    "strong ridge": Mixture("", 16, 0),
    "weak mixture": Mixture("", 1 / 64, 0.25),
    "strong mixture": Mixture("", 16, 3),
    "inexact mixture": Mixture("", 0.3, 0.7),
    "weak L1": Mixture("", 0, 0.25),
    "strong L1": Mixture("", 0, 3),
}
WITH_RIDGE = [name for name, mixture in TRIALS.items() if mixture.ridge]


@pytest.fixture(autouse=True)
def trial_penalties(monkeypatch):
    for name, mixture in TRIALS.items():
        monkeypatch.setitem(PENALTIES, name, mixture)


def pair(name, v, C=1.0, kind=cc.SoftMarginSVM):
    """Two rows on which multipliers of ½ give Σαᵢyᵢxᵢ = v."""
    return kind([[v], [-v]], [1, 0], C, penalty=name, intercept="none")


def fenchel_young(name, w, v):
    """penalty(w) + penalty*(v) − wv. With no ridge, v must be within the L1 weight."""
    ridge, l1, w, v = map(Fraction, (*TRIALS[name][1:3], w, v))
    conjugate = max(abs(v) - l1, 0) ** 2 / (2 * ridge) if ridge else 0
    return ridge * w**2 / 2 + l1 * abs(w) + conjugate - w * v


def charged(name, w, v, precise):
    return on_the_penalty(pair(name, v), [w], 0.0, np.full(2, 0.5), precise=precise)


@pytest.mark.parametrize("name", WITH_RIDGE)
def test_the_penalty_is_charged_its_fenchel_young_gap(name):
    for w, v, precise in product((-2.5, 0.0, 0.125, 7.0), (-5.0, -0.125, 0.2, 3.5), BOTH):
        gap, shrink = charged(name, w, v, precise)
        truth = fenchel_young(name, w, v)
        assert truth <= gap * (1 + 1e-15) <= truth * (1 + 1e-12) + 1e-24
        assert shrink == 0


@pytest.mark.parametrize("name", ["weak L1", "strong L1"])
def test_without_a_ridge_the_multipliers_shrink_until_v_is_within_the_l1_weight(name):
    l1 = TRIALS[name].l1
    for w, share, precise in product((-2.5, 0.0, 7.0), (-4, -0.5, 0.75, 1 + D), BOTH):
        gap, shrink = charged(name, w, share * l1, precise)
        assert shrink == pytest.approx(max(1 - 1 / abs(share), 0), abs=1e-13)
        assert gap == pytest.approx(max(l1 * (abs(w) - share * w), 0), abs=1e-12)


@pytest.mark.parametrize("name", TRIALS)
@pytest.mark.parametrize("kind", ["combination", "plain combination"])
def test_no_error_in_v_hides_the_penalty_s_gap(name, kind):
    ridge, l1 = TRIALS[name][1:3]
    sizes = [l1 * (1 - 2 * D), l1 / 2] + [l1 + D / 2, l1 + 1] * bool(ridge)
    for v, side, w, shift in product(filter(None, sizes), (1, -1), (0.0, 0.5), (D, -D)):
        with blurred(kind, shift):
            gap, _ = charged(name, w, side * v, kind == "combination")
        assert fenchel_young(name, w, side * v) <= gap


@pytest.mark.parametrize("name", WITH_RIDGE)
def test_a_forged_weight_is_charged_its_distance_in_the_objective_and_in_w(name):
    """Both rows stay inside the margin, so the objective is the penalty less v·w, plus a constant."""
    ridge, l1 = map(Fraction, TRIALS[name][1:3])
    v = float(l1 + ridge / 64)
    problem, best = pair(name, v, 0.5), (Fraction(v) - l1) / ridge

    def objective(w):
        return ridge * w**2 / 2 + l1 * abs(w) + 1 - Fraction(v) * w

    for w, precise in product((float(best) + D, float(best) - D, 0.0, -D), BOTH):
        found = certify(problem, [w], 0.0, [0.5, 0.5], precise=precise)
        excess = objective(Fraction(w)) - objective(best)
        assert_true(found, objective(Fraction(w)), objective(best))
        assert found.gap <= excess + 1e-13
        assert abs(Fraction(w) - best) <= found.w_error <= 2.001 * np.sqrt(float(2 * excess / ridge))


@pytest.mark.parametrize("name", ["weak ridge", "strong ridge"])
def test_a_likelihood_s_w_error_grows_as_the_ridge_weakens(name):
    """The feature is so small that the ridge is nearly all of the curvature."""
    ridge, x = TRIALS[name].ridge, 2.0**-8
    best = optimize.brentq(lambda w: ridge * w - 2 * x * special.expit(-x * w), 0, 1, xtol=1e-15)
    for step, precise in product((D, -D), BOTH):
        found = certify(pair(name, x, kind=cc.Logistic), [best + step], precise=precise)
        assert D <= found.w_error <= 3 * D
        assert found.gap >= ridge * D**2 / 2


@pytest.mark.parametrize("name", WITH_RIDGE)
def test_a_penalised_intercept_keeps_its_own_ridge_weight_and_has_no_l1_weight(name):
    problem = cc.SoftMarginSVM([[0.0], [0.0]], [1, 0], penalty=name, intercept="penalized")
    for b, precise in product((-0.5, 0.25, 2.0), BOTH):
        gap, _ = on_the_penalty(problem, [0], b, np.array([0.75, 0.5]), precise=precise)
        assert gap == pytest.approx((b - 0.25) ** 2 / 2, abs=1e-14)


def test_the_penalty_s_gap_covers_its_own_rounding():
    """At the nearest float to a stationary w, nothing but rounding is left of the gap."""
    ridge, l1 = TRIALS["inexact mixture"][1:3]
    for v in np.random.default_rng(0).uniform(0.7, 9, 40):
        w = (v - l1) / ridge
        assert fenchel_young("inexact mixture", w, v) <= charged("inexact mixture", w, v, True)[0]


def test_the_modified_huber_line_is_charged_with_a_mixture():
    """One light row lies on the line, with the greatest multiplier. The optimum is w = ½."""
    X, weights = [[1.0], [4.0]], [12, 1 / 16]
    problem = cc.SoftMarginSVM(X, [1, 0], loss="modified_huber", penalty="strong mixture", sample_weight=weights)
    problem = problem.replace(intercept="none")

    def objective(w):
        return 8 * w**2 + 3 * w + 12 * (1 - w) ** 2 + w

    for w, precise in product(oracle.fractions([0.5, 0.5 + D, 0.375]), BOTH):
        found = certify(problem, [w], 0.0, [12, 0.25], precise=precise)
        assert_true(found, objective(w), objective(Fraction(1, 2)))
        assert found.gap <= objective(w) - objective(Fraction(1, 2)) + 1e-12
