"""The rows and the labels among the code's variables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.analysis.verify.code.watching.loop import Loop
from convexclf.analysis.verify.code.watching.names import LIKE_LABELS
from convexclf.analysis.verify.code.watching.readings import OPENING
from convexclf.analysis.verify.code.watching.recorder import Recorder
from convexclf.analysis.verify.code.watching.rows import RowFinder
from convexclf.data.dataset import Dataset
from convexclf.rows import Array, as_rows, matrices
from convexclf.running.places import Place, as_array, size_of
from convexclf.running.program import Program

FEWEST_ROWS = 4
MOST_TABLES = 4
MOST_LABELS = 3


def tables_in(scope: dict[Place, Any]) -> list[tuple[Any, Array | None]]:
    """The features that a scope may hold, the fewest rows first, with any labels that their last column holds."""
    tables: list[tuple[Any, Array | None]] = []
    for value in scope.values():
        array = as_array(value) if size_of(value) >= FEWEST_ROWS else None
        if array is None or array.ndim != 2:
            continue
        for X in (array.tocsr(),) if sparse.issparse(array) else (array, array.T):
            if X.shape[0] < FEWEST_ROWS or not np.isfinite(abs(X).sum()):
                continue
            labels = _as_labels(matrices.dense(X[:, -1:])) if X.shape[1] > 1 else None
            forms: list[tuple[Any, Array | None]] = [(_without_ones(X), None)]
            forms += [] if labels is None else [(_without_ones(X[:, :-1]), labels)]
            for features, y in forms:
                if features.shape[1] and not any(matrices.equal(features, old) for old, _ in tables):
                    tables.append((features, y))
    return sorted(tables, key=lambda table: table[0].shape[0])


def _without_ones(X: Any) -> Any:
    first, last = ((matrices.dense(X[:, [j]]) == 1).all() for j in (0, -1))
    return X[:, 1:] if first else X[:, :-1] if last else X


def _as_labels(array: Array) -> Array | None:
    """From a column or a row of them, or from their indicators."""
    labels = array.squeeze()
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        axis = next((axis for axis in (1, 0) if (labels.sum(axis=axis) == 1).all()), None)
        labels = labels if axis is None else labels.argmax(axis=axis)
    is_whole = labels.ndim == 1 and not (labels % 1).any()
    return labels.astype(int) if is_whole and 2 <= len(np.unique(labels)) <= max(2, len(labels) // 2) else None


def datasets(program: Program, loop: Loop) -> Iterator[Dataset]:
    """Each pair of features and labels that the loop may train on."""
    classes = max(2, int(np.prod(loop.shape[:-1])))
    labelled = _labels_in(loop.scope)
    fitting = ((X, y) for X, y in tables_in(loop.scope) if X.shape[1] == loop.shape[-1] - 1)
    trained_on = ((X, y) for X, y in fitting if _is_trained_on(program, replace(loop, finder=RowFinder(as_rows(X)))))
    for X, last_column in islice(trained_on, MOST_TABLES):
        by_codes: dict[bytes, Array] = {}
        for y in labelled if last_column is None else [last_column]:
            names, codes = np.unique(y, return_inverse=True)
            if len(y) == X.shape[0] and len(names) == classes:
                by_codes.setdefault(codes.tobytes(), y)
        yield from (Dataset.of(X.copy(), y) for y in islice(by_codes.values(), MOST_LABELS))


def _labels_in(scope: dict[Place, Any]) -> list[Array]:
    """Those that are named like labels come first."""
    places = sorted(scope, key=lambda place: not LIKE_LABELS.search(str(place).rpartition(":")[2]))
    arrays = [as_array(scope[place]) for place in places if size_of(scope[place]) >= FEWEST_ROWS]
    return [y for array in arrays if isinstance(array, np.ndarray) and (y := _as_labels(array)) is not None]


def _is_trained_on(program: Program, loop: Loop) -> bool:
    """Whether some expression gives rows of this table in each of the first passes."""
    recorder = Recorder(loop, frozenset(loop.row_sites), lambda _: None, lambda passes: len(passes) >= OPENING)
    program.run(recorder)
    return loop.is_compiled or any(all(site in each.rows for each in recorder.passes[:-1]) for site in loop.row_sites)
