"""A grid becomes the features that a fitted model expects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from convexclf.data.encoding import Encoding
from convexclf.data.moments import standardize
from convexclf.errors import InputError, counted, listed
from convexclf.io.features import assembly
from convexclf.io.features.columns import Column, read_categories, read_column, read_levels
from convexclf.io.features.missing import Gaps
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import LABEL_NAMES, key, tidy
from convexclf.io.tables.grid import Grid, column_names
from convexclf.io.tables.lists import widened
from convexclf.io.troubles import noting, refuse_any
from convexclf.rows import Array, Matrix


@dataclass(frozen=True, eq=False)
class Features:
    """Rows to predict."""

    X: Matrix
    lines: Array
    labels: Array | None
    """Per row its class, if the file gives one of the model's classes on every row."""
    notes: tuple[str, ...]
    offset: Array | None = None


def build_features(grid: Grid, encoding: Encoding, options: ReadOptions) -> Features:
    """Repeat on new rows what was done to the training file."""
    offset = None
    if grid.first_index is not None:
        if options.offset or encoding.offset:
            raise InputError("a LIBSVM file has no column for the offset: give a table")
        label = grid.label
        kept = np.ones(len(grid.lines), dtype=bool)
        X, notes = _sparse(grid, encoding)
    else:
        grid = _with_lists_widened(grid, encoding)
        chosen = grid.find(options.offset, "--offset") if options.offset else None
        if options.label and not grid.label_file:
            grid = replace(grid, label=grid.find(options.label, "--label"))
        elif grid.label not in grid.names and encoding.label in grid.names:  # An array that has its label inside.
            grid = replace(grid, label=None)
        place, notes = _locate(grid, encoding, chosen)
        label = grid.label or place.get(encoding.label or "")
        if chosen is None and encoding.offset is not None and (chosen := place.get(encoding.offset)) is None:
            raise InputError(f"the model needs the offset column {encoding.offset!r}: add it, or name it with --offset")
        levels = {place[source]: own for source, own in encoding.levels.items()}
        found = [place[source] for source in encoding.sources]
        grid = grid.with_cells([chosen, *levels])
        columns, kept, dropped = _columns(grid, [*found, *filter(None, [chosen])], levels, options)
        offset = None if chosen is None else columns[chosen].values
        X = assembly.of_grid(grid, found, columns, np.flatnonzero(kept))
        notes += dropped
    if encoding.standardized:
        X = standardize(X, np.array(encoding.means), np.array(encoding.scales))
    labels = None
    grid = grid.with_cells([label])
    if label in grid.cells:
        codes = _recode(read_levels(grid, label), encoding.classes)
        if (unknown := ~(codes >= 0) & kept).any():
            notes.append(
                f"Ignored the labels: {grid.place(int(np.argmax(unknown)), label)} is not a class of the model."
            )
        else:
            labels = np.array(encoding.classes)[codes[kept].astype(int)]
    return Features(X, grid.lines[kept], labels, (*grid.notes, *notes), offset)


def _with_lists_widened(grid: Grid, encoding: Encoding) -> Grid:
    entries = {name: widened(name, column, encoding.sources) for name, column in grid.cells.items()}
    names = tuple(entry for name in grid.names for entry in entries.get(name, [name]))
    cells = {entry: column for own in entries.values() for entry, column in own.items()}
    return grid if names == grid.names else replace(grid, names=column_names(names), cells=cells)


def _columns(
    grid: Grid, names: list[str], levels: dict[str, tuple[str, ...]], options: ReadOptions
) -> tuple[dict[str, Column], Array, list[str]]:
    """The columns of cells on the rows that are kept, a mask of those rows, and notes.

    A row that is dropped for a missing value may hold a level that the model never saw.
    """
    troubles: list[InputError] = []
    columns = {}
    for name in filter(grid.cells.__contains__, names):
        with noting(troubles, can_be_mended=False):
            columns[name] = (
                recoded(grid, name, levels[name]) if name in levels else read_column(grid, name, numeric=True)
            )
    gaps = Gaps.of(grid, columns, np.ones(len(grid.lines), dtype=bool))
    gaps = replace(gaps, categorical=())
    kept = gaps.complete
    if gaps.are_in_the_way(may_drop_rows=options.drop_missing):
        troubles.append(gaps.of_rows())
    for name in filter(columns.__contains__, levels):
        with noting(troubles):
            check_seen(grid, name, columns[name], kept)
    refuse_any(troubles)
    return {name: Column(own.values[kept], own.levels) for name, own in columns.items()}, kept, gaps.notes()


