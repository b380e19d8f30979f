"""Which of a loop's variables are w and b, and how they are laid out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from convexclf.analysis.verify.code.watching.loop import Loop, Table
from convexclf.analysis.verify.code.watching.names import LIKE_B, LIKE_W
from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.analysis.verify.code.watching.scores import Layout, Match, Scramble, Variable, layouts_of, matches
from convexclf.analysis.verify.code.watching.survey import History
from convexclf.rows import Array
from convexclf.running.program import Program
from convexclf.running.source import Site

MOST_TRIED = 12


def weights_in(program: Program, site: Site, history: History, table: Table) -> Loop | None:
    """The loop with its likeliest weights, if it has any for this data."""

    def likeliest(variables: Iterable[Variable], name: re.Pattern[str]) -> list[Variable]:
        def order(each: Variable) -> tuple[bool, int, bool]:
            return not name.search(str(each.place)), len(each.place.steps), each.place not in history.moving

        return sorted(variables, key=order)[:MOST_TRIED]

    variables = history.variables.values()
    loops = []
    for w in likeliest((each for each in variables if table.shapes(each.size)), LIKE_W):
        for shape in table.shapes(w.size):
            others = [each for each in variables if each.size == np.prod(shape[:-1]) and each is not w]
            possible_b = likeliest(others, LIKE_B) if w.size < np.prod(shape) else []
            if (trial := _tried(program, site, table.finder, w, possible_b, shape)) is None:
                continue
            loop, is_scored_at_once = trial
            if is_scored_at_once:
                return loop
            if loop.is_scored or (w.place in history.moving and loop.row_sites) or LIKE_W.search(str(w.place)):
                loops.append(loop)
    return max(loops, key=lambda loop: loop.is_scored, default=None)


def _tried(
    program: Program, site: Site, finder: RowFinder, w: Variable, possible_b: list[Variable], shape: tuple[int, ...]
) -> tuple[Loop, bool] | None:
    """The loop with these weights, and whether the scores came from them before anything changed them."""
    layouts = layouts_of(w, shape)
    holds_b = w.size == np.prod(shape)
    scramble = Scramble(site, finder, [w], possible_b)
    program.run(scramble)
    if not layouts or scramble.first is None:
        return None
    scores = _scores_by_layout(scramble, layouts) if holds_b else {}
    scores = scores or {layout: seen for layout in layouts if (seen := _scores_of_w(scramble, layout, w.size))}
    is_scored = bool(scores) and not _has_a_scale_apart(program, scramble, layouts)

    b = None
    for candidate in possible_b if scores else ():
        with_b = Scramble(site, finder, [w, candidate], [])
        program.run(with_b)
        if scores_with_b := _scores_by_layout(with_b, layouts):
            b = candidate
            scores = scores_with_b
            scramble = with_b
            break
    if b is None and possible_b and (LIKE_B.search(str(possible_b[0].place)) or not is_scored):
        b = possible_b[0]

    borne_out = [layout for layout in scores or layouts if layout.b_sign == 1 or holds_b or b is not None]
    row_sites = list(dict.fromkeys(each.site for each in scramble.sightings if each.rows is not None))
    seen_first = {each.site: each.value for each in reversed(scramble.sightings)}
    loop = Loop(site, finder, w, b, borne_out, row_sites, is_scored, seen=seen_first)
    return _as_scored(loop, scramble, scores[borne_out[0]]) if scores else (loop, False)


def _scores_by_layout(scramble: Scramble, layouts: list[Layout]) -> dict[Layout, list[Match]]:
    return {layout: seen for layout in layouts if (seen := list(matches(scramble, layout.theta)))}


def _as_scored(loop: Loop, scramble: Scramble, scores: list[Match]) -> tuple[Loop, bool]:
    """Some loops shrink the weights first, and take the scores after that."""
    assert scramble.first is not None
    given = scramble.first[: loop.w.size]
    scored = scores[0].sighting.numbers[: loop.w.size]
    is_at_once = np.array_equal(scored, given)
    is_shrunk = not is_at_once and _is_multiple(scored, given)
    precision = max(match.precision for match in scores)
    return replace(loop, precision=precision, scored_at=scores[0].sighting.site if is_shrunk else None), is_at_once


def _has_a_scale_apart(program: Program, scramble: Scramble, layouts: list[Layout]) -> bool:
    """Whether the weights are this variable times a number that starts at 1, as in SGD on sparse rows."""
    w = scramble.scrambled[0]
    assert scramble.first is not None
    ones = [
        each for each, value in zip(scramble.others, scramble.first[w.size :], strict=False) if each.size == value == 1
    ]

    def theta_of(numbers: Array) -> Array:
        return layouts[0].theta(np.append(numbers[-1] * numbers[:-1], 0.0))

    for scale in ones:
        program.run(scaled := Scramble(scramble.loop, scramble.finder, [w, scale], []))
        if any(matches(scaled, theta_of)):
            return True
    return False


def _is_multiple(shrunk: Array, weights: Array) -> bool:
    return bool(np.allclose(shrunk * weights[0], weights * shrunk[0], rtol=1e-5, atol=0))


def _scores_of_w(scramble: Scramble, layout: Layout, size: int) -> list[Match]:
    """With no b, or with any of those that it may have. A library's layer shows no product without its b."""
    count = layout.index[..., -1].size

    def theta_with(start: int | None) -> Callable[[Array], Array]:
        def theta_of(numbers: Array) -> Array:
            theta = layout.theta(np.append(numbers[:size], np.zeros(count)))
            theta[..., -1] = 0.0 if start is None else (layout.b_sign * numbers[start : start + count]).squeeze()
            return theta

        return theta_of

    assert scramble.first is not None
    starts = [None, *range(size, len(scramble.first), count)]
    return next(filter(None, (list(matches(scramble, theta_with(start))) for start in starts)), [])
