"""An optimiser as a `Choice` of its parts, and the other choices that differ from one in a single aspect."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, product

import numpy as np

from convexclf.analysis.verify.code.judging.numbers import LARGEST_FLOOR, Numbers
from convexclf.analysis.verify.steps.forward import dots
from convexclf.analysis.verify.steps.replay import Replay, largest
from convexclf.analysis.verify.steps.rules import OWN_SUMS, Rule, Style, row_counts
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.descent.optimisers import Adaptive, Clip, Constant, DecoupledDecay, Momentum, Optimiser, Stage, Step
from convexclf.rows import Array

VISIBLE = 100  # Times the weights' rounding: a move that could not have been lost in it.
ACCELERATED = 310  # More updates than are replayed.
PLAIN = Style(Optimiser())


@dataclass(frozen=True)
class Choice:
    clip: Clip | None = None
    adaptive: Adaptive | None = None
    momentum: Momentum | None = None
    is_step_in_velocity: bool = False
    decay: DecoupledDecay | None = None
    on_b: float = 1.0
    style: Style = PLAIN
    has_penalty: bool = True
    """False where decoupled decay stands in for it."""

    @property
    def as_style(self) -> Style:
        last: list[Stage | None] = [self.momentum, Step(self.on_b)]
        stages = [self.clip, self.adaptive, self.decay, *(last[::-1] if self.is_step_in_velocity else last)]
        return replace(self.style, optimiser=Optimiser(tuple(filter(None, stages))))

    def replay(self, terms: LossTerms, count: int | None = None) -> Replay:
        return Replay(terms, self.as_style, np.arange(min(count or terms.updates.count, terms.updates.count)))

    def misses(self, terms: LossTerms, count: int | None = None) -> Array:
        """Per update, over what rounding allows. A step of zero is no step, once the weights have begun to move."""
        replay = self.replay(terms, count)
        rule = replace(Rule.stated(terms.problem), on_penalty=float(self.has_penalty and terms.problem.is_penalised))
        prediction = replay.predicted(rule)
        misses = largest(replay.against(prediction).ratios)
        if len(idle := np.flatnonzero((prediction.steps == 0) & (np.cumsum(prediction.steps) > 0))):
            gradients = replay.gradients(rule)[0]
            clear = (np.abs(gradients.values) - VISIBLE * gradients.errors).clip(0)[idle]
            step = prediction.steps[prediction.steps > 0].min()
            misses[idle] += largest(step * clear / terms.updates.storage_errors[idle]) / VISIBLE
        return misses


Aspect = Callable[[Choice, LossTerms, Numbers], Iterator[Choice]]


def kinds(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    """A running mean needs no kind of its own, since it is heavy ball with another step."""
    fixed = [each for each in numbers.fixed if 0.1 <= each < 2]
    memories: list[Constant] = [*fixed, *numbers.courses]
    momenta = [None, *(Momentum(*each) for each in product(memories, (False, True), (0.0, *numbers.dampenings)))]
    plain = replace(choice, style=replace(choice.style, ahead=0.0))
    yield from (replace(plain, adaptive=None, decay=None, momentum=momentum) for momentum in momenta)
    for decay in fixed:
        yield replace(
            choice, adaptive=None, decay=None, momentum=Momentum(decay), style=replace(choice.style, ahead=decay)
        )
    for course in _accelerations():
        yield replace(plain, adaptive=None, decay=None, momentum=Momentum(course, is_nesterov=True, lead=1))
    if choice.adaptive is not None:
        yield from (replace(plain, momentum=momentum) for momentum in momenta if not choice.adaptive.mean_decay)
    if _is_like_the_gradient(terms):
        return
    base = choice.adaptive or Adaptive()
    squares = [each for each in fixed if 0.5 <= each < 1]
    pairs: list[tuple[Constant, float]] = [(0.0, square) for square in (*squares, 1.0)]
    pairs += [
        (mean, square)
        for mean, square in product(memories, squares)
        if isinstance(mean, tuple) or 0.5 <= mean <= square
    ]
    for mean, square in pairs:
        adaptive = replace(base, mean_decay=mean, square_decay=square, is_debiased=bool(mean))
        yield replace(plain, adaptive=adaptive, momentum=None)
    for square, unit in product(squares, units_of(terms)[:2]):  # TensorFlow's RMSprop starts its squares at 1.
        yield replace(plain, adaptive=Adaptive(0.0, square, is_debiased=False, first_square=unit**-2), momentum=None)


@cache
def _accelerations() -> list[tuple[float, ...]]:
    """The momenta of Nesterov's accelerated gradient and FISTA, however the updates are counted."""
    k = np.arange(ACCELERATED)
    t = np.array(list(accumulate(k[1:], lambda last, _: (1 + np.sqrt(1 + 4 * last**2)) / 2, initial=1.0)))
    courses = [k / (k + 3), k / (k + 2), (t[:-1] - 1) / t[1:]]
    return [(0.0, *course[first:]) for course in courses for first in (0, 1)]


