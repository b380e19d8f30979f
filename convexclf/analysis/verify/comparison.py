"""`compare`: descent methods measured against the certified optimum."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from convexclf.analysis.verify import theory
from convexclf.analysis.verify.advice import rawness
from convexclf.analysis.verify.curves import LEVELS, Run, accuracy
from convexclf.analysis.verify.goal import Goal, pace
from convexclf.analysis.verify.iterates import finite_part, likeliest
from convexclf.analysis.verify.runs import RunReading
from convexclf.data.numbers import whole_number
from convexclf.descent.registry import METHODS, method_for, usual_methods
from convexclf.descent.runner import Trace, descend
from convexclf.errors import InputError, check_choice
from convexclf.markup import Cells
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record, as_text, cell
from convexclf.solutions.solution import Solution

LEGEND = (
    "The suboptimality is (objective − optimum)/optimum, and the distance is ‖w − w*‖/‖w*‖ for the optimal weights w*.",
    'The "to" columns count the epochs until that suboptimality.',
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    """Runs of descent that were measured against one optimum, as `compare` returns them.

    Attributes:
        runs: Each run by its label. It has the curves `suboptimality`, `distance`, `objective` and `angles`, and the
            last iterate's `accuracy`. The objective is in the units of the problem's `Convention`.
        solution: The optimum. On separated rows, it is the hard margin whose direction the runs approach.
        condition_number: That of the objective's Hessian at the optimum, where it has a meaning.
        notes: Remarks on the runs.
        problem: What the runs minimise.
    """

    solution: Solution
    runs: Mapping[str, Run]
    condition_number: float | None
    notes: tuple[str, ...]
    problem: Problem

    @property
    def goal(self) -> Goal:
        return Goal(self.problem, self.solution)

    def with_runs(self, runs: Mapping[str, Any]) -> "Comparison":
        """With your own runs beside these. Each is a result of `verify_run`, a `Trace`, or a list of iterates."""
        measured = dict(self.runs)
        for label, run in runs.items():
            if str(label) in measured:
                raise InputError(f"two runs are labelled {label!r}: give each its own label")
            measured[str(label)] = self._measured(str(label), run)
        return replace(self, runs=measured)

    def _measured(self, label: str, run: Any) -> Run:
        if isinstance(run, RunReading):
            if not run.problem.same_as(self.problem):
                raise InputError(f"the run {label!r} was verified against another problem: give runs on one problem")
            return replace(run.run, objective=run.run.objective * self.problem.scale / run.problem.scale)
        points = finite_part(likeliest(self.goal, self.problem.layouts_of_run(run)).points)
        if not len(points):
            raise InputError(f"the run {label!r} has no finite iterate")
        return replace(self.goal.measure(points), trace=run if isinstance(run, Trace) else None)

    def rows(self) -> list[list[str]]:
        """The table of results, its header first."""
        if self.goal.is_direction:
            return self._rows_in_direction()
        optimum = self.solution
        titles = ["suboptimality", "distance", "angle", "accuracy", "seconds", "to 1e-2", "to 1e-4", "to 1e-6"]
        yours = int(self.problem.convention is not None)
        lines = [["method", *["your objective"] * yours, *titles, *["violation"] * self.problem.is_hard]]
        for name, run in self.runs.items():
            errors = [f"{run.suboptimality[-1]:.1e}", f"{run.distance[-1]:.1e}", cell(run.angle, ".2g", "°")]
            figures = ["diverged", "-", "-", "-"] if run.diverged else [*errors, f"{run.accuracy:.2%}"]
            epochs = [cell(epoch, "d") for epoch in run.epochs_to.values()]
            violation = [] if run.violation is None else [f"{run.violation:.1e}"]
            reached = [f"{run.objective[-1]:.8g}"] * yours
            lines.append([name, *reached, *figures, cell(run.seconds, ".2f"), *epochs, *violation])
        best = [f"{optimum.your_objective:.8g}"] * yours
        return [*lines, ["optimum", *best, "", "", "", f"{accuracy(self.problem, optimum.w, optimum.b):.2%}"]]

    def _rows_in_direction(self) -> list[list[str]]:
        lines = [["method", "loss", "angle half-way", "angle", "accuracy", "seconds"]]
        for name, run in self.runs.items():
            angles = (cell(value, ".3g", "°") for value in (run.angles[(len(run.angles) - 1) // 2], run.angle))
            lines.append([name, f"{run.objective[-1]:.3g}", *angles, f"{run.accuracy:.2%}", cell(run.seconds, ".2f")])
        return lines

    def summary(self) -> str:
        return as_text(self._blocks())

    def _blocks(self) -> list[str | Cells]:
        solution = self.solution
        if self.goal.is_direction:
            return [self.problem.summary(), "", Cells(self.rows()), *self.notes]
        kappa = self.condition_number
        return [
            self.problem.summary(),
            f"certified optimum {solution.objective:.12g}, gap {solution.gap:.1e}"
            + (f"; condition number {kappa:.2g}" if kappa else ""),
            *self.problem.in_your_units(solution.objective),
            "",
            Cells(self.rows()),
            *LEGEND,
            *self.notes,
        ]


def gathered(result: Any, runs: Mapping[str, Any] | None = None) -> Comparison:
    """One comparison from a `Comparison`, a `RunReading` or a mapping of labels to runs, and any further `runs`.

    In a mapping, a `Comparison` stands for all its methods. At least one entry must be a result, which has the problem.
    """
    given = dict(result) if isinstance(result, Mapping) else {"your run": result}
    results = [each for each in given.values() if isinstance(each, Comparison | RunReading)]
    if not results:
        raise InputError(
            "no run with its problem is given: pass a result of compare or verify_run, alone or in a mapping"
        )
    first = next((each for each in results if isinstance(each, Comparison)), None)
    whole = first or Comparison(results[0].solution, {}, None, (), results[0].problem)
    for label, each in given.items():
        if not isinstance(each, Comparison):
            whole = whole.with_runs({label: each})
        elif each is not first:
            if not each.problem.same_as(whole.problem):
                raise InputError(f"{label!r} compares methods on another problem: give runs on one problem")
            whole = whole.with_runs({f"{label}: {name}": run.trace for name, run in each.runs.items() if run.trace})
    return whole.with_runs(runs or {})


def compare(
    problem: Problem,
    methods: Iterable[str] | Mapping[str, Mapping[str, Any]] | None = None,
    *,
    epochs: int = 1000,
    seeds: int = 1,
    solution: Solution | None = None,
    progress: Callable[[str, int], None] | None = None,
) -> Comparison:
    """Run several of the built-in gradient methods, and measure each against the certified optimum.

    If nothing is penalised and the classes are completely separated, the runs are measured against the direction of the
    maximum margin.

    Args:
        problem: Any linear problem.
        methods: The methods' names, or a mapping from labels to options of `descend`, such as
            ``{"slow": {"step": 1e-4}}``. The default is batch, sgd and minibatch, or with an L1 penalty or bounds, the
            proximal methods.
        epochs: How many passes each run makes over the rows.
        seeds: How many runs to make of each stochastic method.
        solution: The optimum, if you have it already. Otherwise the problem is solved.
        progress: A function that is called with a run's label and each epoch's number.

    Returns:
        A `Comparison`.

    Raises:
        InputError: If a method does not suit the problem.
        NotSeparableError, SeparationError: If the problem has no optimum.
        UncertifiedError: If its optimum cannot be certified.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> print(cc.compare(problem, ["batch", "newton"], epochs=10).runs["newton"].suboptimality[-1] < 1e-9)
        True
    """
    check_problem(problem)
    usual = usual_methods(problem)
    methods = usual if methods is None else methods
    if not isinstance(methods, Mapping):
        methods = {name: {} for name in ([methods] if isinstance(methods, str) else methods)}
    if not methods:
        raise InputError("methods is empty: name at least one, such as batch")
    plans: dict[str, dict[str, Any]] = {}
    for name, options in methods.items():
        is_label = bool(options) and name not in METHODS
        plans[name] = {"method": usual[0] if is_label else name, "epochs": epochs, **options}
        method_for(problem, plans[name]["method"])
        for option in options:
            check_choice("option", option, list(inspect.signature(descend).parameters)[1:-1])
    seeds = whole_number("seeds", seeds, 1)
    goal = Goal.of(problem, solution)
    runs = {name: _run(goal, options, seeds, progress and partial(progress, name)) for name, options in plans.items()}
    if goal.is_direction:
        return Comparison(goal.solution, runs, None, _notes_in_direction(runs), problem)
    return Comparison(goal.solution, runs, theory.condition_number(goal.solution), _notes(goal.solution, runs), problem)


def _run(goal: Goal, options: dict[str, Any], seeds: int, progress: Callable[[int], None] | None) -> Run:
    problem = goal.problem
    first = descend(problem, **options, progress=progress)
    more = range(1, seeds if first.is_stochastic else 1)
    traces = [
        first,
        *(descend(problem, **options | {"seed": options.get("seed", 0) + k}, progress=progress) for k in more),
    ]
    length = min(len(trace.objective) for trace in traces)
    runs = [goal.measure(trace.iterates[:length], trace.objective[:length]) for trace in traces]
    shown = next((trace for trace in traces if trace.diverged), first)
    bound = None if goal.is_direction else theory.worst_case(goal.solution, shown)
    run = replace(runs[0], trace=shown, bound=bound and replace(bound, values=bound.values[:length]))
    if len(runs) == 1:
        return run
    gaps = np.array([each.suboptimality for each in runs])
    means = {
        name: np.mean([getattr(each, name) for each in runs], axis=0)
        for name in ("suboptimality", "distance", "angle", "accuracy", "objective", "angles")
    }
    return replace(run, **means, band=np.array([gaps.min(axis=0), gaps.max(axis=0)]))


def _notes_in_direction(runs: Mapping[str, Run]) -> tuple[str, ...]:
    notes = [
        "The classes are separated, so the loss has no minimiser. Plain descent turns toward the maximum-margin "
        "direction, in which b counts as a weight, and the angles are to that. Adam and Newton's method may tend "
        "elsewhere."
    ]
    notes += [f"{name} {run.status}" for name, run in runs.items() if run.diverged]
    name, best = min(runs.items(), key=lambda item: np.nan_to_num(item[1].angle, nan=np.inf))
    if best.angle < best.angles[(len(best.angles) - 1) // 2]:
        notes.append(f"For {name}, {pace(best.angles)}.")
    return tuple(notes)


def _notes(solution: Solution, runs: Mapping[str, Run]) -> tuple[str, ...]:
    notes = [f"{name} {run.status}" for name, run in runs.items() if run.diverged]
    notes += [
        f"{name}: proven bound {run.bound.values[-1]:.1e}, from {run.bound.statement}"
        for name, run in runs.items()
        if run.bound
    ]
    if beating := [name for name, run in runs.items() if (run.suboptimality < 0).any()]:
        notes.append(
            f"ALARM: {', '.join(beating)} went below the certified bound. Call verify on the weights for the cause."
        )
    if not solution.w.any():
        notes.append("The optimum is w = 0, so distances are absolute and there are no angles.")
    if stuck := [name for name, run in runs.items() if run.suboptimality[-1] == np.inf and not run.diverged]:
        notes.append(f"{', '.join(stuck)} never separated the rows, so the objective is infinite: try more epochs.")
    slow = [name for name, run in runs.items() if run.suboptimality[-1] > LEVELS[0] and not run.diverged]
    if slow and (fault := rawness(solution.problem)):
        notes.append(
            f"Descent crawls on these raw features ({', '.join(slow)}): {fault}. "
            "Try --standardize, which changes the problem and its optimum."
        )
    return tuple(notes)
