"""The repair of an SVM with unpenalised weights, by a step of the multipliers that are strictly inside their bounds.

Let each of those have some room, within which it can move either way, and let B hold their rows on the unpenalised
coefficients, each times its room. In units of the rooms, the shortest step that cancels a pull g there has a length
λ ≤ ‖g‖/σ_min(B). So if λ ≤ 1, every multiplier stays within its bounds, and the pull on any other coefficient changes
by at most λ times the length of the same rows' column for that coefficient.

Where those rows do not span every direction, as on indicator columns, g must lie in their span exactly. Fractions show
that, and the coefficients on which they are independent then settle the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from convexclf.certify.exact.ratios import RationalRows, Ratios, integer_array, integer_matrix
from convexclf.certify.free_part import FreePart
from convexclf.certify.gap import DualPoint, Repaired
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pairs import Pairs
from convexclf.problems.terms.constraints import HardRows, LinearConstraints
from convexclf.rows import EPS, Array, matrices
from convexclf.rows.rounding import gamma

FIRST_ROWS = 20  # Per coefficient. Those with the most room nearly always do.
MOST_ENTRIES = 3e7  # Of B.
MOST_FRACTIONS = 3e6
ROUNDED_UP = 1.01  # Far more than the rounding of a length.


class Movers(NamedTuple):
    """Multipliers that can move: those of some margins, and then those of some constraints."""

    reference: Array
    """With more classes, the class from which each row's pairs are measured."""
    places: Array
    constraints: Array
    room: Array
    cost: Array
    """The most that each can add to the gap within its room."""

    def roomiest(self, count: int) -> Movers:
        kept = np.sort(np.argsort(-self.room[: len(self.places)])[:count])
        both = np.append(kept, np.arange(len(self.places), len(self.room)))
        return self._replace(places=self.places[kept], room=self.room[both], cost=self.cost[both])


