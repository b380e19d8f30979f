"""The means and standard deviations that standardise a matrix."""

import numpy as np
from scipy import sparse

from convexclf.rows import Array, Matrix, as_rows, matrices

CENTRED_CELLS = 2**24  # Centring fills a sparse matrix in; up to 128 MiB that does no harm.


def stays_sparse(X: Matrix) -> bool:
    """Whether X is too large to centre."""
    return bool(sparse.issparse(X) and X.shape[0] * X.shape[1] > CENTRED_CELLS)


def moments(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """The weighted means and population standard deviations to standardise by.

    A constant column gets its exact value and 1. The other means are 0 where X `stays_sparse`.
    """
    centred = not stays_sparse(X)
    if not weights.all():
        X = X[weights > 0]
        weights = weights[weights > 0]
    share = weights / weights.sum()
    X = matrices.dense(X) if centred else X
    low, high = (matrices.dense(extreme).ravel() for extreme in (X.min(axis=0), X.max(axis=0)))
    means = np.where(low == high, low, as_rows(X).combine(share))
    if isinstance(X, np.ndarray):
        variances = as_rows(X).map_reduce(lambda where, block: share[where] @ (block - means) ** 2)
    else:
        entry_share = np.repeat(share, np.diff(X.indptr))
        stored = np.bincount(X.indices, entry_share * (X.data - means[X.indices]) ** 2, len(means))
        full = np.bincount(X.indices, minlength=len(means)) == X.shape[0]
        variances = stored + np.where(full, 0, (1 - np.bincount(X.indices, entry_share, len(means))).clip(0)) * means**2
    return np.where(centred | (low == high), means, 0), np.sqrt(np.where((low < high) & (variances > 0), variances, 1))
