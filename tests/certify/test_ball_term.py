"""The certificate under a ball, against optima that are known in closed form."""

import math
from fractions import Fraction

import numpy as np
import pytest
from bounds_harness import certify

import convexclf as cc
from convexclf.problems.candidate import Candidate

PAIR = [[-3.0, -4.0], [3.0, 4.0]], [0, 1]
"""With no intercept both margins are 5‖w‖ at best, so a ball of radius r leaves the optimum at r·(0.6, 0.8)."""


def hinge(radius=0.1, **options):
    return cc.SoftMarginSVM(*PAIR, 1.0, intercept="none", constraints=[f"norm2(w) <= {radius}"], **options)


def test_a_tangent_never_cuts_the_ball_and_its_slack_is_covered():
    (ball,) = cc.Logistic(np.eye(4), [0, 1, 0, 1], constraints=["norm2(w) <= 1"]).balls
    for w in np.random.default_rng(0).normal(size=(200, 4)):
        w /= math.hypot(*w)
        normal = ball.norm.normal(w)
        tangent = [Fraction(each) for each in normal]
        assert sum(each**2 for each in tangent) <= 1 - Fraction(1, 2**50)
        assert 1 - np.dot(tangent, list(map(Fraction, w))) <= ball.norm.beyond(1.0, normal, w)


@pytest.mark.parametrize("precise", [False, True])
def test_the_true_answer_passes(precise):
    certificate = certify(hinge(), [0.06, 0.08], alpha=[1, 1], prices=[-9.9], precise=precise)
    assert certificate.objective == pytest.approx(1.005) and certificate.gap < 1e-13


@pytest.mark.parametrize(
    ("w", "prices"),
    [
        ([0.12, 0.16], [-9.8]),
        ([0.06, 0.08 + 1e-12], [-9.9]),
        ([0.06, 0.08], [1e-3]),
        ([0.06, 0.08], [np.nan]),
        ([0.06, 0.08], None),
        ([np.nan, 0.0], [-9.9]),
    ],
)
def test_a_point_outside_or_a_price_of_the_wrong_sign_bounds_nothing(w, prices):
    assert certify(hinge(), w, alpha=[1, 1], prices=prices, precise=True).gap == np.inf


@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic_net"])
@pytest.mark.parametrize("radius", [0.1, 0.003])
def test_no_guess_claims_more_than_the_optimum(penalty, radius):
    problem = hinge(radius, penalty=penalty)
    best = cc.solve(problem)
    random = np.random.default_rng(0)
    for spread in np.repeat([1e-3, 0.05, 1], 15):
        w = problem.balls[0].prox(best.w + spread * radius * random.normal(size=2), 1.0).kept
        prices = best.multipliers * np.exp(spread * random.normal())
        certificate = certify(problem, w, alpha=[1, 1], prices=prices, precise=False)
        assert -np.inf < certificate.objective - certificate.gap <= best.objective


def test_a_point_inside_pays_for_its_slack():
    certificate = certify(hinge(), [0.03, 0.04], alpha=[1, 1], prices=[-9.95], precise=True)
    assert certificate.gap == pytest.approx(9.95 * 0.05) and certificate.objective - certificate.gap <= 1.005


def test_an_mle_that_the_ball_holds_pays_for_an_unpriced_pull():
    problem = cc.Logistic(*PAIR, intercept="none", constraints=["norm2(w) <= 0.1"])
    certificate = certify(problem, [0.0, 0.0], prices=[0.0], precise=True)
    assert certificate.objective - 0.7 - 1e-12 < certificate.objective - certificate.gap <= 2 * np.log1p(np.exp(-0.5))


def test_a_ball_on_one_weight_does_not_hold_the_other():
    with pytest.raises(cc.SeparationError, match="x1 → "):
        cc.solve(cc.Logistic(*PAIR, intercept="none", constraints=["norm2(x0) <= 0.1"]))


@pytest.mark.parametrize(
    ("factor", "outcome"), [(1, "optimal"), (1 + 1e-7, "optimal"), (0.9, "not optimal"), (1.01, "not optimal")]
)
def test_weights_are_judged_against_the_ball(factor, outcome):
    verdict = cc.verify(hinge(), factor * np.array([0.06, 0.08]), 0.0)
    assert verdict.outcome == outcome and ("breaks norm2(w) <= 0.1" in str(verdict)) == (factor == 1.01)


def test_the_charge_covers_the_rounding_of_the_tangent():
    (term,) = hinge(5).balls
    guess = Candidate(np.array([3.0, 4.0]), 0.0, None, np.array([-2.0]))
    charge = term.charge(term.value(guess.w, 0.0, precise=False), guess)
    pull = [Fraction(each) for each in charge.duals[0]]
    assert 0 < 2 * 5 + 3 * pull[0] + 4 * pull[1] <= charge.gap < 1e-12