@dataclass(frozen=True, eq=False)
class InteriorStep:
    problem: Canonical
    free: FreePart

    def __call__(self, point: DualPoint, _: float) -> Repaired | None:
        design = self.problem.design
        pull = point.pull
        values, errors = (part.ravel() for part in design.on_theta(pull.values, pull.errors))
        for movers, equations in self._attempts(point):
            B = matrices.rescale(self._rows(movers, design), movers.room)
            length = _step_length(matrices.dense(B[:, equations]), np.abs(values[equations]) + errors[equations])
            if length <= 1:
                moves = ROUNDED_UP * length * np.sqrt(matrices.column_squares(B)).reshape(design.shape)
                in_theta = np.zeros(self.problem.shape)
                in_theta[..., : design.width] = moves.T * np.append(design.scale, 1.0)[: design.width]
                is_open = np.append(np.ones(design.rows.d, bool), self.problem.has_penalised_intercept)
                is_open[self.free.columns] = False
                cost = length * float(movers.cost.sum())
                return Repaired(pull._replace(errors=pull.errors + in_theta), is_open, cost)
        return None

    def _attempts(self, point: DualPoint) -> Iterator[tuple[Movers, Array]]:
        movers = self._movers(point)
        first = FIRST_ROWS * len(self._equations)
        if len(movers.places) > first:
            yield movers.roomiest(first), self._equations
        if len(movers.room) * len(self._equations) <= MOST_ENTRIES:
            yield movers, self._equations
            if point.precise is True and (independent := self._spanning(point, movers)) is not None:
                yield movers, independent

    @cached_property
    def _equations(self) -> Array:
        """The places in the design's θ at which the pull must vanish.

        The first class's pull is minus the others', and a collinear column's follows from the others' too.
        """
        problem = self.problem
        columns = self.free.columns
        null_space = self.free.identified.null_space
        if null_space.size and not self._pulls_where_flat():
            dependent = linalg.qr(null_space[: len(columns)].T, mode="r", pivoting=True)[1][: null_space.shape[1]]
            columns = np.delete(columns, dependent)
        columns = np.append(columns, [problem.rows.d] * problem.has_free_intercept).astype(int)
        classes = problem.scores_per_row
        return np.asarray(np.add.outer(columns * classes, np.arange(int(classes > 1), classes)).ravel())

    def _pulls_where_flat(self) -> bool:
        """Whether a constraint names a coefficient that the collinear columns leave open."""
        if (given := self.problem.constraints) is None:
            return False
        is_open = self.free.identified.is_unidentified
        named = np.unique(given.linear.on_w.indices % self.problem.rows.d)
        return bool(np.isin(self.free.columns[is_open[:-1]], named).any() or (is_open[-1] and given.names_b))

    def _movers(self, point: DualPoint) -> Movers:
        problem = self.problem
        loss = problem.loss_function
        excess = point.values[0].excess
        distances = np.abs(excess.values) + excess.errors
        alpha = point.charges[0].duals[0]
        caps = matrices.per_row(point.terms.losses.caps, alpha)
        room = np.minimum(alpha, caps - alpha) / 2  # The other half is for a candidate's `alpha_tail`.
        reference = problem.data.codes
        if isinstance(loss, PairLoss) and loss.shares_slack:  # They trade with the greatest, which may be what is left.
            shares = np.where(
                loss.is_own(alpha), caps - alpha.sum(axis=1, keepdims=True) * (1 + gamma(alpha.shape[1])), alpha
            )
            reference = shares.argmax(axis=1)
            room = np.maximum(shares, 0) * (reference[:, None] != np.arange(alpha.shape[1])) / (2 * alpha.shape[1])
            distances = 2 * distances.max(axis=1, keepdims=True)
        cost = room * distances
        if not loss.is_piecewise_linear:  # Beyond its linear part, the conjugate is convex and rises from zero.
            slopes = np.divide(alpha + room, problem.cost, out=np.zeros(len(room)), where=room > 0)
            cost += problem.cost * (loss.conjugate(slopes) + slopes * (loss.level + 8 * EPS))
        prices = slacks = np.zeros(0)
        for term, value, charge in zip(point.terms.others, point.values[1:], point.charges[1:], strict=True):
            sizes = np.abs(value.excess.values) + value.excess.errors
            if isinstance(term, HardRows):
                room[term.rows] = charge.duals[0][term.rows] / 2
                cost[term.rows] = room[term.rows] * sizes
            elif isinstance(term, LinearConstraints):
                is_equality = term.given.low == -term.given.high
                prices = np.maximum(np.abs(charge.duals[0]), is_equality * alpha.max())
                slacks = sizes
        places = np.flatnonzero(room > 0)
        active = np.flatnonzero(prices)
        room = np.append(room.ravel()[places], prices[active] / 2)
        return Movers(reference, places, active, room, np.append(cost.ravel()[places], (prices * slacks)[active]))

    def _rows(self, movers: Movers, design: Design) -> sparse.csr_array:
        rows = (Pairs(design, movers.reference) if design.classes else design).sparse_rows(movers.places)
        if (given := self.problem.constraints) is None:
            return rows
        on_theta = self.problem.with_parts(design=design).rows_on_theta(given.linear.matrix[movers.constraints])
        return sparse.vstack([rows, on_theta], format="csr")

    def _spanning(self, point: DualPoint, movers: Movers) -> Array | None:
        """Equations that imply the others for these movers, if the pull is exactly in their span."""
        problem = self.problem
        equations = self._equations
        design = _as_it_stands(problem)
        if len(equations) * (design.n + len(movers.room)) > MOST_FRACTIONS:
            return None

        def exact(rows: sparse.csr_array) -> RationalRows:
            return RationalRows.read(rows[:, equations], np.zeros(len(equations), bool))

        pull = Ratios.zeros(len(equations))
        for term, charge in zip(point.terms.with_multipliers, point.charges, strict=True):
            for part in charge.duals:
                used = np.flatnonzero(part)
                if isinstance(term, LinearConstraints):
                    pulling = movers._replace(places=used[:0], constraints=used)
                elif charge.alpha is not None:
                    pulling = movers._replace(reference=problem.data.codes, places=used, constraints=used[:0])
                else:  # No weight in a ball is free.
                    continue
                pull += exact(self._rows(pulling, design)).combine(Ratios.of(part.ravel()[used]))
        order = np.arange(len(equations))[::-1]  # With b first among those that are kept, centring changes nothing.
        rows = exact(self._rows(movers, design)).block(np.arange(len(movers.room)), order)
        echelon, _, rank = integer_matrix(np.vstack([rows, 0 * pull.numerators])).rref()
        if integer_matrix(np.vstack([rows, pull.numerators[order]])).rank() > rank:
            return None
        kept = equations[order[np.argmax(integer_array(echelon)[:rank] != 0, axis=1)]]
        on_b = equations[equations >= problem.rows.d * problem.scores_per_row]
        is_centred = problem.design.centre[self.free.columns].any()
        return None if len(kept) and is_centred and not np.isin(on_b, kept).all() else kept


def _as_it_stands(problem: Canonical) -> Design:
    """The design with no centring, so that each entry is the user's own over a power of two."""
    design = problem.design
    return replace(design, rows=problem.rows, centre=0 * design.centre)


def _step_length(B: Array, pull: Array) -> float:
    """At least λ, for a pull of at most these sizes. It is infinite unless B surely has full rank."""
    if not len(pull):
        return 0.0
    lengths = matrices.column_norms(B)
    if len(B) < len(pull) or not ((lengths > 0) & (lengths < np.inf)).all():
        return np.inf
    values = linalg.svdvals(B / lengths, check_finite=False)
    least = values[-1] - 4 * gamma(max(B.shape)) * np.sqrt(len(pull))
    return ROUNDED_UP * float(np.linalg.norm(pull / lengths)) / least if least > 0 else np.inf
