"""`compare`: descent methods measured against the certified optimum."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from convexclf.analysis.verify import theory
from convexclf.analysis.verify.curves import LEVELS, Run, accuracy
from convexclf.analysis.verify.weights import optimum_of
from convexclf.certify.solution import Solution
from convexclf.descent.registry import METHODS, method_for, usual_methods
from convexclf.descent.runner import descend
from convexclf.errors import InputError, check_choice
from convexclf.io.numbers import whole_number
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record, cell, table

UNEVEN = 10.0  # Columns whose sizes differ by this factor, from each other or from the intercept's 1, slow descent.
OFF_CENTRE = 0.9  # So does a column whose mean is this share of its size.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    solution: Solution
    runs: Mapping[str, Run]
    condition_number: float | None
    notes: tuple[str, ...]

    def rows(self) -> list[list[str]]:
        """The table of results, its header first."""
        optimum = self.solution
        header = [
            "method",
            "suboptimality",
            "distance",
            "angle",
            "accuracy",
            "seconds",
            "to 1e-2",
            "to 1e-4",
            "to 1e-6",
        ]
        lines = [[*header, "violation"] if optimum.problem.is_hard else header]
        for name, run in self.runs.items():
            errors = [f"{run.suboptimality[-1]:.1e}", f"{run.distance[-1]:.1e}", cell(run.angle, ".2g", "°")]
            figures = ["diverged", "-", "-", "-"] if run.diverged else [*errors, f"{run.accuracy:.2%}"]
            epochs = [cell(epoch, "d") for epoch in run.epochs_to.values()]
            violation = [] if run.violation is None else [f"{run.violation:.1e}"]
            lines.append([name, *figures, f"{run.seconds:.2f}", *epochs, *violation])
        return [*lines, ["optimum", "", "", "", f"{accuracy(optimum.problem, optimum.w, optimum.b):.2%}"]]

    def summary(self) -> str:
        solution = self.solution
        kappa = self.condition_number
        lines = [
            solution.problem.summary(),
            f"certified optimum {solution.objective:.12g}, gap {solution.gap:.1e}"
            + (f"; condition number {kappa:.2g}" if kappa else ""),
            "",
            table(self.rows()),
            '"to" columns count epochs until that suboptimality',
        ]
        return "\n".join([*lines, *self.notes])


def compare(
    problem: Problem,
    methods: Iterable[str] | Mapping[str, Mapping[str, Any]] | None = None,
    *,
    epochs: int = 1000,
    seeds: int = 1,
    solution: Solution | None = None,
    progress: Callable[[str, int], None] | None = None,
) -> Comparison:
    """Run each method and measure it. `methods` may map labels to `descend` options: ``{"slow": {"step": 1e-4}}``.

    The default is batch, sgd and minibatch; with an L1 penalty or bounds on w, it is the proximal methods.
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
    solution = optimum_of(problem, solution)
    runs = {
        name: _run(solution, options, seeds, progress and partial(progress, name)) for name, options in plans.items()
    }
    return Comparison(solution, runs, theory.condition_number(solution), _notes(solution, runs))


def _run(solution: Solution, options: dict[str, Any], seeds: int, progress: Callable[[int], None] | None) -> Run:
    first = descend(solution.problem, **options, progress=progress)
    problem = solution.problem
    more = range(1, seeds if first.is_stochastic else 1)
    traces = [
        first,
        *(descend(problem, **options | {"seed": options.get("seed", 0) + k}, progress=progress) for k in more),
    ]
    length = min(len(trace.objective) for trace in traces)
    runs = [Run.of(solution, trace.iterates[:length], trace.objective[:length]) for trace in traces]
    shown = next((trace for trace in traces if trace.diverged), first)
    bound = theory.worst_case(solution, shown)
    run = replace(runs[0], trace=shown, bound=bound and replace(bound, values=bound.values[:length]))
    if len(runs) == 1:
        return run
    gaps = np.array([each.suboptimality for each in runs])
    means = {
        name: np.mean([getattr(each, name) for each in runs], axis=0)
        for name in ("suboptimality", "distance", "angle", "accuracy")
    }
    return replace(run, **means, band=np.array([gaps.min(axis=0), gaps.max(axis=0)]))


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
    if slow and (fault := _rawness(solution.problem)):
        notes.append(
            f"Descent crawls on these raw features ({', '.join(slow)}): {fault}. "
            "Try --standardize, which changes the problem and its optimum."
        )
    return tuple(notes)


def _rawness(problem: Problem) -> str | None:
    """What is wrong with the features' sizes. Rare words and indicators are small by nature, and do no harm."""
    sizes = problem.data.column_sizes
    used = sizes[sizes > 0]
    if not len(used) or (problem.rows.is_sparse and used.max() <= UNEVEN):
        return None
    if used.max() > UNEVEN * min(used.min(), 1) or used.max() < 1 / UNEVEN:
        return f"their sizes run from {used.min():.2g} to {used.max():.2g}"
    means = problem.rows.combine(problem.sample_weight) / problem.sample_weight.sum()
    return "some lie far from zero" if (np.abs(means) > OFF_CENTRE * sizes).any() else None
