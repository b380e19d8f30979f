"""A tiny neural-network toolkit, used here with a single layer, which makes it softmax regression.

Objective: mean cross-entropy + l2 / 2 * |W|^2, and no penalty on b.
"""

import numpy as np


class Dense:
    def __init__(self, n_in, n_out, l2, rng):
        self.params = {"W": rng.normal(0, 0.1, (n_in, n_out)), "b": np.zeros(n_out)}
        self.grads = {}
        self.l2 = l2

    def forward(self, inputs):
        self.inputs = inputs
        return inputs @ self.params["W"] + self.params["b"]

    def backward(self, upstream):
        self.grads["W"] = self.inputs.T @ upstream + self.l2 * self.params["W"]
        self.grads["b"] = upstream.sum(axis=0)


class SoftmaxCrossEntropy:
    def forward(self, logits, onehot):
        shifted = logits - logits.max(axis=1, keepdims=True)
        log_probs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        self.probs, self.onehot = np.exp(log_probs), onehot
        return -(onehot * log_probs).sum(axis=1).mean()

    def backward(self):
        return (self.probs - self.onehot) / self.onehot.shape[0]


class Adam:
    def __init__(self, params, lr=0.03, beta1=0.9, beta2=0.999, eps=1e-8):
        self.lr, self.beta1, self.beta2, self.eps = lr, beta1, beta2, eps
        self.m = {name: np.zeros_like(value) for name, value in params.items()}
        self.v = {name: np.zeros_like(value) for name, value in params.items()}
        self.t = 0

    def update(self, params, grads):
        self.t += 1
        for name, g in grads.items():
            self.m[name] = self.beta1 * self.m[name] + (1 - self.beta1) * g
            self.v[name] = self.beta2 * self.v[name] + (1 - self.beta2) * g**2
            m_hat = self.m[name] / (1 - self.beta1**self.t)
            v_hat = self.v[name] / (1 - self.beta2**self.t)
            params[name] -= self.lr * m_hat / (np.sqrt(v_hat) + self.eps)


def train(X, y):
    onehot = np.eye(y.max() + 1)[y]
    layer = Dense(X.shape[1], onehot.shape[1], l2=0.03, rng=np.random.default_rng(4))
    criterion = SoftmaxCrossEntropy()
    optimiser = Adam(layer.params)
    for _ in range(500):
        criterion.forward(layer.forward(X), onehot)
        layer.backward(criterion.backward())
        optimiser.update(layer.params, layer.grads)
    return layer.params["W"], layer.params["b"]
