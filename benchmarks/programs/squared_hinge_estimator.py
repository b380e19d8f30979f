"""Linear support vector classification with an accelerated gradient solver."""

import numpy as np


class LinearSVC:
    """Minimise ``0.5 * |w|^2 + C * mean(max(0, 1 - y * (X w + b)) ** 2)``.

    Parameters
    ----------
    C : float
        Weight of the mean loss. The intercept is not penalised.
    max_iter : int
        Upper limit on the number of Nesterov steps.
    tol : float
        Stop once the norm of the gradient is smaller than this.
    """

    def __init__(self, C=5.0, max_iter=500, tol=1e-7):
        self.C = C
        self.max_iter = max_iter
        self.tol = tol

    def _gradient(self, theta, X, y):
        coef, intercept = theta[:-1], theta[-1]
        violation = 1.0 - y * (X @ coef + intercept)
        active = violation > 0
        dual = 2.0 * self.C * y[active] * violation[active] / len(y)
        grad = np.empty_like(theta)
        grad[:-1] = coef - X[active].T @ dual
        grad[-1] = -dual.sum()
        return grad

    def fit(self, X, y):
        self.classes_, encoded = np.unique(y, return_inverse=True)
        y_signed = 2.0 * encoded - 1.0
        n_samples, n_features = X.shape
        lipschitz = 1.0 + 2.0 * self.C * (np.linalg.norm(X, 2) ** 2 / n_samples + 1.0)

        theta = np.zeros(n_features + 1)
        previous = theta.copy()
        for k in range(self.max_iter):
            lookahead = theta + k / (k + 3) * (theta - previous)
            grad = self._gradient(lookahead, X, y_signed)
            previous = theta
            theta = lookahead - grad / lipschitz
            if np.linalg.norm(grad) < self.tol:
                break

        self.coef_, self.intercept_ = theta[:-1], float(theta[-1])
        return self


def train(X, y):
    estimator = LinearSVC().fit(X, y)
    return estimator.coef_, estimator.intercept_
