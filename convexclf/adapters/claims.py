"""What every reader of a fitted model gives back."""

from typing import Any, NamedTuple

from convexclf.errors import InputError
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem


class Claim(NamedTuple):
    """Weights, and the problem of which their library says that they are the optimum."""

    problem: Problem | KernelSVM
    w: Any
    """For a kernel SVM, each row's αy."""
    b: Any


def refusal(model: Any, what: str) -> InputError:
    return InputError(f"cannot verify a {type(model).__name__} with {what}: no problem here states that objective")
