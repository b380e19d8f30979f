"""Whether an edit makes the code right.

Most fail a single update from the counterexample's weights. The few that get through are judged as the code itself was.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from convexclf.analysis.verify.code.judging.counterexamples import Fault, fails_at
from convexclf.analysis.verify.code.judging.ends import OF_THE_RUN
from convexclf.analysis.verify.code.judging.experiments import fresh_update, telling_points
from convexclf.analysis.verify.code.judging.identify import identified
from convexclf.analysis.verify.code.judging.judge import PROBED, Finding, Judge
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.judging.verdicts import end_of, with_its_end
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.running.source import Edit, Site

LARGEST_SCORE = 50.0


class Trial:
    def __init__(self, bench: Bench, reading: Reading, fault: Fault) -> None:
        self.bench = bench
        self.reading = reading
        self.fault = fault
        self.late = 0 if fault.update is None or fault.persists else fault.update.t
        self.tests: list[Callable[[Bench], bool]] = [fault.persists] if fault.persists else []
        """Each is true of a variant that is still wrong. The last to catch one goes first."""
        self.shows_late = fault.kind in OF_THE_RUN
        self.own_behaviour = self._behaviour(bench)
        self.findings: dict[bytes, Finding | None] = {self.own_behaviour: None}
        """By what a short run does. Many edits change nothing, or the same thing."""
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
        if self.shows_late:
            return self._judged(variant)
        if (behaviour := self._behaviour(variant)) not in self.findings:
            self.findings[behaviour] = self._judged(variant)
        elif self.findings[behaviour] is not None:  # It may differ from the other in what that run did not show.
            return self._judged(variant)
        return self.findings[behaviour]

    def ends_well(self, edit: Edit, finding: Finding) -> bool:
        """This is slow, so it is asked only of an edit that has passed and is the best so far."""
        return with_its_end(finding, end_of(replace(self.bench, edit=edit), finding)).is_right

    def matters(self, statement: Site) -> bool:
        """False if the updates stay as they are when the value that it assigns or returns is changed."""
        if not isinstance(statement.node, ast.Assign | ast.AugAssign | ast.Return) or statement.node.value is None:
            return True
        value = statement.source.sites[statement.node.value]
        variant = replace(self.bench, edit=Edit(value, f"1.5 * ({value.text}) + 0.25"))
        return self._behaviour(variant) != self.own_behaviour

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
