"""The results of `convexclf verify`, for the terminal, JSON and CSV."""

from dataclasses import dataclass
from typing import Any

import convexclf as cc
from convexclf.analysis.verify.verdict import WRONG, about_layout
from convexclf.certify.judgement import ALARM, NOT_OPTIMAL, OPTIMAL, UNDECIDED
from convexclf.errors import InputError, UncertifiedError, listed
from convexclf.results import Record, cell, plain, table
from convexclf.solutions.solution import Solution

RESULTS = {OPTIMAL: "ok", NOT_OPTIMAL: "FAIL", UNDECIDED: "undecided", ALARM: "ALARM"}
FIGURES = ("your_objective", "suboptimality", "distance", "angle", "changed_predictions")
COLUMNS = ("file", "ok", "result", *FIGURES, "optimum", "reading", "first_bad", "diagnosis")


@dataclass(frozen=True, repr=False)
class Grade(Record):
    file: str
    verdict: "cc.Verdict | None" = None
    """On the file's weights, or on a run's last iterate."""
    diagnosis: "cc.Diagnosis | None" = None
    slip: str | None = None
    error: str | None = None
    reading: str | None = None
    """A run's, as `verify_run` gives it."""
    steps: "cc.StepCheck | None" = None

    @property
    def outcome(self) -> str | None:
        """A run whose updates were replayed must also pass that. None if the file could not be read."""
        if self.verdict is None:
            return None
        if self.steps is None or self.steps.ok or not self.verdict.ok:
            return self.verdict.outcome
        return NOT_OPTIMAL if self.steps.outcome == WRONG else UNDECIDED

    @property
    def ok(self) -> bool:
        return self.outcome == OPTIMAL

    @property
    def result(self) -> str:
        return "unreadable" if self.outcome is None else RESULTS[self.outcome]

    @property
    def reasons(self) -> str:
        if (verdict := self.verdict) is None:
            return self.error or ""
        reasons = [f"breaks {listed(verdict.broken_constraints)}"] if verdict.broken_constraints else []
        if verdict.violated is not None and len(verdict.violated):
            reasons.append(f"{len(verdict.violated):,} margin constraints violated")
        layout = None if self.reading else about_layout(verdict.layout)
        diagnosis = None if self.diagnosis is None else self.diagnosis.summary()
        reasons += filter(None, [verdict.explanation, layout, diagnosis, self.slip])
        return "; ".join(reasons)

    def cells(self) -> list[str]:
        """A cell for each of `FIGURES`."""
        if (verdict := self.verdict) is None:
            return [""] * len(FIGURES)
        errors = [f"{verdict.suboptimality:.1e}", f"{verdict.distance:.1e}", cell(verdict.angle, ".3g", "°")]
        return [f"{verdict.your_objective:.8g}", *errors, str(verdict.changed_predictions)]

    def to_dict(self) -> dict[str, Any]:
        own = {key: value for key, value in super().to_dict().items() if key != "verdict"}
        return ({} if self.verdict is None else self.verdict.to_dict()) | own | {"ok": self.ok}


@dataclass(frozen=True, repr=False)
class Grades(Record):
    solution: Solution
    results: tuple[Grade, ...]

    _omitted = ("solution",)

    @property
    def exit_code(self) -> int:
        if any(grade.error for grade in self.results):
            return InputError.exit_code
        if any(grade.outcome in (UNDECIDED, ALARM) for grade in self.results):
            return UncertifiedError.exit_code
        return int(not all(grade.ok for grade in self.results))

    def summary(self) -> str:
        problem = self.solution.problem
        shown = slice(problem.convention is None, None)
        titles = ["your objective", "suboptimality", "distance", "angle", "predictions changed"][shown]
        lines = [["file", "result", *titles, "diagnosis"]]
        lines += [[grade.file, grade.result, *grade.cells()[shown], grade.reasons] for grade in self.results]
        above = [problem.summary(), f"certified optimum {self.solution.objective:.12g}"]
        above += problem.in_your_units(self.solution.objective)
        return "\n".join([*above, "", table(lines, left=(0, 1, len(titles) + 2))])

    def records(self) -> list[list[Any]]:
        """A header, then a row for each file."""
        records: list[list[Any]] = [list(COLUMNS)]
        for grade in self.results:
            figures = plain([getattr(grade.verdict, name, None) for name in FIGURES])
            of_run = [grade.reading, None if grade.steps is None else grade.steps.first_bad]
            optimum = self.solution.problem.scale * self.solution.objective
            records.append([grade.file, grade.ok, grade.result, *figures, optimum, *of_run, grade.reasons])
        return records
