"""With more features than rows, w lies in the rows' span. A rotation into it leaves a problem with only n features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from convexclf.budget import Budget
from convexclf.rows import matrices
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Found, Request, Route, Table, in_order

MOST_ROTATED = 20_000_000  # Entries of X, which is made dense.


@dataclass(frozen=True, eq=False)
class RowSpan(Route):
    inner: Table
    """The routes for the rotated problem."""

    stage = "the rows' span"

    def applies(self, request: Request) -> bool:
        problem = request.problem
        rows = problem.rows
        return problem.is_plain and problem.is_penalised and rows.n < rows.d and rows.n * rows.d <= MOST_ROTATED

    def memory(self, request: Request) -> float:
        return 40 * request.design.n * request.design.width

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        design = request.design
        # Householder QR keeps small columns if they come last.
        order = np.argsort(-design.scale, kind="stable")
        if (is_used := design.rows.column_squares() > 0).any():
            order = order[is_used[order]]
        Q, R, pivots = linalg.qr(matrices.dense(design.rows.columns(order)).T, mode="economic", pivoting=True)
        data = problem.data.with_features(np.ascontiguousarray(R.T[np.argsort(pivots)]))
        rotated = Request(Referee(problem.replace(data=data)))

        for route in in_order(self.inner, rotated):
            for candidate, method in route.candidates(rotated, budget):
                w = np.zeros((*candidate.w.shape[:-1], problem.rows.d))
                w[..., order] = candidate.w @ Q.T
                yield replace(candidate, w=w, b=candidate.b - w @ design.centre), f"in the rows' span, {method}"
