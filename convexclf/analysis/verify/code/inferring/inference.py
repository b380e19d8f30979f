"""The problem that some code means, where none is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from convexclf.analysis.verify.code.inferring.datasets import datasets, tables_in
from convexclf.analysis.verify.code.inferring.objective import (
    LATER,
    Objective,
    Printed,
    first_passes,
    losses_like,
    printed_loss,
    rounded,
    strengths_in,
)
from convexclf.analysis.verify.code.judging.judge import Finding
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.judging.verdicts import finding_of, prepared
from convexclf.analysis.verify.code.watching.bench import Bench
from convexclf.analysis.verify.code.watching.locate import located
from convexclf.analysis.verify.code.watching.loop import Loop, Table
from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.problems.problem import Problem
from convexclf.rows import as_rows
from convexclf.running.program import Program, Unwatchable

MOST_GUESSES = 4
MOST_READINGS = 3
OF_ANY_OBJECTIVE = ("reshaped", "lost", "not_zeroed", "momentum")
NO_OBJECTIVE = (
    "its gradient is that of no objective that we know, and it prints no loss that is one. State the objective, and "
    "the check can say whether it is wrong"
)


class Inferred(NamedTuple):
    bench: Bench
    finding: Finding
    remark: str | None = None


def inferred(program: Program, state: Callable[[Dataset], Problem] | None) -> Inferred:
    """`state` gives the objective, if only the data is to be found."""
    loop = located(program, lambda scope: (Table(RowFinder(as_rows(X)), None) for X, _ in tables_in(scope)[::-1]))
    attempts: list[Inferred] = []
    for data in datasets(program, loop):
        on_these = replace(loop, finder=RowFinder(data.rows))
        attempt = _guessed(program, on_these, data) if state is None else _stated(program, on_these, state(data))
        if attempt is not None and (fault := attempt.finding.fault) is not None and fault.kind == "rows":
            missed = fault.words.partition(". If")[0].rstrip(".")
            doubt = f"the data was found and not given, and may hold rows that are kept for testing. {missed}"
            attempt = attempt._replace(finding=replace(attempt.finding, fault=None, doubt=doubt, choice=None))
        if attempt is not None and attempt.finding.choice is not None and attempt.finding.fault is None:
            return attempt
        attempts += filter(None, [attempt])
    if not attempts:
        raise Unwatchable(
            NO_OBJECTIVE if state is None else "its rows and their labels were not found among its variables"
        )
    if all(each.finding.fault for each in attempts):  # Any of these may be the data that was meant.
        return attempts[0]
    return attempts[0]._replace(finding=replace(attempts[0].finding, fault=None))


def _stated(program: Program, loop: Loop, problem: Problem) -> Inferred:
    if problem.shape != loop.shape:
        raise Unwatchable(f"its weights have the shape {loop.w.shape}, which does not suit the {problem.name} problem")
    bench, readings = prepared(program, problem, loop)
    return Inferred(bench, finding_of(bench, readings))


def _guesses(program: Program, loop: Loop, data: Dataset) -> tuple[list[Objective], Printed | None]:
    """The objectives that the updates seem to follow, the likeliest first, and the one that the code prints."""
    any_loss = "logistic" if len(loop.shape) == 1 else "cross_entropy"
    intercepts = ("free", "penalized") if loop.has_b else ("none",)
    bench, readings = prepared(program, Objective(any_loss, 1.0, 0.0, intercepts[0]).on(data), loop)
    followed: list[Objective] = []
    printed = None
    for reading in readings[:MOST_READINGS]:
        first = first_passes(bench, reading)
        printed = printed or printed_loss(bench, first)
        for passes, loss in product((first_passes(bench, reading, LATER), first), losses_like(bench.problem)):
            followed += strengths_in(bench, reading, loss, passes)
        if followed:
            break
    as_spelt = partial(rounded, numbers=Numbers.of(bench, []).fixed, n=data.rows.n)
    guesses = dict.fromkeys(as_spelt(replace(each, ridge=abs(each.ridge), l1=abs(each.l1))) for each in followed)
    likeliest = sorted(guesses, key=lambda each: not each.is_penalised)[:MOST_GUESSES]
    objectives = [replace(each, intercept=intercept) for each, intercept in product(likeliest, intercepts)]
    return objectives, printed and printed._replace(objective=as_spelt(printed.objective))


def _guessed(program: Program, loop: Loop, data: Dataset) -> Inferred | None:
    objectives, printed = _guesses(program, loop, data)
    attempts = []
    for objective in objectives:
        if (attempt := _attempted(program, loop, data, objective)) is not None:
            attempts.append(attempt)
            if attempt.finding.choice is not None:
                return _beside_the_printed(program, loop, objective, attempt, printed)
    if printed is not None and (printed.objective.is_penalised or not attempts):
        attempt = _attempted(program, loop, data, printed.objective)
        return attempt and attempt._replace(remark=_meant(printed))
    if not attempts:
        return None
    first = attempts[0]._replace(remark="No objective was given, so this one is guessed from the code's values.")
    if first.finding.fault is None:
        return first
    # The guess may be what is wrong, unless an edit makes the code follow it.
    fault = replace(first.finding.fault, needs_a_fix=first.finding.fault.kind not in OF_ANY_OBJECTIVE)
    return first._replace(finding=replace(first.finding, fault=fault))


def _attempted(program: Program, loop: Loop, data: Dataset, objective: Objective) -> Inferred | None:
    try:
        problem = objective.on(data)
    except InputError:  # Such as a hinge with no penalty.
        return None
    return _stated(program, loop, problem)


def _beside_the_printed(
    program: Program, loop: Loop, followed: Objective, attempt: Inferred, printed: Printed | None
) -> Inferred:
    """Another strength leaves open which was meant. A loss that leaves b out on purpose shows the intent."""
    if printed is None:
        return attempt
    shown = printed.objective
    where = f"The loss on line {printed.site.line}"
    if not shown.is_penalised and shown.loss == followed.loss:
        return attempt._replace(remark=f"{where} leaves the penalty out." if followed.is_penalised else None)
    if shown == followed:
        return attempt
    data = attempt.bench.problem.data
    is_b_left_out = followed.penalises_b and not shown.penalises_b
    if is_b_left_out and (other := _attempted(program, loop, data, shown)) and other.finding.fault:
        return other._replace(remark=_meant(printed))
    try:
        return attempt._replace(remark=f"{where} is another objective: {shown.on(data).statement}.")
    except InputError:
        return attempt._replace(remark=f"{where} is another objective, with the {shown.loss.replace('_', ' ')} loss.")


def _meant(printed: Printed) -> str:
    return f"The objective is taken from the loss on line {printed.site.line}, which the updates do not follow."
