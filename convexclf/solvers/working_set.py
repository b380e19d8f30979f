"""Solve a problem on some of its rows or columns, check the others, and add those that disagree."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from convexclf.rows import Array

Answer = TypeVar("Answer")


def grown(
    chosen: Array,
    solve: Callable[[Array], Answer],
    joining: Callable[[Answer, Array], Array],
    staying: Callable[[Answer, Array], Array] = lambda answer, chosen: chosen,
) -> tuple[Answer, Array]:
    """The first answer that nothing joins, and its working set. Those that join come after those that stay.

    If all stay, the rounds must end. Otherwise `solve` charges a budget, which ends them.
    """
    while True:
        answer = solve(chosen)
        if not len(added := joining(answer, chosen)):
            return answer, chosen
        chosen = np.append(staying(answer, chosen), added)


def worst(faults: Array, most: int) -> Array:
    """The places of at most that many positive faults, the greatest first."""
    places = np.flatnonzero(faults > 0)
    return np.asarray(places[np.argsort(-faults[places], kind="stable")[:most]])
