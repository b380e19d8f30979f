"""The search for one small edit under which the code is right.

Edits are tried in order of their cost, and of their statement's distance from where the values go wrong. A mistake can
often be made up for on another line, so after the first fix every edit that could be likelier is tried, wherever it is.
"""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.code.inferring.objective import LATER, first_passes, strengths_in
from convexclf.analysis.verify.code.judging.choices import Choice, units_of
from convexclf.analysis.verify.code.judging.experiments import fresh_update
from convexclf.analysis.verify.code.mending.edits.expressions import expression_options
from convexclf.analysis.verify.code.mending.edits.statements import SIMPLE, statement_options
from convexclf.analysis.verify.code.mending.edits.swaps import other_constants
from convexclf.analysis.verify.code.mending.edits.text import Options, Piece, bracketed, tidy
from convexclf.analysis.verify.code.mending.edits.vocabulary import Vocabulary
from convexclf.analysis.verify.code.mending.fixes import Fix, Ranking
from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.analysis.verify.code.mending.suspicion import FARTHEST, distances, header_of, is_detached
from convexclf.analysis.verify.code.mending.trial import Trial
from convexclf.analysis.verify.code.mending.usage import read_only_in
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.running.places import NUMBERS, Place
from convexclf.running.source import Edit, Site
from convexclf.running.surroundings import at_most_more

MOST_VARIANTS = 8000
MOST_SECONDS = 25.0  # A verdict rests on this only where it needs a fix, and is then undecided.
MARGIN = 0.3  # How much more than the best fix another may cost, and still be compared with it.
MOST_RIVALS = 900  # Variants that are tried for that, and twice as many if the best fix does harm.
MOST_FIXES = 4  # Of one statement.
AS_PROMISED = 0.8  # The cost of editing a statement that gives what its variable's name promises.
IDLE = 1.5  # That of editing a number on which no update depends, such as a loss that is only printed.
DISUSE = 0.8  # The cost of leaving a variable unused.
BY_DISTANCE = 0.25  # The share of its statement's distance that counts against an edit which passes.
SPARE_BYTES = 2**29  # That a variant may take, beside so many copies of X.
COPIES = 20


class Option(NamedTuple):
    site: Site
    text: str
    cost: float
    distance: float

    @property
    def as_a_rival(self) -> float:
        return self.cost + BY_DISTANCE * self.distance


def repaired(trial: Trial, inspection: Inspection) -> Fix | None:
    options = sorted(_options(trial, inspection), key=lambda each: each.cost + each.distance)
    with at_most_more(SPARE_BYTES + COPIES * 8 * trial.bench.problem.rows.stored):
        return _best_of(iter(options[:MOST_VARIANTS]), _Search(trial))


def _best_of(untried: Iterator[Option], search: _Search) -> Fix | None:
    for option in untried:
        search.attempt(option)
        if search.best is not None:
            break
    for count, option in enumerate(sorted(untried, key=lambda each: each.as_a_rival)):
        assert search.best is not None
        flaws = search.ranking.drawbacks(search.best).flaws
        if option.as_a_rival > search.best.cost + MARGIN + flaws or count > max(1, flaws) * MOST_RIVALS:
            break
        search.attempt(option)
    return search.best


class _Search:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.ranking = Ranking(trial.bench, trial.reading, trial.fault)
        self.best: Fix | None = None
        self._passed: Counter[Site] = Counter()
        self._deadline = time.monotonic() + MOST_SECONDS

    @property
    def _optimiser(self) -> Choice | None:
        """That of a good fix, which its rivals must share, unless its constants depend on the gradient's units."""
        if self.best is None or self.ranking.drawbacks(self.best).harm or (choice := self.best.finding.choice) is None:
            return None
        return None if choice.adaptive or choice.clip else choice

    def attempt(self, option: Option) -> None:
        if time.monotonic() > self._deadline or self._passed[option.site] >= MOST_FIXES:
            return
        if (finding := self.trial.passed(Edit(option.site, bracketed(option.text)), self._optimiser)) is None:
            return
        fix = Fix(Edit(option.site, tidy(option.text)), finding, option.as_a_rival)
        if self.ranking.evades(fix):
            return
        if self.trial.fault.needs_a_fix and self.ranking.drawbacks(fix).harm:  # Cutting a method down proves nothing.
            return
        if self.best is None or self.ranking.drawbacks(fix) < self.ranking.drawbacks(self.best):
            if not self.trial.ends_well(fix.edit, finding):
                return
            self.best = fix
        self._passed[option.site] += 1


