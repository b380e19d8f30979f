"""A grid becomes training data: the options give each column its role."""

import itertools
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from convexclf.errors import InputError, counted, listed
from convexclf.io.arrays import Spread
from convexclf.io.dataset import Dataset
from convexclf.io.encoding import Encoding
from convexclf.io.features import assembly, targets
from convexclf.io.features.columns import (
    ID_ROWS,
    Column,
    check_levels,
    complete_rows,
    read_column,
    read_levels,
)
from convexclf.io.given import Given
from convexclf.io.moments import moments, stays_sparse
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import key
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array, Matrix, Rows

ID_SAMPLE = 1_000  # The first rows show a counter as well as all of them do.
ID_NAMES = ("id", "index", "row.names", "rownames")


@dataclass(frozen=True, eq=False)
class Table:
    """Training data, with where it came from and what was done to it."""

    dataset: Dataset
    lines: Array
    """Per row, its 1-based line in the file."""
    label: str
    encoding: Encoding
    notes: tuple[str, ...]


class Roles(NamedTuple):
    label: str | None
    """None if there are columns of probabilities."""
    probabilities: tuple[str, ...]
    weight: str | None
    offset: str | None
    unused: tuple[str, ...]
    """The columns other than the label that give no feature."""
    categorical: set[str]

    @property
    def numeric(self) -> list[str]:
        """The columns that give no feature and must hold numbers."""
        return [name for name in (*self.probabilities, self.weight, self.offset) if name is not None]


def build_table(grid: Grid, options: ReadOptions) -> Table:
    """Choose the label, rows and features, and check them."""
    if len(grid.lines) < 2:
        raise InputError(f"there is only one row, on {grid.unit} {grid.lines[0]}: a classifier needs two classes")
    roles = roles_of(grid, options)
    label = roles.label
    columns, rows, notes = _complete_columns(grid, roles, options)
    lines = grid.lines[rows]
    answers = {name: columns.pop(name) for name in roles.probabilities or [label or ""]}
    if label is not None and answers[label].levels is not None:
        found = targets.of_labels(grid, label, answers[label], lines, options, literal=label in roles.categorical)
    else:
        found = targets.of_probabilities(grid, answers, rows)
    weights = columns.pop(roles.weight).values if roles.weight else None
    if roles.weight and weights is not None and (weights < 0).any():
        place = grid.place(rows[np.argmax(weights < 0)], roles.weight)
        raise InputError(f"{place} is a negative weight: weights must be 0 or more")
    offset = columns.pop(roles.offset).values if roles.offset else None
    notes += [note for name, c in columns.items() if (note := _describe(grid, name, c, name in roles.categorical))]

    levels = {name: tuple(map(str, column.levels)) for name, column in columns.items() if column.levels}
    X: Matrix | Rows
    if grid.spread is not None:
        X, levels = _spread_on(grid.spread, rows)
        notes += [_about_indicators(grid, name, own) for name, own in levels.items()]
    encoding = Encoding(grid.names, label, found.classes, grid.named, roles.unused, levels)
    encoding = replace(encoding, first_index=grid.first_index, offset=roles.offset)
    if not encoding.features:
        beside = grid.title(next(iter(answers)))
        raise InputError(f"there is no feature beside the label, {beside}: check --separator and --drop")
    if grid.spread is None and grid.matrix is None:
        X = assembly.assemble(list(columns.values()), len(lines))
    elif grid.matrix is not None:
        X = grid.matrix[rows]
        X = X[:, [name not in roles.unused for name in grid.names[1:]]] if roles.unused else X
    dataset = _dataset(X, found, weights, encoding.features)
    if options.standardize:
        means, scales = moments(dataset.rows, dataset.weights)
        encoding = replace(encoding, means=tuple(means.tolist()), scales=tuple(scales.tolist()))
        typed = Given(dataset.matrix, None, means, scales, is_centred=not stays_sparse(X))
        scaled = dataset.rows.mapped(partial(assembly.standardize, means=means, scales=scales))
        dataset = replace(_dataset(scaled, found, weights, encoding.features), given=typed)
        if stays_sparse(X):
            notes.append("Scaled the features without centring them, which keeps the large matrix sparse.")
    if offset is not None:
        dataset = dataset.with_offset(offset)
    if dataset.targets is not None and options.positive is not None:
        raise InputError("--positive names a class, and the targets are probabilities: leave it out")
    return Table(dataset, lines, ", ".join(answers), encoding, (*grid.notes, *notes, *found.notes))


def _spread_on(spread: Spread, rows: Array) -> tuple[Rows, dict[str, tuple[str, ...]]]:
    """The features of the rows that are kept, with only the levels that those use."""
    assert spread.encoding is not None
    levels = dict(spread.encoding.levels)
    if len(rows) == spread.rows.n:
        return spread.rows, levels
    X = spread.rows.subset(rows)
    totals = X.combine(np.ones(X.n))
    is_kept: list[bool] = []
    for name in spread.encoding.sources:
        if name not in levels:
            is_kept.append(True)
            continue
        counts = totals[len(is_kept) :][: len(levels[name]) - 1]
        is_used = np.append(X.n - counts.sum(), counts) != 0
        levels[name] = tuple(itertools.compress(levels[name], is_used))
        is_used[np.argmax(is_used)] = False  # The first of them is the baseline.
        is_kept += is_used[1:].tolist()
    return X if all(is_kept) else X.narrowed(np.flatnonzero(is_kept)), levels


