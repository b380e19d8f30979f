"""One weight vector per class, hinge on every wrong class (Weston-Watkins), written out with loops.

Minimises the mean over examples of the summed hinges + strength / 2 * |weights|^2; offsets are free.
"""

import numpy as np


def batch_subgradient(weights, offsets, examples, answers, strength):
    grad_w = np.zeros_like(weights)
    grad_o = np.zeros_like(offsets)
    for x, truth in zip(examples, answers, strict=True):
        score = weights @ x + offsets
        for k in range(len(weights)):
            if k == truth:
                continue
            if score[k] + 1 > score[truth]:
                grad_w[k] += x
                grad_w[truth] -= x
                grad_o[k] += 1
                grad_o[truth] -= 1
    size = len(examples)
    return grad_w / size + strength * weights, grad_o / size


def train(X, y, strength=0.15, epochs=90, n_batches=6):
    rng = np.random.default_rng(8)
    n_classes = len(set(y))
    weights = np.zeros((n_classes, X.shape[1]))
    offsets = np.zeros(n_classes)

    for epoch in range(epochs):
        step = 0.3 * 0.5 ** (epoch // 10)  # halve every ten epochs
        for chunk in np.array_split(rng.permutation(len(y)), n_batches):
            grad_w, grad_o = batch_subgradient(weights, offsets, X[chunk], y[chunk], strength)
            weights -= step * grad_w
            offsets -= step * grad_o

    return weights, offsets