def _options(trial: Trial, inspection: Inspection) -> Iterator[Option]:
    bench = trial.bench
    vocabulary = _vocabularies(bench, trial.reading, inspection)
    for statement, distance in distances(trial.reading, trial.fault, inspection).items():
        words = vocabulary(statement.scope)
        if isinstance(statement.node, SIMPLE):
            extra = _unlikeliness(statement, trial, inspection)
            options = ((cost + extra, text) for cost, text in statement_options(Piece(statement, words)))
            yield from _cheapest(statement, distance, options)
        elif header := header_of(statement):
            yield from _cheapest(header, distance, expression_options(Piece(header, words)))
    program = bench.subject.program
    for constant in dict.fromkeys(program.constants()) if program.script is None else ():
        others = other_constants(Piece(constant, vocabulary(constant.scope)))
        numbers = ((cost, tidy(text)) for cost, text in others if re.fullmatch(r"\(?[\d.e-]+\)?", bracketed(text)))
        yield from _cheapest(constant, FARTHEST, numbers)


def _unlikeliness(statement: Site, trial: Trial, inspection: Inspection) -> float:
    if is_detached(statement):
        return 0.0
    result = inspection.results.get(statement)
    if result is not None and result.varies and result.value.size == 1 and not trial.matters(statement):
        return IDLE
    return AS_PROMISED if inspection.is_as_promised(statement) else 0.0


def _cheapest(site: Site, distance: float, options: Options) -> Iterator[Option]:
    """Each text once."""
    needed = [re.compile(rf"\b{name}\b") for name in read_only_in(site)]
    costs: dict[str, float] = {}
    for cost, text in options:
        costs[text] = min(cost, costs.get(text, cost))
    for text, cost in costs.items():
        if text != site.text:
            yield Option(site, text, cost + DISUSE * any(not name.search(text) for name in needed), distance)


def _vocabularies(bench: Bench, reading: Reading, inspection: Inspection) -> Callable[[Site], Vocabulary]:
    problem = bench.problem
    loop = bench.loop
    penalty = problem.penalty_function
    stated = problem.scale * float(max(penalty.ridge.max(), penalty.l1.max()))
    update = fresh_update(bench, reading, bench.subject.point(1.0, 0))
    strengths = [stated * unit for unit in (units_of(update.terms) if update else [1.0]) if stated]
    of_mean = stated / (problem.scale * (problem.C or 1.0) * problem.rows.n)
    by_pass = (strengths_in(bench, reading, problem.loss, first_passes(bench, reading, t)) for t in (0, LATER))
    followed = next(filter(None, by_pass), [])[:1] if stated else []
    ratios = [of_mean / each.ridge for each in followed if each.ridge > 0]
    factors = [float(f"{each:.5g}") for ratio in ratios for each in (ratio, 1 / ratio) if abs(ratio - 1) > 1e-3]
    known = {str(each.place): np.zeros(each.shape) for each in (loop.w, loop.b) if each}
    numbers = {place.root: np.array(value, float) for place, value in loop.scope.items() if _is_a_number(place, value)}

    def of(scope: Site) -> Vocabulary:
        at_hand = numbers if scope is loop.site.scope else {}
        return Vocabulary(scope, inspection, strengths, known, factors, penalty.has_l1, at_hand)

    return cache(of)


def _is_a_number(place: Place, value: object) -> bool:
    return not place.steps and place.root.isidentifier() and isinstance(value, NUMBERS)
