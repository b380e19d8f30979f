"""`descend`: run one method and record a `Trace`."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from convexclf.data.numbers import positive, whole_number
from convexclf.descent.registry import method_for, usual_methods
from convexclf.descent.steps import Step, scaled
from convexclf.descent.task import Task
from convexclf.errors import InputError
from convexclf.problems.kinds import softened
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record, short
from convexclf.rows import Array

EXPLODED = 1e15  # Times the objective at zero.
PATIENCE = 10  # Epochs over which an objective must hold still to count as converged.
VIOLATION = 0.05  # The hard margin's penalty doubles while the least margin stays this far below 1.
DOUBLINGS = 40  # How often in a run it may.
MOST_NUMBERS = 500_000_000  # In `iterates`: 4 GB.


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Record):
    """A run of one gradient method, as `descend` returns it. Its arrays have an entry for each epoch, the start first.

    Attributes:
        method: The method's name.
        w: The last weights.
        b: The last intercept.
        status: A sentence that begins with "finished", "converged" (`tol` was met) or "diverged" (and then names a safe
            step).
        diverged: Whether the run blew up.
        objective: Our objective at each epoch. `your_objective` has it in the units of the problem's `Convention`.
        seconds: The method's own time so far, without compilation or the upkeep of this record.
        iterates: The weights at each epoch: w, and then b.
        violation: For the hard margin, how far the least margin falls short of 1.
    """

    method: str
    w: Array
    b: Any
    status: str
    diverged: bool
    objective: Array
    seconds: Array
    iterates: Array
    violation: Array | None
    step: Step
    is_stochastic: bool
    restarts: tuple[int, ...]
    orientation: str
    """Which class the weights count toward."""
    scale: float
    """The user's objective over ours."""

    _omitted = ("orientation", "scale")
    _derived = ("your_objective",)

    @property
    def your_objective(self) -> Array:
        """`objective` in the units of the problem's `Convention`."""
        return self.scale * self.objective

    def __reduce__(self) -> tuple[Any, ...]:
        """`step` may be a lambda, which only cloudpickle can carry."""
        return _restored, (vars(self) | {"step": cloudpickle.dumps(self.step)},)

    def summary(self) -> str:
        violation = "" if self.violation is None else f", constraint violation {self.violation[-1]:.2g}"
        yours = "" if self.scale == 1 else f" (yours {self.your_objective[-1]:.10g})"
        return (
            f"{self.method}: {self.status}\n"
            f"objective {self.objective[-1]:.10g}{yours}{violation}, {self.seconds[-1]:.2g} s\n"
            f"w = {short(self.w)}, b = {short(self.b)}; {self.orientation}"
        )


def _restored(fields: dict[str, Any]) -> Trace:
    return Trace(**fields | {"step": pickle.loads(fields["step"])})


