"""The L1 penalty on many features: most weights are zero, so solve on a few columns and check the rest.

A weight may stay at zero as long as |Σᵢ αᵢyᵢxᵢⱼ| ≤ 1. Columns that break this join the next round.
"""

from collections.abc import Callable

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.candidate import Candidate
from convexclf.certify.solution import Solution
from convexclf.problems.problem import Problem
from convexclf.rows import matrices as rows

FEWEST_ADDED = 100
PRUNED_ROUNDS = 6  # After these, no column leaves again, so the rounds must end.


def few_features(problem: Problem, solve: Callable[[Problem], Solution], budget: Budget) -> tuple[Candidate, str]:
    X = problem.X
    signs = problem.signs
    columns = np.zeros(0, int)
    by_class = np.bincount(problem.data.codes, problem.cost)
    force = np.abs(rows.combine(X, signs * problem.cost / by_class[problem.data.codes]))
    wanting = np.arange(X.shape[1])
    rounds = 0
    while len(wanting):
        budget.spend(rows.stored(X))
        columns = np.union1d(columns, wanting[np.argsort(-force[wanting])[: max(FEWEST_ADDED, len(columns))]])
        inner = solve(problem.replace(data=problem.data.with_features(X[:, columns])))
        w = np.bincount(columns, inner.w, X.shape[1])
        force = np.abs(rows.combine(X, signs * inner.alpha))
        method = f"on {len(columns):,} of the features, {inner.method}"
        rounds = rounds + 1
        wanting = np.setdiff1d(np.flatnonzero(force > 1 + 1e-13), columns)
        columns = columns[(force[columns] > 0.9) | (rounds > PRUNED_ROUNDS)]
    return Candidate(w, inner.b, inner.alpha), method
