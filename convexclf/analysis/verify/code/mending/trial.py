"""Whether an edit makes the code right.

Most fail a single update from the counterexample's weights. The few that get through are judged as the code itself was.
"""

from __future__ import annotations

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
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.running.source import Edit, Site

LARGEST_SCORE = 50.0


class Trial:
    def __init__(self, bench: Bench, reading: Reading, fault: Fault) -> None:
        self.bench = bench
        self.reading = reading
        self.late = 0 if fault.update is None or fault.persists else fault.update.t
        self.tests: list[Callable[[Bench], bool]] = [fault.persists] if fault.persists else []
        """Each is true of a variant that is still wrong. The last to catch one goes first."""
        self.findings: dict[bytes, Finding | None] = {} if fault.kind in OF_THE_RUN else {self._behaviour(bench): None}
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


def feeds_the_update(bench: Bench, reading: Reading, statement: Site) -> bool:
    """Whether the first update changes when the statement's value does."""
    if (value := statement.source.sites.get(getattr(statement.node, "value", None))) is None:  # type: ignore[arg-type]
        return False
    variant = replace(bench, edit=Edit(value, f"1.5 * ({value.text}) + 0.25"))
    own, other = (fresh_update(each, reading, bench.subject.point(1.0, 0)) for each in (bench, variant))
    return own is not None and other is not None and not np.array_equal(own.move, other.move)
