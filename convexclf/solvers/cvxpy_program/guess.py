"""A guess from the whole cvxpy program."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.formulations import registry
from convexclf.formulations.parts import Parts
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import matrices
from convexclf.solvers import backends


@dataclass(frozen=True)
class Guess:
    candidate: Candidate
    status: str
    value: float
    """Of the program's own objective."""
    is_recovered: bool
    """Whether w and b were worked out from other variables."""


def solve_program(
    problem: Problem,
    name: str,
    parameter: float | None,
    solver: str,
    budget: Budget,
    *,
    scaled: bool,
    tight: bool,
    centred: bool = True,
) -> Guess:
    """Solve the formulation, at the solver's default tolerances or at tight ones."""
    design = problem.design
    centre = design.centre * (centred and not (problem.constraints and problem.constraints.names_b))
    stated = problem
    if centre.any():
        stated = problem.replace(data=problem.data.with_features(matrices.shift(problem.X, centre)))
    # A column so small that the penalty alone holds its weight is scaled by that penalty.
    scale = np.maximum(design.scale, 0.0 if problem.C is None else (problem.cost.max() * design.n) ** -0.5)
    parts = Parts(stated, scale if scaled else None)
    formulation = registry.state(parts, name, parameter)
    program = formulation.program
    factor = registry.objective_factor(problem, name, scale) if scaled and parameter is None else 1.0
    if factor != 1:
        program = cp.Problem(program.objective * factor, program.constraints)
    backends.run(program, solver, budget, tight=tight)
    for constraint in program.constraints:
        for dual in constraint.dual_variables:
            dual.value = None if dual.value is None else dual.value / factor
    with np.errstate(all="ignore"):
        w, b = formulation.weights()
        guess = Candidate(w, b - w @ centre, prices=formulation.prices())
        if formulation.alpha is not None:
            alpha = np.zeros((design.n, *problem.shape[:-1]))
            alpha[parts.rows] = np.nan_to_num(formulation.alpha())
            guess = replace(guess, alpha=alpha)
    if not np.isfinite(problem.join(guess.w, guess.b)).all():
        raise Stuck(f"{solver} gave no finite answer")
    return Guess(guess, program.status, program.value / factor, formulation.weights != parts.values)
