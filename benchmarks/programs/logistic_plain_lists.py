"""Stochastic gradient descent for logistic regression with nothing but lists.

We minimise the average log loss plus l2 / 2 times the sum of the squared coefficients.
coef[0] is the intercept, which is not part of the penalty.
"""

import math
import random

import numpy as np


def predict(row, coef):
    z = coef[0]
    for j in range(len(row)):
        z += coef[j + 1] * row[j]
    if z >= 0:
        return 1.0 / (1.0 + math.exp(-z))
    return math.exp(z) / (1.0 + math.exp(z))


def estimate_coefficients(dataset, l2, first_rate, n_epoch):
    shuffler = random.Random(5)
    n_inputs = len(dataset[0][0])
    coef = [0.0] * (n_inputs + 1)
    for epoch in range(n_epoch):
        rate = first_rate / (1 + epoch)
        shuffler.shuffle(dataset)
        for row, label in dataset:
            yhat = predict(row, coef)
            error = label - yhat
            coef[0] += rate * error
            for j in range(n_inputs):
                coef[j + 1] += rate * (error * row[j] - l2 * coef[j + 1])
    return coef


def train(X, y):
    dataset = list(zip(X.tolist(), y.tolist(), strict=True))
    coef = estimate_coefficients(dataset, l2=0.08, first_rate=0.15, n_epoch=90)
    return np.array(coef[1:]), coef[0]
