"""Logistic regression from scratch: mean cross-entropy + (LAM / 2) * |w|^2, bias not penalised."""

import numpy as np

# %% Settings
LAM = 0.05
ALPHA = 0.5
ITERATIONS = 600


# %% Building blocks
def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def propagate(w, b, X, Y):
    """X has one example per column and Y is a row vector."""
    m = X.shape[1]
    A = sigmoid(np.dot(w.T, X) + b)
    cost = -np.mean(Y * np.log(A + 1e-12) + (1 - Y) * np.log(1 - A + 1e-12))
    cost += LAM / 2 * np.sum(w**2)

    dZ = A - Y
    dw = np.dot(X, dZ.T) / m + LAM * w
    db = np.sum(dZ) / m
    return {"dw": dw, "db": db}, cost


# %% Gradient descent
def train(X, y):
    X_cols = X.T
    Y = y.reshape(1, -1)
    w = np.zeros((X_cols.shape[0], 1))
    b = 0.0

    for i in range(ITERATIONS):
        grads, cost = propagate(w, b, X_cols, Y)
        w = w - ALPHA * grads["dw"]
        b = b - ALPHA * grads["db"]
        if i % 100 == 0:
            print(f"cost after iteration {i}: {cost:.5f}")

    return w.ravel(), float(b)
