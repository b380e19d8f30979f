"""Labels that are kept in a second file, one for each row of the first."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd

from convexclf.errors import InputError, listed
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import is_word, key
from convexclf.io.tables.formats import read_grid
from convexclf.io.tables.grid import Grid, unnamed
from convexclf.io.tables.source import Source, reading

LABEL = "label"


def with_labels(grid: Grid, source: Source, options: ReadOptions) -> Grid:
    """The grid with the second file's labels as its last column, in place of any that its format holds."""
    path = str(options.labels)
    with reading(path):
        labels = _one_per_row(source, options, len(grid.lines))
        shared = _shared_columns(grid, labels)
        column = _label_column(labels, shared, options.label)
    name = grid.label or (column if labels.named and column not in grid.names else LABEL)
    if name != grid.label and name in grid.names:
        raise InputError(f"the file has a column {name!r} of its own", advice="rename it, or leave out --labels")
    names = grid.names if name in grid.names else (*grid.names, name)
    cells = grid.cells | {name: labels.cells[column]}
    return replace(grid, names=names, cells=cells, label=name, label_file=(path, labels))


def _one_per_row(source: Source, options: ReadOptions, n: int) -> Grid:
    """A first line is a header only if it looks like one and the labels would otherwise be one too many."""
    plain = ReadOptions(encoding=options.encoding, header=False)
    labels = read_grid(source, plain)
    if len(labels.lines) == 1 and len(labels.cells) == n:
        return Grid((LABEL,), {LABEL: pd.concat(labels.cells.values(), ignore_index=True)}, np.ones(n, int), False)
    if labels.separator == " " and is_word(str(labels.cells[labels.names[0]].iloc[-1])):
        plain = replace(plain, separator="\t")  # The spaces are inside the labels.
        labels = read_grid(source, plain)
    with contextlib.suppress(InputError):  # The first line may be in doubt, and the count settles that.
        if len((headed := read_grid(source, replace(plain, header=None))).lines) == n:
            return headed
    if len(labels.lines) != n:
        raise InputError(f"there are {len(labels.lines):,} labels for {n:,} rows", advice="give one label per row")
    return labels


def _shared_columns(grid: Grid, labels: Grid) -> list[str]:
    """Columns such as an id, which both files have. They show whether the rows are in the same order."""
    if len(labels.names) == 1 or not (grid.named and labels.named):
        return []
    shared = {name: own for name in labels.names if (own := grid.match(name)) in grid.cells}
    for name, own in shared.items():
        for row, cells in enumerate(zip(labels.cells[name], grid.cells[own], strict=True)):
            if cells[0] != cells[1] and key(cells[0]) != key(cells[1]):
                fault = f"{labels.place(row, name)} holds {cells[0]!r}, where the data has {cells[1]!r}"
                raise InputError(fault, advice="sort both files into the same order")
    return list(shared)


def _label_column(labels: Grid, shared: list[str], wanted: str | None) -> str:
    if wanted is not None:
        return labels.find(wanted, "--label")
    row_names = (*labels.index, unnamed(0)) if labels.named else ()
    others = [name for name in labels.names if name not in (*shared, *row_names)] or list(labels.names)
    if len(others) > 1:
        fault = f"there are several columns ({listed(others)})"
        raise InputError(fault, advice="name the labels with --label", mend={"label": labels.flag(others[-1])})
    return others[0]
