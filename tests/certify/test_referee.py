"""Only a ruling within the tolerance becomes a solution, and the solution says what the certificate says."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import bounds_oracle as oracle
import numpy as np
import pandas as pd
import pytest
from bounds_harness import assert_true
from scipy.optimize import Bounds

import convexclf as cc
from convexclf.problems.candidate import Candidate
from convexclf.solvers.referee import Referee


def judged(problem, w, b=0.0, alpha=None, prices=None, *, claims=None, **options):
    """The solution that the gate lets through, or None. `claims` overwrite fields of the certificate."""
    w, alpha, prices = (None if part is None else np.array(part, float) for part in (w, alpha, prices))
    referee = Referee(problem, **options)
    ruling = referee.judge(Candidate(w, b, alpha, prices))
    forged = replace(ruling, certificate=replace(ruling.certificate, **claims or {}))
    return referee.solution(forged, "by hand")


PAIR = [[-1.0], [1.0]], [0, 1]
SOFT = cc.SoftMarginSVM(*PAIR, 0.25, intercept="none")
X2 = np.array([[0, 1], [1, 0], [2, 2], [3, 1], [1, 3], [2, 0], [0, 0], [3, 3.0]])
Y2 = [0, 1, 0, 1, 1, 0, 0, 1]
MLES = {
    "plain": cc.Logistic(X2 * [1024, 1], Y2),
    "distant": cc.Logistic(X2 + 1000, Y2, sample_weight=np.arange(1, 9)),
    "softmax": cc.Softmax(np.repeat([[-1.0], [2]], 3, axis=0), [0, 1, 2] * 2, sample_weight=[4, 2, 1, 1, 2, 3]),
}


@pytest.mark.parametrize("objective", [2.0**-40, 1.0, 2.0**40])
def test_the_tolerance_is_a_share_of_the_objective(objective):
    def passes(share, **options):
        return judged(SOFT, [0.5], claims={"objective": objective, "gap": share * objective}, **options) is not None

    assert passes(0) and passes(1e-9) and passes(1e-3, tol=1e-3)
    assert not passes(1.001e-9)
    assert not passes(1e-12, tol=1e-13)


def test_a_certificate_that_makes_no_sense_is_refused():
    senseless = [(1, np.nan), (1, np.inf), (1, -1e-20), (np.nan, 0), (np.inf, 1), (0, 1e-300), (-1, 1), (-1, -1e-20)]
    for objective, gap in senseless:
        assert judged(SOFT, [0.5], claims={"objective": objective, "gap": gap}) is None


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e308])
def test_a_wild_guess_is_refused_quietly(wild):
    for problem in (SOFT, cc.HardMarginSVM(*PAIR), cc.Logistic(*PAIR, 1.0, penalty="l1")):
        assert judged(problem, [wild]) is None


def test_a_direction_that_was_left_out_closes_the_gate():
    """The second column is the first plus a whole number that decides the label, far below the columns' spread."""
    start = np.repeat([-4e15, 4e15, 1e15], 2)
    X, y = np.column_stack([start, start + [0, 1] * 3]), [0, 1] * 3
    assert judged(cc.Logistic(X, y), [0, 0], claims={"gap": 0.0}) is None
    assert judged(cc.Logistic(X[:, [0, 0]], y), [0, 0]).collinear == ("x0", "x1")


def unresolved(problem):
    """The columns that are blamed at w = 0 and b = 0."""
    referee = Referee(problem)
    return referee.unresolved_columns(
        referee.judge(Candidate(*problem.split(np.zeros(problem.shape)))).certificate
    ).tolist()


@pytest.mark.parametrize("kind", [cc.Logistic, cc.Softmax])
def test_a_last_bit_is_unresolved_only_if_it_predicts_the_weighted_labels(kind):
    """Each value has four rows: both labels, with and without the bit."""
    column = np.repeat(np.random.default_rng(0).uniform(1, 2, 64), 4)
    y, bit = np.resize([0, 1], 256), np.resize([0, 0, 1, 1], 256)
    X = np.column_stack([column, column + 2.0**-52 * bit])
    assert unresolved(kind(X, bit)) == [0, 1]
    assert unresolved(kind(X, y)) == []
    assert unresolved(kind(X, y, sample_weight=np.where(y == bit, 9, 1))) == [0, 1]
    assert unresolved(kind(X, bit, 1.0)) == unresolved(kind(X[:, :1], bit)) == []


def test_rows_that_the_fit_already_explains_do_not_make_a_last_bit_matter():
    """The bit follows the label only on rows with margins near 30, whose errors are next to nothing."""
    y, is_far = np.resize([0, 1], 256), np.arange(256) >= 128
    column, side = np.repeat(np.random.default_rng(0).uniform(1, 2, 64), 4), is_far * (2.0 * y - 1)
    bit = np.where(is_far, y, np.resize([0, 0, 1, 1], 256))
    referee = Referee(cc.Logistic(np.column_stack([column, column + 2.0**-52 * bit, side]), y))
    for on_side, blamed in [(0.0, [0, 1]), (30.0, [])]:
        assert (
            referee.unresolved_columns(referee.judge(Candidate(np.array([0, 0, on_side]), 0.0)).certificate).tolist()
            == blamed
        )


def test_each_objective_is_judged_under_its_own_penalty():
    lasso, ridge = (cc.Logistic(*PAIR, 2.0, penalty=penalty) for penalty in ("l1", "l2"))
    on_ridge = oracle.likelihood_optimum(ridge).w
    assert judged(lasso, [np.log(3)]).w_error == np.inf
    assert judged(ridge, on_ridge).w_error < 1e-9
    assert judged(lasso, on_ridge) is None
    assert judged(ridge, [np.log(3)]) is None


