"""From a solver's few digits to the optimum itself, by the method that suits the loss."""

from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.certify import hessian
from convexclf.certify.candidate import Candidate
from convexclf.certify.referee import Referee
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.linear import PrimalDual, polish_linear, snap_to_bounds
from convexclf.solvers.newton.route import newton_design, smooth_optimum
from convexclf.solvers.small_c import scaled_down
from convexclf.solvers.smoothed_hinge.continuation import Continuation

ON_MARGIN = 1e-5  # In a guess that came without multipliers.
WIDTHS = (1e-2, 1e-3, 1e-4, ON_MARGIN)


def polished(referee: Referee, guess: Candidate, stated: Problem, budget: Budget) -> Candidate:
    """The optimum next to a guess, which was made at the C of `stated`."""
    problem = referee.problem
    if not problem.loss_function.is_piecewise_linear:
        w = hessian.without_shared_part(guess.w.T).T
        b = guess.b if problem.is_binary else guess.b - guess.b.mean()
        return smooth_optimum(referee, newton_design(referee).from_user(w, b), budget)

    design = referee.design
    theta = design.from_user(guess.w, guess.b)
    start = _with_multipliers(stated, design, theta, budget) if guess.alpha is None else PrimalDual(theta, guess.alpha)
    start = replace(start, alpha=snap_to_bounds(start.alpha, 1 - design.margins(start.theta), stated.caps))
    start = scaled_down(start, stated, problem)
    if design.width > kkt.LARGEST and problem.is_plain_svm:
        from convexclf.solvers.dual_ascent.ascent import (
            dual_optimum,  # Importing numba takes longer than a small solve.
        )

        return dual_optimum(problem, budget, replace(guess, alpha=start.alpha))
    return polish_linear(problem, design, start, budget)


def _with_multipliers(problem: Problem, design: Design, theta: Array, budget: Budget) -> PrimalDual:
    """Multipliers for a program that has none. Where many rows tie, a smoothed hinge finds far better ones."""
    if problem.is_plain and not problem.is_hard and design.width <= kkt.LARGEST and theta.any():
        continuation = Continuation(design, problem.caps, theta, budget)
        for width in WIDTHS:
            continuation.minimise(width, 1.0)
        return PrimalDual(continuation.theta, continuation.multipliers())
    shortfall = 1 - design.margins(theta)
    typical = np.minimum(problem.caps, design.ridge @ theta**2 / design.n if problem.is_hard else np.inf)
    return PrimalDual(theta, typical * np.where(np.abs(shortfall) < ON_MARGIN, 0.5, shortfall > 0))