def _locate(grid: Grid, encoding: Encoding, offset: str | None) -> tuple[dict[str, str], list[str]]:
    """The grid's column for each of the training file's that it has, and notes. An unnamed label is called ""."""
    if grid.named:
        place = {column: name for column in encoding.columns if (name := grid.match(column))}
        if len({place[source] for source in encoding.sources if source in place}) == len(encoding.sources):
            return place, []
        if encoding.named:
            lacking = [repr(source) for source in encoding.sources if not grid.match(source)]
            raise InputError(f"the model needs the column {listed(lacking)}: add it; the file has {listed(grid.names)}")
    label = encoding.label or ""
    full = [*encoding.columns] if encoding.label else [*encoding.columns, label]
    layouts = [[name for name in full if name != label], list(encoding.sources)]
    if grid.label is None:
        layouts = [full, *layouts]
    if offset is not None:  # It has been found already, wherever it stands.
        layouts = [[name for name in layout if name != encoding.offset] for layout in layouts]
    names = [name for name in grid.names if name not in (grid.label, offset, *grid.index)]
    layout = next((layout for layout in layouts if len(layout) == len(names)), None)
    if layout is None:
        widths = " or ".join(map(str, dict.fromkeys(map(len, layouts))))
        raise InputError(
            f"the file has {counted(len(names), 'column')} to match by position, but the model needs {widths}: "
            "lay it out like the training file, or name its label with --label" + ", or add a header" * encoding.named
        )
    place = dict(zip(layout, names, strict=True))
    if label in place:
        _check_label_is_in_place(grid, place[label], names, encoding)
    note = f"Matched the columns by position, {'with' if label in place else 'without'} the label."
    return (place | {label: grid.label}, []) if grid.label else (place, [note])


def _check_label_is_in_place(grid: Grid, label: str, names: list[str], encoding: Encoding) -> None:
    """Refuse to match by position if the classes are in another column, since every feature would then be shifted.

    A feature may happen to hold the classes' values, so that column must be headed as a label. Or else the model must
    come from a LIBSVM file, whose first place for the label says nothing of a table's.
    """

    def is_classes(name: str) -> bool:
        return bool((_recode(read_levels(grid.with_cells([name]), name), encoding.classes) >= 0).all())

    is_placeholder = read_levels(grid.with_cells([label]), label).width < 1
    is_from_libsvm = encoding.first_index is not None and not is_placeholder
    for end in (names[-1], names[0]):
        if end != label and (key(end) in LABEL_NAMES or is_from_libsvm) and is_classes(end) and not is_classes(label):
            fault = f"{grid.title(label)} is where the label was in training, but the classes are in {grid.title(end)}"
            raise InputError(fault, advice="name the label with --label", mend={"label": grid.flag(end)})


def _recode(column: Column, known: tuple[object, ...]) -> Array:
    """Per row, the position of its level in `known`: −1 if it is not there, NaN if it is missing."""
    position = {key(level): k for k, level in enumerate(known)}
    exact = {str(level): k for k, level in enumerate(known)}
    places = [exact.get(str(level), position.get(key(level), -1)) for level in column.levels or ()]
    codes = np.array([*places, np.nan])
    return np.asarray(codes[np.nan_to_num(column.values, nan=-1).astype(int)])


def recoded(grid: Grid, name: str, levels: tuple[str, ...]) -> Column:
    """The column in a fitted model's levels, with −1 for one that the model never saw."""
    is_category = grid.cells[name].dtype.name == "category"
    column = read_categories(grid, name) if is_category else read_levels(grid, name)
    if len(set(map(key, levels))) < len(levels) and not is_category:  # Categories can differ in case alone.
        if grid.cells[name].dtype.kind in "iuf":
            fault = (
                f"{grid.title(name)} is read as numbers, which cannot tell the model's levels {listed(levels)} apart"
            )
            raise InputError(fault, advice="give it as a category, in ARFF, Parquet or a data frame")
        column = read_categories(replace(grid, cells={name: grid.cells[name].astype("category")}), name)
    codes = _recode(column, levels)
    for k, level in enumerate(column.levels or ()):
        if key(level) == "na" and "na" not in map(key, levels):
            codes[column.values == k] = np.nan
    return Column(codes, levels)


def check_seen(grid: Grid, name: str, column: Column, among: Array | bool = True) -> None:
    """Refuse a level that the model never saw, on the rows `among`."""
    if (unseen := (column.values < 0) & among).any():
        row = int(np.argmax(unseen))
        cell = grid.cells[name].iloc[row : row + 1].tolist()[0]
        fault = f"{grid.place(row, name)} holds {tidy(cell) if isinstance(cell, str) else cell!r}"
        advice = f"use one of {listed(column.levels or ())}, or fit the model again"
        raise InputError(f"{fault}, which the model never saw", advice=advice)


def _sparse(grid: Grid, encoding: Encoding) -> tuple[Matrix, list[str]]:
    """A LIBSVM matrix cut or padded to the training file's width."""
    if encoding.levels:
        raise InputError(f"the model needs the text column {listed(encoding.levels)}: give a table, not a LIBSVM file")
    names = [name for name in encoding.columns if name != encoding.label]
    X = sparse.csr_array(grid.matrix, copy=True)
    notes = []
    if encoding.first_index is None:
        notes.append(f"Took index {grid.first_index} as the first feature; --first-index sets it.")
    if extra := X.shape[1] - min(X.shape[1], len(names)):
        notes.append(f"Ignored {counted(extra, 'feature')} past the model's {len(names):,}.")
    X.resize((X.shape[0], len(names)))
    return X[:, [name not in encoding.unused for name in names]] if encoding.unused else X, notes
