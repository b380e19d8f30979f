"""Pegasos: minimise lam/2 * |w|^2 + mean hinge loss, one row at a time. There is no intercept."""

import numpy as np


def pegasos(points, signs, lam, passes, rng):
    n, d = points.shape
    w = np.zeros(d)
    t = 0
    for _ in range(passes):
        for i in rng.permutation(n):
            t += 1
            eta = 1.0 / (lam * t)
            margin = signs[i] * np.dot(w, points[i])
            w = (1 - eta * lam) * w
            if margin < 1:
                w = w + eta * signs[i] * points[i]

            # The optimum lies in this ball, so going back into it never hurts.
            radius = 1 / np.sqrt(lam)
            length = np.linalg.norm(w)
            if length > radius:
                w = w * (radius / length)
    return w


def train(X, y):
    signs = np.where(y == 1, 1.0, -1.0)
    return pegasos(X, signs, lam=0.1, passes=80, rng=np.random.default_rng(11))
