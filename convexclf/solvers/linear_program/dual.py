"""The dual of a hinge under a pure L1 penalty, in the standard form of a linear program.

With each margin written as mᵢ = aᵢ·θ, the dual is to maximise Σαᵢ subject to 0 ≤ αᵢ ≤ Csᵢ and |Σαᵢaᵢⱼ| ≤ l1ⱼ for each
coefficient. The multipliers of those last constraints are θ. A constraint g·θ ≥ t is one more row, with the target t.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import linalg as sparse_linalg

from convexclf.problems.candidate import Candidate
from convexclf.problems.losses.multiclass_hinge import PairLoss
from convexclf.problems.pairs import Pairs
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.active_set.weight_pieces import l1_bounds

DUST = 1e-11  # Beside the usual size of a multiplier.
STRICT = 1e-3  # Beside the greatest limit.


class Dual:
    """Minimise costs·x with A·x = 0 and low ≤ x ≤ high.

    x is α, then the constraints' multipliers, and then the equations' slack variables. There is an equation for each
    Σαᵢaᵢⱼ that could reach its limit. Where only the worst rival counts, there is also one for each row's Σα.
    """

    def __init__(self, problem: Problem, sizes: Array) -> None:
        """`sizes` are about those of α, whose rounding the program allows for."""
        self.problem = problem
        design = problem.design
        classes = design.scores_per_row
        operator = problem.operator
        places = np.flatnonzero(~operator.is_own) if isinstance(operator, Pairs) else np.arange(design.n)
        self.places = places[problem.cost[places // classes] > 0]
        rows = self.places // classes
        parts = [(operator.sparse_rows(self.places), np.ones(len(rows)), np.zeros(len(rows)), problem.cost[rows])]
        if (given := problem.constraints) is not None:
            parts.append((problem.rows_on_theta(given.matrix), given.targets, given.low, given.high))
        gains, low, high = (np.concatenate([part[k] for part in parts]) for k in (1, 2, 3))
        A = sparse.csr_array(sparse.vstack([part[0] for part in parts]).T)
        A.eliminate_zeros()  # Times an infinite bound, a stored zero would be NaN.
        limits = np.repeat(np.append(l1_bounds(problem, sizes) / design.scale, 0.0)[: design.width], classes)
        if isinstance(loss := problem.loss_function, PairLoss) and loss.shares_slack:
            sums = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (design.n, len(gains)))
            A = sparse.vstack([A, sums], format="csr")
            limits = np.append(limits, problem.cost)

        # A bound that a weight of zero meets has no multiplier unless the rows' pull on that weight passes its limit.
        is_met_by_zero = ((gains <= 0) | (high == 0)) & ((gains >= 0) | (low == 0))
        is_idle = is_met_by_zero & (np.bincount(A.indices, minlength=len(gains)) == 1)
        is_kept = _reach(A, np.where(is_idle, 0.0, low), np.where(is_idle, 0.0, high)) > limits
        is_unused = is_idle & (is_kept @ abs(A) == 0)
        low[is_unused] = high[is_unused] = 0
        self.equations = np.flatnonzero(is_kept)
        self.limits = limits[self.equations]
        self.A = sparse.hstack([A[self.equations], -sparse.eye_array(len(self.limits), format="csr")], format="csr")
        self.costs = np.append(-gains, np.zeros(len(self.limits)))
        self.low = np.append(low, -self.limits)
        self.high = np.append(high, self.limits)
        self.slacks = np.arange(len(gains), len(self.costs))
        """Each equation's variable."""

    @cached_property
    def unit(self) -> float:
        """The usual size of a multiplier that reaches an equation's limit by itself."""
        sizes = np.where(self.A.indices < self.slacks[0], np.abs(self.A.data), 0.0)
        largest = np.maximum.reduceat(sizes, self.A.indptr[:-1])
        return float(np.median((self.limits / largest)[self.limits > 0]))

    def candidate(self, x: Array, y: Array) -> Candidate:
        """From the program's solution and its equations' multipliers."""
        problem = self.problem
        design = problem.design
        alpha, prices, slacks = np.split(self._tidied(x), [len(self.places), len(x) - len(self.slacks)])
        y = np.where(np.abs(slacks) < self.limits, 0.0, y)
        w, b = problem.to_user(np.bincount(self.equations, -y, design.size)[: design.size])
        alpha = np.bincount(self.places, alpha, design.n * design.scores_per_row).reshape(design.n, *design.classes)
        if (given := problem.constraints) is None:
            return Candidate(w, b, alpha)
        return Candidate(*given.clip(w, b), alpha, prices)

    def _tidied(self, x: Array) -> Array:
        """With what is within rounding of a bound put on it.

        An equation with little or no limit cannot bear that, so the multipliers that are inside make up for it there.
        """
        near = DUST * self.unit if self.limits.any() else 0.0
        is_multiplier = np.arange(len(x)) < len(x) - len(self.slacks)
        tidy = np.where(x - self.low <= near, self.low, np.where(self.high - x <= near, self.high, x))
        x = np.where(is_multiplier, tidy, x)
        inside = np.flatnonzero(is_multiplier & (x > self.low) & (x < self.high))
        strict = self.A[self.limits <= STRICT * self.limits.max(initial=0)]
        if len(inside) and strict.shape[0]:
            x[inside] -= sparse_linalg.lsqr(strict[:, inside], strict @ x, atol=1e-4, btol=1e-4, iter_lim=200)[0]
        return np.clip(x, self.low, self.high)


def _reach(A: sparse.csr_array, low: Array, high: Array) -> Array:
    """For each line of A, the greatest |a·x| in the box."""
    at_ends = (A.data * low[A.indices], A.data * high[A.indices])
    least, greatest = (
        sparse.csr_array((pick(*at_ends), A.indices, A.indptr), A.shape).sum(axis=1) for pick in (np.fmin, np.fmax)
    )
    return np.asarray(np.maximum(greatest, -least))
