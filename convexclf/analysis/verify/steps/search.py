"""The simplest account of a run that its updates bear out.

Accounts are tried in order of how much they assume: one slip, one fitted number, two slips, and so on. One is accepted
only if it replays every update to rounding, and no other that is as simple does nearly as well.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, product

import numpy as np

from convexclf.analysis.verify.steps.forward import SHARP
from convexclf.analysis.verify.steps.replay import Misses, Replay, largest
from convexclf.analysis.verify.steps.rules import COARSE, SAME, Rule, Style
from convexclf.analysis.verify.steps.slips import Number, Slip, numbers_for, slips_for
from convexclf.rows import Array

ACCUSING = 3.0  # Misses within rounding are a slip's only if it shrinks them by this factor. Chance reaches about 1.5.
REFINED = 2.0  # A fitted number takes the place of a slip if it shrinks the misses by this factor.
DECISIVE = 150.0  # The excess of squared misses, over their variance, by which a rival is ruled out: about 12σ.
ROUNDS = 12
STALLED = 0.01
NUDGE = 1e-4  # By which a number is changed, to find the moves' slope in it.
EVIDENCE = 4  # The fewest numbers in the updates for each that is fitted.
SHAPES = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (0, 3))  # How many slips and fitted numbers an account has.


@dataclass(frozen=True)
class Account:
    names: tuple[str, ...]
    """Empty if the loop differs from the stated rule only by rounding its constants to float32."""
    sentences: tuple[str, ...]
    rule: Rule
    style: Style
    misses: Misses
    is_harmless: bool
    """Whether the loop may be right all the same, with another optimiser than the one that was declared."""
    also_says: tuple[str, ...] = ()


def accounts(replays: Sequence[Replay], most_parts: int = 3) -> list[Account]:
    """Those that fit and are the simplest: one if the cause is known, and several if they cannot be told apart."""
    for shape, replay in product([shape for shape in SHAPES if sum(shape) <= most_parts], replays):
        found = _of_shape(replay, *shape)
        if shape == (0, 1) and not found:
            found = list(_with_other_steps(replay))
        if any(not account.names for account in found):
            break
        if found:
            return _best(_or_fitted(replay, found))
    return []


def accounts_within_rounding(replays: Sequence[Replay]) -> list[Account]:
    """For updates that single precision could excuse: the one slip, if any, that replays them far more closely."""
    for replay in replays:
        found = _of_shape(replay, 1, 0)
        if any(all(each.of_stated.are_worse_than(own.misses, ACCUSING) for each in replays) for own in found):
            return _best(_or_fitted(replay, found))
    return []


def _or_fitted(replay: Replay, found: list[Account]) -> list[Account]:
    """Where rounding is coarse, a penalty of 0.7 times passes for a lost factor of 2. A fitted number shows that."""
    fitted = _of_shape(replay, 0, 1)
    better = [
        own for own in fitted if own.names and all(each.misses.are_worse_than(own.misses, REFINED) for each in found)
    ]
    return better or found


def _of_shape(replay: Replay, slip_count: int, number_count: int) -> list[Account]:
    slips = combinations(slips_for(replay.updates), slip_count)
    numbers = combinations(numbers_for(replay.problem), number_count)
    # From a start at zero, a fitted proximal penalty replays any one update.
    if replay.moves.size < EVIDENCE * number_count or replay.updates.count < number_count:
        return []
    fitting = [account for choice in product(slips, numbers) if (account := _tried(replay, *choice)) is not None]
    return [account for account in fitting if _is_sharp(replay, account.rule)]


def _is_sharp(replay: Replay, rule: Rule) -> bool:
    """A rule that has every row at a kink allows nearly any update, so it is no evidence that it fits."""
    return bool((largest(replay.predicted(rule).errors) <= SHARP * largest(replay.moves)).any())


def _best(found: Sequence[Account]) -> list[Account]:
    """The first form of each mistake that is not clearly worse than another, and that no other's words include."""
    least = min((account.misses for account in found), key=lambda misses: misses.size)
    factor = np.sqrt(1 + DECISIVE / least.ratios.size)
    close = [account for account in found if not account.misses.are_worse_than(least, factor)]
    said = {account.also_says for account in close}
    by_names: dict[tuple[object, ...], Account] = {}
    for account in close:
        if account.names not in said:
            by_names.setdefault((account.names, account.is_harmless), account)
    return list(by_names.values())


