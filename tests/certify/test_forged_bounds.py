"""For each of these terms of a bound, an answer that is not optimal and would pass without it."""

import numpy as np
import pytest
from samples import blobs

import convexclf as cc
from convexclf.certify.kernel.terms import certified
from convexclf.problems.candidate import Candidate
from convexclf.rows.rounding import Bounded
from convexclf.solvers.referee import Referee

# Two orthonormal rows. The optimum is 1, at α = (1, 1), and the scores are αy.
TWO_ROWS = cc.KernelSVM(np.eye(2), [0, 1], 10, "precomputed")
SIGNS = np.array([-1.0, 1.0])


def test_scores_that_came_out_too_small_do_not_raise_the_lower_bound():
    certificate = certified(TWO_ROWS, np.ones(2), 0.0, Bounded.of(0.9 * SIGNS, np.full(2, 0.1)))
    assert certificate.objective - certificate.gap <= 1


def test_scores_that_came_out_too_large_do_not_hide_a_slack():
    certificate = certified(TWO_ROWS, np.full(2, 0.9), 0.0, Bounded.of(SIGNS, np.full(2, 0.1)))
    assert certificate.objective + certificate.gap >= 0.81 + 10 * 0.2


def assert_is_seen(problem, forged):
    """The answer is clearly worse than the optimum, or is infeasible, and its gap says at least that."""
    optimum = cc.solve(problem).objective
    for precise in (False, True):
        certificate = Referee(problem).certify(forged, precise)
        assert abs(certificate.objective / optimum - 1) > 1e-7
        assert certificate.gap >= abs(certificate.objective - optimum)


def test_moving_the_free_weights_moves_the_gradient_in_the_others():
    """Two columns nearly agree. The penalised one is stationary, so a step in the free one alone gains very little."""
    rows, y = blobs(200, 2)
    problem = cc.Logistic(rows @ [[1, 1], [0, 0.05]], y, 100.0, penalty_factor=[0, 1], intercept="none")
    held = cc.solve(problem.replace(constraints=[f"x0 = {cc.solve(problem).w[0] + 0.5}"]))
    assert_is_seen(problem, Candidate(held.w, 0.0))


def test_a_constraint_on_b_is_not_one_on_the_centred_intercept():
    """These weights are optimal if the score at the centre is held, where the problem holds the score at zero."""
    x = np.linspace(-1, 1, 61)[:, None]
    y = (x[:, 0] + np.sin(40 * x[:, 0]) > 0).astype(int)
    options = {"penalty": "elastic_net", "offset": np.zeros(61)}
    centred = cc.solve(cc.Logistic(x, y, 1.0, constraints=["b = 1"], **options))
    b = 1 - 10 * centred.w[0]
    problem = cc.Logistic(x + 10, y, 1.0, constraints=[f"b = {b}"], **options)
    assert_is_seen(problem, Candidate(centred.w, b, prices=centred.multipliers))


ROWS, LABELS = [[-2.0], [-1], [1], [2], [0.25]], [0, 0, 1, 1, 1]
INSISTING = cc.SoftMarginSVM(ROWS, LABELS, hard_rows=[4], intercept="none")


def test_a_hard_row_must_be_met():
    without = cc.solve(cc.SoftMarginSVM(ROWS, LABELS, sample_weight=[1, 1, 1, 1, 0], intercept="none"))
    assert cc.solve(INSISTING).w == pytest.approx([4]) and without.w == pytest.approx([1])
    certificate = Referee(INSISTING).certify(Candidate(without.w, 0.0, without.alpha), True)
    assert certificate.gap == np.inf


def test_a_hard_row_beyond_its_margin_has_no_multiplier():
    assert_is_seen(INSISTING, Candidate(np.array([5.0]), 0.0, np.array([0, 0, 0, 0, 20.0])))


@pytest.mark.parametrize("bound", [100, 1000])
def test_the_curvature_here_says_nothing_of_an_optimum_that_is_far_away(bound):
    """The loss falls forever in w, so the optimum is on the bound, where the curvature is far less."""
    problem = cc.Logistic([[0], [0], [1], [1]], [0, 1, 1, 1], constraints=[f"x0 <= {bound}"])
    guess = Candidate(np.array([30.0]), 0.0, None, np.array([-2 / (1 + np.exp(30))]))
    certificate = Referee(problem).certify(guess, True)
    assert certificate.relative_gap < 1e-9 and certificate.w_error >= bound - 30


def test_a_hard_rows_multiplier_is_taken_as_it_is_given():
    """Row 0 holds w at ½, where the other row has no loss and no multiplier."""
    problem = cc.SoftMarginSVM([[2.0], [-4.0]], [1, 0], 0.01, intercept="none", hard_rows=[0])
    certificate = Referee(problem).certify(Candidate(np.array([0.5]), 0.0, np.array([0.25, 0.0])), False)
    assert certificate.objective == 0.125 and certificate.gap < 1e-14 and certificate.alpha.tolist() == [0.25, 0]


@pytest.mark.parametrize(("shortfall", "is_met"), [(1e-14, True), (1e-12, False)])
def test_a_hard_row_may_miss_by_its_rounding_and_no_more(shortfall, is_met):
    problem = cc.SoftMarginSVM([[2.0], [-4.0]], [1, 0], 0.01, intercept="none", hard_rows=[0])
    guess = Candidate(np.array([0.5 * (1 - shortfall)]), 0.0, np.array([0.25, 0.0]))
    assert (Referee(problem).certify(guess, False).gap < np.inf) == is_met
