"""Each outcome begins exactly at its threshold, on forged objectives and on weights that break a constraint."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import convexclf as cc
from convexclf.certify.judgement import ALARM, NOT_OPTIMAL, OPTIMAL, UNDECIDED, Judgement, lower_bound
from convexclf.certify.objective import Evaluation

TOL = 2.0**-10
HAIR = 2.0**-30
FLOOR = 64.0
PAIR = np.array([[1.0], [-1.0]]), [1, 0]


@cache
def solved(*limits, x=1.0, kind=cc.SoftMarginSVM):
    """`limits` are the lower and upper ends of 4w."""
    constraints = [LinearConstraint([4], *limits)] if limits else None
    return cc.solve(kind(x * PAIR[0], PAIR[1], intercept="none", constraints=constraints))


def judge(solution, high, low=None, *, w=1.0, margins=(1, 1), tol=TOL, **claims):
    """The solution claims that the optimum is between 64 and 66."""
    solution = replace(solution, objective=FLOOR + 1, gap=1.0, **claims)
    found = Evaluation(high, high if low is None else low, high, np.array(margins, float))
    return Judgement.of(solution, np.array([w]), 0.0, found, tol)


def test_the_outcomes_follow_each_other_as_the_objective_rises():
    last_optimal, last_undecided = FLOOR * (1 + TOL), 66 * (1 + TOL)
    highs = [FLOOR - HAIR, FLOOR, last_optimal, last_optimal + HAIR, last_undecided, last_undecided + HAIR]
    outcomes = [judge(solved(), high).outcome for high in highs]
    assert outcomes == [ALARM, OPTIMAL, OPTIMAL, UNDECIDED, UNDECIDED, NOT_OPTIMAL]


def test_a_vague_objective_is_neither_passed_nor_failed():
    assert judge(solved(), 100.0, FLOOR).outcome == UNDECIDED


def test_collinear_columns_lower_the_bound():
    solution = replace(solved(), objective=FLOOR, gap=1.0)
    assert lower_bound(solution) == 63
    assert 63 - lower_bound(replace(solution, collinear=("x0",))) == pytest.approx(64e-10, rel=1e-4, abs=0)


@pytest.mark.parametrize(("x", "w", "counted"), [(1 / 16, 2, 2), (1 / 16, 0.25, 1), (1 / 16, 100, 8), (4, 2, 1 / 8)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_violation_is_measured_against_weights_that_move_a_score_by_at_most_one(x, w, counted, sign):
    """The bound has no price, so only the size of the violation can refuse it."""
    for excess, outcome in [(0.99, OPTIMAL), (1.01, NOT_OPTIMAL)]:
        target = 4 * w + sign * excess * TOL * 4 * (counted + w)
        solution = solved(*((target, np.inf) if sign > 0 else (-np.inf, target)), x=x)
        found = judge(solution, FLOOR, w=w, multipliers=np.zeros(1))
        assert (found.outcome, found.broken.tolist()) == (outcome, [0] * (outcome == NOT_OPTIMAL))


@pytest.mark.parametrize("limits", [(2, np.inf), (-np.inf, 6)])
def test_a_bound_that_is_met_is_not_charged(limits):
    found = judge(solved(*limits), FLOOR, multipliers=np.ones(1))
    assert (found.outcome, found.objective) == (OPTIMAL, FLOOR)


def test_a_violation_of_a_few_last_bits_passes_at_any_tolerance():
    for bits, outcome in [(4, OPTIMAL), (5, NOT_OPTIMAL)]:
        assert (
            judge(solved(4, 4), FLOOR, w=1 - bits * 2.0**-52 + 2.0**-53, tol=0, multipliers=np.zeros(1)).outcome
            == outcome
        )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_violation_is_charged_at_its_price(sign):
    def judged(high, gain):
        return judge(solved(4, 4), high, w=1 - sign * HAIR, multipliers=np.array([sign * gain / (4 * HAIR)]))

    allowed = TOL * FLOOR
    assert (judged(FLOOR, allowed).outcome, judged(FLOOR, allowed).objective) == (OPTIMAL, FLOOR + allowed)
    assert judged(FLOOR + HAIR, allowed).outcome == UNDECIDED
    assert judged(66 * (1 + TOL), allowed).outcome == NOT_OPTIMAL
    assert (judged(FLOOR, 1.01 * allowed).outcome, judged(FLOOR, 1.01 * allowed).objective) == (NOT_OPTIMAL, FLOOR)
    # A violation may explain an objective as far below the bound as single precision can take it, and no further.
    assert judged(FLOOR * (1 - 0.9e-6), allowed / 2).outcome == OPTIMAL
    assert judged(FLOOR * (1 - 1.1e-6), allowed / 2).broken.tolist() == [0]


def test_a_hard_margin_may_be_missed_by_the_tolerance_and_no_more():
    hard = solved(kind=cc.HardMarginSVM)
    assert judge(hard, FLOOR, margins=(1 - TOL, 3)).outcome == OPTIMAL
    for margin in (1 - TOL - HAIR, np.nan):
        found = judge(hard, FLOOR, margins=(3, margin))
        assert (found.outcome, found.violated.tolist()) == (NOT_OPTIMAL, [1])


def test_a_row_of_no_weight_misses_no_hard_margin():
    hard = cc.solve(cc.HardMarginSVM([[1], [-1], [5]], [1, 0, 0], sample_weight=[1, 1, 0]))
    assert judge(hard, FLOOR, margins=(1, 1, -5)).outcome == OPTIMAL


def test_a_missed_hard_margin_is_charged_at_its_multiplier():
    """½w² is the whole objective, so lengthening has paid for nothing."""
    hard = solved(kind=cc.HardMarginSVM)
    found = judge(hard, 128.0, w=16, margins=(1 - TOL, 3), alpha=np.array([8.0, 5]))
    assert found.objective == 128 + 8 * TOL
    assert judge(hard, FLOOR, margins=(1 - TOL, 3)).objective == FLOOR


def test_below_the_bound_any_missed_margin_is_blamed_if_a_constraint_may_forbid_lengthening():
    assert judge(solved(0, 8, kind=cc.HardMarginSVM), 60.0, margins=(1 - HAIR, 1)).violated.tolist() == [0]
    assert judge(solved(0, 8, kind=cc.HardMarginSVM), FLOOR, margins=(1 - HAIR, 1)).outcome == OPTIMAL
    assert judge(solved(kind=cc.HardMarginSVM), 60.0, margins=(1 - HAIR, 1)).outcome == ALARM


def test_a_weight_that_is_not_a_number_breaks_its_constraint():
    assert judge(solved(4, 4), FLOOR, w=np.nan, multipliers=np.ones(1)).outcome == NOT_OPTIMAL


def test_a_missed_margin_and_a_broken_bound_are_both_charged():
    hard = solved(4, 4, kind=cc.HardMarginSVM)
    assert judge(hard, FLOOR, w=1 - HAIR, multipliers=np.ones(1)).objective == FLOOR + 4 * HAIR


def test_a_small_weight_on_a_distant_column_counts_by_the_column_s_size():
    """Centred, the column is of size 1, and a weight of that size would excuse the violation."""
    solution = cc.solve(cc.SoftMarginSVM([[1025.0], [1023.0]], [1, 0], constraints=["x0 <= 0"]))
    for w, outcome in [(TOL / 2048, OPTIMAL), (TOL / 512, NOT_OPTIMAL)]:
        assert judge(solution, FLOOR, w=w, multipliers=np.zeros(1)).outcome == outcome


def test_a_hard_row_that_is_missed_by_a_hair_is_charged_at_its_multiplier():
    solution = cc.solve(cc.SoftMarginSVM(*PAIR, 0.125, intercept="none", hard_rows=[0]))
    judgement = judge(solution, FLOOR, margins=(1 - HAIR, 1), alpha=np.array([4.0, 0.0]))
    assert judgement.objective == FLOOR + 4 * HAIR
