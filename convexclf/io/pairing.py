"""Which of Dask's collections can be paired row by row.

Dask optimises each collection by itself, so two columns of one table may be cut into other parts, and a shuffle or a
sample that is made twice gives its rows in two orders. So collections are computed as they were written, and paired
only if all their steps of that kind are the same ones, which then run once. Otherwise a key must show that they match.
"""

import re
from collections.abc import Mapping
from typing import Any

import dask
import numpy as np
from dask.core import get_dependencies
from dask.task_spec import Alias

from convexclf.errors import InputError
from convexclf.io.arrays import is_same_key

# Dask's names for the tasks of a frame whose order of rows depends on timing, or on how the frame was cut into parts.
SHUFFLES = re.compile(r"(disk|task|simple|p2p)shuffle|hash-?join")
REORDERINGS = re.compile(rf"{SHUFFLES.pattern}|broadcastjoin|blockwisemerge|^sample-|random_split_take")


def in_parts(given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The parts of those that Dask holds, as `Delayed` runs of rows. After a shuffle they are persisted."""
    lazy = {name: values for name, values in given.items() if dask.is_dask_collection(values)}
    parts = {name: _runs_of_rows(values) for name, values in lazy.items()}
    if any(SHUFFLES.search(step) for values in lazy.values() for step in _reorderings(values)):
        kept = iter(dask.persist(*(part for own in parts.values() for part in own), optimize_graph=False))
        parts = {name: [next(kept) for _ in own] for name, own in parts.items()}
    return parts


def check_paired(X: Any, index: Any, given: Mapping[str, Any], computed: Mapping[str, Any]) -> None:
    """Refuse per-row values whose order need not be X's. `index` is X's, and `computed` holds `given` in memory."""
    of_X = _reorderings(X)
    for name, values in given.items():
        has_key = hasattr(computed[name], "iloc") and is_same_key(index, computed[name].index)
        if values is not None and _reorderings(values) != of_X and not has_key:
            raise InputError(
                f"X and {name} do not come from one merge, shuffle or sample, so their rows may be in different orders",
                advice="call .persist() on the frame that holds both, and take them from that",
            )


def _runs_of_rows(values: Any) -> list[Any]:
    if hasattr(values, "numblocks") and values.numblocks[1:] not in ((), (1,)):
        values = values.rechunk({1: -1})
    return list(np.ravel(values.to_delayed(optimize_graph=not _needs_care(values))))


def _needs_care(values: Any) -> bool:
    """An array's parts are fixed when it is made, and a frame's only when it is optimised."""
    return not hasattr(values, "numblocks") or bool(_reorderings(values))


def _reorderings(values: Any) -> set[str]:
    """The names of such steps that are still to be run. One that has been persisted is only its data."""
    if not dask.is_dask_collection(values):
        return set()
    graph = dict(values.__dask_graph__())
    steps = {str(key[0] if isinstance(key, tuple) else key): key for key in graph}
    return {name for name, key in steps.items() if REORDERINGS.search(name) and _is_to_be_run(graph, key)}


def _is_to_be_run(graph: Mapping[Any, Any], key: Any) -> bool:
    return not isinstance(graph[key], Alias) and bool(get_dependencies(graph, key) - {key})
