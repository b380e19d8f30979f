"""From an interior point to an optimal basis, by pivots among the variables that are in doubt.

The other variables are checked after each round of pivots. Any that is out of its bounds, or would gain by moving,
joins the tableau for the next round. At a basis, no more weights are in use than the margins determine.

Only the first basis is ever factored. Every variable that has entered or left since is in the tableau, so a solve with
the present basis is one with the first, a correction by the tableau, and one more with the first.
"""

import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.rows import Array
from convexclf.solvers.linear_program.basis import Basis
from convexclf.solvers.linear_program.dual import Dual
from convexclf.solvers.linear_program.guess import Guess
from convexclf.solvers.linear_program.simplex import TOLERANCE, Simplex, allowed_costs
from convexclf.solvers.linear_program.tableau import Tableau

MOST_ROUNDS = 20
PARTNERS = 20  # That join the tableau for each variable that it had no pivot for.
REFINEMENTS = 2
FEASIBLE = 10 * TOLERANCE
NOISE = 1e-12  # Beside the greatest multiplier.
NEAR = 0.2  # With only this share of the interior point's room or reduced cost, a variable may be next to go wrong.


class Crossover:
    def __init__(self, program: Dual, guess: Guess, budget: Budget) -> None:
        self.program = program
        self.guess = guess
        self.budget = budget
        self.first = Basis(program, guess, budget)
        self.is_basic = self.first.is_basic.copy()
        self.y = self.first.multipliers(program.costs)
        nearest = np.where(guess.x - program.low < program.high - guess.x, program.low, program.high)
        self.x = self.first.completed(np.where(self.is_tied | np.isinf(nearest), guess.x, nearest))

    @property
    def reduced_costs(self) -> Array:
        return np.asarray(self.program.costs - self.y @ self.program.A)

    @property
    def is_tied(self) -> Array:
        """A variable that ties gains nothing at a bound, so it can stay where the interior point has it."""
        return np.asarray(np.abs(self.reduced_costs) < TOLERANCE)

    def optimum(self) -> tuple[Array, Array]:
        """x and y."""
        was_passed_over = (self.guess.odds > 1) & ~self.is_basic & ~self.is_tied
        is_working = self.guess.is_in_doubt | was_passed_over
        is_wrong = self._is_wrong()
        for _ in range(MOST_ROUNDS):
            if not is_wrong.any():
                is_noise = self.is_basic[self.program.slacks] | (np.abs(self.y) < NOISE * np.abs(self.y).max())
                return self.x, np.where(is_noise, 0.0, self.y)
            tableau = self.first.tableau(is_working)
            self._pivot(tableau)
            is_wrong = self._is_wrong()
            is_stuck = is_wrong & is_working
            is_working |= is_wrong | self._is_nearly_wrong()
            if is_stuck.any():
                is_working[self._partners(is_stuck, ~is_working, tableau)] = True
        raise Stuck("the pivots found no optimal basis")

    def _room(self, x: Array) -> Array:
        """To the nearer bound. It is negative outside them."""
        return np.asarray(np.minimum(x - self.program.low, self.program.high - x))

    def _losses(self) -> Array:
        """What each nonbasic variable loses by its best move, per unit. It is negative if that is a gain."""
        least, greatest = allowed_costs(self.x, self.program.low, self.program.high)
        costs = self.reduced_costs
        return np.where(self.is_basic, np.inf, np.minimum(costs - least, greatest - costs))

    def _is_wrong(self) -> Array:
        is_right = (self._room(self.x) >= -FEASIBLE * self.program.unit) & (self._losses() >= -FEASIBLE)
        return np.asarray(~is_right)

    def _is_nearly_wrong(self) -> Array:
        has_little_room = self._room(self.x) < NEAR * self._room(self.guess.x)
        loses_little = self._losses() < NEAR * self.guess.cost_sizes
        return np.where(self.is_basic, has_little_room, loses_little & ~self.is_tied)

    def _partners(self, is_stuck: Array, is_outside: Array, tableau: Tableau) -> Array:
        """The variables that are likeliest to be exchanged with these, for which the tableau had no pivot.

        One random combination of their rows and columns of the whole tableau stands for them all.
        """
        mix = is_stuck * np.random.default_rng(0).uniform(1, 2, len(is_stuck))
        column = self._completed(mix * ~self.is_basic, tableau)
        row = self._multipliers(mix * self.is_basic, tableau) @ self.program.A
        scales = self.first.sizes
        rates = np.abs(np.where(self.is_basic, column / scales, row * scales)) * is_outside
        return np.argsort(-rates)[: PARTNERS * np.count_nonzero(is_stuck)]

    def _pivot(self, tableau: Tableau) -> None:
        tableau.change_basis(self.is_basic)
        Simplex(self.program, self.guess, tableau, self.x, self.reduced_costs).run(self.budget)
        self.is_basic[tableau.basic] = True
        self.is_basic[tableau.nonbasic] = False
        for _ in range(REFINEMENTS):
            self.x = self._completed(self.x, tableau)
            self.y += self._multipliers(self.reduced_costs, tableau)

    def _completed(self, x: Array, tableau: Tableau) -> Array:
        """x with A·x = 0. The first basis moves variables that have since left it, and the tableau moves them back."""
        moved = self.first.completed(x)
        moved[tableau.basic] += tableau.whole() @ (x - moved)[tableau.nonbasic]
        return np.where(self.is_basic, self.first.completed(moved), x)

    def _multipliers(self, costs: Array, tableau: Tableau) -> Array:
        """The y that reduces the basic variables' costs to zero. The tableau gives those of the ones that have left."""
        reduced = costs - self.first.multipliers(costs) @ self.program.A
        wanted = np.zeros(len(costs))
        wanted[tableau.nonbasic] = reduced[tableau.nonbasic] + reduced[tableau.basic] @ tableau.whole()
        return self.first.multipliers(costs - wanted)
