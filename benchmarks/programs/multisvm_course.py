"""Multi-class SVM, vectorised. The bias is the last row of W."""

import numpy as np


def svm_loss(W, X, y, reg):
    num_train = X.shape[0]
    rows = np.arange(num_train)
    scores = X.dot(W)
    correct = scores[rows, y].reshape(-1, 1)
    margins = np.maximum(0, scores - correct + 1.0)
    margins[rows, y] = 0
    loss = margins.sum() / num_train + reg * np.sum(W * W)

    mask = (margins > 0).astype(float)
    mask[rows, y] = -mask.sum(axis=1)
    dW = X.T.dot(mask) / num_train
    dW += 2 * reg * W
    return loss, dW


def train(X, y):
    rng = np.random.default_rng(231)
    X = np.column_stack([X, np.ones(len(X))])
    num_classes = np.max(y) + 1
    W = 0.001 * rng.standard_normal((X.shape[1], num_classes))
    learning_rate = 0.1
    loss_history = []
    for it in range(4000):
        batch = rng.choice(len(X), 100)
        loss, grad = svm_loss(W, X[batch], y[batch], reg=0.05)
        loss_history.append(loss)
        W -= learning_rate * grad
        if (it + 1) % 400 == 0:
            learning_rate *= 0.5
    return W[:-1].T, W[-1]
