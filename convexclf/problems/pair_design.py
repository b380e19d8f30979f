"""The multi-class hinge's pairs as the rows of a matrix, which makes it a binary hinge in every class's weights.

Pair (i, k) is row i·K + k. Its margin is the score of row i's *reference* class minus that of class k. The reference is
usually the row's own class, and its own pair is a row of zeros.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from convexclf.problems.coordinates import Coordinates
from convexclf.problems.losses.multiclass_hinge import WestonWatkins
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class PairDesign:
    coordinates: Coordinates
    references: Array

    @property
    def classes(self) -> int:
        return self.coordinates.problem.scores_per_row

    @property
    def n(self) -> int:
        return len(self.references) * self.classes

    @property
    def width(self) -> int:
        return self.coordinates.size

    @property
    def ridge(self) -> Array:
        return self.coordinates.ridge

    @cached_property
    def norms(self) -> Array:
        """At least the length of each column."""
        return np.asarray(self.coordinates.design.norms[self.coordinates.columns] * np.sqrt(self.classes))

    def margins(self, theta: Array) -> Array:
        scores = self.coordinates.design.margins(self.coordinates.shaped(theta))
        return np.asarray(np.take_along_axis(scores, self.references[:, None], axis=1) - scores).ravel()

    def combine(self, u: Array) -> Array:
        """Σ uᵢₖ·(the pair's row), where u is zero on the references' own pairs."""
        weights = WestonWatkins(self.references).on_scores(u.reshape(-1, self.classes))
        return self.coordinates.flat(self.coordinates.design.combine(weights))

    def sparse_rows(self, chosen: Array) -> sparse.csr_array:
        rows, rivals = np.divmod(chosen, self.classes)
        entries = sparse.coo_array(self.coordinates.design.on(rows).matrix())
        shape = (len(chosen), entries.shape[1] * self.classes)

        def in_class(classes: Array) -> sparse.csr_array:
            return sparse.csr_array(
                (entries.data, (entries.row, entries.col * self.classes + classes[entries.row])), shape
            )

        return (in_class(self.references[rows]) - in_class(rivals))[:, self.coordinates.moving]

    def dense_rows(self, chosen: Array) -> Array:
        return np.asarray(self.sparse_rows(chosen).toarray())