def _complete_columns(grid: Grid, roles: Roles, options: ReadOptions) -> tuple[dict[str, Column], Array, list[str]]:
    """Every column that is used, on the rows that are kept; those rows; and notes."""
    columns = {}
    wanted = np.ones(len(grid.lines), dtype=bool)
    notes: list[str] = []
    if (label := roles.label) is not None:
        columns[label] = targets.read_label(grid, label, options, literal=label in roles.categorical)
        wanted, notes = targets.wanted_rows(columns[label], options.classes)
    skipped = {label, *roles.unused} - {*roles.numeric}
    for name in grid.cells:
        if name in roles.categorical and name not in skipped:
            columns[name] = read_levels(grid, name)
        elif name not in skipped:
            columns[name] = read_column(grid, name, numeric=name in roles.numeric)
    if grid.spread is not None and options.drop_missing:
        is_complete = grid.spread.rows.map(lambda block: ~np.isnan(block).any(axis=1))
        notes += (
            [f"Dropped {counted(lost, 'row')} with a missing feature."]
            if (lost := int(np.sum(wanted & ~is_complete)))
            else []
        )
        wanted = wanted & is_complete
    kept, dropped = complete_rows(grid, columns, wanted, options.drop_missing, training=True)
    columns = {name: column.take(kept) for name, column in columns.items()}
    notes += dropped + [f"In {grid.title(name)}, read {listed(c.merged)}." for name, c in columns.items() if c.merged]
    return columns, np.flatnonzero(kept), notes


def _dataset(X: Matrix | Rows, found: targets.Targets, weights: Array | None, features: tuple[str, ...]) -> Dataset:
    if isinstance(found.y, np.ndarray) and weights is not None and not (totals := np.bincount(found.y, weights)).all():
        raise InputError(
            f"class {found.classes[np.argmin(totals)]!r} has zero weight: give one of its rows some weight"
        )
    dataset = Dataset.of(X, found.y, weights, features=features)
    return replace(dataset, classes=np.array(found.classes), may_hold_rates=found.may_hold_rates)


def roles_of(grid: Grid, options: ReadOptions) -> Roles:
    has_other_roles = options.weight or options.offset or options.probabilities or options.categorical
    if grid.matrix is not None and (has_other_roles or options.label not in (None, grid.label, "1")):
        raise InputError(
            "a LIBSVM file fixes its columns' roles: "
            "leave out --label, --probabilities, --weight, --offset and --categorical"
        )
    if options.probabilities and (options.label or options.classes):
        raise InputError("--probabilities takes the place of a label: leave out --label and --classes")
    weight = grid.find(options.weight, "--weight") if options.weight else None
    offset = grid.find(options.offset, "--offset") if options.offset else None
    probabilities = tuple(grid.find(name, "--probabilities") for name in options.probabilities)
    numeric = [name for name in (*probabilities, weight, offset) if name is not None]
    if len(set(numeric)) < len(numeric):
        raise InputError("one column is named twice among --probabilities, --weight and --offset: give each its own")
    unused = tuple(dict.fromkeys([grid.find(name, "--drop") for name in options.drop] + numeric))
    categorical = {grid.find(name, "--categorical") for name in options.categorical} - {*unused}
    if probabilities:
        return Roles(None, probabilities, weight, offset, unused, categorical)

    remaining = [name for name in grid.names if name not in unused] or grid.names
    label = grid.find(options.label, "--label") if options.label else grid.label or remaining[-1]
    if label not in grid.cells:
        raise InputError("there is no array y: save the data with numpy.savez(path, X=X, y=y)")
    if label in unused:
        role = "the offset" if label == offset else "dropped or be the weight"
        raise InputError(f"{grid.title(label)} is the label, so it cannot also be {role}")
    return Roles(label, (), weight, offset, unused, categorical)


def _describe(grid: Grid, name: str, column: Column, chosen: bool) -> str | None:
    """A note on a feature column that is not plain numbers. A column of identifying text is refused."""
    if column.levels is None:
        if key(name) not in ID_NAMES and not _is_row_id(column.values, first=name == grid.names[0]):
            return None
        return f"Used {grid.title(name)} as a feature, but it looks like a row id: --drop {grid.flag(name)} removes it."
    check_levels(grid, name, column, is_chosen=chosen)
    return _about_indicators(grid, name, column.levels)


def _about_indicators(grid: Grid, name: str, levels: tuple[object, ...]) -> str:
    return (
        f"Made {counted(len(levels) - 1, 'indicator column')} from {grid.title(name)}; the baseline is {levels[0]!r}."
    )


def _is_row_id(values: Array, first: bool) -> bool:
    """Whole numbers that count the rows or, in the first column, hardly ever repeat."""
    head = values[:ID_SAMPLE]
    if len(head) < ID_ROWS or (head != head.round()).any():
        return False
    return bool((np.diff(head) == 1).all() or (first and len(np.unique(head)) > 0.9 * len(head)))
