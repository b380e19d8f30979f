"""Every formulation by name, with the problems that it applies to and its parameter's map from C."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexclf.data.numbers import positive
from convexclf.errors import InputError, check_choice
from convexclf.formulations import dual, kernel, margin, primal
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.parts import Parts
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

Statement = Callable[[Parts, float | None], Formulation]


@dataclass(frozen=True)
class Parameter:
    """A formulation's own constant in place of C."""

    formula: str
    matching: Callable[[Problem, float, float], float]
    """Its value from the problem, ‖w*‖ and Σα*/C, in which a constraint's price counts times its bound."""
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


def _lighter_class(problem: Problem | KernelSVM) -> float:
    return float(np.bincount(problem.data.codes, problem.sample_weight).min())


def _largest_nu(problem: Problem | KernelSVM) -> float:
    if isinstance(problem, Problem) and (problem.constraints or problem.hard_rows is not None):
        return np.inf
    is_b_free = isinstance(problem, KernelSVM) or problem.has_free_intercept
    return 2 * _lighter_class(problem) / float(problem.sample_weight.sum()) if is_b_free else 1.0


def _is_hinge(problem: Problem) -> bool:
    return problem.is_binary and problem.loss_function.is_piecewise_linear and problem.loss_function.max_slope == 1


def _degree(problem: Problem) -> int | None:
    """The power of t by which the penalty grows when w and b are multiplied by t, if there is one."""
    penalty = problem.penalty_function
    return {(True, False): 2, (False, True): 1}.get((bool(penalty.ridge.any()), penalty.has_kinks))


PLAIN = "with the hinge loss, the L2 penalty and no constraints"
CUSTOM = "the problems that it was registered for"
C_PRIME = Parameter("C′ = C/(2‖w*‖)", lambda p, norm, mass: (p.C or 0) / (2 * norm))
NU = Parameter("ν = Σα/(CΣs)", lambda p, norm, mass: mass / float(p.sample_weight.sum()), largest=_largest_nu)
CAP = Parameter("μ = 2C/Σα", lambda p, norm, mass: 2 / mass, smallest=lambda p: 1 / _lighter_class(p))

FORMULATIONS: dict[str, Entry] = {
    "primal": Entry(primal.textbook, lambda p: True, "every problem"),
    "hinge": Entry(primal.regularised_loss, lambda p: p.loss_function.has_slack and not p.is_hard, "the soft margin"),
    "dual": Entry(dual.lagrange_dual, dual.has_dual, "the losses whose dual is stated"),
    "unsquared-norm": Entry(margin.unsquared_norm, lambda p: p.is_plain_svm, f"SVMs {PLAIN}", C_PRIME),
    "nu": Entry(
        margin.nu,
        lambda p: _is_hinge(p) and not p.is_hard and _degree(p) == 2,
        "the binary soft margin with the hinge loss and a quadratic penalty, under which C = 1/ρ",
        NU,
    ),
    "hulls": Entry(
        margin.hulls,
        lambda p: p.is_plain_svm and p.has_free_intercept,
        f"SVMs {PLAIN}, and a free b",
        CAP,
        is_geometric=True,
    ),
    "geometric": Entry(
        margin.geometric,
        lambda p: _is_hinge(p) and p.is_hard and _degree(p) is not None,
        "the hard margin on two classes, under a penalty that is a norm or its square",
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
    mass = float(optimum.alpha.sum())
    if problem.constraints is not None and optimum.multipliers is not None:
        mass += float(optimum.multipliers @ problem.constraints.targets)
    value = constant.matching(problem, float(norm), mass / (problem.C or 1.0))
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


def state_kernel(problem: KernelSVM, name: str, parameter: float | None) -> Formulation:
    """The dual, or for "nu" the dual of the ν-SVM."""
    if not takes_nu(problem, name):
        if parameter is not None:
            raise InputError("the 'dual' formulation of the kernel SVM takes no parameter: leave it out")
        return kernel.kernel_dual(problem)
    if not (nu := positive("parameter", parameter)) <= (largest := _largest_nu(problem)):
        raise InputError(f"parameter is {nu:g}: on these classes 'nu' takes 0 to {largest:g}")
    return kernel.kernel_nu(problem, nu)


def takes_nu(problem: KernelSVM, name: str) -> bool:
    """Refuses a formulation that a kernel does not have."""
    if name not in ("dual", "nu") or (name == "nu" and problem.is_hard):
        raise InputError(f"a kernel SVM has only the 'dual' formulation, and with a C also 'nu', and not {name!r}")
    return name == "nu"


def matching_nu(optimum: KernelSolution) -> float:
    problem = optimum.problem
    return min(float(optimum.alpha.sum() / problem.cost.sum()), _largest_nu(problem))
