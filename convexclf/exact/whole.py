"""A guess from the whole cvxpy program."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from convexclf.data import rows
from convexclf.exact import solvers
from convexclf.exact.attempt import Candidate, Deadline, Stuck
from convexclf.exact.design import Design
from convexclf.formulations import registry
from convexclf.formulations.parts import Parts
from convexclf.problems.problem import Problem

SOLVER_SHARE = 0.5  # Of a route's time; the rest is the polish's.


def whole_program(
    problem: Problem,
    design: Design,
    name: str,
    parameter: float | None,
    solver: str,
    deadline: Deadline,
    *,
    scaled: bool,
) -> Candidate:
    """Solve the formulation: either scaled at the solver's defaults, or only centred at tight tolerances."""
    centred = problem
    if design.centre.any():
        centred = problem.replace(data=problem.data.with_features(rows.shift(problem.X, design.centre)))
    weight = 1.0 if problem.is_hard else float(problem.cost.max())
    # A column so small that the penalty alone holds its weight is scaled by that penalty.
    scale = np.maximum(design.scale, 0.0 if problem.is_hard or not problem.penalty else (weight * design.n) ** -0.5)
    parts = Parts(centred, scale if scaled else None)
    formulation = registry.state(parts, name, parameter)
    program, factor = formulation.program, 1.0
    if scaled and parameter is None and name != "hulls" and name != "geometric":
        factor = float(np.exp(2 * np.log(scale).mean())) if problem.is_hard and name == "primal" else 1 / weight
        program = cp.Problem(program.objective * factor, program.constraints)
    solvers.run(program, solver, SOLVER_SHARE * deadline.seconds_left, tight=not scaled)
    for constraint in program.constraints:
        for dual in constraint.dual_variables:
            dual.value = None if dual.value is None else dual.value / factor
    with np.errstate(all="ignore"):
        w, b = formulation.weights()
        guess = Candidate(w, b - w @ design.centre, prices=parts.prices())
        if formulation.alpha is not None:
            guess = replace(guess, alpha=np.bincount(parts.rows, np.nan_to_num(formulation.alpha()), design.n))
    if not np.isfinite(problem.join(guess.w, guess.b)).all():
        raise Stuck(f"{solver} gave no finite answer")
    return guess
