"""Whether an edit makes the code right.

Most fail a single update from the counterexample's weights. The few that get through are judged as the code itself was.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from convexclf.analysis.verify.code.judging.choices import Choice
from convexclf.analysis.verify.code.judging.counterexamples import OF_THE_GRADIENT, Fault, fails_at
from convexclf.analysis.verify.code.judging.ends import OF_THE_RUN
from convexclf.analysis.verify.code.judging.experiments import fresh_update, telling_points
from convexclf.analysis.verify.code.judging.identify import identified
from convexclf.analysis.verify.code.judging.judge import PROBED, Finding, Judge
from convexclf.analysis.verify.code.judging.numbers import Numbers
from convexclf.analysis.verify.code.judging.verdicts import end_of, with_its_end
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.running.source import Edit, Site

MOST_ALIKE = 4  # Wrong variants with one short run, after which no more are judged. A near miss can share the fix's.
LARGEST_SCORE = 50.0


class Trial:
    def __init__(self, bench: Bench, reading: Reading, fault: Fault) -> None:
        self.bench = bench
        self.reading = reading
        self.fault = fault
        self._late = 0 if fault.update is None or fault.persists else fault.update.t
        self._own_behaviour = self._behaviour(bench)
        self._failures: Counter[bytes] = Counter()
        """By what a short run does. Many edits change nothing, or the same thing."""
        self._tests = _first_moves(bench, reading)
        """Each is true of a variant that is still wrong. The last to catch one goes first."""
        if fault.persists is not None and fault.kind in OF_THE_GRADIENT:
            self._tests.insert(0, fault.persists)
        else:
            self._failures[self._own_behaviour] = MOST_ALIKE

    def passed(self, edit: Edit, known: Choice | None = None) -> Finding | None:
        """With the optimiser `known`, no other is sought."""
        variant = replace(self.bench, edit=edit)
        if any(test(variant) for test in self._tests[:1]):
            return None
        behaviour = self._behaviour(variant)
        if self._failures[behaviour] >= MOST_ALIKE and self.fault.kind not in OF_THE_RUN:
            return None
        finding = None if self._is_caught(variant) else self._judged(variant, known)
        self._failures[behaviour] += finding is None
        return finding

    def _is_caught(self, variant: Bench) -> bool:
        for test in self._tests[1:]:
            if test(variant):
                self._tests.remove(test)
                self._tests.insert(0, test)
                return True
        persists = self.fault.persists
        return persists is not None and persists not in self._tests and persists(variant)

    def ends_well(self, edit: Edit, finding: Finding) -> bool:
        """This is slow, so it is asked only of an edit that has passed and is the best so far."""
        return with_its_end(finding, end_of(replace(self.bench, edit=edit), finding)).is_right

    def matters(self, statement: Site) -> bool:
        """False if the updates stay as they are when the value that it assigns or returns is changed."""
        if not isinstance(statement.node, ast.Assign | ast.AugAssign | ast.Return) or statement.node.value is None:
            return True
        value = statement.source.sites[statement.node.value]
        variant = replace(self.bench, edit=Edit(value, f"1.5 * ({value.text}) + 0.25"))
        return self._behaviour(variant) != self._own_behaviour

    def _behaviour(self, variant: Bench) -> bytes:
        passes = variant.started_at(self.reading, variant.subject.point(2.0, 1), max(2 * PROBED, self._late + 1)).passes
        batches = [variant.batch(self.reading, each) for each in passes]
        return b"".join(part.tobytes() for part in (*(each.end for each in passes), *batches) if part is not None)

    def _judged(self, variant: Bench, known: Choice | None = None) -> Finding | None:
        passes = variant.started_at(self.reading, variant.subject.point(2.0, 1), PROBED).passes
        if (terms := variant.terms(self.reading, passes)) is None or not np.isfinite(terms.updates.ends).all():
            return None
        follows = known.misses(terms).max() <= 1 if known else identified([terms], Numbers.of(variant, passes))[1]
        if not follows:
            return None
        finding = Judge(variant, self.reading).followed()
        return finding if finding is not None and finding.is_right else None


def _first_moves(bench: Bench, reading: Reading) -> list[Callable[[Bench], bool]]:
    """Tests of a single update. Far out, a correct exponential overflows, but a hinge has none."""
    problem = bench.problem
    first = fresh_update(bench, reading, bench.subject.point(1.0, 0))
    return [
        partial(fails_at, reading, theta, 0)
        for theta in (telling_points(bench, first) if first else ())
        if problem.loss_function.has_slack or np.abs(problem.scores(*problem.split(theta))).max() < LARGEST_SCORE
    ]
