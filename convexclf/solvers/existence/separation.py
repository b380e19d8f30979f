"""Whether a finite MLE exists, and if not, the error that gives the direction in which the likelihood rises forever."""

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.errors import SeparationError, Stuck, listed
from convexclf.problems.design import Design
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.existence.rays import Rays
from convexclf.solvers.existence.recession import Recession

SECOND_LOOK = 1e9  # The work for an exact search where floats see no separation, which they miss only by a hair.
SIGN_WORK = 1e10  # For the coefficients' signs, which take one projection apiece.


def check_separation(problem: Problem, design: Design, hint: Array | None, budget: Budget) -> None:
    """Raise `SeparationError` if no finite MLE exists. `hint` is a θ from a fit that may have been diverging."""
    system = Inequalities.of(problem)
    rays = Rays.of(system, design)
    if hint is not None and hint.ndim == 2:
        hint = (hint[:, 1:] - hint[:, :1]).T.ravel()
    try:
        guess, overlapping = rays.widest(hint, budget)
    except Stuck:
        guess = np.zeros(system.width)
        overlapping = system.used
    allowance = SECOND_LOOK if len(overlapping) == len(system.used) else None
    found = Recession.of(system, rays, guess, overlapping, budget.renewed(allowance))
    if (found.witness.separable < len(system.owners)).any():
        raise _error(problem, found, budget.renewed(SIGN_WORK))


def _error(problem: Problem, found: Recession, budget: Budget) -> SeparationError:
    owners = found.witness.system.owners
    separable, overlapping = (
        owners[rows[rows < len(owners)]] for rows in (found.witness.separable, found.witness.overlapping)
    )
    is_perfect = np.zeros(problem.rows.n, bool)
    is_perfect[separable] = True
    is_perfect[overlapping] = False
    perfect = np.flatnonzero(is_perfect)
    kind = "complete" if not len(overlapping) else "quasi" if found.is_widest else "undecided"
    signs, is_open, is_unsettled = (_by_coefficient(problem, values) for values in found.signs(budget))
    direction = _by_coefficient(problem, found.witness.direction.floats()) * np.append(
        found.witness.system.features.scales, 1.0
    )
    unexamined = int(np.count_nonzero(is_unsettled))

    names = problem.coefficient_names("the intercept")
    facts = [f"no finite MLE exists: {_finding(kind, perfect, int(np.count_nonzero(problem.sample_weight)))}"]
    if signs.any():
        runs = (f"{names[j]} → {'+' if signs.flat[j] > 0 else '−'}∞" for j in np.flatnonzero(signs))
        facts.append(f"Infinite: {listed(runs)}")
    if is_open.any():
        facts.append(f"Undetermined (either sign): {listed((names[j] for j in np.flatnonzero(is_open)), 5)}")
    if unexamined:
        facts.append(f"The signs of {unexamined:,} more coefficients were not examined")
    return SeparationError(
        ". ".join([*facts, "Add a penalty (C=1, -C 1), or drop the columns that give the answer away"]),
        kind=kind,
        direction=direction / np.abs(direction).max(),
        infinite=signs[..., :-1],
        infinite_intercept=int(signs[-1]) if problem.is_binary else signs[:, -1],
        undetermined=np.flatnonzero(np.atleast_2d(is_open)[:, :-1].any(axis=0)),
        rows=perfect,
        unexamined=unexamined,
    )


def _by_coefficient(problem: Problem, values: Array) -> Array:
    """θ's entries in the shape of w and b, with zeros for an absent intercept and for softmax's first class."""
    total = np.zeros(problem.shape, values.dtype)
    fitted = total[None] if problem.is_binary else total[1:]
    values = values.reshape(len(fitted), -1)
    fitted[:, : values.shape[1]] = values
    return total


def _finding(kind: str, perfect: Array, n: int) -> str:
    if kind == "complete":
        return "a direction predicts every row perfectly (complete separation)"
    finding = "some classes can be told apart perfectly"
    if len(perfect):
        finding = (
            f"a direction predicts {len(perfect):,} of {n:,} rows ({listed(perfect, 5)}, counting from 0) perfectly"
        )
    if kind == "quasi":
        return f"{finding} (quasi-complete separation)"
    return f"{finding} (whether the other rows can be separated too is undecided)"
