"""The support vectors of a linear SVM on two classes."""

from functools import partial
from typing import Any

import numpy as np

from convexclf.analysis.support import positions
from convexclf.analysis.support.faces import Faces
from convexclf.analysis.support.proving import Proved, checked_proof, kind_fault, size_fault
from convexclf.analysis.support.result import Support
from convexclf.analysis.support.roles import ALWAYS, NEVER, UNDECIDED, roles
from convexclf.analysis.support.ties import TIED, ProvedTies, entry_errors
from convexclf.budget import Budget
from convexclf.certify.enclosure import Sides, enclosed_sides
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.solutions.face import DualFace
from convexclf.solutions.solution import Solution

QUICK_IN_FRACTIONS = 1000  # Entries of X.
UNPOLISHED = 1e-7  # The share by which a multiplier may be off where a norm acts.
NO_HYPERPLANE = "w = 0: every row gets the same score, so there is no hyperplane and no distance to it."


def binary_support(solution: Solution, budget: Budget) -> Support:
    if kind := kind_fault(solution.problem):
        return _to_rounding(solution, f"proofs do not cover {kind}", budget)
    if (sides := _enclosed(solution)) is not None:
        return _by_enclosure(solution, sides)
    if fault := size_fault(solution):
        return _to_rounding(solution, fault, budget)
    try:
        proved = checked_proof(solution, budget)
    except Stuck as stuck:
        return _to_rounding(solution, str(stuck), budget)
    return _by_proof(solution, proved, budget)


def _enclosed(solution: Solution) -> Sides | None:
    problem = solution.problem
    if problem.constraints is not None or problem.rows.stored <= QUICK_IN_FRACTIONS:
        return None
    with np.errstate(all="ignore"):
        attempts = (enclosed_sides(problem, solution.candidate, precise=precise) for precise in (False, True))
        return next(filter(None, attempts), None)


def _by_enclosure(solution: Solution, sides: Sides) -> Support:
    is_support = sides.is_on | sides.is_inside
    depth = is_support.astype(int) + sides.is_inside + sides.is_misclassified
    position = np.array(["outside", "on", "inside", "misclassified"])[depth]
    role = np.where(is_support, ALWAYS, NEVER)
    fixed = DualFace.empty()
    found = {"alpha": solution.alpha, "multipliers": None, "faces": Faces(fixed, fixed), "proved": True}
    return support_of(solution, position, role, float(np.linalg.norm(solution.w)), [positions.ENCLOSED], **found)


def _by_proof(solution: Solution, proved: Proved, budget: Budget) -> Support:
    problem = solution.problem
    proof = proved.proof
    design = problem.design
    position = positions.by_proof(proof)
    role = np.select([position == "on", position == "outside"], [UNDECIDED, NEVER], ALWAYS)
    if len(proof.on_margin):
        fractions = proved.multipliers[proved.tied]
        ties = ProvedTies.of_program(proved.program, design, proved.tied, fractions, entry_errors(problem, design))
        role[proof.on_margin] = roles(ties, budget)[: len(proof.on_margin)]

    alpha = np.array(proof.alpha, float)
    prices = None if problem.constraints is None else np.array(proof.multipliers, float)
    face = DualFace.of(problem, Candidate(solution.w, solution.b, alpha, prices), position == "on")
    notes = [positions.PROVED, *positions.about_b(*proof.b_interval)]
    found = {"alpha": alpha, "multipliers": prices, "faces": Faces(face, face), "proved": True, "_proof": proof}
    return support_of(solution, position, role, float(np.linalg.norm(np.array(proof.w, float))), notes, **found)


def _to_rounding(solution: Solution, fault: str, budget: Budget) -> Support:
    problem = solution.problem
    design = problem.design
    rounding = TIED * (1 + abs(solution.b) + problem.rows.absolute_times(solution.w))
    error = positions.margin_errors(solution, _reach(solution, design)) + rounding
    position = positions.by_error_bound(solution.margins, rounding, error)
    is_on = (position == "on") & (problem.cost > 0)
    # A loss with no kink has no slope on the margin, so only a hard row has a multiplier there.
    role = np.select([solution.margins < 1 - error, is_on | (position == "outside")], [ALWAYS, NEVER], UNDECIDED)
    face_on = partial(DualFace.of, problem, solution.candidate)
    faces = Faces.of(face_on, is_on, (role == UNDECIDED) & (problem.cost > 0)).at_kinks(solution)
    role[faces.narrow.places] = faces.roles(
        entry_errors(problem, design), solution.alpha.max(), budget, drift=UNPOLISHED * problem.has_norms
    )

    notes = [positions.unproved(fault), *positions.about_b(*solution.b_interval or (0, 0))]
    notes += [] if problem.penalty_function.strong_convexity else [positions.NOT_UNIQUE]
    found = {"alpha": solution.alpha, "multipliers": solution.multipliers, "faces": faces, "proved": False}
    return support_of(solution, position, role, float(np.linalg.norm(solution.w)), notes, **found)


def _reach(solution: Solution, design: Design) -> Array:
    """A score moves by at most ‖x‖ times w's change. A free b follows some rows' scores, or a constraint."""
    problem = solution.problem
    lengths = np.sqrt(design.rows.row_squares())
    if problem.robust is not None:  # Under any of its norms, a row moves no further than this.
        lengths = lengths + problem.robust * np.sqrt(problem.rows.d)
    if not problem.has_free_intercept:
        return np.asarray(lengths + problem.has_intercept)
    on_b = lengths[problem.cost > 0].max()
    if (given := problem.constraints) is not None and given.names_b:
        naming = np.flatnonzero(given.on_b)
        slopes = np.sqrt(matrices.row_squares(given.linear.on_w[naming])) / np.abs(given.on_b[naming])
        on_b = max(on_b, slopes.max() + np.linalg.norm(design.centre))
    return np.asarray(lengths + on_b)


def support_of(solution: Any, position: Array, role: Array, norm: float, notes: list[str], **found: Any) -> Support:
    """For a linear or a kernel solution whose w has this `norm`."""
    data = solution.problem.data
    margins = np.where(position == "on", 1.0, solution.margins)
    position[data.weights == 0] = role[data.weights == 0] = "unused"
    return Support(
        solution=solution,
        position=position,
        role=role,
        margin=margins,
        slack=np.maximum(1 - margins, 0),
        distance=margins / (norm or np.nan),
        notes=(*notes, *([] if norm else [NO_HYPERPLANE])),
        **found,
    )
