"""A folder of Parquet files as training data whose features stay on a Dask cluster."""

from dataclasses import replace
from functools import partial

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
from convexclf.io.tables.parquet import index_names, with_index
from convexclf.io.tables.source import PathLike, parsing


def read_spread(path: PathLike, options: ReadOptions, needs: Needs) -> Table:
    """The label and the other columns with a role come to this process, and are read as any file's are."""
    if options.labels is not None:
        raise InputError("--labels cannot be used with --scheduler", advice="save the labels as a column")
    with parsing("Parquet"):
        frame = dd.read_parquet(str(path))
    if index := index_names([frame.index.name], frame.columns):
        frame = frame.reset_index()
    frame.columns = names = column_names(frame.columns)
    heads = with_index(Grid(names, dict.fromkeys(names), np.zeros(0, int), unit="row"), index)
    roles = roles_of(heads, options)
    wanted = [name for name in (roles.label, *roles.numeric) if name is not None]
    sources = [name for name in names if name not in (*wanted, *roles.unused)]
    read = partial(_read, categorical=roles.categorical)
    features, answers = collections.spread(frame[sources], {"answers": frame[wanted]}, read, roles.categorical)
    grid = replace(heads, cells=dict(answers.items()), lines=np.arange(1, len(answers) + 1), spread=features)
    return build_table(grid, options, needs)


def _read(grid: Grid, name: str, categorical: set[str]) -> Column:
    return read_levels(grid, name) if name in categorical else read_column(grid, name)
