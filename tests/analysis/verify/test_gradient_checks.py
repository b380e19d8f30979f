"""`check_gradient` tells a wrong penalty from rounding, at any C."""

import numpy as np
import pytest
from samples import blobs, cancer, iris
from scipy import special

import convexclf as cc

SMOOTH = cc.Logistic(*cancer(), 1.0)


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
    is_hidden = name == "squared hinge" and precision is np.float32 and C > 1
    assert cc.check_gradient(problem, gradient_in(precision, problem)).outcome == (
        "undecided" if is_hidden else "right"
    )


@pytest.mark.parametrize("C", [1, 1e4, 1e7])
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_wrong_penalty_fails_at_any_C(precision, name, C):
    problem = KINDS[name](C)
    on_b = cc.check_gradient(problem, gradient_in(precision, problem, on_b=1))
    if name == "squared hinge" and precision is np.float32 and C > 1:
        # Its slope is unbounded, so in single precision the penalty is below the rounding at every point.
        assert on_b.outcome == "wrong" or (not on_b and "hides the penalty" in str(on_b))
        return
    assert cc.check_gradient(problem, gradient_in(precision, problem)).is_penalty_checked
    assert not on_b and {name.split()[0] for name in on_b.wrong} == {"b"}
    assert not cc.check_gradient(problem, gradient_in(precision, problem, on_w=2))


def test_a_gradient_that_refuses_large_weights_is_still_checked():
    def gradient(w, b):
        if np.abs(w).max() > 100:
            raise ValueError("math domain error")
        return SMOOTH.gradient(w, b)

    assert cc.check_gradient(SMOOTH, gradient).is_penalty_checked and cc.check_gradient(SMOOTH, gradient)
