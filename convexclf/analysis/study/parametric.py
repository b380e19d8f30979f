"""The soft-margin optimum as C grows.

While the basis stays the same, θ and its multipliers are affine in C, and a ratio test says for how long. Just past
that point the pivots find the next basis, so ties, duplicates and an empty margin need no rules of their own.

Most breakpoints need none of that care. In α/C the caps stay put and only the margin's level 1/C moves, so a `Block` of
the rows near the margin runs through many of them, until a row outside it disagrees.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.active_set.block import Block
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import disagrees, pivot
from convexclf.solvers.solve import solve

PROBE = 1e-5  # How far past a breakpoint, relative to C, the next basis is first sought.
SAME_C = 1e-9  # Breakpoints closer than this are one.
STILL = 1e-10  # A tied row or multiplier whose change is this small when C doubles is staying put.
FEWEST_FOR_A_BLOCK = 300  # Rows. A shorter path is over before numba has been imported.
NEARBY = 300
MOST_EVENTS = 60
LONGEST_PAUSE = 30  # Segments between two attempts to run ahead, where ties spoil them.
TIED = 1e-10  # In the middle of a segment a row is on the margin or well off it.
NO_W = 1e-12  # Weights this small are the rounding of zero.
CLEARLY = 10  # A block's rounding must stay this many times below that.
WELL_OFF = 1e3  # And any other row must be this many times further off.


@dataclass(frozen=True)
class Segment:
    """From `start` to `end`, θ = theta[0] + C·theta[1], and likewise the basis's multipliers."""

    start: float
    end: float
    theta: Array
    basis: list[int]
    own: Array
    shares: Array
    """α/C of the other rows."""

    def point(self, C: float) -> tuple[Array, Array]:
        alpha = C * self.shares
        alpha[self.basis] = self.own[0] + C * self.own[1]
        return self.theta[0] + C * self.theta[1], alpha


@dataclass(frozen=True)
class Stretch:
    """Segments one after another. θ, and α/C on some `rows`, have a line for each end of a segment."""

    C: Array
    theta: Array
    rows: Array
    on_rows: Array
    shares: Array
    """α/C of the other rows."""

    @classmethod
    def of(cls, segment: Segment) -> "Stretch":
        C = np.array([segment.start, segment.end])
        theta, own = (parts[0] + C[:, None] * parts[1] for parts in (segment.theta, segment.own))
        return cls(C, theta, np.array(segment.basis, int), own / C[:, None], segment.shares)

    @cached_property
    def all_shares(self) -> Array:
        shares = np.tile(self.shares, (len(self.C), 1))
        shares[:, self.rows] = self.on_rows
        return shares

    def point(self, C: float) -> tuple[Array, Array]:
        """θ and α, which are linear in C between two ends."""
        k = int(np.clip(np.searchsorted(self.C, C), 1, len(self.C) - 1))
        ends = self.C[k - 1 : k + 1]
        weights = np.array([ends[1] - C, C - ends[0]]) / (ends[1] - ends[0])
        before, after = self.on_rows[k - 1 : k + 1]
        alpha = C * self.shares
        alpha[self.rows] = np.where(before == after, C * after, weights * ends @ [before, after])
        return weights @ self.theta[k - 1 : k + 1], alpha


def tie_tolerances(theta: Array) -> Array:
    """For each line of θ, as a column. Where w is tiny, so are the margins' differences, unless it is zero."""
    sizes = np.abs(theta[:, :-1]).max(axis=1, initial=0, keepdims=True)
    return np.asarray(TIED * np.where(sizes <= NO_W, 1.0, np.clip(sizes, 1e-4, 1.0)))


def stretches(problem: Problem, A: Array, C_min: float, C_max: float, budget: Budget) -> Iterator[Stretch]:
    """A is the design's matrix."""
    design = problem.design
    weights = problem.sample_weight
    start = C_min
    reach = PROBE
    last: Stretch | None = None
    basis = None
    pause = waiting = 0
    while start < C_max * (1 - SAME_C):
        C = start * (1 + reach)
        found = None
        if last is not None:
            with contextlib.suppress(Stuck):
                theta, alpha = last.point(start)
                found = _segment(A, design, weights, C, theta, _shares(alpha, start, weights), basis, budget.renewed())
        if found is None:  # At the start, or where the pivots cannot go on from the last basis.
            solution = solve(problem.replace(C=C), time_limit=budget.seconds_left)
            theta = design.from_user(solution.w, solution.b)
            found = _segment(A, design, weights, C, theta, _shares(solution.alpha, C, weights), None, budget.renewed())
        if found.start > start * (1 + SAME_C) and reach > SAME_C:  # The probe jumped over a breakpoint.
            reach = min(reach, found.start / start - 1) / 2
            continue
        segment = replace(found, start=start, end=min(max(found.end, C), C_max))
        last = Stretch.of(segment)
        basis = segment.basis
        if waiting:
            waiting -= 1
        elif design.n >= FEWEST_FOR_A_BLOCK:
            if (longer := _run_ahead(A, design, weights, segment, C_max)) is None:
                waiting = pause = min(2 * pause + 1, LONGEST_PAUSE)
            else:
                last = longer
                basis = None
                pause = 0
        yield last
        start = float(last.C[-1])
        reach = PROBE


