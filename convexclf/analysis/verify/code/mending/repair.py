"""The search for one small edit under which the code is right.

Edits are tried in order of their cost, and of their statement's distance from where the values go wrong. Most fail a
single update from the counterexample's weights. The few that get through are judged as the code itself was.
"""

from __future__ import annotations

import ast
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from convexclf.analysis.verify.code.driver import DRIVER
from convexclf.analysis.verify.code.inferring.objective import strengths_in
from convexclf.analysis.verify.code.judging.choices import units_of
from convexclf.analysis.verify.code.judging.counterexamples import Fault, fails_at
from convexclf.analysis.verify.code.judging.experiments import fresh_update, telling_points
from convexclf.analysis.verify.code.judging.identify import identified
from convexclf.analysis.verify.code.judging.judge import PROBED, Finding, Judge
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.mending.edits import Editor, bracketed, tidy
from convexclf.analysis.verify.code.mending.fixes import Fix, drawbacks_of
from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.analysis.verify.code.mending.statements import SIMPLE, statement_options
from convexclf.analysis.verify.code.mending.vocabulary import Vocabulary, read_only_in
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.running.source import FUNCTIONS, Edit, Site
from convexclf.running.surroundings import at_most_more

MOST_VARIANTS = 8000
MOST_SECONDS = 25.0  # A verdict rests on this only where it needs a fix, and is then undecided.
RIVALS = 0.7  # How much more than the first fix another may cost, and still be compared with it.
MOST_RIVALS = 200  # Variants that are tried for that.
MOST_FIXES = 4  # Of one statement.
HARMFUL = 3  # Times as far, where the best fix so far does harm.
SPARE_BYTES = 2**29  # That a variant may take, beside so many copies of X.
COPIES = 20
LARGEST_SCORE = 50.0
NEAR = 0.4  # The cost of each step between a statement and where the values go wrong.
DISUSE = 0.8  # The cost of leaving a variable unused.
FARTHEST = 1.6
SAYS = re.compile(r"(print|plt\.|logg|tqdm|[\w.]*\.append\()")  # A statement that only reports.


def repaired(bench: Bench, reading: Reading, fault: Fault, inspection: Inspection) -> Fix | None:
    """The search goes on for a little after the first fix, and for longer while the best does some harm."""
    trial = _Trial(bench, reading, fault)
    drawbacks = cache(partial(drawbacks_of, bench, reading, fault))
    deadline = time.monotonic() + MOST_SECONDS
    fixes: list[Fix] = []
    first_tried = MOST_VARIANTS
    for tried, (cost, part, text) in enumerate(_options(bench, reading, fault, inspection)[:MOST_VARIANTS]):
        if fixes:
            patience = HARMFUL if drawbacks(min(fixes, key=drawbacks)).harm else 1
            is_too_dear = cost > fixes[0].cost + patience * RIVALS
            if is_too_dear or tried > first_tried + patience**2 * MOST_RIVALS:
                break
        if time.monotonic() > deadline:
            break
        if sum(fix.edit.site is part for fix in fixes) >= MOST_FIXES:
            continue
        with at_most_more(SPARE_BYTES + COPIES * 8 * bench.problem.rows.stored):
            finding = trial.passed(Edit(part, bracketed(text)))
        if finding is not None:
            fixes.append(Fix(Edit(part, tidy(text)), finding, cost))
            first_tried = min(first_tried, tried)
    return min(fixes, key=drawbacks, default=None)


class _Trial:
    def __init__(self, bench: Bench, reading: Reading, fault: Fault) -> None:
        self.bench = bench
        self.reading = reading
        self.late = 0 if fault.update is None or fault.persists else fault.update.t
        self.tests: list[Callable[[Bench], bool]] = [fault.persists] if fault.persists else []
        """Each is true of a variant that is still wrong. The last to catch one goes first."""
        self.findings: dict[bytes, Finding | None] = {self._behaviour(bench): None}
        first = fresh_update(bench, reading, bench.subject.point(1.0, 0))
        points = list(telling_points(bench, first)) if first else []
        problem = bench.problem
        for theta in points:  # Far out, a correct exponential overflows. A hinge has none.
            if problem.loss_function.has_slack or np.abs(problem.scores(*problem.split(theta))).max() < LARGEST_SCORE:
                self.tests.append(partial(fails_at, reading, theta, 0))

    def passed(self, edit: Edit) -> Finding | None:
        variant = replace(self.bench, edit=edit)
        for test in self.tests:
            if test(variant):
                self.tests.insert(0, self.tests.pop(self.tests.index(test)))
                return None
        if (behaviour := self._behaviour(variant)) not in self.findings:
            self.findings[behaviour] = self._judged(variant)
        elif self.findings[behaviour] is not None:  # It may differ from the other in what that run did not show.
            return self._judged(variant)
        return self.findings[behaviour]

    def _behaviour(self, variant: Bench) -> bytes:
        passes = variant.started_at(self.reading, variant.subject.point(2.0, 1), max(2 * PROBED, self.late + 1)).passes
        batches = [variant.batch(self.reading, each) for each in passes]
        return b"".join(part.tobytes() for part in (*(each.end for each in passes), *batches) if part is not None)

    def _judged(self, variant: Bench) -> Finding | None:
        passes = variant.started_at(self.reading, variant.subject.point(2.0, 1), PROBED).passes
        if (terms := variant.terms(self.reading, passes)) is None or not np.isfinite(terms.updates.ends).all():
            return None
        if not identified([terms], Numbers.of(variant, passes))[1]:
            return None
        finding = Judge(variant, self.reading).followed()
        return finding if finding is not None and finding.is_right else None


