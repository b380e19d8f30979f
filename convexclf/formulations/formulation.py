"""A stated program and the way back from its solution."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.errors import InputError
from convexclf.formulations import pickling
from convexclf.formulations.latex import Words, as_latex
from convexclf.formulations.parts import Parts
from convexclf.results import Record
from convexclf.rows import Array

MOST_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Formulation(Record):
    """A cvxpy program that stands for a problem, as `formulate` returns it. Solve `program`, and then call `recover`.

    Attributes:
        program: The `cvxpy.Problem`.
        variables: Its variables by name.
        constraints: Its constraints by name. Once it is solved, the `dual_value` of each holds its multipliers.
        mathematics: The objective and then each constraint, as text.
        parts: The `Parts` that it is built from.
        name: The formulation's name.
        parameter: Its own constant, if it has one in place of C.
    """

    parts: Any
    program: Any
    variables: Mapping[str, Any]
    constraints: Mapping[str, Any]
    mathematics: tuple[str, ...]
    weights: Callable[[], tuple[Array, Any]]
    alpha: Callable[[], Array] | None
    """The SVM's multipliers for `parts.rows`, where the program has them."""
    C_interval: Callable[[], tuple[float, float]] | None
    fault: Callable[[], InputError | None] | None
    """Why the solved program stands for no classifier, if it does not."""
    prices: Callable[[], Array | None]
    """The multipliers of the problem's constraints."""
    name: str = "custom"
    parameter: float | None = None

    @classmethod
    def of(
        cls,
        parts: Parts,
        objective: Any,
        constraints: Mapping[str, Any] | Sequence[Any] = (),
        *,
        mathematics: tuple[str, ...] = (),
        weights: Callable[[], tuple[Array, Any]] | None = None,
        alpha: Callable[[], Array] | None = None,
        C_interval: Callable[[], tuple[float, float]] | None = None,
        fault: Callable[[], InputError | None] | None = None,
        prices: Callable[[], Array | None] | None = None,
        level: Any = None,
    ) -> Formulation:
        """State a program, with its constraints in a list or by name.

        `weights` defaults to the values of parts.w and b.
        The user's constraints and hard rows are added, unless the program is a dual that has their `prices` instead.
        If the program puts the margin at a `level` that is a variable, they hold for w and b over that.
        """
        if not isinstance(constraints, Mapping):
            constraints = {f"constraint {k}": each for k, each in enumerate(constraints or ())}
        of_user = {} if prices else parts.constraints if level is None else parts.constraints_at(level)
        named = {**constraints, **of_user}
        program = cp.Problem(objective, list(named.values()))
        variables = {variable.name(): variable for variable in program.variables()}
        mathematics = mathematics or (str(objective.args[0]), *map(str, constraints.values()))
        if of_user:
            lines = ["mᵢ ≥ 1 if i is a hard row"] * (parts.problem.hard_rows is not None)
            lines += shown(parts.problem.constraint_texts)
            mathematics += (
                *[Words("and, once w and b are divided by the margin's level:")] * (level is not None),
                *lines,
            )
        prices = prices or (parts.prices if level is None else lambda: None)
        back = (weights or parts.values, alpha, C_interval, fault, prices)
        return cls(parts, program, variables, named, mathematics, *back)

    def __getstate__(self) -> bytes:
        return pickling.pack(vars(self))

    def __setstate__(self, packed: bytes) -> None:
        vars(self).update(pickling.unpack(packed))

    def recover(self) -> tuple[Array, Any]:
        """The classifier (w, b) that the solved program stands for."""
        self._check_solved()
        normalised: tuple[Array, Any] = self.parts.problem.normalise(*self.weights())
        return normalised

    def equivalent_C(self) -> tuple[float, float]:
        """The least and greatest C at which the soft margin has the solved program's direction of w."""
        self._check_solved()
        C = self.parts.problem.C
        if self.C_interval is None and C is None:
            raise InputError(f"the {self.parts.problem.name} has no C")
        return self.C_interval() if self.C_interval else (C or 0.0, C or 0.0)

    def _check_solved(self) -> None:
        if any(variable.value is None for variable in self.variables.values()):
            status = self.program.status
            raise InputError(f"the program is {status}" if status else "call program.solve() before reading the answer")
        with np.errstate(all="ignore"):
            if self.fault and (error := self.fault()):
                raise error

    def _lines(self) -> list[tuple[str, str]]:
        problem = self.parts.problem
        sense = "maximise" if isinstance(self.program.objective, cp.Maximize) else "minimise"
        objective, *constraints = self.mathematics
        lines = [(sense, objective), *(("" if k else "subject to", line) for k, line in enumerate(constraints))]
        if any("mᵢ" in line or "zᵢ" in line for line in self.mathematics):
            lines.append(("where", problem.notation))
        return lines

    def summary(self) -> str:
        return "\n".join(f"{lead:<11}{line}" for lead, line in self._lines())

    @property
    def latex(self) -> str:
        """The program's mathematics as LaTeX source."""
        body = (rf"\text{{{lead}}}\quad & {as_latex(line)}" for lead, line in self._lines())
        return r"\begin{aligned}" + r" \\ ".join(body) + r"\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"

    def to_dict(self) -> dict[str, Any]:
        names = {"variables": list(self.variables), "constraints": list(self.constraints)}
        return {"name": self.name, "parameter": self.parameter, "text": self.summary(), "latex": self.latex, **names}


def shown(texts: list[str]) -> list[str]:
    """The user's constraints as lines of a program."""
    more = [f"and {len(texts) - MOST_LINES:,} more"] * (len(texts) > MOST_LINES)
    return list(map(Words, texts[:MOST_LINES] + more))
