"""An L1 penalty on many features: most weights are zero, so solve on a few columns and check the rest.

A weight may stay at zero as long as |Σᵢ αᵢyᵢxᵢⱼ| is at most its L1 weight. Columns that break this join the next round.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate
from convexclf.certify.referee import Referee
from convexclf.certify.solution import Solution
from convexclf.errors import Stuck, UncertifiedError
from convexclf.rows import Array
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES
from convexclf.solvers.driver import first_certified
from convexclf.solvers.route import Found, Request, Route

FEWEST_ADDED = 100
PRUNED_ROUNDS = 6  # After these, no column leaves again, so the rounds must end.


@dataclass(frozen=True)
class ColumnGeneration(Route):
    inner: tuple[Route, ...]
    """The routes for the problem on a few columns."""

    takes_solver = True

    def applies(self, request: Request) -> bool:
        problem = request.problem
        has_l1_everywhere = bool(problem.penalty_function.l1[:-1].all())
        return has_l1_everywhere and problem.constraints is None and problem.rows.d > MOST_PIVOTED_FEATURES

    def cost(self, request: Request) -> float:
        return 100 * request.design.entries

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        rows = problem.rows
        l1 = problem.penalty_function.l1[:-1]
        class_costs = np.bincount(problem.data.codes, problem.cost)
        correlations = np.abs(rows.combine(problem.signs * problem.cost / class_costs[problem.data.codes])) / l1
        columns = np.zeros(0, int)
        violating = np.arange(rows.d)
        for rounds in count(1):
            budget.spend(rows.stored)
            worst_first = violating[np.argsort(-correlations[violating])]
            columns = np.union1d(columns, worst_first[: max(FEWEST_ADDED, len(columns))])
            restricted = self._solve(request, columns, budget)
            correlations = np.abs(rows.combine(problem.signs * restricted.alpha)) / l1
            violating = np.setdiff1d(np.flatnonzero(correlations > 1 + 1e-13), columns)
            if not len(violating):
                break
            if rounds <= PRUNED_ROUNDS:
                columns = columns[correlations[columns] > 0.9]
        candidate = Candidate(np.bincount(columns, restricted.w, rows.d), restricted.b, restricted.alpha)
        yield candidate, f"on {len(columns):,} of the features, {restricted.method}"

    def _solve(self, request: Request, columns: Array, budget: Budget) -> Solution:
        problem = request.problem
        restricted = problem.replace(data=problem.data.with_features(problem.rows.columns(columns)))
        try:
            return first_certified(Request(Referee(restricted), request.solver), self.inner, budget)
        except UncertifiedError as error:
            raise Stuck("a part of the problem could not be certified") from error
