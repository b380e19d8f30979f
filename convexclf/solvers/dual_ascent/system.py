"""An SVM under any ridge as a textbook one. A constraint or an L1 term is one more row, with its own bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array, Rows, as_rows, matrices


@dataclass(frozen=True)
class System:
    """The problem's rows, then its constraints', then one for each L1 term. Each weight is times its ridge's root."""

    problem: Problem
    rows: Rows
    signs: Array
    on_b: Array
    """1 for the problem's own rows, and 0 for the others."""
    targets: Array
    low: Array
    high: Array
    roots: Array

    @classmethod
    def of(cls, problem: Problem) -> System:
        """No constraint may name b."""
        n, d = problem.rows.shape
        penalty = problem.penalty_function
        roots = np.sqrt(penalty.ridge[:-1])
        if problem.is_plain:
            return cls(problem, problem.rows, problem.signs, np.ones(n), np.ones(n), np.zeros(n), problem.cost, roots)
        parts = [(sparse.csr_array(problem.X), np.ones(n), np.zeros(n), problem.cost)]
        if (given := problem.constraints) is not None:
            parts.append((given.on_w, given.targets, given.low, given.high))
        l1 = penalty.l1[weights := np.flatnonzero(penalty.l1)]
        parts.append((sparse.eye_array(d, format="csr")[weights], np.zeros(len(l1)), -l1, l1))
        A = matrices.rescale(sparse.vstack([part[0] for part in parts], format="csr"), by_column=1 / roots)
        targets, low, high = (np.concatenate([part[k] for part in parts]) for k in (1, 2, 3))
        on_b = 1.0 * (np.arange(len(targets)) < n)
        return cls(
            problem, as_rows(A), np.append(problem.signs, np.ones(len(targets) - n)), on_b, targets, low, high, roots
        )

    def shortfalls(self, w: Array, b: float) -> Array:
        return np.asarray(self.targets - self.signs * (self.rows.times(w) + b * self.on_b))

    def on_single_weights(self, chosen: Array) -> tuple[Array, Array, Array]:
        """Of the chosen rows, one for each weight that some bound or L1 term names; then their columns and entries."""
        others = chosen[chosen >= self.problem.rows.n]
        A = self.rows.whole()
        if isinstance(A, np.ndarray):
            return others, others, np.ones(0)
        single = others[A.indptr[others + 1] == A.indptr[others] + 1]
        columns, firsts = np.unique(A.indices[A.indptr[single]], return_index=True)
        return single[firsts], columns, A.data[A.indptr[single[firsts]]]

    def candidate(self, w: Array, b: float, alpha: Array) -> Candidate:
        """A weight whose L1 term or bound holds it is put exactly there."""
        problem = self.problem
        n = problem.rows.n
        w = w / self.roots
        weights = np.flatnonzero(problem.penalty_function.l1)
        first = len(alpha) - len(weights)
        w[weights[np.abs(alpha[first:]) < self.high[first:]]] = 0
        if (given := problem.constraints) is None:
            return Candidate(w, b, alpha[:n])
        prices = alpha[n:first]
        held = np.flatnonzero((prices != 0) & (np.diff(given.on_w.indptr) == 1))
        entries = given.on_w.indptr[held]
        w[given.on_w.indices[entries]] = given.targets[held] / given.on_w.data[entries] + 0.0
        return Candidate(*given.clip(w, b), alpha[:n], prices)
