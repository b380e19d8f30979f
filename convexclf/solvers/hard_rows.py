"""A hard row is a constraint on w and b. Few of them bind, so they are added as they are found to be broken."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.problems.candidate import Candidate
from convexclf.problems.constraints import Constraints
from convexclf.problems.terms.base import Term
from convexclf.rows import Array, matrices
from convexclf.solutions.solution import Solution
from convexclf.solvers.driver import first_certified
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
    takes_terms = (Term,)

    def applies(self, request: Request) -> bool:
        return request.problem.hard_rows is not None

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        hard = np.flatnonzero(problem.is_hard_row)
        batch = max(FEWEST_ADDED, 3 * problem.rows.d)

        def broken(relaxed: Solution, held: Array) -> Array:
            others = np.setdiff1d(hard, held)
            return np.asarray(others[worst(1 - relaxed.margins[others], batch)])

        relaxed, held = grown(
            hard if len(hard) <= batch else hard[:0], lambda held: self._solved(request, held, budget), broken
        )
        multipliers = np.zeros(0) if relaxed.multipliers is None else relaxed.multipliers
        prices, of_rows = np.split(multipliers, [len(multipliers) - len(held)])
        alpha = relaxed.alpha + np.bincount(held, of_rows, problem.rows.n)
        yield Candidate(relaxed.w, relaxed.b, alpha, prices if problem.constraints else None), relaxed.method

    def _solved(self, request: Request, held: Array, budget: Budget) -> Solution:
        problem = request.problem
        constraints = problem.constraints
        if len(held):
            on_b = np.full((len(held), 1), float(problem.has_intercept))
            rows = sparse.hstack([sparse.csr_array(problem.rows.take(held)), sparse.csr_array(on_b)], format="csr")
            margins = sparse.csr_array(matrices.rescale(rows, problem.signs[held]))
            constraints = Constraints.at_least(margins, np.ones(len(held)), after=constraints)
        relaxed = problem.replace(hard_rows=None, constraints=constraints)
        try:
            return first_certified(replace(request, referee=Referee(relaxed, request.referee.tol)), self.inner, budget)
        except (InputError, UncertifiedError) as error:
            raise Stuck("the hard rows could not be met") from error
