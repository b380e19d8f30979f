"""A softmax classifier trained by mini-batch SGD with momentum.

Loss: average negative log-likelihood + reg * sum(W * W). The biases are left alone.
"""

import numpy as np


class SoftmaxClassifier:
    def __init__(self, dim, num_classes, reg=0.02, seed=0):
        self.rng = np.random.default_rng(seed)
        self.W = 0.01 * self.rng.standard_normal((dim, num_classes))
        self.b = np.zeros(num_classes)
        self.reg = reg

    def gradients(self, X_batch, y_batch):
        num_train = X_batch.shape[0]
        scores = X_batch.dot(self.W) + self.b
        scores -= scores.max(axis=1, keepdims=True)
        exp_scores = np.exp(scores)
        probs = exp_scores / exp_scores.sum(axis=1, keepdims=True)

        dscores = probs.copy()
        dscores[np.arange(num_train), y_batch] -= 1
        dscores /= num_train

        dW = X_batch.T.dot(dscores)
        dW += 2 * self.reg * self.W
        db = dscores.sum(axis=0)
        return dW, db

    def fit(self, X, y, lr=0.1, mu=0.9, decay=0.95, epochs=120, batch_size=30):
        vW = np.zeros_like(self.W)
        vb = np.zeros_like(self.b)
        for _ in range(epochs):
            order = self.rng.permutation(len(X))
            X_shuffled, y_shuffled = X[order], y[order]
            for start in range(0, len(X), batch_size):
                stop = start + batch_size
                dW, db = self.gradients(X_shuffled[start:stop], y_shuffled[start:stop])
                vW = mu * vW - lr * dW
                vb = mu * vb - lr * db
                self.W += vW
                self.b += vb
            lr *= decay
        return self


def train(X, y):
    model = SoftmaxClassifier(X.shape[1], int(y.max()) + 1).fit(X, y)
    return model.W, model.b
