"""A row's position, from a proof or from a bound on its margin's error."""

from fractions import Fraction

import numpy as np

from convexclf.analysis.support.roles import UNDECIDED
from convexclf.results import short
from convexclf.rows import Array
from convexclf.solutions.proofs.document import Proof
from convexclf.solutions.proofs.kernel_document import KernelProof
from convexclf.solutions.solution import Solution

PROVED = "Positions are proved in rational arithmetic, and the independent checker has passed the proof."
ENCLOSED = "Positions are proved: an enclosure of the exact optimum leaves every row on its side, and no row ties."
NOT_UNIQUE = (
    "Without a ridge w need not be unique. Positions are at the w shown; roles are the same for every optimal w."
)
NEGLIGIBLE = 1e-6


def by_proof(proof: Proof | KernelProof) -> Array:
    position = np.full(len(proof.alpha), "outside", "U13")
    position[proof.on_margin] = "on"
    position[proof.violators] = "inside"
    position[proof.misclassified] = "misclassified"
    return position


def by_error_bound(m: Array, rounding: Array, error: Array) -> Array:
    cases = [np.abs(m - 1) <= rounding, m > 1 + error, m < -error, (error <= m) & (m < 1 - error)]
    return np.select(cases, ["on", "outside", "misclassified", "inside"], UNDECIDED).astype("U13")


def margin_errors(solution: Solution, reach: Array) -> Array:
    """How far margins may be from an exact optimum's, if each moves by at most its `reach` times w's change.

    Where w need not be unique, the gap bounds αᵢ·|mᵢ − 1| in every dual optimum. So a row that is further from the
    margin than this has its multiplier at a bound, to a `NEGLIGIBLE` share of the largest.
    """
    if solution.w_error < np.inf:
        return reach * solution.w_error
    return np.full(reach.shape, solution.gap / (NEGLIGIBLE * (solution.alpha.max() or 1.0)))


def unproved(fault: str | None) -> str:
    why = "" if fault is None else f" ({fault})"
    return f'Not proved{why}: "on the margin" means equal to 1 to rounding; other positions rest on error bounds.'


def about_b(low: float | Fraction, high: float | Fraction) -> list[str]:
    words = (
        f"Any b in [{short(low)}, {short(high)}] is optimal. Positions are at its middle; at either end a row "
        "reaches the margin. Roles are the same for every such b."
    )
    return [words] if low != high else []