def _run_ahead(A: Array, design: Design, weights: Array, first: Segment, C_max: float) -> Stretch | None:
    """This segment and those after it, as far as they are in order on every row. None unless there are some."""
    middle = (first.start + first.end) / 2
    theta, alpha = first.point(middle)
    shares = np.clip(_shares(alpha, middle, weights), 0, weights)
    shortfall = 1 - A @ theta
    distances = np.where(weights > 0, np.abs(shortfall), np.inf)
    distances[first.basis] = -1
    near = np.argsort(distances)[: min(len(first.basis) + NEARBY, np.count_nonzero(weights))]
    B = A[near]
    balance = B[:, -1] * (design.ridge[-1] == 0)
    state = (np.zeros(len(near)), weights[near], shares[near], shortfall[near] / middle)
    try:
        block = Block.of(B * design.inverse_ridge @ B.T, balance, *state, np.arange(len(first.basis)))
    except np.linalg.LinAlgError:
        return None
    fall = 1 / middle - 1 / min(C_max, 10 * first.end)
    trail = block.pushed(np.full(len(near), -fall), MOST_EVENTS)
    C = np.minimum(1 / (1 / middle - fall * trail.shares), C_max)
    over_C = theta / middle + (trail.alpha - shares[near]) @ B * design.inverse_ridge
    over_C[:, -1] += trail.in_b * balance.any()
    thetas = C[:, None] * over_C

    moved = np.flatnonzero((trail.alpha != shares[near]).any(axis=0) | (np.arange(len(near)) < len(first.basis)))
    stretch = Stretch(C, thetas, near[moved], trail.alpha[:, moved], shares)
    is_apart = np.append(middle, C[:-1]) * (1 + SAME_C) < C
    shortfalls = 1 - thetas @ A.T
    is_right = _is_in_order(shortfalls, stretch.all_shares, weights, tie_tolerances(thetas), is_apart)
    is_right[:1] &= (np.abs(shortfalls[:1, first.basis]) <= tie_tolerances(thetas[:1]) / CLEARLY).all(axis=1)
    is_event = trail.shares < 1  # The last line may be only where the push ended.
    kept = np.flatnonzero(np.logical_and.accumulate(is_right & np.isfinite(C)) & is_apart & (is_event | (C_max == C)))
    if len(kept) < 2:
        return None
    theta, alpha = first.point(first.start)
    return Stretch(
        np.append(first.start, C[kept]),
        np.vstack([theta, thetas[kept]]),
        stretch.rows,
        np.vstack([_shares(alpha, first.start, weights)[stretch.rows], stretch.on_rows[kept]]),
        shares,
    )


def _is_in_order(shortfalls: Array, shares: Array, weights: Array, tied: Array, is_apart: Array) -> Array:
    """Per event, whether every row is clearly on the margin, or else clearly on the side that its multiplier says.

    An event that is not apart from the last will be merged with it, so it must leave every tie as it was. A row
    whose multiplier moves between two events must be on the margin at both.
    """
    distances = np.abs(shortfalls)
    is_tied = distances <= tied / CLEARLY
    is_wrong = disagrees(shortfalls, shares, 0, weights) | (distances < WELL_OFF * tied)
    has_moved = shares[1:] != shares[:-1]
    is_wrong[1:] |= has_moved
    is_wrong[:-1] |= has_moved
    keeps_ties = np.append(False, (is_tied[1:] == is_tied[:-1]).all(axis=1))
    return np.asarray((is_tied | ~is_wrong | (weights == 0)).all(axis=1) & (is_apart | keeps_ties))


def _shares(alpha: Array, C: float, weights: Array) -> Array:
    """α/C, which for a multiplier at its cap is exactly the row's weight."""
    return np.where(alpha >= C * weights, weights, alpha / C)


def _segment(
    A: Array,
    design: Design,
    weights: Array,
    C: float,
    theta: Array,
    shares: Array,
    basis: list[int] | None,
    budget: Budget,
) -> Segment:
    """The basis at C, and the whole range over which it is optimal."""
    cap = C * weights
    zeros = np.zeros(len(A))
    system = FloatKKT(np.diag(design.ridge), np.zeros(design.width), Pieces(A, zeros + 1, zeros, cap), theta)
    alpha = np.clip(C * shares, 0, cap)
    alpha, basis = pivot(system, alpha, system.first_basis(alpha) if basis is None else basis, budget)
    shares = _shares(alpha, C, weights)
    shares[basis] = 0
    solver = system.solver(basis, alpha)

    def refined(right_side: Array, targets: Array) -> tuple[Array, Array]:
        point, own = solver(right_side, targets)
        step, change = solver(right_side + own @ A[basis] - design.ridge * point, targets - A[basis] @ point)
        return point + step, own + change

    constant, own_constant = refined(np.zeros(design.width), zeros[basis] + 1)
    slope, own_slope = refined(shares @ A, zeros[basis])
    # Each of these must stay non-negative: its value at C, and its change when C doubles.
    rates = -C * (A @ slope)
    is_fixed = np.ones(len(A), bool)
    is_fixed[basis] = False
    may_rise = is_fixed & (shares < weights)
    may_fall = is_fixed & (shares > 0)
    unit = alpha.max() or 1.0
    values = np.concatenate(
        [-system.shortfall[may_rise], system.shortfall[may_fall], alpha[basis] / unit, (cap - alpha)[basis] / unit]
    )
    changes = np.concatenate(
        [-rates[may_rise], rates[may_fall], C * own_slope / unit, (cap[basis] - C * own_slope) / unit]
    )
    ahead = changes < -STILL
    behind = changes > STILL
    end = C * (1 + np.min(values[ahead] / -changes[ahead], initial=np.inf))
    start = C * (1 - np.min(values[behind] / changes[behind], initial=1.0))
    return Segment(
        float(start),
        float(end),
        np.array([constant, slope]),
        basis,
        np.array([own_constant, own_slope]),
        shares,
    )
