"""The verdict on the unedited code, over all its readings."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

from convexclf.analysis.verify.code.judging.ends import End
from convexclf.analysis.verify.code.judging.judge import Finding, Judge
from convexclf.analysis.verify.code.judging.quantities import holds_the_gradient
from convexclf.analysis.verify.code.watching.bench import Bench, Reading, Subject
from convexclf.analysis.verify.code.watching.loop import Loop
from convexclf.analysis.verify.code.watching.names import LIKE_W
from convexclf.analysis.verify.code.watching.readings import every_site, readings_of
from convexclf.problems.problem import Problem
from convexclf.running.program import Program, Unwatchable

FIRST_PASSES = 24
MOST_FOLLOWED = 6  # Readings in which an optimiser is sought.


def prepared(program: Program, problem: Problem, loop: Loop) -> tuple[Bench, list[Reading]]:
    bench = Bench(Subject(program, problem, loop))
    first = bench.run(every_site(bench), lambda _: None, lambda _: False, FIRST_PASSES)
    if not first.passes:
        raise Unwatchable(
            f"it crashed with {first.ending.crash}" if first.ending.crash else "its loop never finishes a pass"
        )
    readings, warm_up = readings_of(bench, first.passes)
    one = bench.run(readings[:1], lambda _: None, lambda _: False, 1)
    return Bench(replace(bench.subject, first_turns=one.ending.turns, warm_up=warm_up)), readings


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
        finding = followed.get(judge.reading)
        if finding is None or finding.fault is None:
            refuted = judge.refuted(is_likeliest=judge is judges[0])
            finding = refuted if finding is None or (refuted.fault and not refuted.fault.needs_a_fix) else finding
        if finding.fault is None:
            return finding if finding.doubt or not findings else replace(findings[0], fault=None, choice=None)
        findings.append(finding)
    if not _is_understood(bench, readings):
        return replace(findings[0], fault=None, choice=None)
    can_move = bench.loop.is_moving or any(terms.updates.moves.any() for _, terms in judges[0].probes)
    needs_a_fix = not can_move or any(each.fault and each.fault.needs_a_fix for each in findings)
    return replace(findings[0], fault=replace(findings[0].fault, needs_a_fix=needs_a_fix))  # type: ignore[type-var]


def _is_understood(bench: Bench, readings: list[Reading]) -> bool:
    """Whether it is certain which numbers are the weights, and on which rows they are trained."""
    loop = bench.loop
    if bench.subject.has_rival_twins and all(each.labels is None for each in readings) and _draws_batches(bench):
        return False
    return loop.is_scored or bool(loop.is_compiled and loop.row_sites and LIKE_W.search(str(loop.w.place)))


def _draws_batches(bench: Bench) -> bool:
    rows = bench.run(every_site(bench), lambda _: None, lambda _: False, 1).passes[0].rows
    return any(len(bench.loop.finder.batch_of(parts)) < bench.problem.rows.n for parts in rows.values())


def why_open(bench: Bench, finding: Finding, end: End | None) -> str:
    loop = bench.loop
    if finding.doubt is not None:
        return (
            f"Every update follows, but {finding.doubt}."
            if finding.choice
            else f"It is left open, since {finding.doubt}."
        )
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
