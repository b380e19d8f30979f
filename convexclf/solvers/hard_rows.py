"""A hard row is a constraint on w and b. Few of them bind, so they are added as they are found to be broken."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.problems.penalties.penalty import Penalty
from convexclf.problems.terms.base import Term
from convexclf.rows import Array
from convexclf.solutions.solution import Solution
from convexclf.solvers.driver import first_certified
from convexclf.solvers.held_rows import held, released
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Found, Request, Route, Table
from convexclf.solvers.working_set import grown, worst

FEWEST_ADDED = 100


@dataclass(frozen=True, eq=False)
class HardRows(Route):
    inner: Table

    stage = "adding hard rows"
    takes_solver = True
    takes_formulation = True
    takes_terms = (Term, Penalty)

    def applies(self, request: Request) -> bool:
        return request.problem.hard_rows is not None

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        hard = np.flatnonzero(problem.is_hard_row)
        batch = max(FEWEST_ADDED, 3 * problem.rows.d)

        def broken(relaxed: Solution, rows: Array) -> Array:
            others = np.setdiff1d(hard, rows)
            return np.asarray(others[worst(1 - relaxed.margins[others], batch)])

        first = hard if len(hard) <= batch else hard[:0]
        relaxed, rows = grown(first, lambda rows: self._solved(request, rows, budget), broken)
        yield released(relaxed.candidate, rows), relaxed.method

    def _solved(self, request: Request, rows: Array, budget: Budget) -> Solution:
        relaxed = request.problem.replace(**held(request.problem, rows))
        try:
            return first_certified(
                replace(request, referee=Referee(relaxed, request.referee.tol), start=None), self.inner, budget
            )
        except (InputError, UncertifiedError) as error:
            raise Stuck("the hard rows could not be met") from error
