"""The numbers in the code, among which its optimiser's constants are sought."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from convexclf.analysis.verify.code.watching.bench import Bench
from convexclf.analysis.verify.code.watching.recorder import Pass
from convexclf.running.source import Site

USUAL = (0.9, 0.99, 0.999, 1e-7, 1e-8, 1e-10)  # The libraries' defaults, which the code need not spell out.
MOST_NUMBERS = 40
MOST_LIMITS = 6
LIKE_CLIPPING = re.compile(r"clip|clamp|norm\b|norm_|limit|thresh|max_|min\(|minimum", re.IGNORECASE)
LARGEST = 1e6
LARGEST_FLOOR = 1e-3  # The most that is added under a root, and the least limit for clipping.


class Numbers(NamedTuple):
    """Those in the code's text and variables."""

    fixed: list[float]
    courses: list[tuple[float, ...]]
    """Of the variables that change from pass to pass, and could be a momentum."""
    limits: list[float]
    """Those that stand near a word for clipping."""
    dampenings: list[float]

    @classmethod
    def of(cls, bench: Bench, passes: list[Pass]) -> Numbers:
        named = [(words, float(number)) for words, number in _with_their_words(bench) if 0 < number < LARGEST]
        courses = {tuple(each.settings.get(place, 0.0) for each in passes) for place in bench.subject.settings}
        limits = [number for words, number in named if LIKE_CLIPPING.search(words) and number >= LARGEST_FLOOR]
        return cls(
            fixed=_roundest([*USUAL, *(number for _, number in named)], MOST_NUMBERS),
            courses=sorted(each for each in courses if each and 0 < np.ptp(each) < 0.5),
            limits=_roundest(limits, MOST_LIMITS),
            dampenings=_roundest([number for words, number in named if words.endswith("['dampening']")], 1),
        )


def _with_their_words(bench: Bench) -> Iterator[tuple[str, float]]:
    """Each number, beside its variable's name or its line."""
    yield from ((str(place), value) for place, value in bench.loop.scope.items() if isinstance(value, float))
    for site, value in bench.loop.seen.items():
        if len(value) == 1 and isinstance(site.node, ast.Name | ast.Attribute | ast.Subscript):
            yield _line_of(site), float(value[0])
    for source in bench.subject.program.sources.values():
        yield from ((_line_of(site), node.value) for node, site in source.sites.items() if _is_number(node))
    if (edit := bench.edit) is not None:
        yield from ((edit.text, node.value) for node in ast.walk(ast.parse(edit.text)) if _is_number(node))


def _is_number(node: ast.AST) -> TypeGuard[Any]:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _line_of(site: Site) -> str:
    return site.source.lines[site.line - 1]


def _roundest(numbers: list[float], most: int) -> list[float]:
    """A constant has few digits, and a result has many."""
    return sorted(dict.fromkeys(numbers), key=lambda number: len(f"{number:.15e}".partition("e")[0].rstrip("0")))[:most]
