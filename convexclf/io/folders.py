"""A folder of Parquet files as training data whose features stay on a Dask cluster."""

from dataclasses import replace
from functools import partial

import dask.dataframe as dd
import numpy as np

from convexclf.io import collections
from convexclf.io.features.columns import Column, read_column, read_levels
from convexclf.io.features.training import Table, build_table, roles_of
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid, column_names
from convexclf.io.tables.source import PathLike, parsing


def read_spread(path: PathLike, options: ReadOptions) -> Table:
    """The label and the other columns with a role come to this process, and are read as any file's are."""
    with parsing("Parquet"):
        frame = dd.read_parquet(str(path))
    frame.columns = names = column_names(frame.columns)
    roles = roles_of(Grid(names, dict.fromkeys(names), np.zeros(0, int)), options)
    wanted = [name for name in (roles.label, *roles.numeric) if name is not None]
    sources = [name for name in names if name not in (*wanted, *roles.unused)]
    read = partial(_read, categorical=roles.categorical)
    features, answers = collections.spread(frame[sources], {"answers": frame[wanted]}, read, roles.categorical)
    grid = Grid(names, dict(answers.items()), np.arange(1, len(answers) + 1), unit="row")
    return build_table(replace(grid, spread=features), options)


def _read(grid: Grid, name: str, categorical: set[str]) -> Column:
    return read_levels(grid, name) if name in categorical else read_column(grid, name)