def descend(
    problem: Problem,
    method: str | None = None,
    *,
    epochs: int = 1000,
    step: Step = None,
    batch_size: int = 32,
    w0: Any = None,
    b0: Any = 0.0,
    tol: float | None = None,
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
) -> Trace:
    """Minimise a problem's objective with one of the built-in gradient methods, which know nothing of the optimum.

    Args:
        problem: Any linear problem.
        method: ``"batch"``, ``"sgd"``, ``"minibatch"``, ``"momentum"``, ``"nesterov"``, ``"adam"``, ``"pegasos"``,
            ``"svrg"``, ``"newton"``, ``"proximal"`` or ``"fista"``. The default is the first, or the proximal method
            where the penalty has kinks or w has bounds or a ball. A robust loss is descended by subgradients.
        epochs: How many passes to make over the rows.
        step: A constant; a `Decay` or another function of the update number t = 1, 2, ...; one of ``"constant"``,
            ``"1/t"``, ``"1/sqrt(t)"`` and ``"backtracking"``; or None for a rule that converges. Under a `Convention`,
            steps are on your objective.
        batch_size: The rows in a mini-batch.
        w0: The weights to start from, which are zero by default.
        b0: The intercept to start from.
        tol: The run stops once a smooth objective's gradient has shrunk by this factor, or the hinge's objective has
            moved by less than this share in ten epochs.
        seed: The seed for the order of the rows.
        progress: A function that is called with each epoch's number.

    Returns:
        A `Trace`. A run that blows up is no error, and its `status` names a safe step.

    Raises:
        InputError: If the method or the step does not suit the problem.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> trace = cc.descend(problem, "nesterov", epochs=100)
        >>> cc.verify(problem, trace.w, trace.b).ok
        True
    """
    check_problem(problem)
    method = usual_methods(problem)[0] if method is None else method
    entry = method_for(problem, method)
    n = problem.rows.n
    epochs = whole_number("epochs", epochs, 0)
    size = min(whole_number("batch_size", batch_size, 1), n)
    if (epochs + 1) * np.prod(problem.shape, dtype=float) > MOST_NUMBERS:
        raise InputError(f"{epochs:,} epochs of iterates would hold over {MOST_NUMBERS:,} numbers: run fewer at a time")
    start = problem.join(*problem.read_weights(np.zeros(problem.shape)[..., :-1] if w0 is None else w0, b0))
    random = np.random.default_rng(whole_number("seed", seed, 0))
    scale = 1.0 if entry.is_scale_free else problem.scale
    stated = _as_penalty(problem) if problem.is_hard else problem
    task = Task(stated, start, max(epochs, 1), scaled(step, scale), size, random)
    if task.box is not None:
        task.start = np.clip(start - start[0] * problem.has_reference_class, *task.box)
    if problem.balls:
        task.start = task.prox(task.start, 0.0)
    log = _Log(problem, task, None if tol is None else positive("tol", tol))
    status = f"finished {epochs:,} epochs"
    diverged = False
    with np.errstate(all="ignore"):  # A run that overflows is reported as diverged.
        steps = entry.run(task)
        for epoch in range(1, epochs + 1):
            task.restart_clock()
            if not log.add(next(steps), time.perf_counter() - task.clock):
                status = f"diverged in epoch {epoch:,}"
                diverged = True
                break
            if log.has_converged():
                status = f"converged in {epoch:,} epochs"
                break
            if problem.is_hard and epoch % max(epochs // DOUBLINGS, 2) == 0 and log.violations_persist():
                task.problem = task.problem.replace(C=2 * (task.problem.C or 1.0))
            if progress:
                progress(epoch)
        else:
            if diverged := step is not None and log.has_risen():
                status = "diverged, ending far above its start"
    per_step = entry.rows_per_step(n, size)
    if diverged:
        status += f": a step of {0.99 * task.safe_step(per_step) / scale:.2g} is safe, or leave step out"
    w, b = problem.split(log.iterates[-1])
    return Trace(
        method=method,
        w=w,
        b=b,
        status=status,
        diverged=diverged,
        objective=np.array(log.objective),
        seconds=np.cumsum(log.seconds),
        iterates=np.array(log.iterates),
        violation=np.array(log.violation) if problem.is_hard else None,
        step=step,
        is_stochastic=per_step < n,
        restarts=tuple(task.restarts),
        orientation=problem.orientation,
        scale=problem.scale,
    )


def _as_penalty(problem: Problem) -> Problem:
    """The hinge at a C that starts at the scale of the multipliers, 1/‖x‖²."""
    typical = float(np.sum(problem.data.column_sizes**2))
    return softened(problem, 1 / (typical or 1.0))


class _Log:
    """The record so far."""

    def __init__(self, problem: Problem, task: Task, tol: float | None) -> None:
        self.problem = problem
        self.task = task
        self.tol = tol
        self.iterates: list[Array] = []
        self.seconds: list[float] = []
        self.objective: list[float] = []
        self.minimised: list[float] = []
        self.violation: list[float] = []
        self.slopes: list[float] = []
        self.add(task.start, 0.0)

    def add(self, theta: Array, seconds: float) -> bool:
        """Record an iterate, unless it has blown up."""
        problem = self.problem
        w, b = self.problem.split(theta)
        margins = problem.margins(w, b)
        minimised = self.task.problem.objective_at(w, b, margins)
        if self.minimised and not minimised <= EXPLODED * max(self.minimised[0], self.task.problem.cost.sum()):
            return False
        self.iterates.append(theta)
        self.seconds.append(seconds)
        self.minimised.append(minimised)
        self.objective.append(problem.objective_at(w, b, margins) if problem.is_hard else minimised)
        if problem.is_hard:
            self.violation.append(max(0.0, 1 - problem.least_margin(margins)))
        if self.tol is not None and self.task.is_smooth:
            if problem.has_kinks_in_w:
                slope = self.task.mapping(theta, self.task.loss_gradient(theta))
            else:
                slope = problem.gradient_at(theta, margins)
            self.slopes.append(float(np.linalg.norm(slope)))
        return True

    def has_converged(self) -> bool:
        if self.tol is None:
            return False
        if self.slopes:
            return self.slopes[-1] <= self.tol * self.slopes[0]
        recent = self.objective[-PATIENCE - 1 :]
        return len(recent) > PATIENCE and max(recent) - min(recent) <= self.tol * min(recent) < np.inf

    def violations_persist(self) -> bool:
        recent = self.violation[-PATIENCE:]
        return min(recent) > VIOLATION and recent[-1] > 0.9 * recent[0]

    def has_risen(self) -> bool:
        """A bounded gradient cannot overflow, so too long a step shows as an objective that stays high."""
        at_zero = self.task.value(np.zeros_like(self.task.start))
        return len(self.minimised) > PATIENCE and float(np.median(self.minimised[-PATIENCE:])) > 2 * max(
            self.minimised[0], at_zero
        )
