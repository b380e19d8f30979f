"""A linear SVM from scratch: minimise 0.5 * |w|^2 + C * (sum of hinge losses)."""

import numpy as np


def subgradient(w, b, X, t, C):
    margins = t * (X @ w + b)
    violated = margins < 1
    dw = w - C * (t[violated] @ X[violated])
    db = -C * np.sum(t[violated])
    return dw, db


def train(X, y, C=0.1, epochs=4000):
    t = np.where(y <= 0, -1, 1)
    w = np.zeros(X.shape[1])
    b = 0.0
    for epoch in range(epochs):
        eta = 0.05 / (1 + 0.02 * epoch)
        dw, db = subgradient(w, b, X, t, C)
        w = w - eta * dw
        b = b - eta * db
        if epoch % 1000 == 0:
            hinge = np.maximum(0, 1 - t * (X @ w + b))
            print(epoch, 0.5 * w @ w + C * hinge.sum())
    return w, b
