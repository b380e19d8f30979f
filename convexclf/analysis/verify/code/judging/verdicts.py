"""The verdict on the unedited code, over all its readings."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

import numpy as np

from convexclf.analysis.verify.code.judging.ends import End
from convexclf.analysis.verify.code.judging.experiments import Update
from convexclf.analysis.verify.code.judging.judge import Finding, Judge
from convexclf.analysis.verify.code.judging.quantities import holds_the_gradient
from convexclf.analysis.verify.code.watching.bench import Bench, Reading, Subject
from convexclf.analysis.verify.code.watching.loop import Loop
from convexclf.analysis.verify.code.watching.names import LIKE_W
from convexclf.analysis.verify.code.watching.readings import OPENING, every_site, readings_of
from convexclf.analysis.verify.code.watching.recorder import Pass
from convexclf.analysis.verify.steps.rules import Rule
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.running.program import Program, Unwatchable

# The faults that ending at the optimum does not excuse.
OF_ANY_METHOD = ("bounds", "b_updated", "no_b", "reshaped", "rows")
NUDGE = 0.01  # The size of the scores at a start that stands in for zero.
MOST_FOLLOWED = 6  # Readings in which an optimiser is sought.


def prepared(program: Program, problem: Problem, loop: Loop) -> tuple[Bench, list[Reading]]:
    bench = Bench(Subject(program, problem, loop))
    first = bench.run(every_site(bench), OPENING)
    if not first.passes:
        raise Unwatchable(
            f"it crashed with {first.ending.crash}" if first.ending.crash else "its loop never finishes a pass"
        )
    readings, warm_up = readings_of(bench, first.passes)
    one = bench.run(readings[:1], 1)
    start = _off_the_kinks(bench, readings[0], first.passes[0])
    return Bench(replace(bench.subject, first_turns=one.ending.turns, warm_up=warm_up, nudged_start=start)), readings


def _off_the_kinks(bench: Bench, reading: Reading, first: Pass) -> Array | None:
    """From zero, all of a row's rivals tie. Any subgradient is right there, and an adaptive method never forgets it."""
    theta = reading.layout.theta(first.start)
    if theta.any() or (terms := bench.terms(reading, [first])) is None:
        return None
    gradient = Update(terms, 0).as_a_plain_step.gradients(Rule.stated(bench.problem))[0]
    is_open = bench.problem.loss_function.has_slack and gradient.errors.max() > np.abs(gradient.values).max() / 2
    return bench.subject.point(NUDGE, 0) if is_open else None


def finding_of(bench: Bench, readings: list[Reading]) -> Finding:
    """Right in any reading, or wrong in all. It is given in the likeliest."""
    judges = []
    followed = {}
    for reading in readings[:MOST_FOLLOWED]:
        judges.append(judge := Judge(bench, reading))
        if (finding := judge.followed()) is not None:
            followed[reading] = finding
            if finding.is_right or (finding.choice and finding.choice.decay):
                return finding
    findings: list[Finding] = []
    for judge in chain(judges, (Judge(bench, reading) for reading in readings[MOST_FOLLOWED:])):
        if findings and judge.whole_run is None:  # Its expression gives no batch in some later pass.
            continue
        finding = followed.get(judge.reading)
        if finding is None or finding.fault is None:
            refuted = judge.refuted(is_likeliest=judge is judges[0])
            finding = refuted if finding is None or (refuted.fault and not refuted.fault.needs_a_fix) else finding
        if finding.fault is None:
            return finding if finding.doubt or not findings else replace(findings[0], fault=None, choice=None)
        findings.append(finding)
    if _may_be_on_other_rows(bench, readings):
        return replace(findings[0], fault=None, choice=None)
    faults = [each.fault for each in findings if each.fault]
    can_move = bench.loop.is_moving or any(terms.updates.moves.any() for _, terms in judges[0].probes)
    is_certain = can_move and _are_the_weights(bench.loop) and not any(fault.needs_a_fix for fault in faults)
    return replace(findings[0], fault=replace(faults[0], needs_a_fix=not is_certain))


def _are_the_weights(loop: Loop) -> bool:
    return loop.is_scored or bool(loop.is_compiled and loop.row_sites and LIKE_W.search(str(loop.w.place)))


def _may_be_on_other_rows(bench: Bench, readings: list[Reading]) -> bool:
    if bench.subject.has_rival_twins and all(each.labels is None for each in readings) and _draws_batches(bench):
        return True
    return not _are_the_weights(bench.loop) and bench.subject.holds_other_rows


def _draws_batches(bench: Bench) -> bool:
    rows = bench.run(every_site(bench), 1).passes[0].rows
    return any(len(bench.loop.finder.batch_of(parts)) < bench.problem.rows.n for parts in rows.values())


def end_of(bench: Bench, finding: Finding) -> End | None:
    sizes = finding.own_run.updates.sizes if finding.own_run else [bench.problem.rows.n]
    return End.of(bench, finding.reading, float(np.mean(sizes)))


def with_its_end(finding: Finding, end: End | None) -> Finding:
    """The finding on the first updates, in the light of the whole run."""
    if end is None:
        return finding
    if finding.fault is not None:
        is_excused = end.is_optimal and finding.fault.kind not in OF_ANY_METHOD
        return replace(finding, fault=None, choice=None) if is_excused else finding
    if end.bench.loop.is_scored and (fault := end.left_at_once()):
        return replace(finding, fault=fault)
    return finding if finding.choice is None else replace(finding, doubt=finding.doubt or end.doubt, remark=end.remark)


def why_open(bench: Bench, finding: Finding, end: End | None) -> str:
    loop = bench.loop
    if finding.doubt is not None:
        return f"{'Every update follows, but' if finding.choice else 'It is left open, since'} {finding.doubt}."
    if not loop.is_scored and not loop.is_compiled:
        return (
            f"No value in the loop is the scores of the problem's rows under `{loop.w.place}`. If the code "
            "standardises or transforms X, state the problem on the rows that it trains on, or give no problem."
        )
    sentences = ["No optimiser that we know replays its updates, and no counterexample was found."]
    if bench.subject.has_rival_twins and finding.reading.labels is None and loop.row_sites:
        sentences.append("Equal rows differ in their labels or weights, so its batches may not have been recognised.")
    if holds_the_gradient(bench, finding.reading, bench.subject.point(1.0, 0), 0):
        sentences.append("It does compute the losses' gradient rightly.")
    if end is not None and end.is_optimal:
        sentences.append("Its own run reaches the certified optimum, which `verify` can confirm.")
    return " ".join(sentences)