def test_the_solution_carries_the_certified_answer():
    frame = pd.DataFrame({"colour": ["blue", "red"]})
    problem = cc.SoftMarginSVM(frame, ["no", "yes"], 0.25, intercept="penalized", constraints=[Bounds(ub=0.125)])
    width = problem.X.shape[1]
    free = (np.array([-0.25, 0.25]) @ problem.X).ravel()
    w = np.minimum(free, 0.125)
    found = judged(problem, w, 0.0, [0.25, 0.25], w - free, claims={"gap": 1e-11, "w_error": 1e-5})
    assert (found.gap, found.w_error, found.method, found.is_likelihood) == (1e-11, 1e-5, "by hand", False)
    assert found.objective == oracle.objective(problem, w, 0)
    assert (found.w.tolist(), found.b, found.b_interval) == (w.tolist(), 0, (0, 0))
    assert found.alpha.tolist() == [0.25, 0.25]
    assert found.margins.tolist() == problem.margins(w, 0).tolist()
    assert found.multipliers.tolist() == (w - free).tolist()
    assert found.problem is problem and len(found.names) == width
    assert found.predict(frame[1:]).tolist() == ["yes"]
    assert found.standard_errors is None and found.collinear == ()


@pytest.mark.parametrize("name", MLES)
def test_standard_errors_come_from_the_exact_hessian(name):
    best = oracle.likelihood_optimum(MLES[name])
    found = judged(MLES[name], best.w, best.b)
    assert found.standard_errors == pytest.approx(best.standard_errors, rel=1e-9)


def test_an_mle_has_standard_errors_only_where_it_is_unique():
    best = oracle.likelihood_optimum(MLES["plain"])
    X = MLES["plain"].X
    copied = judged(cc.Logistic(X[:, [0, 1, 1]], Y2), [*best.w, 0], best.b)
    assert copied.collinear == ("x1", "x2")
    expected = [best.standard_errors[0], np.nan, np.nan, best.standard_errors[2]]
    assert copied.standard_errors == pytest.approx(expected, nan_ok=True)
    idle = judged(cc.Logistic(X, Y2, constraints=["x0 <= 9"]), best.w, best.b, None, [0])
    assert idle.standard_errors == pytest.approx(best.standard_errors)


def test_a_softmax_margin_is_the_lead_over_the_best_other_class():
    best = oracle.likelihood_optimum(MLES["softmax"])
    found = judged(MLES["softmax"], best.w, best.b)
    assert np.exp(found.margins) == pytest.approx([2, 1 / 2, 1 / 4, 1 / 3, 2 / 3, 3 / 2])


def test_b_is_the_middle_of_all_optimal_intercepts():
    X, y = [[0.0], [2.0]], [0, 1]
    capped = judged(cc.SoftMarginSVM(X, y, 0.25), [0.5], -1.0, [0.25, 0.25])
    assert (capped.b, capped.b_interval) == (-0.5, (-1, 0))
    for kind, options in [(cc.HardMarginSVM, {}), (cc.SoftMarginSVM, {"loss": "squared_hinge"})]:
        pushed = judged(kind(X, y, constraints=["x0 >= 2"], **options), [2], -1.0, [0, 0], [2])
        assert (pushed.b, pushed.b_interval) == (-2, (-3, -1))
    noisy = judged(cc.SoftMarginSVM(np.divide(X, 1024), y, 2.0**18), [512], -1.0, [2.0**18 - 1e-8] * 2)
    assert noisy.b_interval == (-1, 0)
    pinned = judged(cc.SoftMarginSVM(X, y, 4.0), [1], -1.0, [0.5, 0.5])
    assert (pinned.b, pinned.b_interval) == (-1, (-1, -1))


def test_weights_that_are_lifted_over_the_margin_come_with_their_own_certificate():
    """A few floats below ⅓, w leaves both rows a hair inside."""
    w = 1 / 3 - 2.0**-52
    for kind, shift in product((cc.HardMarginSVM, lambda X, y: cc.SoftMarginSVM(X, y, 1e12)), (0, 6)):
        problem = kind([[shift - 3.0], [shift + 3.0]], [0, 1])
        found = judged(problem, [w], -shift * w, [1 / 18] * 2)
        assert min((oracle.fractions(problem.X[:, 0]) * Fraction(found.w[0]) + Fraction(found.b)) * [-1, 1]) >= 1
        assert found.b_interval == (found.b, found.b)
        assert_true(found, oracle.objective(problem, found.w, found.b), Fraction(1, 18))


def test_lifting_breaks_no_bound():
    problem = cc.HardMarginSVM([[-1.0, -1.0], [1.0, 1.0]], [0, 1], constraints=["x0 <= 0.25"])
    found = judged(problem, [0.25, 0.75 - 1e-15], 0.0, [0.375] * 2, [-0.5])
    assert found.w[0] == 0.25 and found.w[1] >= 0.75


def test_a_large_problem_that_plain_arithmetic_cannot_certify_gets_doubled_precision():
    problem = cc.SoftMarginSVM(np.tile([[2.0**30 - 1], [2.0**30 + 1]], (1024, 1)), [0, 1] * 1024, 2.0**-12)
    found = judged(problem, [0.5], -(2.0**29))
    assert found.objective == 0.375 and found.gap < 1e-13
