"""An L1 penalty on many features: most weights are zero, so solve on a few columns and check the rest.

A weight may stay at zero as long as |Σᵢ αᵢyᵢxᵢⱼ| is at most its L1 weight. Columns that break this join the next round.
A hard margin may not exist on a few columns, so it is approached as a soft one whose C no multiplier reaches.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import SeparationError, Stuck, UncertifiedError
from convexclf.problems.candidate import Candidate
from convexclf.problems.kinds import softened
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.rows.matrices import per_row
from convexclf.solutions.solution import Solution
from convexclf.solvers.active_set.weight_pieces import MOST_PIVOTED_FEATURES
from convexclf.solvers.driver import first_certified
from convexclf.solvers.referee import Referee
from convexclf.solvers.route import Found, Request, Route, Table
from convexclf.solvers.working_set import grown, worst

FEWEST_ADDED = 100
HARD_FACTORS = (1e3, 1e6)  # Each C that is tried for a hard margin, in multipliers of the usual size.
PRUNED_ROUNDS = 6  # After these, no column leaves again, so the rounds must end.


@dataclass(frozen=True, eq=False)
class ColumnGeneration(Route):
    inner: Table
    """The routes for the problem on a few columns."""

    stage = "adding features"
    takes_solver = True

    def applies(self, request: Request) -> bool:
        problem = request.problem
        return (
            problem.penalty_function.has_l1 and problem.constraints is None and problem.rows.d > MOST_PIVOTED_FEATURES
        )

    def candidates(self, request: Request, budget: Budget) -> Iterator[Found]:
        problem = request.problem
        if problem.cost.max() < np.inf:
            yield self._generate(problem, request.solver, budget)
            return
        usual = float(problem.penalty_function.l1.max() / problem.rows.column_maxima().max())
        for factor in HARD_FACTORS:
            yield self._generate(softened(problem, factor * usual), request.solver, budget)

    def _generate(self, problem: Problem, solver: str | None, budget: Budget) -> Found:
        rows = problem.rows
        is_free = problem.penalty_function.is_free[:-1]
        correlations = _correlations(problem, balanced_duals(problem))
        rounds = 0

        def solve(columns: Array) -> Solution:
            nonlocal correlations, rounds
            budget.spend(rows.stored)
            restricted = self._solve(problem, solver, columns, budget)
            margins = restricted.problem.margins(restricted.w, restricted.b)
            correlations = _correlations(problem, problem.duals(margins, restricted.alpha))
            rounds += 1
            return restricted

        def staying(_: Solution | None, columns: Array) -> Array:
            return columns[correlations[columns] > 0.9] if rounds <= PRUNED_ROUNDS else columns

        def violating(_: Solution | None, columns: Array) -> Array:
            faults = correlations - (1 + 1e-13 if rounds else -1)
            faults[columns] = 0
            return worst(faults, max(FEWEST_ADDED, len(staying(None, columns))))

        free = np.flatnonzero(is_free)
        restricted, columns = grown(np.append(free, violating(None, free)), solve, violating, staying)
        w = np.zeros((*problem.shape[:-1], rows.d))
        w[..., columns] = restricted.w
        return Candidate(w, restricted.b, restricted.alpha), f"on {len(columns):,} of the features, {restricted.method}"

    def _solve(self, problem: Problem, solver: str | None, columns: Array, budget: Budget) -> Solution:
        data = problem.data.with_features(problem.rows.columns(columns))
        restricted = problem.replace(data=data, penalty_factor=problem.scaled_factors.on(columns))
        try:
            return first_certified(Request(Referee(restricted), solver), self.inner, budget)
        except (UncertifiedError, SeparationError) as error:
            raise Stuck("a part of the problem could not be certified") from error


def balanced_duals(problem: Problem) -> Array:
    """The dual weights at w = 0, with every class given the same total."""
    codes = problem.data.codes
    weights = problem.loss_function.dual_weight(np.zeros((len(codes), *problem.shape[:-1])))
    class_costs = np.bincount(codes, problem.cost)[codes]
    return np.asarray(weights * per_row(problem.cost / np.where(class_costs > 0, class_costs, 1.0), weights))


def _correlations(problem: Problem, duals: Array) -> Array:
    """Each feature's greatest |Σᵢ αᵢyᵢxᵢⱼ| in any class, over its L1 weight. It is infinite for one that has none."""
    sizes = np.abs(np.atleast_2d(problem.combine(duals))[:, :-1]).max(axis=0)
    l1 = problem.penalty_function.l1[:-1]
    return np.where(l1 > 0, sizes / l1, np.inf)
