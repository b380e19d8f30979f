"""Where the code goes wrong: the first statement whose inputs are right quantities, and whose result is none.

The code is run from two sets of weights, and each statement's results are compared with the quantities at both.
"""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convexclf.analysis.verify.code.judging.experiments import Update
from convexclf.analysis.verify.code.judging.quantities import (
    CLOSE,
    distance,
    joined,
    magnified,
    of_labels,
    of_rows,
    of_weights,
)
from convexclf.analysis.verify.code.mending.promises import keeps_its_promise
from convexclf.analysis.verify.code.watching.bench import Bench, Reading
from convexclf.analysis.verify.code.watching.recorder import Microscope
from convexclf.rows import Array
from convexclf.running.hooks import changed_name
from convexclf.running.source import Site

MOST_ROWS = 10**5


class Result(NamedTuple):
    """What an expression gave, beside the quantity that it is nearest to."""

    value: Array
    quantity: str | None
    nearest: Array
    is_right: bool
    varies: bool
    """Whether it depends on the weights."""


@dataclass(frozen=True, eq=False)
class Inspection:
    runs: list[Microscope]
    quantities: list[tuple[str, list[Array]]]
    """Each in every run."""
    t: int
    tolerance: float

    @classmethod
    def of(cls, bench: Bench, reading: Reading, theta: Array | None = None, t: int = 0) -> Inspection | None:
        """Of update t. `theta` is where it is known to go wrong."""
        subject = bench.subject
        first = subject.point(1.0, 0) if theta is None else theta
        seen = [magnified(bench, reading, {0: each, t: each}, t) for each in (first, subject.point(-3.0, 0))]
        runs = [each for each in seen if each is not None]
        if not runs:
            return None
        named = [_quantities(bench, reading, run, update) for run, update in runs]
        quantities = [(each[0][0], [value for _, value in each]) for each in zip(*named, strict=True)]
        return cls([run for run, _ in runs], quantities, t, CLOSE * runs[0][1].terms.tolerance)

    @cached_property
    def statements(self) -> list[Site]:
        """Those that were executed, in that order, and then those that were only begun."""
        executed = [each for run in self.runs for each in run.executed]
        return list(dict.fromkeys([*executed, *(each for run in self.runs for each in run.begun)]))

    @cached_property
    def values(self) -> dict[Site, Array]:
        """Each expression's first value."""
        found = [each for run in self.runs[::-1] for each in (run.before, run.passes[self.t].values)]
        return {site: values[0] for each in found for site, values in each.items()}

    def result(self, site: Site) -> Result | None:
        by_run = [run.passes[self.t].values.get(site) or run.before.get(site) for run in self.runs]
        return self._compared([each for each in by_run if each], [k for k, each in enumerate(by_run) if each])

    @cached_property
    def results(self) -> dict[Site, Result]:
        """By statement: of the value that it assigns or returns, or of the variable that it changes."""
        by_size = sorted(self.values, key=lambda site: self.values[site].size)
        values = {site.statement: site for site in by_size if _is_the_value(site)}  # Of a pair, the larger.
        results = {}
        for statement in self.statements:
            result = self.result(statement) or (statement in values and self.result(values[statement]))
            if result := result or self._change(statement):
                results[statement] = result
        return results

    def _change(self, statement: Site) -> Result | None:
        """Such as what `backward` leaves in the largest gradient."""
        by_run = [[value for where, _, value in run.passes[self.t].changes if where is statement] for run in self.runs]
        if not isinstance(statement.node, ast.Expr) or not all(by_run):
            return None
        return self._compared([[max(each, key=np.size)] for each in by_run], list(range(len(by_run))))

    def _compared(self, by_run: list[list[Array]], which: list[int]) -> Result | None:
        """An expression in a loop over the rows gives a quantity bit by bit, or builds it up in its last value."""
        if not by_run:
            return None
        best = Result(joined(by_run[0][-1:]), None, joined(by_run[0][-1:]), False, True)
        least = np.inf
        for values in ([joined(each) for each in by_run], [each[-1].ravel() for each in by_run]):
            varies = len(values) < 2 or not np.array_equal(values[0], values[1])
            for name, quantities in self.quantities:
                if all(value.size == quantities[k].size for value, k in zip(values, which, strict=True)):
                    share, nearest = _distance(values, [quantities[k] for k in which])
                    if share < least and least > self.tolerance:
                        least = share
                        best = Result(values[0], name, nearest[: values[0].size], share <= self.tolerance, varies)
            best = best._replace(varies=varies) if best.quantity is None else best
        return best

    @cached_property
    def promises(self) -> dict[tuple[Site, str | None], bool | None]:
        """By scope and name, whether a variable or a function ever gives the quantity that its name promises."""
        run = self.runs[0]
        readings: dict[tuple[Site, str], list[Array]] = {}
        for site, values in (*run.before.items(), *run.passes[self.t].values.items()):
            if (name := _name_given_to(site)) is not None:
                readings.setdefault((site.scope, name), []).extend([values[-1], joined(values)])
        named = [(name, values[0]) for name, values in self.quantities]
        return {key: keeps_its_promise(key[1], values, named, self.tolerance) for key, values in readings.items()}

    @cached_property
    def misnamed(self) -> set[tuple[Site, str | None]]:
        return {key for key, is_kept in self.promises.items() if is_kept is False}

    def is_as_promised(self, statement: Site) -> bool:
        result = self.results.get(statement)
        is_kept = self.promises.get((statement.scope, name_set_by(statement)))
        return bool(result and result.is_right and result.varies and is_kept)

    @cached_property
    def frontier(self) -> list[Site]:
        """The statements that turn right quantities into something else, or into what their name does not promise."""
        return [each for each in self.results if self._goes_wrong(each) and self._has_right_inputs(each)]

    def _goes_wrong(self, statement: Site) -> bool:
        result = self.results[statement]
        return (result.varies and not result.is_right) or (statement.scope, name_set_by(statement)) in self.misnamed

    def _has_right_inputs(self, statement: Site) -> bool:
        """A variable that it changes in place is judged where it was last set."""
        sites = statement.source.sites
        operands = [sites[node] for node in ast.walk(statement.node) if isinstance(node, ast.Name | ast.Attribute)]
        if any((site.scope, site.text) in self.misnamed for site in operands if site.text != name_set_by(statement)):
            return False
        inputs = [result for site in operands if (result := self.result(site)) is not None and result.varies]
        earlier = self.statements[: self.statements.index(statement)]
        if isinstance(statement.node, ast.AugAssign):
            name = changed_name(statement.node)
            inputs += [
                self.results[each] for each in earlier if changed_name(each.node) == name and each in self.results
            ][-1:]
        return all(each.is_right or not each.varies for each in inputs)


