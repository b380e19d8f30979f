"""The rows on the margin, and the evidence for what their multipliers can be: to rounding, or exactly."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from convexclf.analysis.support.proving import in_floats
from convexclf.budget import Budget, factorisation_work
from convexclf.certify import multipliers, rank
from convexclf.certify.exact.ratios import ZERO, RationalRows, Ratios, integer_array
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array, Matrix, as_rows, matrices
from convexclf.rows.rounding import gamma
from convexclf.solutions.face import DualFace
from convexclf.solvers.active_set.rational import Multipliers, RationalDual, independent
from convexclf.solvers.existence import cone
from convexclf.solvers.existence.rays import Rays
from convexclf.solvers.existence.recession import Recession

TIED = 4096 * EPS  # Without a proof: the share of a margin's terms within which it is equal to 1 to rounding.
BALANCED = 1e-9  # Without a proof: the share of its terms to which Σαᵢaᵢ must stay as it is.
UNBOUNDED = 1e4  # Without a proof: the multiple of Σα that stands for no cap at all.
AT_BOUND = 1e-11  # A linear program's multiplier this near a bound, beside the largest, is meant to be at it.


@dataclass(frozen=True, eq=False)
class Ties:
    """Evidence in floats, for rows that are tied only to rounding."""

    A: Matrix
    alpha: Array
    """One dual optimum, on A's rows."""
    room: Array
    """What that leaves below each cap."""
    entry_errors: Array
    """Per column of A, how far an entry may be from the exact one."""
    most_rise: float
    """Of any multiplier. Where every row is a margin of 1, Σδ = 0, so this is Σα."""

    @classmethod
    def of(cls, face: DualFace, entry_errors: Array) -> Ties:
        """Each multiplier is counted from one of its bounds, and one that has none is the difference of two."""
        has_floor = np.isfinite(face.low)
        is_unbounded = ~has_floor & np.isinf(face.high)
        owners = np.append(np.arange(len(face.values)), np.flatnonzero(is_unbounded))
        ways = np.append(np.where(has_floor, 1.0, -1.0), np.ones(np.count_nonzero(is_unbounded)))
        starts = np.where(has_floor, face.low, 0.0)[owners]
        alpha = np.maximum(ways * (face.values[owners] - starts), 0)
        room = np.where(has_floor, face.high - face.values, np.inf)[owners]
        most_rise = alpha.sum() * (1 if len(alpha) == len(face.places) else UNBOUNDED)
        errors = np.resize(np.append(entry_errors, np.zeros(face.A.shape[1])), face.A.shape[1])
        return cls(matrices.rescale(face.A[owners], ways), alpha, room, errors, float(most_rise))

    def is_unique(self, budget: Budget) -> Array:
        """A row that is independent of all the others has the same multiplier in every optimum."""
        return ~rank.is_in_a_dependence(self.A)

    def without(self, is_unique: Array) -> tuple[Array, Ties]:
        """The places of the rows that bear on each other's multipliers, and those rows."""
        kept = np.flatnonzero(~is_unique)
        return kept, replace(self, A=self.A[kept], alpha=self.alpha[kept], room=self.room[kept])

    def can_grow(self, budget: Budget) -> Array:
        """A multiplier can leave its bound if its row, signed by the way that is open, sums to zero with others."""
        owners, ways = self._moves
        system = Design.of_matrix(matrices.rescale(self.A[owners], ways))
        rays = Rays(system, np.arange(system.n), system.centre, system.scale, False)
        return np.isin(np.arange(len(self.alpha)), owners[rays.widest(None, budget)[1]])

    def always_positive(self, g: Array) -> Array:
        return multipliers.always_positive(
            self.A, self.alpha, np.minimum(self.room, self.most_rise), self.entry_errors, g
        )

    def is_optimum_without(self, vanished: Array, other: Array, budget: Budget) -> bool:
        """Whether a dual optimum near `other` is zero on the `vanished` rows."""
        other = np.where(vanished, 0.0, np.clip(other, 0, self.alpha + self.room))
        terms = abs(self.A).T @ (self.alpha + other)
        return bool(np.abs(self.A.T @ (other - self.alpha)).max() <= BALANCED * terms.max())

    def can_vanish(self, row: int | np.integer, budget: Budget) -> bool:
        raise Stuck("only a proof could settle this row")

    @cached_property
    def _moves(self) -> tuple[Array, Array]:
        """Each way in which a multiplier can move: its place among the tied rows, and +1 or −1."""
        rising = np.flatnonzero(self.room > 0)
        falling = np.flatnonzero(self.alpha > 0)
        return np.append(rising, falling), np.append(np.ones(len(rising)), -np.ones(len(falling)))


