"""The polish of a smooth loss beside an L1 penalty or constraints, or at a C that hides its slacks."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import norm, per_row
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import pivot
from convexclf.solvers.active_set.weight_pieces import WeightPieces

FEW_ROWS = 200
DAMPING = 1e-12  # A share of each diagonal entry added to the Hessian, which may be singular.


def polish_smooth(coordinates: Coordinates, theta: Array, budget: Budget, max_pivots: int | None = None) -> Candidate:
    """Proximal Newton: each step is a small QP over the pieces."""
    problem = coordinates.problem
    design = coordinates.design
    kkt.check_width(coordinates.size)
    loss = problem.loss_function
    margins = design.margins_with_offset(coordinates.shaped(theta))
    cost = per_row(problem.cost, margins)
    multipliers = np.zeros(0)
    last = None
    previous = np.inf
    for iteration in range(100):
        alpha = cost * loss.dual_weight(margins)
        sizes = np.abs(problem.loss_function.dual_sizes(alpha, problem.cost))
        on_w = WeightPieces.of(coordinates, alpha)  # Its room for rounding shrinks as α does.
        pieces = on_w.pieces
        gradient = coordinates.ridge * theta - coordinates.flat(design.combine(alpha))
        by_row = loss.hessians(margins)
        H = coordinates.square(hessian.of_losses(design, by_row, problem.cost, problem.scores_per_row))
        H[np.diag_indices_from(H)] += coordinates.ridge
        H[np.diag_indices_from(H)] += DAMPING * np.where(np.diag(H) > 0, np.diag(H), np.diag(H).max() or 1.0)
        multipliers = on_w.start(theta, gradient) if last is None else pieces.carried_over(multipliers, last)
        last = pieces

        shortfall = pieces.targets - pieces.A @ theta
        terms = np.abs(pieces.A) @ np.abs(theta)
        from_here = replace(pieces, targets=np.where(np.abs(shortfall) > 4 * EPS * terms, shortfall, 0.0))
        in_gradient = norm(sizes) * design.norms[coordinates.columns]
        system = FloatKKT(H, -gradient, from_here, np.zeros_like(theta), in_gradient)
        system.target_sizes += terms  # Measuring from θ does not remove the rounding of the targets.
        multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget, max_pivots)
        step, multipliers = system.finish(basis, multipliers)

        change = design.margins(coordinates.shaped(step))
        decrement = step @ H @ step
        share = decrement / (sizes.sum() + 1e-300)
        if iteration and (share <= 1e-26 or (share <= 1e-14 and decrement > previous / 2)):
            # The multipliers take the last step too, even where it is too short to change θ.
            return on_w.candidate(theta + step, alpha - cost * by_row.times(change), multipliers)

        length = 1.0
        if iteration and share > 1e-10:  # The first step is whole, because it is what makes θ feasible.
            start = problem.objective_at(*coordinates.to_user(theta), margins)
            while length > 1e-12:
                reached = problem.objective_at(*coordinates.to_user(theta + length * step), margins + length * change)
                if not reached > start - 1e-4 * length * decrement:
                    break
                length /= 2
        theta = theta + length * step
        margins = design.margins_with_offset(coordinates.shaped(theta))
        previous = decrement
    raise Stuck("Newton's method did not converge")


def polish_quadratic(coordinates: Coordinates, theta: Array, budget: Budget) -> Candidate:
    """With few rows near the margin, give each a variable for the quadratic part of its slack. The rest is a hinge.

    At a large C the slacks are smaller than the margins' rounding, so α cannot be read from the margins.
    """
    problem = coordinates.problem
    design = coordinates.design
    loss = problem.loss_function
    margins = design.margins(theta)
    near = np.flatnonzero((problem.cost > 0) & ((margins < 1.01) | (design.n <= FEW_ROWS)))
    count = len(near)
    if not 0 < count <= FEW_ROWS or design.width > kkt.LARGEST:
        return polish_smooth(coordinates, theta, budget)
    alpha = problem.cost * loss.dual_weight(margins)
    on_w = WeightPieces.of(coordinates, alpha)
    curvatures = loss.smoothness * problem.cost[near]

    A = linalg.block_diag(np.eye(count), on_w.pieces.A)
    A[:count, count:] = design.dense_rows(near)
    pieces = Pieces(A[:count], np.ones(count), np.zeros(count), problem.caps[near]) + replace(on_w.pieces, A=A[count:])
    start = np.append(alpha[near] / curvatures, theta)
    system = FloatKKT(np.diag(np.append(curvatures, design.ridge)), np.zeros(len(start)), pieces, start)
    multipliers = np.append(alpha[near], on_w.start(theta, design.ridge * theta - design.combine(alpha)))
    multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget)
    solved, multipliers = system.finish(basis, multipliers)
    return on_w.candidate(solved[count:], np.bincount(near, multipliers[:count], design.n), multipliers[count:])
