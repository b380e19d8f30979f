"""`support_vectors`: where each row lies, and whether the optimum needs it."""

import numpy as np

from convexclf.analysis.support.pairs import pair_support
from convexclf.analysis.support.proving import check_provable, checked_proof, size_fault
from convexclf.analysis.support.result import Support, duplicate_rows
from convexclf.analysis.support.roles import ALWAYS, NEVER, UNDECIDED, roles, roles_to_rounding
from convexclf.analysis.support.ties import TIED, ProvedTies, Ties, entry_errors
from convexclf.budget import Budget
from convexclf.certify.proof.document import Proof
from convexclf.certify.solution import Solution
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.results import short
from convexclf.rows import Array


def support_vectors(solution: Solution, *, time_limit: float | None = None) -> Support:
    """Each row's position and role, which depend on neither row order nor solver.

    For a multi-class SVM they belong to each pair of a row and a rival class.
    What a budget of work leaves open is `undecided`, as is what is open after `time_limit` seconds if that is given.
    """
    if isinstance(solution, Solution) and isinstance(solution.problem.loss_function, PairLoss):
        return pair_support(solution, solution.problem.loss_function, Budget.of(solution.problem, time_limit))
    check_provable(solution, "support vectors")
    problem = solution.problem
    budget = Budget.of(problem, time_limit)
    design = Design.of(problem)
    proof = None
    if (fault := size_fault(solution)) is None:
        try:
            proof, program = checked_proof(solution, budget)
        except Stuck as stuck:
            fault = str(stuck)

    if proof is None:
        position, is_violator = _by_error_bound(solution, design)
        alpha = solution.alpha
        w = solution.w
        tied = np.flatnonzero(position == "on")
        ties = Ties(design, tied, alpha[tied], problem.cost[tied] - alpha[tied], entry_errors(problem, design))
    else:
        position = _by_proof(proof)
        is_violator = np.isin(position, ("inside", "misclassified"))
        alpha = np.array(proof.alpha, float)
        w = np.array(proof.w, float)
        tied = proof.on_margin
        fractions = np.array(proof.alpha, object)[tied]
        room = (program.caps[tied] - fractions).astype(float)
        ties = ProvedTies(design, tied, alpha[tied], room, entry_errors(problem, design), program, fractions)

    role = np.select([is_violator, position == "outside"], [ALWAYS, NEVER], UNDECIDED)
    if len(tied):
        role[tied] = roles_to_rounding(ties, alpha.max(), budget) if proof is None else roles(ties, budget)
    position[problem.sample_weight == 0] = role[problem.sample_weight == 0] = "unused"
    margins = np.where(position == "on", 1.0, solution.margins)
    return Support(
        solution=solution,
        position=position,
        role=role,
        alpha=alpha,
        slack=np.maximum(1 - margins, 0),
        distance=margins / (np.linalg.norm(w) or np.nan),
        duplicates=duplicate_rows(problem.data),
        proof=proof,
        notes=_notes(solution, w, proof, fault),
    )


def _by_proof(proof: Proof) -> Array:
    position = np.full(len(proof.alpha), "outside", "U13")
    position[proof.on_margin] = "on"
    position[proof.violators] = "inside"
    position[proof.misclassified] = "misclassified"
    return position


def _by_error_bound(solution: Solution, design: Design) -> tuple[Array, Array]:
    """Each row's position, and whether it surely violates the margin.

    A score moves by at most ‖x‖·w_error. A free b is a quantile of the scores, so it moves no more than they do.
    """
    problem = solution.problem
    m = solution.margins
    w = solution.w
    lengths = np.sqrt(design.rows.row_squares())
    on_b = lengths[problem.cost > 0].max() if problem.has_free_intercept else float(problem.has_intercept)
    rounding = TIED * (1 + abs(solution.b) + problem.rows.absolute_times(w))
    error = (lengths + on_b) * solution.w_error + rounding
    cases = [problem.cost == 0, np.abs(m - 1) <= rounding, m > 1 + error, m < -error, (error <= m) & (m < 1 - error)]
    return np.select(cases, ["unused", "on", "outside", "misclassified", "inside"], UNDECIDED), m < 1 - error


def _notes(solution: Solution, w: Array, proof: Proof | None, fault: str | None) -> tuple[str, ...]:
    notes = ["Positions are proved in rational arithmetic, and the independent checker has passed the proof."]
    if proof is None:
        notes = [
            f'Not proved ({fault}): "on the margin" means equal to 1 to rounding; other positions rest on w_error.'
        ]
    low, high = (solution.b_interval or (0, 0)) if proof is None else proof.b_interval
    if low != high:
        notes.append(
            f"Any b in [{short(low)}, {short(high)}] is optimal. Positions are at its middle; at either end a row "
            "reaches the margin. Roles are the same for every such b."
        )
    if not w.any():
        notes.append("w = 0: every row gets the same score, so there is no hyperplane and no distance to it.")
    return tuple(notes)
