"""The user's constraints on w and b, as rows with a target and a range for their multiplier."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.problems.constraint_text import Given, read_constraint
from convexclf.problems.terms.ball import Ball
from convexclf.results import frozen
from convexclf.rows import Array, matrices

ACTIVE = 1e-9


@dataclass(frozen=True, eq=False)
class Constraints:
    """Rows g·θ ≥ t (multiplier ≥ 0), g·θ ≤ t (multiplier ≤ 0) and g·θ = t (either sign).

    With these signs a multiplier is the shadow price: the derivative of the optimum with respect to t.
    θ is the `point`: ``w.ravel()`` and then b. With more classes, b's column is zero.

    Each of the `balls` has a row of zeros. Ask for the `linear` ones alone, or for the tangents `at` a point.
    """

    coefficients: sparse.csr_array
    targets: Array
    low: Array
    high: Array
    origins: Array
    """Per row, its position among all the rows that the user gave; a two-sided row appears twice."""
    sizes: tuple[int, ...]
    balls: tuple[Ball, ...] = ()
    given: tuple[Given, ...] = ()
    """As the user gave them."""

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
            read_constraint(item, data, per_class) if isinstance(item, str) else _read(item, k, shape)
            for k, item in enumerate(items)
        ]
        if not any(np.isfinite([part.lower, part.upper]).any() for part in parts):
            return None
        lower = np.concatenate([part.lower for part in parts])
        upper = np.concatenate([part.upper for part in parts])
        above = np.flatnonzero(np.isfinite(lower))
        below = np.flatnonzero(np.isfinite(upper) & (lower != upper))
        rows = np.concatenate([above, below])
        sizes = tuple(int(part.origins.max(initial=-1)) + 1 for part in parts)
        starts = np.cumsum([0, *sizes])
        origins = np.concatenate([start + part.origins for start, part in zip(starts, parts, strict=False)])[rows]
        balls = {start: part.ball for start, part in zip(starts, parts, strict=False) if part.ball}
        return cls(
            coefficients=sparse.vstack([part.matrix for part in parts], format="csr")[rows],
            targets=np.concatenate([lower[above], upper[below]]),
            low=np.concatenate([np.where(lower == upper, -np.inf, 0)[above], np.full(len(below), -np.inf)]),
            high=np.concatenate([np.full(len(above), np.inf), np.zeros(len(below))]),
            origins=origins,
            sizes=sizes,
            balls=tuple(replace(ball, row=origins.tolist().index(origin)) for origin, ball in balls.items()),
            given=tuple(parts),
        )

    @classmethod
    def at_least(cls, matrix: sparse.csr_array, targets: Array, after: Constraints | None) -> Constraints:
        """Rows g·θ ≥ t, after any others."""
        count = len(targets)
        rows = cls(matrix, targets, np.zeros(count), np.full(count, np.inf), np.arange(count), (count,))
        if after is None:
            return rows
        return replace(
            after,
            coefficients=sparse.vstack([after.coefficients, matrix], format="csr"),
            targets=np.append(after.targets, targets),
            low=np.append(after.low, rows.low),
            high=np.append(after.high, rows.high),
            origins=np.append(after.origins, sum(after.sizes) + rows.origins),
            sizes=(*after.sizes, count),
        )

    @property
    def matrix(self) -> sparse.csr_array:
        """It is refused if there is a ball, so that none can be overlooked."""
        if self.balls:
            raise InputError(f"this call covers only linear constraints, and {self.balls[0].text} is not one")
        return self.coefficients

    @property
    def linear(self) -> Constraints:
        """With each ball left as 0 ≤ 0."""
        if not self.balls:
            return self
        targets = self.targets.copy()
        targets[[ball.row for ball in self.balls]] = 0
        return replace(self, targets=targets, balls=())

    def at(self, w: Array, normals: Mapping[int, Array] | None = None) -> Constraints:
        """With each ball replaced by its tangent. At a kink, the `normals` choose among those."""
        coefficients = self.coefficients
        for ball in self.balls:
            place = sparse.csr_array(np.eye(len(self.targets), 1, -ball.row))
            tangent = self.point(ball.norm.normal(w, (normals or {}).get(ball.row)), 0.0)
            coefficients = coefficients + place @ sparse.csr_array(tangent[None])
        return replace(self, coefficients=coefficients, balls=()) if self.balls else self

    def around(self, w: Array, normals: Mapping[int, Array]) -> Constraints:
        """Linear constraints that these imply: the tangents at w, and a box about each ball."""
        implied = self.at(w, normals)
        for ball in self.balls:
            units = sparse.eye_array(len(w) + 1, format="csr")[ball.norm.columns]
            units = matrices.rescale(units, ball.norm.factors)
            count = 2 * len(ball.norm.columns)
            origins = np.append(implied.origins, np.full(count, self.origins[ball.row]))
            sides = sparse.vstack([units, -units], format="csr")
            implied = replace(self.at_least(sides, np.full(count, -ball.radius), implied), origins=origins)
        return implied

    @staticmethod
    def point(w: Array, b: Any) -> Array:
        return np.append(w, b if w.ndim == 1 else 0.0)

    @cached_property
    def on_w(self) -> sparse.csr_array:
        return self.matrix[:, :-1]

    @cached_property
    def on_b(self) -> Array:
        return frozen(self.coefficients[:, [-1]].toarray().ravel())

    @property
    def names_b(self) -> bool:
        return bool(self.on_b.any())

    @property
    def kinds(self) -> dict[str, Array]:
        """The linear rows of each kind that occurs."""
        masks = {"lower": self.low == 0, "upper": self.high == 0, "equal": (self.low < 0) & (self.high > 0)}
        masks["upper"][[ball.row for ball in self.balls]] = False
        return {kind: np.flatnonzero(mask) for kind, mask in masks.items() if mask.any()}

    @cached_property
    def inequality_signs(self) -> Array:
        """What each of `inequalities` multiplies its row by."""
        return frozen(np.repeat([1.0, -1.0], [np.count_nonzero(self.high), np.count_nonzero(self.low)]))

    def relation(self, row: int | np.integer[Any]) -> str:
        return "<=" if self.high[row] == 0 else ">=" if self.low[row] == 0 else "="

    def inequalities(self) -> tuple[sparse.csr_array, Array, Array]:
        """The linear constraints as rows a·θ ≥ t, and the row that each came from. An equality gives two."""
        origins = np.concatenate([np.flatnonzero(self.high > 0), np.flatnonzero(self.low < 0)])
        signs = self.inequality_signs
        return matrices.rescale(self.coefficients[origins], signs), signs * self.targets[origins], origins

    def violations(self, w: Array, b: Any) -> Array:
        """By how much each row is broken."""
        shortfall = self.targets - self.at(w).matrix @ self.point(w, b)
        return np.asarray(np.maximum(shortfall * (self.high > 0), -shortfall * (self.low < 0)))

    def is_active(self, w: Array, b: Any) -> Array:
        """Which rows hold with equality. A solution is polished to rounding, so it meets those closely."""
        point = self.point(w, b)
        matrix = self.at(w).matrix
        terms = abs(matrix) @ np.abs(point) + np.abs(self.targets)
        return np.asarray(np.abs(matrix @ point - self.targets) <= ACTIVE * terms)

    def clip(self, w: Array, b: Any) -> tuple[Array, Any]:
        """w and b with every constraint on a single one of them met exactly."""
        point = self.point(w, b)
        matrix = self.coefficients
        for row in np.flatnonzero((self.violations(w, b) > 0) & (np.diff(matrix.indptr) == 1)):
            entry = matrix.indptr[row]
            point[matrix.indices[entry]] = self.targets[row] / matrix.data[entry] + 0.0
        return point[:-1].reshape(w.shape), float(point[-1]) if w.ndim == 1 else b

    def intercepts(self, w: Array) -> tuple[float, float]:
        """The least and the greatest b that the constraints allow at this w."""
        matrix, targets, _ = self.inequalities()
        on_b = matrix[:, [-1]].toarray().ravel()
        ends = (targets - matrix @ np.append(w, 0.0)) / np.where(on_b != 0, on_b, 1)
        return float(ends[on_b > 0].max(initial=-np.inf)), float(ends[on_b < 0].min(initial=np.inf))

    def box(self) -> tuple[Array, Array] | None:
        """The least and the greatest value of each entry of the `point`, if every linear row is on a single one."""
        matrix, targets, rows = self.inequalities()
        is_linear = ~np.isin(rows, [ball.row for ball in self.balls])
        matrix = matrix[is_linear]
        targets = targets[is_linear]
        if (np.diff(matrix.indptr) != 1).any():
            return None
        low = np.full(matrix.shape[1], -np.inf)
        high = np.full(matrix.shape[1], np.inf)
        is_floor = matrix.data > 0
        np.maximum.at(low, matrix.indices[is_floor], (targets / matrix.data)[is_floor])
        np.minimum.at(high, matrix.indices[~is_floor], (targets / matrix.data)[~is_floor])
        return low + 0.0, high + 0.0

    def arrays(self) -> list[Any]:
        """Whatever tells these from other constraints."""
        of_balls = [part for ball in self.balls for part in (ball.norm.columns, np.array([ball.text]))]
        return [self.coefficients, self.targets, self.low, self.high, self.origins, np.array(self.sizes), *of_balls]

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

    def texts(self, features: Sequence[str]) -> list[str]:
        """Each constraint in the user's own words, or else row by row."""
        parts = np.searchsorted(np.cumsum(self.sizes), self.origins, side="right")
        texts = []
        for k, part in enumerate(self.given):
            texts += [part.text] if part.text else [self.describe(row, features) for row in np.flatnonzero(parts == k)]
        return texts

    def describe(self, row: int | np.integer[Any], features: Sequence[str]) -> str:
        """One row as text, such as ``age - 2*bmi >= 0``."""
        part = int(np.searchsorted(np.cumsum(self.sizes), self.origins[row], side="right"))
        if part < len(self.given) and (ball := self.given[part].ball):
            return ball.text
        matrix = self.coefficients
        entries = slice(*matrix.indptr[row : row + 2])
        terms = [
            f"{'-' if value < 0 else '+'} {'' if abs(value) == 1 else f'{abs(value):.15g}*'}{features[column]}"
            for column, value in zip(matrix.indices[entries], matrix.data[entries], strict=True)
        ]
        return f"{' '.join(terms).removeprefix('+ ') or 0} {self.relation(row)} {self.targets[row]:.15g}"


