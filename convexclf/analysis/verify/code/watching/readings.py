"""Every way to read the loop's passes as updates: their layout, their batches, and what an idle pass means."""

from dataclasses import replace
from itertools import product

import numpy as np

from convexclf.analysis.verify.code.watching.bench import ON_THE_SPHERE, Bench, Reading, lengths
from convexclf.analysis.verify.code.watching.names import LIKE_LABELS
from convexclf.analysis.verify.code.watching.recorder import Pass
from convexclf.analysis.verify.steps.forward import dots
from convexclf.analysis.verify.steps.replay import Replay
from convexclf.analysis.verify.steps.rules import Rule, Style
from convexclf.descent.optimisers import Optimiser
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.running.source import Site

OPENING = 24  # Passes of the code's own run, from which the readings are made.
FIRST_PASSES = 6  # Of those, on which they are compared.
SHAKEN_PASSES = 24
SHAKEN_SIZES = (3.0, -3.0, 40.0, -40.0)
EXACT = 0.999  # A cosine that no wrong reading reaches.


def readings_of(bench: Bench, first: list[Pass]) -> tuple[list[Reading], int]:
    """The likeliest first, and the passes of warm-up. `first` is the start of the code's own run."""
    loop = bench.loop
    sources = _batch_sources(bench, first)
    shaken = _shaken(bench, sources)
    pattern = [each.is_idle for each in first]
    is_by_the_clock = len(shaken) >= min(len(first), FIRST_PASSES) and all(
        each.is_idle == is_idle for each, is_idle in zip(shaken, pattern, strict=False)
    )
    warm_up = pattern.index(False) if is_by_the_clock and not all(pattern) else 0
    meanings = ["counted"]
    if is_by_the_clock and any(pattern[warm_up:]) and not all(pattern):
        meanings = ["averaged", "merged", "skipped", "counted"]
        warm_up = 0

    readings = []
    for layout in loop.layouts:
        ends = layout.theta(np.array([each.end for each in (*first, *shaken)]))
        ball = _ball(bench, ends) or _ball_of_pegasos(bench.problem)
        readings += [replace(each, layout=layout, idle=idle, ball=ball) for each, idle in product(sources, meanings)]

    def likelihood(reading: Reading) -> tuple[bool, bool, bool, float]:
        """A loop that draws other rows at each pass most likely trains on them, unless its weights choose them."""
        agreement = _agreement(bench, reading, first)
        own, again = ([_key(bench.batch(reading, each)) for each in run[:FIRST_PASSES]] for run in (first, shaken))
        is_chosen = any(len(one) != len(other) for one, other in zip(own, again, strict=False))
        return not is_chosen, agreement > EXACT, len(set(own)) > 1, agreement

    fitting = [each for each in readings if bench.terms(each, first) is not None]
    return sorted(fitting, key=likelihood, reverse=True), warm_up


def every_site(bench: Bench) -> list[Reading]:
    """Readings that make a run record all that could tell its batches."""
    loop = bench.loop
    labels: list[Site | None] = [None]
    if loop.row_sites and bench.subject.has_rival_twins:
        labels += [site for site, value in reversed(loop.seen.items()) if not (value % 1).any()]
        labels[1:] = sorted(labels[1:], key=lambda site: not LIKE_LABELS.match(site.text))  # type: ignore[union-attr]
    sites = [Reading(loop.layouts[0], site, labels=each) for site, each in product(loop.row_sites, labels)]
    return [*sites, Reading(loop.layouts[0], None)]


def _batch_sources(bench: Bench, first: list[Pass]) -> list[Reading]:
    """One for each sequence of batches. The expression that is executed least often is the cheapest to watch."""
    sources: dict[tuple[bytes, ...], Reading] = {}
    told_apart = set()
    busy = [each for each in first if not each.is_idle] or first
    for reading in sorted(every_site(bench), key=lambda each: len(busy[0].rows.get(each.site, ())) or np.inf):  # type: ignore[arg-type]
        batches = [bench.batch(reading, each) for each in busy]
        if reading.site not in told_apart and all(batch is not None for batch in batches):
            told_apart.add(reading.site)
            sources.setdefault(tuple(map(_key, batches)), reading)
    return list(sources.values())


def _key(batch: Array | None) -> bytes:
    return b"" if batch is None else np.sort(batch).tobytes()


def _shaken(bench: Bench, readings: list[Reading]) -> list[Pass]:
    """A run in which each pass starts somewhere else, and some far away."""

    def start_of(t: int) -> Array:
        return bench.subject.point(SHAKEN_SIZES[t % len(SHAKEN_SIZES)], t // 2)

    return bench.run(readings, SHAKEN_PASSES, start_of).passes


def _ball(bench: Bench, ends: Array) -> tuple[float, bool] | None:
    """As in Pegasos: several updates end at the greatest length, in other directions, and the optimum lies within."""
    ends = ends[np.isfinite(ends).all(axis=tuple(range(1, ends.ndim)))]
    for counts_b in (False, True) if len(ends) else ():
        sizes = lengths(ends, counts_b)
        outermost = np.abs(ends[sizes >= sizes.max() * (1 - ON_THE_SPHERE)][..., :-1])
        is_spread = np.ptp(outermost, axis=0).max() > 1e-3 * sizes.max()
        if not is_spread or (optimum := bench.subject.optimum) is None:
            continue
        if lengths(optimum.theta[None], counts_b)[0] <= sizes.max():
            return float(sizes.max()), counts_b
    return None


def _ball_of_pegasos(problem: Problem) -> tuple[float, bool] | None:
    """It holds the optimum, and matters only to an update that ends on it, as an edit may make one do."""
    is_hinge = problem.is_binary and problem.loss_function.smoothness is None
    if not is_hinge or problem.has_intercept or problem.has_kinks_in_w or not problem.is_penalised:
        return None
    return float(np.sqrt(problem.cost.sum() / problem.penalty_function.ridge.max())), False


def _agreement(bench: Bench, reading: Reading, first: list[Pass]) -> float:
    """The mean cosine between the first moves and the gradients."""
    terms = bench.terms(reading, first)
    assert terms is not None
    replay = Replay(terms, Style(Optimiser()), np.arange(min(terms.updates.count, FIRST_PASSES)))
    gradients = replay.gradients(Rule.stated(bench.problem))[0].values
    cosines = dots(gradients, replay.moves) / np.sqrt(dots(gradients, gradients) * dots(replay.moves, replay.moves))
    return float(np.nan_to_num(cosines).mean())
