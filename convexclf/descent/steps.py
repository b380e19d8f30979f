"""Step rules. A rule maps the update numbers t = 1, 2, ... to step sizes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from convexclf.data.numbers import positive
from convexclf.errors import InputError, check_choice
from convexclf.rows import Array

BACKTRACKING = "backtracking"
POWERS = {"constant": 0.0, "1/t": 1.0, "1/sqrt(t)": 0.5}

Rule: TypeAlias = Callable[[Array], Array]
Step: TypeAlias = float | str | Callable[[Any], Any] | None


@dataclass(frozen=True)
class Decay:
    """A step size that falls with the update number t, as initial / (1 + (t − 1)/delay)^power.

    Args:
        initial: The first step.
        power: 1 gives steps like 1/t, and 0.5 steps like 1/√t.
        delay: About how many updates pass before the step begins to fall.

    Raises:
        InputError: If `initial` or `delay` is not positive.

    Example:
        >>> import convexclf as cc
        >>> cc.Decay(0.1, 0.5)(4)
        0.05
    """

    initial: float
    power: float = 1.0
    delay: float = 1.0

    def __post_init__(self) -> None:
        positive("step", self.initial)
        positive("delay", self.delay)

    def __call__(self, t: Any) -> Any:
        return self.initial / (1 + (t - 1) / self.delay) ** self.power


def as_rule(step: Step, safe: Callable[[], float], delay: Callable[[], float]) -> Rule:
    """The rule that a number, a name or the user's function stands for. A named rule starts at a safe step."""
    if isinstance(step, Decay):
        return step
    if isinstance(step, str):
        check_choice("step rule", step, [*POWERS, BACKTRACKING])
        if step == BACKTRACKING:
            raise InputError(
                "backtracking needs a smooth loss and the method batch, nesterov or newton: leave step out"
            )
        return Decay(safe(), POWERS[step], delay())
    if callable(step):
        return lambda t: np.array([positive(f"step({k})", step(k)) for k in t.tolist()])
    return Decay(positive("step", step), 0.0)


def scaled(step: Step, factor: float) -> Step:
    """The rule with every step multiplied. A named rule finds its own steps."""
    if step is None or isinstance(step, str) or factor == 1:
        return step
    if isinstance(step, Decay):
        return replace(step, initial=factor * step.initial)
    if callable(step):
        return lambda t: factor * positive(f"step({t})", step(t))
    return factor * positive("step", step)


def anneal(t: Array | int, total: int) -> Any:
    """A factor that falls from 1 to nearly 0 over the run: long steps cover the distance, and short ones settle."""
    return (1 - t / (total + 1)) ** 2
