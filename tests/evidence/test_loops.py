"""A loop is passed only for what its updates showed, and accused only of what replays them all."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, cancer
from scipy.special import expit

import convexclf as cc

X, Y = cancer()
SIGNS = 2.0 * Y - 1
N, D = X.shape
A = np.column_stack([X, np.ones(N)])
IS_W = np.arange(D + 1) < D
SVM = cc.SoftMarginSVM(X, Y, cc.Convention("lambda", 0.01))
LOGISTIC = cc.Logistic(X, Y, cc.Convention("lambda", 0.01))


def run_of(update, count=20, start=0.0):
    run = [np.full(D + 1, start)]
    for t in range(count):
        run.append(update(run[-1], t))
    return np.array(run)


def hinge_gradient(theta, has_test=True):
    return 0.02 * IS_W * theta - (SIGNS * ((SIGNS * (A @ theta) < 1) | (not has_test))) @ A / N


def logistic_gradient(theta, on_penalty=0.02, A=A):
    return on_penalty * IS_W * theta + (expit(A @ theta) - Y) @ A / N


@pytest.mark.parametrize(("has_test", "outcome"), [(True, "right"), (False, "wrong")])
def test_the_hinges_test_counts_only_once_it_was_used(has_test, outcome):
    early = cc.verify_steps(SVM, run_of(lambda theta, t: theta - 5e-4 * hinge_gradient(theta, has_test)), 5e-4)
    assert (early.outcome, early.first_bad, bool(early)) == ("undecided", None, False) and "hinge's test" in str(early)
    later = cc.verify_steps(SVM, run_of(lambda theta, t: theta - 5e-4 * hinge_gradient(theta, has_test), 150), 5e-4)
    assert later.outcome == outcome and later.bugs == (() if has_test else ("no_hinge_test",))


def test_a_penalty_that_float32_hides_is_undecided():
    rows, labels = cancer(raw=True)
    design = np.column_stack([rows, np.ones(N)]).astype("f4")
    run = run_of(lambda theta, t: theta.astype("f4") - (1e-6 * logistic_gradient(theta, 0, design)).astype("f4"))
    check = cc.verify_steps(cc.Logistic(design[:, :-1], labels, cc.Convention("lambda_half", 1e-3)), run, 1e-6)
    assert (check.outcome, check.is_penalty_checked) == ("undecided", False)


def test_bounds_that_were_never_reached_are_undecided():
    run = run_of(lambda theta, t: theta - 0.1 * logistic_gradient(theta))
    assert cc.verify_steps(LOGISTIC, run, 0.1)
    assert "reached its bound" in cc.verify_steps(LOGISTIC.replace(constraints=["w <= 50"]), run, 0.1).cause


def test_a_run_that_never_moves_b_shows_nothing_of_it():
    rows, labels = blobs(40, 3)
    symmetric = cc.Logistic(np.vstack([rows, -rows]), np.append(labels, 1 - labels), 1.0)
    check = cc.verify_steps(symmetric, cc.descend(symmetric, epochs=10, step=0.01), 0.01)
    assert check.outcome == "undecided" and "gradient in b" in check.cause


def clipped(gradient, length=0.3):
    return gradient * min(1, length / np.linalg.norm(gradient))


def in_tf32(values):
    return (values.astype("f4").view("u4") + 0x1000 & 0xFFFFE000).view("f4")


def adam():
    moments = np.zeros((2, D + 1))

    def update(theta, t):
        gradient = logistic_gradient(theta)
        moments[:] = [[0.9], [0.999]] * moments + [0.1 * gradient, 0.001 * gradient**2]
        return theta - 0.1 * moments[0] / (1 - 0.9 ** (t + 1)) / (np.sqrt(moments[1] / (1 - 0.999 ** (t + 1))) + 1e-8)

    return update


CORRECT = {
    "adam": (LOGISTIC, adam()),
    "clipped": (LOGISTIC, lambda theta, t: theta - 0.1 * clipped(logistic_gradient(theta))),
    "a constant gradient, clipped before its decay": (
        SVM,
        lambda theta, t: (
            theta - 0.1 * (clipped(hinge_gradient(theta) - 0.02 * IS_W * theta, 0.01) + 0.02 * IS_W * theta)
        ),
    ),
    "tf32": (LOGISTIC, lambda theta, t: (theta - 0.1 * logistic_gradient(in_tf32(theta), A=in_tf32(A))).astype("f4")),
    "another step": (LOGISTIC, lambda theta, t: theta - 0.3 * logistic_gradient(theta)),
    "a step of its own for b": (LOGISTIC, lambda theta, t: theta - np.where(IS_W, 0.1, 0.5) * logistic_gradient(theta)),
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_loop_under_another_optimiser_is_not_accused(name):
    problem, update = CORRECT[name]
    assert cc.verify_steps(problem, run_of(update), 0.1).outcome == "undecided"


@pytest.mark.parametrize("count", [30, N])
def test_an_svm_that_scores_minus_b_is_told_nothing_that_breaks_it(count):
    flipped = A * np.where(IS_W, 1, -1)

    def update(theta, row):
        is_inside = SIGNS[row] * flipped[row] @ theta < 1
        return theta - 1e-3 * (0.02 * IS_W * theta - is_inside * SIGNS[row] * flipped[row])

    run, batches = run_of(update, count), [[row] for row in range(count)]
    check = cc.verify_steps(SVM, run, 1e-3, batches)
    assert check.outcome == "undecided" and "w·x − b" in check.cause
    assert cc.verify_steps(SVM, run * np.where(IS_W, 1, -1), 1e-3, batches).first_bad is None


def test_a_cause_that_stops_explaining_the_run_is_not_named():
    run = run_of(lambda theta, t: theta - 0.01 * logistic_gradient(theta, 0.01 if t != 150 else 0.5), 200, start=0.1)
    check = cc.verify_steps(LOGISTIC, run, 0.01)
    assert (check.outcome, check.bugs, check.first_bad) == ("undecided", (), 1)


def test_weights_that_stay_put_are_wrong():
    assert cc.verify_steps(LOGISTIC, np.zeros((5, D + 1)), 0.1).outcome == "wrong"


@pytest.mark.parametrize(("on_penalty", "words"), [(-1 / N, "wrong sign"), (0, "no penalty")])
def test_a_run_with_another_penalty_is_not_told_to_go_on(on_penalty, words):
    problem = cc.Logistic(X, Y, cc.Convention("lambda_half", 1 / N))
    run = run_of(lambda theta, t: theta - 0.01 * logistic_gradient(theta, on_penalty), 5000, start=0.5)[::50]
    reading = cc.verify_run(problem, run)
    assert (reading.reading, reading.cure) == ("other_objective", "fix_gradient") and words in reading.message


@pytest.mark.parametrize("method", ["batch", "momentum", "nesterov", "adam", "sgd", "svrg", "newton"])
@pytest.mark.parametrize("epochs", [8, 40])
def test_no_correct_method_is_said_to_have_another_penalty(method, epochs):
    assert cc.verify_run(LOGISTIC, cc.descend(LOGISTIC, method, epochs=epochs)).reading != "other_objective"


def test_weights_that_are_stationary_for_no_penalty_are_not_told_to_run_longer(cli):
    rows, labels = blobs(200, 6)
    pd.DataFrame(rows).add_prefix("x").assign(y=labels).to_csv("data.csv", index=False)
    mle = cc.solve(cc.Logistic(rows, labels))
    Path("w.json").write_text(json.dumps({"w": mle.w.tolist(), "b": mle.b}))
    code, out, _ = cli("verify", "data.csv", "w.json", "--model", "logistic", "-C", 0.5)
    assert code == 1 and "longer" not in out and "has its penalty" in out


def test_the_command_neither_passes_nor_fails_an_undecided_replay(cli):
    rows, labels = blobs(100, 3)
    pd.DataFrame(rows).add_prefix("x").assign(y=labels).to_csv("data.csv", index=False)
    np.save("run.npy", cc.descend(cc.Logistic(rows, labels, 1.0), "nesterov", epochs=60).iterates)
    code, out, _ = cli("verify", "data.csv", "run.npy", "--model", "logistic", "-C", 1, "--step", 0.01)
    assert code == 4 and "undecided" in out


@pytest.mark.parametrize("lost", [np.inf, np.nan])
def test_a_loss_that_was_lost_at_the_start_is_no_divergence(lost):
    losses = cc.descend(LOGISTIC, "nesterov", epochs=200).your_objective
    assert (
        cc.verify_losses(LOGISTIC, [lost, *losses])
        and cc.verify_losses(LOGISTIC, [lost, *losses[:12]]).reading == "converging"
    )
    assert "loss 202 is" in cc.verify_losses(LOGISTIC, [lost, *losses, lost]).message


def test_a_gradient_is_checked_in_the_units_of_the_convention():
    check = cc.check_gradient(LOGISTIC, lambda w, b: logistic_gradient(np.append(w, b)))
    assert check.ok and check.factor == 1 and str(check) == "the gradient is right"
    assert cc.check_gradient(LOGISTIC, lambda w, b: N * logistic_gradient(np.append(w, b))).factor == pytest.approx(N)


def test_projected_adam_is_not_accused_in_a_layout_that_nothing_bears_out():
    update = adam()
    run = run_of(lambda theta, t: np.where(IS_W, np.maximum(update(theta, t), 0), theta - 0.1))
    assert cc.verify_steps(LOGISTIC.replace(constraints=["w >= 0"]), run, 0.1).outcome == "undecided"


def test_each_side_of_a_box_and_of_an_l1_term_must_be_seen():
    run = run_of(lambda theta, t: (theta - 0.1 * logistic_gradient(theta)).clip(np.where(IS_W, -0.05, -np.inf)))
    assert cc.verify_steps(LOGISTIC.replace(constraints=["w >= -0.05"]), run, 0.1)
    assert "on one side" in cc.verify_steps(LOGISTIC.replace(constraints=["w >= -0.05", "w <= 9"]), run, 0.1).cause
    unsigned = run_of(lambda theta, t: theta - 0.01 * (logistic_gradient(theta, 0) + 0.01 * IS_W), start=1.0)
    assert "both signs" in cc.verify_steps(LOGISTIC.replace(penalty="l1"), unsigned, 0.01).cause


@pytest.mark.parametrize(
    ("batches", "words"),
    [([[0, 1, 19, 20]] * 50, "the same rows"), ([[row] for row in range(15)], "all have one class")],
)
def test_batches_must_show_the_rows(batches, words):
    def update(theta, t):
        rows = batches[t]
        return theta - 0.1 * (0.02 * IS_W * theta + (expit(A[rows] @ theta) - Y[rows]) @ A[rows] / len(rows))

    assert words in cc.verify_steps(LOGISTIC, run_of(update, len(batches)), 0.1, batches).cause


def test_the_decay_may_follow_the_step():
    run = run_of(lambda theta, t: (theta - 0.5 * logistic_gradient(theta, 0)) * (1 - 0.5 * 0.02 * IS_W))
    assert cc.verify_steps(LOGISTIC, run, 0.5)


def test_a_rule_that_allows_any_update_accuses_nobody():
    assert cc.verify_steps(SVM, [np.zeros(D + 1), np.full(D + 1, 1e-3)], 0.1).outcome == "undecided"
