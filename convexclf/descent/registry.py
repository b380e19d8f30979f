"""Every descent method by name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from convexclf.descent import full, stochastic
from convexclf.descent.task import Method
from convexclf.errors import InputError, check_choice
from convexclf.problems.problem import Problem


class Need(NamedTuple):
    words: str
    is_met: Callable[[Problem], bool]


def _has_safe_step(problem: Problem) -> bool:
    return problem.loss_function.smoothness != math.inf


def _is_smooth(problem: Problem) -> bool:
    return problem.loss_function.smoothness is not None


SAFE_STEP = Need("a loss of bounded curvature", _has_safe_step)
SMOOTH = Need("a smooth loss", _is_smooth)
LIPSCHITZ_GRADIENT = Need("a smooth loss of bounded curvature", lambda p: _is_smooth(p) and _has_safe_step(p))
PENALTY = Need("a C and a loss with a bounded slope", lambda p: p.is_penalised and p.loss_function.max_slope < math.inf)


@dataclass(frozen=True)
class Entry:
    run: Method
    rows_per_step: Callable[[int, int], int]
    """From n and the batch size."""
    needs: Need = SAFE_STEP


def _all(n: int, batch_size: int) -> int:
    return n


def _one(n: int, batch_size: int) -> int:
    return 1


METHODS = {
    "batch": Entry(full.batch, _all),
    "sgd": Entry(stochastic.sgd, _one),
    "minibatch": Entry(stochastic.minibatch, min),
    "momentum": Entry(full.momentum, _all),
    "nesterov": Entry(full.nesterov, _all, LIPSCHITZ_GRADIENT),
    "adam": Entry(stochastic.adam, min),
    "pegasos": Entry(stochastic.pegasos, _one, PENALTY),
    "svrg": Entry(stochastic.svrg, _one, LIPSCHITZ_GRADIENT),
    "newton": Entry(full.newton, _all, SMOOTH),
}


def methods_for(problem: Problem) -> list[str]:
    """The methods that apply to the problem."""
    return [name for name, entry in METHODS.items() if problem.is_plain and entry.needs.is_met(problem)]


def method_for(problem: Problem, name: str) -> Entry:
    check_choice("method", name, METHODS)
    if not problem.is_plain:
        raise InputError(
            f"descent does not cover {problem.variant}",
            advice="use solve for the optimum and verify for your own weights",
        )
    if name not in (usable := methods_for(problem)):
        raise InputError(f"{name} needs {METHODS[name].needs.words}: for this problem choose from {', '.join(usable)}")
    return METHODS[name]
