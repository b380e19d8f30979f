"""The change of variables under which the columns are centred and of one size.

With θ = (w·scale, b + w·centre) the margins are A·θ, where row i of A is yᵢ((xᵢ − centre)/scale, 1), and the
penalty is ½ Σ ridgeⱼθⱼ². The problem is the same one. A is never formed for more rows than a caller asks for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.losses import EPS, per_row
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array, Matrix

PROBE_ROWS = 63  # Enough rows to see that a column sits far from zero.
INVISIBLE = 1e-11  # Scores this small change the objective by far less than the certificate's tolerance.
OFF_CENTRE = 3.0  # Such a column is this many spreads from zero, so centring it adds few entries to a sparse X.


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix A as an operator. For softmax, θ and the margins have one column per class."""

    X: Matrix
    signs: Array
    centre: Array
    uncentred: Array
    """What is still to be subtracted from X: a large dense X is centred a block at a time."""
    scale: Array
    has_intercept: bool
    ridge: Array
    norms: Array
    """The length of each column of A, over the problem's rows of positive weight, before any `basis`."""
    basis: Array | None = None
    """If given, the variables are θ's coordinates in these columns."""

    @classmethod
    def of(cls, problem: Problem) -> Design:
        X = problem.X
        n, d = problem.X.shape
        norms = problem.data.column_norms
        centre = uncentred = _centre(problem) if problem.intercept == "free" else np.zeros(d)
        if centre.any():
            if sparse.issparse(X) or rows.block_rows(X) == n:
                X = rows.shift(X, centre)
                uncentred = np.zeros(d)
            kept = (B if problem.sample_weight.all() else B[problem.sample_weight[at] > 0] for at, B in rows.blocks(X))
            norms = np.sqrt(sum(rows.column_squares(rows.shift(block, uncentred)) for block in kept))
        sizes = norms / np.sqrt(np.count_nonzero(problem.sample_weight))
        scale = np.ldexp(1.0, np.frexp(sizes)[1])  # Powers of two divide exactly.
        width = d + (problem.intercept != "none")
        ridge = problem.ridge / np.append(scale, 1) ** 2
        norms = np.append(norms / scale, np.sqrt(n))
        return cls(X, problem.signs, centre, uncentred, scale, width > d, ridge[:width], norms[:width])

    @classmethod
    def of_matrix(cls, A: Matrix) -> Design:
        """A given matrix behind the same operations."""
        zeros = np.zeros(A.shape[1])
        norms = np.sqrt(rows.column_squares(A))
        return cls(A, np.ones(A.shape[0]), zeros, zeros, zeros + 1, False, zeros, norms)

    @property
    def n(self) -> int:
        return len(self.signs)

    @property
    def width(self) -> int:
        return len(self.ridge)

    @property
    def entries(self) -> int:
        """The work of one pass over the rows."""
        return rows.stored(self.X) + 4 * self.n

    def on(self, chosen: Array) -> Design:
        """The chosen rows, copied."""
        X = rows.shift(rows.take(self.X, chosen), self.uncentred)
        return replace(self, X=X, signs=self.signs[chosen], uncentred=np.zeros_like(self.centre))

    def for_many_products(self) -> Design:
        """A few sparse rows made dense, because every sparse operation has a large fixed cost."""
        is_few = sparse.issparse(self.X) and np.prod(self.X.shape) <= 2 * rows.BLOCK_ENTRIES
        return replace(self, X=rows.dense(self.X)) if is_few else self

    def in_basis(self, basis: Array) -> Design:
        """The unpenalised problem on the span of `basis`, whose columns make A's orthogonal and of length √n."""
        return replace(self, basis=basis, ridge=np.zeros(basis.shape[1]))

    def blocks(self) -> Iterator[tuple[slice, Matrix]]:
        """The centred rows of X."""
        return ((where, rows.shift(block, self.uncentred)) for where, block in rows.blocks(self.X))

    def margins(self, theta: Array) -> Array:
        """A·θ."""
        w, b = self._weights(theta)
        scores = np.concatenate([B @ w for _, B in self.blocks()]) if self.uncentred.any() else self.X @ w
        scores += b
        scores *= per_row(self.signs, scores)
        return np.asarray(scores)

    def combine(self, u: Array) -> Array:
        """Aᵀ·u."""
        u = u * per_row(self.signs, u)
        if sparse.issparse(self.X) and rows.block_rows(self.X) == self.n:
            return self._reduce(self._transposed @ u, u.sum(axis=0))
        return self._reduce(sum(block.T @ u[where] for where, block in self.blocks()), u.sum(axis=0))

    def there_and_back(self, theta: Array, through: Callable[[slice, Array], Array]) -> tuple[Array, Array]:
        """A·θ and Aᵀ·through(rows, A·θ), reading each block of X from memory once."""
        if rows.block_rows(self.X) == self.n:
            margins = self.margins(theta)
            return margins, self.combine(through(slice(None), margins))
        w, b = self._weights(theta)
        margins = np.empty((self.n, *theta.shape[1:]))
        on_w = 0.0
        on_b = 0.0
        for where, block in self.blocks():
            signs = per_row(self.signs[where], theta)
            margins[where] = (block @ w + b) * signs
            u = through(where, margins[where]) * signs
            on_w = on_w + block.T @ u
            on_b = on_b + u.sum(axis=0)
        return margins, self._reduce(on_w, on_b)

    def gram(self, weights: Array) -> Array:
        """Aᵀ·diag(weights)·A."""
        if 2 * np.count_nonzero(weights) < self.n:
            used = np.flatnonzero(weights)
            return self.on(used).gram(weights[used]) if len(used) else np.zeros((self.width, self.width))
        if self.basis is not None:  # Forming the Gram matrix first would square the condition number.
            return np.asarray(sum(rows.gram(self._explicit(B), weights[where]) for where, B in self.blocks()))
        d = len(self.scale)
        total = np.zeros((self.width, self.width))
        for where, block in self.blocks():
            total[:d, :d] += rows.gram(block, weights[where])
            if self.has_intercept:
                total[d] += np.append(weights[where] @ block, weights[where].sum())
        total[:d, d:] = total[d:, :d].T
        divisors = np.append(self.scale, 1)[: self.width]
        return np.asarray(total / np.outer(divisors, divisors))

    def diagonal(self, weights: Array) -> Array:
        """The diagonal of `gram`, for one column of weights or several."""
        squares = sum((block * block).T @ weights[where] for where, block in self.blocks())
        return self._reduce(squares / per_row(self.scale, weights), weights.sum(axis=0))

    def matrix(self) -> Matrix:
        """A itself, as sparse as X."""
        return rows.rescale(self._explicit(rows.shift(self.X, self.uncentred)), self.signs)

    def dense_rows(self, chosen: Array) -> Array:
        """The chosen rows of A as an ndarray."""
        block = rows.dense(rows.take(self.X, chosen)) - self.uncentred
        return np.asarray(self._explicit(block) * self.signs[chosen, None])

    def to_user(self, theta: Array) -> tuple[Array, Any]:
        w, b = self._weights(theta)
        b = b - self.centre @ w
        return w.T + 0.0, float(b) + 0.0 if theta.ndim == 1 else b

    def from_user(self, w: Array, b: Any) -> Array:
        theta = np.concatenate([(w * self.scale).T, [b + w @ self.centre]])[: len(self.scale) + self.has_intercept]
        return np.asarray(theta if self.basis is None else np.linalg.lstsq(self.basis, theta)[0])

    def without_noise(self, theta: Array, alpha: Array) -> Array:
        """θ with w exactly zero, if the SVM's w = Σαᵢyᵢxᵢ is nothing but the rounding of that sum."""
        d = len(self.scale)
        sizes = np.abs(theta[:d])
        rounding = 8 * EPS * np.linalg.norm(alpha) * self.norms[:d]
        if sizes.max() > INVISIBLE or (self.ridge[:d] * sizes > rounding).any():
            return theta
        b = theta[d:]
        return np.append(np.zeros(d), np.where(np.abs(np.abs(b) - 1) < INVISIBLE, np.sign(b), b))

    def rows_on_w(self, G: Matrix) -> Array:
        """Linear functions of the user's w, as rows that act on θ."""
        scaled = rows.dense(G) / self.scale
        scaled = np.hstack([scaled, np.zeros((len(scaled), int(self.has_intercept)))])
        return np.asarray(scaled if self.basis is None else scaled @ self.basis)

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T

    def _explicit(self, block: Matrix) -> Matrix:
        block = rows.rescale(block, by_column=1 / self.scale)
        block = rows.with_ones(block) if self.has_intercept else block
        return block if self.basis is None else block @ self.basis

    def _weights(self, theta: Array) -> tuple[Array, Any]:
        theta = theta if self.basis is None else self.basis @ theta
        d = len(self.scale)
        return theta[:d] / per_row(self.scale, theta), theta[d] if self.has_intercept else np.zeros(theta.shape[1:])

    def _reduce(self, on_w: Any, on_b: Any) -> Array:
        total = on_w / per_row(self.scale, on_w)
        total = np.concatenate([total, [on_b]]) if self.has_intercept else total
        return np.asarray(total if self.basis is None else self.basis.T @ total)


def _centre(problem: Problem) -> Array:
    """A middle value of each column that is far from zero. It is one of the data, so subtracting it is exact."""
    used = np.flatnonzero(problem.sample_weight) if not problem.sample_weight.all() else None
    count = problem.X.shape[0] if used is None else len(used)
    picks = np.linspace(0, count - 1, min(count, PROBE_ROWS)).astype(int)
    probe = rows.take(problem.X, picks if used is None else used[picks])
    centre = np.zeros(problem.X.shape[1])
    columns: Any = slice(None)
    if sparse.issparse(probe):
        columns = np.flatnonzero(np.bincount(probe.indices, minlength=len(centre)) == len(picks))
        probe = probe[:, columns].toarray()
    middle = np.sort(probe, axis=0)[len(picks) // 2]
    spread = np.sqrt(np.mean((probe - middle) ** 2, axis=0))
    centre[columns] = np.where(np.abs(middle) > OFF_CENTRE * spread, middle, 0.0)
    return centre
