"""The verdict on the unedited code, over all its readings."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

import numpy as np

from convexclf.analysis.verify.code.bench import Bench, Reading, Subject
from convexclf.analysis.verify.code.counterexamples import Fault
from convexclf.analysis.verify.code.judge import Finding, Judge
from convexclf.analysis.verify.code.locate import LIKE_W, Loop
from convexclf.analysis.verify.code.quantities import holds_the_gradient
from convexclf.analysis.verify.code.readings import every_site, readings_of
from convexclf.analysis.verify.code.recorder import Pass
from convexclf.problems.problem import Problem
from convexclf.running.program import Program, Unwatchable

FIRST_PASSES = 24
PLAIN = ("bounds", "b_updated", "no_b", "reshaped", "rows")  # Faults that no method has.
LONG_RUN_TURNS = 60_000
LONG_RUN_ENTRIES = 1e8
ARRIVED = 1e-9  # The suboptimality that a wrong gradient does not reach.
ARRIVED_AT_A_KINK = 1e-6
MOST_FOLLOWED = 6  # Readings in which an optimiser is sought.


def prepared(program: Program, problem: Problem, loop: Loop) -> tuple[Bench, list[Reading]]:
    bench = Bench(Subject(program, problem, loop))
    first = bench.run(every_site(bench), lambda _: None, lambda _: False, FIRST_PASSES)
    if not first.passes:
        raise Unwatchable(f"it crashed with {first.crash}" if first.crash else "its loop never finishes a pass")
    readings, warm_up = readings_of(bench, first.passes)
    one = bench.run(readings[:1], lambda _: None, lambda _: False, 1)
    return Bench(replace(bench.subject, first_turns=one.turns, warm_up=warm_up)), readings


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
            refuted = judge.refuted()
            finding = refuted if finding is None or (refuted.fault and not refuted.fault.needs_a_fix) else finding
        if finding.fault is None:
            return finding if finding.doubt or not findings else replace(findings[0], fault=None, choice=None)
        findings.append(finding)
    loop = bench.loop
    can_move = loop.is_moving or any(terms.updates.moves.any() for _, terms in judges[0].probes)
    is_certain = (loop.is_scored and can_move) or (
        loop.is_compiled and loop.row_sites and LIKE_W.search(str(loop.w.place))
    )
    is_certain = is_certain and not (
        bench.subject.has_rival_twins and len(loop.row_sites) and readings[0].site is None and _draws_batches(bench)
    )
    needs_a_fix = not is_certain or any(each.fault and each.fault.needs_a_fix for each in findings)
    return replace(findings[0], fault=replace(findings[0].fault, needs_a_fix=needs_a_fix))  # type: ignore[type-var]


def _draws_batches(bench: Bench) -> bool:
    rows = bench.run(every_site(bench), lambda _: None, lambda _: False, 1).passes[0].rows
    return any(len(bench.loop.finder.batch_of(parts)) < bench.problem.rows.n for parts in rows.values())


def reaches_the_optimum(bench: Bench, reading: Reading, fault: Fault | None = None) -> bool:
    """Dual and variance-reduced methods take other directions than the gradient's, and still end there."""
    if (fault is not None and fault.kind in PLAIN) or (optimum := bench.subject.optimum) is None:
        return False
    problem = bench.problem
    first_turns = bench.subject.first_turns or 1
    most = int(
        np.clip(
            min(
                LONG_RUN_TURNS / first_turns,
                LONG_RUN_ENTRIES / problem.rows.stored * problem.rows.n / _size(fault, problem),
            ),
            1,
            None,
        )
    )
    suboptimality = np.inf

    def has_settled(passes: list[Pass]) -> bool:
        """It is asked after 64 passes, 128 and so on. A run that is no longer closing in is given up."""
        nonlocal suboptimality
        if len(passes) < 64 or len(passes) & (len(passes) - 1):
            return False
        before = suboptimality
        suboptimality = at(passes[-1])
        return not ARRIVED < suboptimality < 0.9 * before and len(passes) * _size(fault, problem) > 10 * problem.rows.n

    def at(last: Pass) -> float:
        return problem.objective(*problem.split(reading.layout.theta(last.end))) / optimum.objective - 1

    passes = bench.run([replace(reading, site=None, labels=None)], lambda _: None, has_settled, most).passes
    return bool(passes) and at(passes[-1]) <= (ARRIVED if problem.loss_function.smoothness else ARRIVED_AT_A_KINK)


def _size(fault: Fault | None, problem: Problem) -> int:
    return (
        problem.rows.n if fault is None or fault.update is None or fault.update.rows is None else len(fault.update.rows)
    )


def why_open(bench: Bench, finding: Finding) -> str:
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
        sentences.append("Equal rows have different labels, so its batches may not have been recognised.")
    if holds_the_gradient(bench, finding.reading, bench.subject.point(1.0, 0), 0):
        sentences.append("It does compute the losses' gradient rightly.")
    if reaches_the_optimum(bench, finding.reading):
        sentences.append("Its own run reaches the certified optimum, which `verify` can confirm.")
    return " ".join(sentences)
