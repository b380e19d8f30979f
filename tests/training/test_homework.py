"""`check_gradient` on functions that take the rows, and the optimisers of `verify_steps`."""

import pickle
from functools import partial

import numpy as np
import pytest
from scripts import HALF, LOGISTIC, SOFTMAX, SVM, X, Y, line_of, load

import convexclf as cc

FUNCTIONS = """
import numpy as np

def softmax_loss(W, X, y, reg):
    p = np.exp(X @ W) / np.exp(X @ W).sum(axis=1, keepdims=True)
    loss = -np.log(p[range(len(y)), y]).mean() + reg / 2 * np.sum(W * W)
    p[range(len(y)), y] -= 1
    dW = X.T @ p / len(y) + reg * W
    return loss, dW

def propagate(w, b, X, Y, lambd):
    A = 1 / (1 + np.exp(-(w.T @ X + b)))
    return {"dw": X @ (A - Y).T / X.shape[1] + lambd * w, "db": np.mean(A - Y)}, 0.0

def hinge(theta, rows, signs, strength):
    inside = signs * (rows @ theta) < 1
    return -(signs * inside) @ rows / len(rows) + strength * np.r_[0, theta[1:]]
"""
DECAYED = SOFTMAX.replace(intercept="penalized")


@pytest.mark.parametrize(
    ("name", "problem", "words"),
    [
        ("softmax_loss", DECAYED, "a column for each class"),
        ("propagate", LOGISTIC, "lambd = 0.05"),
        ("hinge", SVM, "±1, a first"),
    ],
)
def test_the_usual_signatures_are_called_as_they_expect(tmp_path, name, problem, words):
    check = cc.check_gradient(problem, getattr(load(tmp_path, FUNCTIONS), name))
    assert check.ok and check.factor == pytest.approx(1) and words in check.called_with and check.line is None


def test_a_wrong_gradient_gets_its_line_and_fix(tmp_path):
    module = load(tmp_path, FUNCTIONS, "y] -= 1", "y] += 1")
    check = pickle.loads(pickle.dumps(cc.check_gradient(DECAYED, module.softmax_loss)))
    assert (check.outcome, check.line) == ("wrong", line_of(module, "+= 1")) and "+    p[range(len(y)), y] -= 1" in str(
        check
    )
    assert check.fixed_source == load(tmp_path, FUNCTIONS).SOURCE and check.to_dict()["line"] == check.line


def test_a_strength_that_the_problem_does_not_spell_is_asked_for(tmp_path):
    propagate, problem = load(tmp_path, FUNCTIONS).propagate, cc.Logistic(X, Y, LOGISTIC.C)
    with pytest.raises(cc.InputError, match="takes lambd"):
        cc.check_gradient(problem, propagate)
    assert cc.check_gradient(problem, partial(propagate, lambd=HALF.value))


@pytest.mark.parametrize("method", ["batch", "momentum", "adam"])
def test_a_built_in_method_is_replayed_by_its_name(method):
    def run(problem):
        return cc.descend(problem, method, epochs=20, step=0.1, batch_size=90).iterates

    assert cc.verify_steps(LOGISTIC, run(LOGISTIC), 0.1, optimizer=method)
    assert cc.verify_run(LOGISTIC, run(LOGISTIC), step=0.1, optimizer=method).steps
    decayed = cc.verify_steps(LOGISTIC, run(LOGISTIC.replace(intercept="penalized")), 0.1, optimizer=method)
    assert (decayed.outcome, decayed.bugs) == ("wrong", ("b_decayed",))


def rounded(values, bits):
    return (np.asarray(values, "f4").view("u4") + 2 ** (bits - 1) >> bits << bits).view("f4")


@pytest.mark.parametrize(("precision", "bits"), [("tf32", 13), ("bfloat16", 16)])
def test_a_declared_precision_is_allowed_for(precision, bits):
    def checked(strength, **options):
        A, run = rounded(np.c_[X, np.ones(90)], bits), [np.full(4, 2, "f4")]
        for _ in range(20):
            errors = rounded(1 / (1 + np.exp(-A @ rounded(run[-1], bits))) - Y, bits)
            run.append((run[-1] - 0.5 * (errors @ A / 90 + strength * run[-1] * [1, 1, 1, 0])).astype("f4"))
        return cc.verify_steps(LOGISTIC, run, 0.5, **options).outcome

    assert (checked(0.05), checked(0.05, precision=precision)) == ("undecided", "right")
    assert checked(0.1, precision=precision) == "wrong"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"optimizer": "svrg"}, "optimizer"),
        ({"optimizer": "adam", "momentum": 0.9}, "either"),
        ({"precision": 8}, "precision"),
    ],
)
def test_a_bad_declaration_is_named(options, words):
    with pytest.raises(cc.InputError, match=words):
        cc.verify_steps(LOGISTIC, np.eye(4), 0.1, **options)


def test_a_failed_assertion_shows_the_gist_on_one_line():
    verdict = cc.verify(LOGISTIC, np.zeros(3), 0)
    assert (
        repr(verdict).startswith("NOT optimal: the objective is 0.693147 and the optimum") and len(repr(verdict)) < 120
    )
    assert "predictions changed" in str(verdict)
