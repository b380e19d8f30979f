"""J(theta) = mean log(1 + exp(-s * theta . [1, x])) + RIDGE * |theta[1:]|^2 with s in {-1, +1}.

Mini-batches come from a generator; RMSprop takes the steps, with a rate that falls linearly to zero.
"""

from collections.abc import Iterator

import numpy as np

RIDGE = 0.03
RHO = 0.99
STEPS = 1500


def minibatches(A: np.ndarray, s: np.ndarray, size: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(seed)
    while True:
        index = rng.permutation(len(s))
        for lo in range(0, len(s), size):
            pick = index[lo : lo + size]
            yield A[pick], s[pick]


def grad_j(theta: np.ndarray, A: np.ndarray, s: np.ndarray) -> np.ndarray:
    agreement = s * (A @ theta)
    pull = s / (1 + np.exp(agreement))
    data_term = -np.mean(pull[:, None] * A, axis=0)
    shrink = theta.copy()
    shrink[0] = 0.0
    return data_term + 2 * RIDGE * shrink


def train(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    A = np.c_[np.ones(len(X)), X]
    s = np.where(y > 0, 1, -1)
    theta = np.zeros(A.shape[1])
    mean_square = np.ones_like(theta)
    stream = minibatches(A, s, size=32, seed=17)

    for rate in np.linspace(0.01, 0.0, STEPS, endpoint=False):
        g = grad_j(theta, *next(stream))
        mean_square = RHO * mean_square + (1 - RHO) * g * g
        theta = theta - rate * g / np.sqrt(mean_square + 1e-8)

    return theta[1:], float(theta[0])
