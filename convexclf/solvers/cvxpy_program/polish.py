"""From a solver's few digits to the optimum itself, by the method that suits the loss."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.ties import distances_from_tie
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.polish import PrimalDual, polish_hinge, snap_to_bounds
from convexclf.solvers.lagrangian.route import METHOD, AugmentedLagrangian, candidates_from
from convexclf.solvers.newton.kinks import Kinks
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Found, Request
from convexclf.solvers.small_c import scaled_down
from convexclf.solvers.smooth_loss import newton_design, smooth_optimum
from convexclf.solvers.smoothed_hinge.continuation import Continuation

ON_MARGIN = 1e-5  # In a guess that came without multipliers.
WIDTHS = (1e-2, 1e-3, 1e-4, ON_MARGIN)


def finished(referee: Referee, guess: Candidate, stated: Problem, budget: Budget) -> Iterator[Found]:
    """Candidates from a solver's guess, each with how it was finished."""
    problem = referee.problem
    is_beyond_pivots = problem.design.size > kkt.LARGEST or problem.has_norms
    with contextlib.suppress(*[Stuck] if is_beyond_pivots else []):
        if is_beyond_pivots and AugmentedLagrangian().applies(Request(referee)):
            start = guess if guess.alpha is not None or not problem.loss_function.is_piecewise_linear else None
            for candidate, finish in candidates_from(problem, start, budget):
                yield candidate, f"then {METHOD}, {finish}"
        else:
            yield polished(referee, guess, stated, budget), "polished"
    if is_beyond_pivots:
        yield guess, "not polished"


def polished(referee: Referee, guess: Candidate, stated: Problem, budget: Budget) -> Candidate:
    """The optimum next to a guess, which was made at the C of `stated`."""
    problem = referee.problem
    loss = problem.loss_function
    if not loss.is_piecewise_linear:
        return smooth_optimum(referee, newton_design(referee).from_user(guess.w, guess.b), budget)

    design = referee.problem.design
    theta = design.from_user(guess.w, guess.b)
    if isinstance(loss, PairLoss):
        alpha = _pair_multipliers(problem, loss, design.times(theta)) if guess.alpha is None else guess.alpha
        return polish_hinge(problem, PrimalDual(theta, alpha), budget, is_interior=True)
    start = _with_multipliers(stated, design, theta, budget) if guess.alpha is None else PrimalDual(theta, guess.alpha)
    start = replace(start, alpha=snap_to_bounds(start.alpha, 1 - design.times(start.theta), stated.caps))
    start = scaled_down(start, stated, problem)
    return polish_hinge(problem, start, budget)


def _with_multipliers(problem: Problem, design: Design, theta: Array, budget: Budget) -> PrimalDual:
    """Multipliers for a program that has none. Where many rows tie, a smoothed hinge finds far better ones."""
    is_capped = problem.caps.max() < np.inf
    if (
        not problem.has_kinks_in_w
        and problem.penalty_function.strong_convexity
        and is_capped
        and design.width <= kkt.LARGEST
        and theta.any()
    ):
        continuation = Continuation(design, problem.caps, theta, budget, Kinks.of(problem))
        for width in WIDTHS:
            continuation.minimise(width, 1.0)
        return PrimalDual(continuation.theta, continuation.multipliers())
    shortfall = 1 - design.times(theta)
    typical = np.minimum(problem.caps, np.inf if is_capped else design.ridge @ theta**2 / design.n)
    return PrimalDual(theta, typical * np.where(np.abs(shortfall) < ON_MARGIN, 0.5, shortfall > 0))


def _pair_multipliers(problem: Problem, loss: PairLoss, scores: Array) -> Array:
    """For a program that has none: the cap on each violated pair, and a share of it on each that is tied."""
    is_tied = distances_from_tie(problem, scores) < ON_MARGIN
    tied_shares = 1 / np.maximum(is_tied.sum(axis=1, keepdims=True), 1) if loss.shares_slack else 0.5
    shares = np.where(is_tied, tied_shares, loss.slope_at_shortfall(loss.shortfalls(scores))) * ~loss.is_own(scores)
    return np.asarray(shares * (problem.sample_weight * (problem.C or 1.0))[:, None])
