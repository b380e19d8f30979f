"""`support_vectors`: where each row lies, and whether the optimum needs it."""

import contextlib
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.analysis.roles import ALWAYS, NEVER, SOMETIMES, UNDECIDED, roles
from convexclf.data import rows
from convexclf.data.dataset import Dataset
from convexclf.data.records import Record, short
from convexclf.data.rows import Array
from convexclf.errors import UncertifiedError
from convexclf.exact.attempt import Deadline
from convexclf.exact.decimals import as_fractions
from convexclf.exact.design import Design
from convexclf.exact.proof import Proof
from convexclf.exact.prove import check_provable, prove, size_fault
from convexclf.exact.solution import Solution
from convexclf.problems.losses import EPS

SECONDS = 30.0  # For the proof, and again for the roles. What is unsettled by then is `undecided`.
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
        return np.flatnonzero((self.position == "inside") | (self.position == "misclassified"))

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
            f"({len(self.misclassified):,} misclassified)\n"
            f"support vectors: {len(self.always):,} always, {len(self.sometimes):,} sometimes, "
            f"{len(self.undecided):,} undecided"
        )
        return "\n".join([counts, *self.notes])


def support_vectors(solution: Solution) -> Support:
    """Each row's position and role, which depend on neither row order nor solver."""
    check_provable(solution, "support vectors")
    problem, proof, fault = solution.problem, None, size_fault(solution)
    if fault is None:
        with contextlib.suppress(UncertifiedError):
            proof = prove(solution, seconds=SECONDS)
    design = Design.of(problem)
    position = _by_error_bound(solution, design) if proof is None else _by_proof(proof)
    position[problem.sample_weight == 0] = "unused"
    tied = np.flatnonzero(position == "on")
    alpha = solution.alpha if proof is None else np.array(proof.alpha, float)
    room = problem.cost[tied] - alpha[tied]
    if proof is not None and proof.C is not None:
        room = (proof.C * as_fractions(problem.sample_weight[tied]) - np.array(proof.alpha, object)[tied]).astype(float)

    role = np.where((position == "inside") | (position == "misclassified"), ALWAYS, position)
    role[position == "outside"] = NEVER
    role[tied] = roles(design.on(tied).matrix(), alpha[tied], room, Deadline.after(SECONDS))
    if proof is None:
        role[tied[(role[tied] == ALWAYS) & (alpha[tied] < NEGLIGIBLE * alpha.max())]] = UNDECIDED
    w = solution.w if proof is None else np.array(proof.w, float)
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


def _by_proof(proof: Proof) -> Array:
    position = np.full(len(proof.alpha), "outside", "U13")
    position[proof.on_margin], position[proof.violators], position[proof.misclassified] = (
        "on",
        "inside",
        "misclassified",
    )
    return position


def _by_error_bound(solution: Solution, design: Design) -> Array:
    """A score moves by at most ‖x‖·w_error. A free b is a quantile of the scores, so it moves no more than they do."""
    problem, m, w = solution.problem, solution.margins, solution.w
    lengths = np.sqrt(np.concatenate([rows.row_squares(block) for _, block in design.blocks()]))
    on_b = {"free": lengths[problem.cost > 0].max(), "penalized": 1.0, "none": 0.0}[problem.intercept]
    rounding = TIED * (1 + abs(solution.b) + np.concatenate([abs(B) @ np.abs(w) for _, B in rows.blocks(problem.X)]))
    doubt = (lengths + on_b) * solution.w_error + rounding
    cases = [np.abs(m - 1) <= rounding, np.abs(m - 1) <= doubt, m > 1, m < -doubt]
    return np.select(cases, ["on", UNDECIDED, "outside", "misclassified"], "inside")


def _duplicates(data: Dataset) -> tuple[Array, ...]:
    """Rows are grouped by a 64-bit hash of their entries, which is linear in the data and copies none of it."""
    salts, keys = np.random.default_rng(0).integers(2**63, size=data.X.shape[1], dtype=np.uint64) | np.uint64(1), []
    for _, block in rows.blocks(data.X):
        entries = sparse.csr_array(block)
        mixed = (entries.data + 0.0).view(np.uint64)
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * salts[entries.indices]
        keys.append(np.diff(np.append(np.uint64(0), np.cumsum(mixed))[entries.indptr]))
    used = np.flatnonzero(data.weights)
    _, group, counts = np.unique(
        (np.concatenate(keys) + data.codes.astype(np.uint64))[used], return_inverse=True, return_counts=True
    )
    used, group = used[counts[group] > 1], group[counts[group] > 1]
    groups = np.split(used[np.argsort(group, kind="stable")], np.cumsum(counts[counts > 1])[:-1]) if len(used) else []
    return tuple(sorted(groups, key=lambda members: members[0]))


def _notes(solution: Solution, w: Array, proof: Proof | None, fault: str | None) -> tuple[str, ...]:
    notes = ["Positions are proved in rational arithmetic."]
    if proof is None:
        reason = fault or f"it took over {SECONDS:g} s"
        notes = [
            f'Not proved ({reason}): "on the margin" means equal to 1 to rounding; other positions rest on w_error.'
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
