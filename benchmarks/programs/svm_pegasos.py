"""Pegasos, one example at a time, without a bias term."""

import numpy as np


def train(X, y):
    rng = np.random.RandomState(0)
    n, d = X.shape
    labels = 2 * y - 1
    lam = 0.1
    w = np.zeros(d)
    t = 0
    for _ in range(200):
        for i in rng.permutation(n):
            t += 1
            eta = 1.0 / (lam * t)
            score = np.dot(w, X[i])
            w = (1 - eta * lam) * w
            if labels[i] * score < 1:
                w = w + eta * labels[i] * X[i]
    return w
