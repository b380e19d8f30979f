"""`formulate` and `compare_formulations`: every statement of a problem, solved as it stands."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexclf.analysis.verify.weights import distance, optimum_of
from convexclf.budget import Budget
from convexclf.errors import ConvexClfError, Stuck
from convexclf.formulations import registry
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.markup import Cells
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.losses import MULTICLASS_LOSSES
from convexclf.problems.problem import Problem
from convexclf.results import Record, as_text, cell
from convexclf.solutions.solution import Solution
from convexclf.solvers import backends
from convexclf.solvers.solve import solve


def formulate(problem: Problem | KernelSVM, name: str | None = None, *, parameter: float | None = None) -> Formulation:
    """State a problem as a cvxpy program in your own units, without solving it.

    Args:
        problem: Any linear problem, or a `KernelSVM`.
        name: ``"primal"``, ``"hinge"``, ``"dual"``, ``"unsquared-norm"``, ``"nu"``, ``"hulls"``, ``"geometric"``, or
            one that you registered. The default is the primal, and for a kernel the dual.
        parameter: The constant that ``"nu"``, ``"unsquared-norm"`` and ``"hulls"`` take in place of C. By default the
            problem is solved to find the value that matches its C.

    Returns:
        A `Formulation`, whose `program` is the `cvxpy.Problem`.

    Raises:
        InputError: If the formulation does not apply to the problem, or the program would be too large.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> primal = cc.formulate(problem)
        >>> print(round(primal.program.solve(solver="CLARABEL"), 6))
        0.5
    """
    if isinstance(problem, KernelSVM):
        if registry.takes_nu(problem, name or "dual") and parameter is None:
            parameter = registry.matching_nu(solve(problem))
        return registry.state_kernel(problem, name or "dual", parameter)
    name = "primal" if name is None else name
    parts = Parts(problem)
    if parameter is None and registry.parameter_of(problem, name):
        parameter = registry.matching_parameter(solve(problem), name)
    return registry.state(parts, name, parameter)


@dataclass(frozen=True, eq=False, repr=False)
class FormulationRow(Record):
    """Fields are None where the program was not stated or not solved; `status` says why."""

    status: str
    distance: float | None = None
    """Of the solver's own, unpolished w from the certified optimum, relative."""
    variables: int | None = None
    constraints: int | None = None
    cone: str | None = None
    iterations: int | None = None
    seconds: float | None = None
    parameter: float | None = None
    parameter_map: str = ""
    C_interval: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class FormulationTable(Record, Mapping[str, FormulationRow]):
    """A mapping from each formulation's name to its row."""

    solver: str
    formulations: Mapping[str, FormulationRow]
    lookalikes: Mapping[str, FormulationRow]
    """Other problems that are mistaken for this one, at the same C."""

    def __getitem__(self, name: str) -> FormulationRow:
        return self.formulations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.formulations)

    def __len__(self) -> int:
        return len(self.formulations)

    def summary(self) -> str:
        return "\n\n".join(as_text([block]) for block in self._blocks())

    def _blocks(self) -> list[str | Cells]:
        return [self.equivalent_cells(), *self.lookalike_cells()]

    def equivalent_cells(self) -> Cells:
        titles = ["variables", "constraints", "cone", "iterations", "seconds", "distance", "status", "parameter map"]
        lines = [[f"formulation ({self.solver})", *titles]]
        for name, row in self.items():
            sizes = [cell(row.variables, ","), cell(row.constraints, ","), row.cone or "-"]
            outcome = [cell(row.iterations, ","), cell(row.seconds, ".3f"), cell(row.distance, ".1e"), row.status]
            lines.append([name, *sizes, *outcome, row.parameter_map])
        return Cells(lines, left=(0, 7, 8))

    def lookalike_cells(self) -> list[Cells]:
        """One table, or none."""
        lines = [[name, cell(row.distance, ".1e"), row.status] for name, row in self.lookalikes.items()]
        return [Cells([["look-alike (another problem)", "distance", "status"], *lines], left=(0, 2))] if lines else []


