"""Dask's arrays and frames become `DaskRows`. Only what has one entry per row, such as the labels, comes here."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from scipy import sparse

from convexclf.data.arrays import Spread, as_matrix, check_aligned, is_frame, is_same_key
from convexclf.data.encoding import Encoding
from convexclf.data.given import EXACT_INTEGER
from convexclf.errors import InputError
from convexclf.io import pairing
from convexclf.io.features.columns import MAX_LEVELS, Column
from convexclf.io.frames import is_numbers, read_cells
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array, Matrix
from convexclf.rows.distributed import DaskRows, Facts

Reading = tuple[Any, Column]
"""A column's distinct cells, and what each is read as."""


def spread(
    X: Any, per_row: Mapping[str, Any], read: Callable[[Grid, str], Column] = read_cells, chosen: Any = ()
) -> Any:
    """X as a `Spread`, and then the others in memory. All come from one computation.

    `read` reads the cells of a frame's columns that hold no numbers, and of those that are `chosen`.
    """
    encoding = None
    indexes = []
    if X.ndim != 2:
        raise InputError(f"X has {X.ndim} dimensions, not rows × features: give a frame, or use X.reshape(-1, 1)")
    X = X.rename(columns=str) if is_frame(X) else X
    others = pairing.in_parts({"X": X, **per_row})
    parts = others.pop("X")
    if is_frame(X):
        readings = _readings(X, read, chosen)
        levels = {name: tuple(map(str, own.levels)) for name, (_, own) in readings.items() if own.levels}
        encoding = Encoding(tuple(X.columns), None, (), levels=levels)
        indexes = [dask.delayed(_index)(frame) for frame in parts]
        tasks = [dask.delayed(partial(_encoded, readings=readings))(frame) for frame in parts]
    else:
        tasks = [dask.delayed(_numbers)(chunk) for chunk in parts]

    facts, indexes, others = dask.compute([dask.delayed(Facts.of)(task) for task in tasks], indexes, others)
    if not sum(own.stored or own.shape[0] for own in facts) or not facts[0].shape[1]:
        raise InputError("X is empty: it needs at least one row and one feature")
    index = indexes[0].append(indexes[1:]) if indexes else None
    computed = _paired(X, index, [own.shape[0] for own in facts], per_row, others)
    return Spread(DaskRows.of(tasks, facts), encoding, index), *computed


def beside(X: Any, per_row: Mapping[str, Any]) -> Any:
    """An X that is in memory, and then the others in memory too."""
    (others,) = dask.compute(pairing.in_parts(per_row))
    return X, *_paired(X, X.index if hasattr(X, "iloc") else None, [], per_row, others)


def _paired(
    X: Any, index: Any, lengths: list[int], per_row: Mapping[str, Any], pieces: Mapping[str, list[Any]]
) -> list[Any]:
    computed = {**per_row, **{name: _joined(own) for name, own in pieces.items()}}
    check_aligned(X=None if index is None else pd.DataFrame(index=index), **computed)
    for name, values in computed.items():
        if values is not None and not (hasattr(values, "iloc") and is_same_key(index, values.index)):
            is_cut_alike = name in pieces and list(map(len, pieces[name])) == lengths
            pairing.check_paired(name, X, per_row[name], is_cut_alike=is_cut_alike)
    return list(computed.values())


def _joined(pieces: list[Any]) -> Any:
    if not hasattr(pieces[0], "iloc"):
        return np.concatenate(pieces)
    from dask.dataframe.dispatch import concat  # It joins categories that differ from part to part.

    return concat(pieces)


def _readings(X: Any, read: Callable[[Grid, str], Column], chosen: Any) -> dict[str, Reading]:
    if twice := X.columns[X.columns.duplicated()].tolist():
        raise InputError(f"X has more than one column named {twice[0]!r}: rename one")
    names = [name for name in X.columns if name in chosen or not is_numbers(X._meta_nonempty[name])]
    by_part = dask.compute(*(dask.delayed(_distinct)(frame) for frame in X[names].to_delayed())) if names else ()
    readings = {}
    for name in names:
        cells = _joined([part[name] for part in by_part]).drop_duplicates().reset_index(drop=True)
        grid = Grid(tuple(X.columns), {name: cells}, np.arange(1, len(cells) + 1), unit="distinct value")
        grid = replace(grid, has_options=read is not read_cells)
        if len(cells) > MAX_LEVELS:
            raise InputError(f"{grid.title(name)} has over {MAX_LEVELS:,} different values: {grid.to_drop(name)}")
        readings[name] = (pd.Index(cells.astype(object)), _with_used_levels(read(grid, name)))
    return readings


def _distinct(frame: Any) -> dict[str, Any]:
    return {name: column.dropna().drop_duplicates().head(MAX_LEVELS + 1) for name, column in frame.items()}


def _with_used_levels(column: Column) -> Column:
    is_present = ~np.isnan(column.values)
    used = column.take(is_present)
    values = column.values.copy()
    values[is_present] = used.values
    return replace(used, values=values)


def _index(frame: Any) -> Any:
    return frame.index


def _encoded(frame: Any, readings: Mapping[str, Reading]) -> Array:
    """A missing value becomes NaN."""
    parts = []
    for name, cells in frame.items():
        if name not in readings:
            _check_fits_floats(cells)
            parts.append(cells.to_numpy(np.float32 if cells.dtype == np.float32 else float, na_value=np.nan)[:, None])
            continue
        distinct, column = readings[name]
        values = np.append(column.values, np.nan)[distinct.get_indexer(cells.astype(object)), None]
        if column.levels is not None:
            values = np.where(np.isnan(values), np.nan, values == np.arange(1, len(column.levels)))
        parts.append(values)
    return np.hstack(parts)


def _numbers(chunk: Any) -> Matrix:
    is_plain = not sparse.issparse(chunk) and not np.ma.is_masked(chunk)
    if not chunk.shape[0] or (chunk.dtype == np.float32 and is_plain):
        return np.asarray(chunk if chunk.shape[0] else np.zeros(chunk.shape))
    _check_fits_floats(chunk)
    return as_matrix(chunk)


def _check_fits_floats(values: Any) -> None:
    if values.dtype.kind in "iu" and values.shape[0] and max(values.max(), -int(values.min())) > EXACT_INTEGER:
        raise InputError("X holds whole numbers beyond 2⁵³, which floats would round: subtract a typical value")
