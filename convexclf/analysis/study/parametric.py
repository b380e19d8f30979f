"""The soft-margin optimum as C grows.

While the basis stays the same, θ and its multipliers are affine in C, and a ratio test says for how long. Just past
that point the pivots find the next basis, so ties, duplicates and an empty margin need no rules of their own.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import pivot
from convexclf.solvers.solve import solve

PROBE = 1e-5  # How far past a breakpoint, relative to C, the next basis is first sought.
SAME_C = 1e-9  # Breakpoints closer than this are one.
STILL = 1e-10  # A tied row or multiplier whose change is this small when C doubles is staying put.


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


def segments(problem: Problem, design: Design, C_min: float, C_max: float, budget: Budget) -> Iterator[Segment]:
    A = matrices.dense(design.matrix())
    weights = problem.sample_weight
    start = C_min
    reach = PROBE
    last = None
    while start < C_max * (1 - SAME_C):
        C = start * (1 + reach)
        found = None
        if last is not None:
            with contextlib.suppress(Stuck):
                theta, alpha = last.point(last.end)
                found = _segment(
                    A, design, weights, C, theta, _shares(alpha, last.end, weights), last.basis, budget.renewed()
                )
        if found is None:  # At the start, or where the pivots cannot go on from the last basis.
            solution = solve(problem.replace(C=C), time_limit=budget.seconds_left)
            theta = design.from_user(solution.w, solution.b)
            found = _segment(A, design, weights, C, theta, _shares(solution.alpha, C, weights), None, budget.renewed())
        if found.start > start * (1 + SAME_C) and reach > SAME_C:  # The probe jumped over a breakpoint.
            reach = min(reach, found.start / start - 1) / 2
            continue
        last = Segment(start, min(max(found.end, C), C_max), found.theta, found.basis, found.own, found.shares)
        yield last
        start = last.end
        reach = PROBE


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
