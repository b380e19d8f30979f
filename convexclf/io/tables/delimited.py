"""CSV, TSV and whitespace tables, parsed by pandas."""

import contextlib
import csv
import io
import re
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from convexclf.errors import InputError, check_choice
from convexclf.io.options import ReadOptions
from convexclf.io.tables import layout
from convexclf.io.tables.cells import is_word, number_style
from convexclf.io.tables.grid import Grid, column_names
from convexclf.io.tables.layout import Row
from convexclf.io.tables.source import Source
from convexclf.rows import Array

HEAD_BYTES = 2**18  # The layout is judged from this much text, or from more if the lines are long.
# Up to this size a column's type is judged from all its cells, so pandas has no mixed types to warn of. On a larger
# file that would take more memory and keep pandas to one core. Mixed columns are converted cell by cell either way.
WHOLE_BYTES = 5 * 2**20
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
END = "␄"
RAGGED = "quote cells that hold the separator, or give --separator or --skip-rows"
# Before 3.1, pandas rounds numbers correctly only on request. From 3.1 it always does, and warns of the request.
PANDAS_ROUNDS_CORRECTLY = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


def read_delimited(source: Source, options: ReadOptions) -> Grid:
    """Parse a UTF-8 table."""
    if b"\n" not in source.data:  # Old Mac line ends.
        source = replace(source, data=source.data.replace(b"\r", b"\n"), path=None)
    head = _head(source.data, options.skip_rows)
    separator = SEPARATOR_NAMES.get(options.separator or "", options.separator)
    separator = separator or layout.find_separator(head, options.skip_rows)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"--separator {separator!r}: give one ASCII character, 'tab' or 'space'")
    if not (rows := layout.sample(head, separator, options.skip_rows)):
        raise InputError("there are no rows: check the file" + (" and --skip-rows" if options.skip_rows else ""))
    title, header, body = layout.split(rows, options.header, source.known)
    if not body:
        raise InputError(f"there are no rows below the header on line {rows[-1].line}: check the file")
    texts = [(row.line, cell) for row in body for cell in row.cells]
    decimal, grouped = (options.decimal, True) if options.decimal else number_style(texts, separator)
    check_choice("--decimal", decimal, (".", ","))

    frame = _parse(source, body, header, separator, decimal)
    lines = body[0].line + (_offsets(frame) if b'"' in source.data else np.arange(len(frame)))
    notes = list(source.notes)
    if title:
        text = " ".join(filter(None, title[0].cells))[:60]
        notes.append(f"Skipped the title above line {(header or body[0]).line}, which begins {text!r}.")
    if lines[-1] - lines[0] >= len(lines):
        notes.append(f"A quoted cell on line {lines[np.argmax(np.diff(lines) > 1)]} runs over several lines.")
    if (blank := _blank(frame)).any():
        frame = frame[~blank]
        lines = lines[~blank]
    headings = _headings(frame, header, body, lines)
    names = column_names(list(headings.values()))
    cells = {name: frame[j] for name, j in zip(names, headings, strict=True)}
    grid = Grid(names, cells, lines, header is not None, notes=tuple(notes))
    return replace(grid, separator=separator, decimal=decimal, grouped=grouped)


def _head(data: bytes, skip: int) -> str:
    if skip < 0:
        raise InputError(f"--skip-rows {skip}: give a number of lines, 0 or more")
    size = HEAD_BYTES
    while size < len(data) and data.count(b"\n", 0, size) < skip + layout.SAMPLE_ROWS:
        size *= 2
    return (data if size >= len(data) else data[: data.rfind(b"\n", 0, size)]).decode()


def _below(data: bytes, lines: int) -> io.BytesIO:
    stream = io.BytesIO(data)
    stream.seek(max((end.end() for end in islice(re.finditer(rb"\r\n?|\n", data), lines)), default=0))
    return stream


