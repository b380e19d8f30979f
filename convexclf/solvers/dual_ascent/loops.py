"""The compiled loops of the dual method. w has shape (1, d)."""

import numpy as np

from convexclf.rows import Array
from convexclf.rows.compiled import FlatRows, add_row, borrowed, borrowed_rows, compiled, prefetch_row, row_dot

AHEAD = 2  # Rows are fetched from memory this far before they are needed.
SAFELY_BOUND = 0.1  # A row this far on its bound's side of the margin is skipped in three epochs of four.


@compiled
def ascend(
    X: FlatRows, signs: Array, on_b: Array, targets: Array, low: Array, high: Array,
    squares: Array, constant: float, is_free: bool, alpha: Array, w: Array, b: float, epochs: int, seed: int,
) -> float:  # fmt: skip
    """Maximise the dual over one multiplier at a time, in random order. Updates α and w, and returns b."""
    X = borrowed_rows(X)
    w = borrowed(w)
    n = len(alpha)
    state = np.uint64(2 * seed + 1)
    order = np.arange(n)
    resting = np.zeros(n, np.bool_)
    balance = 0.0
    for i in range(n):
        balance += alpha[i] * signs[i] * on_b[i]
    for epoch in range(epochs):
        for k in range(n):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = k + np.int64(((state >> np.uint64(32)) * np.uint64(n - k)) >> np.uint64(32))
            order[k], order[other] = order[other], order[k]
        visited = order if epoch % 4 == 3 else order[~resting[order]]
        for k, i in enumerate(visited):
            prefetch_row(X, visited[min(k + AHEAD, len(visited) - 1)])
            shortfall = targets[i] - signs[i] * (row_dot(X, i, w, 0) + b * on_b[i])
            resting[i] = (alpha[i] == low[i] and shortfall < -SAFELY_BOUND) or (
                alpha[i] == high[i] and shortfall > SAFELY_BOUND
            )
            moved = min(max(alpha[i] + shortfall / max(squares[i] + constant * on_b[i], 1e-150), low[i]), high[i])
            if moved != alpha[i]:
                change = (moved - alpha[i]) * signs[i]
                alpha[i] = moved
                add_row(X, i, change, w, 0)
                b = b + constant * change * on_b[i]
                balance = balance + change * on_b[i]
        if is_free:  # The method of multipliers on Σαᵢyᵢ = 0.
            b += constant * balance
    return b


@compiled
def conjugate_gradients(
    X: FlatRows, on_b: Array, residual: Array, squares: Array, constant: float, is_free: bool,
    beta: Array, w: Array, accuracy: float, most: int,
) -> tuple[float, float]:  # fmt: skip
    """Add to the yᵢαᵢ of these rows, and to w, until their scores have gained the `residual`, which is updated.

    Returns the change of b and the worst residual.
    """
    X = borrowed_rows(X)
    w = borrowed(w)
    count = len(residual)
    direction = np.zeros(count)
    curved = np.empty(count)
    weights = np.empty(count)
    change = np.empty(w.shape)
    total = b = 0.0
    for k in range(count):
        length = squares[k] + constant * on_b[k]
        weights[k] = 1 / max(length, 1e-150) if length > 0 else 1.0
        total += weights[k] * on_b[k]
    previous = np.inf
    worst = 0.0
    for iteration in range(most + 1):
        shift = 0.0
        size = 0.0
        worst = 0.0
        if is_free:  # b takes the mean residual, which also keeps every direction within Σαᵢyᵢ = 0.
            for k in range(count):
                shift += weights[k] * on_b[k] * residual[k] / total
        b += shift
        for k in range(count):
            residual[k] -= shift * on_b[k]
            size = size + weights[k] * residual[k] ** 2
            worst = max(worst, abs(residual[k]))
        if not accuracy < worst < 1e3 or iteration == most:
            break
        change[:] = 0
        in_b = curvature = 0.0
        for k in range(count):
            direction[k] = weights[k] * residual[k] + size / previous * direction[k]
            add_row(X, k, direction[k], change, 0)
            in_b += constant * on_b[k] * direction[k]
        for k in range(count):
            curved[k] = row_dot(X, k, change, 0) + in_b * on_b[k]
            curvature += direction[k] * curved[k]
        if not curvature > 0:
            break
        length = size / curvature
        previous = size
        for k in range(count):
            beta[k] += length * direction[k]
            residual[k] -= length * curved[k]
        for j in range(w.shape[1]):
            w[0, j] += length * change[0, j]
        b += length * in_b
    return b, worst
