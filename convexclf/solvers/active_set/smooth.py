"""The L1 penalty and the constraints on w as pieces, and the polish of smooth losses that have them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate, Stuck
from convexclf.problems.design import Design
from convexclf.problems.losses import EPS
from convexclf.problems.problem import Problem
from convexclf.rows.matrices import Array
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import pivot
from convexclf.solvers.newton import systems as hessian

ACTIVE = 1e-6  # A guess's constraint is taken as active when it is this near, in scaled units.
FEW_ROWS = 200
DAMPING = 1e-12  # A share of each diagonal entry added to the Hessian, which may be singular.


@dataclass(frozen=True)
class Extras:
    """The constraints' pieces, then one for each |wⱼ|."""

    problem: Problem
    design: Design
    pieces: Pieces
    lengths: Array
    """What each row was divided by to be of unit length."""

    @classmethod
    def of(cls, problem: Problem, design: Design, alpha: Array) -> Extras:
        pieces = Pieces(np.zeros((0, design.width)), np.zeros(0), np.zeros(0), np.zeros(0))
        if (given := problem.constraints) is not None:
            pieces += Pieces(design.rows_on_w(given.matrix), given.targets, given.low, given.high)
        if problem.penalty == "l1":
            # Aiming just inside |vⱼ| ≤ 1 keeps the multipliers dual feasible when they are rounded.
            d = len(design.scale)
            reach = 1 - np.minimum(0.5, 4 * EPS * (1 + np.linalg.norm(alpha) * problem.data.column_norms))
            pieces += Pieces(design.rows_on_w(sparse.eye_array(d)), np.zeros(d), -reach, reach)
        lengths = np.abs(pieces.A).max(axis=1)
        lengths[lengths == 0] = 1
        unit = Pieces(
            pieces.A / lengths[:, None], pieces.targets / lengths, pieces.low * lengths, pieces.high * lengths
        )
        return cls(problem, design, unit, lengths)

    @property
    def count(self) -> int:
        return len(self.lengths)

    @property
    def flat(self) -> Array:
        """Which of θ's coordinates have an L1 penalty."""
        return (np.arange(self.design.width) < len(self.design.scale)) * (self.problem.penalty == "l1")

    @property
    def weakest(self) -> float:
        """The least force that the L1 penalty puts on a coordinate."""
        return float(1 / self.design.scale.max())

    def start(self, theta: Array, gradient: Array) -> Array:
        """Multipliers that fit a guess: at a bound where a piece is slack, else balancing the gradient."""
        pieces = self.pieces
        shortfall = pieces.targets - pieces.A @ theta
        bound = np.where(shortfall > 0, pieces.high, pieces.low)
        active = (np.abs(shortfall) <= ACTIVE * max(1.0, np.abs(theta).max())) | np.isinf(bound)
        multipliers = np.where(active, 0.0, bound)
        if active.any():
            multipliers[active] = np.linalg.lstsq(pieces.A[active].T, gradient - multipliers @ pieces.A)[0]
        return np.asarray(np.clip(multipliers, pieces.low, pieces.high))

    def candidate(self, theta: Array, alpha: Array, multipliers: Array) -> Candidate:
        w, b = self.design.to_user(theta)
        given = self.problem.constraints
        if given is None:
            return Candidate(w, b, alpha)
        return Candidate(given.clip(w), b, alpha, (multipliers / self.lengths)[: len(given.targets)] + 0.0)


def polish_variant(problem: Problem, design: Design, theta: Array, budget: Budget) -> Candidate:
    """Newton's method in which each step is a small QP over the pieces."""
    kkt.check_width(design.width)
    loss = problem.row_loss
    cost = problem.cost
    margins = design.margins(theta)
    extras = Extras.of(problem, design, cost * loss.pull(margins))
    pieces = extras.pieces
    multipliers = None
    previous = np.inf
    for iteration in range(100):
        alpha = cost * loss.pull(margins)
        gradient = design.ridge * theta - design.combine(alpha)
        H = hessian.matrix(design, loss, cost, margins)
        H[np.diag_indices_from(H)] += DAMPING * np.where(np.diag(H) > 0, np.diag(H), np.diag(H).max() or 1.0)
        multipliers = extras.start(theta, gradient) if multipliers is None else multipliers
        shortfall = pieces.targets - pieces.A @ theta
        terms = np.abs(pieces.A) @ np.abs(theta)
        from_here = replace(pieces, targets=np.where(np.abs(shortfall) > 4 * EPS * terms, shortfall, 0.0))
        system = FloatKKT(H, -gradient, from_here, np.zeros_like(theta), np.linalg.norm(alpha) * design.norms)
        system.target_sizes += terms  # Measuring from θ does not remove the rounding of the targets.
        multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget)
        step, multipliers = system.finish(basis, multipliers)
        change = design.margins(step)
        decrement = step @ H @ step
        share = decrement / (alpha.sum() + 1e-300)
        if iteration and (share <= 1e-26 or (share <= 1e-14 and decrement > previous / 2)):
            # The multipliers take the last step too, even where it is too short to change θ.
            return extras.candidate(theta + step, alpha - cost * loss.curvature(margins) * change, multipliers)
        length = 1.0
        if iteration and share > 1e-10:  # The first step is whole, because it is what makes θ feasible.
            start = problem.objective_at(*design.to_user(theta), margins)
            while (
                length > 1e-12
                and problem.objective_at(*design.to_user(theta + length * step), margins + length * change)
                > start - 1e-4 * length * decrement
            ):
                length /= 2
        theta = theta + length * step
        previous = decrement
        margins = design.margins(theta)
    raise Stuck("Newton's method did not settle")


def polish_squared_hinge(problem: Problem, design: Design, theta: Array, budget: Budget) -> Candidate:
    """With few rows near the margin, make each one's ξ a variable, which turns the problem into a hard margin.

    At a large C the slacks are smaller than the margins' rounding, so α = 2Cξ cannot be read from the margins.
    """
    cost = problem.cost
    margins = design.margins(theta)
    near = np.flatnonzero((cost > 0) & ((margins < 1.01) | (design.n <= FEW_ROWS)))
    if not 0 < len(near) <= FEW_ROWS or design.width > kkt.LARGEST:
        return polish_variant(problem, design, theta, budget)
    count = len(near)
    alpha = cost * problem.row_loss.pull(margins)
    extras = Extras.of(problem, design, alpha)
    A = linalg.block_diag(np.eye(count), extras.pieces.A)
    A[:count, count:] = design.dense_rows(near)
    pieces = Pieces(A[:count], np.ones(count), np.zeros(count), np.full(count, np.inf)) + replace(
        extras.pieces, A=A[count:]
    )
    start = np.append(np.maximum(1 - margins[near], 0), theta)
    system = FloatKKT(np.diag(np.append(2 * cost[near], design.ridge)), np.zeros(len(start)), pieces, start)
    multipliers = np.append(alpha[near], extras.start(theta, design.ridge * theta - design.combine(alpha)))
    multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget)
    solved, multipliers = system.finish(basis, multipliers)
    return extras.candidate(solved[count:], np.bincount(near, multipliers[:count], design.n), multipliers[count:])
