"""`convexclf verify`: one line for each file of weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import convexclf as cc
from convexclf.data.encoding import Encoding
from convexclf.data.records import Record, cell, table
from convexclf.data.weights import read_weights
from convexclf.errors import InputError, listed
from convexclf.exact.solution import Solution
from convexclf.problems.problem import Problem, positive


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
        reasons = [f"breaks {listed(verdict.broken_constraints)}"] * bool(verdict.broken_constraints)
        if verdict.violated is not None and len(verdict.violated):
            reasons.append(f"{len(verdict.violated):,} margin constraints violated")
        reasons += [self.slip] if self.slip else []
        if self.diagnosis is not None:
            is_same = self.diagnosis.loss and not self.diagnosis.differences(verdict.problem)
            reasons.append(
                self.diagnosis.summary() + "; nothing shows another objective, so run it longer" * bool(is_same)
            )
        return [self.file, "ok" if verdict.ok else "FAIL", *figures, "; ".join(reasons)]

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
        return int(not all(grade.verdict for grade in self.results))

    def summary(self) -> str:
        header = ["file", "result", "suboptimality", "distance", "angle", "changed", "diagnosis"]
        lines = table([header, *(grade.cells() for grade in self.results)], left=(0, 1, 6))
        return f"{self.solution.problem.summary()}\ncertified optimum {self.solution.objective:.12g}\n\n{lines}"


def grade(
    problem: Problem, encoding: Encoding, names: Sequence[str], tol: float, progress: Callable[[str], None]
) -> Grades:
    positive("--tol", tol)
    solution, files, results = cc.solve(problem), [file for name in names for file in _files(Path(name))], []
    for k, file in enumerate(files):
        progress(f"file {k + 1} of {len(files)}")
        try:
            w, b = _split(problem, *read_weights(file, encoding))
            verdict = cc.verify(problem, w, b, tol=tol, solution=solution)
        except InputError as error:
            results.append(Grade(str(file), error=str(error).removeprefix(f"{file}: ")))
            continue
        slip = None if verdict.ok or not problem.is_binary else _slip(verdict, np.append(w, b))
        can_diagnose = not verdict.ok and not slip and problem.is_binary and problem.is_plain
        results.append(Grade(str(file), verdict, cc.diagnose(problem.data, None, w, b) if can_diagnose else None, slip))
    return Grades(solution, tuple(results))


def _slip(verdict: "cc.Verdict", theta: Any) -> str | None:
    """Another reading of the same numbers under which they pass."""
    problem, readings = verdict.problem, {"optimal with the classes swapped: see --positive": -theta}
    if problem.intercept != "none":
        readings["optimal if the first number is b: write w, then b"] = np.roll(theta, -1)
    for words, other in readings.items():
        if cc.verify(problem, *problem.split(other), tol=verdict.tol, solution=verdict.solution).ok:
            return words
    return None


def _files(path: Path) -> list[Path]:
    """A folder stands for its visible files. An empty one is left to fail as unreadable."""
    inside = sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".") if path.is_dir() else []
    return inside or [path]


def _split(problem: Problem, numbers: Any, b: Any) -> tuple[Any, Any]:
    if b is not None or (
        problem.intercept == "none" and numbers.size == np.prod(problem.shape[:-1]) * problem.X.shape[1]
    ):
        return numbers, b
    numbers = numbers.ravel() if problem.is_binary and numbers.size in numbers.shape else numbers
    numbers = numbers.T if numbers.shape != problem.shape else numbers
    if numbers.shape != problem.shape:
        wanted = " × ".join(map(str, problem.shape))
        raise InputError(
            f"it holds {numbers.size:,} numbers, not {wanted}: give the {problem.X.shape[1]:,} weights, then b"
        )
    return problem.split(numbers)
