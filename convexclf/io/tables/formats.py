"""Any supported file becomes a grid. The format comes from the contents, never from the name."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from convexclf.errors import InputError, check_choice, listed
from convexclf.io.options import FORMATS, ReadOptions
from convexclf.io.tables.cells import tidy
from convexclf.io.tables.delimited import read_delimited
from convexclf.io.tables.grid import Grid, check_size, column_names
from convexclf.io.tables.libsvm import is_libsvm, read_libsvm
from convexclf.io.tables.source import PathLike, Source, archive_format, as_utf8, parsing


def read_grid(source: Source, options: ReadOptions, known: Collection[str] = ()) -> Grid:
    """Parse a file. `known` holds names that its header is expected to have."""
    if options.format is not None:
        check_choice("--format", options.format, FORMATS)
    elif source.data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this is an old or password-protected workbook: save it as plain xlsx or CSV")
    elif source.data.startswith(b"\x93NUMPY"):
        raise InputError("a .npy file has no labels: save the data with numpy.savez(path, X=X, y=y)")
    kind = options.format or archive_format(source.data)
    if kind == "parquet" or (kind is None and source.data[:4] == source.data[-4:] == b"PAR1"):
        return _parquet(source.data)
    if kind == "npz":
        return _npz(source.data)
    if kind == "xlsx":
        return read_delimited(
            _sheet(source.data, options.sheet, options.decimal or "."), replace(options, separator="\t"), known
        )
    text = as_utf8(source, options.encoding)
    if kind == "libsvm" or (kind is None and options.separator is None and is_libsvm(text.data)):
        return read_libsvm(text, options.skip_rows, options.first_index)
    return read_delimited(text, options, known)


def frame_grid(frame: Any) -> Grid:
    """A data frame's columns, with rows counted from 1."""
    if frame.empty:
        raise InputError("there are no rows: check the data")
    names = column_names(frame.columns)
    cells = {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    return Grid(names, cells, np.arange(1, len(frame) + 1), unit="row")


def read_folder(path: PathLike) -> Grid:
    """The Parquet files in a folder, as one table."""
    from pyarrow import parquet

    if not any(Path(path).rglob("*.parq*")):
        raise InputError("this is a folder with no Parquet files", advice="name a file")
    with parsing("Parquet"):
        files = parquet.ParquetDataset(str(path))
        check_size(sum(part.metadata.num_rows for part in files.fragments), len(files.schema))
        return _arrow_grid(files.read())


def _parquet(data: bytes) -> Grid:
    from pyarrow import BufferReader, parquet

    with parsing("Parquet"):
        file = parquet.ParquetFile(BufferReader(data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        return _arrow_grid(file.read())


def _arrow_grid(table: Any) -> Grid:
    frame = table.to_pandas()
    # Parquet stores a category of numbers as plain numbers, and only pandas' notes say what it was.
    for column in (table.schema.pandas_metadata or {}).get("columns", ()):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    return frame_grid(frame.reset_index() if all(frame.index.names) else frame)


def _npz(data: bytes) -> Grid:
    with parsing(".npz without pickles"), np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        names = {name.lower(): name for name in arrays}
        if "x" not in names:
            raise InputError(f"holds {listed(arrays)} but no X: save the data with numpy.savez(path, X=X, y=y)")
        X = arrays[names["x"]]
        y = arrays[names["y"]] if "y" in names else None
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise InputError(f"X has shape {X.shape} and type {X.dtype}: save rows × features of real numbers")
        frame = pd.DataFrame(X.astype(float), columns=[f"x{j}" for j in range(X.shape[1])])
        if y is not None:
            if y.shape not in ((len(X),), (len(X), 1)):
                raise InputError(f"y has shape {y.shape} but X has {len(X)} rows: save one label per row")
            frame["y"] = np.char.decode(y.ravel()) if y.dtype.kind == "S" else y.ravel()
    return replace(frame_grid(frame), named=False, label="y")


def _sheet(data: bytes, wanted: str | None, decimal: str) -> Source:
    """A worksheet as tab-separated text, a line per row, so that it shares the rules for titles and headers."""
    from openpyxl import load_workbook

    with parsing("xlsx"):
        sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        titles = [sheet.title for sheet in sheets]
        if wanted is not None:
            choices = {str(k): sheet for k, sheet in enumerate(sheets, 1)} | dict(zip(titles, sheets, strict=True))
            if wanted not in choices:
                raise InputError(f"--sheet {wanted}: there is no such sheet; choose from {listed(titles)}")
            sheets = [choices[wanted]]
        contents = {sheet.title: _rows(sheet, decimal) for sheet in sheets if wanted or sheet.sheet_state == "visible"}
    tables = [title for title, rows in contents.items() if sum(sum(map(bool, row)) > 1 for row in rows) > 1]
    if len(tables) > 1:
        raise InputError(f"the sheets {listed(tables)} all hold tables", advice="choose one with --sheet")
    title = (tables or list(contents) or titles)[0]
    rows = contents.get(title, [])
    width = max(map(len, rows), default=0)
    check_size(len(rows), width)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return Source(text.getvalue().encode(), notes=(f"Read the sheet {title!r}.",) if len(titles) > 1 else ())


def _rows(sheet: Any, decimal: str) -> list[list[str]]:
    def text(cell: object) -> str:
        if isinstance(cell, float):  # A fourth decimal keeps 1.234 from being taken for grouped thousands.
            return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell)).replace(".", decimal)
        return "" if cell is None else tidy(cell)

    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    return [list(map(text, row)) for row in sheet.values]
