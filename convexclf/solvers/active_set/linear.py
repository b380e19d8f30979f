"""From a guess of the hinge-loss optimum to the optimum itself, by pivots on the rows near the margin."""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.budget import Budget
from convexclf.certify import rounding
from convexclf.certify.candidate import Candidate, Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows.matrices import Array
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import Infeasible, disagrees, pivot
from convexclf.solvers.active_set.smooth import Extras

ALL_ROWS = 20_000  # Entries of A up to which every row takes part in the pivots.
TINY = 1e-3  # Scores this small are measured from b = ±1, where floats would otherwise lose them.
FOLD_NOISE = 1e-9  # If the rounding of the folded rows' sum could move θ by this share, it is summed again precisely.
PROXIMAL = 1e-6  # The pull towards the last point that stands in for the curvature that an L1 penalty lacks.


@dataclass(frozen=True)
class Split:
    """A point and its multipliers, in the design's coordinates."""

    theta: Array
    alpha: Array


def settle(alpha: Array, shortfall: Array, cost: Array) -> Array:
    """Put at its bound each multiplier that is nearer to it than its row is to the margin.

    An interior-point solver leaves every multiplier strictly inside, by about its tolerance.
    """
    alpha = np.clip(alpha, 0, cost)
    pushed = alpha + shortfall * np.minimum(cost, alpha.max())
    return np.where(pushed <= 0, 0.0, np.where(pushed >= cost, cost, alpha))


def polish_hinge(
    problem: Problem,
    design: Design,
    guess: Split,
    budget: Budget,
    near: Array | None = None,
    pivots: int | None = None,
) -> Candidate:
    """Pivot on a working set, check every row, and add those that disagree until none does."""
    kkt.check_width(design.width)
    cost = problem.cost
    theta = guess.theta.copy()
    alpha = guess.alpha.copy()
    level = float(np.round(theta[-1])) if design.has_intercept and np.abs(theta[:-1]).max() < TINY else 0.0
    theta[-1] -= level
    targets = 1 - level * design.signs
    extras = Extras.of(problem, design, alpha)
    chosen = _first_rows(design, cost, alpha, targets - design.margins(theta)) if near is None else near
    others = extras.start(theta, design.ridge * theta - design.combine(alpha)) if extras.count else np.zeros(0)
    proximal = PROXIMAL * extras.flat * min(cost.max(), extras.weakest)
    outside = alpha.copy()
    outside[chosen] = 0
    folded = design.combine(outside) if outside.any() else np.zeros(design.width)
    bulk = np.linalg.norm(outside) * design.norms
    A = design.dense_rows(chosen)
    folded[-1] -= level * design.ridge[-1]

    for _ in range(100):
        pieces = Pieces(A, targets[chosen], np.zeros(len(chosen)), cost[chosen]) + extras.pieces
        system = FloatKKT(np.diag(design.ridge + proximal), folded + proximal * theta, pieces, theta, bulk)
        multipliers = np.concatenate([alpha[chosen], others])
        try:
            multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget, pivots)
        except Infeasible as ray:
            raise Infeasible(np.bincount(chosen, ray.weights[: len(chosen)], design.n)) from None
        previous = theta
        theta, multipliers = system.finish(basis, multipliers)
        alpha[chosen] = multipliers[: len(chosen)]
        others = multipliers[len(chosen) :]
        wrong = _disagreeing(design, cost, alpha, targets, theta, chosen, system.tolerance[: len(chosen)].max())
        if len(wrong):
            added = design.dense_rows(wrong)
            chosen = np.append(chosen, wrong)
            A = np.vstack([A, added])
            folded = folded - alpha[wrong] @ added
        elif not proximal.any() or (np.abs(theta - previous) <= system.noise + 1e-13 * np.abs(theta).max()).all():
            theta[-1] += level
            if problem.is_plain:
                theta = design.without_noise(theta, alpha)
                if outside.any() and theta[:-1].any() and system.noise.max() > FOLD_NOISE * np.abs(theta).max():
                    force = rounding.precise_force(problem, design, alpha * design.signs)[0] - design.ridge * theta
                    theta = theta + system.solver(basis, multipliers)(force, np.zeros(len(basis)))[0]
            tail = np.bincount(chosen, system.tail[: len(chosen)], design.n) if system.tail.any() else None
            return replace(extras.candidate(theta, alpha, others), alpha_tail=tail)
        else:
            proximal = proximal / 4
    raise Stuck("the working set did not settle")


def _first_rows(design: Design, cost: Array, alpha: Array, shortfall: Array) -> Array:
    """The rows with a free multiplier, then those nearest the margin."""
    used = np.flatnonzero(cost)
    if len(used) * design.width <= ALL_ROWS:
        return used
    free = (alpha > 0) & (alpha < cost)
    size = min(len(used) - 1, 2 * design.width + min(int(free.sum()), 20 * design.width) + 50)
    return np.asarray(used[np.argpartition(np.where(free, -1.0, np.abs(shortfall))[used], size)[: size + 1]])


def _disagreeing(
    design: Design, cost: Array, alpha: Array, targets: Array, theta: Array, chosen: Array, tolerance: float
) -> Array:
    """Rows left out whose multiplier does not fit their position; at most as many as are in, the worst first."""
    if len(chosen) == design.n:
        return np.zeros(0, int)
    shortfall = targets - design.margins(theta)
    shortfall[chosen] = 0
    wrong = np.flatnonzero(disagrees(shortfall, alpha, 0, cost, tolerance))
    return np.asarray(wrong[np.argsort(-np.abs(shortfall[wrong]))[: len(chosen)]])
