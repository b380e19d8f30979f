"""The compiled per-row loops. w has one row per class, or one row for a binary problem."""

import math

import numpy as np

from convexclf.rows.compiled import FlatRows, add_row, borrowed, borrowed_rows, compiled, inlined, prefetch_row, row_dot
from convexclf.rows.matrices import Array

HINGE, SQUARED_HINGE, LOGISTIC, CROSS_ENTROPY = range(4)
LOSS_CODES = {"hinge": HINGE, "squared_hinge": SQUARED_HINGE, "logistic": LOGISTIC, "cross_entropy": CROSS_ENTROPY}
AHEAD = 6  # Rows are fetched from memory this far before they are needed.


@inlined
def binary_pull(loss: int, code: int, factor: float, score: float) -> float:
    """`factor` times minus the loss's derivative in the score."""
    y = 2.0 * code - 1
    m = y * score
    if loss == LOGISTIC:
        return factor * y / (1 + math.exp(m))
    return 0.0 if m >= 1 else factor * y * (1.0 if loss == HINGE else 2 * (1 - m))


@inlined
def to_softmax_pulls(code: int, factor: float, scores: Array, r: int) -> None:
    """Replace row r of the scores by `factor` times minus the cross-entropy's derivative in each."""
    top = -np.inf
    for k in range(scores.shape[1]):
        top = max(top, scores[r, k])
    total = 0.0
    for k in range(scores.shape[1]):
        scores[r, k] = np.exp(scores[r, k] - top)
        total += scores[r, k]
    for k in range(scores.shape[1]):
        scores[r, k] = factor * ((k == code) - scores[r, k] / total)


@compiled
def sweep(
    X: FlatRows, codes: Array, cost: Array, loss: int, ridge_w: float, ridge_b: float, on_b: float,
    order: Array, batch_size: int, steps: Array, weights: Array, w: Array, b: Array, w_sum: Array, b_sum: Array,
) -> None:  # fmt: skip
    """One step per batch of `order`, adding each iterate times its weight to the sums.

    So that a step costs only its rows' non-zeros, the true w is shrink·w and the true sum is w_sum + owed·w.
    """
    X = borrowed_rows(X)
    w = borrowed(w)
    w_sum = borrowed(w_sum)
    n = len(order)
    classes, d = w.shape
    shrink = 1.0
    owed = 0.0
    pulls = np.empty((batch_size, classes))
    for t in range(len(steps)):
        first = t * batch_size
        step = steps[t]
        size = min(batch_size, n - first)
        for r in range(size):
            i = order[first + r]
            prefetch_row(X, order[min(first + r + AHEAD, n - 1)])
            for k in range(classes):
                pulls[r, k] = shrink * row_dot(X, i, w, k) + b[k]
            factor = step * cost[first + r] * n / size
            if loss == CROSS_ENTROPY:
                to_softmax_pulls(codes[first + r], factor, pulls, r)
            else:
                pulls[r, 0] = binary_pull(loss, codes[first + r], factor, pulls[r, 0])
        shrink *= 1 - step * ridge_w
        if not shrink > 1e-3 or t == len(steps) - 1:
            for k in range(classes):
                for j in range(d):
                    w_sum[k, j] += owed * w[k, j]
                    w[k, j] *= shrink
            shrink = 1.0
            owed = 0.0
        for k in range(classes):
            b[k] *= 1 - step * ridge_b
            for r in range(size):
                if pulls[r, k] != 0:
                    add_row(X, order[first + r], pulls[r, k] / shrink, w, k)
                    add_row(X, order[first + r], -owed * pulls[r, k] / shrink, w_sum, k)
                    b[k] += on_b * pulls[r, k]
            b_sum[k] += weights[t] * b[k]
        owed += weights[t] * shrink
    for k in range(classes):
        for j in range(d):
            w_sum[k, j] += owed * w[k, j]


@compiled
def reduced_variance_sweep(
    X: FlatRows, codes: Array, cost: Array, loss: int, ridge_w: float, ridge_b: float, on_b: float,
    order: Array, steps: Array, anchor_pulls: Array, drift: Array, w: Array, b: Array,
) -> None:  # fmt: skip
    """Steps on the anchor's full loss gradient `drift`, plus the change in one row's gradient since the anchor."""
    X = borrowed_rows(X)
    w = borrowed(w)
    classes, d = w.shape
    pulls = np.empty((1, classes))
    for t in range(len(order)):
        i = order[t]
        step = steps[t]
        for k in range(classes):
            pulls[0, k] = row_dot(X, i, w, k) + b[k]
        if loss == CROSS_ENTROPY:
            to_softmax_pulls(codes[t], 1.0, pulls, 0)
        else:
            pulls[0, 0] = binary_pull(loss, codes[t], 1.0, pulls[0, 0])
        for k in range(classes):
            change = step * cost[t] * (pulls[0, k] - anchor_pulls[i, k])
            for j in range(d):
                w[k, j] -= step * (ridge_w * w[k, j] + drift[k, j])
            add_row(X, i, change, w, k)
            b[k] += on_b * change - step * (ridge_b * b[k] + drift[k, d])
