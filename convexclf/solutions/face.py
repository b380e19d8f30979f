"""All dual optima: from one of them, the others are α + δ with Aᵀδ = 0 inside a box.

The multipliers that can move belong to the rows on the margin, to the active constraints, and to the weights that an L1
penalty holds at zero. They do move only where those rows are linearly dependent.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program, rank
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.solutions.moves import extremes
from convexclf.solutions.ties import TiedMultipliers, distances_from_tie

TIED = 1e-9  # A solution is polished to rounding, so a tie holds this closely.


@dataclass(frozen=True, eq=False)
class DualFace:
    """A row of A per multiplier that can move: those of `places`, then the `active` constraints', then others."""

    A: sparse.csr_array
    values: Array
    low: Array
    high: Array
    places: Array
    """In ``alpha.ravel()``."""
    active: Array

    @classmethod
    def of_rows(cls, A: Any, places: Array, alpha: Array, caps: Array) -> DualFace:
        return cls(sparse.csr_array(A), alpha, np.zeros(len(alpha)), caps, places, places[:0])

    @classmethod
    def empty(cls) -> DualFace:
        """No multiplier can move."""
        return cls.of_rows((0, 1), np.zeros(0, int), *np.zeros((2, 0)))

    @classmethod
    def of(cls, problem: Problem, optimum: Candidate, is_tied: Array | None = None) -> DualFace:
        """With each norm's subgradient held as it is. `is_tied` marks the margins of 1, if those are settled."""
        w = optimum.w
        b = optimum.b
        alpha = np.asarray(optimum.alpha)
        prices = optimum.prices
        design = problem.design
        margins = problem.margins(w, b)
        parts = []
        places = active = np.zeros(0, int)
        if problem.loss_function.is_piecewise_linear or problem.hard_rows is not None:
            if is_tied is None:
                is_free = (alpha > 0) & (alpha < problem.caps) if problem.is_binary else False
                is_tied = (distances_from_tie(problem, margins) <= TIED) | is_free
            if not problem.loss_function.is_piecewise_linear:
                is_tied = is_tied & problem.is_hard_row
            tied = TiedMultipliers.of(problem, alpha, is_tied)
            places = tied.places
            A = tied.A
            if problem.adversary is not None:
                shift = sparse.csr_array(problem.adversary.shift(w, alpha, optimum.attack)[None])
                A = A - problem.rows_on_theta(shift)[np.zeros(len(places), int)]
            parts.append((A, tied.values, np.zeros(len(places)), tied.caps))

        v = problem.combine(problem.duals(margins, alpha))[..., :-1].ravel()
        v = v if optimum.attack is None else v - optimum.attack
        if problem.constraints is not None and prices is not None:
            given = problem.constraints.at(w, optimum.normals)
            active = np.flatnonzero(given.is_active(w, b) | (prices != 0))
            parts.append(
                (problem.rows_on_theta(given.matrix[active]), prices[active], given.low[active], given.high[active])
            )
            v = v + prices @ given.on_w
        if problem.penalty_function.has_l1:
            sizes = np.abs(w) * design.scale
            zeros = np.flatnonzero(sizes <= TIED * max(1.0, sizes.max()))
            l1 = problem.penalty_function.l1[zeros % problem.rows.d]
            units = sparse.eye_array(w.size, w.size + 1, format="csr")[zeros]
            parts.append((problem.rows_on_theta(units), np.clip(-v[zeros], -l1, l1), -l1, l1))
        if not parts:
            return cls.empty()

        blocks = [part[0] for part in parts]
        for block in blocks:  # Rows that share a slack have further columns.
            block.resize((block.shape[0], blocks[0].shape[1]))
        values, low, high = (np.concatenate([part[k] for part in parts]) for k in (1, 2, 3))
        return cls(sparse.vstack(blocks, format="csr"), values, low, high, places, active)

    def with_kinks(self, problem: Problem, w: Array, b: Any) -> DualFace:
        """A face that holds all dual optima, since a norm's subgradient at a kink may move in it without limit."""
        blocks = [problem.rows_on_theta(rows) for rows in kinks_at(problem, w, b) if rows.shape[0]]
        if not blocks or not self.A.shape[0]:
            return self
        kinks = sparse.vstack(blocks, format="csr")
        count = kinks.shape[0]
        kinks.resize((count, self.A.shape[1]))
        return replace(
            self,
            A=sparse.vstack([self.A, kinks], format="csr"),
            values=np.append(self.values, np.zeros(count)),
            low=np.append(self.low, np.full(count, -np.inf)),
            high=np.append(self.high, np.full(count, np.inf)),
        )

    def ranges(self, chosen: Array, budget: Budget) -> Array:
        """The least and the greatest value of the chosen multipliers, as two columns. NaN where it was not shown.

        Equal rows are one to the linear programs, and each can take whatever the others leave of their total.
        """
        if not len(chosen):
            return np.zeros((0, 2))
        probes = self.A @ np.random.default_rng(0).standard_normal((self.A.shape[1], 2))
        _, firsts, group = np.unique(probes, axis=0, return_index=True, return_inverse=True)
        down = self.low - self.values
        up = self.high - self.values
        sizes = np.bincount(group, np.abs(self.values))
        together = _changes(
            self.A[firsts], sizes, np.bincount(group, down), np.bincount(group, up), group[chosen], budget
        )
        least = np.maximum(down, together[group, 0] - _of_the_others(up, group))
        greatest = np.minimum(up, together[group, 1] + _of_the_others(-down, group))
        ends = self.values[:, None] + np.column_stack([least, greatest])
        return np.asarray(np.clip(ends, self.low[:, None], self.high[:, None])[chosen])


