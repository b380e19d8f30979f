"""Verdicts, diagnoses and readings of other people's work."""

import homework
import numpy as np
import pytest
from samples import BOOK, blobs, cancer, iris, overlapping_iris, separable_iris, standardised
from sklearn.datasets import load_wine

import convexclf as cc
from convexclf.problems.conventions import CONVENTIONS

WINE = load_wine(return_X_y=True)
X, Y = standardised(*WINE)[0] * np.linspace(0.5, 1.3, 13) + 0.2, np.where(WINE[1] == 1, 1, -1)
SMOOTH = cc.Logistic(X, Y, 1.0)


def test_a_verdict_has_the_defined_numbers():
    problem = cc.SoftMarginSVM(*BOOK, C=0.1)
    verdict = cc.verify(problem, [2 / 3, 2 / 3], -2.5)
    assert verdict.suboptimality == pytest.approx(problem.objective([2 / 3, 2 / 3], -2.5) / (16 / 45) - 1)
    assert (verdict.ok, verdict.distance, verdict.angle) == (False, pytest.approx(1), pytest.approx(45))
    assert verdict.changed_predictions == 2 and verdict.missed_support.tolist() == [2, 3]
    assert cc.verify(problem, np.array([[0, 2 / 3]]), np.array([-5 / 3])).ok
    assert cc.verify(problem, [[0], [2 / 3]], [[-5 / 3]], solution=verdict.solution).ok
    with pytest.raises(cc.InputError, match="another problem"):
        cc.verify(cc.SoftMarginSVM(*BOOK, C=0.2), [0, 1], 0, solution=verdict.solution)


def test_any_optimal_b_passes():
    problem = cc.SoftMarginSVM([[-1], [0], [1], [2], [3], [10]], [0, 0, 0, 1, 1, 1], 2**-7)
    solution = cc.solve(problem)
    assert [cc.verify(problem, solution.w, b, tol=1e-12).ok for b in (*solution.b_interval, 0.0)] == [True, True, False]


def test_the_hard_margin_needs_the_right_length():
    problem = cc.HardMarginSVM(*separable_iris())
    optimum = cc.solve(problem)
    short, right, long = (cc.verify(problem, k * optimum.w, k * optimum.b) for k in (0.99, 1, 2))
    assert (short.ok, right.ok, long.ok) == (False, True, False)
    assert short.violated.tolist() == np.flatnonzero(0.99 * optimum.margins < 0.999).tolist() != []
    assert long.suboptimality == pytest.approx(3)


def test_softmax_weights_may_be_transposed_and_share_a_free_intercept():
    optimum = cc.solve(problem := cc.Softmax(*iris(), 1.0))
    verdict = cc.verify(problem, optimum.w.T, optimum.b + 5)
    assert verdict.ok and verdict.distance < 1e-12
    assert cc.verify_run(problem, [(optimum.w.T, optimum.b)] * 10).reading == "converged"
    assert cc.check_gradient(problem, lambda w, b: (problem.gradient(w, b)[0].T, problem.gradient(w, b)[1])).ok


def test_weights_that_break_a_constraint_fail_however_low_their_objective():
    free = cc.solve(cc.SoftMarginSVM(*overlapping_iris()))
    verdict = cc.verify(cc.SoftMarginSVM(*overlapping_iris(), constraints=["x0 >= 0"]), free.w, free.b)
    assert not verdict.ok and verdict.broken_constraints == ("x0 >= 0",)
    assert cc.verify_run(verdict.problem, [(free.w, free.b)] * 10).reading == "other_objective"
    units = np.array([1e5, 1, 1, 1])
    stretched = cc.SoftMarginSVM(overlapping_iris()[0] * units, overlapping_iris()[1], constraints=["x0 >= 0"])
    assert not cc.verify(stretched, free.w / units, free.b).ok


@pytest.mark.parametrize("name", sorted(set(CONVENTIONS) - {"glmnet"}))
def test_a_convention_is_a_multiple_of_our_objective(name):
    n, value = len(Y), 0.3
    on_norm, on_sum = {
        "C": (0.5, value),
        "C_mean": (0.5, value / n),
        "lambda": (value, 1 / n),
        "lambda_sum": (value, 1),
        "lambda_half_sum": (value / 2, 1),
    }.get(name, (value / 2, 1 / n))
    w, problem = np.linspace(-1, 1, 13), cc.SoftMarginSVM(X, Y, cc.equivalent_C(name, value, n))
    theirs = on_norm * w @ w + on_sum * np.maximum(1 - Y * (X @ w), 0).sum()
    assert theirs == pytest.approx(2 * on_norm * problem.objective(w, 0))


