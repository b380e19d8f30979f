"""`leave_one_out`: each row's margin under the optimum without it.

A row with α = 0 changes no w. For any other, the optimum is followed as that row's multiplier falls to zero, and
the KKT conditions are then checked on every row. What fails that check is solved and certified afresh.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexclf.analysis.support.held_out import HeldOut, Updater
from convexclf.analysis.support.vectors import check_svm
from convexclf.budget import Budget
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, UncertifiedError, listed
from convexclf.markup import Cells
from convexclf.results import MOST_SHOWN, Record, cell
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution
from convexclf.solvers.solve import solve

ON_HYPERPLANE = 1e-10  # A margin this near zero is zero.
AT_AN_END = 1e-7
NO_MULTIPLIER = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(Record):
    """Each row's margin when it is held out, and its influence, as `leave_one_out` returns them.

    A row is left out whole, whatever its weight.

    Attributes:
        margins: Row i's margin under the optimum without row i, at the middle of b's interval. It is −∞ for the only
            row of its class, if b then has no bound.
        errors: The rows of positive weight where that is at most 0.
        influence: How far w moves without the row, ‖w₋ᵢ − w‖.
        solution: The optimum with every row.
    """

    margins: Array
    errors: Array
    influence: Array
    solution: Solution | KernelSolution

    _omitted = ("solution",)
    _derived = ("error_rate", "bound")

    @property
    def error_rate(self) -> float:
        """The share of the rows that are misclassified when they are held out."""
        return len(self.errors) / self._rows

    @property
    def bound(self) -> float:
        """The classical bound on that: the share of the rows that are support vectors.

        A row with α = 0 counts as one if leaving it out moves b, as it does where the row ends b's interval.
        """
        alpha = self.solution.alpha
        has_moved = np.abs(self.margins - self.solution.margins) > AT_AN_END
        return int(np.count_nonzero((alpha > NO_MULTIPLIER * alpha.max()) | has_moved)) / self._rows

    @property
    def _rows(self) -> int:
        return int(np.count_nonzero(self.solution.problem.sample_weight))

    def _most_influential(self, count: int) -> Array:
        """Rows that tie but for rounding come in their own order."""
        return np.argsort(-np.nan_to_num(self.influence).astype(np.float32), kind="stable")[:count]

    def _blocks(self) -> list[str | Cells]:
        order = self._most_influential(MOST_SHOWN)
        columns = (self.solution.margins, self.margins, self.influence)
        lines = [
            [self.solution.problem.data.row_name(row), *(cell(own[row], ".6g") for own in columns)] for row in order
        ]
        return [self.summary(), Cells([["row", "margin", "held out", "influence"], *lines], total=len(self.margins))]

    def summary(self) -> str:
        order = self._most_influential(3)
        most = listed(f"row {row} ({self.influence[row]:.3g})" for row in order if self.influence[row] > 0)
        return (
            f"leave-one-out error {self.error_rate:.2%} ({len(self.errors):,} of {self._rows:,} rows); "
            f"the classical bound, support vectors over rows, is {self.bound:.2%}\n"
            f"greatest influence ‖w₋ᵢ − w‖: {most or 'none'}; {self.solution.problem.orientation}"
        )


def leave_one_out(
    solution: Solution | KernelSolution,
    *,
    time_limit: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> LeaveOneOut:
    """Find what the optimum would be without each row in turn, with no need to solve n times.

    Args:
        solution: The optimum of a binary SVM whose w is unique, with or without a kernel.
        time_limit: The seconds after which to give up.
        progress: A function that is called with a count as the rows are done.

    Returns:
        A `LeaveOneOut`.

    Raises:
        InputError: If the problem is another one.
        UncertifiedError: If the optimum without some row cannot be certified, or after `time_limit`.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> cc.leave_one_out(solution).margins.round(3)
        array([2.   , 0.333, 0.333, 2.   ])
    """
    check_svm(solution, "leave-one-out margins")
    own = (solution.linear or solution) if isinstance(solution, KernelSolution) else solution
    problem = own.problem
    if not problem.is_binary:
        raise InputError("leave-one-out margins cover two classes: keep two of them")
    if isinstance(own, Solution) and not own.problem.penalty_function.strong_convexity:
        raise InputError(
            f"under {own.problem.penalty_variant} w need not be unique, so neither is a held-out margin: "
            "put a ridge on every weight, as an elastic net does"
        )

    budget = Budget.of(problem, time_limit)
    updater = Updater.of(own)
    margins = own.margins.copy()
    influence = np.zeros(len(margins))
    for row in _rows_that_matter(own).tolist():
        if problem.data.class_sizes[problem.data.codes[row]] == 1 and _can_flee(own, row):
            found = HeldOut(-np.inf, np.nan if updater is None else 2 / own.margin_width)
        else:
            found = (updater and updater.without(row, budget.renewed())) or _solved_without(own, row, budget)
        margins[row], influence[row] = found
        if progress:
            progress(row)
    margins[np.abs(margins) <= ON_HYPERPLANE] = 0
    return LeaveOneOut(margins, np.flatnonzero((margins <= 0) & (problem.sample_weight > 0)), influence, solution)


def _rows_that_matter(solution: Solution | KernelSolution) -> Array:
    """The support vectors, and any other row that ends the interval of b, or keeps b from having one."""
    low, high = solution.b_interval or (0, 0)
    is_at_an_end = solution.margins <= 1 + (high - low) / 2 + AT_AN_END
    return np.flatnonzero(((solution.alpha != 0) | is_at_an_end) & (solution.problem.sample_weight > 0))


def _can_flee(solution: Solution | KernelSolution, row: int) -> bool:
    """Whether b can move without limit toward the other class than this row's."""
    if isinstance(solution, KernelSolution):
        return True
    problem = solution.problem
    ends = (-np.inf, np.inf) if problem.constraints is None else problem.constraints.intercepts(solution.w)
    return problem.has_free_intercept and bool(np.isinf(ends[int(problem.signs[row] < 0)]))


def _solved_without(solution: Solution | KernelSolution, row: int, budget: Budget) -> HeldOut:
    if budget.is_out_of_time:
        raise UncertifiedError(f"the time limit of {budget.time_limit:g} s was reached", candidate=None, gap=np.inf)
    data = _without(solution.problem.data, row)
    if isinstance(solution, Solution):
        other = solve(solution.problem.replace(data=data), start=solution, time_limit=budget.seconds_left)
        return HeldOut(float(other.margins[row]), float(np.linalg.norm(other.w - solution.w)))
    found = solve(solution.problem.replace(data=data), time_limit=budget.seconds_left)
    of_scores = (found.margins - solution.margins) - solution.problem.signs * (found.b - solution.b)
    return HeldOut(float(found.margins[row]), float(np.sqrt(max((found.alpha - solution.alpha) @ of_scores, 0.0))))


def _without(data: Dataset, row: int) -> Dataset:
    return replace(
        data, weights=np.where(np.arange(len(data.weights)) == row, 0.0, data.weights), weight_fractions=None
    )
