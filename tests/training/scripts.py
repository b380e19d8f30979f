"""Training code as people write it, and ways to load it from a file."""

import importlib.util
import sys
import textwrap
from itertools import count

import numpy as np

import convexclf as cc

NAMES = (f"trained_{k}" for k in count())


def data(classes=2, n=90, d=3, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice(classes, n, p=np.arange(2, classes + 2) / np.arange(2, classes + 2).sum())
    return random.normal(size=(n, d)) + 0.8 * random.normal(size=(classes, d))[y], y


X, Y = data()
X3, Y3 = data(3, d=4)
HALF = cc.Convention("lambda_half", 0.05)
LOGISTIC = cc.Logistic(X, Y, HALF)
SVM = cc.SoftMarginSVM(X, Y, HALF)
SOFTMAX = cc.Softmax(X3, Y3, HALF)


def load(folder, source, *changes):
    """The module, with each old text replaced by the new one that follows it."""
    source = textwrap.dedent(source).lstrip("\n")
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    path = folder / f"{next(NAMES)}.py"
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.SOURCE = source
    return module


def line_of(module, text):
    return next(number for number, line in enumerate(module.SOURCE.split("\n"), start=1) if text in line)


BATCH = """
import numpy as np

def train(X, y, lam=0.05):
    w = np.zeros(X.shape[1])
    b = 0.0
    for epoch in range(200):
        p = 1 / (1 + np.exp(-(X @ w + b)))
        dw = X.T @ (p - y) / len(y) + lam * w
        db = np.mean(p - y)
        w -= 0.5 * dw
        b -= 0.5 * db
    return w, b
"""

FOLDED = """
import numpy as np

def train(X, y, lam=0.05):
    A = np.c_[np.ones(len(X)), X]
    theta = np.zeros(A.shape[1])
    for epoch in range(200):
        p = 1 / (1 + np.exp(-A @ theta))
        print(-np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)) + lam / 2 * theta[1:] @ theta[1:])
        grad = A.T @ (p - y) / len(y)
        grad[1:] += lam * theta[1:]
        theta -= 0.5 * grad
    return theta
"""

BY_ROWS = """
import random

def train(X, y, lam=0.05):
    random.seed(0)
    rows = X.tolist()
    signs = [1 if label else -1 for label in y]
    w, b = [0] * len(rows[0]), 0
    for t in range(3000):
        i = random.randrange(len(rows))
        rate = 0.1 / (1 + t / 200)
        margin = signs[i] * (sum(u * v for u, v in zip(w, rows[i])) - b)
        for j in range(len(w)):
            w[j] -= rate * lam * w[j]
        if margin < 1:
            for j in range(len(w)):
                w[j] += rate * signs[i] * rows[i][j]
            b -= rate * signs[i]
    return w, b
"""

MINIBATCH = """
import numpy as np

class Model:
    def __init__(self, lam=0.05):
        self.lam = lam

    def gradients(self, X, y):
        z = X @ self.W + self.b
        p = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
        p[np.arange(len(y)), y] -= 1
        return X.T @ p / len(y) + self.lam * self.W, p.mean(axis=0)

    def fit(self, X, y):
        random = np.random.default_rng()
        self.W, self.b = np.zeros((X.shape[1], 3)), np.zeros(3)
        v, u, s, r, t = 0, 0, 0, 0, 0
        for epoch in range(30):
            rate = 0.1 * 0.8**epoch
            order = random.permutation(len(y))
            for start in range(0, len(y), 20):
                batch = order[start : start + 20]
                g, h = self.gradients(X[batch], y[batch])
                t += 1
                dW, db = g, h
                self.W -= rate * dW
                self.b -= rate * db
        return self

def train(X, y):
    model = Model().fit(X, y)
    return model.W, model.b
"""

TORCH = """
import torch

def train(X, y):
    torch.manual_seed(0)
    rows = torch.utils.data.TensorDataset(torch.tensor(X).float(), torch.tensor(y))
    model = torch.nn.Linear(X.shape[1], 3)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, weight_decay=0.05)
    for epoch in range(10):
        for k, (inputs, labels) in enumerate(torch.utils.data.DataLoader(rows, 16, shuffle=True)):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return model.weight.detach().numpy(), model.bias.detach().numpy()
"""
