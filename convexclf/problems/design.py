"""The design matrix: the same problem in variables under which the columns are centred and of one size.

With θ = (w·scale, b + w·centre) the margins are A·θ, where row i of A is yᵢ((xᵢ − centre)/scale, 1), and the
penalty's quadratic part is ½ Σ ridgeⱼθⱼ². A is never formed for more rows than a caller asks for.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data.dataset import Dataset
from convexclf.problems.operator import Precision, Pull, joined
from convexclf.results import freeze
from convexclf.rows import EPS, Array, Matrix, Rows, as_rows, matrices, rounding
from convexclf.rows.base import add_each
from convexclf.rows.matrices import per_row
from convexclf.rows.rounding import Bounded, gamma

PROBE_ROWS = 63  # Enough rows to see that a column sits far from zero.
OFF_CENTRE = 3.0  # Such a column is this many standard deviations from zero, so a sparse X gains few entries.


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix A as an operator on the vector θ.

    With more classes, θ holds each column's entries side by side, and the margins are the classes' scores.
    """

    data: Any
    """The user's own rows, on which the bounded products are taken. It is None for a part of them."""
    rows: Rows
    """xᵢ − centre."""
    signs: Array
    centre: Array
    scale: Array
    has_intercept: bool
    ridge: Array
    """For each entry of θ."""
    norms: Array
    """The length of each column of A, over the problem's rows of positive weight, before any `basis`."""
    classes: tuple[int, ...] = ()
    """With more than two, their number."""
    basis: Array | None = None
    """If given, the variables are θ's coordinates in these columns."""
    offset: Array | None = None
    """What the problem's offset adds to each margin."""
    sums_to_zero: Any = True
    """The columns whose entries can be taken to sum to zero over the classes, since adding to all changes no loss."""

    def __post_init__(self) -> None:
        freeze(*vars(self).values())  # Routes and the certificate share one design.

    @classmethod
    def of(cls, data: Dataset, signs: Array, ridge: Array, has_intercept: bool, classes: tuple[int, ...]) -> Design:
        """`ridge` is in the user's units, with b's last. The columns are centred only if b is free."""
        rows = data.rows
        norms = data.column_norms
        centre = _centre(data) if has_intercept and not ridge[-1] else np.zeros(rows.d)
        if centre.any():
            rows = rows.centred(centre)
            norms = np.sqrt(rows.column_squares(data.weights))
        sizes = norms / np.sqrt(np.count_nonzero(data.weights))
        scale = np.ldexp(1.0, np.frexp(sizes)[1])  # Powers of two divide exactly.
        width = rows.d + has_intercept
        ridge = np.repeat((ridge / np.append(scale, 1) ** 2)[:width], math.prod(classes))
        norms = np.append(norms / scale, np.sqrt(rows.n))[:width]
        offset = None if data.offset is None else signs * data.offset
        return cls(data, rows, signs, centre, scale, has_intercept, ridge, norms, classes, None, offset)

    @classmethod
    def of_matrix(cls, A: Matrix) -> Design:
        """A given matrix behind the same operations."""
        zeros = np.zeros(A.shape[1])
        norms = np.sqrt(matrices.column_squares(A))
        return cls(None, as_rows(A), np.ones(A.shape[0]), zeros, zeros + 1, False, zeros, norms)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.width, *self.classes)

    @property
    def n(self) -> int:
        return self.rows.n

    @property
    def width(self) -> int:
        return self.size // self.scores_per_row

    @property
    def size(self) -> int:
        return len(self.ridge)

    @property
    def scores_per_row(self) -> int:
        return math.prod(self.classes)

    @property
    def inverse_ridge(self) -> Array:
        """It is zero for a coefficient that has none."""
        return np.divide(1, self.ridge, out=np.zeros(self.size), where=self.ridge > 0)

    @property
    def entries(self) -> int:
        """The work of one pass over the rows."""
        return self.rows.stored + 4 * self.n

    def on(self, chosen: Array) -> Design:
        """The chosen rows, copied."""
        return self._with_rows(self.rows.subset(chosen), chosen)

    def among(self, chosen: Array) -> Design:
        """The same for a single pass, which needs no copy."""
        return self._with_rows(self.rows.among(chosen), chosen)

    def _with_rows(self, rows: Rows, chosen: Array) -> Design:
        offset = None if self.offset is None else self.offset[chosen]
        return replace(self, data=None, rows=rows, signs=self.signs[chosen], offset=offset)

    def of_columns(self, data: Dataset, chosen: Array, has_intercept: bool) -> Design:
        """The chosen features, which `data` holds, with no ridge."""
        centre = self.centre[chosen]
        rows = data.rows.centred(centre) if centre.any() else data.rows
        norms = self.norms[np.append(chosen, [-1] * has_intercept).astype(int)]
        scale = self.scale[chosen]
        ridge = np.zeros(len(norms) * self.scores_per_row)
        return Design(
            data, rows, self.signs, centre, scale, has_intercept, ridge, norms, self.classes, None, self.offset
        )

    def of_intercept(self, is_kept: bool) -> Design:
        """Its column alone, or no column at all."""
        ones = Design.of_matrix(np.ones((self.n, int(is_kept))))
        return replace(ones, signs=self.signs, classes=self.classes, ridge=np.zeros(is_kept * self.scores_per_row))

    def in_basis(self, basis: Array) -> Design:
        """The unpenalised problem on the span of `basis`, whose columns make A's orthogonal and of length √n."""
        return replace(self, basis=basis, ridge=np.zeros(basis.shape[1] * self.scores_per_row))

    def times(self, theta: Array) -> Array:
        """A·θ."""
        w, b = self._weights(theta)
        return self.rows.map(lambda block, signs: matrices.signed_scores(block, signs, w, b), self.signs)

    def margins(self, theta: Array) -> Array:
        """The margins that the loss is given at θ."""
        margins = self.times(theta)
        return margins if self.offset is None else margins + self.offset

    def adjoint(self, u: Array) -> Array:
        """Aᵀ·u."""
        return self._to_theta(*self.rows.map_reduce(_combination, self.signs, u, reduce=add_each))

    def bounded_times(self, w: Array, b: Any, level: float, *, precise: bool, among: Array | None = None) -> Bounded:
        """The margins minus `level`, from the user's own w, b and rows."""
        data = self.data
        chosen = slice(None) if among is None else among
        rows = data.rows if among is None else data.rows.among(among)
        signs = self.signs[chosen]
        offset: Any = 0.0 if data.offset is None else data.offset[chosen]  # Only a loss of level 0 takes one.
        if precise:
            classes = zip(np.atleast_2d(w), np.ravel(b), strict=True)
            by_class = [
                rounding.precise_scores(rows, each_w, level * signs - offset, each_b) for each_w, each_b in classes
            ]
            values, errors = (np.column_stack(part).reshape(-1, *np.shape(b)) for part in zip(*by_class, strict=True))
            return Bounded.of(values * per_row(signs, values), errors)

        values = rows.map(lambda block, signs: matrices.signed_scores(block, signs, w.T, b), signs)
        values += -level if data.offset is None else signs * offset
        if rows.is_sparse:
            sizes = rows.absolute_times(w.T) + np.abs(b) + level + np.abs(offset)
            return Bounded.of(values, gamma(int(rows.row_entries().max())) * sizes)
        # The columns' norms bound |X|·|w| without another pass over X.
        sizes = np.abs(w) @ data.column_norms + np.sqrt(rows.n) * (np.abs(b) + level) + np.linalg.norm(offset)
        norm = gamma(rows.d) * float(np.linalg.norm(sizes))
        return Bounded(values, np.broadcast_to(norm, values.shape), norm)

    def bounded_adjoint(self, u: Array, precise: Precision) -> Pull:
        """Σ uᵢyᵢ(xᵢ − centre, 1), in the user's units. Its last entry is always summed precisely."""
        signed = u * per_row(self.signs, u)
        by_class = np.atleast_2d(signed.T)
        on_b, b_errors = np.transpose([rounding.precise_sum(each) for each in by_class])
        lengths = np.append(self.norms[: self.rows.d] * self.scale, np.sqrt(self.n))
        sizes = np.outer(matrices.column_norms(u), lengths)
        errors = rounding.combine_error(self.rows) * sizes[:, :-1]
        on_w = np.zeros_like(errors) if precise is True else np.atleast_2d(self.rows.combine(signed).T)
        if precise is not False:
            rows = self.data.rows
            is_few = precise is not True and 4 * len(precise) <= rows.d and rows.is_local
            columns = precise if is_few else slice(None)
            rows = as_rows(rows.columns(columns)) if is_few else rows
            centre = self.centre[columns]
            for k, each in enumerate(by_class):
                shift = centre * on_b[k]
                slack = np.abs(centre) * b_errors[k] + EPS * np.abs(shift)
                total = rounding.precise_combine(rows, each).plus(-shift, error=slack)
                on_w[k, columns], errors[k, columns] = total.rounded()
        shape = (*u.shape[1:], -1)
        return Pull(*(each.reshape(shape) for each in (joined(on_w, on_b), joined(errors, b_errors), sizes)))

    def on_theta(self, values: Array, errors: Any = 0.0) -> tuple[Array, Array]:
        """A pull in this design's own variables, and its errors there."""
        scales = np.append(self.scale, [1.0] * self.has_intercept)
        values, errors = ((each[..., : len(scales)] / scales).T for each in np.broadcast_arrays(values, errors))
        if self.basis is None:
            return values, errors
        return self.basis.T @ values, np.abs(self.basis.T) @ (errors + gamma(len(scales)) * np.abs(values))

    def sweep(self, theta: Array, weigh: Callable[..., tuple[Any, ...]], *per_row: Any) -> tuple[Any, ...]:
        """Aᵀ·u and then some sums, where ``weigh(A·θ, *per_row)`` gives a block's u and then its terms of those.

        Each block is read from memory once.
        """
        w, b = self._weights(theta)

        def on_block(block: Matrix, signs: Array, *parts: Any) -> tuple[Any, ...]:
            u, *terms = weigh(matrices.signed_scores(block, signs, w, b), *parts)
            return *_combination(block, signs, u), *terms

        on_w, on_b, *sums = self.rows.map_reduce(on_block, self.signs, *per_row, reduce=add_each)
        return self._to_theta(on_w, on_b), *sums

    def sweep_with_gram(self, theta: Array, weigh: Callable[..., tuple[Any, ...]], *per_row: Any) -> tuple[Any, ...]:
        """The same, where the first term is the weights of a rough `gram`. The design must `fit_float32`."""
        w, b = self._weights(theta)

        def on_block(block: Array, signs: Array, *parts: Any) -> tuple[Any, ...]:
            u, weights, *terms = weigh(matrices.signed_scores(block, signs, w, b), *parts)
            return *_combination(block, signs, u), matrices.rough_gram_with_ones(block, weights), *terms

        on_w, on_b, gram, *sums = self.rows.map_reduce(on_block, self.signs, *per_row, reduce=add_each)
        divisors = np.append(self.scale, 1)
        return self._to_theta(on_w, on_b), (gram / np.outer(divisors, divisors))[: self.width, : self.width], *sums

    @property
    def fits_float32(self) -> bool:
        """Whether the rows are dense, and their squares far from float32's limits."""
        return not self.rows.is_sparse and self.basis is None and bool(np.abs(np.log10(self.scale)).max() < 12)

    def gram(self, weights: Array) -> Array:
        """Aᵀ·diag(weights)·A."""
        if 2 * np.count_nonzero(weights) < self.n:
            used = np.flatnonzero(weights)
            return self.among(used).gram(weights[used]) if len(used) else np.zeros((self.width, self.width))
        if self.basis is not None:  # Forming the Gram matrix first would square the condition number.
            unsigned = self.unsigned
            return self.rows.map_reduce(lambda block, weights: matrices.gram(unsigned(block), weights), weights)
        divisors = np.append(self.scale, 1)[: self.width]
        return np.asarray(self.rows.gram(weights, with_ones=self.has_intercept) / np.outer(divisors, divisors))

    def diagonal(self, weights: Array) -> Array:
        """The diagonal of `gram`, for one column of weights or several. In a basis it is only an estimate."""
        if self.basis is not None:
            return np.resize(weights.sum(axis=0), self.size)
        squares = self.rows.map_reduce(lambda block, weights: (block * block).T @ weights, weights)
        return self._to_theta(squares / per_row(self.scale, weights), weights.sum(axis=0))

    def row_lengths(self) -> Array:
        """Of A's rows, before any `basis`."""
        factors = 1 / self.scale
        squares = self.rows.map(lambda block: matrices.row_squares(matrices.rescale(block, None, factors)))
        return np.asarray(np.sqrt(squares + self.has_intercept))

    def matrix(self) -> Matrix:
        """A itself, as sparse as X."""
        return matrices.rescale(self.unsigned(self.rows.whole()), self.signs)

    def sparse_rows(self, chosen: Array) -> sparse.csr_array:
        return sparse.csr_array(self.on(chosen).matrix())

    def dense_rows(self, chosen: Array) -> Array:
        """The chosen rows of A as an ndarray."""
        return np.asarray(self.unsigned(matrices.dense(self.rows.take(chosen))) * self.signs[chosen, None])

    def intercept_row(self) -> sparse.csr_array:
        """The user's b as a linear function of θ, before any `basis`."""
        return sparse.csr_array(np.append(-self.centre / self.scale, 1.0)[None, :])

    def to_user(self, theta: Array) -> tuple[Array, Any]:
        """w and b. θ may also be a matrix with a line for each column, whose own columns are mapped one by one."""
        w, b = self._weights(theta)
        b = b - self.centre @ w
        return w.T + 0.0, float(b) + 0.0 if w.ndim == 1 else b

    def from_user(self, w: Array, b: Any) -> Array:
        theta = np.concatenate([(w * self.scale).T, [b + w @ self.centre]])[: self.rows.d + self.has_intercept]
        theta = theta if self.basis is None else np.linalg.lstsq(self.basis, theta)[0]
        return np.asarray(theta.ravel())

    def without_shared_part(self, theta: Array) -> Array:
        """θ with the columns that can sum to zero over the classes doing so."""
        if not self.classes:
            return theta
        theta = theta.reshape(self.shape).copy()
        columns = slice(None) if self.sums_to_zero is True else np.flatnonzero(self.sums_to_zero)
        theta[columns] -= theta[columns].mean(axis=1, keepdims=True)
        return theta.ravel()

    @property
    def unsigned(self) -> Callable[[Matrix], Matrix]:
        """The map from a block of centred rows to those of A without their factors yᵢ. It holds no rows itself."""
        return partial(_unsigned, scale=self.scale, has_intercept=self.has_intercept, basis=self.basis)

    def _weights(self, theta: Array) -> tuple[Array, Any]:
        """The weights of the centred columns, and the intercept that goes with them."""
        theta = theta.reshape(self.shape) if theta.ndim == 1 else theta
        theta = theta if self.basis is None else self.basis @ theta
        d = self.rows.d
        return theta[:d] / per_row(self.scale, theta), theta[d] if self.has_intercept else np.zeros(theta.shape[1:])

    def _to_theta(self, on_w: Array, on_b: Any) -> Array:
        """The transpose of `_weights`."""
        total = on_w / per_row(self.scale, on_w)
        total = np.concatenate([total, [on_b]]) if self.has_intercept else total
        return np.asarray(total if self.basis is None else self.basis.T @ total).ravel()


