"""First-order optimisers as forward steps. The built-in methods take them, and the checks of a loop replay them.

An optimiser is a chain of stages. The gradient goes in at one end, and the move that is subtracted from the weights
comes out at the other. Heavy ball is ``Momentum, Step``, and Adam with clipping is ``ClipNorm, Adaptive, Step``.
A stage changes nothing, and returns what it must remember. Its direction may have more axes in front than θ has.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from convexclf.rows import Array

Constant = float | tuple[float, ...]
"""One number, or one for each update where a scheduler changes it."""


class Now(NamedTuple):
    """What a stage may know of the update."""

    t: int
    """From 1."""
    theta: Array
    step: float
    penalty: Array | float = 0.0
    """The penalty's part of the gradient."""

    def value_of(self, constant: Constant) -> float:
        return constant[min(self.t, len(constant)) - 1] if isinstance(constant, tuple) else constant

    @property
    def is_w(self) -> Array:
        return np.append(np.ones(self.theta.shape[-1] - 1, bool), False)


class Stage(ABC):
    has_memory: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        """The new direction, and the new memory. That is None at the first update."""

    @property
    def words(self) -> str | None:
        return None


@dataclass(frozen=True)
class Step(Stage):
    on_b: float = 1.0
    """The step of b over that of w."""

    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        step = now.step if self.on_b == 1 else now.step * np.where(now.is_w, 1.0, self.on_b)
        return step * direction, None


@dataclass(frozen=True)
class Momentum(Stage):
    """v ← μv + g. Before `Step` it is PyTorch's form, and after it Keras's, which differs once the step changes."""

    decay: Constant
    is_nesterov: bool = False
    """The direction is then g + μv, which is Nesterov's method in terms of the point where it takes its gradient."""
    dampening: float = 0.0
    """The share that is left out of every gradient but the first."""
    lead: int = 0
    """Where μ changes, Nesterov's own method takes the next update's μ in that direction. PyTorch's lead is 0."""

    has_memory = True

    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        decay = now.value_of(self.decay)
        velocity = direction if memory is None else decay * memory + (1 - self.dampening) * direction
        if not self.is_nesterov:
            return velocity, velocity
        return direction + now._replace(t=now.t + self.lead).value_of(self.decay) * velocity, velocity

    @property
    def words(self) -> str:
        return "Nesterov momentum" if self.is_nesterov else "momentum"


@dataclass(frozen=True)
class Average(Stage):
    """v ← μv + (1 − μ)g, from zero."""

    decay: Constant

    has_memory = True

    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        decay = now.value_of(self.decay)
        mean = (1 - decay) * direction + (0.0 if memory is None else decay * memory)
        return mean, mean

    @property
    def words(self) -> str:
        return "averaged momentum"


@dataclass(frozen=True)
class Adaptive(Stage):
    """The gradient's running mean over the root of its running mean square, weight by weight.

    With both decays it is Adam, with no mean RMSprop, and with squares that never decay Adagrad.
    """

    mean_decay: Constant = 0.9
    square_decay: float = 0.999
    floor: float = 1e-8
    is_floor_under_root: bool = False
    is_debiased: bool = True
    first_square: float = 0.0
    keeps_largest: bool = False
    """AMSGrad divides by the largest mean square so far."""

    has_memory = True

    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        mean, square, largest = (None, self.first_square, 0.0) if memory is None else memory
        mean, _ = Average(self.mean_decay)(direction, mean, now)
        square = self.square_decay * square + ((1 - self.square_decay) or 1.0) * direction**2
        largest = np.maximum(largest, square) if self.keeps_largest else square
        top = mean
        bottom = largest
        if self.is_debiased:
            top = top / (1 - now.value_of(self.mean_decay) ** now.t)
            bottom = bottom / (1 - self.square_decay**now.t)
        root = np.sqrt(bottom + self.floor) if self.is_floor_under_root else np.sqrt(bottom) + self.floor
        return top / root, (mean, square, largest)

    @property
    def words(self) -> str:
        return "Adam" if self.mean_decay else "Adagrad" if self.square_decay == 1 else "RMSprop"


@dataclass(frozen=True)
class Clip(Stage):
    limit: float
    measure: str = "norm"
    """What is limited: the "norm" of the whole, that of "each" of w and b, or every "value"."""
    spares_penalty: bool = False
    """A PyTorch optimiser adds its weight decay after the clipping."""

    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        spared = now.penalty if self.spares_penalty else 0.0
        clipped = direction - spared
        return clipped * self.limit / np.maximum(self._sizes(clipped, now), self.limit) + spared, None

    def _sizes(self, direction: Array, now: Now) -> Array:
        def norm(part: Array) -> Array:
            return np.asarray(np.sqrt(np.sum(part**2, axis=tuple(range(-now.theta.ndim, 0)), keepdims=True)))

        if self.measure == "each":
            return np.where(now.is_w, norm(direction[..., :-1]), norm(direction[..., -1:]))
        return norm(direction) if self.measure == "norm" else np.abs(direction)

    @property
    def words(self) -> str:
        return "clipping"


@dataclass(frozen=True)
class DecoupledDecay(Stage):
    """AdamW's λθ, which is added after the scaling. With it the iterates minimise no penalised loss."""

    strength: float
    on_b: bool = True

    def __call__(self, direction: Array, memory: Any, now: Now) -> tuple[Array, Any]:
        return direction + self.strength * now.theta * (now.is_w | self.on_b), None

    @property
    def words(self) -> str:
        return "decoupled weight decay"


@dataclass(frozen=True)
class Optimiser:
    stages: tuple[Stage, ...] = (Step(),)

    def advance(self, gradient: Array, memories: tuple[Any, ...] | None, now: Now) -> tuple[Array, tuple[Any, ...]]:
        """The move to subtract from θ, and the memories for the next update. They are None at the first."""
        direction = gradient
        kept = []
        for stage, memory in zip(self.stages, memories or (None,) * len(self.stages), strict=True):
            direction, memory = stage(direction, memory, now)
            kept.append(memory)
        return direction, tuple(kept)

    def stage(self, kind: type[Stage]) -> Any:
        """Its stage of that kind, or None."""
        return next((stage for stage in self.stages if isinstance(stage, kind)), None)

    @property
    def has_memory(self) -> bool:
        return any(stage.has_memory for stage in self.stages)

    @property
    def words(self) -> str:
        return " and ".join(filter(None, (stage.words for stage in self.stages))) or "plain steps"


def heavy_ball(decay: float, *, is_nesterov: bool = False) -> Optimiser:
    return Optimiser((Momentum(decay, is_nesterov), Step())) if decay else Optimiser()


MOMENTUM = 0.9
ADAM = Optimiser((Adaptive(), Step()))
