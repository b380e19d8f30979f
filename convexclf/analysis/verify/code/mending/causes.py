"""What is wrong, as a sentence in the code's own names, and the line where there is no fix."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from convexclf.analysis.verify.code.judging.counterexamples import OF_THE_GRADIENT, STILL, Fault, name_of
from convexclf.analysis.verify.code.judging.judge import Finding
from convexclf.analysis.verify.code.mending.edits.statements import SIMPLE
from convexclf.analysis.verify.code.mending.fixes import Fix
from convexclf.analysis.verify.code.mending.placement import Inspection, Result, name_set_by
from convexclf.analysis.verify.code.mending.trial import Trial
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.steps.replay import Replay
from convexclf.analysis.verify.steps.search import Account, accounts
from convexclf.analysis.verify.steps.terms import LossTerms
from convexclf.rows import Array
from convexclf.running.hooks import changed_name
from convexclf.running.source import FUNCTIONS, Site

EXPLAINED = 12  # Updates that a slip must replay.
RESEMBLES = 0.6  # The most of a value that may differ from the quantity which it is said to resemble.


def cause_of(bench: Bench, finding: Finding, inspection: Inspection, fix: Fix) -> str:
    fault = finding.fault
    assert fault is not None
    if fault.kind not in OF_THE_GRADIENT:
        return fault.words
    statement = fix.edit.site.statement
    if (account := _slip(bench, finding, fix)) is not None:
        return _in_the_codes_names(bench, finding.reading, account, statement)
    mended = Inspection.of(replace(bench, edit=fix.edit), finding.reading, *where_to_inspect(fault))
    for each in _from(statement, inspection):
        before = inspection.results[each]
        after = mended and mended.results.get(each)
        if after and after.is_right and not (before.is_right and before.quantity == after.quantity):
            is_another = before.is_right and before.value.size > 1
            instead = f"gives {before.quantity} in place of" if is_another else "does not give"
            return f"{_subject(each, statement)} {instead} {after.quantity}."
    return fault.words


def _from(first: Site, inspection: Inspection) -> list[Site]:
    """The simple statements that give a value, from this one on."""
    onward = dropwhile(lambda each: each is not first, inspection.statements)
    return [each for each in onward if each in inspection.results and isinstance(each.node, SIMPLE)]


def where_to_inspect(fault: Fault) -> tuple[Array | None, int]:
    is_fresh = fault.update is not None and fault.kind == "uphill"
    return fault.chosen_start, fault.update.t if fault.update and is_fresh else 0


def _subject(statement: Site, edited: Site) -> str:
    return f"`{name_set_by(statement) or statement.text}`" + (
        "" if statement is edited else f", on line {statement.line},"
    )


def _calls_own_code(statement: Site) -> bool:
    own = {getattr(node, "name", "") for node in statement.source.sites if isinstance(node, FUNCTIONS)}
    return "forward" in own or not own.isdisjoint(re.findall(r"(\w+)\(", statement.text))


def _slip(bench: Bench, finding: Finding, fix: Fix) -> Account | None:
    """The one that replays the code's own updates, with the optimiser and the steps of the fixed code."""
    mended = fix.finding.own_run
    choice = fix.finding.choice
    if finding.own_run is None or mended is None or choice is None:
        return None
    if np.abs(finding.own_run.updates.moves).max() < STILL * np.abs(mended.updates.moves).max():  # Any slip fits that.
        return None
    count = min(EXPLAINED, finding.own_run.updates.count, mended.updates.count)
    updates = replace(finding.own_run.updates.first(count), steps=choice.replay(mended, count).stated.steps)
    terms = LossTerms(updates, finding.own_run.tolerance, finding.own_run.guard)
    found = accounts([Replay(terms, choice.as_style, np.arange(count))], most_parts=1)
    return found[0] if len(found) == 1 and not found[0].is_harmless else None


def _in_the_codes_names(bench: Bench, reading: Reading, account: Account, statement: Site) -> str:
    is_b = bench.problem.join(np.zeros(1), 1.0) > 0
    sentence = " ".join(account.sentences)
    if not bench.loop.has_b:
        return sentence
    b = f"`{bench.loop.b.place}`" if bench.loop.b else name_of(bench, reading, is_b)
    if account.names == ("b_decayed",):
        name = changed_name(statement.node)
        return f"{f'`{name}`' if name else 'The code'} penalises {b}, which is the intercept."
    return re.sub(r"(?<!− )\bb\b", lambda _: b, sentence)


def line_without_a_fix(trial: Trial, inspection: Inspection) -> tuple[Site, Result] | None:
    """The first statement that turns right quantities into something like another, if no later one mends that."""
    if trial.fault.kind not in OF_THE_GRADIENT:
        return None
    first = next(filter(trial.matters, inspection.frontier), None)
    if first is not None and _calls_own_code(first):  # The fault is somewhere in there.
        return None
    if first is None or isinstance(first.node, ast.Expr) or (result := inspection.results[first]).quantity is None:
        return None
    if result.quantity.startswith("the weights"):  # Any short step resembles them.
        return None
    later = [inspection.results[each] for each in _from(first, inspection)[1:]]
    is_mended_later = any(each.is_right and each.quantity == result.quantity for each in later)
    resembles = np.linalg.norm(result.value - result.nearest) <= RESEMBLES * np.linalg.norm(result.value)
    return (first, result) if resembles and not is_mended_later else None
