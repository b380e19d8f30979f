"""`verify_run`: the curves of a user's own iterates, and what they show."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from convexclf.analysis.verify.curves import Run
from convexclf.analysis.verify.diagnosis import Diagnosis, diagnose, is_in_catalogue
from convexclf.analysis.verify.weights import optimum_of, verify
from convexclf.certify.judgement import ALARM
from convexclf.certify.solution import Solution
from convexclf.errors import InputError, listed
from convexclf.io.arrays import as_numbers
from convexclf.io.weights import named
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array

FEWEST = 8  # Iterates from which a trend can be read.
FEASIBLE = 1e-3
ARRIVED = 1e-9
STAYED = 1e-6  # The last iterate of a converged run passes `verify` at this tolerance.
PROGRESS = 0.85  # A run is still converging if doubling its length cuts the suboptimality to this share.
WANDERING = 0.3  # Iterates whose net move is under this share of their path are going nowhere.
SETTLED = 0.05  # A run whose second half moved by this share of its distance from the optimum will not get there.


@dataclass(frozen=True, eq=False, repr=False)
class RunReading(Record):
    reading: str
    """"converged", "converging", "crawling", "stalled", "diverging", "other_objective" or "alarm"."""
    message: str
    run: Run
    diagnosis: Diagnosis | None
    solution: Solution

    _omitted = ("solution",)
    _derived = ("ok",)

    @property
    def ok(self) -> bool:
        """Whether the run converged to the optimum and ended there."""
        return self.reading == "converged"

    def __bool__(self) -> bool:
        return self.ok

    @property
    def suboptimality(self) -> Array:
        return self.run.suboptimality

    @property
    def distance(self) -> Array:
        return self.run.distance

    @property
    def runs(self) -> dict[str, Run]:
        """As a `Comparison` has them, so that the same plot draws both."""
        return {"your run": self.run}

    def summary(self) -> str:
        return f"{self.message}\n{self.run.summary()}; {self.solution.problem.orientation}"


def verify_run(problem: Problem, iterates: Any, *, solution: Solution | None = None) -> RunReading:
    """Read a run from its iterates: an array with w, then b, in each row, a list of (w, b) pairs, or a Trace."""
    check_problem(problem)
    points = _read(problem, iterates)
    solution = optimum_of(problem, solution)
    finite = int(np.argmin(np.append(np.abs(points).reshape(len(points), -1).max(axis=1) < 1e100, False)))
    if len(points) < FEWEST or not finite:
        raise InputError(
            f"a trend needs at least {FEWEST} iterates and a finite start: use verify for one set of weights"
        )
    last = problem.split(points[finite - 1])
    verdict = verify(problem, *last, tol=FEASIBLE, solution=solution)
    objective = np.array([problem.objective(*problem.split(theta)) for theta in points[:finite]])
    run = Run.of(solution, points[:finite], objective)
    diagnosis = None
    gaps = np.abs(run.suboptimality)
    tail = points[finite // 2 : finite]
    early, late = (float(np.median(gaps[int(0.8 * end) : end + 1])) for end in (finite // 2, finite - 1))
    path_length = np.linalg.norm(np.diff(tail, axis=0).reshape(len(tail) - 1, points[0].size), axis=1).sum()
    net_move = np.linalg.norm(tail[-1] - tail[0])
    centre = problem.normalise(*problem.split(tail[len(tail) // 2 :].mean(axis=0)))
    remaining = np.linalg.norm(problem.join(*centre) - problem.join(solution.w, solution.b))
    if finite < len(points) or (late > 2 * max(early, gaps[0]) and late > ARRIVED):
        return RunReading("diverging", "Diverging: the objective grows. Shorten the step.", run, None, solution)
    if verdict.outcome == ALARM:
        return RunReading("alarm", f"Alarm: at the last iterate {verdict.explanation}.", run, None, solution)
    if late <= ARRIVED and (verdict := verify(problem, *last, tol=STAYED, solution=solution)):
        return RunReading("converged", f"Converged{_rate(gaps[: np.argmax(gaps <= ARRIVED)])}.", run, None, solution)
    if verdict.broken_constraints:
        message = f"Minimising another problem: the last iterate breaks {listed(verdict.broken_constraints)}."
        return RunReading("other_objective", message, run, None, solution)
    if late <= ARRIVED and gaps[-1] <= STAYED and problem.is_hard:
        message = "The hyperplane is the optimum's, but w has another length: divide w and b by the least margin."
        return RunReading("other_objective", message, run, None, solution)
    if late <= ARRIVED:
        message = f"Reached the optimum and left it again: the last iterate is {gaps[-1]:.1e} above. Shorten the step."
        return RunReading("diverging", message, run, None, solution)
    # An unfinished run looks like the optimum at a smaller C, so only one that has nearly stopped is diagnosed.
    has_stopped = net_move <= min(
        remaining / 5, max(WANDERING * path_length, np.linalg.norm(tail[-1] - points[0]) / 10)
    )
    if has_stopped and is_in_catalogue(problem):
        diagnosis = diagnose(problem.data, None, *centre)
    if diagnosis and diagnosis.differences(problem):
        reading = "other_objective"
        message = f"Converging to another objective's optimum: {diagnosis.summary()}."
    elif late < PROGRESS * early and (
        net_move > WANDERING * path_length or late < gaps[finite // 5 : finite // 4 + 1].mean() / 2
    ):
        reading = "converging"
        message = f"Converging{_rate(gaps)}."
    elif net_move < WANDERING * path_length:
        reading = "stalled"
        message = (
            f"Stalled on a step-size floor near {late:.1e}: the iterates jump about. Decay the step or average them."
        )
    elif has_stopped and net_move < SETTLED * remaining:
        reading = "other_objective" if net_move < 1e-6 * remaining else "stalled"
        message = "Settled away from the optimum: the gradient is another objective's, or the step decayed too soon."
    else:
        reading = "crawling"
        message = "Crawling: still moving steadily, but very slowly. Lengthen the step or standardise."
    return RunReading(reading, message, run, diagnosis, solution)


def _rate(gaps: Array) -> str:
    """The better of a geometric and a power law, fitted to the last three quarters."""
    t = np.arange(max(1, len(gaps) // 4), len(gaps))
    t = t[np.isfinite(gaps[t]) & (gaps[t] > 0)]
    if len(t) < 4:
        return " within a few iterates"
    (linear, miss), (power, power_miss) = (np.polyfit(x, np.log(gaps[t]), 1, full=True)[:2] for x in (t, np.log(t)))
    if miss[0] < power_miss[0] / 2:
        return f" linearly: the suboptimality shrinks by a factor of {np.exp(linear[0]):.4g} per iterate"
    return f" sublinearly: the suboptimality falls as 1/t^{-power[0]:.2g}"


def _read(problem: Problem, iterates: Any) -> Array:
    iterates = getattr(iterates, "iterates", iterates)
    if not isinstance(iterates, Iterable):
        raise InputError(f"iterates is a {type(iterates).__name__}: give a list with the weights after each epoch")
    items = [row for _, row in iterates.iterrows()] if hasattr(iterates, "iterrows") else list(iterates)
    in_order = partial(named.by_name, data=problem.data, per_class=not problem.is_binary)
    items = [np.squeeze(in_order(item)) if named.has_names(item) else item for item in items]
    if items and all(isinstance(item, tuple | list) and len(item) == 2 and np.ndim(item[0]) for item in items):
        pairs = [(as_numbers(in_order(w), "an iterate"), as_numbers(b, "an iterate")) for w, b in items]
        if all(w.size + b.size == np.prod(problem.shape) for w, b in pairs):
            items = [np.hstack([problem.by_class(w), problem.by_class(b)]).reshape(problem.shape) for w, b in pairs]
    points = as_numbers(items, "iterates")
    if not problem.has_intercept and points.shape[-1] == problem.X.shape[1]:
        points = np.append(points, np.zeros((*points.shape[:-1], 1)), axis=-1)
    if points.shape[1:] != problem.shape:
        raise InputError(
            f"each iterate has shape {points.shape[1:]}, not {problem.shape}: give w, then b, or (w, b) pairs"
        )
    return points
