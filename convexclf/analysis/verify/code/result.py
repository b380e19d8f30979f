"""`CodeCheck`: the verdict on some training code, with its evidence."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from convexclf.analysis.verify.verdict import RIGHT
from convexclf.errors import listed
from convexclf.results import Judged, Record, short
from convexclf.rows import Array


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Record):
    """One update that goes wrong. Its arrays have a row for each class, of w and then b.

    Attributes:
        weights: Where the update began.
        rows: Its batch, or None for all the rows.
        move: What it added to the weights.
        gradient: The right gradient there, in the units of the problem's `Convention`.
        value: What the named line gave.
        right_value: The nearest multiple of the quantity that `value` resembles most, which is `quantity`.
    """

    weights: Array
    rows: Array | None
    move: Array
    gradient: Array
    value: Array | None = None
    right_value: Array | None = None
    quantity: str | None = None

    def summary(self) -> str:
        batch = "all the rows" if self.rows is None else f"row{'s' * (len(self.rows) > 1)} {listed(self.rows)}"
        lines = [
            f"At w and b = {short(self.weights, 6)}, on {batch},",
            f"  the gradient is {short(self.gradient, 6)}",
            f"  and the move is {short(self.move, 6)}.",
        ]
        if self.value is not None and self.right_value is not None:
            lines.append(f"  The line gives {short(self.value, 6)},")
            lines.append(f"  where {self.quantity} would give {short(self.right_value, 6)}.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class CodeCheck(Judged, Record):
    """The verdict on some training code, as `check_code` returns it. It is true only if the code is right.

    Attributes:
        outcome: "right" if every watched update follows the objective, and together they showed every part of it.
            "wrong" if there is a counterexample. Otherwise "undecided", which is neither a pass nor an accusation.
        cause: What is wrong, in the code's own variable names, or why the outcome is undecided.
        file: The file in which it goes wrong, if there is evidence for a line.
        line: That line, counting from 1.
        fix: An edit under which the check passes, as a unified diff.
        fixed_source: The whole file with that edit.
        counterexample: An update that goes wrong, with its weights and its batch.
        problem: What the code was checked against, whether it was given or found.
        optimiser: What the updates were replayed with, such as "clipping and Adam". With a fix, the fixed code's.
        updates: How many of the code's own updates that replayed.
        weights: The variables that hold w and b.
        remark: Whether the code prints another loss than it follows, or ends far from the optimum.
    """

    outcome: str
    cause: str | None = None
    file: str | None = None
    line: int | None = None
    fix: str | None = None
    fixed_source: str | None = None
    counterexample: Counterexample | None = None
    problem: Any = None
    optimiser: str | None = None
    updates: int = 0
    weights: tuple[str, ...] = ()
    remark: str | None = None

    _derived = ("ok",)

    @property
    def ok(self) -> bool:
        """Whether the code is right."""
        return self.outcome == RIGHT

    def __bool__(self) -> bool:
        return self.ok

    def gist(self) -> str:
        return super().gist() if self.ok else f"{self.outcome}: {in_brief(self)}"

    def summary(self) -> str:
        following = self.problem and f"all {self.updates:,} watched updates follow {self.problem.statement}"
        if self.ok:
            return "\n".join(filter(None, [f"{self.outcome}: {following}, by {self.optimiser}.", self.remark]))
        lines = [f"{self.outcome}: {place_of(self.file, self.line)}{self.cause}"]
        if self.fix is not None:
            lines += [*changed_lines(self.fix), f"With this change {following}."]
        elif self.counterexample is not None:
            lines.append(self.counterexample.summary())
        if self.fix is None and self.problem is not None:
            lines.append(f"The objective is {self.problem.statement}.")
        return "\n".join(filter(None, [*lines, self.remark]))


def in_brief(check: Any) -> str:
    """The place, the cause and the fixed line."""
    added = [line[1:].strip() for line in changed_lines(check.fix or "") if line.startswith("+")]
    return f"{place_of(check.file, check.line)}{check.cause}" + f" Fix: {'; '.join(added)}" * bool(added)


def place_of(file: str | None, line: int | None) -> str:
    return "" if file is None else f"{os.path.basename(file)}, line {line}. "


def changed_lines(diff: str) -> list[str]:
    return [line for line in diff.split("\n")[2:] if line.startswith(("-", "+"))]
