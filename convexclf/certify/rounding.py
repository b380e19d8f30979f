"""Products with a bound on their rounding error: plain, and in about twice float64's precision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.design import Design
from convexclf.problems.losses import EPS, per_row
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows
from convexclf.rows.matrices import Array, Matrix

SUM_ERROR = 32 * EPS  # Relative error of np.sum (pairwise) over non-negative terms, each good to a few ulps.


def gamma(terms: int) -> float:
    """The relative error of a dot product of this length, in any order of summation (Higham's γ, rounded up)."""
    return 0.51 * EPS * (terms + 4)


def combine_error(X: Matrix) -> float:
    """γ for `rows.combine`: one block's sum, then the sum of the blocks."""
    size = rows.block_rows(X)
    return gamma(size + X.shape[0] // size + 16)


def _halves(a: Array) -> tuple[Array, Array]:
    """Veltkamp's split into two parts of 26 bits, whose products are exact."""
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _two_sum(a: Any, b: Any) -> tuple[Array, Array]:
    """Knuth's a + b as the rounded sum and its exact error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@dataclass(frozen=True)
class Precise:
    """Numbers high + low that are within `error` of the truth."""

    high: Any
    low: Any
    error: Any

    def plus(self, high: Any, low: Any = 0.0, error: Any = 0.0) -> "Precise":
        total, lost = _two_sum(self.high, high)
        slack = EPS * (np.abs(self.low) + np.abs(low) + np.abs(lost))
        return Precise(total, self.low + low + lost, self.error + error + slack)

    def rounded(self) -> tuple[Array, Array]:
        value = self.high + self.low
        return value, self.error + EPS * np.abs(value)


def precise_product(A: Matrix, v: Array) -> Precise:
    """A·v. Each term is split without error (Dekker), and the leading bits are summed without error (Rump)."""
    if isinstance(A, np.ndarray):
        ones = np.ones(len(v))
        return _precise_row_sums(A, v, lambda terms: terms @ ones, np.s_[:, None], len(v))
    entries = sparse.coo_array(A)
    row_sums = partial(np.bincount, entries.row, minlength=A.shape[0])
    return _precise_row_sums(entries.data, v[entries.col], row_sums, entries.row, len(v))


def _precise_row_sums(a: Array, b: Array, row_sums: Callable[[Array], Array], own_row: Any, length: int) -> Precise:
    """Σ a·b by rows of this `length`. `own_row` indexes an array of one value per row so that it fits the terms."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    terms = a * b
    lost = a_low * b_low - (((terms - a_high * b_high) - a_low * b_high) - a_high * b_low)
    # Adding and subtracting a large power of two rounds every term to one grid, on which their sum is exact.
    grid = np.ldexp(4.0, np.frexp(row_sums(np.abs(terms)))[1])[own_row]
    leading = (terms + grid) - grid
    rest = (terms - leading) + lost
    return Precise(row_sums(leading), row_sums(rest), gamma(length) * row_sums(np.abs(rest)))


def precise_sum(values: Array) -> tuple[float, float]:
    """The sum and a bound on its error."""
    grid = np.ldexp(4.0, np.frexp(np.abs(values).sum())[1])
    leading = (values + grid) - grid
    rest = values - leading
    value, error = Precise(leading.sum(), rest.sum(), gamma(len(values)) * np.abs(rest).sum()).rounded()
    return float(value), float(error)


def precise_combine(X: Matrix, u: Array) -> Precise:
    """Xᵀ·u."""
    total = Precise(np.zeros(X.shape[1]), 0.0, 0.0)
    for where, block in rows.blocks(X):
        used = np.flatnonzero(u[where])
        part = precise_product(rows.take(block, used).T, u[where][used])
        total = total.plus(part.high, part.low, part.error)
    return total


def precise_force(problem: Problem, design: Design, u: Array) -> tuple[Array, Array]:
    """Σ uᵢ(xᵢ, 1) in the design's coordinates, and its error."""
    total, total_error = precise_sum(u)
    offset = design.centre * total
    slack = np.abs(design.centre) * total_error + EPS * np.abs(offset)
    on_w, error = precise_combine(problem.X, u).plus(-offset, error=slack).rounded()
    force = np.append(on_w / design.scale, [total] * design.has_intercept)
    error = np.append(error / design.scale, [total_error] * design.has_intercept)
    if design.basis is None:
        return force, error
    return force @ design.basis, (error + gamma(len(force)) * np.abs(force)) @ np.abs(design.basis)


def precise_scores(X: Matrix, w: Array, offset: Any, b: float) -> tuple[Array, Array]:
    """X·w + b − offset, and each entry's error."""
    if not w.any():
        return Precise(np.zeros(X.shape[0]), 0.0, 0.0).plus(b).plus(-offset).rounded()
    parts = [precise_product(block, w) for _, block in rows.blocks(X)]
    whole = Precise(*(np.concatenate([vars(part)[name] for part in parts]) for name in ("high", "low", "error")))
    return whole.plus(b).plus(-offset).rounded()


@dataclass(frozen=True)
class Bounded:
    """Computed values. Each is within `errors` of the truth, and the vector of errors is no longer than `norm`."""

    values: Array
    errors: Array
    norm: float

    def weighted_error(self, weights: Array) -> float:
        """A bound on Σ |weightᵢ · errorᵢ|."""
        by_norm = float(np.linalg.norm(weights)) * self.norm
        return min(by_norm, float(np.sum(np.abs(weights) * self.errors))) if any(self.errors.strides) else by_norm


def bounded_margins(problem: Problem, w: Array, b: Any, *, precise: bool, level: float = 0.0) -> Bounded:
    """The margins minus `level`, on the user's own data."""
    X = problem.X
    signs = problem.signs
    if precise:
        classes = [
            precise_scores(X, *each)
            for each in zip(np.atleast_2d(w), [level * signs] * np.size(b), np.ravel(b), strict=True)
        ]
        values, errors = (np.column_stack(part).reshape(-1, *np.shape(b)) for part in zip(*classes, strict=True))
        return Bounded(values * per_row(signs, values), errors, float(np.linalg.norm(errors)))
    values = problem.margins(w, b) - level
    if sparse.issparse(X):
        errors = gamma(int(np.diff(X.indptr).max())) * (abs(X) @ np.abs(w.T) + np.abs(b) + level)
        return Bounded(values, errors, float(np.linalg.norm(errors)))
    # The columns' norms bound |X|·|w| without another pass over X.
    sizes = np.abs(w) @ problem.data.column_norms + np.sqrt(len(signs)) * (np.abs(b) + level)
    norm = gamma(X.shape[1]) * float(np.linalg.norm(sizes))
    return Bounded(values, np.broadcast_to(norm, values.shape), norm)
