"""Classifiers as people write them from scratch. Each takes X and y = ±1, and returns w, b and what it minimised."""

import numpy as np
from scipy.special import expit

EPOCHS = 30_000


def truth(loss, C, intercept="free", sign=1, standardized=False):
    return {"loss": loss, "C": C, "intercept": intercept, "intercept_sign": sign, "standardized": standardized}


def falling(start):
    return start * (1 - np.arange(EPOCHS) / EPOCHS) ** 3


def textbook_svm(X, y, C=0.5):
    w, b = np.zeros(X.shape[1]), 0.0
    for step in falling(2e-3):
        inside = y * (y * (X @ w + b) < 1)
        w, b = w - step * (w - C * inside @ X), b + step * C * inside.sum()
    return w, b, truth("hinge", C)


def minus_b_with_lambda(X, y, lam=0.01):
    w, b = np.zeros(X.shape[1]), 0.0
    for step in falling(0.1):
        inside = y * (y * (X @ w - b) < 1) / len(y)
        w, b = w - step * (2 * lam * w - inside @ X), b - step * inside.sum()
    return w, b, truth("hinge", 1 / (2 * lam * len(y)), sign=-1)


def bias_folded_into_w(X, y, C=20.0):
    A, w = np.column_stack([X, np.ones(len(y))]), np.zeros(X.shape[1] + 1)
    for step in falling(5e-3):
        w -= step * (w - C * (y * (y * (A @ w) < 1)) @ A / len(y))
    return w[:-1], w[-1], truth("hinge", C / len(y), "penalized")


def pegasos_without_bias(X, y, lam=0.05):
    w = np.zeros(X.shape[1])
    for t in range(1, EPOCHS):
        w -= (lam * w - (y * (y * (X @ w) < 1)) @ X / len(y)) / (lam * t)
    return w, 0.0, truth("hinge", 1 / (lam * len(y)), "none", None)


def squared_hinge_with_momentum(X, y, C=0.2):
    w, b, v, u = np.zeros(X.shape[1]), 0.0, 0.0, 0.0
    for _ in range(4000):
        slopes = 2 * C * y * np.maximum(1 - y * (X @ w + b), 0)
        v, u = 0.9 * v + w - slopes @ X, 0.9 * u - slopes.sum()
        w, b = w - 1e-3 * v, b - 1e-3 * u
    return w, b, truth("squared_hinge", C)


def half_squared_hinge_folded(X, y):
    A, w = np.column_stack([X, np.ones(len(y))]), np.zeros(X.shape[1] + 1)
    for _ in range(8000):
        w -= 0.1 * (0.1 * w - (y * np.maximum(1 - y * (A @ w), 0)) @ A / len(y))
    return w[:-1], w[-1], truth("squared_hinge", 0.5 / (0.1 * len(y)), "penalized")


def cross_entropy_on_zero_one_labels(X, y, lam=2.0):
    w, b, target = np.zeros(X.shape[1]), 0.0, (y + 1) / 2
    for _ in range(8000):
        error = expit(X @ w + b) - target
        w, b = w - 0.5 * (error @ X + lam * w) / len(y), b - 0.5 * error.mean()
    return w, b, truth("logistic", 1 / lam)


def minibatch_with_weight_decay(X, y, decay=0.05):
    w, b, random = np.zeros(X.shape[1]), 0.0, np.random.default_rng(0)
    for step in falling(0.1):
        rows = random.integers(len(y), size=64)
        slopes = y[rows] * expit(-y[rows] * (X[rows] @ w + b)) / 64
        w, b = w + step * (slopes @ X[rows] - decay * w), b + step * (slopes.sum() - decay * b)
    return w, b, truth("logistic", 1 / (decay * len(y)), "penalized")


def newton_after_standardising(X, y, C=1.0):
    A = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0, ddof=1), np.ones(len(y))])
    w, ridge = np.zeros(A.shape[1]), np.append(np.ones(X.shape[1]), 0)
    for _ in range(30):
        p = expit(-y * (A @ w))
        w -= np.linalg.solve(C * (A.T * p * (1 - p)) @ A + np.diag(ridge), ridge * w - C * (y * p) @ A)
    return w[:-1], w[-1], truth("logistic", C, standardized=True)


def dual_coordinate_descent(X, y, C=0.1):
    A = np.column_stack([X, np.ones(len(y))]) * y[:, None]
    alpha, w = np.zeros(len(y)), np.zeros(A.shape[1])
    for i in np.random.default_rng(0).integers(len(y), size=4 * EPOCHS):
        moved = min(max(alpha[i] + (1 - A[i] @ w) / (A[i] @ A[i]), 0), C)
        w, alpha[i] = w + (moved - alpha[i]) * A[i], moved
    return w[:-1], w[-1], truth("hinge", C, "penalized")


IN_THE_CATALOGUE = [
    textbook_svm,
    minus_b_with_lambda,
    bias_folded_into_w,
    pegasos_without_bias,
    squared_hinge_with_momentum,
    half_squared_hinge_folded,
    cross_entropy_on_zero_one_labels,
    minibatch_with_weight_decay,
    newton_after_standardising,
    dual_coordinate_descent,
]


def perceptron(X, y):
    w, b = np.zeros(X.shape[1]), 0.0
    for i in np.tile(np.arange(len(y)), 30):
        if y[i] * (X[i] @ w + b) <= 0:
            w, b = w + y[i] * X[i], b + y[i]
    return w, b


def least_squares(X, y):
    w = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[0]
    return w[:-1], w[-1]


def exponential_loss(X, y):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(20_000):
        slopes = y * np.exp(-y * (X @ w + b))
        w, b = w - 5e-4 * (w - slopes @ X), b + 5e-4 * slopes.sum()
    return w, b
