"""A Parquet file, or a folder of them, parsed by pyarrow."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from convexclf.errors import InputError
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import tidy
from convexclf.io.tables.grid import Grid, check_size, frame_grid
from convexclf.io.tables.source import PathLike, Source, parsing

# What pandas and Dask call an index that has no name. A program that ignores their notes keeps it as a column.
NAMELESS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def read_parquet(source: Source, options: ReadOptions) -> Grid:
    from pyarrow import BufferReader, parquet

    with parsing("Parquet"):
        file = parquet.ParquetFile(BufferReader(source.data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        return _grid(file.read())


def read_folder(path: PathLike) -> Grid:
    """The Parquet files in a folder, as one table."""
    from pyarrow import parquet

    if not any(Path(path).rglob("*.parq*")):
        raise InputError("this is a folder with no Parquet files", advice="name a file")
    with parsing("Parquet"):
        files = parquet.ParquetDataset(str(path))
        check_size(sum(part.metadata.num_rows for part in files.fragments), len(files.schema))
        return _grid(files.read())


def index_names(levels: Iterable[object], columns: Iterable[object]) -> list[Any]:
    """The index's levels that have a name of their own. After `set_index(drop=False)`, a column has that name."""
    taken = set(columns)
    return [name for name in levels if name not in (None, *taken) and not NAMELESS_INDEX.fullmatch(str(name))]


def with_index(grid: Grid, named: Iterable[object]) -> Grid:
    """Mark the columns that only tell the rows apart."""
    return replace(grid, index=(*map(tidy, named), *filter(NAMELESS_INDEX.fullmatch, grid.names)))


def _grid(table: Any) -> Grid:
    frame = table.to_pandas()
    # Parquet stores a category of numbers as plain numbers, and only pandas' notes say what it was.
    for column in (table.schema.pandas_metadata or {}).get("columns", ()):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    named = index_names(frame.index.names, frame.columns)
    grid = with_index(frame_grid(frame.reset_index(named) if named else frame), named)
    return replace(grid, row_names=frame.index)
