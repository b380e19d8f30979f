"""Which of several edits that all pass is the one that the author meant."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.code.judging.choices import units_of
from convexclf.analysis.verify.code.judging.counterexamples import Fault
from convexclf.analysis.verify.code.judging.judge import Finding
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.judging.quantities import GRADIENT
from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.analysis.verify.code.mending.vocabulary import unused_names
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.descent.optimisers import Adaptive
from convexclf.running.source import Edit

PER_RIGHT_VALUE = 0.5  # In the units of an edit's cost.
PER_CHARACTER = 0.06
PER_NEW_NUMBER = 1.0
LIKE_ADAPTIVE = re.compile(r"sqrt|\*\* ?0\.5")


@dataclass(frozen=True, eq=False)
class Fix:
    edit: Edit
    finding: Finding
    cost: float


class Drawbacks(NamedTuple):
    """The first that differs decides."""

    harm: int
    """How much it takes from the code: its progress, its batches, a use of a variable, a branch or its optimiser."""
    units: int
    """0 if the step is as written on the stated objective, 1 if on the mean loss, and otherwise 2."""
    unused: int
    cost: float


def drawbacks_of(bench: Bench, reading: Reading, fault: Fault, fix: Fix) -> Drawbacks:
    before, after = (Inspection.of(each, reading) for each in (bench, replace(bench, edit=fix.edit)))
    unused, were_unused = (
        unused_names(tree) for tree in (ast.parse(fix.edit.edited_source), fix.edit.site.source.tree)
    )
    if before is None or after is None or fix.finding.own_run is None:
        return Drawbacks(1, 2, len(unused), fix.cost)
    problem = bench.problem
    updates = fix.finding.own_run.updates
    first, last = (problem.objective(*problem.split(theta)) for theta in (updates.starts[0], updates.ends[-1]))
    own, mended = (bench.batch(reading, each.runs[0].passes[0]) for each in (before, after))
    harms = [
        last > first and fix.finding.own_run.updates.batches is None,
        fault.kind != "rows" and own is not None and mended is not None and len(own) != len(mended),
        bool(unused - were_unused),
        _varying(after) < _varying(before) - (fix.edit.text == "pass") and fault.kind != "stays_put",
        _loses_its_optimiser(fix),
        re.fullmatch(r"(\S+) = \1", fix.edit.text) is not None,
    ]
    right = sum(each.is_right and each.varies for each in after.results.values())
    numbers = set(re.findall(r"\b\d[\d.e-]*", fix.edit.text)) - set(re.findall(r"\b\d[\d.e-]*", fix.edit.site.text))
    cost = fix.cost - PER_RIGHT_VALUE * right + PER_CHARACTER * (len(fix.edit.text) - len(fix.edit.site.text))
    cost += PER_NEW_NUMBER * (len(numbers - {"0", "1", "2", "0.5", "1.0"}) - _is_a_setting(fix.edit))
    cost -= PER_NEW_NUMBER * _has_steady_steps(fix)
    return Drawbacks(sum(harms), _units(bench, fix, after), len(unused), cost)


def _has_steady_steps(fix: Fix) -> bool:
    """Any positive steps pass, so a wrong correction of Adam's bias can hide in them."""
    assert fix.finding.choice is not None and fix.finding.own_run is not None
    steps = fix.finding.choice.replay(fix.finding.own_run, 3).stated.steps
    return bool(np.ptp(steps) <= 1e-3 * steps.max())


def _is_a_setting(edit: Edit) -> bool:
    """Such as ``lam = 0.1``, where another number is no new one."""
    return re.fullmatch(r"([\w.]+ = )?[\d.e-]+", edit.site.text) is not None


def _varying(inspection: Inspection) -> int:
    return sum(each.varies for each in inspection.results.values())


def _loses_its_optimiser(fix: Fix) -> bool:
    """Code that takes a root in each update means to be adaptive."""
    assert fix.finding.choice is not None
    is_meant = any(LIKE_ADAPTIVE.search(line) and re.search(r"eps|1e-", line) for line in fix.edit.site.source.lines)
    return is_meant and fix.finding.choice.as_style.optimiser.stage(Adaptive) is None


def _units(bench: Bench, fix: Fix, inspection: Inspection) -> int:
    """Either a value is the gradient in those units, or the first step in them is one of the code's numbers."""
    terms = fix.finding.own_run
    choice = fix.finding.choice
    assert terms is not None and choice is not None
    steps = choice.replay(terms, 1).stated.steps
    written = [*Numbers.of(bench, []).fixed, *(value[0] for value in bench.loop.seen.values() if len(value) == 1)]
    lengths = [np.linalg.norm(each[0]) for name, each in inspection.quantities if name.partition(" in ")[0] == GRADIENT]
    held = [np.linalg.norm(each.value) for each in inspection.results.values() if each.is_right and each.value.size > 1]

    def is_in(unit: float) -> bool:
        pairs = ((np.array(held) / unit, lengths), (steps / unit, written))
        return any(np.isclose(own[:, None], wanted, rtol=1e-4, atol=0).any() for own, wanted in pairs)

    return next((rank for rank, unit in enumerate(units_of(terms)[:2]) if is_in(unit)), 2)
