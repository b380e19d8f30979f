"""`Support`: each row's position and role."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.analysis.support.faces import Faces
from convexclf.analysis.support.proving import checked_proof, size_fault
from convexclf.analysis.support.roles import ALWAYS, NEVER, SOMETIMES, UNDECIDED
from convexclf.budget import Budget
from convexclf.data.dataset import Dataset
from convexclf.errors import Stuck
from convexclf.markup import Cells
from convexclf.results import MOST_SHOWN, Record, cell, frozen, places
from convexclf.rows import Array, Matrix
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.proofs.document import Proof
from convexclf.solutions.proofs.kernel_document import KernelProof
from convexclf.solutions.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class Support(Record):
    """An SVM's support vectors, as `support_vectors` returns them.

    It has arrays with an entry for each row, and sorted sets of row numbers. Rows of zero weight are "unused", and are
    in no set. For a multi-class SVM the arrays have a column for each class, and each line of a set is a row and its
    rival's position in the solution's `classes`.

    Attributes:
        position: Where the row lies: "outside", "on" or "inside" the margin, "misclassified", or "undecided".
        role: Whether the row has α > 0 in every dual optimum ("always"), in some ("sometimes") or in none ("never"). It
            is "undecided" if that could not be settled.
        alpha: One dual optimum, which is a vertex if there is a proof. `alpha_range` covers them all.
        margin: The row's yᵢ(w·xᵢ + b).
        slack: How far that falls short of 1.
        distance: The row's distance to the hyperplane, positive on its own side. It is NaN where w = 0.
        multipliers: The constraints' multipliers in the same dual optimum as `alpha`.
        proved: Whether the positions are proved, in fractions or by an enclosure of the exact optimum.
        solution: The optimum.
    """

    solution: Solution | KernelSolution
    position: Array
    role: Array
    alpha: Array
    slack: Array
    distance: Array
    proved: bool
    notes: tuple[str, ...]
    margin: Array
    multipliers: Array | None
    faces: Faces
    _proof: Proof | KernelProof | None = None

    _omitted = ("solution", "_proof", "faces")
    _derived = (
        "alpha_range",
        "duplicates",
        "on_margin",
        "violators",
        "misclassified",
        "always",
        "sometimes",
        "undecided",
    )

    @cached_property
    def proof(self) -> Proof | KernelProof | None:
        """The optimum in fractions, if the positions are proved. After an enclosure, it is found when first asked for.

        It is None past the size limit of `prove`.
        """
        linear = getattr(self.solution, "linear", self.solution)
        if self._proof is not None or not self.proved or not isinstance(linear, Solution) or size_fault(linear):
            return self._proof
        linear.problem.data.check_unchanged()
        with contextlib.suppress(Stuck):
            return checked_proof(linear, Budget.of(linear.problem)).proof
        return None

    @cached_property
    def duplicates(self) -> tuple[Array, ...]:
        """Groups of rows with the same features and label."""
        self.solution.problem.data.check_unchanged()
        return duplicate_rows(self.solution.problem.data)

    @cached_property
    def alpha_range(self) -> Array:
        """The least and the greatest α over all dual optima, in a last axis of two.

        Each end comes from a linear program that is checked to 1e-9. It is NaN where that, or the row's position, was
        not settled.
        """
        ranges = np.stack([self.alpha, self.alpha], axis=-1)
        tied = self.faces.narrow.places
        ranges.reshape(-1, 2)[tied] = self.faces.ranges(Budget.of(self.solution.problem))
        is_open = self.role == UNDECIDED
        is_open.flat[tied] = False
        ranges[is_open] = np.nan
        ranges[(self.role == NEVER) | (self.role == "unused")] = 0
        ranges[self.role == SOMETIMES, 0] = 0
        return frozen(ranges)

    def to_frame(self) -> Any:
        """A pandas frame with a row per training row, under the index of the frame that was given, if it had one.

        With more classes it has a row per pair, and the rival class is the index's last level.
        """
        import pandas as pd

        data = self.solution.problem.data
        least, greatest = np.moveaxis(self.alpha_range, -1, 0)
        columns = {name: getattr(self, name) for name in ("position", "role", "margin", "slack", "alpha")}
        columns |= {"alpha_min": least, "alpha_max": greatest, "distance": self.distance}
        index = pd.RangeIndex(len(data.codes)) if data.index is None else data.index
        if self.position.ndim == 1:
            return pd.DataFrame(columns, index)
        rows, rivals = np.nonzero(data.codes[:, None] != np.arange(len(data.classes)))
        frame = pd.DataFrame({name: values[rows, rivals] for name, values in columns.items()}, index[rows])
        return frame.set_index(pd.Index(data.classes[rivals], name="rival"), append=True)

    @property
    def on_margin(self) -> Array:
        """The rows whose margin is 1."""
        return places(self.position == "on")

    @property
    def violators(self) -> Array:
        """The rows whose margin is below 1, so that they have slack."""
        is_near_the_hyperplane = (self.position == UNDECIDED) & (self.role == ALWAYS)
        return places(np.isin(self.position, ("inside", "misclassified")) | is_near_the_hyperplane)

    @property
    def misclassified(self) -> Array:
        """The rows whose margin is below 0."""
        return places(self.position == "misclassified")

    @property
    def always(self) -> Array:
        """The rows with α > 0 in every dual optimum."""
        return places(self.role == ALWAYS)

    @property
    def sometimes(self) -> Array:
        """The rows with α > 0 in some dual optima and not in others."""
        return places(self.role == SOMETIMES)

    @property
    def never(self) -> Array:
        """The rows with α = 0 in every dual optimum. Leaving them out does not change w."""
        return places(self.role == NEVER)

    @property
    def undecided(self) -> Array:
        """The rows whose role could not be settled."""
        return places(self.role == UNDECIDED)

    def on_or_inside(self) -> Array:
        """The places on the margin and then those inside it, each as a row and, with more classes, a rival."""
        is_listed = ~np.isin(self.position, ("outside", "unused"))
        return np.argwhere(is_listed)[np.argsort(self.position[is_listed] != "on", kind="stable")]

    def _blocks(self) -> list[str | Cells]:
        data = self.solution.problem.data
        shown = self.on_or_inside()
        words = ["row", "class", *["rival"] * (self.position.ndim - 1), "position", "role"]
        lines = [[*words, "margin", "slack ξ", "α"]]
        for row, *rivals in shown[:MOST_SHOWN].tolist():
            place = (row, *rivals)
            classes = (str(data.classes[k]) for k in (data.codes[row], *rivals))
            numbers = (cell(values[place], ".6g") for values in (self.margin, self.slack, self.alpha))
            lines.append([data.row_name(row), *classes, self.position[place], self.role[place], *numbers])
        return [self.summary(), Cells(lines, range(len(words)), len(shown))]

    def summary(self) -> str:
        unit = "rows" if self.position.ndim == 1 else "pairs of a row and a rival class"
        counts = (
            f"{len(self.on_margin):,} {unit} on the margin, {len(self.violators):,} violators "
            f"({len(self.misclassified):,} misclassified); {self.solution.problem.orientation}\n"
            f"support vectors: {len(self.always):,} always, {len(self.sometimes):,} sometimes, "
            f"{len(self.undecided):,} undecided"
        )
        return "\n".join([counts, *self.notes])


def duplicate_rows(data: Dataset, *, by_class: bool = True) -> tuple[Array, ...]:
    """Rows are grouped by a 64-bit hash of their entries, which is linear in the data and copies none of it."""
    salts = np.asarray(np.random.default_rng(0).integers(2**63, size=data.rows.d, dtype=np.uint64) | np.uint64(1))

    def hashes(block: Matrix) -> Array:
        entries = sparse.csr_array(block)
        mixed: Array = (entries.data + 0.0).view(np.uint64)
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * salts[entries.indices]
        return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(mixed))[entries.indptr]))

    used = np.flatnonzero(data.weights)
    _, group, counts = np.unique(
        (data.rows.map(hashes) + (data.codes * by_class).astype(np.uint64))[used],
        return_inverse=True,
        return_counts=True,
    )
    used = used[counts[group] > 1]
    group = group[counts[group] > 1]
    groups = np.split(used[np.argsort(group, kind="stable")], np.cumsum(counts[counts > 1])[:-1]) if len(used) else []
    return tuple(sorted(groups, key=lambda members: members[0]))
