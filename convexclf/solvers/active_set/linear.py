"""The polish of a piecewise-linear loss: from a guess to the optimum itself, by pivots on the rows near the margin."""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.budget import Budget
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import norm
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.active_set.working_set import PROXIMAL, Hinges

TINY = 1e-3  # Scores this small are measured from b = ±1, where floats would otherwise lose them.
INVISIBLE = 1e-11  # Scores this small change the objective by far less than the certificate's tolerance.
SUM_NOISE = 1e-9  # If the rounding of the other rows' sum could move θ by this share, it is summed again precisely.


@dataclass(frozen=True)
class PrimalDual:
    """A point and its multipliers, in the design's coordinates."""

    theta: Array
    alpha: Array
    combination: Array | None = None
    """Σαᵢaᵢ, if that is known without a pass."""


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
    """The optimum of a binary hinge, from a guess. The pivots start on the rows `near`, if those are given."""
    kkt.check_width(design.width)
    theta = guess.theta.copy()
    may_shift = design.has_intercept and not (problem.constraints and problem.constraints.names_b)
    base = float(np.round(theta[-1])) if may_shift and np.abs(theta[:-1]).max() < TINY else 0.0
    theta[-1] -= base
    linear = np.zeros(design.width)
    linear[-1] = -base * design.ridge[-1]

    on_w = WeightPieces.of(Coordinates(problem, design), guess.alpha)
    others = np.zeros(0)
    if len(on_w.lengths):
        combination = design.combine(guess.alpha) if guess.combination is None else guess.combination
        others = on_w.start(theta, design.ridge * theta - combination)
    is_flat = (np.arange(design.width) < design.rows.d) & (design.ridge == 0)
    proximal = PROXIMAL * is_flat * usual_multiplier(problem, design)
    hinges = Hinges(
        design, 1 - base * design.signs if base else np.broadcast_to(1.0, design.n), problem.caps, on_w.pieces, linear
    )
    found = hinges.settle(theta, guess.alpha, others, proximal, budget, near, max_pivots, guess.combination)

    theta = found.theta
    alpha = found.alpha
    system = found.system
    theta[-1] += base
    if not problem.has_l1_or_constraints:
        theta = without_noise(design, theta, alpha)
        if found.has_summed_rows and theta[:-1].any() and system.noise.max() > SUM_NOISE * np.abs(theta).max():
            pull = design.on_theta(design.bounded_adjoint(alpha, True).values)[0]
            residual = pull - design.ridge * theta
            theta = theta + system.solver(found.basis, alpha[found.chosen])(residual, np.zeros(len(found.basis)))[0]
    tail = np.bincount(found.chosen, system.tail[: len(found.chosen)], design.n) if system.tail.any() else None
    return replace(on_w.candidate(theta, alpha, found.others), alpha_tail=tail)


def usual_multiplier(problem: Problem, design: Design) -> float:
    """Under an L1 penalty, no more than the size of a multiplier that bears on a weight."""
    penalty = problem.penalty_function
    return float(min(problem.caps.max(), np.min(penalty.l1[:-1] / design.scale)))


def without_noise(design: Design, theta: Array, alpha: Array) -> Array:
    """θ with w exactly zero, if the SVM's w = Σαᵢyᵢxᵢ is nothing but the rounding of that sum."""
    d = design.rows.d
    sizes = np.abs(theta[:d])
    rounding = 8 * EPS * norm(alpha) * design.norms[:d]
    if sizes.max() > INVISIBLE or (design.ridge[:d] * sizes > rounding).any():
        return theta
    b = theta[d:]
    return np.append(np.zeros(d), np.where(np.abs(np.abs(b) - 1) < INVISIBLE, np.sign(b), b))