def _options(bench: Bench, reading: Reading, fault: Fault, inspection: Inspection) -> list[tuple[float, Site, str]]:
    vocabulary = _vocabularies(bench, reading, inspection)
    options: dict[tuple[Site, str], float] = {}

    def add(part: Site, base: float, found: Iterator[tuple[float, str]]) -> None:
        needed = [re.compile(rf"\b{name}\b") for name in read_only_in(part)]
        for cost, text in found:
            cost += DISUSE * any(not pattern.search(text) for pattern in needed)
            if text != part.text:
                options[part, text] = min(base + cost, options.get((part, text), np.inf))

    for statement, base in _suspicion(reading, fault, inspection).items():
        node = statement.node
        if isinstance(node, SIMPLE):
            add(statement, base, statement_options(Editor(statement, vocabulary(statement.scope))))
        elif header := getattr(node, "test", None) or getattr(node, "iter", None):
            part = statement.source.sites[header]
            add(part, base, Editor(part, vocabulary(statement.scope)).options())
    for part in bench.subject.program.constants() if bench.subject.program.script is None else ():
        found = Editor(part, vocabulary(part.scope)).constants(part.node)  # type: ignore[arg-type]
        add(part, FARTHEST, (pair for pair in found if re.fullmatch(r"[\d.e-]+", pair[1])))
    return sorted(((cost, part, text) for (part, text), cost in options.items()), key=lambda option: option[0])


def _vocabularies(bench: Bench, reading: Reading, inspection: Inspection) -> Callable[[Site], Vocabulary]:
    problem = bench.problem
    loop = bench.loop
    penalty = problem.penalty_function
    stated = problem.scale * float(max(penalty.ridge.max(), penalty.l1.max()))
    update = fresh_update(bench, reading, bench.subject.point(1.0, 0))
    strengths = [stated * unit for unit in (units_of(update.terms) if update else [1.0]) if stated]
    of_mean = stated / (problem.scale * (problem.C or 1.0) * problem.rows.n)
    ratios = [
        of_mean / each.ridge for each in strengths_in(bench, reading, problem.loss)[:1] if each.ridge > 0 and stated
    ]
    factors = [float(f"{each:.5g}") for ratio in ratios for each in (ratio, 1 / ratio) if abs(ratio - 1) > 1e-3]
    known = {str(each.place): np.zeros(each.shape) for each in (loop.w, loop.b) if each}
    return cache(lambda scope: Vocabulary(scope, inspection, strengths, known, factors, penalty.has_l1))


def _suspicion(reading: Reading, fault: Fault, inspection: Inspection) -> dict[Site, float]:
    """Each statement's cost: by how many steps it lies upstream of the first values that are wrong."""
    executed = [
        each for each in inspection.statements if not SAYS.match(each.text) and not isinstance(each.node, FUNCTIONS)
    ]
    executed = [each for each in executed if each.source.file != DRIVER]
    for statement in list(executed):  # With the branches that these runs did not take.
        nodes = ast.walk(statement.node) if isinstance(statement.node, ast.If) else ()
        branches = [statement.source.sites[node] for node in nodes if isinstance(node, SIMPLE)]
        executed += [each for each in branches if each not in executed and not SAYS.match(each.text)]
    costs = dict.fromkeys(executed, FARTHEST)
    if fault.kind == "rows" and reading.site is not None:
        front = [reading.site.statement]
    else:
        front = inspection.frontier[:3]
        costs |= {
            each: 2 * NEAR for each in executed if each in inspection.results and not inspection.results[each].is_right
        }
    for rank, start in enumerate(front):
        reached = [start]
        for steps in range(4):
            costs |= {each: min(costs[each], (steps + rank / 2) * NEAR) for each in reached if each in costs}
            reached = [each for each in executed if any(_feeds(each, other) for other in reached)]
    return costs | {each: 0.0 for each in executed if _does_nothing(each.node)}


def _does_nothing(node: ast.AST) -> bool:
    """Such as a method that is named and not called."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Attribute))


def _feeds(statement: Site, other: Site) -> bool:
    """Whether it sets a name that the other reads, decides whether the other runs, or passes a value to it."""
    node = statement.node
    header = getattr(other.node, "test", None) or getattr(other.node, "iter", None) or other.node
    read = set(re.findall(r"\w+", other.source.sites[header].text))
    if isinstance(node, ast.Return):
        return getattr(statement.scope.node, "name", None) in read | {"forward"}
    if isinstance(function := other.scope.node, FUNCTIONS) and f"{function.name}(" in statement.text.partition("\n")[0]:
        return not read.isdisjoint(arg.arg for arg in function.args.args)
    if statement in other.ancestors() and isinstance(node, ast.If):
        return True
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    names = {
        word
        for target in targets
        if target
        for word in re.findall(r"\w+", statement.source.sites[target].text.partition("[")[0])
    }
    return not read.isdisjoint(names - {"self"})


def feeds_the_update(bench: Bench, reading: Reading, statement: Site) -> bool:
    """Whether the first update changes when the statement's value does."""
    if (value := statement.source.sites.get(getattr(statement.node, "value", None))) is None:  # type: ignore[arg-type]
        return False
    variant = replace(bench, edit=Edit(value, f"1.5 * ({value.text}) + 0.25"))
    own, other = (fresh_update(each, reading, bench.subject.point(1.0, 0)) for each in (bench, variant))
    return own is not None and other is not None and not np.array_equal(own.move, other.move)
