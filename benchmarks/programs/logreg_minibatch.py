"""Churn model: mini-batch SGD with momentum."""

import numpy as np
from scipy.special import expit

CONFIG = {"lr": 0.1, "momentum": 0.9, "l2": 0.03, "batch_size": 32, "epochs": 300, "lr_decay": 0.98}


def batches(X, y, size, rng):
    order = rng.permutation(len(X))
    for start in range(0, len(X), size):
        idx = order[start : start + size]
        yield X[idx], y[idx]


def train(X, y):
    rng = np.random.default_rng(42)
    w = rng.normal(scale=0.01, size=X.shape[1])
    b = 0.0
    vw, vb = np.zeros_like(w), 0.0
    lr = CONFIG["lr"]
    for _epoch in range(CONFIG["epochs"]):
        for xb, yb in batches(X, y, CONFIG["batch_size"], rng):
            residual = expit(xb @ w + b) - yb
            gw = xb.T @ residual / len(xb) + CONFIG["l2"] * w
            gb = residual.mean()
            vw = CONFIG["momentum"] * vw - lr * gw
            vb = CONFIG["momentum"] * vb - lr * gb
            w += vw
            b += vb
        lr *= CONFIG["lr_decay"]
    return w, b
