"""`check_code`: from the user's callable to the verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from convexclf.analysis.verify.code.inferring.inference import Inferred, inferred
from convexclf.analysis.verify.code.judging.counterexamples import Fault
from convexclf.analysis.verify.code.judging.judge import Finding
from convexclf.analysis.verify.code.judging.verdicts import end_of, finding_of, prepared, why_open, with_its_end
from convexclf.analysis.verify.code.mending.causes import cause_of, line_without_a_fix, where_to_inspect
from convexclf.analysis.verify.code.mending.fixes import Fix
from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.analysis.verify.code.mending.repair import repaired
from convexclf.analysis.verify.code.mending.trial import Trial
from convexclf.analysis.verify.code.result import CodeCheck, Counterexample
from convexclf.analysis.verify.code.watching.bench import Bench
from convexclf.analysis.verify.code.watching.locate import located
from convexclf.analysis.verify.code.watching.loop import Table
from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.analysis.verify.steps.updates import check_replayable
from convexclf.analysis.verify.verdict import RIGHT, WRONG
from convexclf.certify.judgement import UNDECIDED
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.problems.problem import Problem, check_problem
from convexclf.running.program import Call, Program, Unwatchable
from convexclf.running.source import Source
from convexclf.running.submissions import Entry

Stating = Problem | Callable[[Dataset], Problem] | None
"""The problem; or its objective, for data that is still to be found; or nothing."""


def check_code(problem: Problem | None, train: Callable[..., Any], /, *args: Any, **kwargs: Any) -> CodeCheck:
    """Run your training code as it is, and say whether it minimises the problem. If not, find the line and a fix.

    The code is run many times, for a few updates each, on copies of everything that it can reach. Your arrays, models,
    random state and files stay as they are. It runs with your rights, so check only code that you would run yourself.

    Args:
        problem: What the code is meant to minimise, up to a positive multiple. With None, the data and the objective
            are found from the code.
        train: A function, a method such as ``model.fit``, or another callable whose source is in a file or a notebook.
        args: Its arguments.
        kwargs: Its keyword arguments.

    Returns:
        A `CodeCheck`, whose outcome is right, wrong or undecided. Code that crashes is undecided.

    Raises:
        InputError: If `train` cannot be called, or the problem has a hard or robust margin, a norm as its penalty, or
            constraints other than bounds.

    Example:
        >>> import convexclf as cc
        >>> import numpy as np
        >>> def train(X, y):
        ...     w = np.zeros(2)
        ...     for _ in range(100):
        ...         w -= 0.1 * (w + X.T @ (1 / (1 + np.exp(-X @ w)) - y))
        ...     return w
        >>> X, y = np.array([[0.0, 1], [1, -1], [2, 1], [-1, 2]]), np.array([0, 1, 1, 0])
        >>> cc.check_code(cc.Logistic(X, y, C=1, intercept="none"), train, X, y).outcome
        'right'
    """
    if problem is not None:
        check_problem(problem)
        check_replayable(problem)
        problem.rows.check_local()
    if not callable(train):
        raise InputError(f"train is a {type(train).__name__}: give the function itself, and then its arguments")
    *_, last = checks((train, args, kwargs), problem)
    return last


def checks(code: Call | Source, stating: Stating, entry: Entry | None = None) -> Iterator[CodeCheck]:
    """The verdict as soon as it is known, and then again with the line and the fix."""
    try:
        with np.errstate(all="ignore"):
            found = _found(Program(code, entry), stating)
    except Unwatchable as reason:
        problem = stating if isinstance(stating, Problem) else None
        yield CodeCheck(UNDECIDED, f"The code cannot be judged: {reason}.", problem=problem)
        return
    bench, finding, remark = found
    weights = tuple(str(each.place) for each in (bench.loop.w, bench.loop.b) if each)
    facts = CodeCheck(UNDECIDED, problem=bench.problem, weights=weights, remark=remark)
    with np.errstate(all="ignore"):
        end = end_of(bench, finding)
        finding = with_its_end(finding, end)
        fault = finding.fault
        if not finding.is_right and (fault is None or fault.needs_a_fix):
            facts = replace(facts, cause=why_open(bench, finding, end))
    if finding.is_right:
        remarks = filter(None, [remark, finding.remark])
        yield _following(replace(facts, outcome=RIGHT, remark=" ".join(remarks) or None), finding)
    elif fault is None:
        yield facts
    else:
        yield from _refutations(facts, bench, finding, fault)


def _found(program: Program, stating: Stating) -> Inferred:
    if not isinstance(stating, Problem):
        return inferred(program, stating)
    loop = located(program, Table(RowFinder(stating.rows), stating.scores_per_row))
    bench, readings = prepared(program, stating, loop)
    return Inferred(bench, finding_of(bench, readings))


def _refutations(facts: CodeCheck, bench: Bench, finding: Finding, fault: Fault) -> Iterator[CodeCheck]:
    wrong = replace(facts, outcome=WRONG, cause=fault.words, counterexample=_counterexample(fault))
    if not fault.needs_a_fix:
        yield wrong
    with np.errstate(all="ignore"):
        mended = _mended(wrong, bench, finding, fault)
    yield facts if fault.needs_a_fix and mended.fix is None else mended


def _mended(wrong: CodeCheck, bench: Bench, finding: Finding, fault: Fault) -> CodeCheck:
    """With a fix, or else with a line, if one is found."""
    if (
        bench.loop.is_compiled
        or (inspection := Inspection.of(bench, finding.reading, *where_to_inspect(fault))) is None
    ):
        return wrong
    trial = Trial(bench, finding.reading, fault)
    if (fix := repaired(trial, inspection)) is not None:
        return _with_fix(replace(wrong, cause=cause_of(bench, finding, inspection, fix)), fix)
    if fault.site is not None:
        return replace(wrong, file=fault.site.source.file, line=fault.site.line)
    if wrong.counterexample is None or (placed := line_without_a_fix(trial, inspection)) is None:
        return wrong
    statement, result = placed
    shown = replace(wrong.counterexample, value=result.value, right_value=result.nearest, quantity=result.quantity)
    return replace(wrong, file=statement.source.file, line=statement.line, counterexample=shown)


def _following(check: CodeCheck, finding: Finding) -> CodeCheck:
    assert finding.choice is not None and finding.own_run is not None
    return replace(check, optimiser=finding.choice.as_style.optimiser.words, updates=finding.own_run.updates.count)


def _with_fix(check: CodeCheck, fix: Fix) -> CodeCheck:
    edit = fix.edit
    file = edit.site.source.file
    return _following(
        replace(check, file=file, line=edit.line, fix=edit.diff(file), fixed_source=edit.edited_source), fix.finding
    )


def _counterexample(fault: Fault) -> Counterexample | None:
    if (update := fault.update) is None:
        return None
    return Counterexample(update.start.copy(), update.rows, 0.0 - update.move, update.right.values.copy())