@dataclass(frozen=True, eq=False)
class ProvedTies(Ties):
    """Evidence in rational arithmetic, or in floats with every rounding bounded."""

    design: Design
    tied: Array
    """A's rows among the program's."""
    program: RationalDual
    fractions: Array
    """The exact α on the tied rows."""

    @classmethod
    def of_program(cls, program: RationalDual, design: Design, tied: Array, fractions: Array, errors: Array) -> Ties:
        A = in_floats(program.system, design, tied)
        alpha = fractions.astype(float)
        room = (program.caps[tied] - fractions).astype(float)
        most_rise = float(alpha.sum()) if (tied < design.n).all() else np.inf
        return cls(A, alpha, room, errors, most_rise, design, tied, program, fractions)

    def _are_independent(self) -> bool:
        count = len(self.tied)
        if count > (width := self.program.system.width):
            return False
        products, _ = self._exact_rows.gram(list(range(count)), Ratios.of([1] * width))
        return len(independent(integer_array(products))) == count

    def is_unique(self, budget: Budget) -> Array:
        """Each row that seems independent is shown to be needed by its own column of the pseudo-inverse, if it is."""
        if np.isinf(np.minimum(self.room, self.most_rise)).any():
            return np.full(len(self.tied), self._are_independent())
        is_unique = super().is_unique(budget) & (self.alpha > 0)
        A = self.A
        size = min(A.shape)
        budget.spend(10 * factorisation_work(size, size) + 10 * np.count_nonzero(is_unique) * as_rows(A).stored)
        inverse = linalg.pinvh(matrices.dense(A @ A.T if size == A.shape[0] else A.T @ A))
        for row in np.flatnonzero(is_unique):
            g = A.T @ inverse[row] if size == A.shape[0] else inverse @ matrices.dense(A[[row]])[0]
            is_unique[row] = self.always_positive(g)[row]
        return np.asarray(is_unique)

    def without(self, is_unique: Array) -> tuple[Array, Ties]:
        """Those rows have been shown to be needed, not to be fixed, so they stay."""
        return np.arange(len(self.tied)), self

    def can_grow(self, budget: Budget) -> Array:
        owners, ways = self._moves
        whole = self.program.system
        order = np.argsort(self.tied[owners] >= len(whole.owners), kind="stable")
        owners = owners[order]
        count = np.count_nonzero(self.tied[owners] < len(whole.owners))
        margins, limits = np.split(self.tied[owners], [count])
        signs = whole.signs[margins] * ways[order[:count], None]
        signed_limits = matrices.rescale(whole.limits[limits - len(whole.owners)], ways[order[count:]])
        system = replace(whole, owners=margins, signs=signs, limits=signed_limits)
        rays = Rays.of(system, self.design)
        found = Recession.of(system, rays, *rays.widest(None, budget), budget)
        if not found.is_widest:
            raise Stuck("the rows that can move were not settled")
        return np.isin(np.arange(len(self.tied)), owners[found.witness.overlapping])

    def is_optimum_without(self, vanished: Array, other: Array, budget: Budget) -> bool:
        """Find the dual point in the box, and zero on those rows, whose Σαᵢaᵢ is nearest to the optimum's."""
        nearest = replace(
            self.program,
            among=self.tied[~vanished],
            level=0,
            offset=-self._combination,
            metric=Ratios.of([1] * self.program.system.width),
        )
        slack = AT_BOUND * self.alpha.max()
        room = self.alpha + self.room - other
        is_capped = ~vanished & (room <= slack)
        is_free = ~vanished & ~is_capped & (other > slack)
        free = np.flatnonzero(is_free)[cone.heaviest_first(np.minimum(other, room)[is_free])]
        # A multiplier that the linear program left alone keeps its exact value.
        values = np.where(other[free] == self.alpha[free], self.fractions[free], Ratios.of(other[free]).fractions())
        start = Multipliers(self.tied[free], values, self.tied[is_capped])
        residual, found = nearest.solve(start, np.arange(len(free)), budget)
        if residual.numerators.any():
            return False
        caps = self.program.caps[self.tied]
        alpha = np.where(np.isin(self.tied, found.capped), caps, ZERO)
        alpha[np.searchsorted(self.tied, found.rows)] = found.values
        if alpha[vanished].any() or not multipliers.is_dual_optimum(self._exact_rows, self._combination, alpha, caps):
            raise Stuck("another optimum failed its check, which is a fault in convexclf")
        return True

    def can_vanish(self, row: int | np.integer, budget: Budget) -> bool:
        return self.is_optimum_without(np.arange(len(self.tied)) == row, self.alpha, budget)

    @cached_property
    def _exact_rows(self) -> RationalRows:
        """The proof has read them once already, so they are not charged again."""
        return self.program.system.exact(self.tied, Budget(np.inf))

    @cached_property
    def _combination(self) -> Ratios:
        """Σαᵢaᵢ over the tied rows."""
        return self._exact_rows.combine(Ratios.of(self.fractions))


def entry_errors(problem: Problem, design: Design) -> Array:
    """Per column of the design, what reading, standardising and centring can have changed in an entry.

    The floats' means and scales are not the exact ones, but another scale changes no role, nor another mean a free b's.
    """
    given = problem.data.as_given
    errors = 4 * EPS * (problem.data.column_norms + np.abs(design.centre))
    if given.means is not None:
        in_mean = 4 * EPS if problem.has_free_intercept else 2 * gamma(problem.rows.n)
        errors += in_mean * (np.abs(given.means / given.scales) + 1)
    return np.append(errors / design.scale, [0.0] * design.has_intercept)
