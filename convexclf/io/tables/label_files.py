"""Labels that are kept in a second file, one for each row of the first.

A label that is shifted by one row would go unnoticed, so no line is taken for a header or for a label just because that
makes the count come out right.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from convexclf.data.arrays import is_reordered, is_same_key
from convexclf.errors import InputError, counted, listed
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import LABEL_NAMES, MISSING, is_word, key
from convexclf.io.tables.detection import binary_format
from convexclf.io.tables.formats import read_grid
from convexclf.io.tables.grid import Grid, unnamed
from convexclf.io.tables.source import Source, as_utf8, reading
from convexclf.rows import Array

LABEL = "label"
SAME_ORDER = "sort both files into the same order"


def with_labels(grid: Grid, source: Source, options: ReadOptions) -> Grid:
    """The grid with the second file's labels as its last column, in place of any that its format holds."""
    path = str(options.labels)
    with reading(path):
        labels = _one_per_row(source, options, grid)
        if _has_gaps(labels.lines) and _has_gaps(grid.lines) and np.ptp(labels.lines - grid.lines):
            raise InputError("its empty rows are not where the data's are", advice="remove or fill them in both files")
        shared = _shared_columns(grid, labels)
        if not grid.has_order and not _has_a_key(grid, labels, shared):
            raise InputError(
                "the data's folder does not record the order of its rows, so these labels cannot be paired with them",
                advice="save the labels as a column of the data, or give both an id column",
            )
        column = _label_column(labels, shared, options.label)
    name = grid.label or (column if labels.named and column not in grid.names else LABEL)
    if name != grid.label and name in grid.names:
        raise InputError(f"the file has a column {name!r} of its own", advice="rename it, or leave out --labels")
    values = labels.with_cells([column]).cells[column]
    names = grid.names if name in grid.names else (*grid.names, name)
    cells = grid.cells | {name: values}
    return replace(grid, names=names, cells=cells, label=name, label_file=(Path(path).name, labels))


def _one_per_row(source: Source, options: ReadOptions, grid: Grid) -> Grid:
    n = len(grid.lines)
    plain = ReadOptions(encoding=options.encoding, decimal=options.decimal, header=False)
    if _has_a_label_per_line(source, plain):
        return _one_column(source, replace(plain, separator="\t"), grid)
    labels = read_grid(source, plain)
    if len(labels.lines) == 1 and len(labels.cells) == n:
        return Grid((LABEL,), {LABEL: pd.concat(labels.cells.values(), ignore_index=True)}, np.ones(n, int), False)
    if labels.separator is not None and len(labels.names) == 1:
        return _one_column(source, replace(plain, separator=labels.separator), grid)
    if labels.separator is not None:
        has_row_names = re.match(rb'(\xef\xbb\xbf)?("")?[,;\t]', source.data) is not None
        labels = read_grid(source, replace(plain, header=has_row_names or options.header))
    if len(labels.lines) != n:
        raise _wrong_count(len(labels.lines), n)
    return labels


def _has_a_label_per_line(source: Source, plain: ReadOptions) -> bool:
    """Whether a text file's spaces or decimal commas lie inside its labels. Labels repeat, and ids do not."""
    separators = b"\t;|" if plain.decimal == "," else b"\t;|,"
    if binary_format(source.data) or any(mark in source.data for mark in separators):
        return False
    lines = [line for line in as_utf8(source, plain.encoding).data.decode().splitlines() if line.strip()]
    distinct = set(lines)
    are_words = len(distinct) <= len(lines) / 2 + 1 and all(is_word(line.split()[0]) for line in distinct)
    return len(lines) > 1 and (are_words or all(len(line.split()) == 1 for line in distinct))


