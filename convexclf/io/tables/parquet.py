"""A Parquet file, or a folder of them, parsed by pyarrow."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from convexclf.errors import InputError
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import tidy
from convexclf.io.tables.grid import Grid, check_size, frame_grid
from convexclf.io.tables.source import PathLike, Source, parsing

# What pandas and Dask call an index that has no name. A program that ignores their notes keeps it as a column.
NAMELESS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
DIGITS = re.compile(r"(\d+)")


def read_parquet(source: Source, options: ReadOptions) -> Grid:
    from pyarrow import BufferReader, parquet

    with parsing("Parquet"):
        file = parquet.ParquetFile(BufferReader(source.data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        return _grid(file.read())


def read_folder(path: PathLike) -> Grid:
    """The Parquet files in a folder, as one table."""
    import pyarrow

    with parsing("Parquet"):
        folder = Folder.of(path)
        check_size(sum(file.metadata.num_rows for file in folder.files), len(folder.schema))
        return folder.described(_grid(pyarrow.concat_tables(file.to_table(folder.schema) for file in folder.files)))


@dataclass(frozen=True)
class Folder:
    """Files that are the parts of one table. A subfolder such as ``year=2020`` adds a column, which is its key."""

    files: list[Any]
    """In the order of their names, in which 2 comes before 10."""
    schema: Any
    """Every file's columns, each in a type that holds all its values."""
    unplaced: tuple[str, ...]
    """The keys whose place among the columns was not recorded. They come last."""

    @classmethod
    def of(cls, path: PathLike) -> Folder:
        import pyarrow
        from pyarrow import dataset

        if Path(path).is_dir() and not any(Path(path).rglob("*.parq*")):
            raise InputError("this is a folder with no Parquet files", advice="name a file")
        whole = dataset.dataset(str(path), format="parquet", partitioning="hive")
        schemas = [file.physical_schema for file in whole.get_fragments()]
        stored = pyarrow.unify_schemas(schemas, promote_options="permissive")
        # A key is text, like a cell of a text table.
        keys = [pyarrow.field(name, pyarrow.string()) for name in whole.schema.names if name not in stored.names]
        if keys:
            partitioning = dataset.partitioning(pyarrow.schema(keys), flavor="hive")
            whole = dataset.dataset(str(path), format="parquet", partitioning=partitioning)
        files = sorted(whole.get_fragments(), key=lambda file: _in_natural_order(file.path))
        schema = pyarrow.schema([*stored, *keys], _without_narrow_types(stored))

        noted = [column["field_name"] for column in (schema.pandas_metadata or {}).get("columns", ())]
        if set(noted) == set(schema.names):
            return cls(files, pyarrow.schema(map(schema.field, noted), schema.metadata), ())
        return cls(files, schema, tuple(tidy(field.name) for field in keys))

    def described(self, grid: Grid) -> Grid:
        """The rows have an order only if the files are numbered, as part.0 and part.1 are, and there is no key."""
        are_numbered = len({DIGITS.sub("0", file.path) for file in self.files}) == 1
        has_keys = len(self.schema) > len(self.files[0].physical_schema)
        first, *others = indexes = list(map(_index_of, self.files))
        if all(index is not None for index in indexes) and sum(map(len, indexes)) == len(grid.lines):
            grid = replace(grid, row_names=first.append(others))
        return replace(grid, unplaced=self.unplaced, has_order=are_numbered and not has_keys)


def _without_narrow_types(schema: Any) -> dict[bytes, bytes] | None:
    """The first file's notes for pandas, which would cast each column back to that file's type."""
    if (notes := schema.pandas_metadata) is None:
        return None
    for column in notes["columns"]:
        if re.match(r"u?int|float|double", column["numpy_type"], re.IGNORECASE):
            column["numpy_type"] = "object"
    return {b"pandas": json.dumps(notes).encode()}


def _index_of(file: Any) -> Any:
    """A part's own pandas index. One that only counts is kept in the notes, and is lost when the parts are joined."""
    import pandas as pd

    levels = (file.physical_schema.pandas_metadata or {}).get("index_columns") or [None]
    if isinstance(level := levels[0], dict):
        return pd.RangeIndex(level["start"], level["stop"], level["step"], name=level["name"])
    return None


def _in_natural_order(name: str) -> list[Any]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(DIGITS.split(name))]


def frame_of(table: Any) -> tuple[Any, list[Any]]:
    """The columns, after those levels of the saved index that have a name of their own; and those names."""
    frame = table.to_pandas()
    # Parquet stores a category of numbers as plain numbers, and only pandas' notes say what it was.
    for column in (table.schema.pandas_metadata or {}).get("columns", ()):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    taken = (None, *frame.columns)  # After `set_index(drop=False)`, a column has the index's name.
    named = [name for name in frame.index.names if name not in taken and not NAMELESS_INDEX.fullmatch(str(name))]
    return frame.reset_index(named).set_axis(frame.index) if named else frame, named


def _grid(table: Any) -> Grid:
    frame, named = frame_of(table)
    return replace(with_index(frame_grid(frame), named), row_names=frame.index)


def with_index(grid: Grid, named: list[Any]) -> Grid:
    """Mark the columns that only tell the rows apart."""
    return replace(grid, index=(*map(tidy, named), *filter(NAMELESS_INDEX.fullmatch, grid.names)))
