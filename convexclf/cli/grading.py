"""`convexclf verify`: one line for each file of weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import convexclf as cc
from convexclf.analysis.verify.diagnosis import is_diagnosable
from convexclf.certify.judgement import ALARM, NOT_OPTIMAL, OPTIMAL, UNDECIDED
from convexclf.certify.solution import Solution
from convexclf.cli.job import Job
from convexclf.errors import InputError, UncertifiedError, listed
from convexclf.io.numbers import positive
from convexclf.io.weights.reader import read_weights
from convexclf.problems.problem import Problem
from convexclf.results import Record, cell, table

RESULTS = {OPTIMAL: "ok", NOT_OPTIMAL: "FAIL", UNDECIDED: "undecided", ALARM: "ALARM"}


@dataclass(frozen=True, repr=False)
class Grade(Record):
    file: str
    verdict: "cc.Verdict | None" = None
    diagnosis: "cc.Diagnosis | None" = None
    slip: str | None = None
    error: str | None = None

    def cells(self) -> list[str]:
        if (verdict := self.verdict) is None:
            return [self.file, "unreadable", "", "", "", "", self.error or ""]
        figures = [
            f"{verdict.suboptimality:.1e}",
            f"{verdict.distance:.1e}",
            cell(verdict.angle, ".3g", "°"),
            str(verdict.changed_predictions),
        ]
        reasons = [f"breaks {listed(verdict.broken_constraints)}"] if verdict.broken_constraints else []
        if verdict.violated is not None and len(verdict.violated):
            reasons.append(f"{len(verdict.violated):,} margin constraints violated")
        reasons += filter(None, [verdict.explanation, self.slip])
        if self.diagnosis is not None:
            reasons.append(self.diagnosis.summary())
            if self.diagnosis.loss and not self.diagnosis.differences(verdict.problem):
                reasons.append("nothing shows another objective, so run it longer")
        return [self.file, RESULTS[verdict.outcome], *figures, "; ".join(reasons)]

    def to_dict(self) -> dict[str, Any]:
        return {"ok": False, **(self.verdict.to_dict() if self.verdict is not None else {})} | {
            key: value for key, value in super().to_dict().items() if key != "verdict"
        }


@dataclass(frozen=True, repr=False)
class Grades(Record):
    solution: Solution
    results: tuple[Grade, ...]

    _omitted = ("solution",)

    @property
    def exit_code(self) -> int:
        if any(grade.error for grade in self.results):
            return InputError.exit_code
        if any(grade.verdict is not None and grade.verdict.outcome in (UNDECIDED, ALARM) for grade in self.results):
            return UncertifiedError.exit_code
        return int(not all(grade.verdict for grade in self.results))

    def summary(self) -> str:
        header = ["file", "result", "suboptimality", "distance", "angle", "changed", "diagnosis"]
        lines = table([header, *(grade.cells() for grade in self.results)], left=(0, 1, 6))
        return f"{self.solution.problem.summary()}\ncertified optimum {self.solution.objective:.12g}\n\n{lines}"


def grade(job: Job) -> Grades:
    positive("--tol", job.options.tol)
    solution = job.optimum()
    files = [file for name in job.options.weights for file in _files(Path(name), ())]
    results = []
    for k, file in enumerate(files):
        job.progress(f"file {k + 1} of {len(files)}")
        results.append(_grade_file(job, solution, file))
    return Grades(solution, tuple(results))


def _grade_file(job: Job, solution: Solution, file: Path) -> Grade:
    problem = job.problem
    try:
        w, b = _split(problem, *read_weights(file, job.table.encoding))
        verdict = cc.verify(problem, w, b, tol=job.options.tol, solution=solution)
    except InputError as error:
        return Grade(str(file), error=": ".join(filter(None, [error.fault, error.advice])))
    if verdict.outcome != NOT_OPTIMAL:
        return Grade(str(file), verdict)
    if (slip := _slip(verdict, problem.join(*problem.read_weights(w, b)))) or not is_diagnosable(problem):
        return Grade(str(file), verdict, slip=slip)
    return Grade(str(file), verdict, cc.diagnose(problem.data, None, w, b, time_limit=job.options.time_limit))


def _slip(verdict: "cc.Verdict", theta: Any) -> str | None:
    """Another reading of the same numbers under which they pass."""
    problem = verdict.problem
    readings = {
        "optimal with the classes swapped: see --positive" if problem.is_binary else "optimal if negated": -theta
    }
    if problem.has_intercept:
        readings["optimal if the first number is b: write w, then b"] = np.roll(theta, -1, axis=-1)
    for words, other in readings.items():
        if cc.verify(problem, *problem.split(other), tol=verdict.tol, solution=verdict.solution).ok:
            return words
    return None


def _files(path: Path, above: tuple[Path, ...]) -> list[Path]:
    """A folder stands for all that is visible in it, at any depth.

    One that is empty, cannot be listed or links back to a folder above it is left to fail as unreadable.
    """
    try:
        if not path.is_dir() or path.resolve() in above:
            return [path]
        inside = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    except OSError:
        return [path]
    return [file for entry in inside for file in _files(entry, (*above, path.resolve()))] or [path]


def _split(problem: Problem, numbers: Any, b: Any) -> tuple[Any, Any]:
    if b is not None or (not problem.has_intercept and numbers.size == problem.scores_per_row * problem.X.shape[1]):
        return numbers, b
    numbers = numbers.ravel() if problem.is_binary and numbers.size in numbers.shape else numbers
    numbers = numbers.T if numbers.shape != problem.shape else numbers
    if numbers.shape != problem.shape:
        wanted = " × ".join(map(str, problem.shape))
        raise InputError(
            f"it holds {numbers.size:,} numbers, not {wanted}: give the {problem.X.shape[1]:,} weights, then b"
        )
    return problem.split(numbers)
