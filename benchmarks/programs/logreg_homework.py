"""Assignment 2: regularised logistic regression with batch gradient descent."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def cost_function(theta, X, y, lam):
    m = len(y)
    h = sigmoid(X @ theta)
    J = -(y @ np.log(h) + (1 - y) @ np.log(1 - h)) / m
    J += lam / (2 * m) * np.sum(theta[1:] ** 2)
    grad = (1 / m) * X.T @ (h - y)
    grad[1:] += (lam / m) * theta[1:]
    return J, grad


def train(X, y):
    m, n = X.shape
    X = np.hstack([np.ones((m, 1)), X])
    theta = np.zeros(n + 1)
    alpha = 0.5
    lam = 3.0
    history = []
    for _ in range(1500):
        J, grad = cost_function(theta, X, y, lam)
        theta = theta - alpha * grad
        history.append(J)
    print("final cost:", history[-1])
    return theta[1:], theta[0]
