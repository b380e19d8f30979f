"""The polish of a piecewise-linear loss: from a guess to the optimum itself, by pivots on the rows near the margin.

A multi-class hinge is a binary one on the pairs of a row and a class. Where a row has one slack, its loss is the
greatest of K shortfalls. Take one of them as the *reference*: the loss is at most that one plus a hinge on each other's
excess over it. The optimum of this upper bound is the problem's own if no row's hinges use more than its cap between
them. A row whose hinges do gets another reference.
"""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pairs import Pairs
from convexclf.rows import EPS, Array
from convexclf.rows.matrices import norm
from convexclf.solutions.ties import with_remainder
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.hinges import Hinges
from convexclf.solvers.active_set.pivoting import Infeasible
from convexclf.solvers.active_set.weight_pieces import WeightPieces

PROXIMAL = 1e-6  # The weight of a proximal term, which stands in for the curvature that a coefficient lacks.
MOST_REFERENCES = 30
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


def polish_hinge(
    problem: Canonical, guess: PrimalDual, budget: Budget,
    near: Array | None = None, max_pivots: int | None = None, *, is_interior: bool = False,
) -> Candidate:  # fmt: skip
    """The optimum next to a guess. The pivots start on the rows `near`, if those are given.

    `is_interior` says that the guess's multipliers of pairs only come near their bounds.
    """
    design = problem.design
    kkt.check_width(design.size)
    alpha = problem.loss_function.allowed(guess.alpha, problem.caps) if design.classes else guess.alpha
    on_w = WeightPieces.of(problem, alpha)
    others = np.zeros(0)
    if len(on_w.lengths):
        combination = problem.operator.adjoint(alpha) if guess.combination is None else guess.combination
        others = on_w.start(guess.theta, design.ridge * guess.theta - combination)
    if isinstance(loss := problem.loss_function, PairLoss):
        start = replace(guess, alpha=alpha)
        theta, alpha, others = _on_pairs(problem, loss, on_w, start, others, budget, max_pivots, is_interior)
        return on_w.candidate(theta, alpha, others)

    theta = guess.theta.copy()
    may_shift = design.has_intercept and not (problem.constraints and problem.constraints.names_b)
    base = float(np.round(theta[-1])) if may_shift and np.abs(theta[:-1]).max() < TINY else 0.0
    theta[-1] -= base
    linear = np.zeros(design.width)
    linear[-1] = -base * design.ridge[-1]
    targets = 1 - base * design.signs if base else np.broadcast_to(1.0, design.n)
    hinges = Hinges(design, targets, problem.caps, on_w.pieces, theta, alpha, others, linear)
    system, chosen = hinges.settle(_proximal(problem, 0.0), budget, near, max_pivots, guess.combination)
    theta = hinges.theta
    alpha = hinges.alpha
    theta[-1] += base
    if not problem.has_kinks_in_w:
        theta = without_noise(design, theta, alpha)
        if hinges.has_summed_rows and theta[:-1].any() and system.noise.max() > SUM_NOISE * np.abs(theta).max():
            residual = design.on_theta(design.bounded_adjoint(alpha, True).values)[0] - design.ridge * theta
            theta = theta + system.solver(system.basis, alpha[chosen])(residual, np.zeros(len(system.basis)))[0]
    tail = np.bincount(chosen, system.tail[: len(chosen)], design.n) if system.tail.any() else None
    return replace(on_w.candidate(theta, alpha, hinges.others), alpha_tail=tail)


def _on_pairs(
    problem: Canonical, loss: PairLoss, on_w: WeightPieces, guess: PrimalDual, others: Array, budget: Budget,
    max_pivots: int | None, is_interior: bool,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """θ, α and the multipliers of the pieces on w."""
    design = problem.design
    theta = guess.theta
    alpha = guess.alpha
    own_pairs = Pairs(design, loss.codes)
    levels = 1.0 * ~own_pairs.is_own  # A rival's shortfall is 1 − (own score − its score), and the own class's is 0.
    caps = problem.caps[:, None]
    proximal = _proximal(problem, alpha.max() or 1.0)
    for _ in range(MOST_REFERENCES):
        shares = with_remainder(problem, loss, alpha) if loss.shares_slack else alpha
        pairs = (
            Pairs(design, np.where(problem.cost > 0, shares.argmax(axis=1), loss.codes))
            if loss.shares_slack
            else own_pairs
        )
        is_reference = pairs.is_own
        of_references = np.where(is_reference & (levels > 0), caps, 0.0)
        hinges = Hinges(
            pairs, (levels - levels[is_reference][:, None]).ravel(), np.where(is_reference, 0.0, caps).ravel(),
            on_w.pieces, theta, np.where(is_reference, 0.0, shares).ravel(), others,
            own_pairs.adjoint(of_references), np.linalg.norm(of_references) * own_pairs.norms,
        )  # fmt: skip
        if is_interior:
            hinges.alpha = snap_to_bounds(hinges.alpha, hinges.shortfalls(), hinges.caps)
            is_interior = False
        try:
            hinges.settle(proximal, budget, max_pivots=max_pivots)
        except Infeasible as ray:  # Its weights are on pairs, where the driver expects rows.
            raise Stuck(str(ray)) from None
        theta = hinges.theta
        others = hinges.others
        alpha = hinges.alpha.reshape(alpha.shape)
        is_over = np.zeros(0, bool)
        if loss.shares_slack:
            used = alpha.sum(axis=1)
            alpha[is_reference] = np.maximum(problem.cost - used, 0)
            is_over = used > problem.cost * (1 + problem.scores_per_row * EPS)
            alpha[is_over] *= (problem.cost[is_over] / used[is_over])[:, None]
            alpha *= levels
        if not is_over.any():
            return theta if problem.has_kinks_in_w else without_noise(design, theta, alpha), alpha, others
    raise Stuck("the active-set method did not converge on each row's worst rival class")


def _proximal(problem: Canonical, on_intercepts: float) -> Array:
    """For the coefficients with no ridge. Under an L1 penalty, a multiplier that bears on a weight has a known size."""
    design = problem.design
    l1 = problem.penalty_function.l1[:-1] / design.scale
    usual = min(problem.caps.max(), np.min(l1, where=l1 > 0, initial=np.inf))
    usual = usual if usual < np.inf else design.ridge.max()
    sizes = np.outer(np.append(np.full(design.rows.d, usual), on_intercepts), np.ones(design.scores_per_row))
    sizes[-1, 0] /= PROXIMAL  # Adding one number to every intercept changes nothing, so the first is held firmly.
    return np.asarray(PROXIMAL * sizes[: design.width].ravel() * (design.ridge == 0))


def without_noise(design: Design, theta: Array, alpha: Array) -> Array:
    """θ with w exactly zero, if the SVM's w = Σαᵢyᵢxᵢ is nothing but the rounding of that sum."""
    classes = design.scores_per_row
    w, b = np.split(theta, [design.rows.d * classes])
    rounding = 8 * classes * EPS * norm(alpha) * np.repeat(design.norms[: design.rows.d], classes)
    if np.abs(w).max() > INVISIBLE or (design.ridge[: len(w)] * np.abs(w) > rounding).any():
        return theta
    return np.append(np.zeros(len(w)), np.where(np.abs(np.abs(b) - 1) < INVISIBLE, np.sign(b), b))
