"""`verify` and its kin judge the weights that they were given, and none of them passes what it has not checked."""

from dataclasses import replace

import numpy as np
import pytest
from samples import cancer, iris, overlapping_iris, separable_iris

import convexclf as cc


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_a_shift_of_penalised_softmax_weights_is_judged_as_it_is(intercept):
    problem = cc.Softmax(*iris(), 1.0, intercept=intercept)
    optimum = cc.solve(problem)
    verdict = cc.verify(problem, optimum.w + 10, optimum.b)
    assert not verdict.ok and verdict.objective == pytest.approx(optimum.objective + 600) and verdict.distance > 1
    assert not cc.verify_run(problem, [(optimum.w + 10, optimum.b)] * 10)
    if intercept != "none":
        assert cc.verify(problem, optimum.w, optimum.b + 10).ok == (intercept == "free")


def test_a_shift_of_unpenalised_softmax_weights_changes_nothing():
    optimum = cc.solve(problem := cc.Softmax(iris()[0][:, :1], iris()[1]))
    verdict = cc.verify(problem, optimum.w + 10, optimum.b - 3)
    assert verdict.ok and verdict.distance < 1e-12


def nearly_equal_columns():
    random = np.random.default_rng(0)
    x, z = random.standard_normal((2, 200))
    return np.column_stack([x, x + 1e-4 * z]), 1.5 * x + z + random.logistic(size=200) > 0


def test_large_weights_cannot_hide_a_broken_constraint():
    free = cc.solve(cc.Logistic(*nearly_equal_columns()))
    problem = cc.Logistic(*nearly_equal_columns(), constraints=["x0 + x1 <= 0"])
    verdict = cc.verify(problem, free.w, free.b)
    assert verdict.outcome == "not optimal" and verdict.broken_constraints == ("x0 + x1 <= 0",)
    assert verdict.suboptimality == pytest.approx(free.objective / verdict.optimum - 1) and verdict.suboptimality < -0.1
    assert cc.verify_run(problem, [(free.w, free.b)] * 10).reading == "other_objective"

    # The same weights, with b spoilt until the objective happens to be the constrained optimum's.
    shifts = np.linspace(0, 3, 30_001)
    shift = shifts[np.argmax([problem.objective(free.w, free.b + shift) > verdict.optimum for shift in shifts])]
    disguised = cc.verify(problem, free.w, free.b + shift)
    assert abs(disguised.suboptimality) < 1e-3 and not disguised.ok and disguised.broken_constraints


@pytest.mark.parametrize("kind", [cc.Logistic, cc.SoftMarginSVM])
def test_an_objective_below_the_bound_never_passes(kind):
    bounded = cc.solve(kind(*overlapping_iris(), 1.0, constraints=["x2 <= 1"]))
    beyond = cc.solve(kind(*overlapping_iris(), 1.0, constraints=["x2 <= 1.0005"]))
    verdict = cc.verify(bounded.problem, beyond.w, beyond.b)
    assert -1e-3 < verdict.suboptimality < 0 and not verdict and verdict.broken_constraints == ("x2 <= 1",)


def test_feasible_weights_still_pass_in_single_precision():
    optimum = cc.solve(cc.Logistic(*overlapping_iris(), 1.0, constraints=["x2 <= 1.1", "x0 + 3*x3 = 0.7"]))
    assert cc.verify(optimum.problem, optimum.w.astype(np.float32), np.float32(optimum.b)).ok


def test_weights_that_beat_the_bound_are_an_alarm():
    optimum = cc.solve(problem := cc.Logistic(*overlapping_iris(), 1.0))
    forged = replace(optimum, objective=optimum.objective * (1 + 1e-8))
    verdict = cc.verify(problem, optimum.w, optimum.b, solution=forged)
    assert (verdict.ok, verdict.outcome) == (False, "alarm") and verdict.suboptimality < 0 and "ALARM" in str(verdict)
    assert cc.verify_run(problem, [(optimum.w, optimum.b)] * 10, solution=forged).reading == "alarm"
    assert "ALARM: newton" in str(cc.compare(problem, "newton", epochs=30, solution=forged))


def test_rounding_cannot_carry_weights_to_a_pass():
    """In floats 1e17·(x − x) is zero on every row. These columns differ in their last bit, so truly it is not."""
    X, y = overlapping_iris()
    X = np.column_stack([X[:, 3], 3 * X[:, 3]])
    optimum = cc.solve(problem := cc.Logistic(X, y))
    verdict = cc.verify(problem, optimum.w + 2.0**50 * np.array([3, -1]), optimum.b)
    assert not verdict.ok


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_optimum_passes_where_C_magnifies_every_rounding(loss):
    optimum = cc.solve(cc.SoftMarginSVM(separable_iris()[0] * 1e3, separable_iris()[1], 1e10, loss=loss))
    assert cc.verify(optimum.problem, optimum.w, optimum.b, tol=1e-8, solution=optimum).ok


def test_a_tolerance_finer_than_the_gap_is_undecided():
    optimum = cc.solve(problem := cc.Logistic(*overlapping_iris(), 1.0))
    assert cc.verify(problem, optimum.w, optimum.b, tol=1e-16).outcome == "undecided"
    assert cc.verify(problem, 1.01 * optimum.w, optimum.b, tol=1e-16).outcome == "not optimal"
    assert cc.verify(problem, [1e200] * 4, 0).outcome == "not optimal"


SMOOTH = cc.Logistic(*cancer(), 1.0)


def test_only_a_converged_run_is_true():
    converged = cc.descend(SMOOTH, "newton", epochs=30)
    assert cc.verify_run(SMOOTH, converged) and cc.verify_run(SMOOTH, converged).to_dict()["ok"] is True
    for step, epochs in ((2.05, 100), (1e-4, 100), (1e-9, 20)):
        reading = cc.verify_run(SMOOTH, cc.descend(SMOOTH, step=step, epochs=epochs))
        assert not reading and not reading.ok
    assert not cc.verify_run(SMOOTH, [*converged.iterates, 1.5 * converged.iterates[-1]])


def test_a_hard_margin_run_of_the_wrong_length_has_not_converged():
    optimum = cc.solve(problem := cc.HardMarginSVM(*separable_iris()))
    assert cc.verify_run(problem, [(optimum.w, optimum.b)] * 10)
    for factor in (0.5, 2):
        reading = cc.verify_run(problem, [(factor * optimum.w, factor * optimum.b)] * 10)
        assert not reading and "length" in reading.message


def test_diagnose_does_not_turn_a_failure_into_a_finding():
    optimum = cc.solve(SMOOTH)
    found = cc.diagnose(*cancer(), optimum.w, optimum.b, time_limit=1e-9)
    assert found.loss is None and np.isnan(found.distance) and "time limit" in found.failure
    assert str(found).startswith("unknown") and str(cc.diagnose(*cancer(), 0 * optimum.w)).startswith("unknown")
    assert cc.diagnose(*cancer(), optimum.w, optimum.b, time_limit=1e3).loss == "logistic"
