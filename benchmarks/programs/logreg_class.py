import numpy as np


class LogisticRegression:
    def __init__(self, learning_rate=0.1, n_iters=5000, tol=1e-7):
        self.lr = learning_rate
        self.n_iters = n_iters
        self.tol = tol
        self.weights = None
        self.bias = None

    def _sigmoid(self, x):
        return 1.0 / (1.0 + np.exp(-x))

    def predict_proba(self, X):
        linear_model = np.dot(X, self.weights) + self.bias
        return self._sigmoid(linear_model)

    def predict(self, X):
        return (self.predict_proba(X) >= 0.5).astype(int)

    def fit(self, X, y):
        n_samples, n_features = X.shape
        self.weights = np.zeros(n_features)
        self.bias = 0.0
        for _ in range(self.n_iters):
            y_pred = self.predict_proba(X)
            error = y_pred - y
            dw = np.dot(X.T, error) / n_samples
            db = np.sum(error) / n_samples
            self.weights -= self.lr * dw
            self.bias -= self.lr * db
            if max(np.max(np.abs(dw)), abs(db)) < self.tol:
                break
        return self


def train(X, y):
    model = LogisticRegression(learning_rate=0.3).fit(X, y)
    print(f"training accuracy: {np.mean(model.predict(X) == y):.3f}")
    return model.weights, model.bias
