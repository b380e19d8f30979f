"""`sweep`: certified optima along a list of values, each started from the last, with cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf import progress
from convexclf.analysis.study.folds import folds_of
from convexclf.analysis.study.knobs import Knob, OfBound, knob_for
from convexclf.data.arrays import as_numbers
from convexclf.errors import ConvexClfError, InputError, UncertifiedError, counted
from convexclf.markup import Cells
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record, as_text
from convexclf.rows import Array
from convexclf.solvers.series import Series


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Record):
    """A problem's optimum at each of some values, as `sweep` returns it.

    Attributes:
        problem: The problem as it was given.
        over: What was varied: ``"C"``, ``"robust"``, or the place of a constraint.
        name: What the values are called, such as the name of the problem's `Convention`.
        values: The values, in the order in which they were solved.
        solutions: A certified optimum for each.
        held_out: With `cv`, for each value the mean over the folds of their mean held-out loss.
    """

    problem: Problem | KernelSVM
    over: str | int
    name: str
    values: Array
    solutions: tuple[Any, ...]
    held_out: Array | None
    _omitted = ("solutions",)
    _derived = ("objectives", "gaps", "weights", "intercepts", "prices", "best_value")

    @property
    def best(self) -> Any:
        """With `cv`, the solution on all the rows at the value with the least held-out loss."""
        return None if self.held_out is None else self.solutions[np.argmin(self.held_out)]

    @property
    def best_value(self) -> float | None:
        return None if self.held_out is None else float(self.values[np.argmin(self.held_out)])

    @property
    def objectives(self) -> Array:
        """In the units of the problem's `Convention`, as `gaps` and `prices` are."""
        return np.array([each.problem.scale * each.objective for each in self.solutions])

    @property
    def gaps(self) -> Array:
        return np.array([each.problem.scale * each.gap for each in self.solutions])

    @property
    def weights(self) -> Array | None:
        """Each solution's w. A kernel has none."""
        return None if isinstance(self.problem, KernelSVM) else np.array([each.w for each in self.solutions])

    @property
    def intercepts(self) -> Array:
        return np.array([each.b for each in self.solutions])

    @property
    def prices(self) -> Array | None:
        """Over a bound, the slope of the optimum in it, which is the sum of the constraint's shadow prices."""
        if isinstance(self.over, str):
            return None
        return np.array([each.problem.scale * each.shadow_prices[self.over].sum() for each in self.solutions])

    def to_frame(self) -> Any:
        """A pandas frame with a row for each value. After the columns that are printed come the weights and b."""
        import pandas as pd  # It is slow to import, and arrays do not need it.

        frame = pd.DataFrame(self._columns())
        if isinstance(problem := self.problem, KernelSVM):
            return frame
        thetas = [problem.join(each.w, each.b).ravel() for each in self.solutions]
        names = [f"w[{name}]" for name in problem.coefficient_names("(intercept)")]
        return pd.concat([frame, pd.DataFrame(thetas, columns=names)], axis=1)

    def _columns(self) -> dict[str, Array]:
        counts = {"support": [np.count_nonzero(each.alpha) for each in self.solutions]}
        if (weights := self.weights) is not None:
            counts = {"nonzero": list(map(np.count_nonzero, weights))}
        columns: dict[str, Any] = {self.name: self.values, "objective": self.objectives, "gap": self.gaps, **counts}
        columns |= {"price": self.prices, "held_out": self.held_out}
        return {name: np.asarray(values) for name, values in columns.items() if values is not None}

    @property
    def heading(self) -> str:
        moved = self.name
        if isinstance(self.problem, Problem) and not isinstance(self.over, str) and self.problem.constraints:
            moved = f"the bound of {self.problem.constraints.given[self.over].text or f'constraint {self.over}'}"
        best = "" if self.best_value is None else f"; the held-out loss is least at {self.best_value:.6g}"
        return f"{counted(len(self.values), 'certified solution')} over {moved}{best}"

    def summary(self) -> str:
        return as_text(self._blocks())

    def _blocks(self) -> list[str | Cells]:
        columns = self._columns()
        forms = [{"gap": ".1e", "objective": ".10g"}.get(name, ".6g") for name in columns]
        lines = [list(map(format, row, forms)) for row in zip(*columns.values(), strict=True)]
        return [f"{self.heading}; {self.problem.orientation}", Cells([list(columns), *lines], left=())]


def sweep(
    problem: Problem | KernelSVM,
    values: Any = None,
    over: str | int = "C",
    cv: Any = None,
    *,
    time_limit: float | None = None,
) -> Sweep:
    """Solve and certify a problem at each of some values of C, of a robust margin's radius or of a constraint's bound.

    Args:
        problem: Any linear problem, or a `KernelSVM`.
        values: The values. Each solve starts from the last, so it helps to give them in order. By default there are
            21 that suit the problem, less any at which it has no optimum.
        over: ``"C"``, which is in the units of the problem's `Convention`; ``"robust"``; or the place in `constraints`
            of the one whose bound moves, counting from 0.
        cv: A number of stratified folds, or a scikit-learn splitter. Each fold keeps the value as you state it. Its
            held-out rows are scored by the problem's loss, as they are, with no attack.
        time_limit: The seconds after which to give up each solve.

    Returns:
        A `Sweep`.

    Raises:
        InputError: If a value, `over` or `cv` does not suit the problem.
        NotSeparableError, SeparationError, UncertifiedError: As `solve` does, with the value that it was at.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1], constraints=["norm2(w) <= 1"])
        >>> cc.sweep(problem, [0.25, 0.4], over=0).prices.round(6)
        array([-5.75, -5.6 ])
    """
    if isinstance(problem, KernelSVM):
        problem.data.check_unchanged()
    else:
        check_problem(problem)
    knob = knob_for(problem, over)
    wanted = knob.usual_values() if values is None else as_numbers(values, "values")
    if wanted.ndim != 1 or not len(wanted) or not np.isfinite(wanted).all():
        raise InputError("values must be a list of one or more finite numbers")
    folds = [] if cv is None else folds_of(problem, cv)
    may_skip = values is None
    solved = dict(_along(knob, wanted, {}, "", time_limit, may_skip))
    losses = []
    for k, fold in enumerate(folds):
        in_fold = _along(knob, wanted[list(solved)], fold.changes, f" in fold {k}", time_limit, may_skip)
        places = list(solved)
        losses.append({places[j]: fold.loss(solution) for j, solution in in_fold})
        solved = {place: solved[place] for place in losses[-1]}
    held_out = np.mean([[of_fold[place] for place in solved] for of_fold in losses], axis=0) if folds else None
    over = knob.place if isinstance(knob, OfBound) else over
    return Sweep(problem, over, knob.name, wanted[list(solved)], tuple(solved.values()), held_out)


def _along(
    knob: Knob, values: Array, changes: dict[str, Any], where: str, time_limit: float | None, may_skip: bool
) -> Iterator[tuple[int, Any]]:
    """Each solution, after its value's place."""
    series = Series(time_limit)
    for k, value in enumerate(values.tolist()):
        at = f"at {knob.name} = {value:.6g}{where}"
        try:
            with progress.stage(at):
                problem = knob.problem.replace(**changes | knob.changes(value))
                solution = series.solve(problem)
        except ConvexClfError as error:
            has_others = bool(series.last) or k + 1 < len(values)
            if may_skip and has_others and not isinstance(error, UncertifiedError):
                continue
            error.args = (f"{at}, {error.args[0]}", *error.args[1:])
            raise
        yield k, solution
