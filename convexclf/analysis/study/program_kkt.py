"""The optimality conditions of any solved cvxpy program, from its solver's own numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

from convexclf.analysis.verify.program.copied import named
from convexclf.errors import InputError
from convexclf.markup import Cells
from convexclf.results import MOST_SHOWN, Record, as_text, cell
from convexclf.rows import Array, matrices

CONDITIONS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
NOT_CERTIFIED = "NOT certified: these are the solver's own numbers. Use verify(problem, program) for a verdict."
KINKED = (cp.abs, cp.max, cp.maximum, cp.min, cp.minimum, cp.norm1, cp.norm_inf, cp.sum_largest)
TIGHT = 1e-7  # Of a constraint's sides.


@dataclass(frozen=True, eq=False, repr=False)
class ProgramKKT(Record):
    """The largest residual of each condition in a cvxpy program, as `kkt_report` returns it. It is not certified.

    Attributes:
        status: The solver's.
        stationarity: Of the Lagrangian. It is NaN if the program has a kink or a cone, where one slope shows nothing.
        primal_feasibility, dual_feasibility, complementary_slackness: Over all the constraints.
        constraints: Each of the program's, as text. The next three fields follow their order.
        multipliers: Each constraint's `dual_value`.
        active: For each constraint, which of its entries hold with equality.
        violations: For each constraint, the most by which it is broken.
    """

    status: str
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementary_slackness: float
    constraints: tuple[str, ...]
    multipliers: tuple[Array, ...]
    active: tuple[Array, ...]
    violations: Array
    certified = False
    _derived = ("certified",)

    def summary(self) -> str:
        return as_text(self._blocks())

    def _blocks(self) -> list[str | Cells]:
        residuals = [[name.replace("_", " "), cell(getattr(self, name), ".1e")] for name in CONDITIONS]
        lines = [
            [
                text,
                f"{np.count_nonzero(active):,} of {active.size:,}",
                f"{np.abs(values).max():.6g}",
                f"{violation:.1e}",
            ]
            for text, active, values, violation in zip(
                self.constraints[:MOST_SHOWN], self.active, self.multipliers, self.violations, strict=False
            )
        ]
        of_constraints = Cells(
            [["constraint", "active", "largest multiplier", "violation"], *lines], total=len(self.active)
        )
        heading = f"{NOT_CERTIFIED}\nstatus: {self.status}"
        if np.isnan(self.stationarity):
            heading += "\nStationarity is left out, since the program has a kink or a cone."
        return [heading, Cells([["condition", "residual"], *residuals]), *[of_constraints] * bool(lines)]


def program_kkt(program: cp.Problem) -> ProgramKKT:
    constraints = program.constraints
    if program.status not in cp.settings.SOLUTION_PRESENT or any(each.dual_value is None for each in constraints):
        state = f"is {program.status}, with no multipliers" if program.status else "has not been solved"
        raise InputError(f"the program {state}", advice="call program.solve() on a convex program first")
    multipliers = [_multipliers(each) for each in constraints]
    active = []
    wrong_sign = slackness = 0.0
    for constraint, values in zip(constraints, multipliers, strict=True):
        if (excess := _excess(constraint)) is None:
            active.append(np.array(np.abs(values).max() > TIGHT))
            continue
        slack = np.abs(excess.value)
        sides = max(float(np.abs(side.value).max()) for side in constraint.args)
        is_equality = isinstance(constraint, Equality | Zero)
        # A solver leaves a small multiplier on an idle constraint, and a small slack on an active one.
        is_pushed = values * (sides or 1.0) > slack * max(np.abs(values).max(), 1.0)
        active.append(np.asarray(is_equality | is_pushed | (slack <= TIGHT * sides)))
        wrong_sign = max(wrong_sign, 0.0 if is_equality else -float(values.min()))
        slackness = max(slackness, float(np.abs(values * slack).max()))
    violations = np.array([np.max(each.violation()) for each in constraints])
    return ProgramKKT(
        status=program.status,
        stationarity=_stationarity(program, multipliers),
        primal_feasibility=float(violations.max(initial=0)),
        dual_feasibility=wrong_sign,
        complementary_slackness=slackness,
        constraints=tuple(named(k, each) for k, each in enumerate(constraints)),
        multipliers=tuple(multipliers),
        active=tuple(active),
        violations=violations,
    )


def _multipliers(constraint: Any) -> Array:
    values = constraint.dual_value
    return np.concatenate([np.ravel(part) for part in values]) if isinstance(values, list) else np.array(values, float)


def _excess(constraint: Any) -> Any:
    """What its multipliers multiply in the Lagrangian. None for a cone."""
    if isinstance(constraint, NonNeg):
        return -constraint.expr
    return constraint.expr if isinstance(constraint, Inequality | Equality | Zero) else None


def _stationarity(program: cp.Problem, multipliers: list[Array]) -> float:
    excesses = [_excess(each) for each in program.constraints]
    if set(program.atoms()) & set(KINKED) or any(excess is None for excess in excesses):
        return np.nan
    lagrangian = program.objective.expr * (1 if isinstance(program.objective, cp.Minimize) else -1)
    lagrangian += sum(cp.sum(cp.multiply(values, excess)) for values, excess in zip(multipliers, excesses, strict=True))
    largest = 0.0
    for variable, slope in lagrangian.grad.items():
        others = [
            name for name, value in variable.attributes.items() if name != "nonneg" and value not in (None, False)
        ]
        if slope is None or others:
            return np.nan
        slope = np.ravel(slope if np.isscalar(slope) else matrices.dense(slope))
        if variable.attributes["nonneg"]:  # Its bound has multipliers of its own, which cvxpy does not give.
            slope = np.minimum(slope, np.ravel(variable.value, order="F"))
        largest = max(largest, float(np.abs(slope).max()))
    return largest
