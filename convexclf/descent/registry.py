"""Every descent method by name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from convexclf.descent import full, stochastic
from convexclf.descent.task import Method, box_of
from convexclf.errors import InputError, check_choice
from convexclf.problems.problem import Problem


class Need(NamedTuple):
    words: str
    is_met: Callable[[Problem], bool]


def _has_safe_step(problem: Problem) -> bool:
    return problem.loss_function.smoothness != math.inf


def _is_smooth(problem: Problem) -> bool:
    return problem.has_smooth_loss


SAFE_STEP = Need("a loss of bounded curvature", _has_safe_step)
SMOOTH = Need("a smooth loss", _is_smooth)
LIPSCHITZ_GRADIENT = Need("a smooth loss of bounded curvature", lambda p: _is_smooth(p) and _has_safe_step(p))
PENALTY = Need(
    "a C, a ridge on every weight and a loss with a bounded slope",
    lambda p: p.penalty_function.strong_convexity > 0 and p.loss_function.max_slope < math.inf,
)


@dataclass(frozen=True)
class Entry:
    run: Method
    rows_per_step: Callable[[int, int], int]
    """From n and the batch size."""
    needs: Need = SAFE_STEP
    is_proximal: bool = False
    """Whether it takes a penalty with kinks, and bounds and balls on w."""
    is_scale_free: bool = False
    """Whether its moves stay the same when the objective is multiplied by a constant."""

    def covers(self, problem: Problem) -> bool:
        """Whether it takes the problem's penalty and constraints."""
        if not self.is_proximal or problem.hard_rows is not None:
            return not (problem.penalty_function.has_kinks or problem.constraints or problem.hard_rows is not None)
        return problem.constraints is None or (box_of(problem) is not None and not problem.is_hard)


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
    "adam": Entry(stochastic.adam, min, is_scale_free=True),
    "pegasos": Entry(stochastic.pegasos, _one, PENALTY),
    "svrg": Entry(stochastic.svrg, _one, LIPSCHITZ_GRADIENT),
    "newton": Entry(full.newton, _all, SMOOTH, is_scale_free=True),
    "proximal": Entry(full.proximal, _all, is_proximal=True),
    "fista": Entry(full.fista, _all, LIPSCHITZ_GRADIENT, is_proximal=True),
}
USUAL = ("batch", "sgd", "minibatch")


def methods_for(problem: Problem) -> list[str]:
    """The methods that apply to the problem."""
    return [name for name, entry in METHODS.items() if entry.covers(problem) and entry.needs.is_met(problem)]


def usual_methods(problem: Problem) -> list[str]:
    """Those to compare unless others are named."""
    usable = methods_for(problem)
    usual = USUAL if problem.adversary is None else ("batch", "minibatch")  # Single rows would be slow.
    return [name for name in usual if name in usable] or usable or list(USUAL)


def method_for(problem: Problem, name: str) -> Entry:
    check_choice("method", name, METHODS)
    entry = METHODS[name]
    usable = methods_for(problem)
    if not usable:
        what = problem.variant
        if problem.hard_rows is not None:
            what = "hard rows"
        elif problem.constraints is not None:
            what = "constraints " + (
                "beside a hard margin"
                if problem.is_hard
                else "other than bounds on single weights and balls, since projecting on them is a program of its own"
            )
        raise InputError(
            f"descent does not cover {what}",
            advice="use solve for the optimum and verify for your own weights",
        )
    if name not in usable:
        fault = f"needs {entry.needs.words}" if entry.covers(problem) else f"does not cover {problem.variant}"
        raise InputError(f"{name} {fault}: for this problem choose from {', '.join(usable)}")
    return entry
