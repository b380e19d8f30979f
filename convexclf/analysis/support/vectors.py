"""`support_vectors`: where each row lies, and whether the optimum needs it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.analysis.support.proving import check_provable, checked_proof, size_fault
from convexclf.analysis.support.roles import ALWAYS, NEVER, SOMETIMES, UNDECIDED, roles
from convexclf.analysis.support.ties import ProvedTies, Ties
from convexclf.budget import Budget
from convexclf.certify.proof.document import Proof
from convexclf.certify.rounding import gamma
from convexclf.certify.solution import Solution
from convexclf.errors import Stuck
from convexclf.io.dataset import Dataset
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.results import Record, short
from convexclf.rows import EPS, Array, Matrix

TIED = 4096 * EPS  # Without a proof: the share of a margin's terms within which it is equal to 1 to rounding.
NEGLIGIBLE = 1e-9  # Without a proof: a multiplier's share of the largest below which it may be zero.


@dataclass(frozen=True, eq=False, repr=False)
class Support(Record):
    """Arrays with one entry per row, and sorted sets of row numbers. Rows of zero weight are in no set."""

    solution: Solution
    position: Array
    """"outside", "on", "inside", "misclassified", "undecided", or "unused" for zero weight."""
    role: Array
    """Whether α > 0 in every dual optimum ("always"), "sometimes" or "never"; or "undecided" or "unused"."""
    alpha: Array
    """One dual optimum."""
    slack: Array
    distance: Array
    """To the hyperplane, positive on the row's own side; NaN where w = 0."""
    duplicates: tuple[Array, ...]
    """Groups of rows with the same features and label."""
    proof: Proof | None
    notes: tuple[str, ...]

    _omitted = ("solution", "proof")
    _derived = ("proved", "on_margin", "violators", "misclassified", "always", "sometimes", "undecided")

    @property
    def proved(self) -> bool:
        """Whether the positions were settled in rational arithmetic."""
        return self.proof is not None

    @property
    def on_margin(self) -> Array:
        return np.flatnonzero(self.position == "on")

    @property
    def violators(self) -> Array:
        is_near_the_hyperplane = (self.position == UNDECIDED) & (self.role == ALWAYS)
        return np.flatnonzero(np.isin(self.position, ("inside", "misclassified")) | is_near_the_hyperplane)

    @property
    def misclassified(self) -> Array:
        return np.flatnonzero(self.position == "misclassified")

    @property
    def always(self) -> Array:
        return np.flatnonzero(self.role == ALWAYS)

    @property
    def sometimes(self) -> Array:
        return np.flatnonzero(self.role == SOMETIMES)

    @property
    def never(self) -> Array:
        return np.flatnonzero(self.role == NEVER)

    @property
    def undecided(self) -> Array:
        return np.flatnonzero(self.role == UNDECIDED)

    def summary(self) -> str:
        counts = (
            f"{len(self.on_margin):,} rows on the margin, {len(self.violators):,} violators "
            f"({len(self.misclassified):,} misclassified); {self.solution.problem.orientation}\n"
            f"support vectors: {len(self.always):,} always, {len(self.sometimes):,} sometimes, "
            f"{len(self.undecided):,} undecided"
        )
        return "\n".join([counts, *self.notes])


def support_vectors(solution: Solution, *, time_limit: float | None = None) -> Support:
    """Each row's position and role, which depend on neither row order nor solver.

    What a budget of work leaves open is `undecided`, as is what is open after `time_limit` seconds if that is given.
    """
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
        ties = Ties(design, tied, alpha[tied], problem.cost[tied] - alpha[tied], _entry_errors(problem, design))
    else:
        position = _by_proof(proof)
        is_violator = np.isin(position, ("inside", "misclassified"))
        alpha = np.array(proof.alpha, float)
        w = np.array(proof.w, float)
        tied = proof.on_margin
        fractions = np.array(proof.alpha, object)[tied]
        room = (program.caps[tied] - fractions).astype(float)
        ties = ProvedTies(design, tied, alpha[tied], room, _entry_errors(problem, design), program, fractions)

    role = np.select([is_violator, position == "outside"], [ALWAYS, NEVER], UNDECIDED)
    role[tied] = roles(ties, budget) if len(tied) else UNDECIDED
    if proof is None:
        role[tied[(role[tied] == ALWAYS) & (alpha[tied] < NEGLIGIBLE * alpha.max())]] = UNDECIDED
    position[problem.sample_weight == 0] = role[problem.sample_weight == 0] = "unused"
    margins = np.where(position == "on", 1.0, solution.margins)
    return Support(
        solution=solution,
        position=position,
        role=role,
        alpha=alpha,
        slack=np.maximum(1 - margins, 0),
        distance=margins / (np.linalg.norm(w) or np.nan),
        duplicates=_duplicates(problem.data),
        proof=proof,
        notes=_notes(solution, w, proof, fault),
    )


def _entry_errors(problem: Problem, design: Design) -> Array:
    """Per column of the design, what reading, standardising and centring can have changed in an entry.

    The floats' means and scales are not the exact ones, but another scale changes no role, nor another mean a free b's.
    """
    given = problem.data.as_given
    errors = 4 * EPS * (problem.data.column_norms + np.abs(design.centre))
    if given.means is not None:
        in_mean = 4 * EPS if problem.has_free_intercept else 2 * gamma(problem.X.shape[0])
        errors += in_mean * (np.abs(given.means / given.scales) + 1)
    return np.append(errors / design.scale, [0.0] * design.has_intercept)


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


def _duplicates(data: Dataset) -> tuple[Array, ...]:
    """Rows are grouped by a 64-bit hash of their entries, which is linear in the data and copies none of it."""
    salts = np.asarray(np.random.default_rng(0).integers(2**63, size=data.rows.d, dtype=np.uint64) | np.uint64(1))

    def hashes(where: slice, block: Matrix) -> Array:
        entries = sparse.csr_array(block)
        mixed: Array = (entries.data + 0.0).view(np.uint64)
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * salts[entries.indices]
        return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(mixed))[entries.indptr]))

    used = np.flatnonzero(data.weights)
    _, group, counts = np.unique(
        (data.rows.map(hashes) + data.codes.astype(np.uint64))[used], return_inverse=True, return_counts=True
    )
    used = used[counts[group] > 1]
    group = group[counts[group] > 1]
    groups = np.split(used[np.argsort(group, kind="stable")], np.cumsum(counts[counts > 1])[:-1]) if len(used) else []
    return tuple(sorted(groups, key=lambda members: members[0]))


def _notes(solution: Solution, w: Array, proof: Proof | None, fault: str | None) -> tuple[str, ...]:
    notes = ["Positions are proved in rational arithmetic, and the independent checker has passed the proof."]
    if proof is None:
        notes = [
            f'Not proved ({fault}): "on the margin" means equal to 1 to rounding; other positions rest on w_error.'
        ]
    low, high = solution.b_interval if proof is None else proof.b_interval
    if low != high:
        notes.append(
            f"Any b in [{short(low)}, {short(high)}] is optimal. Positions are at its middle; at either end a row "
            "reaches the margin. Roles are the same for every such b."
        )
    if not w.any():
        notes.append("w = 0: every row gets the same score, so there is no hyperplane and no distance to it.")
    return tuple(notes)
