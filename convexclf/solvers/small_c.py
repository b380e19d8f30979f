"""Below some C the split of an SVM's rows no longer changes, and w and α only shrink in proportion to C.

There w is too short to show in a solver's margins. So a guess is made at a larger C, and then scaled down.
"""

import numpy as np

from convexclf.problems.problem import Problem
from convexclf.solvers.active_set.polish import PrimalDual


def at_visible_C(problem: Problem) -> Problem:
    """The problem at a C large enough for w to show in the margins."""
    if not problem.is_plain_svm or problem.C is None:
        return problem
    design = problem.design
    mean_square = float(np.sum((design.norms[: design.rows.d] * design.scale) ** 2)) / design.n
    total_square = float(problem.sample_weight.sum()) * (mean_square + problem.has_penalised_intercept)
    floor = 0.1 / (total_square or 1.0)
    return problem.replace(C=floor) if floor > problem.C else problem


def scaled_down(guess: PrimalDual, stated: Problem, problem: Problem) -> PrimalDual:
    """A guess made at the C of `stated`, moved to the problem's."""
    if stated is problem or stated.C is None or problem.C is None:
        return guess
    ratio = problem.C / stated.C
    theta = guess.theta.copy()
    theta[: problem.rows.d + problem.has_penalised_intercept] *= ratio
    is_capped = guess.alpha >= stated.cost
    return PrimalDual(theta, np.where(is_capped, problem.cost, np.minimum(ratio * guess.alpha, problem.cost)))
