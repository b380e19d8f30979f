"""The pairs of a row and a class as the rows of a matrix, which makes a multi-class hinge a binary one.

Pair (i, k) has the row (e_yᵢ − eₖ) ⊗ (xᵢ, 1), so its margin is row i's score for its own class minus that for class k.
Arrays of pairs have a column for every class, and the entry for a row's own class is zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import WestonWatkins
from convexclf.problems.operator import Precision, Pull
from convexclf.rows import EPS, Array, Matrix, as_rows, rounding
from convexclf.rows.rounding import Bounded, Precise


@dataclass(frozen=True, eq=False)
class Pairs:
    design: Design
    codes: Array
    """Each row's own class, or any other that its pairs are measured from."""

    @property
    def signs(self) -> Array:
        return self.design.signs

    @property
    def ridge(self) -> Array:
        return self.design.ridge

    @property
    def norms(self) -> Array:
        """At least the length of each column."""
        classes = self.design.scores_per_row
        return np.repeat(self.design.norms * np.sqrt(classes), classes)

    @property
    def is_own(self) -> Array:
        return np.asarray(self.codes[:, None] == np.arange(self.design.scores_per_row))

    def on(self, chosen: Array) -> Pairs:
        """Those of the chosen rows."""
        return Pairs(self.design.on(chosen), self.codes[chosen])

    def times(self, theta: Array) -> Array:
        scores = self.design.times(theta)
        return np.asarray(scores[_own(self.codes)] - scores)

    margins = times

    def adjoint(self, u: Array) -> Array:
        return self.design.adjoint(WestonWatkins(self.codes).on_scores(u.reshape(len(self.codes), -1)))

    def sparse_rows(self, chosen: Array) -> sparse.csr_array:
        """The rows of the chosen pairs, which are numbered row by row."""
        classes = self.design.scores_per_row
        rows, rivals = np.divmod(chosen, classes)
        entries = sparse.coo_array(self.design.on(rows).matrix())

        def in_class(of_pair: Array) -> sparse.csr_array:
            columns = entries.col * classes + of_pair[entries.row]
            return sparse.csr_array((entries.data, (entries.row, columns)), (len(chosen), self.design.size))

        return in_class(self.codes[rows]) - in_class(rivals)

    def dense_rows(self, chosen: Array) -> Array:
        return np.asarray(self.sparse_rows(chosen).toarray())

    def bounded_times(self, w: Array, b: Any, level: float, *, precise: bool, among: Array | None = None) -> Bounded:
        if not precise:
            scores = self.design.bounded_times(w, b, 0.0, precise=False)
            own = _own(self.codes)
            values = (scores.values[own] - scores.values) - level
            errors = scores.errors + scores.errors[own] + rounding.in_subtraction(scores.values) + EPS
            values[own] = errors[own] = 0
            return Bounded.of(values, errors)

        def on_block(block: Matrix, codes: Array) -> Array:
            """A pair's margin keeps digits that its two scores would lose."""
            rows = as_rows(block)
            by_class = [vars(rounding.precise_times(rows, w[k]).plus(b[k])).values() for k in range(len(b))]
            high, low, error = map(np.column_stack, zip(*by_class, strict=True))
            own = _own(codes)
            values, errors = Precise(-high, -low, error).plus(high[own], low[own], error[own]).plus(-level).rounded()
            values[own] = errors[own] = 0
            return np.stack([values, errors], axis=1)

        rows = self.design.data.rows
        both = rows.map(on_block, self.codes) if among is None else rows.among(among).map(on_block, self.codes[among])
        return Bounded.of(both[:, 0], both[:, 1])

    def bounded_adjoint(self, u: Array, precise: Precision) -> Pull:
        """Each row's sum over its rivals, which is its weight on its own class, is kept in doubled precision."""
        sums = sum((Precise(by_rival, 0.0, 0.0) for by_rival in u.T[1:]), Precise(u[:, 0], 0.0, 0.0))
        is_own = self.is_own
        leading = self.design.bounded_adjoint(np.where(is_own, sums.high[:, None], -u), precise)
        total = leading.plus(self.design.bounded_adjoint(is_own * sums.low[:, None], False))
        return total._replace(errors=total.errors + (u.shape[1] * EPS) ** 2 * total.sizes)


def _own(codes: Array) -> tuple[Array, Array]:
    """The index of each row's own class, as a column."""
    return np.arange(len(codes))[:, None], codes[:, None]
