"""Whether the batches give every row the same chance."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from convexclf.analysis.verify.code.judging.counterexamples import Fault
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.errors import listed
from convexclf.rows import Array

BY_CHANCE = 1e-7
SUSPICIOUS = 0.03  # A chance that proves nothing, and is too small to pass over.


@dataclass(frozen=True, eq=False)
class Draws:
    bench: Bench
    reading: Reading
    batches: list[Array]

    @cached_property
    def _keys(self) -> list[bytes]:
        return [batch.tobytes() for batch in self.batches]

    @cached_property
    def _twins(self) -> Array:
        return self.bench.loop.finder.first_twins

    @cached_property
    def _counts(self) -> Array:
        """Of each row's first twin. Several updates in a row on one batch are one draw."""
        fresh = [batch for t, batch in enumerate(self.batches) if not t or self._keys[t] != self._keys[t - 1]]
        return np.bincount(self._twins[np.concatenate(fresh)], minlength=len(self._twins))

    @cached_property
    def missing(self) -> Array:
        return np.flatnonzero((self._counts[self._twins] == 0) & (self.bench.problem.sample_weight > 0))

    @cached_property
    def is_periodic(self) -> bool:
        keys = self._keys
        periods = (period for period in range(1, len(keys) // 3 + 1) if keys[period] == keys[0])
        is_long = len(keys) >= 10 and sum(map(len, self.batches)) >= len(self._twins)
        return is_long and any(keys[period:] == keys[:-period] for period in periods)

    @cached_property
    def is_uneven(self) -> bool:
        """By the χ² test."""
        sizes = np.bincount(self._twins, minlength=len(self._twins))
        expected = sizes[sizes > 0] * self._counts.sum() / sizes.sum()
        statistic = np.sum((self._counts[sizes > 0] - expected) ** 2 / expected)
        return bool(expected.min() >= 2 and stats.chi2.sf(statistic, len(expected) - 1) < BY_CHANCE / 100)

    @property
    def may_be_by_importance(self) -> bool:
        return self.is_uneven and len(self.missing) < len(self._twins) / 10

    @property
    def _log_chance_of_missing(self) -> float:
        """For one given set of so many rows."""
        return float(self._counts.sum() * np.log1p(-len(self.missing) / len(self._twins)))

    def never_drawn(self) -> Fault | None:
        n = len(self._twins)
        count = len(self.missing)
        log_sets = special.gammaln(n + 1) - special.gammaln(count + 1) - special.gammaln(n - count + 1)
        if not count or not (self.is_periodic or log_sets + self._log_chance_of_missing < np.log(BY_CHANCE)):
            return None
        words = (
            f"In {len(self.batches):,} updates, {count:,} of the {n:,} rows are never drawn: {listed(self.missing, 4)}."
        )
        if n / 20 <= count <= n / 2:
            words += " If they are kept for testing, state the problem on the others."
        return Fault("rows", words, persists=self._still_misses_them)

    def unequally_drawn(self) -> Fault | None:
        """This is a fault only where the updates are known to give every drawn row the same weight."""
        if not self.is_uneven or np.ptp(self.bench.problem.sample_weight):
            return None
        shares = self._counts[self._twins] / np.bincount(self._twins)[self._twins]
        most = int(shares.argmax())
        least = int(shares.argmin())
        words = (
            f"Some rows count for more: row {most} is drawn {shares[most]:g} times, and row {least} {shares[least]:g}."
        )
        return Fault("rows", words, persists=self._still_draws_alike)

    @property
    def doubt(self) -> str | None:
        """An index that is off by one loses the first row or the last."""
        n = len(self._twins)
        chance = np.exp(-self._counts.sum() / n)
        is_at_an_end = not {0, n - 1}.isdisjoint(self.missing.tolist())
        if not len(self.missing) or chance * (2 if is_at_an_end else n) > SUSPICIOUS:
            return None
        return f"the run never draws row {listed(self.missing, 4)}, and is too short to show whether it could"

    def _of(self, variant: Bench, passes: int) -> list[Array]:
        run = variant.own_run(self.reading, passes)
        return [batch for each in run.passes if (batch := variant.batch(self.reading, each)) is not None]

    def _still_misses_them(self, variant: Bench) -> bool:
        """In so many draws, a loop that is right all but surely gets to most of them."""
        draws = (3 if len(self.missing) > 20 else 12) * len(self._twins)
        seen = np.concatenate([np.zeros(0, int), *self._of(variant, math.ceil(draws / len(self.batches[0])))])
        return bool(np.isin(self._twins[self.missing], self._twins[seen]).mean() < 0.7)

    def _still_draws_alike(self, variant: Bench) -> bool:
        keys = [batch.tobytes() for batch in self._of(variant, 8)]
        return keys == self._keys[: len(keys)]
