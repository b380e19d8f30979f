"""`verify_losses`: what a history of losses shows when no weights were kept."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.analysis.verify.advice import HIGH_FLOOR
from convexclf.analysis.verify.trends import FEWEST, PROGRESS, is_steady, levels, rate
from convexclf.analysis.verify.weights import optimum_of, suboptimality
from convexclf.data.arrays import as_numbers
from convexclf.data.foreign import on_host
from convexclf.data.numbers import positive
from convexclf.data.printing import decimals
from convexclf.errors import ConvexClfError, InputError, listed
from convexclf.problems.problem import Problem, check_problem
from convexclf.results import Record
from convexclf.rows import Array
from convexclf.solutions.solution import Solution
from convexclf.solvers.solve import solve

SINGLE = 2e-6  # The share by which a loss that was computed in float32 may be off.
SETTLED = 1e-3  # A curve's limit must be known to this share before another objective is named by it.


@dataclass(frozen=True, eq=False, repr=False)
class LossReading(Record):
    """How a history of losses behaves, as `verify_losses` reads it. It is true only if they converged.

    Attributes:
        reading: "converged", "converging", "crawling", "stalled", "diverging", "other_objective" or "undecided".
        message: The same in words.
        suboptimality: For each entry, (loss − optimum)/optimum. It is negative below the optimum.
        losses: The losses as they were given.
        optimum: The optimum in the same units.
        other: What the losses settle at in place of the optimum, if that can be told.
    """

    reading: str
    message: str
    suboptimality: Array
    losses: Array
    optimum: float
    other: str | None

    _derived = ("ok",)

    @property
    def ok(self) -> bool:
        """Whether the losses settled at the optimum, and were never below it."""
        return self.reading == "converged"

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        return f"{self.message}\nthe last loss is {self.losses[-1]:.10g} and the optimum is {self.optimum:.10g}"


def verify_losses(problem: Problem, losses: Any, *, tol: float = 1e-3, solution: Solution | None = None) -> LossReading:
    """Compare a history of losses with the certified optimum.

    No weights are seen, so this trusts that the numbers are the whole objective on all the rows.

    Args:
        problem: What the run is meant to minimise.
        losses: The objective over time, in the units of the problem's `Convention`.
        tol: The run has converged if its last fifth is within this share of the optimum.
        solution: The optimum, if you have it already. Otherwise the problem is solved.

    Returns:
        A `LossReading`, which is true only if the losses settled at the optimum.

    Raises:
        InputError: If the losses are not a list of numbers.
        NotSeparableError, SeparationError: If the problem has no optimum.
        UncertifiedError: If its optimum cannot be certified.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> cc.verify_losses(problem, cc.descend(problem, epochs=100).your_objective).reading
        'converged'
    """
    check_problem(problem)
    tol = positive("tol", tol)
    values = _read(losses)
    solution = optimum_of(problem, solution)
    gaps = suboptimality(solution, values / problem.scale)
    in_print = 0.5 * 10.0 ** -(decimals(values[np.isfinite(values)]) or np.inf) / solution.your_objective
    rounding = SINGLE + in_print

    def reading(name: str, message: str, other: str | None = None) -> LossReading:
        return LossReading(name, message, gaps, values, solution.your_objective, other)

    # A loss that overflowed, or a placeholder, says nothing of a run that went on.
    is_lost = ~(values < np.inf)
    if is_lost[int(0.8 * len(values)) :].any():
        first = int(np.argmax(is_lost & (np.arange(len(values)) >= np.argmin(is_lost))))
        return reading(
            "diverging", f"Diverging: loss {first} is {values[first]}. Shorten the step, or guard the logarithm."
        )
    below = np.flatnonzero((gaps < -rounding) & ~is_lost)
    last = gaps[int(0.8 * len(gaps)) :].max()
    if not len(below) and last <= tol and in_print <= tol:
        return reading("converged", f"Converged to within {tol:g} of the optimum.")
    if not len(below) and last <= tol + in_print:
        return reading("undecided", f"At the optimum to the digits given, which cannot show {tol:g}: print more.")
    if other := _other_objective(solution, values[~is_lost], rounding):
        return reading("other_objective", f"The losses settle at {other}.", other)
    if len(below):
        words = (
            f"Loss {below[0]} is below the optimum, which no weights can be, so these are another objective's values."
        )
        return reading("other_objective", f"{words} {_below_for_what(solution, values[~is_lost])}")
    return reading(*_trend(gaps[~is_lost]))


def _read(losses: Any) -> Array:
    if isinstance(losses, Mapping):
        raise InputError(f"losses is a mapping ({listed(losses)}): give the one list that holds them")
    if isinstance(losses, list | tuple):
        losses = [on_host(each) for each in losses]
    values = as_numbers(losses, "losses").copy()
    values = values.ravel() if values.size in values.shape else values
    if values.ndim != 1 or not len(values):
        raise InputError(f"losses has shape {values.shape}: give one number for each epoch")
    return values


def _trend(gaps: Array) -> tuple[str, str]:
    if len(gaps) < FEWEST:
        return "converging" if gaps[-1] < gaps[0] else "stalled", f"Above the optimum. A trend needs {FEWEST} losses."
    early, late = levels(gaps)
    is_rising = is_steady(gaps, 1)
    if (late > gaps[0] and (is_rising or late > 2 * early)) or (is_rising and late > 4 * early):
        return "diverging", "Diverging: the loss rises. Shorten the step, and if it still rises, check the sign."
    if late < PROGRESS * early:
        return (
            "converging",
            f"Converging{rate(gaps)}. Run it for longer. Only the limit can show that the loop is right.",
        )
    if is_steady(gaps, -1) and early - late > 1e-6 * late:
        return "crawling", "Crawling: the loss falls very slowly. Keep the iterates, and verify_run says why."
    if is_rising or np.ptp(gaps[len(gaps) // 2 :]) <= 1e-6 * late:
        causes = "the step has fallen to zero, it is constant on batches in a fixed order, or the gradient has a bug"
        return "stalled", f"Settled {late:.1e} above the optimum: {causes}."
    if late > HIGH_FLOOR:
        return "diverging", f"Unstable: the loss jumps about, {late:.1e} above the optimum. Shorten the step."
    return "stalled", f"Stalled {late:.1e} above the optimum: the loss jumps about. Let the step decay to zero."


def _other_objective(solution: Solution, values: Array, rounding: float) -> str | None:
    """The usual mix-up whose limit the curve has settled at, or the two that share it."""
    tail = values[len(values) // 2 :]
    reach = 2 * np.ptp(tail[len(tail) // 2 :]) + rounding * solution.your_objective + SINGLE * abs(tail[-1])
    if len(values) < FEWEST or not reach <= SETTLED * abs(tail[-1]) or abs(tail[-1] - solution.your_objective) <= reach:
        return None
    matches = [words for words, value in _mix_ups(solution) if abs(value - tail[-1]) <= reach]
    return " or ".join(matches) if 0 < len(matches) <= 2 else None


def _mix_ups(solution: Solution) -> Iterator[tuple[str, float]]:
    """Each with the number that it prints in the limit."""
    problem = solution.problem
    if problem.is_hard:
        return
    n = float(problem.sample_weight.sum())
    is_mean = problem.convention is not None and problem.convention.form.is_mean
    if problem.is_penalised:
        yield (
            "the optimum's loss without its penalty: the run is right, and leaves that out of what it prints",
            solution.your_loss,
        )
    if problem.loss_function.is_likelihood:
        for base in (2, 10):
            yield (
                f"the optimum with logarithms to base {base}",
                solution.your_objective + solution.your_loss * (1 / math.log(base) - 1),
            )
    if is_mean:
        yield "the optimum times the number of rows: the run prints a sum for the mean", solution.your_objective * n
    else:
        yield "the optimum over the number of rows: the run prints a mean for the sum", solution.your_objective / n

    for words, changes, factor in _other_problems(problem, n, is_mean):
        with contextlib.suppress(ConvexClfError):
            other = solve(problem.replace(**changes))
            yield f"the optimum {words}", factor * other.objective
            if other.problem.is_penalised:
                printed = factor * (other.objective - other.problem.penalty_value(other.w, other.b))
                yield f"the loss alone at the optimum {words}", printed
            yield f"the stated objective at the optimum {words}", problem.scale * problem.objective(other.w, other.b)


def _other_problems(problem: Problem, n: float, is_mean: bool) -> Iterator[tuple[str, dict[str, Any], float]]:
    """Each with its changes to the problem, and its user's objective over ours."""
    scale = problem.scale
    if (C := problem.C) is None:
        return
    yield "with half the penalty, as when a factor of 2 is lost", {"C": 2 * C}, scale / 2
    yield "with twice the penalty", {"C": C / 2}, 2 * scale
    if is_mean:
        yield "with the sum of the losses for their mean", {"C": C * n}, scale
        yield "with the penalty divided by the number of rows", {"C": C * n}, scale / n
    else:
        yield "with the mean of the losses for their sum", {"C": C / n}, scale
    if problem.loss_function.is_likelihood:
        intercept = "free" if problem.has_intercept else "none"
        yield "with no penalty", {"C": None, "penalty": "l2", "penalty_factor": None, "intercept": intercept}, scale * C
    for intercept, words in {"free": "with b free", "penalized": "with b penalised", "none": "with no b"}.items():
        if intercept != problem.intercept:
            yield words, {"intercept": intercept}, scale


def _below_for_what(solution: Solution, values: Array) -> str:
    if not is_steady(values, -1) and np.ptp(values[len(values) // 2 :]) > SETTLED * abs(values[-1]):
        return "They jump about, as the losses of single batches do: evaluate the objective on all the rows."
    if solution.problem.is_penalised and values.min() >= solution.your_loss * (1 - SETTLED):
        return f"They may leave out the penalty, and would then tend to {solution.your_loss:.6g}."
    return "Which one cannot be told from them: keep the iterates, and give those to verify_steps."
