"""A data frame is read as a file is: numbers stay numbers, and text and categories become indicator columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from convexclf.data import labels
from convexclf.data.encoding import Encoding
from convexclf.data.given import EXACT_INTEGER
from convexclf.errors import InputError, listed
from convexclf.io.features import assembly
from convexclf.io.features.columns import Column, check_levels, read_categories, read_column
from convexclf.io.features.prediction import check_seen, recoded
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.lists import holds_lists, widened
from convexclf.io.troubles import noting, refuse_any
from convexclf.rows import Array


def as_pandas(X: Any) -> Any:
    """A pandas frame from one, or from any table that speaks Arrow, such as pyarrow's and polars'."""
    if isinstance(X, pd.DataFrame):
        if not any(map(labels.is_arrow_category, X.dtypes)):
            return X
        frame = X.copy(deep=False)
        for j in np.flatnonzero(list(map(labels.is_arrow_category, X.dtypes))):
            frame.isetitem(j, labels.from_arrow(X.iloc[:, j]).array)
        return frame
    if not hasattr(X, "__arrow_c_stream__"):
        if np.ndim(X) != 2:
            raise InputError(f"X is a {type(X).__name__}, which holds no rows yet: compute or collect it first")
        return pd.DataFrame(np.asarray(X), columns=list(X.columns))
    import pyarrow

    table = pyarrow.table(X)
    frame = table.to_pandas()
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            frame[name] = labels.from_arrow(table[str(name)]).array
    return frame


def is_all_numbers(frame: Any) -> bool:
    return all(is_numbers(column) for _, column in frame.items())


def read_frame(frame: Any) -> tuple[Array, Encoding]:
    """Training features. A category column's baseline is its first category that occurs."""
    frame = _with_lists_widened(frame)
    names = tuple(map(str, frame.columns))
    if not len(frame) or is_all_numbers(frame):
        return _numbers(frame), Encoding(names, None, ())
    grid = _grid(frame)
    numeric = dict.fromkeys(name for name in names if is_numbers(grid.cells[name]))
    troubles: list[InputError] = []
    columns = {}
    for name in names:
        if name not in numeric:
            with noting(troubles):
                columns[name] = _read(grid, name)
    if troubles:  # Otherwise gaps in the numbers are found later, as an array's are.
        for name in numeric:
            with noting(troubles):
                _complete(grid, name, Column(np.where(grid.cells[name].isna(), np.nan, 0)))
    refuse_any(troubles)
    levels = {name: tuple(map(str, column.levels)) for name, column in columns.items() if column.levels}
    encoding = Encoding(names, None, (), levels=levels)
    if not encoding.features:
        raise InputError(
            f"X gives no feature, since each column has one level throughout, such as {levels[names[0]][0]!r} at "
            f"{grid.place(0, names[0])}: add a column that varies"
        )
    if len(set(encoding.features)) < len(encoding.features):
        twice = next(name for name in encoding.features if encoding.features.count(name) > 1)
        raise InputError(f"two features would be named {twice!r}: rename a column or a level")
    return _assemble(grid, columns, encoding), encoding


def with_declared_levels(encoding: Encoding, frame: Any) -> Encoding:
    """With an indicator also for each category that no row has, since another fold of the same frame may."""
    levels = dict(encoding.levels)
    grid = _grid(frame)
    for name, cells in grid.cells.items():
        if isinstance(cells.dtype, pd.CategoricalDtype):
            levels[name] = tuple(dict.fromkeys([*levels[name], *map(str, read_categories(grid, name).levels or ())]))
    return replace(encoding, levels=levels)


def read_like(frame: Any, features: tuple[str, ...], encoding: Encoding | None) -> Array:
    """New rows as the features of a fit. Columns are matched by name, and may be the indicators themselves."""
    frame = _with_lists_widened(frame, features)
    names = list(map(str, frame.columns))
    if tuple(names) == features:
        return _numbers(frame)
    is_encoded = encoding is None or set(features) <= set(names)
    wanted = features if encoding is None or is_encoded else encoding.sources
    if missing := [name for name in wanted if name not in names]:
        raise InputError(f"X lacks the columns {listed(missing)}: add them, or pass an array in fitted order")
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"X has more than one column named {twice[0]!r}: rename one, or pass an array in fitted order")
    frame = frame.iloc[:, [names.index(name) for name in wanted]]
    if encoding is None or is_encoded:
        return _numbers(frame)
    grid = _grid(frame)
    columns = {name: _complete(grid, name, recoded(grid, name, own)) for name, own in encoding.levels.items()}
    for name, column in columns.items():
        check_seen(grid, name, column)
    return _assemble(grid, columns, encoding)


def _with_lists_widened(frame: Any, fitted: tuple[str, ...] = ()) -> Any:
    if not any(dtype.kind == "O" and holds_lists(frame.iloc[:, j]) for j, dtype in enumerate(frame.dtypes)):
        return frame
    entries = [pair for name, column in frame.items() for pair in widened(str(name), column, fitted).items()]
    return pd.concat([column.rename(name) for name, column in entries], axis=1)


def _grid(frame: Any) -> Grid:
    names = tuple(map(str, frame.columns))
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"X has more than one column named {twice[0]!r}: rename one")
    cells = {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    return Grid(names, cells, np.arange(len(frame)), unit="row", has_options=False)


def is_numbers(column: Any) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return column.dtype.kind in "biuf" or (column.dtype.kind == "O" and all(map(pd.api.types.is_number, column)))


def read_cells(grid: Grid, name: str) -> Column:
    dtype = grid.cells[name].dtype
    if dtype.kind in "cmM":
        raise InputError(f"{grid.title(name)} has type {dtype}: convert it to real numbers, or make it a category")
    return read_categories(grid, name) if isinstance(dtype, pd.CategoricalDtype) else read_column(grid, name)


def _read(grid: Grid, name: str) -> Column:
    column = _complete(grid, name, read_cells(grid, name)).take(np.ones(len(grid.lines), bool))
    if column.levels is not None:
        check_levels(grid, name, column, is_chosen=isinstance(grid.cells[name].dtype, pd.CategoricalDtype))
    return column


def _complete(grid: Grid, name: str, column: Column) -> Column:
    if (missing := np.isnan(column.values)).any():
        raise InputError(f"{grid.place(int(np.argmax(missing)), name)} has a missing value: fill it or drop the row")
    return column


def _assemble(grid: Grid, columns: dict[str, Column], encoding: Encoding) -> Array:
    parts = [
        assembly.assemble([columns[name]], len(grid.lines))
        if name in columns
        else _numbers(grid.cells[name].to_frame())
        for name in encoding.sources
    ]
    return np.hstack(parts)


def _numbers(frame: Any) -> Array:
    """As floats, unless that would round a fraction or a long whole number, or some cell is no number."""
    if all(dtype == np.float32 for dtype in frame.dtypes):
        return np.asarray(frame.to_numpy())
    if all(_fits_floats(column) for _, column in frame.items()):
        is_plain = all(isinstance(dtype, np.dtype) for dtype in frame.dtypes)
        return np.asarray(frame.to_numpy(float) if is_plain else frame.to_numpy(float, na_value=np.nan))
    return np.asarray(frame.astype(object))


def _fits_floats(column: Any) -> bool:
    if column.dtype.kind in "iu":
        return not ((column > EXACT_INTEGER) | (column < -EXACT_INTEGER)).any()
    return column.dtype.kind in "bf"
