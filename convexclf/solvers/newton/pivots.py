"""The last steps of a smooth loss beside an L1 penalty or constraints, or at a C that hides its slacks."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import norm
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.newton.minimise import Model, Step, minimise
from convexclf.solvers.newton.objective import Objective, Point

FEW_ROWS = 200
DAMPING = 1e-12  # A share of each diagonal entry added to the Hessian, which may be singular.
SETTLED = 1e-26


@dataclass
class Pivots(Model):
    """Each step is a small QP over the pieces on w, which the active-set method solves to the last bit."""

    problem: Canonical
    max_pivots: int | None
    on_w: WeightPieces | None = None
    multipliers: Array = field(init=False)

    def step(self, here: Point, share: float, floor: float, budget: Budget) -> Step:
        problem = self.problem
        design = problem.design
        theta = here.theta
        former = self.on_w
        self.on_w = WeightPieces.of(problem, here.alpha)  # Its room for rounding shrinks as α does.
        pieces = self.on_w.pieces
        if former is None:
            start = self.on_w.start(theta, here.gradient)
        else:
            start = pieces.carried_over(self.multipliers, former.pieces)

        H = here.hessian().matrix()
        H[np.diag_indices_from(H)] += DAMPING * np.where(np.diag(H) > 0, np.diag(H), np.diag(H).max() or 1.0)
        shortfall = pieces.targets - pieces.A @ theta
        terms = np.abs(pieces.A) @ np.abs(theta)
        from_here = replace(pieces, targets=np.where(np.abs(shortfall) > 4 * EPS * terms, shortfall, 0.0))
        sizes = norm(problem.loss_function.dual_sizes(here.alpha, problem.cost)) * design.norms
        system = FloatKKT(H, -here.gradient, from_here, 0 * theta, np.repeat(sizes, design.scores_per_row))
        system.target_sizes += terms  # Measuring from θ does not remove the rounding of the targets.
        step, self.multipliers = system.optimum(start, budget, self.max_pivots)
        return Step(step, -float((here.gradient + H @ step) @ step))


def polish_smooth(problem: Canonical, theta: Array, budget: Budget, max_pivots: int | None = None) -> Candidate:
    if problem.loss_function.is_piecewise_quadratic and problem.penalty_function.strong_convexity and theta.any():
        margins = problem.design.times(theta)
        near = np.flatnonzero((problem.cost > 0) & ((margins < 1.01) | (len(margins) <= FEW_ROWS)))
        if 0 < len(near) <= FEW_ROWS and len(theta) <= kkt.LARGEST:
            return _with_slacks(problem, theta, margins, near, budget)
    kkt.check_width(len(theta))
    pivots = Pivots(problem, max_pivots)
    objective = Objective(problem.design, problem.loss_function, problem.cost)
    reached = minimise(objective, theta, pivots, budget, tolerance=SETTLED, steps=100)
    if reached.last is None or pivots.on_w is None:
        raise Stuck("Newton's method did not converge")
    return pivots.on_w.candidate(reached.theta, reached.alpha, pivots.multipliers)


def _with_slacks(problem: Canonical, theta: Array, margins: Array, near: Array, budget: Budget) -> Candidate:
    """With few rows near the margin, give each a variable for the quadratic part of its slack. The rest is a hinge.

    At a large C the slacks are smaller than the margins' rounding, so α cannot be read from the margins.
    """
    design = problem.design
    loss = problem.loss_function
    count = len(near)
    alpha = problem.cost * loss.dual_weight(margins)
    on_w = WeightPieces.of(problem, alpha)
    curvatures = loss.smoothness * problem.cost[near]
    A = linalg.block_diag(np.eye(count), on_w.pieces.A)
    A[:count, count:] = design.dense_rows(near)
    pieces = Pieces(A[:count], np.ones(count), np.zeros(count), problem.caps[near]) + replace(on_w.pieces, A=A[count:])
    start = np.append(alpha[near] / curvatures, theta)
    system = FloatKKT(np.diag(np.append(curvatures, design.ridge)), np.zeros(len(start)), pieces, start)
    multipliers = np.append(alpha[near], on_w.start(theta, design.ridge * theta - design.adjoint(alpha)))
    solved, multipliers = system.optimum(multipliers, budget)
    return on_w.candidate(solved[count:], np.bincount(near, multipliers[:count], design.n), multipliers[count:])