def _unsigned(block: Matrix, scale: Array, has_intercept: bool, basis: Array | None) -> Matrix:
    block = matrices.rescale(block, by_column=1 / scale)
    block = matrices.with_ones(block) if has_intercept else block
    return block if basis is None else block @ basis


def _combination(block: Matrix, signs: Array, u: Array) -> tuple[Array, Array]:
    signed = u * per_row(signs, u)
    return matrices.combine(block, signed), signed.sum(axis=0)


def _centre(data: Dataset) -> Array:
    """A middle value of each column that is far from zero. It is one of the data, so subtracting it is exact."""
    used = np.flatnonzero(data.weights) if not data.weights.all() else None
    count = data.rows.n if used is None else len(used)
    picks = np.linspace(0, count - 1, min(count, PROBE_ROWS)).astype(int)
    probe = data.rows.take(picks if used is None else used[picks])
    centre = np.zeros(data.rows.d)
    columns: Any = slice(None)
    if not isinstance(probe, np.ndarray):
        columns = np.flatnonzero(np.bincount(probe.indices, minlength=len(centre)) == len(picks))
        probe = probe[:, columns].toarray()
    middle = np.sort(probe, axis=0)[len(picks) // 2]
    deviation = np.sqrt(np.mean((probe - middle) ** 2, axis=0))
    centre[columns] = np.where(np.abs(middle) > OFF_CENTRE * deviation, middle, 0.0)
    return centre
