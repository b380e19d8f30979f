"""`leave_one_out`: each row's margin under the optimum without it.

A row with α = 0 changes no w. For any other the optimum is updated, and its conditions are then checked on every row.
What has no update, or fails that check, is solved and certified from the optimum with all the rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from convexclf.analysis.support.held_out import HeldOut, Updater
from convexclf.analysis.support.smooth import SmoothUpdater
from convexclf.budget import Budget
from convexclf.data.arrays import as_row_numbers
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, SeparationError, UncertifiedError, check_kind, listed
from convexclf.markup import Cells
from convexclf.problems.problem import Problem
from convexclf.progress import rename, stage
from convexclf.results import MOST_SHOWN, Record, cell
from convexclf.rows import Array, blas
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
        rows: The rows that were left out, which by default are all of positive weight.
        margins: Row i's margin under the optimum without row i, at the middle of b's interval. With more classes it is
            the lead over the best rival. It is −∞ if that optimum runs away from the row, as it does from the only row
            of a class, or where an MLE is separated without it. It is NaN for a row that was not chosen,
            or that alone settles some coefficient.
        errors: The `rows` where that is at most 0.
        influence: How far w moves without the row, ‖w₋ᵢ − w‖.
        solution: The optimum with every row.
    """

    margins: Array
    errors: Array
    influence: Array
    solution: Solution | KernelSolution
    rows: Array

    _omitted = ("solution",)
    _derived = ("error_rate", "bound")

    @property
    def error_rate(self) -> float:
        """The share of the rows that are misclassified when they are held out."""
        return len(self.errors) / len(self.rows)

    @property
    def bound(self) -> float:
        """The classical bound on that: the share of the rows that are support vectors, which in a likelihood all are.

        A row with α = 0 counts as one if leaving it out moves b, as it does where the row ends b's interval.
        """
        alpha = _sizes(self.solution)
        has_moved = np.abs(self.margins - self.solution.margins) > AT_AN_END
        return float(np.mean(((alpha > NO_MULTIPLIER * alpha.max()) | has_moved)[self.rows]))

    def to_frame(self) -> Any:
        """A pandas frame with a row for each of `rows`, under the index of the frame that was given, if it had one."""
        import pandas as pd  # It is slow to import, and arrays do not need it.

        index = self.solution.problem.data.index
        columns = {"margin": self.solution.margins, "held_out": self.margins, "influence": self.influence}
        return pd.DataFrame(columns | {"is_error": self.margins <= 0}, index).iloc[self.rows]

    def _most_influential(self, count: int) -> Array:
        """Rows that tie but for rounding come in their own order."""
        influence = np.nan_to_num(self.influence[self.rows], posinf=np.inf).astype(np.float32)
        return np.asarray(self.rows[np.argsort(-influence, kind="stable")[:count]])

    def _blocks(self) -> list[str | Cells]:
        order = self._most_influential(MOST_SHOWN)
        columns = (self.solution.margins, self.margins, self.influence)
        lines = [
            [self.solution.problem.data.row_name(row), *(cell(own[row], ".6g") for own in columns)] for row in order
        ]
        return [self.summary(), Cells([["row", "margin", "held out", "influence"], *lines], total=len(self.rows))]

    def summary(self) -> str:
        order = self._most_influential(3)
        most = listed(f"row {row} ({self.influence[row]:.3g})" for row in order if self.influence[row] > 0)
        is_likelihood = isinstance(self.solution, Solution) and self.solution.is_likelihood
        bound = "" if is_likelihood else f"; the classical bound, support vectors over rows, is {self.bound:.2%}"
        return (
            f"leave-one-out error {self.error_rate:.2%} ({len(self.errors):,} of {len(self.rows):,} rows){bound}\n"
            f"greatest influence ‖w₋ᵢ − w‖: {most or 'none'}; {self.solution.problem.orientation}"
        )


