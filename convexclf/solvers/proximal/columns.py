"""A design's columns, without the rows' signs, for a method that works on a few of them at a time."""

from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.design import Design
from convexclf.rows import Array, matrices


class Columns:
    """A dense column is slow to gather from rows, so each is kept. Memory that is never written to takes no room."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.pull: Array | None = None
        """The losses' on every column at the last optimum, over C. It tells which columns will be wanted next."""
        self.is_read = np.arange(design.width) >= design.rows.d
        self.store: Any
        if design.rows.is_sparse:
            A = sparse.csc_array(matrices.rescale(design.rows.whole(), by_column=1 / design.scale))
            ones = sparse.csc_array(np.ones((design.n, 1)))
            self.store = sparse.hstack([A, ones], format="csc") if design.has_intercept else A
        else:
            self.store = np.empty((design.n, design.width), order="F")
            self.store[:, self.is_read] = 1

    def take(self, chosen: Array) -> Any:
        design = self.design
        if not design.rows.is_sparse and len(unread := chosen[~self.is_read[chosen]]):
            self.store[:, unread] = design.rows.columns(unread) / design.scale[unread]
            self.is_read[unread] = True
        return self.store if len(chosen) == design.width else self.store[:, chosen]
