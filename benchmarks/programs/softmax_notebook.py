import numpy as np


def one_hot(y, k):
    Y = np.zeros((len(y), k))
    Y[np.arange(len(y)), y] = 1
    return Y


def softmax(Z):
    Z = Z - Z.max(axis=1, keepdims=True)
    E = np.exp(Z)
    return E / E.sum(axis=1, keepdims=True)


def train(X, y):
    np.random.seed(1)
    N, D = X.shape
    K = y.max() + 1
    Y = one_hot(y, K)
    W = 0.01 * np.random.randn(D, K)
    b = np.zeros((1, K))
    step_size = 0.5
    reg = 0.02

    for i in range(1200):
        # forward pass
        probs = softmax(np.dot(X, W) + b)
        loss = -np.sum(Y * np.log(probs)) / N + 0.5 * reg * np.sum(W * W)
        if i % 200 == 0:
            print(f"iteration {i}: loss {loss:.4f}")

        # backward pass
        dscores = (probs - Y) / N
        dW = np.dot(X.T, dscores)
        db = np.sum(dscores, axis=0, keepdims=True)
        dW += reg * W

        W += -step_size * dW
        b += -step_size * db

    return W.T, b.ravel()
