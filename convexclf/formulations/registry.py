"""Every formulation by name, with the problems that it applies to and its parameter's map from C."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexclf.data.numbers import positive
from convexclf.errors import InputError, check_choice
from convexclf.formulations import dual, margin, primal
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.solution import Solution

Statement = Callable[[Parts, float | None], Formulation]


@dataclass(frozen=True)
class Parameter:
    """A formulation's own constant in place of C."""

    formula: str
    matching: Callable[[Problem, float, float], float]
    """Its value from the problem, ‖w*‖ and Σα*/C."""
    largest: Callable[[Problem], float] = lambda problem: np.inf
    smallest: Callable[[Problem], float] = lambda problem: 0.0


@dataclass(frozen=True)
class Entry:
    state: Statement
    applies: Callable[[Problem], bool]
    scope: str
    parameter: Parameter | None = None
    is_geometric: bool = False
    """Whether its objective is a distance, which is already of a size that suits a solver."""

    @property
    def is_custom(self) -> bool:
        return self.scope == CUSTOM


def _lighter_class(problem: Problem) -> float:
    return float(np.bincount(problem.data.codes, problem.sample_weight).min())


def _largest_nu(problem: Problem) -> float:
    return 2 * _lighter_class(problem) / float(problem.sample_weight.sum()) if problem.has_free_intercept else 1.0


PLAIN = "with the hinge loss, the L2 penalty and no constraints"
CUSTOM = "the problems that it was registered for"
C_PRIME = Parameter("C′ = C/(2‖w*‖)", lambda p, norm, mass: (p.C or 0) / (2 * norm))
NU = Parameter("ν = Σα/(CΣs)", lambda p, norm, mass: mass / float(p.sample_weight.sum()), largest=_largest_nu)
CAP = Parameter("μ = 2C/Σα", lambda p, norm, mass: 2 / mass, smallest=lambda p: 1 / _lighter_class(p))

FORMULATIONS: dict[str, Entry] = {
    "primal": Entry(primal.textbook, lambda p: True, "every problem"),
    "hinge": Entry(primal.regularised_loss, lambda p: p.loss_function.has_slack and not p.is_hard, "the soft margin"),
    "dual": Entry(
        dual.lagrange_dual,
        dual.has_dual,
        "losses whose dual is stated, under ½‖w‖² or no penalty, and with only linear constraints, on two classes",
    ),
    "unsquared-norm": Entry(margin.unsquared_norm, lambda p: p.is_plain_svm, f"SVMs {PLAIN}", C_PRIME),
    "nu": Entry(margin.nu, lambda p: p.is_plain_svm and not p.is_hard, f"the soft margin {PLAIN}", NU),
    "hulls": Entry(
        margin.hulls,
        lambda p: p.is_plain_svm and p.has_free_intercept,
        f"SVMs {PLAIN}, and a free b",
        CAP,
        is_geometric=True,
    ),
    "geometric": Entry(
        margin.geometric,
        lambda p: p.is_plain_svm and p.is_hard,
        "the hard margin with no constraints",
        is_geometric=True,
    ),
}


def register_formulation(name: str, state: Statement, *, applies: Callable[[Problem], bool] = lambda p: True) -> None:
    """Add a formulation of your own, which `formulate`, `solve` and `compare_formulations` then know by name.

    Args:
        name: Its name.
        state: A function of the problem's `Parts` and a parameter. It returns
            ``Formulation.of(parts, objective, constraints)``.
        applies: A function that says whether the formulation covers a problem.

    Raises:
        InputError: If the name is that of a built-in formulation.

    Example:
        >>> import convexclf as cc
        >>> import cvxpy as cp
        >>> def as_maximum(parts, parameter):
        ...     losses = parts.s @ cp.maximum(0, 1 - parts.margins)
        ...     return cc.Formulation.of(parts, cp.Minimize(parts.penalty + parts.problem.C * losses))
        >>> cc.register_formulation("maximum", as_maximum)
        >>> cc.solve(cc.SoftMarginSVM([[0], [2]], [0, 1]), "maximum").w
        array([1.])
    """
    if name in FORMULATIONS and not FORMULATIONS[name].is_custom:
        raise InputError(f"{name!r} is a built-in formulation: choose another name")
    FORMULATIONS[name] = Entry(state, applies, CUSTOM)


def entry_for(problem: Problem, name: str) -> Entry:
    check_choice("formulation", name, FORMULATIONS)
    if not (entry := FORMULATIONS[name]).applies(problem):
        usable = ", ".join(other for other, each in FORMULATIONS.items() if each.applies(problem))
        raise InputError(f"the {name!r} formulation applies to {entry.scope}: for this problem choose from {usable}")
    return entry


def parameter_of(problem: Problem, name: str) -> Parameter | None:
    """The constant that the formulation needs in place of this problem's C."""
    constant = entry_for(problem, name).parameter
    return None if problem.is_hard else constant


def objective_factor(problem: Problem, name: str, scale: Array) -> float:
    """What brings the objective to a size that suits a solver, where the variable is w·scale."""
    if entry_for(problem, name).is_geometric:
        return 1.0
    if problem.is_hard and name == "primal":  # The objective is the penalty alone.
        degree = 2 if problem.penalty_function.strong_convexity else 1
        return float(np.exp(degree * np.log(scale).mean()))
    return 1 / float(problem.finite_cost.max())


def matching_parameter(optimum: Solution, name: str) -> float | None:
    """The parameter at which the formulation has this optimum. None if it takes none."""
    problem = optimum.problem
    if (constant := parameter_of(problem, name)) is None:
        return None
    norm = np.sqrt(2 * problem.penalty_value(optimum.w, optimum.b))
    if norm == 0:
        fault = f"the optimum is w = 0, which the {name!r} formulation cannot state"
        raise InputError(fault, advice="use 'primal' or 'dual'")
    value = constant.matching(problem, float(norm), float(optimum.alpha.sum()) / (problem.C or 1.0))
    return min(max(value, constant.smallest(problem)), constant.largest(problem))  # Rounding must not leave the range.


def state(parts: Parts, name: str, parameter: float | None) -> Formulation:
    """The named formulation at an explicit parameter."""
    problem = parts.problem
    entry = entry_for(parts.problem, name)
    if constant := parameter_of(problem, name):
        low = constant.smallest(problem)
        high = constant.largest(problem)
        if not low <= (parameter := positive("parameter", parameter)) <= high:
            raise InputError(f"parameter is {parameter:g}: on these classes {name!r} takes {low:g} to {high:g}")
    elif parameter is not None and not entry.is_custom:
        raise InputError(f"the {name!r} formulation of the {problem.name} takes no parameter: leave it out")
    return replace(entry.state(parts, parameter), name=name, parameter=parameter)
