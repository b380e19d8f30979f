"""Which optimiser a loop takes, if it is one that we know and its gradients are right.

Each update's step is fitted, and every other constant is one of the numbers in the code. The search changes one
`Choice` at a time, for as long as the misses shrink. It only guesses: the answer must replay every update.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, product
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from convexclf.analysis.verify.code.bench import Bench
from convexclf.analysis.verify.code.recorder import Pass
from convexclf.analysis.verify.steps.forward import dots
from convexclf.analysis.verify.steps.replay import Replay, largest
from convexclf.analysis.verify.steps.rules import OWN_SUMS, Rule, Style, row_counts
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.descent.optimisers import Adaptive, Clip, Constant, DecoupledDecay, Momentum, Optimiser, Stage, Step
from convexclf.rows import Array
from convexclf.running.source import Site

FIRST_WINDOW = 4  # Updates on which the search begins.
LONG_WINDOW = 24  # A miss after so many updates is not one of the optimiser's kind.
USUAL = (0.9, 0.99, 0.999, 1e-7, 1e-8, 1e-10)  # The libraries' defaults, which the code need not spell out.
MOST_NUMBERS = 40
MOST_LIMITS = 6
LIKE_CLIPPING = re.compile(r"clip|clamp|norm\b|norm_|limit|thresh|max_|min\(|minimum", re.IGNORECASE)
LARGEST_FLOOR = 1e-3
VISIBLE = 100  # Times the weights' rounding: a move that could not have been lost in it.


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


class Numbers(NamedTuple):
    """Those in the code's text and variables."""

    fixed: list[float]
    courses: list[tuple[float, ...]]
    """Of the variables that change from pass to pass, and could be a momentum."""
    limits: list[float]
    """Those that stand near a word for clipping."""
    dampenings: list[float]

    @classmethod
    def of(cls, bench: Bench, passes: list[Pass]) -> Numbers:
        loop = bench.loop
        named = [(str(place), value) for place, value in loop.scope.items() if isinstance(value, float)]
        for site, value in loop.seen.items():
            if len(value) == 1 and isinstance(site.node, ast.Name | ast.Attribute | ast.Subscript):
                named.append((_line_of(site), float(value[0])))
        for source in bench.subject.program.sources.values():
            named += [(_line_of(site), node.value) for node, site in source.sites.items() if _is_number(node)]
        if bench.edit is not None:
            named += [
                (bench.edit.text, node.value) for node in ast.walk(ast.parse(bench.edit.text)) if _is_number(node)
            ]
        named = [(words, float(number)) for words, number in named if 0 < number < 1e6]
        courses = {tuple(each.settings.get(place, 0.0) for each in passes) for place in bench.subject.settings}
        return cls(
            _roundest([*USUAL, *(number for _, number in named)], MOST_NUMBERS),
            sorted(each for each in courses if each and 0 < np.ptp(each) < 0.5),
            _roundest(
                [number for words, number in named if LIKE_CLIPPING.search(words) and number >= LARGEST_FLOOR],
                MOST_LIMITS,
            ),
            _roundest([number for words, number in named if words.endswith("['dampening']")], 1),
        )


def _is_number(node: ast.AST) -> TypeGuard[Any]:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _line_of(site: Site) -> str:
    return site.source.lines[site.line - 1]


def _roundest(numbers: list[float], most: int) -> list[float]:
    """A constant has few digits, and a result has many."""
    return sorted(dict.fromkeys(numbers), key=lambda number: len(f"{number:.15e}".partition("e")[0].rstrip("0")))[:most]


Aspect = Callable[[Choice, LossTerms, Numbers], Iterator[Choice]]


def identified(runs: Sequence[LossTerms], numbers: Numbers, choice: Choice | None = None) -> tuple[Choice, bool]:
    """The best choice that was found, and whether it replays every update."""
    choice = choice or Choice()
    window = FIRST_WINDOW
    while True:
        search = _Search(runs, numbers, window)
        choice = search.best_from(choice)
        if search.misfit(choice):
            return choice, False
        missed = [int(bad[0]) for terms in runs if len(bad := np.flatnonzero(choice.misses(terms) > 1))]
        if not missed:
            return choice, True
        window = min(missed) + 2


