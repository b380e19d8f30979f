"""The data that the benchmarks run on."""

import gzip
import os
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits

import convexclf as cc


def dense(n, d=50, *, noise=1.0, positives=0.45, seed=0, mixed=True):
    """Gaussian columns, correlated if `mixed`, and labels from a logistic model, so that the classes overlap."""
    random = np.random.default_rng(seed)
    mixing = np.eye(d) + 0.6 * random.standard_normal((d, d)) / np.sqrt(d) + 1 / d
    X = random.standard_normal((n, d))
    X = X @ mixing if mixed else X
    scores = X @ random.standard_normal(d)
    scores = 2 * scores / scores.std() + noise * random.logistic(size=n)
    return X, (scores > np.quantile(scores, 1 - positives)).astype(int)


def along_the_l1_path(X, y):
    """100 values of C for an L1 logistic fit, from the greatest at which w = 0 to a hundred times that."""
    return np.geomspace(1, 100, 100) / np.abs((y - y.mean()) @ X).max()


def classes(n, d=50, count=5):
    """Correlated Gaussian columns, and labels from a softmax model, so that the classes overlap."""
    return with_classes(dense(n, d)[0], count)


def with_classes(X, count):
    random = np.random.default_rng(1)
    scores = X @ random.standard_normal((X.shape[1], count))
    return X, (2 * scores / scores.std() + random.gumbel(size=scores.shape)).argmax(axis=1)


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


def noisy_sparse(n=30_000, d=3_000, entries=30):
    """Unit-length rows whose entries fall in any column alike, with labels noisy enough to overlap."""
    random = np.random.default_rng(0)
    columns = random.integers(d, size=n * entries, dtype=np.int32)
    starts = np.arange(0, n * entries + 1, entries, dtype=np.int32)
    X = sparse.csr_array((random.random(n * entries), columns, starts), (n, d))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt((X * X).sum(axis=1)), np.diff(X.indptr))
    scores = X @ random.standard_normal(d)
    return X, (scores / scores.std() + 0.5 * random.standard_normal(n) > 0).astype(int)


def embeddings(seed, n=12_000, d=384, count=10):
    """Columns whose variances fall off as a power law in a random basis, with labels from a softmax model."""
    random = np.random.default_rng(seed)
    basis = np.linalg.qr(random.standard_normal((d, d)))[0]
    X = random.standard_normal((n, d)) * np.arange(1, d + 1) ** -0.5 @ basis
    X /= X.std()
    scores = X @ random.standard_normal((d, count))
    return X, ((2 + 2 * seed) * scores / scores.std() + random.gumbel(size=(n, count))).argmax(axis=1)


def fashion():
    """Zalando's Fashion-MNIST with pixels from 0 to 1, as Debian's dataset-fashion-mnist installs it, or None."""
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        return None
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(len(labels), -1) / 255, labels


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


def survey(n=185_000, countries=75):
    """Eight answers on short scales, and indicators of a country, by which the rows are sorted. Most rows tie."""
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.full(countries + 1, 5.0))
    country = np.sort(random.choice(countries + 1, n, p=shares))
    answers = random.integers(1, 6, size=(n, 8)).astype(float)
    scores = random.normal(-0.8, 1.1, countries + 1)[country] + 0.02 * (answers - 3) @ random.standard_normal(8)
    return np.column_stack([answers, np.eye(countries + 1)[country, 1:]]), (scores > random.logistic(size=n)).astype(
        int
    )


def separated_digits():
    """scikit-learn's digits through 256 random features, on which the ten classes separate."""
    X, y = load_digits(return_X_y=True)
    return np.maximum((X / 16 - 0.5) @ np.random.default_rng(0).standard_normal((64, 256)) / 4, 0), y