@blas.one_pool()
def leave_one_out(
    solution: Solution | KernelSolution,
    rows: Any = None,
    *,
    time_limit: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> LeaveOneOut:
    """Find what the optimum would be without each row in turn, with no need to solve n times.

    Args:
        solution: The optimum of a likelihood, or of an SVM with or without a kernel. Its w must be unique.
        rows: The rows to leave out, as numbers or as a mask. By default they are all.
        time_limit: The seconds after which to give up.
        progress: A function that is called with the number of each row that has been worked out.

    Returns:
        A `LeaveOneOut`.

    Raises:
        InputError: If w need not be unique, or `rows` are not among the problem's.
        UncertifiedError: If the optimum without some row cannot be certified, or after `time_limit`.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> cc.leave_one_out(solution).margins.round(3)
        array([2.   , 0.333, 0.333, 2.   ])
    """
    check_kind(solution, Solution | KernelSolution, "leave_one_out", "solve(problem)")
    own = (solution.linear or solution) if isinstance(solution, KernelSolution) else solution
    problem = own.problem
    problem.data.check_unchanged()
    if isinstance(own, Solution):
        _check_unique(own.problem)
    is_chosen = _is_chosen(rows, problem.data)
    if not len(chosen := np.flatnonzero(is_chosen & (problem.sample_weight > 0))):
        raise InputError("rows holds no row of positive weight: give some, or leave it out")

    margins = np.where(is_chosen, own.margins, np.nan)
    influence = np.where(is_chosen, 0.0, np.nan)
    mattering = chosen[_matters(own)[chosen]]
    with stage("leaving out rows"):
        found = _without_each(own, mattering, Budget.of(problem, time_limit))
        for count, (row, held_out) in enumerate(zip(mattering.tolist(), found, strict=True), 1):
            margins[row], influence[row] = held_out
            rename(f"leaving out rows, {count:,} of {len(mattering):,}")
            if progress:
                progress(row)
    margins[np.abs(margins) <= ON_HYPERPLANE] = 0
    return LeaveOneOut(margins, chosen[margins[chosen] <= 0], influence, solution, chosen)


def _is_chosen(rows: Any, data: Dataset) -> Array:
    n = data.rows.n
    if rows is None:
        return np.ones(n, bool)
    if not np.size(rows):
        raise InputError("rows is empty: give some, or leave it out")
    return np.bincount(as_row_numbers(rows, n, "rows", data.index), minlength=n) > 0


def _check_unique(problem: Problem) -> None:
    penalty = problem.penalty_function
    if not penalty.strong_convexity and (problem.loss_function.has_slack or penalty.has_kinks):
        raise InputError(
            f"under {problem.penalty_variant} w need not be unique, so neither is a held-out margin: "
            "put a ridge on every weight, as an elastic net does"
        )


def _sizes(solution: Solution | KernelSolution) -> Array:
    """Of each row's multipliers."""
    return np.asarray(np.abs(solution.alpha).reshape(len(solution.margins), -1).sum(axis=1))


def _matters(solution: Solution | KernelSolution) -> Array:
    """The rows with a multiplier, and any other that ends the interval of b, or keeps b from having one."""
    low, high = solution.b_interval or (0, 0)
    return np.asarray((_sizes(solution) > 0) | (solution.margins <= 1 + np.max(high - low) / 2 + AT_AN_END))


def _without_each(solution: Solution | KernelSolution, rows: Array, budget: Budget) -> Iterator[HeldOut]:
    problem = solution.problem
    problem.rows.check_local()
    updates: Iterator[HeldOut | None] = repeat(None)
    if isinstance(solution, Solution) and (smooth := SmoothUpdater.of(solution)) is not None:
        updates = smooth.without_each(rows)
    elif (updater := Updater.of(solution)) is not None:
        updates = (updater.without(row, budget.renewed()) for row in rows.tolist())
    is_alone = (problem.data.class_sizes[problem.data.codes] == 1) & (problem.data.targets is None)
    is_textbook = isinstance(solution, KernelSolution) or solution.problem.is_plain_svm
    for row, update in zip(rows.tolist(), updates, strict=False):
        if budget.is_out_of_time:
            raise UncertifiedError(budget.about_time, candidate=None, gap=np.inf)
        if is_alone[row] and _can_flee(solution, row):
            yield HeldOut(-np.inf, 2 / solution.margin_width if is_textbook else np.nan)
        else:
            yield update or _solved_without(solution, row, budget)


def _can_flee(solution: Solution | KernelSolution, row: int) -> bool:
    """Whether b can move without limit toward the other class than this row's."""
    if isinstance(solution, KernelSolution):
        return True
    problem = solution.problem
    ends = (-np.inf, np.inf) if problem.constraints is None else problem.constraints.intercepts(solution.w)
    return problem.has_free_intercept and bool(np.isinf(ends[int(problem.signs[row] < 0)]))


def _solved_without(solution: Solution | KernelSolution, row: int, budget: Budget) -> HeldOut:
    data = _without(solution.problem.data, row)
    if isinstance(solution, Solution):
        start = None if solution.b_interval is None else solution  # A b that is not unique would remember the row.
        try:
            other = solve(solution.problem.replace(data=data), start=start, time_limit=budget.seconds_left)
        except SeparationError:  # Only this row stood against the direction, so its margin falls without limit.
            return HeldOut(-np.inf, np.inf)
        if _open_directions(other) > _open_directions(solution):
            return HeldOut(np.nan, np.nan)
        return HeldOut(float(other.margins[row]), float(np.linalg.norm(other.w - solution.w)))
    found = solve(solution.problem.replace(data=data), time_limit=budget.seconds_left)
    of_scores = (found.margins - solution.margins) - solution.problem.signs * (found.b - solution.b)
    return HeldOut(float(found.margins[row]), float(np.sqrt(max((found.alpha - solution.alpha) @ of_scores, 0.0))))


def _open_directions(solution: Solution) -> int:
    return 0 if solution.flat_directions is None else solution.flat_directions.shape[1]


def _without(data: Dataset, row: int) -> Dataset:
    return replace(
        data, weights=np.where(np.arange(len(data.weights)) == row, 0.0, data.weights), weight_fractions=None
    )
