"""Logistic regression with lists and loops only."""

import math


def predict(row, weights, bias):
    z = bias
    for j in range(len(row)):
        z += weights[j] * row[j]
    return 1.0 / (1.0 + math.exp(-z))


def train(X, y):
    data = [[float(v) for v in row] for row in X]
    targets = [int(v) for v in y]
    n, d = len(data), len(data[0])
    weights = [0.0] * d
    bias = 0.0
    rate = 0.8
    penalty = 0.05
    for _ in range(300):
        grad = [0.0] * d
        grad_bias = 0.0
        for i in range(n):
            error = targets[i] - predict(data[i], weights, bias)
            grad_bias += error
            for j in range(d):
                grad[j] += error * data[i][j]
        # climb the penalised log-likelihood
        for j in range(d):
            weights[j] += rate * (grad[j] / n - penalty * weights[j])
        bias += rate * grad_bias / n
    return weights, bias
