"""Every descent method by name."""

from collections.abc import Callable
from dataclasses import dataclass

from convexclf.descent import full, stochastic
from convexclf.descent.task import Method
from convexclf.errors import InputError, check_choice
from convexclf.problems.problem import Problem


@dataclass(frozen=True)
class Entry:
    run: Method
    rows_per_step: Callable[[int, int], int]
    """From n and the batch size."""
    needs: str | None = None


def _all(n: int, batch_size: int) -> int:
    return n


def _one(n: int, batch_size: int) -> int:
    return 1


SMOOTH = "a smooth loss (logistic, softmax or the squared hinge)"
PENALTY = "a C and a loss with a bounded slope"

METHODS = {
    "batch": Entry(full.batch, _all),
    "sgd": Entry(stochastic.sgd, _one),
    "minibatch": Entry(stochastic.minibatch, min),
    "momentum": Entry(full.momentum, _all),
    "nesterov": Entry(full.nesterov, _all, SMOOTH),
    "adam": Entry(stochastic.adam, min),
    "pegasos": Entry(stochastic.pegasos, _one, PENALTY),
    "svrg": Entry(stochastic.svrg, _one, SMOOTH),
    "newton": Entry(full.newton, _all, SMOOTH),
}


def methods_for(problem: Problem) -> list[str]:
    """The methods that apply to the problem."""
    loss = problem.row_loss
    has = {None: True, SMOOTH: bool(loss.smoothness), PENALTY: bool(problem.penalty) and loss.largest_pull == 1}
    return [name for name, entry in METHODS.items() if has[entry.needs] and problem.is_plain]


def method_for(problem: Problem, name: str) -> Entry:
    check_choice("method", name, METHODS)
    if not problem.is_plain:
        variant = "constraints" if problem.constraints else "the L1 penalty"
        raise InputError(f"descent does not cover {variant}: use solve for the optimum and verify for your own weights")
    if name not in (usable := methods_for(problem)):
        raise InputError(f"{name} needs {METHODS[name].needs}: for this problem choose from {', '.join(usable)}")
    return METHODS[name]