def _parse(source: Source, body: list[Row], header: Row | None, separator: str, decimal: str) -> Any:
    """One row per record from the first data row on, with a spare column that catches overlong rows."""
    width = max(len(row.cells) for row in [*body, header or body[0]]) + 1
    # pandas reads a path on several cores. Its own way of skipping rows trips over stray quotes in a title.
    direct = source.path is not None and body[0].line <= 1 + (header is not None) and separator != " "
    skipped = body[0].line - 1
    exact = {} if PANDAS_ROUNDS_CORRECTLY else {"float_precision": "round_trip"}
    try:
        return pd.read_csv(
            source.path if direct else _below(source.data, skipped),
            sep=r"\s+" if separator == " " else separator,
            decimal="." if decimal == separator else decimal,
            skiprows=skipped if direct else 0,
            names=range(width),
            header=None,
            compression=None,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=len(source.data) > WHOLE_BYTES,
            **exact,
        )
    except (ValueError, OverflowError) as error:
        _check_records(source, separator, skipped, width)
        raise InputError(f"not readable as a table ({str(error).strip()})", advice=RAGGED) from None


def _check_records(source: Source, separator: str, skip: int, width: int) -> None:
    """Name the line that pandas could not parse. An open quote swallows the last line that is added here."""
    line = skip + 1
    with contextlib.suppress(csv.Error):  # A cell past csv's size limit is an open quote too.
        for row in layout.records(f"{source.data.decode()}\n{END}", separator, skip):
            if row.cells == [END]:
                return
            if len(row.cells) > width and not row.cells[-1].endswith(END):
                raise InputError(f"line {row.line} has {len(row.cells)} cells, too many", advice=RAGGED) from None
            line = row.line if row.cells and row.cells[-1].endswith(END) else row.next_line
    raise InputError(f"a quote on line {line} never ends: close or remove it") from None


def _offsets(frame: Any) -> Array:
    """How many lines below the first each record starts, given that quoted cells may hold line breaks."""
    lines = np.arange(len(frame))
    for j, dtype in frame.dtypes.items():
        if dtype.kind == "O" and (text := frame[j].astype("str")).str.contains("\n", regex=False).any():
            lines[1:] += np.cumsum(text.str.count("\n").fillna(0).to_numpy(int))[:-1]
    return lines


def _empty(column: Any) -> Array:
    empty = column.isna()
    return np.asarray(empty | (column.astype("str").str.strip() == "") if column.dtype.kind == "O" else empty)


def _blank(frame: Any) -> Array:
    blank = np.ones(len(frame), dtype=bool)
    for j in sorted(frame, key=lambda j: frame[j].dtype.kind == "O"):  # Numbers rule most rows out cheaply.
        blank[blank] = _empty(frame[j] if blank.all() else frame[j][blank])
        if not blank.any():
            break
    return blank


def _has_row_names(body: list[Row]) -> bool:
    names = [row.cells[0] for row in body]
    counting = all(map(str.isdecimal, names)) and names == sorted(names, key=int)
    return len(set(names)) == len(names) and (counting or all(map(is_word, names)))


def _headings(frame: Any, header: Row | None, body: list[Row], lines: Array) -> dict[int, str]:
    """The heading of each column that has a heading or a value."""
    lengths = [len(row.cells) for row in body]
    width = max(set(lengths), key=lengths.count)
    headings = header.cells if header else [""] * width
    if width == len(headings) + 1 and not _empty(frame[width - 1]).all() and width > 2 and _has_row_names(body):
        headings = ["", *headings]  # R writes no heading above its row names.
    for j in range(len(headings), frame.shape[1]):
        if not (empty := _empty(frame[j])).all():
            expected = f"the header on line {header.line} has" if header else "most rows have"
            raise InputError(
                f"line {lines[np.argmin(empty)]} has more cells than the {len(headings)} that {expected}", advice=RAGGED
            )
    return {j: heading for j, heading in enumerate(headings) if heading or not _empty(frame[j]).all()}
