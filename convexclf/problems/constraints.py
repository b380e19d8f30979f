"""The user's linear constraints on w, as rows with a target and a range for their multiplier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.errors import InputError
from convexclf.io.dataset import Dataset
from convexclf.problems.constraint_text import parse_constraint
from convexclf.rows import Array, matrices


@dataclass(frozen=True, eq=False)
class Constraints:
    """Rows g·w ≥ t (multiplier ≥ 0), g·w ≤ t (multiplier ≤ 0) and g·w = t (either sign).

    With these signs a multiplier is the shadow price: the derivative of the optimum with respect to t.
    """

    matrix: sparse.csr_array
    targets: Array
    low: Array
    high: Array
    origins: Array
    """Per row, its position among all the rows that the user gave; a two-sided row appears twice."""
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, given: Any, data: Dataset) -> Constraints | None:
        """Read a list of SciPy `Bounds` and `LinearConstraint`, or of texts such as ``"age >= 0"``."""
        if given is None or isinstance(given, Constraints):
            return given
        items = given if isinstance(given, list | tuple) else [given]
        parts = [
            _read(parse_constraint(item, data.features) if isinstance(item, str) else item, k, data.X.shape[1])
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

    @property
    def kinds(self) -> dict[str, Array]:
        """The rows of each kind that occurs."""
        masks = {"lower": self.low == 0, "upper": self.high == 0, "equal": (self.low < 0) & (self.high > 0)}
        return {kind: np.flatnonzero(mask) for kind, mask in masks.items() if mask.any()}

    def inequalities(self) -> tuple[sparse.csr_array, Array, Array]:
        """The constraints as rows a·w ≥ t, and the row that each came from. An equality gives two."""
        origins = np.concatenate([np.flatnonzero(self.high > 0), np.flatnonzero(self.low < 0)])
        signs = np.where(np.arange(len(origins)) < np.count_nonzero(self.high), 1.0, -1.0)
        return matrices.rescale(self.matrix[origins], signs), signs * self.targets[origins], origins

    def violations(self, w: Array) -> Array:
        """By how much each row is broken."""
        shortfall = self.targets - self.matrix @ w
        return np.asarray(np.maximum(shortfall * (self.high > 0), -shortfall * (self.low < 0)))

    def clip(self, w: Array) -> Array:
        """w with every constraint on a single weight met exactly."""
        w = w.copy()
        for row in np.flatnonzero((self.violations(w) > 0) & (np.diff(self.matrix.indptr) == 1)):
            entry = self.matrix.indptr[row]
            w[self.matrix.indices[entry]] = self.targets[row] / self.matrix.data[entry] + 0.0
        return w

    def prices(self, multipliers: Array) -> tuple[Array, ...]:
        """The multipliers as one array per constraint that the user gave."""
        return tuple(np.split(np.bincount(self.origins, multipliers, sum(self.sizes)), np.cumsum(self.sizes)[:-1]))

    def describe(self, row: int | np.integer[Any], features: Sequence[str]) -> str:
        """One row as text, such as ``age - 2*bmi >= 0``."""
        entries = self.matrix[[row]]
        terms = [
            f"{'-' if value < 0 else '+'} {'' if abs(value) == 1 else f'{abs(value):.15g}*'}{features[column]}"
            for column, value in zip(entries.indices, entries.data, strict=True)
        ]
        relation = "<=" if self.high[row] == 0 else ">=" if self.low[row] == 0 else "="
        return f"{' '.join(terms).removeprefix('+ ') or 0} {relation} {self.targets[row]:.15g}"


def _read(item: Any, k: int, d: int) -> tuple[sparse.csr_array, Array, Array]:
    if not (hasattr(item, "lb") and hasattr(item, "ub")) or hasattr(item, "fun"):
        raise InputError(f"constraints[{k}] is a {type(item).__name__}: use scipy.optimize.Bounds or LinearConstraint")
    matrix = sparse.csr_array(item.A, dtype=float, copy=True) if hasattr(item, "A") else sparse.eye_array(d).tocsr()
    matrix.eliminate_zeros()
    if matrix.shape[1] != d or {np.size(item.lb), np.size(item.ub)} - {1, matrix.shape[0]}:
        raise InputError(
            f"constraints[{k}] does not fit w: it needs one entry for each of the {d} features, none for b"
        )
    lower, upper = (np.broadcast_to(np.asarray(side, float), matrix.shape[0]) for side in (item.lb, item.ub))
    if not np.isfinite(matrix.data).all() or np.isnan([lower, upper]).any():
        raise InputError(f"constraints[{k}] holds NaN or an infinite coefficient: use ±inf only for an absent bound")
    if len(bad := np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))):
        raise InputError(
            f"constraints[{k}] cannot be met: entry {bad[0]} must lie between {lower[bad[0]]} and {upper[bad[0]]}"
        )
    return matrix, lower, upper
