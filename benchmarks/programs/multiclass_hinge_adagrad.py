"""Assignment 2: the multiclass SVM loss (sum over the wrong classes), vectorised, with Adagrad.

A column of ones is appended to X, so the last row of W holds the biases and is regularised too.
L = mean_i sum_{j != y_i} max(0, s_j - s_{y_i} + 1) + reg * sum(W ** 2)
"""

import numpy as np

DELTA = 1.0


def svm_loss_vectorized(W, X, y, reg):
    N = X.shape[0]
    rows = np.arange(N)

    # Step 1: the loss
    scores = X @ W
    correct = scores[rows, y][:, np.newaxis]
    margins = np.maximum(0, scores - correct + DELTA)
    margins[rows, y] = 0
    loss = margins.sum() / N + reg * np.sum(W * W)

    # Step 2: the gradient
    mask = (margins > 0).astype(float)
    mask[rows, y] = -mask.sum(axis=1)
    dW = X.T @ mask / N
    dW += 2 * reg * W
    return loss, dW


def train(X, y):
    rng = np.random.default_rng(2)
    X_aug = np.hstack([X, np.ones((X.shape[0], 1))])
    W = rng.normal(scale=1e-3, size=(X_aug.shape[1], np.max(y) + 1))
    cache = np.zeros_like(W)
    loss_history = []

    for _ in range(1200):
        loss, dW = svm_loss_vectorized(W, X_aug, y, reg=0.05)
        loss_history.append(loss)
        cache += dW**2
        W -= 0.1 * dW / (np.sqrt(cache) + 1e-8)

    return W[:-1], W[-1]
