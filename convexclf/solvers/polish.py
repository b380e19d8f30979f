"""Handing a guess to the polish that suits its problem."""

import contextlib
from dataclasses import replace

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate, Stuck
from convexclf.certify.referee import Referee
from convexclf.problems.design import Design
from convexclf.problems.losses import SmoothedHinge
from convexclf.problems.problem import Problem
from convexclf.rows.matrices import Array
from convexclf.solvers.active_set import kkt
from convexclf.solvers.active_set.linear import Split, polish_hinge, settle
from convexclf.solvers.active_set.smooth import polish_squared_hinge, polish_variant
from convexclf.solvers.newton.minimise import Smooth
from convexclf.solvers.smoothed_hinge.continuation import Stages

ON_MARGIN = 1e-5  # In a guess that came without multipliers.
WIDTHS = (1e-2, 1e-3, 1e-4, ON_MARGIN)


def finish(referee: Referee, guess: Candidate, stated: Problem, budget: Budget) -> Candidate:
    """The optimum next to a guess, which was made at the C of `stated`."""
    problem = referee.problem
    design = referee.design
    if problem.loss != "hinge":
        design = referee.identified.design if problem.is_plain else design
        w, b = (guess.w, guess.b) if problem.is_binary else (guess.w - guess.w.mean(0), guess.b - guess.b.mean())
        return smooth_optimum(referee, design.from_user(w, b), budget)
    theta = design.from_user(guess.w, guess.b)
    split = _with_multipliers(stated, design, theta, budget) if guess.alpha is None else Split(theta, guess.alpha)
    split = replace(split, alpha=settle(split.alpha, 1 - design.margins(split.theta), stated.cost))
    if design.width > kkt.LARGEST and problem.is_plain:
        from convexclf.solvers.dual_ascent import ascent as wide

        return wide.dual_optimum(problem, budget, replace(guess, alpha=rescaled(split, stated, problem).alpha))
    return polish_hinge(problem, design, rescaled(split, stated, problem), budget)


def _with_multipliers(problem: Problem, design: Design, theta: Array, budget: Budget) -> Split:
    """Multipliers for a program that has none. Where many rows tie, a smoothed hinge finds far better ones."""
    if problem.is_plain and not problem.is_hard and design.width <= kkt.LARGEST and theta.any():
        stages = Stages(design, problem.cost, theta, budget)
        for width in WIDTHS:
            stages.minimise(width, 1.0)
        return Split(stages.theta, problem.cost * SmoothedHinge(ON_MARGIN).pull(1 - stages.shortfall))
    shortfall = 1 - design.margins(theta)
    typical = np.minimum(problem.cost, design.ridge @ theta**2 / design.n if problem.is_hard else np.inf)
    return Split(theta, typical * np.where(np.abs(shortfall) < ON_MARGIN, 0.5, shortfall > 0))


def smooth_optimum(referee: Referee, theta: Array, budget: Budget) -> Candidate:
    problem = referee.problem
    if not problem.is_plain:
        if problem.loss == "squared_hinge" and problem.penalty == "l2" and theta.any():
            return polish_squared_hinge(problem, referee.design, theta, budget)
        return polish_variant(problem, referee.design, theta, budget)
    design = referee.identified.design
    theta = Smooth(design, problem.row_loss, problem.cost).minimise(theta, budget, steps=500 if problem.penalty else 50)
    if problem.loss == "squared_hinge":
        with contextlib.suppress(Stuck):
            return polish_squared_hinge(problem, design, theta, budget)
    if not problem.is_binary:  # What all classes share changes no probability, and can only add to a penalty.
        theta = theta - theta.mean(axis=1, keepdims=True)
    return Candidate(*problem.normalise(*design.to_user(theta)))


def visible(referee: Referee) -> Problem:
    """The problem at a C large enough for w to show in the margins.

    Below that the split of the rows no longer changes, and w and α only shrink in proportion to C.
    """
    problem = referee.problem
    if not problem.is_plain_svm or problem.C is None:
        return problem
    design = referee.design
    typical_square = float(np.sum((design.norms[: len(design.scale)] * design.scale) ** 2)) / design.n
    floor = 0.1 / (float(problem.sample_weight.sum()) * (typical_square + (problem.intercept == "penalized")) or 1.0)
    return problem.replace(C=floor) if floor > problem.C else problem


def rescaled(split: Split, stated: Problem, problem: Problem) -> Split:
    """A guess made at the C of `stated`, moved to the problem's."""
    if stated is problem or stated.C is None or problem.C is None:
        return split
    ratio = problem.C / stated.C
    theta = split.theta.copy()
    theta[: problem.X.shape[1] + (problem.intercept == "penalized")] *= ratio
    return Split(
        theta, np.where(split.alpha >= stated.cost, problem.cost, np.minimum(ratio * split.alpha, problem.cost))
    )
