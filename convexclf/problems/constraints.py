"""The user's linear constraints on w and b, as rows with a target and a range for their multiplier."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data import labels
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.problems.constraint_text import parse_constraint
from convexclf.results import frozen
from convexclf.rows import Array, matrices

ACTIVE = 1e-9
EVERY_WEIGHT = "w"
INTERCEPT = "b"  # A feature that has either name comes first.

Rows = tuple[sparse.csr_array, Array, Array]
"""A matrix, with the least and the greatest value of each row."""


@dataclass(frozen=True, eq=False)
class Constraints:
    """Rows g·θ ≥ t (multiplier ≥ 0), g·θ ≤ t (multiplier ≤ 0) and g·θ = t (either sign).

    With these signs a multiplier is the shadow price: the derivative of the optimum with respect to t.
    θ is the `point`: ``w.ravel()`` and then b. With more classes, b's column is zero.
    """

    matrix: sparse.csr_array
    targets: Array
    low: Array
    high: Array
    origins: Array
    """Per row, its position among all the rows that the user gave; a two-sided row appears twice."""
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, given: Any, data: Dataset, *, per_class: bool = False) -> Constraints | None:
        """Read a list of SciPy `Bounds` and `LinearConstraint`, or of texts such as ``"age >= 0"``.

        With a row of w `per_class`, a constraint that names no class holds for each.
        """
        if given is None or isinstance(given, Constraints):
            return given
        items = given if isinstance(given, list | tuple) else [given]
        shape = (len(data.classes) if per_class else 1, data.rows.d)
        parts = [
            _parsed(item, data, per_class) if isinstance(item, str) else _read(item, k, shape)
            for k, item in enumerate(items)
        ]
        if not any(np.isfinite(part[1:]).any() for part in parts):
            return None
        lower, upper = (np.concatenate([part[side] for part in parts]) for side in (1, 2))
        above = np.flatnonzero(np.isfinite(lower))
        below = np.flatnonzero(np.isfinite(upper) & (lower != upper))
        origins = np.concatenate([above, below])
        return cls(
            matrix=sparse.vstack([part[0] for part in parts], format="csr")[origins],
            targets=np.concatenate([lower[above], upper[below]]),
            low=np.concatenate([np.where(lower == upper, -np.inf, 0)[above], np.full(len(below), -np.inf)]),
            high=np.concatenate([np.full(len(above), np.inf), np.zeros(len(below))]),
            origins=origins,
            sizes=tuple(len(part[1]) for part in parts),
        )

    @classmethod
    def at_least(cls, matrix: sparse.csr_array, targets: Array, after: Constraints | None) -> Constraints:
        """Rows g·θ ≥ t, after any others."""
        count = len(targets)
        own = cls(matrix, targets, np.zeros(count), np.full(count, np.inf), np.arange(count), (count,))
        if after is None:
            return own
        return cls(
            matrix=sparse.vstack([after.matrix, matrix], format="csr"),
            targets=np.append(after.targets, targets),
            low=np.append(after.low, own.low),
            high=np.append(after.high, own.high),
            origins=np.append(after.origins, sum(after.sizes) + own.origins),
            sizes=(*after.sizes, count),
        )

    @staticmethod
    def point(w: Array, b: Any) -> Array:
        return np.append(w, b if w.ndim == 1 else 0.0)

    @cached_property
    def on_w(self) -> sparse.csr_array:
        return self.matrix[:, :-1]

    @cached_property
    def on_b(self) -> Array:
        return frozen(self.matrix[:, [-1]].toarray().ravel())

    @property
    def names_b(self) -> bool:
        return bool(self.on_b.any())

    @property
    def kinds(self) -> dict[str, Array]:
        """The rows of each kind that occurs."""
        masks = {"lower": self.low == 0, "upper": self.high == 0, "equal": (self.low < 0) & (self.high > 0)}
        return {kind: np.flatnonzero(mask) for kind, mask in masks.items() if mask.any()}

    @cached_property
    def inequality_signs(self) -> Array:
        """What each of `inequalities` multiplies its row by."""
        return frozen(np.repeat([1.0, -1.0], [np.count_nonzero(self.high), np.count_nonzero(self.low)]))

    def relation(self, row: int | np.integer[Any]) -> str:
        return "<=" if self.high[row] == 0 else ">=" if self.low[row] == 0 else "="

    def inequalities(self) -> tuple[sparse.csr_array, Array, Array]:
        """The constraints as rows a·θ ≥ t, and the row that each came from. An equality gives two."""
        origins = np.concatenate([np.flatnonzero(self.high > 0), np.flatnonzero(self.low < 0)])
        signs = self.inequality_signs
        return matrices.rescale(self.matrix[origins], signs), signs * self.targets[origins], origins

    def violations(self, w: Array, b: Any) -> Array:
        """By how much each row is broken."""
        shortfall = self.targets - self.matrix @ self.point(w, b)
        return np.asarray(np.maximum(shortfall * (self.high > 0), -shortfall * (self.low < 0)))

    def is_active(self, w: Array, b: Any) -> Array:
        """Which rows hold with equality. A solution is polished to rounding, so it meets those closely."""
        point = self.point(w, b)
        terms = abs(self.matrix) @ np.abs(point) + np.abs(self.targets)
        return np.asarray(np.abs(self.matrix @ point - self.targets) <= ACTIVE * terms)

    def clip(self, w: Array, b: Any) -> tuple[Array, Any]:
        """w and b with every constraint on a single one of them met exactly."""
        point = self.point(w, b)
        for row in np.flatnonzero((self.violations(w, b) > 0) & (np.diff(self.matrix.indptr) == 1)):
            entry = self.matrix.indptr[row]
            point[self.matrix.indices[entry]] = self.targets[row] / self.matrix.data[entry] + 0.0
        return point[:-1].reshape(w.shape), float(point[-1]) if w.ndim == 1 else b

    def intercepts(self, w: Array) -> tuple[float, float]:
        """The least and the greatest b that the constraints allow at this w."""
        matrix, targets, _ = self.inequalities()
        on_b = matrix[:, [-1]].toarray().ravel()
        ends = (targets - matrix @ np.append(w, 0.0)) / np.where(on_b != 0, on_b, 1)
        return float(ends[on_b > 0].max(initial=-np.inf)), float(ends[on_b < 0].min(initial=np.inf))

    def box(self) -> tuple[Array, Array] | None:
        """The least and the greatest value of each entry of the `point`, if every constraint is on a single one."""
        matrix, targets, _ = self.inequalities()
        if (np.diff(matrix.indptr) != 1).any():
            return None
        low = np.full(matrix.shape[1], -np.inf)
        high = np.full(matrix.shape[1], np.inf)
        is_floor = matrix.data > 0
        np.maximum.at(low, matrix.indices[is_floor], (targets / matrix.data)[is_floor])
        np.minimum.at(high, matrix.indices[~is_floor], (targets / matrix.data)[~is_floor])
        return low + 0.0, high + 0.0

    def check_contrasts(self, is_free: Array, features: Sequence[str]) -> None:
        """Refuse a constraint that adding one number to every class's weight of an unpenalised feature would meet."""
        for j in np.flatnonzero(is_free).tolist():
            if any(map(math.fsum, self.on_w[:, j :: len(features)].toarray())):
                raise InputError(
                    f"{features[j]} has no penalty, so only the differences between its classes' weights are fitted: "
                    "constrain such a difference, or give it a positive penalty_factor"
                )

    def prices(self, multipliers: Array) -> tuple[Array, ...]:
        """The multipliers as one array per constraint that the user gave."""
        return tuple(np.split(np.bincount(self.origins, multipliers, sum(self.sizes)), np.cumsum(self.sizes)[:-1]))

    def describe(self, row: int | np.integer[Any], features: Sequence[str]) -> str:
        """One row as text, such as ``age - 2*bmi >= 0``."""
        entries = slice(*self.matrix.indptr[row : row + 2])
        terms = [
            f"{'-' if value < 0 else '+'} {'' if abs(value) == 1 else f'{abs(value):.15g}*'}{features[column]}"
            for column, value in zip(self.matrix.indices[entries], self.matrix.data[entries], strict=True)
        ]
        return f"{' '.join(terms).removeprefix('+ ') or 0} {self.relation(row)} {self.targets[row]:.15g}"


