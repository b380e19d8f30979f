"""Which optimiser a loop takes, if it is one that we know and its gradients are right.

Each update's step is fitted, and every other constant is one of the numbers in the code. The search changes one
`Choice` at a time, for as long as the misses shrink. It only guesses: the answer must replay every update.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from convexclf.analysis.verify.code.judging.choices import (
    PLAIN,
    Aspect,
    Choice,
    clips,
    decays,
    floors,
    forms,
    kinds,
    steps_of_b,
)
from convexclf.analysis.verify.code.judging.numbers import MOST_LIMITS, Numbers
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.descent.optimisers import Adaptive

FIRST_WINDOW = 4  # Updates on which the search begins.
LONG_WINDOW = 24  # A miss after so many updates is not one of the optimiser's kind.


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
            return self._improved(start, [forms, clips, steps_of_b])
        aspects: list[Aspect] = [kinds, floors, forms, steps_of_b]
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
        with_decay = decays(Choice(adaptive=Adaptive()), self.runs[-1], self.numbers)
        decayed = self._improved(
            min(with_decay, key=_Search(self.runs, self.numbers, 2).misfit), [*aspects, decays, clips]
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