def kinks_at(problem: Canonical, w: Array, b: Any) -> list[sparse.csr_array]:
    """For each norm that acts at w, rows on w and b along which its subgradient is not settled."""
    norms = [problem.penalty_function.norm, None if problem.adversary is None else problem.adversary.norm]
    if (given := problem.constraints) is not None and given.balls:
        is_active = given.is_active(w, b)
        norms += [ball.norm for ball in given.balls if is_active[ball.row]]
    return [norm.kinks(w) for norm in norms if norm is not None]


def _of_the_others(room: Array, group: Array) -> Array:
    """The sum over the rest of each one's group, of numbers that may be infinite."""
    finite = np.where(room < np.inf, room, 0.0)
    others_infinite = np.bincount(group, room == np.inf)[group] - (room == np.inf)
    return np.where(others_infinite > 0, np.inf, np.maximum(np.bincount(group, finite)[group] - finite, 0))


def _changes(A: sparse.csr_array, sizes: Array, down: Array, up: Array, wanted: Array, budget: Budget) -> Array:
    """How far each wanted multiplier can fall and rise. The others' are left at zero."""
    lengths = np.sqrt(matrices.row_squares(A))
    lengths[lengths == 0] = 1
    A = matrices.rescale(A, 1 / lengths)
    units = ((sizes * lengths).max() or 1.0) / lengths
    moving = np.flatnonzero(rank.is_in_a_dependence(A))
    box = (down[moving] / units[moving], up[moving] / units[moving])
    changes = np.zeros((len(sizes), 2))
    ends = extremes(A[moving], *box, np.isin(moving, wanted), budget)
    changes[moving] = np.where(np.abs(ends) <= linear_program.ACCURACY, 0.0, ends) * units[moving, None]
    return changes


def multiplier_ranges(problem: Problem, optimum: Candidate) -> Array:
    """The ends of each constraint's multiplier, which are the optimum's derivatives on both sides of its bound."""
    face = DualFace.of(problem, optimum)
    chosen = len(face.places) + np.arange(len(face.active))
    ends = face.ranges(chosen, Budget.of(problem))
    if (wide := face.with_kinks(problem, optimum.w, optimum.b)) is not face:
        ends[~np.isclose(ends, wide.ranges(chosen, Budget.of(problem)), TIED, 0)] = np.nan
    ranges = np.tile(np.asarray(optimum.prices)[:, None], 2)
    ranges[face.active] = ends
    return ranges
