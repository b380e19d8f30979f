"""Which of Dask's collections can be paired row by row.

Dask optimises each collection by itself, so two columns of one table may be cut into other parts, and a shuffle or a
sample that is made twice gives its rows in two orders. So collections are computed as they were written, and paired
only if all their steps of that kind are the same ones, which then run once. A step that does not depend on timing
may also run twice, on parts of the same lengths. Otherwise a key must show that they match.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.core import get_dependencies
from dask.task_spec import Alias

from convexclf.errors import InputError

# Dask's names for the tasks of a frame whose order of rows depends on timing, or on how the frame was cut into parts.
SHUFFLES = re.compile(r"(disk|task|simple|p2p)shuffle|hash-?join")
REORDERINGS = re.compile(rf"{SHUFFLES.pattern}|broadcastjoin|blockwisemerge|^sample-|random_split_take")


class Reorderings(NamedTuple):
    """The names of a collection's steps of that kind."""

    to_be_run: set[str]
    persisted: set[str]


def in_parts(given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The parts of those that Dask holds, as `Delayed` runs of rows. After a shuffle they are persisted."""
    lazy = {name: values for name, values in given.items() if dask.is_dask_collection(values)}
    parts = {name: _runs_of_rows(values) for name, values in lazy.items()}
    if any(SHUFFLES.search(step) for values in lazy.values() for step in _reorderings(values).to_be_run):
        kept = iter(dask.persist(*(part for own in parts.values() for part in own), optimize_graph=False))
        parts = {name: [next(kept) for _ in own] for name, own in parts.items()}
    return parts


def check_paired(name: str, X: Any, values: Any, *, is_cut_alike: bool) -> None:
    """Refuse per-row values whose order need not be X's. `is_cut_alike` says that their parts have the same lengths."""
    of_X, of_values = (_reorderings(each) for each in (X, values))
    unshared = of_X.to_be_run ^ of_values.to_be_run
    are_persisted_apart = of_X.persisted and of_values.persisted and of_X.persisted.isdisjoint(of_values.persisted)
    if are_persisted_apart or any(SHUFFLES.search(step) or not is_cut_alike for step in unshared):
        raise InputError(
            f"Dask merges, shuffles or samples X and {name} apart, so their rows may be in different orders",
            advice="call .persist() once, on the frame that holds both, and then take them from that",
        )


def _runs_of_rows(values: Any) -> list[Any]:
    if hasattr(values, "numblocks") and values.numblocks[1:] not in ((), (1,)):
        values = values.rechunk({1: -1})
    return list(np.ravel(values.to_delayed(optimize_graph=not _needs_care(values))))


def _needs_care(values: Any) -> bool:
    """An array's parts are fixed when it is made, and a frame's only when it is optimised."""
    return not hasattr(values, "numblocks") or bool(_reorderings(values).to_be_run)


def _reorderings(values: Any) -> Reorderings:
    graph = dict(values.__dask_graph__()) if dask.is_dask_collection(values) else {}
    steps = {str(key[0] if isinstance(key, tuple) else key): key for key in graph}
    names = set(filter(REORDERINGS.search, steps))
    to_be_run = {name for name in names if _is_to_be_run(graph, steps[name])}
    return Reorderings(to_be_run, names - to_be_run)


def _is_to_be_run(graph: Mapping[Any, Any], key: Any) -> bool:
    return not isinstance(graph[key], Alias) and bool(get_dependencies(graph, key) - {key})
