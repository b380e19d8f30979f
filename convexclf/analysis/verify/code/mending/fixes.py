"""Which of several edits that all pass is the one that the author meant."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.code.judging.choices import units_of
from convexclf.analysis.verify.code.judging.counterexamples import Fault
from convexclf.analysis.verify.code.judging.judge import Finding
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.judging.quantities import GRADIENT
from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.analysis.verify.code.mending.usage import unused_names
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.descent.optimisers import Adaptive
from convexclf.running.source import Edit, Site

PER_WRONG_VALUE = 0.5  # In the units of an edit's cost.
PER_CHARACTER = 0.06
INSPECTED = 2  # An update whose step does not wipe out the weights, as Pegasos's first does.
FAR_OUT = 40.0  # Scores at which any clipping or projection acts.
SHORTER = 8  # Characters: the most by which an edit gains from being shorter.
PER_NEW_NUMBER = 1.0
NUMBER = re.compile(r"\b\d[\d.e-]*")
LIKE_ADAPTIVE = re.compile(r"sqrt|\*\* ?0\.5")


@dataclass(frozen=True, eq=False)
class Fix:
    edit: Edit
    finding: Finding
    cost: float


class Drawbacks(NamedTuple):
    """The first that differs decides."""

    harm: int
    """How much it takes from the code: its progress, a use of a variable, a branch, a formula or its optimiser."""
    misnamed: int
    units: int
    """0 if the step is as written on the stated objective, 1 if on the mean loss, and otherwise 2."""
    unused: int
    cost: float

    @property
    def flaws(self) -> float:
        """How much dearer an edit may be, and still be better."""
        return 2.0 if self.harm else 0.7 * bool(self.misnamed) + 0.3 * (self.units == 2)


class Ranking:
    def __init__(self, bench: Bench, reading: Reading, fault: Fault) -> None:
        self.bench = bench
        self.reading = reading
        self.fault = fault
        self.drawbacks = cache(self._drawbacks)
        self._reached = cache(self._statements_reached)
        self._inspected = cache(lambda edit: Inspection.of(replace(bench, edit=edit), reading, t=INSPECTED))

    def evades(self, fix: Fix) -> bool:
        """Whether it passes only by putting a part of the code out of action, and so says nothing of the mistake."""
        edit = fix.edit
        is_vacuous = _vacuous_parts(ast.parse(edit.edited_source)) > _vacuous_parts(edit.site.source.tree)
        if is_vacuous or _is_a_dead_store(edit):
            return True
        return self._changes_the_batches(fix) or self._changes_a_count(edit) or self._closes_a_branch(edit)

    def _changes_a_count(self, edit: Edit) -> bool:
        """Such as the number of batches that are accumulated."""
        before, after = (self._inspected(each) for each in (None, edit))
        if before is None or after is None or self.fault.kind == "rows" or not _is_a_setting(edit.site.text):
            return False
        return before.runs[0].turns != after.runs[0].turns

    def _closes_a_branch(self, edit: Edit) -> bool:
        """Whether an `if` that it leaves as written is no longer taken, from near weights or from far ones."""
        lost = self._reached(None) - self._reached(edit)
        branches = [each.parent for each in lost if each.parent and not isinstance(each.node, ast.Break | ast.Return)]
        return any(isinstance(each.node, ast.If) and each is not edit.site.statement for each in branches)

    def _statements_reached(self, edit: Edit | None) -> set[Site]:
        variant = replace(self.bench, edit=edit)
        starts = [self.bench.subject.point(size, 0) for size in (1.0, -1.0, FAR_OUT, -FAR_OUT)]
        runs = [
            variant.magnified(self.reading, dict.fromkeys(range(INSPECTED + 1), each), INSPECTED) for each in starts
        ]
        return {statement for run in runs for statement in run.executed}

    def _changes_the_batches(self, fix: Fix) -> bool:
        """A batch of one row, or of all, hides many mistakes and mends none."""
        runs = [self._inspected(edit) for edit in (None, fix.edit)]
        batches = [None if run is None else self.bench.batch(self.reading, run.runs[0].passes[0]) for run in runs]
        own, mended = (0 if batch is None else len(batch) for batch in batches)
        if self.fault.kind == "rows" and mended < self.bench.problem.rows.n:
            return False
        return bool(own and mended) and own != mended and mended in (1, self.bench.problem.rows.n)

    def _drawbacks(self, fix: Fix) -> Drawbacks:
        after = self._inspected(fix.edit)
        before = self._inspected(None) or after
        unused = unused_names(ast.parse(fix.edit.edited_source))
        if before is None or after is None:
            return Drawbacks(1, 0, 2, len(unused), fix.cost)
        harms = [
            _ends_higher(fix),
            bool(unused - unused_names(fix.edit.site.source.tree)),
            self.fault.kind not in ("stays_put", "rows") and _loses_a_branch(fix, before, after),
            _loses_its_optimiser(fix),
            _is_a_setting(fix.edit.text) and not _is_a_setting(fix.edit.site.text),
        ]
        cost = fix.cost + _clumsiness(fix.edit) + PER_WRONG_VALUE * _wrong_values(before, after)
        cost -= PER_NEW_NUMBER * _has_steady_steps(fix)
        return Drawbacks(sum(harms), len(after.misnamed), _units(self.bench, fix, after), len(unused), cost)


def _clumsiness(edit: Edit) -> float:
    numbers = set(NUMBER.findall(edit.text)) - set(NUMBER.findall(edit.site.text)) - {"0", "1", "2", "0.5", "1.0"}
    growth = max(len(edit.text) - len(edit.site.text), -SHORTER)
    return PER_CHARACTER * growth + PER_NEW_NUMBER * (len(numbers) - _is_a_setting(edit.site.text))


def _vacuous_parts(tree: ast.AST) -> int:
    """Such as ``w = w`` or ``n / n``."""
    pairs: list[tuple[ast.AST, ast.AST]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            pairs.append((node.targets[0], node.value))
        elif isinstance(node, ast.Compare):
            pairs.append((node.left, node.comparators[0]))
        elif isinstance(node, ast.IfExp):
            pairs.append((node.body, node.orelse))
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub | ast.Div):
            pairs.append((node.left, node.right))
            if isinstance(node.op, ast.Div) and isinstance(node.left, ast.BinOp) and isinstance(node.left.op, ast.Mult):
                pairs.append((node.left.right, node.right))
    return sum(ast.unparse(left) == ast.unparse(right) for left, right in pairs)


def _is_a_dead_store(edit: Edit) -> bool:
    """Such as ``d = project(w)`` for ``w = project(w)``, which throws the result away."""
    if not isinstance(old := edit.site.node, ast.Assign) or not isinstance(
        new := ast.parse(edit.text).body[0], ast.Assign
    ):
        return False
    lost = _names_in(old.targets[0]) - _names_in(new.targets[0])
    return bool(lost & _names_in(old.value)) and not isinstance(old.targets[0], ast.Subscript)


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and each.id != "self"}


def _wrong_values(before: Inspection, after: Inspection) -> int:
    """Of those that do not depend on the weights, few are quantities, so they count only if they were right."""
    were_right = {statement for statement, result in before.results.items() if result.is_right}
    return sum(not result.is_right and (result.varies or each in were_right) for each, result in after.results.items())


def _ends_higher(fix: Fix) -> bool:
    assert fix.finding.own_run is not None
    problem = fix.finding.own_run.problem
    updates = fix.finding.own_run.updates
    first, last = (problem.objective(*problem.split(theta)) for theta in (updates.starts[0], updates.ends[-1]))
    return last > first and updates.batches is None


def _loses_a_branch(fix: Fix, before: Inspection, after: Inspection) -> bool:
    """Whether a statement no longer depends on the weights, or an edited test keeps it from running."""
    edited = fix.edit.site.statement
    varying = [each for each, result in before.results.items() if result.varies and each is not edited]
    if any(each in after.results and not after.results[each].varies for each in varying):
        return True
    own, mended = (sum(edited in each.ancestors() for each in run.results) for run in (before, after))
    return bool(own) and not mended and len(before.runs) == len(after.runs)


def _has_steady_steps(fix: Fix) -> bool:
    """Any positive steps pass, so a wrong correction of Adam's bias can hide in them."""
    assert fix.finding.choice is not None and fix.finding.own_run is not None
    steps = fix.finding.choice.replay(fix.finding.own_run, 3).stated.steps
    return bool(np.ptp(steps) <= 1e-3 * steps.max())