def name_set_by(statement: Site) -> str | None:
    """The variable that it sets or appends to, or the function whose value it returns."""
    if appended := re.match(r"([\w.]+)\.append\(", statement.text):
        return appended[1]
    if isinstance(statement.node, ast.Return):
        return getattr(statement.scope.node, "name", None)
    return changed_name(statement.node)


def _is_the_value(site: Site) -> bool:
    """Of an assignment or a `return`, alone or as an entry of a tuple."""
    value = getattr(site.statement.node, "value", None)
    is_whole = site.parent is site.statement
    is_entry = isinstance(value, ast.Tuple) and site.node in value.elts
    return isinstance(site.statement.node, ast.Assign | ast.Return) and (is_whole or is_entry)


def _name_given_to(site: Site) -> str | None:
    if site.parent is site.statement and isinstance(site.statement.node, ast.Assign | ast.Return):
        targets = getattr(site.statement.node, "targets", [None])
        return None if isinstance(targets[0], ast.Subscript) else name_set_by(site.statement)
    return ast.unparse(site.node) if isinstance(site.node, ast.Name | ast.Attribute) else None


def _distance(values: list[Array], quantities: list[Array]) -> tuple[float, Array]:
    """One multiple must serve in every run."""
    forms = (joined(quantities), joined([each.T for each in quantities]))
    if not forms[0].any() and not joined(values).any():
        return 0.0, forms[0]
    return min((distance(joined(values), form) for form in forms), key=lambda pair: pair[0])


def _quantities(bench: Bench, reading: Reading, run: Microscope, update: Update) -> list[tuple[str, Array]]:
    rows = bench.batch(reading, run.passes[update.t])
    everything = bench.loop.finder.everything
    by_row = list(of_rows(bench.problem, update, rows)) if rows is not None and len(rows) <= MOST_ROWS else []
    by_row += of_labels(bench.problem, everything) if len(everything) <= MOST_ROWS else []
    return [(name, np.asarray(value)) for name, value in (*of_weights(bench, reading, update), *by_row)]
