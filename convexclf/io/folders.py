"""A folder of Parquet files as training data whose features stay on a Dask cluster."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np

from convexclf.errors import InputError
from convexclf.io import collections
from convexclf.io.features.columns import Column, read_column, read_levels
from convexclf.io.features.roles import roles_of
from convexclf.io.features.targets import Needs
from convexclf.io.features.training import Table, build_table
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid, column_names
from convexclf.io.tables.parquet import Folder, frame_of, with_index
from convexclf.io.tables.source import PathLike, parsing

PART_BYTES = 2**28


def read_spread(path: PathLike, options: ReadOptions, needs: Needs) -> Table:
    """The label and the other columns with a role come to this process, and are read as any file's are."""
    if options.labels is not None:
        raise InputError("--labels cannot be used with --scheduler", advice="save the labels as a column")
    if options.missing:
        raise InputError("--missing cannot be used with --scheduler", advice="save those cells as nulls")
    with parsing("Parquet"):
        folder = Folder.of(path)
        empty, index = frame_of(folder.schema.empty_table())
        parts = [part for file in folder.files for part in _parts(file)]
    meta = dd.utils.clear_known_categories(empty.reset_index(drop=True))
    frame = dd.from_map(_frame, parts, args=[folder.schema], meta=meta, enforce_metadata=False)
    frame.columns = names = column_names(frame.columns)
    heads = folder.described(with_index(Grid(names, dict.fromkeys(names), np.zeros(0, int), unit="row"), index))
    roles = roles_of(heads, options)
    wanted = [name for name in (roles.label, *roles.numeric) if name is not None]
    sources = [name for name in names if name not in (*wanted, *roles.unused)]
    read = partial(_read, categorical=roles.categorical)
    features, answers = collections.spread(frame[sources], {"answers": frame[wanted]}, read, roles.categorical)
    grid = replace(heads, cells=dict(answers.items()), lines=np.arange(1, len(answers) + 1), spread=features)
    return build_table(grid, options, needs)


def _parts(file: Any) -> list[Any]:
    """Runs of a file's row groups that one task can hold."""
    numbers = np.cumsum([group.total_byte_size for group in file.row_groups]) // PART_BYTES
    return [file.subset(row_group_ids=np.flatnonzero(numbers == number).tolist()) for number in np.unique(numbers)]


def _frame(part: Any, schema: Any) -> Any:
    return frame_of(part.to_table(schema))[0].reset_index(drop=True)


def _read(grid: Grid, name: str, categorical: set[str]) -> Column:
    return read_levels(grid, name) if name in categorical else read_column(grid, name)
