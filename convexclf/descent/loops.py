"""The compiled per-row loops. w has one row per class, or one for a binary problem; `loss` is an `address_of`.

`codes`, `cost`, `offsets` and the `slopes` of the losses' linear parts are in the order of the visit, and the last two
are empty if the problem has none. Weight j's ridge is `ridge_w` plus `extra_ridge[j]`.
"""

import numba
import numpy as np

from convexclf.problems.losses.base import Loss
from convexclf.rows import Array
from convexclf.rows.compiled import (
    FlatRows,
    add_row,
    borrowed,
    borrowed_rows,
    caller,
    compiled,
    compiled_callback,
    inlined,
    pointer_into,
    prefetch_row,
    row_dot,
)

AHEAD = 6  # Rows are fetched from memory this far before they are needed.

_SCALAR_FORM = numba.float64(numba.float64)
_ROW_FORM = numba.void(numba.types.CPointer(numba.float64), numba.int64, numba.int64)
_call_scalar_form = caller(_SCALAR_FORM)
_call_row_form = caller(_ROW_FORM)


def address_of(loss: Loss, classes: int) -> int:
    """Where the loops find the loss's dual weights, compiled."""
    if classes == 1:
        return int(compiled_callback(loss.scalar_dual_weight, _SCALAR_FORM).address)
    return int(compiled_callback(loss.row_dual_weights, _ROW_FORM).address)


@inlined
def signed_dual_weight(loss: int, code: int, score: float) -> float:
    """Minus a binary loss's derivative in the score."""
    y = 2.0 * code - 1
    weight: float = _call_scalar_form(loss, (y * score,))
    return y * weight


@inlined
def to_dual_weights(loss: int, code: int, factor: float, scores: Array, r: int) -> None:
    """Replace row r of the scores by `factor` times minus a multi-class loss's derivative in each."""
    classes = scores.shape[1]
    row = pointer_into(scores, scores.ctypes.data + np.uintp(r * classes * scores.itemsize))
    _call_row_form(loss, (row, classes, np.int64(code)))
    for k in range(classes):
        scores[r, k] *= factor


@compiled
def sweep(
    X: FlatRows, codes: Array, cost: Array, offsets: Array, slopes: Array, loss: int,
    ridge_w: float, extra_ridge: Array, ridge_b: float, on_b: float,
    order: Array, batch_size: int, steps: Array, weights: Array, w: Array, b: Array, w_sum: Array, b_sum: Array,
) -> None:  # fmt: skip
    """One step per batch of `order`, adding each iterate times its weight to the sums.

    So that a step costs only its rows' non-zeros, the true w is shrink·w and the true sum is w_sum + owed·w. That
    needs one ridge for all weights.
    """
    X = borrowed_rows(X)
    w = borrowed(w)
    w_sum = borrowed(w_sum)
    n = len(order)
    classes, d = w.shape
    shrink = 1.0
    owed = 0.0
    is_uneven = extra_ridge.any()
    duals = np.empty((batch_size, classes))
    for t in range(len(steps)):
        first = t * batch_size
        step = steps[t]
        size = min(batch_size, n - first)
        for r in range(size):
            i = order[first + r]
            prefetch_row(X, order[min(first + r + AHEAD, n - 1)])
            for k in range(classes):
                duals[r, k] = shrink * row_dot(X, i, w, k) + b[k]
            if len(offsets):
                duals[r, 0] += offsets[first + r]
            factor = step * cost[first + r] * n / size
            if classes > 1:
                to_dual_weights(loss, codes[first + r], factor, duals, r)
            else:
                duals[r, 0] = factor * signed_dual_weight(loss, codes[first + r], duals[r, 0])
            if len(slopes):
                for k in range(classes):
                    duals[r, k] -= factor * slopes[first + r, k]
        before = shrink
        shrink *= 1 - step * ridge_w
        if is_uneven or not shrink > 1e-3 or t == len(steps) - 1:
            for k in range(classes):
                for j in range(d):
                    w_sum[k, j] += owed * w[k, j]
                    w[k, j] *= shrink - before * step * extra_ridge[j]
            shrink = 1.0
            owed = 0.0
        for k in range(classes):
            b[k] *= 1 - step * ridge_b
            for r in range(size):
                if duals[r, k] != 0:
                    add_row(X, order[first + r], duals[r, k] / shrink, w, k)
                    add_row(X, order[first + r], -owed * duals[r, k] / shrink, w_sum, k)
                    b[k] += on_b * duals[r, k]
            b_sum[k] += weights[t] * b[k]
        owed += weights[t] * shrink
    for k in range(classes):
        for j in range(d):
            w_sum[k, j] += owed * w[k, j]


@compiled
def reduced_variance_sweep(
    X: FlatRows, codes: Array, cost: Array, offsets: Array, slopes: Array, loss: int,
    ridge_w: float, extra_ridge: Array, ridge_b: float, on_b: float,
    order: Array, steps: Array, anchor_duals: Array, full_gradient: Array, w: Array, b: Array,
) -> None:  # fmt: skip
    """Steps on the anchor's gradient of all the losses, plus the change in one row's gradient since the anchor."""
    X = borrowed_rows(X)
    w = borrowed(w)
    classes, d = w.shape
    duals = np.empty((1, classes))
    for t in range(len(order)):
        i = order[t]
        step = steps[t]
        for k in range(classes):
            duals[0, k] = row_dot(X, i, w, k) + b[k]
        if len(offsets):
            duals[0, 0] += offsets[t]
        if classes > 1:
            to_dual_weights(loss, codes[t], 1.0, duals, 0)
        else:
            duals[0, 0] = signed_dual_weight(loss, codes[t], duals[0, 0])
        for k in range(classes):
            if len(slopes):
                duals[0, k] -= slopes[t, k]
            change = step * cost[t] * (duals[0, k] - anchor_duals[i, k])
            for j in range(d):
                w[k, j] -= step * ((ridge_w + extra_ridge[j]) * w[k, j] + full_gradient[k, j])
            add_row(X, i, change, w, k)
            b[k] += on_b * change - step * (ridge_b * b[k] + full_gradient[k, d])