def _first_moving(terms: LossTerms) -> int:
    return int(np.argmax(largest(terms.updates.moves) > 0))


def _is_like_the_gradient(terms: LossTerms) -> bool:
    """Whether the first move is, as that of no adaptive method would be."""
    replay = Choice().replay(terms, 1)
    gradient = np.abs(replay.gradients(Rule.stated(terms.problem))[0].values[..., :-1])
    return bool(gradient.max() > 2 * gradient.min() > 0 and replay.moves.any() and replay.of_stated.are_within_rounding)


def forms(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    problem = terms.problem
    style = choice.style
    if terms.updates.batches is not None:
        for batch in ("unbiased", *row_counts(problem), *OWN_SUMS):
            yield replace(choice, style=replace(style, batch=batch))
    if problem.is_penalised:
        for ridge_at, l1_at in product((0, 1), range(1 + problem.penalty_function.has_l1)):
            yield replace(choice, style=replace(style, ridge_at=ridge_at, l1_at=l1_at, shrinks_last=False))
        yield replace(choice, momentum=None, style=replace(style, ridge_at=1, shrinks_last=True))
    if (momentum := choice.momentum) is not None:
        yield replace(choice, is_step_in_velocity=not choice.is_step_in_velocity)
        # A running mean that starts at the first gradient.
        if isinstance(momentum.decay, float) and momentum.decay < 1:
            yield replace(choice, momentum=replace(momentum, dampening=momentum.decay))
    if (adaptive := choice.adaptive) is not None:
        yield replace(choice, adaptive=replace(adaptive, keeps_largest=not adaptive.keeps_largest))


def units_of(terms: LossTerms) -> list[float]:
    """What the code's gradient may be, as a multiple of ours: that of a mean, of a sum, or of ½‖w‖² and more."""
    problem = terms.problem
    of_mean = 1 / (problem.scale * (problem.C or 1.0) * problem.rows.n)
    units = (1.0, of_mean, of_mean * terms.updates.sizes[0], 1 / problem.scale)
    return list(dict.fromkeys(float(f"{unit:.12g}") for unit in units))


def clips(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    """No clipping, and then the likeliest ways first. Only a limit that some gradient passes can matter."""
    yield replace(choice, clip=None)
    if not numbers.limits:
        return
    gradients = choice.replay(terms).gradients(Rule.stated(terms.problem))[0].values
    longest = np.sqrt(dots(gradients, gradients).max())
    limits = [number / unit for unit, number in product(units_of(terms), numbers.limits) if number / unit < longest]
    yield from (replace(choice, clip=Clip(limit, measure)) for limit, measure in product(limits, ("norm", "value")))
    yield from (replace(choice, clip=Clip(limit, "each")) for limit in limits)
    for limit, measure in product(limits, ("norm", "value")) if terms.problem.is_penalised else ():
        yield replace(choice, clip=Clip(limit, measure, spares_penalty=True))


def steps_of_b(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    """As the first move shows it, if that is a ratio of two numbers that could be rates."""
    replay = replace(choice, on_b=1.0).replay(terms, _first_moving(terms) + 1)
    moves = replay.moves[-1]
    predicted = replay.stated.moves[-1]
    of_b, of_w = (
        np.sum((moves * predicted)[..., part]) / np.sum(predicted[..., part] ** 2) for part in (-1, slice(-1))
    )
    rates = [each for each in numbers.fixed if each <= 1] + [1.0]
    ratios = [top / bottom for top, bottom in product(rates, repeat=2)]
    nearest = min(ratios, key=lambda ratio: abs(ratio - of_b / of_w))
    yield from (
        replace(choice, on_b=ratio) for ratio in (1.0, nearest) if ratio == 1 or np.isclose(ratio, of_b / of_w, 1e-3)
    )


def floors(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    if (adaptive := choice.adaptive) is None:
        return
    floors = [each for each in numbers.fixed if each <= LARGEST_FLOOR]
    for floor, unit, is_under in product(floors, units_of(terms), (False, True)):
        yield replace(
            choice, adaptive=replace(adaptive, floor=floor / unit ** (1 + is_under), is_floor_under_root=is_under)
        )
    if adaptive.square_decay < 1:
        yield replace(choice, adaptive=replace(adaptive, is_debiased=not adaptive.is_debiased))
    for first, unit in product((0.1, 1.0), units_of(terms)):  # As TensorFlow and Optax start Adagrad and RMSprop.
        yield replace(choice, adaptive=replace(adaptive, first_square=first / unit**2))


def decays(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    for strength, on_b, has_penalty in product(numbers.fixed, (True, False), (False, True)):
        if 1e-6 <= strength <= 1:
            yield replace(choice, decay=DecoupledDecay(strength, on_b), has_penalty=has_penalty)
