"""The means and standard deviations of a matrix's columns, and standardising by them."""

import numpy as np
from scipy import sparse

from convexclf import memory
from convexclf.rows import Array, Matrix, Rows, as_rows, matrices

CENTRED_CELLS = 2**24  # Centring fills a sparse matrix in; up to 128 MiB that does no harm.


def stays_sparse(X: Matrix | Rows) -> bool:
    """Whether X is too large to centre."""
    return bool(as_rows(X).is_sparse and X.shape[0] * X.shape[1] > CENTRED_CELLS)


def moments(X: Matrix | Rows, weights: Array) -> tuple[Array, Array]:
    """The weighted means and population standard deviations to standardise by.

    A constant column gets its exact value and 1. The other means are 0 where X `stays_sparse`.
    """
    rows = as_rows(X)
    rows = rows if weights.all() else rows.among(np.flatnonzero(weights))
    share = weights[weights > 0] / weights[weights > 0].sum()
    is_centred = not stays_sparse(X)
    rows = as_rows(matrices.dense(rows.whole())) if rows.is_sparse and is_centred else rows
    high, minus_low = rows.map_reduce(_extremes, reduce=np.maximum)
    is_constant = high == -minus_low
    means = np.where(is_constant, high, rows.combine(share))
    variances = rows.map_reduce(lambda block, own: _squared_deviations(block, own, means), share)
    scales = np.sqrt(np.where(~is_constant & (variances > 0), variances, 1))
    return np.where(is_centred | is_constant, means, 0), scales


def _extremes(block: Matrix) -> Array:
    return np.array([matrices.dense(block.max(axis=0)).ravel(), -matrices.dense(block.min(axis=0)).ravel()])


def _squared_deviations(block: Matrix, share: Array, means: Array) -> Array:
    if isinstance(block, np.ndarray):
        return np.asarray(share @ (block - means) ** 2)
    of_entries = np.repeat(share, np.diff(block.indptr))
    stored = np.bincount(block.indices, of_entries * (block.data - means[block.indices]) ** 2, len(means))
    is_full = np.bincount(block.indices, minlength=len(means)) == block.shape[0]
    of_zeros = (share.sum() - np.bincount(block.indices, of_entries, len(means))).clip(0)
    return np.asarray(stored + np.where(is_full, 0, of_zeros) * means**2)


def standardize(X: Matrix, means: Array, scales: Array) -> Matrix:
    """(X − means) / scales."""
    if not stays_sparse(X):
        return (matrices.dense(X) - means) / scales
    memory.check(16.0 * X.shape[0] * np.count_nonzero(means), "centring these sparse rows")
    X = sparse.csr_array(matrices.shift(X, means))
    return sparse.csr_array((X.data / scales[X.indices], X.indices, X.indptr), shape=X.shape)
