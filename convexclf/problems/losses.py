"""The losses in NumPy, each as a function of the margin m.

A row's *pull* is −ℓ′(m): at an optimum its multiplier α is its cost times its pull. A row's *Fenchel–Young gap* is
cℓ(m) + (cℓ)*(−α) + αm ≥ 0, which is zero exactly when α and m belong together. The duality gap is the sum of these.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, Self

import numpy as np
from scipy import special

from convexclf.rows.matrices import Array

EPS = float(np.finfo(float).eps)


class Loss:
    """A convex loss on each row's margin."""

    text: ClassVar[str]
    smoothness: ClassVar[float | None] = None
    """The largest curvature, or None where the loss has a kink."""
    largest_pull: ClassVar[float] = 1.0
    is_likelihood: ClassVar[bool] = False

    def value(self, m: Array) -> Array:
        raise NotImplementedError

    def pull(self, m: Array) -> Array:
        raise NotImplementedError

    def curvature(self, m: Array) -> Array:
        """ℓ″(m), or the diagonal of the Hessian in the scores."""
        raise NotImplementedError

    def bend(self, m: Array) -> Bend:
        """The Hessian in the margins, as a linear map."""
        return Bend(self.curvature(m))

    def young(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        """An upper bound on each row's Fenchel–Young gap, given 1 − m to within `error`."""
        raise NotImplementedError

    def on(self, rows: Array | slice) -> Self:
        """The loss of the chosen rows."""
        return self


@dataclass(frozen=True)
class Bend:
    """Each row's second derivative."""

    values: Array

    def times(self, change: Array) -> Array:
        return np.asarray(self.values * change)

    def on(self, rows: slice) -> Self:
        return type(self)(self.values[rows])

    def terms(self) -> Iterator[tuple[Array, Array]]:
        """Pairs (h, e) such that row i's Hessian is Σ hᵢ·eeᵀ, with h ≥ 0."""
        yield self.values, np.ones(1)


class Hinge(Loss):
    text = "max(0, 1 − mᵢ)"

    def value(self, m: Array) -> Array:
        return np.asarray(np.maximum(1 - m, 0))

    def pull(self, m: Array) -> Array:
        return (m < 1).astype(float)

    def young(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        # With an infinite cost the row is a constraint, and the certificate charges its violation separately.
        unused = np.where(np.isfinite(cost), cost - alpha, alpha)
        return np.asarray(unused * np.maximum(shortfall + error, 0) + alpha * np.maximum(error - shortfall, 0))


@dataclass(frozen=True)
class SmoothedHinge(Loss):
    """The hinge with its kink rounded over |1 − m| < width, so that Newton's method applies."""

    width: float

    def pull(self, m: Array) -> Array:
        pull = 1 + self.width - m
        pull /= 2 * self.width
        return np.asarray(pull.clip(0, 1, out=pull))

    def curvature(self, m: Array) -> Array:
        return np.asarray((np.abs(1 - m) < self.width) / (2 * self.width))


class SquaredHinge(Loss):
    text = "max(0, 1 − mᵢ)²"
    smoothness = 2.0
    largest_pull = np.inf

    def value(self, m: Array) -> Array:
        return np.asarray(np.maximum(1 - m, 0) ** 2)

    def pull(self, m: Array) -> Array:
        return np.asarray(2 * np.maximum(1 - m, 0))

    def curvature(self, m: Array) -> Array:
        return 2.0 * (m < 1)

    def young(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        slack = np.maximum(shortfall, 0)
        mismatch = np.abs(alpha / (2 * cost) - slack) + error + 2 * EPS * slack
        return np.asarray(cost * mismatch**2 + alpha * np.maximum(error - shortfall, 0))


class LogLoss(Loss):
    text = "log(1 + exp(−mᵢ))"
    smoothness = 0.25
    is_likelihood = True

    def value(self, m: Array) -> Array:
        return np.asarray(np.log1p(np.exp(-np.abs(m))) - np.minimum(m, 0))

    def pull(self, m: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(m)))

    def curvature(self, m: Array) -> Array:
        tail = np.exp(-np.abs(m))
        return np.asarray(tail / (1 + tail) ** 2)

    def young(self, shortfall: Array, error: Array, alpha: Array, cost: Array) -> Array:
        m = 1 - shortfall
        p = alpha / cost
        terms = np.array([self.value(m), p * m, special.xlogy(p, p), special.xlog1py(1 - p, -p)])
        doubt = (error + EPS * (1 + np.abs(m))) * (p + self.pull(m)) + 8 * EPS * np.abs(terms).sum(axis=0)
        return np.asarray(cost * (terms.sum(axis=0) + doubt))


@dataclass(frozen=True, eq=False)
class CrossEntropy(Loss):
    """The softmax loss. A row's margins are its K scores; nothing here subtracts a probability from 1."""

    codes: Array
    text = "(log Σₖ exp(wₖ·xᵢ + bₖ) − the true class's score)"
    smoothness = 0.5
    is_likelihood = True

    def value(self, m: Array) -> Array:
        rows = np.arange(len(m))
        best = m.argmax(axis=1)
        others = np.exp(m - m[rows, best][:, None])
        others[rows, best] = 0
        return np.asarray(m[rows, best] - m[rows, self.codes] + np.log1p(others.sum(axis=1)))

    def pull(self, m: Array) -> Array:
        rows = np.arange(len(m))
        pull = -special.softmax(m, axis=1)
        pull[rows, self.codes] = 0
        pull[rows, self.codes] = -pull.sum(axis=1)
        return np.asarray(pull)

    def curvature(self, m: Array) -> Array:
        p = special.softmax(m, axis=1)
        return np.asarray(p * (p @ (1 - np.eye(m.shape[1]))))

    def bend(self, m: Array) -> Bend:
        return SoftmaxBend(special.softmax(m, axis=1))

    def on(self, rows: Array | slice) -> Self:
        return type(self)(self.codes[rows])


class SoftmaxBend(Bend):
    """diag(p) − ppᵀ, which is the sum over pairs of classes of pₖpₗ(eₖ − eₗ)(eₖ − eₗ)ᵀ."""

    def times(self, change: Array) -> Array:
        change = change - np.take_along_axis(change, self.values.argmax(axis=1)[:, None], axis=1)
        weighted = self.values * change
        return np.asarray(weighted - self.values * weighted.sum(axis=1, keepdims=True))

    def terms(self) -> Iterator[tuple[Array, Array]]:
        unit = np.eye(self.values.shape[1])
        for k, other in combinations(range(len(unit)), 2):
            yield self.values[:, k] * self.values[:, other], unit[k] - unit[other]


def per_row(values: Array, like: Array) -> Array:
    """`values`, shaped to multiply `like` row by row whether it has one column or one per class."""
    return values if like.ndim == 1 else values[:, None]
