"""`verify` and its kin judge the weights that they were given, and none of them passes what it has not checked."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import BOOK, blobs, cancer, iris, overlapping_iris, separable_iris
from scipy import special
from sklearn.linear_model import SGDClassifier

import convexclf as cc
from convexclf.cli import commands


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


def gradient_in(precision, problem, on_w=1.0, on_b=0.0):
    """A user's gradient, with the penalty's weight on w and on b."""
    X, C = problem.X.astype(precision), precision(problem.C)

    def gradient(w, b):
        w, b = np.asarray(w, precision), np.asarray(b, precision)
        if problem.is_binary:
            y = problem.signs.astype(precision)
            m = y * (X @ w + b)
            slopes = {"hinge": m < 1, "squared_hinge": 2 * np.maximum(1 - m, 0), "logistic": 1 - special.expit(m)}
            by_row = -C * y * slopes[problem.loss]
        else:
            by_row = C * (special.softmax(X @ w.T + b, axis=1) - np.eye(3, dtype=precision)[problem.data.codes])
        return precision(on_w) * w + by_row.T @ X, precision(on_b) * b + by_row.sum(axis=0)

    return gradient


KINDS = {
    "hinge": lambda C: cc.SoftMarginSVM(*cancer(), C),
    "squared hinge": lambda C: cc.SoftMarginSVM(*cancer(), C, loss="squared_hinge"),
    "logistic": lambda C: cc.Logistic(*cancer(), C),
    "raw logistic": lambda C: cc.Logistic(*cancer(raw=True), C),
    "many rows": lambda C: cc.SoftMarginSVM(*blobs(20_000, 3), C),
    "softmax": lambda C: cc.Softmax(*iris(), C),
}


@pytest.mark.parametrize("C", [1e-6, 1e-2, 1, 1e4, 1e8])
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_right_gradient_passes_at_any_C(precision, name, C):
    problem = KINDS[name](C)
    assert cc.check_gradient(problem, gradient_in(precision, problem))


@pytest.mark.parametrize("C", [1, 1e4, 1e7])
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_wrong_penalty_fails_at_any_C(precision, name, C):
    problem = KINDS[name](C)
    on_b = cc.check_gradient(problem, gradient_in(precision, problem, on_b=1))
    if name == "squared hinge" and precision is np.float32 and C > 1:
        # Its slope is unbounded, so in single precision the penalty is below the rounding at every point.
        assert not on_b or (not on_b.is_penalty_checked and "hides the penalty" in str(on_b))
        return
    assert cc.check_gradient(problem, gradient_in(precision, problem)).is_penalty_checked
    assert not on_b and {name.split()[0] for name in on_b.wrong} == {"b"}
    assert not cc.check_gradient(problem, gradient_in(precision, problem, on_w=2))


def test_diagnose_does_not_turn_a_failure_into_a_finding():
    optimum = cc.solve(SMOOTH)
    found = cc.diagnose(*cancer(), optimum.w, optimum.b, time_limit=1e-9)
    assert found.loss is None and np.isnan(found.distance) and "time limit" in found.failure
    assert str(found).startswith("unknown") and str(cc.diagnose(*cancer(), 0 * optimum.w)).startswith("unknown")
    assert cc.diagnose(*cancer(), optimum.w, optimum.b, time_limit=1e3).loss == "logistic"


@pytest.fixture
def book(cli):
    pd.DataFrame(BOOK[0], columns=["u", "v"]).assign(y=BOOK[1]).to_csv("book.csv", index=False)
    Path("right.json").write_text(json.dumps({"w": [0, 2], "b": -3}))
    return ["book.csv", "--model", "hard-margin"]


def test_a_folder_is_graded_at_every_depth(cli, book):
    Path("class/anna/week 1").mkdir(parents=True)
    Path("class/.git").mkdir()
    Path("class/.git/HEAD").write_text("not weights")
    Path("right.json").rename("class/right.json")
    Path("class/anna/week 1/w.json").write_text(json.dumps({"w": [1, 1], "b": 0}))
    code, out, _ = cli("verify", *book, "--json", "--", "class")
    assert code == 1
    assert {Path(row["file"]).name: row["ok"] for row in json.loads(out)["results"]} == {
        "w.json": False,
        "right.json": True,
    }


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("."), lambda path: path.symlink_to("gone")])
def test_what_cannot_be_graded_in_a_folder_is_not_skipped(cli, book, make):
    Path("class").mkdir()
    Path("right.json").rename("class/right.json")
    make(Path("class/other"))
    code, out, _ = cli("verify", *book, "--", "class")
    assert code == 2 and "unreadable" in out and " ok " in out


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no device that is always full")
@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
def test_a_full_disk_is_no_verdict(book, streams):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "convexclf", "verify", *book, "--", "right.json"]
        done = subprocess.run(command, **{"stderr": subprocess.PIPE} | dict.fromkeys(streams, full), text=True)
    assert done.returncode == 2 and (done.stderr is None or "cannot write the result" in done.stderr)


@pytest.mark.parametrize("fault", [ZeroDivisionError, MemoryError])
def test_a_crash_is_no_verdict(cli, book, monkeypatch, fault):
    def crash(*arguments):
        raise fault

    monkeypatch.setattr(commands, "run", crash)
    assert cli("verify", *book, "--", "right.json")[0] == 5


def test_the_command_does_not_call_undecided_weights_wrong(cli, book):
    code, out, _ = cli("verify", *book, "--tol", "1e-17", "--", "right.json")
    assert code == 4 and "undecided" in out


def test_a_model_that_was_standardised_on_other_rows_is_not_judged_on_these(cli, book):
    assert cli("solve", *book, "--standardize", "--out", "model.json")[0] == 0
    assert cli("verify", *book, "--standardize", "--", "model.json")[0] == 0
    pd.read_csv("book.csv").eval("v = 2 * v").to_csv("book.csv", index=False)
    code, out, _ = cli("verify", *book, "--standardize", "--", "model.json")
    assert code == 2 and "other means and scales" in out


@pytest.fixture
def weighted(cli):
    X, y = overlapping_iris()
    X, weights = X - X.mean(axis=0), 1 + np.arange(100) % 4
    pd.DataFrame(X, columns=list("pqrs")).assign(weight=weights, y=y).to_csv("iris.csv", index=False)

    def solve(*options):
        code, out, err = cli("solve", "iris.csv", "--weight", "weight", "--model", "logistic", "--json", *options)
        assert code == 0, err
        return json.loads(out)

    return X, 2 * y - 3, weights, solve


@pytest.mark.parametrize(
    ("name", "divisor"),
    [("lambda", 250), ("lambda_half", 250), ("alpha", 100), ("lambda_sum", 1), ("lambda_half_sum", 1)],
)
def test_under_l1_every_lambda_multiplies_the_norm(weighted, name, divisor):
    X, y, weights, solve = weighted
    found = solve("-C", 0.02, "--convention", name, "--penalty", "l1")
    w = np.array(found["w"])
    slope = (weights * y * special.expit(-y * (X @ w + found["b"]))) @ X / divisor
    assert w.any() and slope[w != 0] == pytest.approx(0.02 * np.sign(w[w != 0]))
    assert found["problem"]["C"] == cc.equivalent_C(name, 0.02, divisor, penalty="l1") == 50 / divisor


def test_alpha_divides_by_the_rows_as_sgdclassifier_does(weighted):
    X, y, weights, solve = weighted
    model = SGDClassifier("log_loss", alpha=0.1, tol=None, max_iter=3000, random_state=0).fit(
        X, y, sample_weight=weights
    )
    assert solve("-C", 0.1, "--convention", "alpha")["w"] == pytest.approx(model.coef_[0], rel=5e-3)


def test_weight_decay_decays_b_unless_told_otherwise(weighted):
    X, y, weights, solve = weighted
    found = solve("-C", 0.1, "--convention", "weight_decay")
    pull = weights * y * special.expit(-y * (X @ found["w"] + found["b"])) / weights.sum()
    assert [*pull @ X, pull.sum()] == pytest.approx(0.1 * np.append(found["w"], found["b"]))
    assert solve("-C", 0.1, "--convention", "weight_decay", "--intercept", "free")["problem"]["intercept"] == "free"


def test_a_gradient_that_refuses_large_weights_is_still_checked():
    def gradient(w, b):
        if np.abs(w).max() > 100:
            raise ValueError("math domain error")
        return SMOOTH.gradient(w, b)

    assert cc.check_gradient(SMOOTH, gradient).is_penalty_checked and cc.check_gradient(SMOOTH, gradient)
