"""aᵢ·θ = 0 on every one of some rows, exactly: their span in echelon form, checked row by row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from convexclf.budget import Budget, factorisation_work
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import Ratios, integer_array, integer_matrix
from convexclf.rows import Array

WORK_PER_ENTRY = 500  # Of handing an integer to FLINT and back.
SPARE_ROWS = 20


@dataclass(frozen=True, eq=False)
class RowSpace:
    """In reduced echelon form: θ is zero on the rows exactly when θ[pivots] = −echelon·θ[free] / denominator."""

    spanning: Array
    """A few of the rows that span them all."""
    pivots: Array
    free: Array
    """The other columns that the rows use."""
    echelon: Array
    denominator: int

    @classmethod
    def of(cls, system: Inequalities, chosen: Array, budget: Budget) -> RowSpace:
        """Span some rows, and add any that lie outside that span until none does.

        The first rows outnumber the columns, because the echelon form of fewer would be full of long fractions.
        """
        if not len(chosen):
            return cls(chosen, chosen, chosen, np.zeros((0, 0), object), 1)
        batch = system.width + SPARE_ROWS
        chosen = np.random.default_rng(0).permutation(chosen)
        space = cls._spanned_by(system, chosen[:batch], budget)
        for outside in system.runs(chosen[batch:], None):
            while len(outside := space._outside(system, outside, budget)):
                space = cls._spanned_by(system, np.append(space.spanning, outside[:batch]), budget)
                outside = outside[batch:]
        return space

    @property
    def fixed(self) -> Array:
        """The entries of θ that are zero whenever the rows are."""
        return np.asarray(self.pivots[~(self.echelon != 0).any(axis=1)])

    def orthogonal(self, theta: Ratios) -> Ratios:
        """θ with its pivots changed so that every row is exactly zero on it."""
        numerators = theta.numerators * self.denominator
        numerators[self.pivots] = -(self.echelon @ theta.numerators[self.free])
        return Ratios(numerators, theta.denominator * self.denominator)

    @classmethod
    def _spanned_by(cls, system: Inequalities, spanning: Array, budget: Budget) -> RowSpace:
        A = system.exact(spanning, budget)
        columns = np.unique(A.column)
        budget.spend(WORK_PER_ENTRY * len(spanning) * len(columns))
        block = A.block(np.arange(len(spanning)), columns)
        words = 1 + int(np.abs(block).max(initial=0)).bit_length() / 64
        budget.spend(100 * words * factorisation_work(*block.shape))
        order = _pivoting_order((block / A.values.denominator).astype(float))
        reduced, denominator, rank = integer_matrix(block[:, order]).rref()
        echelon = integer_array(reduced)[:rank] * (1 if denominator > 0 else -1)
        is_pivot = np.isin(np.arange(len(columns)), [np.flatnonzero(row)[0] for row in echelon])
        columns = columns[order]
        return cls(spanning, columns[is_pivot], columns[~is_pivot], echelon[:, ~is_pivot], abs(int(denominator)))

    def _outside(self, system: Inequalities, chosen: Array, budget: Budget) -> Array:
        """A row is in the span if its free entries are those that its pivots' entries make."""
        if not len(chosen):
            return chosen
        A = system.exact(chosen, budget, np.setdiff1d(np.arange(system.width), self.fixed))
        everyone = np.arange(len(chosen))
        is_linked = ~np.isin(self.pivots, self.fixed)
        unused = np.setdiff1d(A.column, np.append(self.pivots, self.free))
        budget.spend(WORK_PER_ENTRY / 5 * len(chosen) * (len(unused) + len(self.free) + np.count_nonzero(is_linked)))
        made = integer_matrix(A.block(everyone, self.pivots[is_linked])) * integer_matrix(self.echelon[is_linked])
        differs = integer_array(made) != A.block(everyone, self.free) * self.denominator
        return np.asarray(chosen[differs.any(axis=1) | (A.block(everyone, unused) != 0).any(axis=1)])


def _pivoting_order(block: Array) -> Array:
    """Well-conditioned columns first, so that `orthogonal` barely moves a θ that is nearly right."""
    if not block.size:
        return np.zeros(0, int)
    lengths = np.abs(block).max(axis=0)
    return np.asarray(linalg.qr(block / np.where(lengths > 0, lengths, 1.0), mode="r", pivoting=True)[1])
