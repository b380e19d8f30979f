"""The working set: those columns of a design, without the rows' signs, on which the method is working."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.problems.design import Design
from convexclf.rows import Array, matrices
from convexclf.solvers.newton.rough import in_float32
from convexclf.solvers.proximal.products import Products

WORTH_A_COPY = 5  # The check of all the columns from which they are kept in float32.
ROUGH = 1e-6  # The error of a product in float32, beside the lengths of its two vectors.


class Columns:
    """The set lasts through a series of problems.

    A dense column is slow to gather from rows, so it keeps its place in A while it can. There is a place for every
    column, since memory that is never written to takes no room.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.chosen = np.zeros(0, int)
        """The design's column at each place of A."""
        self.pull: Array | None = None
        """The losses' on every column at the last optimum, over C. It tells which columns will be wanted next."""
        self.checks = 0
        self.rough: Array | None = None
        self.products: Products | None = None
        self.store: Any
        if design.rows.is_sparse:
            A = sparse.csc_array(matrices.rescale(design.rows.whole(), by_column=1 / design.scale))
            ones = sparse.csc_array(np.ones((design.n, 1)))
            self.store = sparse.hstack([A, ones], format="csc") if design.has_intercept else A
        else:
            self.store = np.empty((design.n, design.width), order="F")
            self.products = Products(design.n, design.width)
        self.A = self.store[:, :0]

    def hold(self, is_wanted: Array) -> None:
        """Make these the set's columns."""
        count = np.count_nonzero(is_wanted)
        if count == len(self.chosen) and is_wanted[self.chosen].all():
            return
        if self.products is None:
            self.chosen = np.flatnonzero(is_wanted)
            self.A = self.store if count == len(is_wanted) else self.store[:, self.chosen]
            return
        staying = np.flatnonzero(is_wanted[self.chosen[:count]])
        vacant = np.delete(np.arange(count), staying)
        is_joining = is_wanted.copy()
        is_joining[self.chosen[staying]] = False
        self.chosen = np.resize(self.chosen, count)
        self.chosen[vacant] = np.flatnonzero(is_joining)
        joining = self._read(self.chosen[vacant])
        self.store[:, vacant] = joining
        self.A = self.store[:, :count]
        self.products.follow(self.chosen, vacant, joining)

    def ascending(self) -> tuple[Any, Any]:
        """A in the design's order, and those places. In any other, coordinate descent can take twice as long."""
        if (np.diff(self.chosen) > 0).all():
            return self.A, slice(None)
        order = np.argsort(self.chosen)
        return self.A[:, order], order

    def pulls(self, alpha: Array) -> Iterator[tuple[Array, Any]]:
        """The losses' pull on every column, and how far it may be off: in float32 if that is kept, and in float64."""
        design = self.design
        self.checks += 1
        if self.checks == WORTH_A_COPY:
            self.rough = in_float32(design)
        if self.rough is not None and (size := matrices.norm(alpha)):
            signed = alpha.reshape(design.n, -1) * (design.signs[:, None] / size)
            pull = matrices.combine(self.rough, signed.astype(np.float32))
            if np.isfinite(pull).all():  # A row of no weight may overflow.
                yield size * pull.astype(float), ROUGH * size * design.norms
        yield design.adjoint(alpha).reshape(design.width, -1), 0.0

    def _read(self, columns: Array) -> Any:
        """They are in ascending order, so b's is the last."""
        design = self.design
        features = columns[columns < design.rows.d]
        A = design.rows.columns(features) / design.scale[features]
        return A if len(features) == len(columns) else matrices.with_ones(A)