class _Search:
    """On the first updates of some runs."""

    def __init__(self, runs: Sequence[LossTerms], numbers: Numbers, window: int) -> None:
        self.runs = runs
        self.numbers = numbers
        self.window = window
        self.misfit = cache(self._misfit)

    def _misfit(self, choice: Choice) -> float:
        return sum(float(np.log(choice.misses(terms, self.window).clip(1, 1e12)).sum()) for terms in self.runs)

    def best_from(self, start: Choice) -> Choice:
        """Clipping can pass for another optimiser, so each way to clip is also a place to begin."""
        if self.window > LONG_WINDOW:
            return self._improved(start, [_forms, clips, _steps_of_b])
        aspects: list[Aspect] = [_kinds, _floors, _forms, _steps_of_b]
        best = self._improved(start, [*aspects, clips])
        if self.misfit(best) and self.runs[0].problem.penalty_function.has_l1:  # A proximal step can, too.
            best = min(best, self._improved(Choice(style=replace(PLAIN, l1_at=1)), aspects), key=self.misfit)
        for clipped in islice(clips(Choice(), self.runs[-1], self.numbers), 1, 1 + MOST_LIMITS):
            if self.misfit(best):
                best = min(best, self._improved(clipped, aspects[:3], rounds=1), key=self.misfit)
        best = self._improved(best, [*aspects, clips])
        if not self.misfit(best) or best.adaptive is None:
            return best
        # The first updates show a decoupled decay, nearly whatever the other constants are.
        decays = _decays(Choice(adaptive=Adaptive()), self.runs[-1], self.numbers)
        decayed = self._improved(
            min(decays, key=_Search(self.runs, self.numbers, 2).misfit), [*aspects, _decays, clips]
        )
        return best if self.misfit(decayed) else decayed

    def _improved(self, choice: Choice, aspects: list[Aspect], rounds: int = 3) -> Choice:
        for _ in range(rounds):
            before = self.misfit(choice)
            for aspect in aspects:
                for candidate in aspect(choice, self.runs[-1], self.numbers) if self.misfit(choice) else ():
                    if self.misfit(choice) and self.misfit(candidate) < self.misfit(choice):
                        choice = candidate
            if self.misfit(choice) >= 0.95 * before:
                break
        return choice


def _kinds(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    """A running mean needs no kind of its own, since it is heavy ball with another step."""
    fixed = [each for each in numbers.fixed if 0.1 <= each < 2]
    decays: list[Constant] = [*fixed, *numbers.courses]
    momenta = [None, *(Momentum(*each) for each in product(decays, (False, True), (0.0, *numbers.dampenings)))]
    plain = replace(choice, style=replace(choice.style, ahead=0.0))
    yield from (replace(plain, adaptive=None, decay=None, momentum=momentum) for momentum in momenta)
    for decay in fixed:
        yield replace(
            choice, adaptive=None, decay=None, momentum=Momentum(decay), style=replace(choice.style, ahead=decay)
        )
    if choice.adaptive is not None:
        yield from (replace(plain, momentum=momentum) for momentum in momenta if not choice.adaptive.mean_decay)
    if _is_like_the_gradient(terms):
        return
    base = choice.adaptive or Adaptive()
    squares = [each for each in fixed if 0.5 <= each < 1]
    kinds: list[tuple[Constant, float]] = [(0.0, square) for square in (*squares, 1.0)]
    kinds += [
        (mean, square) for mean, square in product(decays, squares) if isinstance(mean, tuple) or 0.5 <= mean <= square
    ]
    for mean, square in kinds:
        adaptive = replace(base, mean_decay=mean, square_decay=square, is_debiased=bool(mean))
        yield replace(plain, adaptive=adaptive, momentum=None)


def _first_moving(terms: LossTerms) -> int:
    return int(np.argmax(largest(terms.updates.moves) > 0))


def _is_like_the_gradient(terms: LossTerms) -> bool:
    """Whether the first move is, as that of no adaptive method would be."""
    replay = Choice().replay(terms, 1)
    gradient = np.abs(replay.gradients(Rule.stated(terms.problem))[0].values[..., :-1])
    return bool(gradient.max() > 2 * gradient.min() > 0 and replay.moves.any() and replay.of_stated.are_within_rounding)


def _forms(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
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
        if (
            isinstance(momentum.decay, float) and momentum.decay < 1
        ):  # A running mean that starts at the first gradient.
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


def _steps_of_b(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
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


def _floors(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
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


def _decays(choice: Choice, terms: LossTerms, numbers: Numbers) -> Iterator[Choice]:
    for strength, on_b, has_penalty in product(numbers.fixed, (True, False), (False, True)):
        if 1e-6 <= strength <= 1:
            yield replace(choice, decay=DecoupledDecay(strength, on_b), has_penalty=has_penalty)
