"""A soft-margin SVM that you can follow with pencil and paper.

cost = average of max(0, 1 - label * (w . x + b)) + penalty * (w . w)
"""

import math

import numpy as np


def dot(u, v):
    return sum(p * q for p, q in zip(u, v, strict=True))


class SupportVectorMachine:
    def __init__(self, size, penalty):
        self.w = [0.0 for _ in range(size)]
        self.b = 0.0
        self.penalty = penalty

    def decision(self, point):
        return dot(self.w, point) + self.b

    def slopes(self, samples):
        """How the cost changes with each weight, and with the bias."""
        count = len(samples)
        slope_w = [2 * self.penalty * weight for weight in self.w]
        slope_b = 0.0
        for point, label in samples:
            if label * self.decision(point) >= 1:
                continue  # safely outside the margin
            for j, value in enumerate(point):
                slope_w[j] -= label * value / count
            slope_b -= label / count
        return slope_w, slope_b

    def learn(self, samples, rounds):
        for turn in range(1, rounds + 1):
            stride = 0.6 / math.sqrt(turn)
            slope_w, slope_b = self.slopes(samples)
            self.w = [weight - stride * slope for weight, slope in zip(self.w, slope_w, strict=True)]
            self.b -= stride * slope_b


def train(X, y):
    labels = [1 if answer == 1 else -1 for answer in y]
    samples = list(zip(X.tolist(), labels, strict=True))
    machine = SupportVectorMachine(X.shape[1], penalty=0.04)
    machine.learn(samples, rounds=400)
    return np.array(machine.w), machine.b
