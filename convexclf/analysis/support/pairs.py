"""A multi-class SVM's support vectors, which are pairs of a row and a rival class. They rest on error bounds."""

from functools import partial

import numpy as np

from convexclf.analysis.support import positions
from convexclf.analysis.support.faces import Faces
from convexclf.analysis.support.result import Support
from convexclf.analysis.support.roles import ALWAYS, NEVER, UNDECIDED
from convexclf.analysis.support.ties import TIED, entry_errors
from convexclf.budget import Budget
from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.rows import Array
from convexclf.solutions.face import DualFace
from convexclf.solutions.solution import Solution
from convexclf.solutions.ties import distances_from_tie

ABOUT_B = "Positions are at the b shown, which may be one of several. Roles are the same for every optimal b."
SHARED = "A row's slack is its worst rival's, so a rival inside the margin is a support vector only if none is worse."


def pair_support(solution: Solution, loss: PairLoss, budget: Budget) -> Support:
    problem = solution.problem
    design = problem.design
    scores = problem.margins(solution.w, solution.b)
    margins = 1 - loss.shortfalls(scores)
    rounding, error = _errors(solution, design)
    is_unused = loss.is_own(scores) | (problem.cost == 0)[:, None]
    position = np.where(is_unused, "unused", positions.by_error_bound(margins, rounding, error))

    distances = distances_from_tie(problem, scores)
    is_steepest = loss.slope_at_shortfall(1 - margins) > 0
    role = np.where(distances > 2 * error, np.where(is_steepest, ALWAYS, NEVER), UNDECIDED)
    face_on = partial(DualFace.of, problem, solution.candidate)
    faces = Faces.of(face_on, distances <= rounding, (role == UNDECIDED) & (problem.cost > 0)[:, None]).at_kinks(
        solution
    )
    errors = np.repeat(entry_errors(problem, design), problem.scores_per_row)
    role.flat[faces.narrow.places] = faces.roles(errors, solution.alpha.max(), budget)
    role[is_unused] = "unused"

    margins[position == "on"] = 1
    gaps = np.array([np.linalg.norm(solution.w - own, axis=1) for own in solution.w])[loss.codes]
    notes = {
        ABOUT_B: problem.has_free_intercept,
        SHARED: loss.shares_slack,
        positions.NOT_UNIQUE: not problem.penalty_function.strong_convexity,
    }
    return Support(
        solution=solution,
        position=position,
        role=role,
        alpha=solution.alpha,
        slack=np.maximum(1 - margins, 0),
        distance=margins / np.where(gaps > 0, gaps, np.nan),
        proved=False,
        notes=(positions.unproved(None), *(note for note, applies in notes.items() if applies)),
        margin=margins,
        multipliers=solution.multipliers,
        faces=faces,
    )


def _errors(solution: Solution, design: Design) -> tuple[Array, Array]:
    """Per row, the rounding of its margins, and how far they may be from an exact optimum's.

    A difference of two scores moves by at most √2·‖x‖·w_error. The classes' free intercepts are tied to each other by
    at most K − 1 such differences, each of which may be against another.
    """
    problem = solution.problem
    lengths = np.sqrt(design.rows.row_squares())
    on_b = float(problem.has_intercept)
    if problem.has_free_intercept:
        on_b = 2 * (problem.scores_per_row - 1) * lengths[problem.cost > 0].max()
    sizes = problem.rows.absolute_times(solution.w.T) + np.abs(solution.b)
    rounding = TIED * (1 + 2 * sizes.max(axis=1, keepdims=True))
    return rounding, positions.margin_errors(solution, np.sqrt(2) * (lengths[:, None] + on_b)) + rounding
