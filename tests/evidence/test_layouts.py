"""Weights, runs and steps fail only if they fail in every layout that their shape and names allow."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import FIXTURES, blobs, clusters

import convexclf as cc

ROWS, CODES = clusters(90, 3, 3)
FEATURES, CLASSES = ["depth", "salt", "flow"], np.array(["carp", "eel", "pike"])
SQUARE = cc.solve(cc.Softmax(ROWS, CLASSES[CODES], 1.0))
NAMED = cc.solve(cc.Softmax(pd.DataFrame(ROWS, columns=FEATURES), CLASSES[CODES], 1.0))
BINARY = cc.Logistic(*blobs(100, 3, share=0.2), 1.0)
SAMPLES = FIXTURES / "weights"


def test_a_square_w_passes_either_way_and_the_verdict_says_which():
    assert cc.verify(SQUARE.problem, SQUARE.w, SQUARE.b).layout is None
    verdict = cc.verify(SQUARE.problem, SQUARE.w.T, SQUARE.b, tol=1e-9)
    assert verdict and "transposed" in verdict.layout and verdict.layout in str(verdict) and verdict.distance < 1e-9
    wrong = cc.verify(SQUARE.problem, 2 * SQUARE.w.T, SQUARE.b)
    assert (wrong.outcome, wrong.layout) == ("not optimal", None)


@pytest.mark.parametrize(
    "named",
    [
        lambda w: {"dense.kernel": w.T, "dense.bias": SQUARE.b},
        lambda w: pd.DataFrame(np.column_stack([w, SQUARE.b]), CLASSES, [*FEATURES, "b"]).iloc[[2, 0, 1], ::-1].T,
    ],
)
def test_names_settle_the_layout_for_better_and_for_worse(named):
    verdict = cc.verify(NAMED.problem, named(NAMED.w), tol=1e-9)
    assert verdict and verdict.layout is None
    assert not cc.verify(NAMED.problem, named(NAMED.w.T))


def test_the_classes_names_alone_show_which_way_a_table_lies():
    order = [2, 0, 1]
    w, b = pd.DataFrame(SQUARE.w.T[:, order], columns=CLASSES[order]), pd.Series(SQUARE.b[order], CLASSES[order])
    assert cc.verify(SQUARE.problem, w, b, tol=1e-9)


def test_a_file_is_read_by_its_names(tmp_path):
    two = cc.solve(cc.Softmax(pd.DataFrame(ROWS[:, :2], columns=FEATURES[:2]), CLASSES[CODES], 1.0))
    by_feature = pd.DataFrame(np.vstack([two.w.T, two.b]), [*FEATURES[:2], "const"], CLASSES)
    by_feature.iloc[::-1, [1, 2, 0]].assign(note="checked").to_csv(tmp_path / "square.csv")
    assert cc.verify(two.problem, tmp_path / "square.csv", tol=1e-9)
    (tmp_path / "keras.json").write_text(json.dumps({"kernel": NAMED.w.T.tolist(), "bias": NAMED.b.tolist()}))
    assert cc.verify(NAMED.problem, tmp_path / "keras.json", tol=1e-9).layout is None


def test_classes_that_are_listed_in_another_order_are_no_failure(tmp_path):
    np.savez(tmp_path / "w.npz", coef_=SQUARE.w[::-1], intercept_=SQUARE.b[::-1], classes_=CLASSES[::-1])
    with pytest.raises(cc.InputError, match="classes are in the order pike, eel, carp"):
        cc.verify(SQUARE.problem, tmp_path / "w.npz")


@pytest.mark.parametrize(
    ("data", "weights", "options", "code", "words"),
    [
        ("class-order-a.csv", "class-order-a.weights.csv", "--model softmax -C 1", 0, " ok "),
        ("square-weights-a.csv", "square-weights-a.weights.txt", "--model softmax -C 1", 0, "column per class"),
        ("run-b-first-a.csv", "run-b-first-a.run.csv", "--model logistic", 0, "first number is b"),
        ("coef-and-errors-a.csv", "coef-and-errors-a.weights.csv", "--model logistic", 0, " ok "),
    ],
)
def test_optimal_weights_in_a_file_never_fail(cli, data, weights, options, code, words):
    exit_code, out, _ = cli("verify", SAMPLES / data, SAMPLES / weights, *options.split())
    assert exit_code == code and words in out and "FAIL" not in out


LAYOUTS = {
    "b first": (BINARY, lambda theta: np.roll(theta, 1), "b comes before w"),
    "pairs with b first": (BINARY, lambda theta: (theta[-1], theta[:-1]), None),
    "columns": (SQUARE.problem, lambda theta: (theta[:, :-1].T, theta[:, -1]), "column per class"),
    "columns under b": (SQUARE.problem, lambda theta: np.roll(theta, 1, axis=1).T, "b comes before w"),
    "one line": (
        SQUARE.problem,
        lambda theta: np.append(theta[:, :-1], theta[:, -1]),
        "all of w comes before all of b",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_run_and_its_steps_are_read_alike(name):
    problem, kept, words = LAYOUTS[name]
    iterates = cc.descend(problem, epochs=400, step=0.02).iterates
    run = list(map(kept, iterates))
    for count in (12, 401):
        usual, reading = cc.verify_run(problem, iterates[:count]), cc.verify_run(problem, run[:count])
        assert reading.reading == usual.reading and reading.suboptimality == pytest.approx(usual.suboptimality)
    steps = cc.verify_steps(problem, run[:21], 0.02)
    assert steps and steps.layout == reading.layout and (steps.layout is words or words in str(steps))


def test_a_bug_is_named_in_the_loops_own_layout():
    run = np.roll(cc.descend(BINARY.replace(C=2.0), epochs=20, step=0.005).iterates, 1, axis=1)
    check = cc.verify_steps(BINARY, run, 0.01)
    assert (check.outcome, check.bugs) == ("wrong", ("factor_of_2",)) and "b comes before w" in check.layout


def test_the_part_that_names_no_class_may_follow_the_other():
    order = [2, 0, 1]
    w, b = NAMED.w[order], NAMED.b[order]
    named_w = pd.DataFrame(w, CLASSES[order], FEATURES)
    for pair in ((named_w, b), (named_w, NAMED.b), (w, pd.Series(b, CLASSES[order]))):
        assert cc.verify(NAMED.problem, *pair, tol=1e-9)


def test_one_feature_may_come_after_b():
    problem = cc.Logistic(*blobs(60, 1, share=0.2), 1.0)
    assert cc.verify_run(problem, [(b, w) for w, b in cc.descend(problem, epochs=300).iterates])


def test_a_gradient_in_one_array_may_be_packed_in_any_order_but_a_table_may_not():
    problem = SQUARE.problem
    assert cc.check_gradient(problem, lambda w, b: np.append(*problem.gradient(w, b)))
    assert not cc.check_gradient(problem, lambda w, b: (problem.gradient(w, b)[0].T, problem.gradient(w, b)[1]))


@pytest.mark.parametrize("empty", [{}, pd.Series([], dtype=float), pd.DataFrame()])
def test_no_weights_are_bad_input(empty):
    with pytest.raises(cc.InputError, match="shape"):
        cc.verify(BINARY, empty)
