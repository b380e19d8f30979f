"""Whether a finite MLE exists, and if not, the error that gives the direction in which the likelihood rises forever."""

import numpy as np

from convexclf.budget import Budget
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.free_part import FreePart
from convexclf.errors import SeparationError, Stuck, listed
from convexclf.problems.candidate import Candidate
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers.existence.limit import limiting_coefficients
from convexclf.solvers.existence.rays import Rays
from convexclf.solvers.existence.recession import Recession

SECOND_LOOK = 1e9  # The work for an exact search where floats see no separation, which they miss only by a hair.
SIGN_WORK = 1e10  # For the coefficients' signs, which take one projection apiece.


def check_separation(
    whole: Problem, free: FreePart, fit: Candidate | None, budget: Budget, *, is_last: bool = False
) -> None:
    """Raise `SeparationError` if the unpenalised coefficients have no finite optimum. `fit` may have been diverging.

    Unless this `is_last`, the search is a short one where floats see no separation.
    """
    system = Inequalities.of(free.problem)
    rays = Rays.of(system, free.problem.design)
    hint = None if fit is None else free.problem.design.from_user(fit.w[..., free.columns], fit.b)
    if hint is not None and not np.isfinite(hint).all():
        hint = None
    if hint is not None and free.problem.design.classes:
        hint = hint.reshape(free.problem.design.shape)
        hint = (hint[:, 1:] - hint[:, :1]).T.ravel()
    try:
        guess, overlapping = rays.widest(hint, budget)
    except Stuck:
        guess = np.zeros(system.width)
        overlapping = system.used
    allowance = SECOND_LOOK if len(overlapping) == len(system.used) and not is_last else None
    recession = Recession.of(system, rays, guess, overlapping, budget.renewed(allowance))
    if (recession.witness.separable < len(system.owners)).any():
        recession = recession if allowance is None else recession.widest(budget.renewed())
        raise _error(whole, free, recession, budget.renewed(SIGN_WORK))


def is_probably_separated(problem: Problem) -> bool:
    """Two classes on at most twice as many rows as features usually are (Cover)."""
    return problem.is_binary and problem.rows.n <= 2 * problem.rows.d


def _error(problem: Problem, free: FreePart, recession: Recession, budget: Budget) -> SeparationError:
    owners = recession.witness.system.owners
    separable, overlapping = (
        owners[rows[rows < len(owners)]] for rows in (recession.witness.separable, recession.witness.overlapping)
    )
    is_perfect = np.zeros(problem.rows.n, bool)
    is_perfect[separable] = True
    is_perfect[overlapping] = False
    perfect = np.flatnonzero(is_perfect)
    kind = "complete" if not len(overlapping) else "quasi" if recession.is_widest else "undecided"
    signs, is_open, is_unsettled = (_by_coefficient(problem, free, values) for values in recession.signs(budget))
    direction = _by_coefficient(problem, free, recession.witness.direction.floats())
    direction[..., free.columns] *= recession.witness.system.features.scales
    unexamined = int(np.count_nonzero(is_unsettled))

    names = problem.coefficient_names("the intercept")
    finding = _finding(kind, perfect, int(np.count_nonzero(problem.sample_weight)))
    facts = [f"no finite {'optimum' if problem.is_penalised else 'MLE'} exists: {finding}"]
    if signs.any():
        runs = (f"{names[j]} → {'+' if signs.flat[j] > 0 else '−'}∞" for j in np.flatnonzero(signs))
        facts.append(f"Infinite: {listed(runs)}")
    if is_open.any():
        facts.append(f"Undetermined (either sign): {listed((names[j] for j in np.flatnonzero(is_open)), 5)}")
    finite = _finite(problem, free, recession, names, budget)
    if finite:
        limits = (name if np.isnan(value) else f"{name} → {value:.6g}" for name, value in finite.items())
        facts.append(f"Finite: {listed(limits)}")
    if unexamined:
        facts.append(f"The signs of {unexamined:,} more coefficients were not examined")
    advice = "Give those features a positive penalty_factor" if problem.is_penalised else "Add a penalty (C=1, -C 1)"
    return SeparationError(
        ". ".join([*facts, f"{advice}, or drop the columns that give the answer away"]),
        kind=kind,
        direction=direction / np.abs(direction).max(),
        infinite=signs[..., :-1],
        infinite_intercept=int(signs[-1]) if problem.is_binary else signs[:, -1],
        undetermined=np.flatnonzero(np.atleast_2d(is_open)[:, :-1].any(axis=0)),
        rows=perfect,
        finite=finite,
        unexamined=unexamined,
    )


def _finite(
    problem: Problem, free: FreePart, recession: Recession, names: list[str], budget: Budget
) -> dict[str, float] | None:
    """A coefficient has a limit if every direction leaves it at zero, as the overlapping rows' span shows exactly."""
    if problem.is_penalised or problem.constraints is not None or not recession.is_widest:
        return None
    witness = recession.witness
    is_fixed = _by_coefficient(problem, free, np.isin(np.arange(witness.system.width), witness.space.fixed))
    if not is_fixed.any():
        return {}
    theta = limiting_coefficients(problem, free.identified.design, witness, budget.renewed())
    return {names[j]: float(theta.flat[j]) for j in np.flatnonzero(is_fixed)}


def _by_coefficient(problem: Problem, free: FreePart, values: Array) -> Array:
    """The system's θ in the shape of w and b, with zeros for what is penalised, absent or held at zero."""
    total = np.zeros(problem.shape, values.dtype)
    fitted = total[None] if problem.is_binary else total[1:]
    values = values.reshape(len(fitted), -1)
    fitted[:, np.append(free.columns, -1)[: values.shape[1]]] = values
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
