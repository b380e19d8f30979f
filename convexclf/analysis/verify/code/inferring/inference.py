"""The problem that some code means, where none is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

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
from convexclf.analysis.verify.code.judging.verdicts import FIRST_PASSES, finding_of, prepared
from convexclf.analysis.verify.code.watching.bench import Bench
from convexclf.analysis.verify.code.watching.locate import located
from convexclf.analysis.verify.code.watching.loop import Loop, Table
from convexclf.analysis.verify.code.watching.names import LIKE_LABELS
from convexclf.analysis.verify.code.watching.recorder import Recorder
from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.errors import InputError
from convexclf.io.dataset import Dataset
from convexclf.problems.problem import Problem
from convexclf.rows import Array, as_rows, matrices
from convexclf.running.places import Place, as_array, size_of
from convexclf.running.program import Program, Unwatchable

FEWEST_ROWS = 4
MOST_TABLES = 4
MOST_LABELS = 3
MOST_GUESSES = 4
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
    loop = located(program, lambda scope: (Table(RowFinder(as_rows(X)), None) for X, _ in _tables(scope)[::-1]))
    attempts: list[Inferred] = []
    for data in _datasets(program, loop):
        on_these = replace(loop, finder=RowFinder(data.rows))
        attempt = _guessed(program, on_these, data) if state is None else _stated(program, on_these, state(data))
        if attempt is not None and (fault := attempt.finding.fault) is not None and fault.kind == "rows":
            doubt = f"the data was found and not given, and may hold rows that are kept for testing. {fault.words[:-1]}"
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


def _tables(scope: dict[Place, Any]) -> list[tuple[Any, Array | None]]:
    """The features that a scope may hold, the fewest rows first, with any labels that their last column holds."""
    tables: list[tuple[Any, Array | None]] = []
    for value in scope.values():
        array = as_array(value) if size_of(value) >= FEWEST_ROWS else None
        if array is None or array.ndim != 2:
            continue
        for X in (array.tocsr(),) if sparse.issparse(array) else (array, array.T):
            if X.shape[0] < FEWEST_ROWS or not np.isfinite(abs(X).sum()):
                continue
            labels = _as_labels(matrices.dense(X[:, -1:])) if X.shape[1] > 1 else None
            forms: list[tuple[Any, Array | None]] = [(_without_ones(X), None)]
            forms += [] if labels is None else [(_without_ones(X[:, :-1]), labels)]
            tables += [
                form
                for form in forms
                if form[0].shape[1] and not any(matrices.equal(form[0], old) for old, _ in tables)
            ]
    return sorted(tables, key=lambda table: table[0].shape[0])


def _without_ones(X: Any) -> Any:
    first, last = ((matrices.dense(X[:, [j]]) == 1).all() for j in (0, -1))
    return X[:, 1:] if first else X[:, :-1] if last else X


def _as_labels(array: Array) -> Array | None:
    """From a column or a row of them, or from their indicators."""
    labels = array.squeeze()
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        axis = next((axis for axis in (1, 0) if (labels.sum(axis=axis) == 1).all()), None)
        labels = labels if axis is None else labels.argmax(axis=axis)
    is_whole = labels.ndim == 1 and not (labels % 1).any()
    return labels.astype(int) if is_whole and 2 <= len(np.unique(labels)) <= max(2, len(labels) // 2) else None


def _datasets(program: Program, loop: Loop) -> Iterator[Dataset]:
    """Each pair of features and labels that the loop may train on."""
    classes = max(2, int(np.prod(loop.shape[:-1])))
    named = sorted(loop.scope.items(), key=lambda item: not LIKE_LABELS.search(str(item[0]).rpartition(":")[2]))
    arrays = [
        array
        for _, value in named
        if size_of(value) >= FEWEST_ROWS and isinstance(array := as_array(value), np.ndarray)
    ]
    labelled = [labels for array in arrays if (labels := _as_labels(array)) is not None]
    tables = [(X, y) for X, y in _tables(loop.scope) if X.shape[1] == loop.shape[-1] - 1]
    for X, own in islice(
        (each for each in tables if _is_trained_on(program, replace(loop, finder=RowFinder(as_rows(each[0]))))),
        MOST_TABLES,
    ):
        seen: list[Array] = []
        for y in (each for each in ([own] if own is not None else labelled) if len(each) == X.shape[0]):
            names, codes = np.unique(y, return_inverse=True)
            if (
                len(names) == classes
                and len(seen) < MOST_LABELS
                and not any(np.array_equal(codes, each) for each in seen)
            ):
                seen.append(codes)
                yield Dataset.of(X.copy(), y)


def _is_trained_on(program: Program, loop: Loop) -> bool:
    """Whether some expression gives rows of this table in each of the first passes."""
    recorder = Recorder(loop, frozenset(loop.row_sites), lambda _: None, lambda passes: len(passes) >= FIRST_PASSES)
    program.run(recorder)
    return loop.is_compiled or any(all(site in each.rows for each in recorder.passes[:-1]) for site in loop.row_sites)


def _stated(program: Program, loop: Loop, problem: Problem) -> Inferred | None:
    if problem.shape != loop.shape:
        raise Unwatchable(f"its weights have the shape {loop.w.shape}, which does not suit the {problem.name} problem")
    bench, readings = prepared(program, problem, loop)
    return Inferred(bench, finding_of(bench, readings))


def _guessed(program: Program, loop: Loop, data: Dataset) -> Inferred | None:
    some = Objective(
        "logistic" if len(loop.shape) == 1 else "cross_entropy", 1.0, 0.0, "free" if loop.has_b else "none"
    )
    bench, readings = prepared(program, some.on(data), loop)
    numbers = Numbers.of(bench, []).fixed
    followed: list[Objective] = []
    printed = None
    for reading in readings[:3]:
        passes = first_passes(bench, reading)
        printed = printed or printed_loss(bench, passes)
        for some_passes in (passes, first_passes(bench, reading, LATER)):
            followed += [
                each for loss in losses_like(bench.problem) for each in strengths_in(bench, reading, loss, some_passes)
            ]
        if followed:
            break
    printed = printed and printed._replace(objective=rounded(printed.objective, numbers, data.rows.n))
    guesses = [
        rounded(replace(each, ridge=abs(each.ridge), l1=abs(each.l1)), numbers, data.rows.n) for each in followed
    ]
    guesses.sort(key=lambda each: not each.is_penalised)
    intercepts = ("free", "penalized") if loop.has_b else ("none",)
    objectives = [
        replace(each, intercept=intercept)
        for each in list(dict.fromkeys(guesses))[:MOST_GUESSES]
        for intercept in intercepts
    ]

    attempts = {}
    for objective in objectives:
        if (attempt := _attempted(program, loop, data, objective)) is not None:
            attempts[objective] = attempt
            if attempt.finding.choice is not None:
                return _beside_the_printed(program, loop, objective, attempt, printed)
    if printed is not None and (printed.objective.is_penalised or not attempts):
        attempt = _attempted(program, loop, data, printed.objective)
        return attempt and attempt._replace(remark=_meant(printed))
    if not all(each.finding.fault for each in attempts.values()):
        return next(each for each in attempts.values() if not each.finding.fault)
    if (first := next(iter(attempts.values()), None)) is None or first.finding.fault is None:
        return None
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
