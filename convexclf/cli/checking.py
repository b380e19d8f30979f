"""`convexclf check`: a script, a notebook or a folder of submissions, each checked in a process of its own."""

import os
import random
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convexclf import progress
from convexclf.analysis.verify.code.check import Stating, checks
from convexclf.analysis.verify.code.result import CodeCheck, place_of
from convexclf.analysis.verify.steps.updates import check_replayable
from convexclf.analysis.verify.verdict import WRONG
from convexclf.certify.judgement import UNDECIDED
from convexclf.cli import inputs
from convexclf.cli.job import Output
from convexclf.data.dataset import Dataset
from convexclf.data.numbers import positive
from convexclf.errors import InputError, UncertifiedError
from convexclf.problems.problem import Problem
from convexclf.report.text import csv_text
from convexclf.report.writing import json_text, write
from convexclf.results import table
from convexclf.rows import matrices
from convexclf.running.processes import Limits, in_a_process
from convexclf.running.scripts import by_cells, in_a_cell, script_in
from convexclf.running.source import Source
from convexclf.running.submissions import Entry

COLUMNS = ("file", "outcome", "line", "cause")
SUFFIXES = (".py", ".ipynb")
OBJECTIVE = ("C", "convention", "intercept", "loss", "penalty", "l1_ratio", "penalty_factor", "constraint")


class Report(NamedTuple):
    """A check in plain values, which need none of the code's process."""

    text: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, check: CodeCheck) -> "Report":
        return cls(check.summary(), check.to_dict())


def check(options: Namespace) -> Output:
    path = Path(options.code)
    limits = Limits(positive("--timeout", options.timeout), positive("--memory", options.memory))
    files = _submissions(path, options.entry)
    if options.out:
        _check_out(Path(options.out), files)
    stating, entry = _task(options)
    reports = {}
    for k, file in enumerate(files):
        progress.rename(f"file {k + 1} of {len(files)}" if path.is_dir() else "checking")
        last, failure = in_a_process(partial(_reports, file, stating, entry, os.getcwd()), limits)
        if isinstance(last, InputError) and not path.is_dir():
            raise last
        if not isinstance(last, Report):
            last = Report.of(CodeCheck(UNDECIDED, f"The code cannot be judged: {last or failure}."))
        reports[file] = last

    names = [
        os.fsencode(file.relative_to(path) if path.is_dir() else file).decode(errors="backslashreplace")
        for file in files
    ]
    records = [[name, *_cells(file, reports[file].fields)] for name, file in zip(names, files, strict=True)]
    if options.out:
        write(options.out, csv_text([COLUMNS, *records]))
    outcomes = {report.fields["outcome"] for report in reports.values()}
    exit_code = UncertifiedError.exit_code if UNDECIDED in outcomes else int(WRONG in outcomes)
    if not path.is_dir():
        return Output(json_text(last.fields) if options.json else last.text, exit_code=exit_code)
    if options.json:
        results = [{"submission": name} | reports[file].fields for name, file in zip(names, files, strict=True)]
        return Output(json_text({"results": results}), exit_code=exit_code)
    lines = [["" if cell is None else str(cell) for cell in record] for record in (COLUMNS, *records)]
    return Output(table(lines, left=(0, 1, 3)), exit_code=exit_code)


def _cells(file: Path, fields: dict[str, Any]) -> list[Any]:
    """A line in a module that the file imports is named in the cause."""
    if fields["file"] in (None, str(file.absolute())):
        return [fields["outcome"], fields["line"], fields["cause"]]
    return [fields["outcome"], None, place_of(fields["file"], fields["line"]) + fields["cause"]]


def _check_out(out: Path, files: list[Path]) -> None:
    """The code may import any module, and a link can hide a suffix."""
    is_checked = out.is_file() and any(file.exists() and file.samefile(out) for file in files)
    if is_checked or out.suffix.lower() in SUFFIXES:
        raise InputError(f"--out {out} would overwrite a file of code: choose another name")


def _submissions(path: Path, entry: str | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [each for each in sorted(path.rglob("*")) if each.suffix.lower() in SUFFIXES and each.is_file()]
    visible = [each for each in files if not any(part.startswith((".", "__")) for part in each.relative_to(path).parts)]
    if not visible:
        raise InputError(f"{path} holds no .py or .ipynb file")
    return [each for each in visible if not _is_a_helper(each, visible, entry)]


def _is_a_helper(file: Path, files: list[Path], entry: str | None) -> bool:
    """Whether it lacks the entry, and a file beside it imports it."""
    if entry is None or os.fsencode(entry) in file.read_bytes():
        return False
    importing = re.compile(rb"(from|import) %s\b" % re.escape(os.fsencode(file.stem)))
    return any(importing.search(each.read_bytes()) for each in files if each.parent == file.parent and each != file)


def _task(options: Namespace) -> tuple[Stating, Entry | None]:
    """Without flags for the objective it is inferred, and without --data the data is too."""
    is_stated = options.model is not None or any(getattr(options, name) is not None for name in OBJECTIVE)
    options.model = options.model or ("soft-margin" if is_stated else "softmax")  # Which reads any labels.
    if options.data is None:
        if options.entry is not None:
            raise InputError("--entry is called with the rows and labels of a file: give that with --data")
        return (partial(_stated_on, options) if is_stated else None), None
    read = inputs.load(options)
    problem = inputs.state(options, read) if is_stated else None
    if problem is not None:
        check_replayable(problem)
    data = read.dataset if problem is None else problem.data
    if options.entry is None and problem is None:
        raise InputError("--data needs --entry, or the objective, such as --model logistic -C 1")
    X = np.array(matrices.dense(data.X), float)
    return problem, None if options.entry is None else Entry(options.entry, X, data.codes.astype(int))


def _stated_on(options: Namespace, data: Dataset) -> Problem:
    problem: Problem = inputs.state(options, data)
    check_replayable(problem)
    return problem


def _reports(file: Path, stating: Stating, entry: Entry | None, folder: str) -> Iterator[Report | InputError | str]:
    """In the code's process. As under ``python FILE``, its folder comes first on the path."""
    os.chdir(folder)
    sys.path.insert(0, str(file.absolute().parent))
    sys.dont_write_bytecode = True
    random.seed(0)
    np.random.seed(0)
    try:
        script = script_in(file)
        for each in checks(script, stating, entry):
            yield _report(each, script)
    except InputError as error:
        yield error
    except Exception as error:
        yield f"convexclf failed on it, with {error!r}"


def _report(check: CodeCheck, script: Source) -> Report:
    if check.file not in (None, script.file):
        return Report.of(check)
    fields = check.to_dict() | {"cause": check.cause and by_cells(script, check.cause)}
    if cell := in_a_cell(script, check.line or 0):
        fields |= {"cell": cell[0], "line": cell[1]}
    return Report(by_cells(script, check.summary()), fields)
