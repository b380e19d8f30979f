"""The polish of a piecewise-linear loss: from a guess to the optimum itself, by pivots on the rows near the margin."""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate
from convexclf.certify.rounding import precise_combination
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.kkt import FloatKKT, Pieces
from convexclf.solvers.active_set.pivoting import Infeasible, disagrees, pivot
from convexclf.solvers.active_set.weight_pieces import WeightPieces

ALL_ROWS = 20_000  # Entries of A up to which every row takes part in the pivots.
TINY = 1e-3  # Scores this small are measured from b = ±1, where floats would otherwise lose them.
INVISIBLE = 1e-11  # Scores this small change the objective by far less than the certificate's tolerance.
SUM_NOISE = 1e-9  # If the rounding of the other rows' sum could move θ by this share, it is summed again precisely.
PROXIMAL = 1e-6  # The weight of a proximal term, which stands in for the curvature that an L1 penalty lacks.


@dataclass(frozen=True)
class PrimalDual:
    """A point and its multipliers, in the design's coordinates."""

    theta: Array
    alpha: Array


def snap_to_bounds(alpha: Array, shortfall: Array, caps: Array) -> Array:
    """Put at its bound each multiplier that is nearer to it than its row is to the margin.

    An interior-point solver leaves every multiplier strictly inside, by about its tolerance.
    """
    alpha = np.clip(alpha, 0, caps)
    pushed = alpha + shortfall * np.minimum(caps, alpha.max())
    return np.where(pushed <= 0, 0.0, np.where(pushed >= caps, caps, alpha))


def polish_linear(
    problem: Problem, design: Design, guess: PrimalDual, budget: Budget,
    near: Array | None = None, max_pivots: int | None = None,
) -> Candidate:  # fmt: skip
    """Pivot on a working set, check every row, and add those that disagree until none does."""
    kkt.check_width(design.width)
    caps = problem.caps
    theta = guess.theta.copy()
    alpha = guess.alpha.copy()
    base = float(np.round(theta[-1])) if design.has_intercept and np.abs(theta[:-1]).max() < TINY else 0.0
    theta[-1] -= base
    targets = 1 - base * design.signs

    on_w = WeightPieces.of(problem, design, alpha)
    others = on_w.start(theta, design.ridge * theta - design.combine(alpha)) if len(on_w.lengths) else np.zeros(0)
    is_flat = (np.arange(design.width) < design.rows.d) & (design.ridge == 0)
    proximal = PROXIMAL * is_flat * min(caps.max(), 1 / design.scale.max())

    chosen = _first_rows(design, caps, alpha, targets - design.margins(theta)) if near is None else near
    A = design.dense_rows(chosen)
    left_out = alpha.copy()
    left_out[chosen] = 0
    linear = design.combine(left_out) if left_out.any() else np.zeros(design.width)
    linear[-1] -= base * design.ridge[-1]
    linear_terms = np.linalg.norm(left_out) * design.norms

    for _ in range(100):
        size = len(chosen)
        pieces = Pieces(A, targets[chosen], np.zeros(size), caps[chosen]) + on_w.pieces
        system = FloatKKT(np.diag(design.ridge + proximal), linear + proximal * theta, pieces, theta, linear_terms)
        multipliers = np.concatenate([alpha[chosen], others])
        try:
            multipliers, basis = pivot(system, multipliers, system.first_basis(multipliers), budget, max_pivots)
        except Infeasible as ray:
            raise Infeasible(np.bincount(chosen, ray.weights[:size], design.n)) from None
        previous = theta
        theta, multipliers = system.finish(basis, multipliers)
        alpha[chosen], others = np.split(multipliers, [size])

        if len(wrong := _disagreeing(design, caps, alpha, targets, theta, chosen, system.tolerance[:size].max())):
            added = design.dense_rows(wrong)
            chosen = np.append(chosen, wrong)
            A = np.vstack([A, added])
            linear = linear - alpha[wrong] @ added
        elif not proximal.any() or (np.abs(theta - previous) <= system.noise + 1e-13 * np.abs(theta).max()).all():
            break
        else:
            proximal = proximal / 4
    else:
        raise Stuck("the working set did not settle")

    theta[-1] += base
    if problem.is_plain:
        theta = without_noise(design, theta, alpha)
        if left_out.any() and theta[:-1].any() and system.noise.max() > SUM_NOISE * np.abs(theta).max():
            residual = precise_combination(problem, design, alpha * design.signs)[0] - design.ridge * theta
            theta = theta + system.solver(basis, multipliers)(residual, np.zeros(len(basis)))[0]
    tail = np.bincount(chosen, system.tail[:size], design.n) if system.tail.any() else None
    return replace(on_w.candidate(theta, alpha, others), alpha_tail=tail)


def without_noise(design: Design, theta: Array, alpha: Array) -> Array:
    """θ with w exactly zero, if the SVM's w = Σαᵢyᵢxᵢ is nothing but the rounding of that sum."""
    d = design.rows.d
    sizes = np.abs(theta[:d])
    rounding = 8 * EPS * np.linalg.norm(alpha) * design.norms[:d]
    if sizes.max() > INVISIBLE or (design.ridge[:d] * sizes > rounding).any():
        return theta
    b = theta[d:]
    return np.append(np.zeros(d), np.where(np.abs(np.abs(b) - 1) < INVISIBLE, np.sign(b), b))


def _first_rows(design: Design, caps: Array, alpha: Array, shortfall: Array) -> Array:
    """The rows with a free multiplier, then those nearest the margin."""
    used = np.flatnonzero(caps)
    if len(used) * design.width <= ALL_ROWS:
        return used
    free = (alpha > 0) & (alpha < caps)
    size = min(len(used) - 1, 2 * design.width + min(int(free.sum()), 20 * design.width) + 50)
    return np.asarray(used[np.argpartition(np.where(free, -1.0, np.abs(shortfall))[used], size)[: size + 1]])


def _disagreeing(
    design: Design, caps: Array, alpha: Array, targets: Array, theta: Array, chosen: Array, tolerance: float
) -> Array:
    """Rows left out whose multiplier does not fit their position; at most as many as are in, the worst first."""
    if len(chosen) == design.n:
        return np.zeros(0, int)
    shortfall = targets - design.margins(theta)
    shortfall[chosen] = 0
    wrong = np.flatnonzero(disagrees(shortfall, alpha, 0, caps, tolerance))
    return np.asarray(wrong[np.argsort(-np.abs(shortfall[wrong]))[: len(chosen)]])