def names_by_class(data: Dataset) -> tuple[str, ...]:
    """A name for each entry of ``w.ravel()``, such as ``age[setosa]``."""
    return tuple(f"{name}[{label}]" for label in labels.as_scalars(data.classes) for name in data.features)


def _parsed(text: str, data: Dataset, per_class: bool) -> Rows:
    """A feature with no class named stands for its weight in each class in turn, and w for each feature's in turn."""
    d = data.rows.d
    by_class = names_by_class(data) if per_class else ()
    coefficients, lower, upper = parse_constraint(text, (*data.features, *by_class, EVERY_WEIGHT, INTERCEPT))
    in_each, named, of_every, on_b = map(sparse.csr_array, np.hsplit(coefficients, [d, -2, -1]))
    if per_class and on_b.nnz:
        raise InputError(f"the constraint {text!r} names b, which only a problem of two classes takes")
    if of_every.nnz:
        repeated = np.repeat(np.arange(len(lower)), d)
        in_each = sparse.csr_array(in_each[repeated] + sparse.kron(of_every, sparse.eye_array(d)))
        named, on_b, lower, upper = (part[repeated] for part in (named, on_b, lower, upper))
    on_w = named if per_class else in_each
    if per_class and in_each.nnz:
        repeated = np.tile(np.arange(len(lower)), len(data.classes))
        on_w = sparse.block_diag([in_each] * len(data.classes), format="csr") + named[repeated]
        on_b, lower, upper = (part[repeated] for part in (on_b, lower, upper))
    matrix = sparse.csr_array(sparse.hstack([on_w, on_b], format="csr"))
    matrix.eliminate_zeros()
    return matrix, lower, upper