def _one_column(source: Source, plain: ReadOptions, grid: Grid) -> Grid:
    """A title and a header are the words at the top that never recur. A blank line may be a missing label."""
    n = len(grid.lines)
    if not binary_format(source.data):  # pandas writes a missing value so.
        source = replace(source, data=re.sub(rb'(?m)^""(?=\r?$)', b"?", source.data), path=None)
    labels = read_grid(source, plain)
    keys = pd.Series([str(cell) for cell in labels.cells[labels.names[0]]])
    keys = keys.map({text: key(text) for text in keys.unique()})
    is_text = keys.map({text: is_word(text) for text in keys.unique()})
    is_zero_a_header = keys[0] == "0" and (is_text[1:].all() or _is_headed_by_zero(source.data))
    above = int(np.argmin(~keys.duplicated(keep=False) & is_text)) or int(is_zero_a_header)
    if above and len(set(keys[above:]) - MISSING) < 2:  # The last of those is the only row of the second class.
        above -= 1
    below = f" below the header on line {labels.lines[above - 1]}" if above else ""
    may_be_headed = not above and keys[0] == "0"
    if above:
        labels = read_grid(source, replace(plain, skip_rows=int(labels.lines[above - 1])))

    lines = labels.lines
    if _has_gaps(lines) and (len(lines) != n or may_be_headed):
        (column,) = labels.cells.values()
        every = np.arange(lines[0], lines[-1] + 1)
        labels = replace(labels, cells={labels.names[0]: column.set_axis(lines).reindex(every)}, lines=every)
    if len(labels.lines) != n:
        is_one_over = may_be_headed and len(labels.lines) == n + 1 and not _has_gaps(grid.lines)
        raise _wrong_count(len(labels.lines), n, below, "; if the first 0 is pandas' header, remove it" * is_one_over)
    return labels


def _has_gaps(lines: Array) -> bool:
    return len(np.unique(np.diff(lines))) > 1


def _is_headed_by_zero(data: bytes) -> bool:
    """pandas heads a column that has no name with 0. That shows only if no label is written so."""
    return [found.start() for found in re.finditer(rb"(?m)^0\r?$", data)] == [0]


def _wrong_count(count: int, n: int, where: str = "", hint: str = "") -> InputError:
    return InputError(f"it has {counted(count, 'label')}{where} for {n:,} rows", advice=f"give one for each row{hint}")


def _shared_columns(grid: Grid, labels: Grid) -> list[str]:
    """Columns such as an id, which both files have. They show whether the rows are in the same order."""
    if grid.row_names is not None and labels.row_names is not None and is_reordered(labels.row_names, grid.row_names):
        raise InputError("its index is the data's, in another order", advice=SAME_ORDER)
    if len(labels.names) == 1 or not (grid.named and labels.named):
        return []
    shared = {name: own for name in labels.names if (own := grid.match(name)) is not None}
    ours = labels.with_cells(shared).cells
    theirs = grid.with_cells(shared.values()).cells
    for name, own in shared.items():
        for row, (one, other) in enumerate(zip(_texts(ours[name]), _texts(theirs[own]), strict=True)):
            if one != other and key(one) != key(other):
                raise InputError(f"{labels.place(row, name)} holds {one!r}, and the data {other!r}", advice=SAME_ORDER)
    return list(shared)


def _has_a_key(grid: Grid, labels: Grid, shared: list[str]) -> bool:
    """Whether what both files have, and agree on, tells every row apart."""
    keys = list(zip(*(_texts(labels.with_cells([name]).cells[name]) for name in shared), strict=True))
    return len(set(keys)) == len(grid.lines) or is_same_key(grid.row_names, labels.row_names)


def _texts(column: Any) -> list[str]:
    return ["" if is_missing else str(cell) for cell, is_missing in zip(column, column.isna(), strict=True)]


def _label_column(labels: Grid, shared: list[str], wanted: str | None) -> str:
    if wanted is not None and (labels.named or len(labels.names) > 1):
        return labels.find(wanted, "--label")
    if labels.label in labels.cells:
        return labels.label
    row_names = (*labels.index, unnamed(0)) if labels.named else ()
    others = [name for name in labels.names if name not in (*shared, *row_names)] or list(labels.names)
    if len(others) == 1:
        return others[0]
    repeating = [name for name in others if name in labels.cells and _could_hold_classes(labels.cells[name])]
    likely = [name for name in others if key(name) in LABEL_NAMES] or repeating
    mend = {"label": labels.flag(likely[0])} if len(likely) == 1 else None
    raise InputError(f"it has several columns ({listed(others)})", advice="name the labels with --label", mend=mend)


def _could_hold_classes(column: Any) -> bool:
    return 1 < len(set(_texts(column))) <= len(column) / 2
