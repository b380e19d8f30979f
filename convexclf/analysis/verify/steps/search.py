"""The simplest account of a run that its updates bear out.

Accounts are tried in order of how much they assume: one slip, one fitted number, two slips, and so on. One is accepted
only if it replays every update to rounding, and no other that is as simple does nearly as well.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product

import numpy as np
from scipy import optimize

from convexclf.analysis.verify.steps.replay import Misses, Replay, largest
from convexclf.analysis.verify.steps.rules import Form, Rule
from convexclf.analysis.verify.steps.slips import Number, Slip, numbers_for, slips_for
from convexclf.analysis.verify.steps.terms import Term
from convexclf.rows import Array

ACCUSING = 3.0  # Misses within rounding are a slip's only if it shrinks them by this factor. Chance reaches about 1.5.
DECISIVE = 150.0  # The excess of squared misses, over their variance, by which a rival is ruled out: about 12σ.
EVIDENCE = 4  # The fewest numbers in the updates for each that is fitted.
SHAPES = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (0, 3))  # How many slips and fitted numbers an account has.


@dataclass(frozen=True)
class Account:
    names: tuple[str, ...]
    sentences: tuple[str, ...]
    rule: Rule
    form: Form
    misses: Misses
    also_says: tuple[str, ...] = ()


def accounts(replays: Sequence[Replay]) -> list[Account]:
    """Those that fit and are the simplest: one if the cause is known, and several if they cannot be told apart."""
    for shape, replay in product(SHAPES, replays):
        found = _of_shape(replay, *shape)
        if shape == (0, 1) and not found:
            found = list(_with_other_steps(replay))
        if found:
            return _best(found)
    return []


def accounts_within_rounding(replays: Sequence[Replay]) -> list[Account]:
    """For updates that single precision could excuse: the one slip, if any, that replays them far more closely."""
    stated = [replay.misses(Rule.stated(replay.problem)) for replay in replays]
    for replay in replays:
        found = _of_shape(replay, 1, 0)
        if any(all(misses.are_worse_than(account.misses, ACCUSING) for misses in stated) for account in found):
            return _best(found)
    return []


def _of_shape(replay: Replay, slip_count: int, number_count: int) -> list[Account]:
    slips = combinations(slips_for(replay.updates), slip_count)
    numbers = combinations(numbers_for(replay.problem), number_count)
    if replay.shown.gradients.size < EVIDENCE * number_count:
        return []
    screened = (choice for choice in product(slips, numbers) if _tried(replay.screen, *choice) is not None)
    return [account for choice in screened if (account := _tried(replay, *choice)) is not None]


def _best(found: Sequence[Account]) -> list[Account]:
    """The first form of each mistake that is not clearly worse than another, and that no other's words include."""
    least = min((account.misses for account in found), key=lambda misses: misses.size)
    factor = np.sqrt(1 + DECISIVE / least.in_single.size)
    close = [account for account in found if not account.misses.are_worse_than(least, factor)]
    said = {account.also_says for account in close}
    by_names: dict[tuple[str, ...], Account] = {}
    for account in close:
        if account.names not in said:
            by_names.setdefault(account.names, account)
    return list(by_names.values())


def _tried(replay: Replay, slips: Sequence[Slip], numbers: Sequence[Number]) -> Account | None:
    if len({slip.name for slip in slips}) < len(slips):
        return None
    base = reduce(lambda rule, slip: slip.change(rule), slips, Rule.stated(replay.problem))

    def rule_at(values: Array) -> Rule:
        changes = (number.change(value) for number, value in zip(numbers, values.tolist(), strict=True))
        return reduce(lambda rule, change: change(rule), changes, base)

    values = np.array([number.stated for number in numbers])
    if numbers:
        allowed = replay.shown.errors + replay.expected(base).errors[1]

        def misses(values: Array) -> Array:
            return np.ravel((replay.shown.gradients - replay.expected(rule_at(values)).values) / allowed)

        if not np.isfinite(misses(values)).all():
            return None
        values = optimize.least_squares(misses, values, x_scale="jac", max_nfev=12, xtol=1e-12).x
    found = replay.misses(rule_at(values))
    if not largest(found.in_single).max() <= 1:
        return None
    fitted = (number.sentence.format(value) for number, value in zip(numbers, values, strict=True))
    names = (*(slip.name for slip in slips), *(number.name for number in numbers))
    sentences = (*(slip.sentence for slip in slips), *fitted)
    also_says = tuple(slip.also_says for slip in slips if slip.also_says)
    return Account(names, sentences, rule_at(values), replay.form, found, also_says)


def _with_other_steps(replay: Replay) -> Iterator[Account]:
    """Every update may be along the stated gradient, by a step of its own."""
    stated = Rule.stated(replay.problem)
    expected = replay.expected(stated)
    allowed = replay.shown.errors + expected.errors[1]
    axes = tuple(range(1, allowed.ndim))
    unit = expected.values / allowed
    factors = np.sum(unit * replay.shown.gradients / allowed, axes, keepdims=True) / np.sum(
        unit**2, axes, keepdims=True
    )
    factors = np.nan_to_num(factors, nan=1.0)
    found = replay.against(Term(factors * expected.values, np.abs(factors) * expected.errors))
    if allowed[0].size > 2 and largest(found.in_single).max() <= 1 and (factors > 0).all():
        place = int(np.argmax(largest(replay.against(expected).in_single) > 1))
        t = int(replay.chosen[place])
        given = replay.updates.steps[t]
        taken = given * factors.flat[place]
        words = f"The gradient is right, but the steps are not those given: step {t} is {taken:.4g}, not {given:.4g}."
        yield Account(("schedule",), (words,), stated, replay.form, found)
