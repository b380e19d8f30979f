"""The polish of a multi-class hinge, as a binary hinge on the pairs of a row and a class.

Where a row has one slack, its loss is the greatest of K shortfalls. Take one of them as the *reference*: the loss is at
most that one plus a hinge on each other's excess over it. The optimum of this upper bound is the problem's own if no
row's hinges use more than its cap between them. A row whose hinges do gets another reference.
"""

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.coordinates import Coordinates
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pair_design import PairDesign
from convexclf.rows import EPS, Array
from convexclf.solutions.ties import with_remainder
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.linear import INVISIBLE, PrimalDual, snap_to_bounds, usual_multiplier
from convexclf.solvers.active_set.pivoting import Infeasible
from convexclf.solvers.active_set.weight_pieces import WeightPieces
from convexclf.solvers.active_set.working_set import PROXIMAL, Hinges

MOST_ROUNDS = 30


def polish_pairs(
    coordinates: Coordinates, loss: PairLoss, guess: PrimalDual, budget: Budget,
    *, is_interior: bool = False, max_pivots: int | None = None,
) -> Candidate:  # fmt: skip
    """The optimum next to a guess. `is_interior` says that the guess's multipliers only come near their bounds."""
    problem = coordinates.problem
    kkt.check_width(coordinates.size)
    theta = guess.theta
    alpha = np.clip(guess.alpha, 0, problem.caps[:, None])
    is_own = loss.is_own(alpha)
    on_w = WeightPieces.of(coordinates, alpha)
    others = on_w.start(theta, coordinates.ridge * theta - PairDesign(coordinates, loss.codes).combine(alpha))
    is_intercept = coordinates.columns == problem.rows.d
    usual = np.where(is_intercept, alpha.max() or 1.0, usual_multiplier(problem, coordinates.design))
    proximal = PROXIMAL * usual * (coordinates.ridge == 0)

    for _ in range(MOST_ROUNDS):
        shares = with_remainder(problem, loss, alpha) if loss.shares_slack else alpha
        references = np.where(problem.cost > 0, shares.argmax(axis=1), loss.codes) if loss.shares_slack else loss.codes
        hinges = _hinges(coordinates, loss, references, on_w)
        start = np.where(hinges.caps > 0, shares.ravel(), 0.0)
        if is_interior:
            start = snap_to_bounds(start, hinges.targets - hinges.design.margins(theta), hinges.caps)
            is_interior = False
        try:
            found = hinges.settle(theta, start, others, proximal, budget, max_pivots=max_pivots)
        except Infeasible as ray:  # Its weights are on pairs, where the driver expects rows.
            raise Stuck(str(ray)) from None
        theta = found.theta
        others = found.others
        alpha = found.alpha.reshape(alpha.shape)
        if not loss.shares_slack:
            break
        used = alpha.sum(axis=1)
        alpha[np.arange(len(alpha)), references] = np.maximum(problem.cost - used, 0)
        is_over = used > problem.cost * (1 + problem.scores_per_row * EPS)
        alpha[is_over] *= (problem.cost[is_over] / used[is_over])[:, None]
        alpha[is_own] = 0
        if not is_over.any():
            break
    else:
        raise Stuck("the active-set method did not converge on each row's worst rival class")

    if not problem.has_l1_or_constraints and _is_noise(coordinates, theta * ~is_intercept, alpha):
        theta = theta * is_intercept
    return on_w.candidate(theta, alpha, others)


def _hinges(coordinates: Coordinates, loss: PairLoss, references: Array, on_w: WeightPieces) -> Hinges:
    """A rival's shortfall is 1 − (own score − its score), and that of the row's own class is 0."""
    problem = coordinates.problem
    classes = np.arange(problem.scores_per_row)
    is_reference = references[:, None] == classes
    levels = 1.0 * (loss.codes[:, None] != classes)
    targets = levels - levels[is_reference][:, None]
    caps = np.where(is_reference, 0.0, problem.caps[:, None])
    of_references = np.where(is_reference & (levels > 0), problem.caps[:, None], 0.0)
    own_pairs = PairDesign(coordinates, loss.codes)
    linear = own_pairs.combine(of_references)
    terms = np.linalg.norm(of_references) * own_pairs.norms
    return Hinges(PairDesign(coordinates, references), targets.ravel(), caps.ravel(), on_w.pieces, linear, terms)


def _is_noise(coordinates: Coordinates, weights: Array, alpha: Array) -> bool:
    """Whether W = Σαᵢₖaᵢₖ is nothing but the rounding of that sum."""
    rounding = 8 * alpha.shape[1] * EPS * np.linalg.norm(alpha) * coordinates.design.norms[coordinates.columns]
    return bool(np.abs(weights).max() <= INVISIBLE and (coordinates.ridge * np.abs(weights) <= rounding).all())