@pytest.mark.parametrize("train", homework.IN_THE_CATALOGUE)
def test_converged_homework_is_named(train):
    w, b, truth = train(X, Y)
    found = cc.diagnose(X, Y, w, b)
    assert {name: getattr(found, name) for name in truth} == truth | {"C": pytest.approx(truth["C"], rel=0.05)}


def lasso(X, y):
    solution = cc.solve(cc.SoftMarginSVM(X, y, 0.3, penalty="l1"))
    return solution.w, solution.b


@pytest.mark.parametrize("train", [homework.perceptron, homework.least_squares, homework.exponential_loss, lasso])
def test_other_objectives_get_no_name(train):
    found = cc.diagnose(X, Y, *train(X, Y))
    assert (found.loss, found.C, found.intercept) == (None, None, None)


@pytest.mark.parametrize("data", [cancer(), overlapping_iris()], ids=["cancer", "iris"])
def test_random_and_zero_weights_get_no_name(data):
    random = np.random.default_rng(0)
    for size in (0, 0.01, 0.1, 1, 10):
        found = cc.diagnose(*data, size * random.standard_normal(data[0].shape[1]), size * random.standard_normal())
        assert set(found.to_dict().values()) <= {None, found.distance}


def test_c_is_not_named_where_the_path_has_stopped():
    hard = cc.solve(cc.HardMarginSVM(X, Y))
    assert cc.diagnose(X, Y, hard.w, hard.b).C is None


RUNS = {
    "converged": lambda: cc.descend(SMOOTH, "nesterov"),
    "converging": lambda: cc.descend(SMOOTH, step=0.003, epochs=400),
    "crawling": lambda: cc.descend(SMOOTH, step=1e-7, epochs=200),
    "stalled": lambda: cc.descend(SMOOTH, "sgd", step=1e-3, epochs=600),
    "diverging": lambda: cc.descend(SMOOTH, step=2.05, epochs=200),
    "other_objective": lambda: cc.descend(SMOOTH.replace(C=0.1), "nesterov", epochs=300),
}


@pytest.mark.parametrize("reading", RUNS)
def test_a_run_is_read(reading):
    trace = RUNS[reading]()
    found = cc.verify_run(SMOOTH, [(theta[:-1], theta[-1]) for theta in trace.iterates])
    assert found.reading == reading
    last = SMOOTH.objective(trace.w, trace.b) / found.solution.objective - 1
    assert found.suboptimality[-1] == pytest.approx(last, rel=1e-11, abs=1e-11)
    assert reading != "other_objective" or "C ≈ 0.1" in found.message


def test_the_rate_is_measured():
    optimum = cc.solve(SMOOTH)
    theta, t = np.append(optimum.w, optimum.b), np.arange(200).clip(1)[:, None]
    assert "factor of 0.9409" in cc.verify_run(SMOOTH, theta + 0.01 * 0.97**t, solution=optimum).message
    assert "1/t^1. " in str(cc.verify_run(SMOOTH, theta + 0.001 / np.sqrt(t), solution=optimum))
    assert cc.verify_run(SMOOTH, np.vstack([theta + t, np.full((1, 14), np.nan)])).reading == "diverging"


def test_a_gradient_check_names_the_wrong_coordinate():
    problem = cc.SoftMarginSVM(*blobs(50, 4), 2.0)

    def broken(scale, w_error=0.0, b_sign=1):
        def gradient(w, b):
            on_w, on_b = problem.gradient(w, b)
            return scale * (on_w + w_error * w), scale * b_sign * on_b

        return cc.check_gradient(problem, gradient)

    assert broken(1).ok and broken(1).factor == 1
    assert broken(0.01).ok and broken(0.01).factor == pytest.approx(0.01)
    assert broken(0.01, b_sign=-1).wrong == ("b",)
    assert broken(1, w_error=np.array([0, 0, 0.1, 0])).wrong == ("x2",)
    assert not broken(-1).ok and "sign" in str(broken(-1))