def _read(item: Any, k: int, shape: tuple[int, int]) -> Rows:
    if not (hasattr(item, "lb") and hasattr(item, "ub")) or hasattr(item, "fun"):
        raise InputError(f"constraints[{k}] is a {type(item).__name__}: use scipy.optimize.Bounds or LinearConstraint")
    classes, d = shape
    lower, upper = (np.asarray(side, float) for side in (item.lb, item.ub))
    lower, upper = (side.ravel() if side.shape == shape else side for side in (lower, upper))
    width = classes * d if classes * d in (lower.size, upper.size) else d
    matrix = sparse.csr_array(item.A if hasattr(item, "A") else sparse.eye_array(width), dtype=float, copy=True)
    matrix.eliminate_zeros()
    if matrix.shape[1] not in (d, classes * d) or {lower.shape, upper.shape} - {(), (1,), matrix.shape[:1]}:
        per_class = f", or {classes} × {d} for the classes in turn" if classes > 1 else ""
        raise InputError(
            f"constraints[{k}] does not fit w: it needs one entry for each of the {d} features{per_class}, none for b"
        )
    copies = classes * d // matrix.shape[1]
    lower, upper = (np.tile(np.broadcast_to(side, matrix.shape[0]), copies) for side in (lower, upper))
    matrix = sparse.csr_array(sparse.block_diag([matrix] * copies, format="csr"))
    if not np.isfinite(matrix.data).all() or np.isnan([lower, upper]).any():
        raise InputError(f"constraints[{k}] holds NaN or an infinite coefficient: use ±inf only for an absent bound")
    if len(bad := np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))):
        raise InputError(
            f"constraints[{k}] cannot be met: entry {bad[0]} must lie between {lower[bad[0]]} and {upper[bad[0]]}"
        )
    matrix.resize((matrix.shape[0], classes * d + 1))
    return matrix, lower, upper
