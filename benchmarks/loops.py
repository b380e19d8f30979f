"""A training loop in plain NumPy, into which one bug at a time can be planted. It shares no code with convexclf."""

from dataclasses import dataclass

import numpy as np

BUGS = {
    "wrong sign": "wrong_sign",
    "wrong sign on the losses only": "wrong_sign",
    "factor of 2 lost": "factor_of_2",
    "sum for mean": "sum_for_mean",
    "mean for sum": "mean_for_sum",
    "penalty once per row": "penalty_per_row",
    "penalty divided by the batch": "penalty_scaled",
    "penalty times the batch's share": "penalty_scaled",
    "b decayed": "b_decayed",
    "b frozen": "b_frozen",
    "b updated with the wrong sign": "b_sign",
    "scores with minus b": "b_sign",
    "0/1 labels": "zero_one_labels",
    "hinge tested at 0": "hinge_at_zero",
    "b from the new w": "b_from_new_w",
    "gradients never zeroed": "not_zeroed",
    "short batch": "short_batch",
}
"""Each with the name that `verify_steps` should give it."""


@dataclass
class Loop:
    """It minimises `strength`·‖w‖² plus the mean loss, or plus the sum. Labels are 0, 1, ..."""

    X: np.ndarray
    y: np.ndarray
    loss: str
    steps: np.ndarray
    strength: float = 0.01
    is_mean: bool = True
    batches: list | None = None
    momentum: float = 0.0
    dtype: type = np.float64
    start: float = 0.0
    """The size of the random weights that it starts from."""

    def can_have(self, bug):
        sizes = {len(self.y)} if self.batches is None else set(map(len, self.batches))
        needs = {
            "sum for mean": self.is_mean and max(sizes) > 1,
            "mean for sum": not self.is_mean and max(sizes) > 1,
            "penalty once per row": not self.is_mean or max(sizes) > 1,
            "penalty divided by the batch": max(sizes) > 1,
            "penalty times the batch's share": self.batches is not None,
            "0/1 labels": self.loss != "softmax",
            "hinge tested at 0": self.loss == "hinge",
            "short batch": len(sizes) > 1,
        }
        return needs.get(bug, True)

    def slopes(self, rows, w, b, bug):
        """The derivative of each row's loss in its scores."""
        scores = self.X[rows].astype(self.dtype) @ w.T + (-b if bug == "scores with minus b" else b)
        if self.loss == "softmax":
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True) - np.eye(len(w), dtype=self.dtype)[self.y[rows]]
        y = (self.y[rows] if bug == "0/1 labels" else 2 * self.y[rows] - 1).astype(self.dtype)
        if self.loss == "logistic":
            return -y / (1 + np.exp(y * scores))
        return -y * (y * scores <= 0 if bug == "hinge tested at 0" else y * scores < 1)

    def gradient(self, rows, w, b, bug):
        n = len(self.y)
        divisor = max(map(len, self.batches)) if bug == "short batch" else len(rows)
        is_own_loss_only = bug == "penalty once per row" and self.batches is not None and len(self.batches[0]) == 1
        factor = (1 if self.is_mean or bug == "mean for sum" or is_own_loss_only else n) / divisor
        factor *= {"sum for mean": len(rows), "wrong sign on the losses only": -1}.get(bug, 1)
        on_penalty = {
            "factor of 2 lost": 1 / 2,
            "penalty once per row": len(rows),
            "penalty divided by the batch": 1 / len(rows),
            "penalty times the batch's share": len(rows) / n,
        }
        decay = 2 * self.strength * on_penalty.get(bug, 1)
        slopes = self.slopes(rows, w, b, bug)
        on_w = factor * (slopes.T @ self.X[rows].astype(self.dtype)) + decay * w
        on_b = factor * slopes.sum(axis=0) + (decay * b if bug == "b decayed" else 0)
        return on_w, on_b * {"b frozen": 0, "b updated with the wrong sign": -1, "scores with minus b": -1}.get(bug, 1)

    @np.errstate(over="ignore")
    def run(self, bug=None):
        """The start, and (w, b) after each update."""
        classes = (self.y.max() + 1,) if self.loss == "softmax" else ()
        random = np.random.default_rng(0)
        w = (self.start * random.standard_normal((*classes, self.X.shape[1]))).astype(self.dtype)
        b = np.asarray(self.start * random.standard_normal(classes), self.dtype)
        iterates = [(w, b)]
        total_w = total_b = velocity_w = velocity_b = 0
        for t, step in enumerate(self.steps.tolist()):
            rows = np.arange(len(self.y)) if self.batches is None else self.batches[t]
            signed_step = step if bug == "wrong sign" else -step
            kept = int(bug == "gradients never zeroed")
            on_w, on_b = self.gradient(rows, w, b, bug)

            total_w = kept * total_w + on_w
            velocity_w = self.momentum * velocity_w + total_w
            w = w + signed_step * velocity_w

            if bug == "b from the new w":
                on_b = self.gradient(rows, w, b, bug)[1]
            total_b = kept * total_b + on_b
            velocity_b = self.momentum * velocity_b + total_b
            b = b + signed_step * velocity_b
            iterates.append((w, b))
        return iterates


def shuffled_batches(n, size, count, random):
    """Epoch after epoch, each of which ends in a short batch unless `size` divides n."""
    epochs = (random.permutation(n) for _ in range(1 + count * size // n))
    return [order[start : start + size] for order in epochs for start in range(0, n, size)][:count]
