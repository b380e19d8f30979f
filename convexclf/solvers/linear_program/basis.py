"""The basis that an interior point suggests, with the one dense factorisation that the crossover needs."""

import numpy as np
from scipy import linalg, sparse

from convexclf import memory
from convexclf.budget import BLAS_SPEEDUP, Budget, factorisation_work
from convexclf.rows import Array, blas
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.linear_program.guess import Guess
from convexclf.solvers.linear_program.tableau import Tableau

SPARE = 2.0  # Variables whose odds are within this factor of 1 are left to the elimination to choose.
SURE = 1e3  # Odds beyond these count no more in that choice.
ENTRY_WORK = 50  # Of forming an entry of the tableau.
DEPENDENT = 1e-5  # An equation's pivot is this small beside the slack variable that could be the pivot instead.


class Basis:
    """An equation is loose if a variable that is in no other one, such as its slack variable, is likely to be basic.

    The other equations are the core. Gaussian elimination gives each of those to the likeliest variable that does not
    depend on the earlier ones.
    """

    def __init__(self, program: Dual, guess: Guess, budget: Budget) -> None:
        self.program = program
        self.budget = budget
        self.loose, self.lone, self.lone_entries = _loose_equations(program.A, guess.odds)
        self.is_core = np.ones(len(program.slacks), bool)
        self.is_core[self.loose] = False
        self.core = sparse.csc_array(program.A[self.is_core])
        self.sizes = np.sqrt(np.clip(guess.odds, 1 / SURE, SURE) / guess.rates)
        """Of each variable's column in the elimination, which prefers a greater entry."""
        self.chosen, self.factors = self._independent(guess.odds > 1 / SPARE)
        self.is_basic = np.zeros(len(guess.x), bool)
        self.is_basic[self.chosen] = self.is_basic[self.lone] = True
        self.rows = np.zeros(0, int)
        """The basic variables that a tableau has had so far."""
        self.through_core = np.zeros((len(self.chosen), 0))
        """How fast each of those moves with each sum in the core."""

    def completed(self, x: Array) -> Array:
        """x with the basic variables changed so that A·x = 0."""
        x = x.copy()
        x[self.chosen] -= self.sizes[self.chosen] * self._solved(self.core @ x, transposed=True)
        x[self.lone] -= (self.program.A @ x)[self.loose] / self.lone_entries
        return x

    def multipliers(self, costs: Array) -> Array:
        """The y for which costs − Aᵀ·y is zero at every basic variable."""
        y = np.zeros(len(self.is_core))
        y[self.loose] = costs[self.lone] / self.lone_entries
        left = costs - y @ self.program.A
        y[self.is_core] = self._solved(self.sizes[self.chosen] * left[self.chosen])
        return y

    def tableau(self, is_working: Array) -> Tableau:
        """That of these variables, which include those of any earlier call. Each row is solved for once."""
        new = np.setdiff1d(np.flatnonzero(is_working & self.is_basic), self.rows)
        self.rows = np.append(self.rows, new)
        columns = np.flatnonzero(is_working & ~self.is_basic)
        memory.check(32 * len(self.rows) * (len(self.chosen) + len(columns)), "the linear program's tableau")
        self.budget.spend(len(self.rows) * len(columns) * ENTRY_WORK)
        picked = sparse.eye_array(len(is_working), format="csr")[self.rows]
        direct = picked - (picked[:, self.lone] / self.lone_entries) @ self.program.A[self.loose]
        if len(new):
            with_chosen = direct[-len(new) :, self.chosen] * self.sizes[self.chosen]
            self.through_core = np.hstack([self.through_core, self._solved(with_chosen.toarray(order="C").T)])
        entries = direct[:, columns].toarray(order="F") - (self.core[:, columns].T @ self.through_core).T
        return Tableau(entries, self.rows, columns)

    def _independent(self, is_likely: Array) -> tuple[Array, Array]:
        """A variable for each equation of the core, and their factors.

        Every slack variable could be offered, but that would more than double the work. So most are offered only
        when their equation has turned out to depend on the others.
        """
        slacks = self.program.slacks[self.is_core]
        is_offered = is_likely & (np.diff(self.core.indptr) > 0)
        is_offered[slacks] |= (self.program.limits[self.is_core] == 0) | (is_offered.sum() < len(slacks))
        while True:
            chosen, factors = self._eliminated(np.flatnonzero(is_offered))
            is_dependent = np.abs(factors.diagonal()) < DEPENDENT * self.sizes[slacks]
            if is_offered[slacks[is_dependent]].all():
                return chosen, factors
            is_offered[slacks[is_dependent]] = True

    def _eliminated(self, offered: Array) -> tuple[Array, Array]:
        equations = self.core.shape[0]
        self.budget.spend(factorisation_work(len(offered), equations) / 3)
        memory.check(8 * len(offered) * equations, "the linear program's basis")
        lines = (self.core[:, offered] * self.sizes[offered]).T.toarray(order="F")
        with blas.to_factor(self.core.shape[0]):
            factors, swaps, _ = linalg.lapack.dgetrf(lines, overwrite_a=True)
        for line, other in enumerate(swaps):
            offered[line], offered[other] = offered[other], offered[line]
        return offered[:equations], factors

    def _solved(self, right_side: Array, *, transposed: bool = False) -> Array:
        """With the matrix whose lines are the chosen variables' columns in the core, times their sizes."""
        self.budget.spend(right_side.size * len(self.chosen) / BLAS_SPEEDUP + self.factors.size)
        with blas.to_factor(self.core.shape[0]):
            for lower in (False, True) if transposed else (True, False):
                right_side, _ = linalg.lapack.dtrtrs(
                    self.factors, right_side, lower=lower, trans=transposed, unitdiag=lower, overwrite_b=True
                )
        return right_side


def _loose_equations(A: sparse.csr_array, odds: Array) -> tuple[Array, Array, Array]:
    """The loose equations, the likeliest lone variable of each, and its entry.

    The first equation is never among them, since LAPACK takes no empty core.
    """
    columns = sparse.csc_array(A)
    lone = np.flatnonzero((np.diff(columns.indptr) == 1) & (odds >= SPARE))
    lone = lone[np.argsort(-odds[lone])]
    equations, likeliest = np.unique(columns.indices[columns.indptr[lone]], return_index=True)
    lone = lone[likeliest[equations > 0]]
    return equations[equations > 0], lone, columns.data[columns.indptr[lone]]
