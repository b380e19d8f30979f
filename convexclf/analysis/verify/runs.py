"""`verify_run`: the curves of a user's own iterates, and what they show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.analysis.verify.advice import Advice
from convexclf.analysis.verify.curves import Run
from convexclf.analysis.verify.diagnosis import Diagnosis
from convexclf.analysis.verify.goal import Goal
from convexclf.analysis.verify.iterates import finite_part, likeliest
from convexclf.analysis.verify.readings import ARRIVED, finding
from convexclf.analysis.verify.steps.check import StepCheck, checked
from convexclf.analysis.verify.steps.declared import declared, declared_step
from convexclf.analysis.verify.steps.updates import Updates
from convexclf.analysis.verify.trends import FEWEST
from convexclf.analysis.verify.verdict import about_layout
from convexclf.data.numbers import positive
from convexclf.errors import InputError
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array
from convexclf.solutions.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class RunReading(Record):
    """How a run of descent behaves, as `verify_run` reads it. It is true only if the run converged.

    Attributes:
        reading: "converged", "converging", "converging_in_direction", "crawling", "stalled", "diverging",
            "other_objective" or "alarm".
        message: The same in words, with advice.
        cure: A short name for that advice.
        step: The step size that it advises, on your objective, if it gives one.
        run: The curves of `suboptimality`, `distance`, `objective` and `angles`, with an entry for each iterate.
        diagnosis: The objective that the run ends at, if that was looked for.
        steps: The replay of each update, if `step` was given.
        solution: The optimum. On separated rows, it is the hard margin whose direction the run should approach.
        layout: How the iterates were read, if that was not as a row per class of w and then b.
    """

    reading: str
    message: str
    cure: str | None
    step: float | None
    run: Run
    diagnosis: Diagnosis | None
    steps: StepCheck | None
    problem: Problem
    solution: Solution
    layout: str | None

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
    tol: float = ARRIVED,
    solution: Solution | None = None,
    step: Any = None,
    batches: Any = None,
    optimizer: Any = None,
    momentum: float = 0.0,
    nesterov: bool = False,
    rounding: float | None = None,
) -> RunReading:
    """Say whether a whole run of descent converges to the optimum, and if not, what to change.

    If nothing is penalised and the classes are completely separated, there is no optimum. The run is then measured
    against the direction of the maximum margin.

    Args:
        problem: What the run is meant to minimise.
        iterates: The weights over time: an array with w and then b in each row, a list of (w, b) pairs or of
            `state_dict` copies, or a `Trace`.
        tol: The run has converged if its last fifth typically has at most this suboptimality, and never more than
            this or 1e-6. Descent on the hinge seldom reaches the default of 1e-9, so give about 1e-3 there.
        solution: The optimum, if you have it already. Otherwise the problem is solved.
        step: If it is given, the iterates must be those after every update, and `verify_steps` replays them too.
        batches, optimizer, momentum, nesterov, rounding: As for `verify_steps`.

    Returns:
        A `RunReading`, which is true only if the run converged to the optimum.

    Raises:
        InputError: If the iterates do not fit the problem.
        NotSeparableError, SeparationError: If the problem has no optimum.
        UncertifiedError: If its optimum cannot be certified.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> cc.verify_run(problem, cc.descend(problem, epochs=500, step=0.2)).reading
        'converged'
    """
    check_problem(problem)
    tol = positive("tol", tol)
    layouts = problem.layouts_of_run(iterates)
    count = len(finite_part(layouts[0].points))
    if len(layouts[0].points) < FEWEST or not count:
        raise InputError(
            f"a trend needs at least {FEWEST} iterates and a finite start: use verify for one set of weights"
        )
    step = declared_step(step, optimizer)
    if step is None and (batches is not None or momentum or optimizer):
        raise InputError("batches and momentum serve to replay the updates, which needs their step: give step= too")
    steps = None
    if step is not None:
        updates = Updates.of(
            problem, layouts[0].points, step, batches, declared(optimizer, momentum, nesterov), rounding
        )
        steps = checked(updates.first(count - 1), layouts) if count > 1 else None
    goal = Goal.of(problem, solution)
    if steps is not None and steps.is_explained:  # The replay has shown the layout.
        layouts = [each for each in layouts if each.words == steps.layout]
    layout = likeliest(goal, layouts)

    points = layout.points[:count]
    with np.errstate(all="ignore"):
        run = goal.measure(points)
        found = finding(goal, points, run, steps, tol, has_blown_up=count < len(layout.points))
    advice = found.advice or Advice(None, "")
    suggestion = "Give step= to have each update checked." if advice.may_be_a_bug and steps is None else ""
    of_layout = layout.words and f"The iterates were {about_layout(layout.words)}."
    message = " ".join(filter(None, [found.words, advice.words, suggestion, of_layout]))
    return RunReading(
        found.reading,
        message,
        advice.cure,
        advice.step,
        run,
        found.diagnosis,
        steps,
        problem,
        goal.solution,
        layout.words,
    )
