"""`verify_run`: the curves of a user's own iterates, and what they show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.analysis.verify.advice import Advice
from convexclf.analysis.verify.curves import Run
from convexclf.analysis.verify.diagnosis import Diagnosis
from convexclf.analysis.verify.goal import Goal
from convexclf.analysis.verify.iterates import finite_part, read_iterates
from convexclf.analysis.verify.readings import finding
from convexclf.analysis.verify.steps.check import StepCheck, checked
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.analysis.verify.trends import FEWEST
from convexclf.certify.solution import Solution
from convexclf.errors import InputError
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array


@dataclass(frozen=True, eq=False, repr=False)
class RunReading(Record):
    reading: str
    """"converged", "converging", "converging_in_direction", "crawling", "stalled", "diverging", "other_objective" or
    "alarm"."""
    message: str
    cure: str | None
    """A short name for the advice in the message."""
    step: float | None
    """The step that it advises, on your objective, if it gives one."""
    run: Run
    diagnosis: Diagnosis | None
    steps: StepCheck | None
    """The replay of each update, if `step` was given."""
    problem: Problem
    solution: Solution
    """The optimum; on separated rows, the hard margin whose direction the run should approach."""

    _omitted = ("solution", "problem")
    _derived = ("ok", "angle")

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
    def angle(self) -> float:
        """Of the last iterate, in degrees, to w* or to the maximum-margin direction. `run.angles` has them all."""
        return self.run.angle

    @property
    def runs(self) -> dict[str, Run]:
        """As a `Comparison` has them."""
        return {"your run": self.run}

    def summary(self) -> str:
        problem = self.problem
        if Goal(problem, self.solution).is_direction:
            return f"{self.message}\nloss {self.run.objective[-1]:.6g}; {problem.orientation}"
        yours = problem.in_your_units(self.solution.objective, self.run.objective[-1] / problem.scale)
        return "\n".join([self.message, f"{self.run.summary()}; {problem.orientation}", *yours])


def verify_run(
    problem: Problem,
    iterates: Any,
    *,
    solution: Solution | None = None,
    step: Any = None,
    batches: Any = None,
    momentum: float = 0.0,
    nesterov: bool = False,
    rounding: float | None = None,
) -> RunReading:
    """Read a run from its iterates: an array with w, then b, in each row; (w, b) pairs; `state_dict`s; or a Trace.

    With `step`, the iterates must be those after every update, and `verify_steps` says what is wrong with them. If
    nothing is penalised and the rows are completely separated, the run is read against the maximum-margin direction.
    """
    check_problem(problem)
    given = read_iterates(problem, iterates)
    points = finite_part(given)
    if len(given) < FEWEST or not len(points):
        raise InputError(
            f"a trend needs at least {FEWEST} iterates and a finite start: use verify for one set of weights"
        )
    if step is None and (batches is not None or momentum):
        raise InputError("batches and momentum serve to replay the updates, which needs their step: give step= too")
    steps = None
    if step is not None:
        updates = Updates.of(problem, given, step, batches, momentum, nesterov, rounding)
        steps = checked(updates.first(len(points) - 1)) if len(points) > 1 else None
    goal = Goal.of(problem, solution)

    with np.errstate(all="ignore"):
        run = goal.measure(points)
        found = finding(goal, points, run, steps, has_blown_up=len(points) < len(given))
    advice = found.advice or Advice(None, "")
    suggestion = "Give step= to have each update checked." if advice.may_be_a_bug and steps is None else ""
    message = " ".join(filter(None, [found.words, advice.words, suggestion]))
    return RunReading(
        found.reading, message, advice.cure, advice.step, run, found.diagnosis, steps, problem, goal.solution
    )