def _is_a_setting(text: str) -> bool:
    """Such as ``lam = 0.1``, where another number is no new one."""
    return re.fullmatch(r"([\w.]+ = )?[\d.e-]+", text) is not None


def _loses_its_optimiser(fix: Fix) -> bool:
    """Code that takes a root in each update means to be adaptive."""
    assert fix.finding.choice is not None
    is_meant = any(LIKE_ADAPTIVE.search(line) and re.search(r"eps|1e-", line) for line in fix.edit.site.source.lines)
    return is_meant and fix.finding.choice.as_style.optimiser.stage(Adaptive) is None


def _units(bench: Bench, fix: Fix, inspection: Inspection) -> int:
    """Either a value is the gradient in those units, or an early step in them is one of the code's numbers."""
    terms = fix.finding.own_run
    choice = fix.finding.choice
    assert terms is not None and choice is not None
    steps = choice.replay(terms, INSPECTED + 1).stated.steps
    written = [*Numbers.of(bench, []).fixed, *(value[0] for value in bench.loop.seen.values() if len(value) == 1)]
    written += [each.value[0] for each in inspection.results.values() if each.value.size == 1 and not each.varies]
    lengths = [np.linalg.norm(each[0]) for name, each in inspection.quantities if name.partition(" in ")[0] == GRADIENT]
    held = [np.linalg.norm(each.value) for each in inspection.results.values() if each.is_right and each.value.size > 1]

    def is_in(unit: float) -> bool:
        pairs = ((np.array(held) / unit, lengths), (steps / unit, written))
        return any(np.isclose(own[:, None], wanted, rtol=1e-4, atol=0).any() for own, wanted in pairs)

    return next((rank for rank, unit in enumerate(units_of(terms)[:2]) if is_in(unit)), 2)