def _read(item: Any, k: int, shape: tuple[int, int]) -> Given:
    """With two classes, a last entry beyond the features' is b's."""
    if isinstance(item, Given):
        return item
    if not (hasattr(item, "lb") and hasattr(item, "ub")) or hasattr(item, "fun"):
        raise InputError(
            f"constraints[{k}] is of the type {type(item).__name__}",
            advice="give one flat list of texts such as 'x0 >= 0', or of SciPy's Bounds and LinearConstraint",
        )
    classes, d = shape
    lower, upper = (np.asarray(side, float) for side in (item.lb, item.ub))
    lower, upper = (side.ravel() if side.shape == shape else side for side in (lower, upper))
    widths = (d, classes * d if classes > 1 else d + 1)
    width = widths[1] if widths[1] in (lower.size, upper.size) else d
    matrix = sparse.csr_array(item.A if hasattr(item, "A") else sparse.eye_array(width), dtype=float, copy=True)
    matrix.eliminate_zeros()
    if matrix.shape[1] not in widths or {lower.shape, upper.shape} - {(), (1,), matrix.shape[:1]}:
        more = f"or {classes} × {d} for the classes in turn, and none for b" if classes > 1 else "and perhaps one for b"
        raise InputError(f"constraints[{k}] does not fit w: it needs one entry for each of the {d} features, {more}")
    copies = classes if matrix.shape[1] == d else 1
    lower, upper = (np.tile(np.broadcast_to(side, matrix.shape[0]), copies) for side in (lower, upper))
    matrix = sparse.csr_array(sparse.block_diag([matrix] * copies, format="csr"))
    if not np.isfinite(matrix.data).all() or np.isnan([lower, upper]).any():
        raise InputError(f"constraints[{k}] holds NaN or an infinite coefficient: use ±inf only for an absent bound")
    if len(bad := np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))):
        raise InputError(
            f"constraints[{k}] cannot be met: entry {bad[0]} must lie between {lower[bad[0]]} and {upper[bad[0]]}"
        )
    matrix.resize((matrix.shape[0], classes * d + 1))
    return Given(matrix, lower, upper, np.arange(len(lower)))
