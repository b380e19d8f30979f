"""Linear programs over the moves δ between dual optima, which have Aᵀδ = 0 and lie in a box."""

import contextlib

import highspy
import numpy as np
from scipy import sparse

from convexclf.budget import Budget
from convexclf.certify import linear_program
from convexclf.errors import Stuck
from convexclf.rows import Array, Matrix

# HiGHS's numbers for its simplex methods.
DUAL = 1
PRIMAL = 4
SIMPLEX_WORK = 5  # Per entry of the program and iteration.
CHECK_WORK = 100  # Per entry.
# Of a program that is solved afresh.
PROGRAM_WORK = 3e6
WORK_PER_ENTRY = 3e3
FEWEST_SETTLED = 2  # By pushing many entries at once, for that to be worth doing again.


class Moves:
    """The program stays in HiGHS, so each objective starts from the last vertex. Its answers are only guesses."""

    def __init__(self, A: Matrix) -> None:
        self.program = highspy.Highs()
        options = {"output_flag": False, "presolve": "off", "parallel": "off"} | linear_program.SOLVER_TOLERANCES
        for option, value in options.items():
            self.program.setOptionValue(option, value)
        self.everything = np.arange(A.shape[0], dtype=np.int32)
        self.program.addVars(A.shape[0], np.zeros(A.shape[0]), np.zeros(A.shape[0]))
        rows = sparse.csr_array(A.T)
        zeros = np.zeros(rows.shape[0])
        self.program.addRows(len(zeros), zeros, zeros, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)

    def keep_within(self, low: Array, high: Array) -> None:
        self.program.changeColsBounds(len(low), self.everything, low, high)

    def minimiser(self, costs: Array, budget: Budget) -> tuple[Array, Array] | None:
        """δ and the equations' multipliers."""
        program = self.program
        program.changeColsCost(len(costs), self.everything, costs)
        # The last vertex is still feasible, which suits the primal method unless many entries must change bounds.
        program.setOptionValue("simplex_strategy", PRIMAL if np.count_nonzero(costs) == 1 else DUAL)
        per_iteration = SIMPLEX_WORK * program.getNumNz() + 1e4
        program.setOptionValue("simplex_iteration_limit", 1 + int(budget.left / per_iteration))
        if (seconds := budget.seconds_left) is not None:
            program.setOptionValue("time_limit", program.getRunTime() + seconds)
        program.run()
        budget.spend(per_iteration * (1 + program.getInfo().simplex_iteration_count))
        if program.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        answer = program.getSolution()
        return np.array(answer.col_value), np.array(answer.row_dual)


def extremes(A: sparse.csr_array, low: Array, high: Array, is_wanted: Array, budget: Budget) -> Array:
    """The least and the greatest of each wanted δᵢ, as two columns, in a box that holds zero. NaN where not shown.

    A feasible δ settles the end of every entry that it has at a bound, and most ends are such. So programs first push
    all the open entries at once. Only those that are left need one each.
    """
    box = np.column_stack([low, high])
    ends = np.where(box == 0, 0.0, np.nan)
    if not is_wanted.any():
        return ends
    moves = Moves(A)
    moves.keep_within(low, high)

    def push(is_chosen: Array, end: int) -> float:
        """Record the ends that are reached on the way to the least or the greatest sum of these, and return that."""
        side = -1.0 if end else 1.0
        costs = side * is_chosen
        budget.spend(CHECK_WORK * A.nnz)
        guess = moves.minimiser(costs, budget)
        if guess is None or np.isnan(value := linear_program.checked_value(costs, A, low, high, *guess)):
            budget.spend(PROGRAM_WORK + WORK_PER_ENTRY * A.nnz)
            return side * linear_program.least(costs, A, low, high, budget)
        is_reached = box == np.clip(guess[0], low, high)[:, None]
        ends[is_reached] = box[is_reached]
        return side * value

    def could_reach(end: int) -> Array:
        return np.asarray(is_wanted & np.isnan(ends[:, end]) & np.isfinite(box[:, end]))

    with contextlib.suppress(Stuck):
        for end in (0, 1):
            while (is_open := could_reach(end)).sum() > 1:
                push(is_open, end)
                if is_open.sum() - could_reach(end).sum() < FEWEST_SETTLED:
                    break
        for place in np.flatnonzero(is_wanted):
            for end in (0, 1):
                if np.isnan(ends[place, end]):
                    ends[place, end] = push(np.arange(len(ends)) == place, end)
    return ends