def compare_formulations(
    problem: Problem, *, solver: str = backends.DEFAULT, solution: Solution | None = None
) -> FormulationTable:
    """Solve every formulation that applies, and measure how far the solver's own answer is from the optimum.

    Each program is solved as it is stated, at the solver's tight tolerances, and its answer is not refined.

    Args:
        problem: Any linear problem.
        solver: ``"CLARABEL"``, ``"OSQP"``, ``"HIGHS"`` or ``"SCS"``.
        solution: The optimum, if you have it already. Otherwise the problem is solved.

    Returns:
        A mapping from each formulation's name to its `status`, `distance`, size and time. A solver's failure is such a
        row too. The mapping's `lookalikes` are other problems that are often mistaken for this one.

    Raises:
        InputError: If the solver is unknown.
        NotSeparableError, SeparationError: If the problem has no optimum.
        UncertifiedError: If its optimum cannot be certified.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> cc.compare_formulations(problem)["dual"].distance < 1e-6
        True
    """
    # Stating the parts refuses a program that is too large.
    solver = backends.solver_name(solver)
    Parts(problem)
    optimum = optimum_of(problem, solution)
    names = [name for name, entry in registry.FORMULATIONS.items() if entry.applies(problem)]
    return FormulationTable(solver, {name: _row(optimum, name, solver) for name in names}, _lookalikes(optimum))


def _row(optimum: Solution, name: str, solver: str) -> FormulationRow:
    problem = optimum.problem
    try:
        formulation = registry.state(Parts(problem), name, registry.matching_parameter(optimum, name))
    except ConvexClfError as error:
        return FormulationRow(f"does not apply: {error.fault}")
    program = formulation.program
    own = registry.parameter_of(problem, name)
    start = time.perf_counter()
    is_same_C = problem.C is not None and not registry.entry_for(problem, name).is_custom
    row = FormulationRow(
        status="",
        variables=int(program.size_metrics.num_scalar_variables),
        constraints=sum(int(constraint.size) for constraint in program.constraints),
        cone=_cone(program),
        parameter=formulation.parameter,
        parameter_map=f"{own.formula} = {formulation.parameter:.6g}" if own else "same C" if is_same_C else "",
    )
    try:
        iterations = backends.run(program, solver, Budget.of(problem), tight=True)
        row = replace(row, status=program.status, seconds=time.perf_counter() - start, iterations=iterations)
        row = replace(row, distance=distance(optimum, formulation.recover()[0]))
    except Stuck as stuck:
        return replace(row, status=str(stuck))
    except ConvexClfError as error:
        return replace(row, status=error.fault)
    if own is None:
        return row
    low, high = formulation.equivalent_C()
    wide = f", for any C in [{low:.3g}, {high:.3g}]" if high > 1.01 * low else ""
    return replace(row, C_interval=(low, high), parameter_map=row.parameter_map + wide)


def _cone(program: Any) -> str:
    if program.is_qp():
        return "LP" if program.objective.expr.is_pwl() else "QP"
    return "exponential" if {cp.logistic, cp.log_sum_exp, cp.entr, cp.exp, cp.log} & set(program.atoms()) else "SOCP"


def _lookalikes(optimum: Solution) -> dict[str, FormulationRow]:
    problem = optimum.problem
    rows = {}
    is_svm = problem.is_plain_svm
    same_C = {} if problem.C is None else {"C": problem.C}
    changes = {}
    if problem.has_free_intercept and problem.is_penalised:
        changes["penalised intercept"] = {"intercept": "penalized"}
    if is_svm and not problem.is_hard:
        changes["squared hinge"] = {"loss": "squared_hinge"}
    if problem.C is not None and problem.penalty_function.is_squared_norm:
        changes["L1 penalty"] = {"penalty": "l1"}
    if problem.loss in MULTICLASS_LOSSES and not problem.is_hard:
        changes |= {other: {"loss": other} for other in MULTICLASS_LOSSES if other != problem.loss}
    if is_svm and problem.C is not None:
        unsquared = formulate(problem, "unsquared-norm", parameter=problem.C)
        status = _status(unsquared.program, problem)
        solved = unsquared.parts.w.value is not None
        rows["unsquared norm at C′ = C"] = FormulationRow(
            status, distance(optimum, unsquared.parts.w.value) if solved else None
        )
    for name, change in changes.items():
        try:
            rows[name] = FormulationRow("certified", distance(optimum, solve(problem.replace(**change, **same_C)).w))
        except ConvexClfError as error:
            rows[name] = FormulationRow(error.fault)
    if is_svm:
        parts = Parts(problem)
        gamma = cp.Variable()
        status = _status(cp.Problem(cp.Maximize(gamma), [parts.margins >= gamma]), problem)
        if status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) and np.isclose(gamma.value, 0, atol=1e-5):
            status = "the solver stops at γ = 0, as it does if the classes overlap; on separable data it is unbounded"
        rows["maximise γ, w not normalised"] = FormulationRow(status)
    return rows


def _status(program: Any, problem: Problem) -> str:
    try:
        backends.run(program, backends.DEFAULT, Budget.of(problem))
    except Stuck as stuck:
        return str(program.status or stuck)
    return str(program.status)
