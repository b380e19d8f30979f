"""Multinomial logistic regression with a home-made Adam."""

import numpy as np
from scipy.special import logsumexp


class Adam:
    def __init__(self, params, lr=0.02, beta1=0.9, beta2=0.999):
        self.lr, self.beta1, self.beta2 = lr, beta1, beta2
        self.m = {k: np.zeros_like(v) for k, v in params.items()}
        self.v = {k: np.zeros_like(v) for k, v in params.items()}
        self.t = 0

    def step(self, params, grads):
        self.t += 1
        for k, g in grads.items():
            self.m[k] = self.beta1 * self.m[k] + (1 - self.beta1) * g
            self.v[k] = self.beta2 * self.v[k] + (1 - self.beta2) * g**2
            m_hat = self.m[k] / (1 - self.beta1**self.t)
            v_hat = self.v[k] / (1 - self.beta2**self.t)
            params[k] -= self.lr * m_hat / (np.sqrt(v_hat) + 1e-8)


def gradients(params, X, y, l2):
    logits = X @ params["W"].T + params["b"]
    log_probs = logits - logsumexp(logits, axis=1, keepdims=True)
    delta = np.exp(log_probs)
    delta[range(len(y)), y] -= 1
    grad_W = delta.T @ X + 2 * l2 * params["W"]
    grad_b = delta.sum(axis=0)
    return {"W": grad_W, "b": grad_b}


def train(X, y):
    n_classes = len(np.unique(y))
    params = {"W": np.zeros((n_classes, X.shape[1])), "b": np.zeros(n_classes)}
    optimizer = Adam(params)
    for _ in range(600):
        grads = gradients(params, X, y, l2=2.0)
        optimizer.step(params, grads)
    return params["W"], params["b"]