def _tried(replay: Replay, slips: Sequence[Slip], numbers: Sequence[Number]) -> Account | None:
    if len({slip.name for slip in slips}) < len(slips):
        return None
    base = reduce(lambda rule, slip: slip.change(rule), slips, Rule.stated(replay.problem))

    def rule_at(values: Array) -> Rule:
        changes = (number.change(value) for number, value in zip(numbers, values.tolist(), strict=True))
        return reduce(lambda rule, change: change(rule), changes, base)

    stated = np.array([number.stated for number in numbers])
    values = _fitted(replay.screen.earliest, rule_at, stated) if len(numbers) == 1 else stated
    for each in (replay.screen, replay):
        values = _fitted(each, rule_at, values) if numbers else stated
        if not (found := each.misses(rule_at(values))).are_within_rounding:
            return None
    if numbers and _is_stated(replay, rule_at(values)):
        return Account((), (), base, replay.style, found, True)
    if np.isclose(values, stated, rtol=SAME, atol=0).any():
        return None
    fitted = (number.sentence.format(value) for number, value in zip(numbers, values, strict=True))
    names = (*(slip.name for slip in slips), *(number.name for number in numbers))
    sentences = (*(slip.sentence for slip in slips), *fitted)
    also_says = tuple(slip.also_says for slip in slips if slip.also_says)
    rule = rule_at(values)
    is_harmless = rule.has_same_minimiser(replay.problem, replay.sizes.ravel()) or (
        not slips and _may_be_clipped(replay, rule)
    )
    return Account(names, sentences, rule, replay.style, found, is_harmless, also_says)


def _may_be_clipped(replay: Replay, rule: Rule) -> bool:
    """Clipping a gradient whose length never changes is the same as giving the losses less weight."""
    stated = Rule.stated(replay.problem)
    if not 0 < rule.on_loss < 1 or rule != replace(stated, on_loss=rule.on_loss):
        return False
    of_losses = replay.gradients(replace(stated, on_penalty=0.0))[0].values
    lengths = np.linalg.norm(of_losses.reshape(len(of_losses), -1), axis=1)
    return bool(np.ptp(lengths) <= COARSE * lengths.max())


def _is_stated(replay: Replay, rule: Rule) -> bool:
    stated = Rule.stated(replay.problem)
    own, wanted = (each.factors(replay.sizes.ravel()) for each in (rule, stated))
    return rule.gradient == stated.gradient and np.allclose(own, wanted, rtol=SAME, atol=SAME**2)


def _fitted(replay: Replay, rule_at: Callable[[Array], Rule], values: Array) -> Array:
    """By Gauss–Newton, until a round neither moves the numbers nor halves the misses."""
    before = np.inf
    earlier = values
    for _ in range(ROUNDS):
        prediction = replay.predicted(rule_at(values))
        misses = replay.against(prediction)
        if np.allclose(values, earlier, rtol=STALLED, atol=0) and misses.size >= before / 2:
            break
        before = misses.size
        earlier = values
        moved = (replay.predicted(rule_at(values + NUDGE * unit)).moves for unit in np.eye(len(values)))
        J = np.column_stack([np.ravel((each - prediction.moves) / replay.allowed(prediction)) for each in moved])
        if not (np.isfinite(J).all() and np.isfinite(before)):
            break
        J *= (misses.ratios != 0).reshape(-1, 1) if replay.updates.box else 1  # A clipped weight shows no number.
        values = values + NUDGE * np.linalg.lstsq(J, misses.ratios.ravel())[0]
    return values


def _with_other_steps(replay: Replay) -> Iterator[Account]:
    """If each update takes the stated direction, by a positive step of its own."""
    stated = replace(Rule.stated(replay.problem), has_own_steps=True)
    prediction = replay.predicted(stated)
    found = replay.against(prediction)
    factors = np.nan_to_num(prediction.steps / replay.stated.steps, nan=1.0)
    is_other = (largest(replay.of_stated.ratios) > 1) & (np.abs(factors - 1) > SAME)
    if found.ratios[0].size > 2 and found.are_within_rounding and factors.all():
        if not is_other.any():
            yield Account((), (), stated, replay.style, found, True)
        place = int(np.argmax(is_other))
        t = int(replay.chosen[place]) + 1
        given = replay.stated.steps[place]
        words = (
            "The gradient is right, but the steps are not those given, as under clipping or a schedule: "
            f"the step of update {t} is {prediction.steps[place]:.4g}, not {given:.4g}."
        )
        yield Account(("schedule",), (words,), stated, replay.style, found, True)
