"""The data that the benchmarks run on."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

import convexclf as cc


def dense(n, d=50, *, noise=1.0, positives=0.45, seed=0):
    """Correlated Gaussian columns, and labels from a logistic model, so that the classes overlap."""
    random = np.random.default_rng(seed)
    mixing = np.eye(d) + 0.6 * random.standard_normal((d, d)) / np.sqrt(d) + 1 / d
    X = random.standard_normal((n, d)) @ mixing
    scores = X @ random.standard_normal(d)
    scores = 2 * scores / scores.std() + noise * random.logistic(size=n)
    return X, (scores > np.quantile(scores, 1 - positives)).astype(int)


def classes(n, d=50, count=5):
    """Correlated Gaussian columns, and labels from a softmax model, so that the classes overlap."""
    random = np.random.default_rng(1)
    X = dense(n, d)[0]
    scores = X @ random.standard_normal((d, count))
    return X, (2 * scores / scores.std() + random.gumbel(size=(n, count))).argmax(axis=1)


def separable(n, d=50):
    X, normal = dense(n, d)[0], np.full(d, d**-0.5)
    y = (X @ normal > 0.2).astype(int)
    X += np.outer(0.03 * (2 * y - 1), normal)
    return X, y


def dense_wide(n, d):
    random = np.random.default_rng(0)
    X = random.standard_normal((n, d)) + random.standard_normal((n, 5)) @ random.standard_normal((5, d)) / 3
    return X, (X[:, :50].sum(axis=1) > 0).astype(int)


def text(n, d, *, words=80, seed=0):
    """Unit-length rows of words drawn by Zipf's law, with noisy labels."""
    random = np.random.default_rng(seed)
    chance = 1 / (np.arange(d) + 10.0)
    columns = random.choice(d, n * words, p=chance / chance.sum()).astype(np.int32)
    X = sparse.csr_array((np.log(2 + columns), columns, np.arange(0, n * words + 1, words, dtype=np.int32)), (n, d))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt((X * X).sum(axis=1)), np.diff(X.indptr))
    scores = X @ random.standard_normal(d)
    return X, (scores / scores.std() + 0.3 * random.standard_normal(n) > np.median(scores)).astype(int)


def real(name, **options):
    """A file from the folder that CONVEXCLF_DATA names, or None if there is none."""
    path = Path(os.environ.get("CONVEXCLF_DATA", ""), name)
    if not path.is_file():
        return None
    data = cc.read_table(path, cc.ReadOptions(**options)).dataset
    X = data.X
    if sparse.issparse(X):  # liblinear takes only 32-bit indices.
        X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    return X, data.classes[data.codes]
