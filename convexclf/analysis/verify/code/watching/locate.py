"""Finding the training loop, and its weights.

A survey runs the code until some loop has variables of the right size. Each is then tried as the weights, in a run of
its own. The training loop is the innermost in which those that feed the scores change again and again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from convexclf.analysis.verify.code.watching.loop import Loop, Table
from convexclf.analysis.verify.code.watching.survey import History, Survey
from convexclf.analysis.verify.code.watching.weights import weights_in
from convexclf.running.places import Place
from convexclf.running.program import Program, Unwatchable
from convexclf.running.source import Site


def located(program: Program, tables: Table | Callable[[dict[Place, Any]], Iterator[Table]]) -> Loop:
    """`tables` is the data, or what finds it in a scope."""
    may_be_w = (lambda size: bool(tables.shapes(size))) if isinstance(tables, Table) else lambda size: True
    tried: dict[Site, Loop | None] = {}
    shaken = None
    while True:
        survey = Survey(program, may_be_w, tried, shaken)
        crash = program.run(survey).crash
        site = survey.stopped_at
        if site is None and crash is None and not any(loop and loop.is_scored for loop in tried.values()):
            site = survey.untried()
        if site is None:
            likeliest = _idle_or_unscored(survey, crash)
            if likeliest.is_moving or not likeliest.is_scored or shaken is not None:
                return likeliest
            shaken = likeliest  # Weights that are stuck at their start may move from elsewhere.
            continue
        history = survey.histories[site]
        if site not in tried:
            each_table = [tables] if isinstance(tables, Table) else tables(history.scope)
            loops = [weights_in(program, site, history, table) for table in each_table]
            tried[site] = max(filter(None, loops), key=partial(_likelihood, history), default=None)
        if (loop := tried[site]) is not None:
            tried[site] = loop = replace(loop, scope=history.scope)
            if loop.w.place in history.moving and (loop.is_scored or loop.is_compiled):
                return _as_changed(loop, history)


def _likelihood(history: History, loop: Loop) -> tuple[bool, bool, bool, int]:
    """A column of labels, or their indicators, can pass for the rows: its scores are the weights themselves."""
    finder = loop.finder
    is_varied = len(np.unique(finder.first_twins)) > finder.d + 1
    return loop.is_scored, loop.w.place in history.moving, is_varied, finder.d


def _as_changed(loop: Loop, history: History) -> Loop:
    b = loop.b and history.variables.get(loop.b.place, loop.b)
    return replace(loop, w=history.variables.get(loop.w.place, loop.w), b=b, is_moving=loop.w.place in history.moving)


def _idle_or_unscored(survey: Survey, crash: str | None) -> Loop:
    """The likeliest loop, though its weights stay put or were not seen in any scores."""

    def promise(loop: Loop) -> tuple[Any, ...]:
        moving = survey.histories[loop.site].moving
        moves = loop.w.place in moving or (loop.b is not None and loop.b.place in moving)
        depth = sum(each in survey.tried for each in loop.site.ancestors())
        return loop.is_scored, moves, ".backward(" in loop.site.text, -survey.callers[loop.site], bool(moving), depth

    loops = [loop for loop in survey.tried.values() if loop and loop.site in survey.histories]
    if loops := [loop for loop in loops if loop.is_scored or loop.w.place in survey.histories[loop.site].moving]:
        best = max(loops, key=promise)
        if crash is None or best.w.place in survey.histories[best.site].moving:
            return _as_changed(best, survey.histories[best.site])
    if crash is not None:
        raise Unwatchable(f"it crashed with {crash}")
    if not survey.histories:
        raise Unwatchable(
            "no loop of yours ran in it, so a library does the training, or nothing calls it (see --entry)"
        )
    raise Unwatchable("no loop in it makes several passes with weights that have the shape for this data and problem")
