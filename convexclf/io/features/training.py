"""A grid becomes training data: the options give each column its role."""

from dataclasses import dataclass, replace

import numpy as np

from convexclf.errors import InputError, listed
from convexclf.io.dataset import Dataset
from convexclf.io.encoding import Encoding
from convexclf.io.features import assembly
from convexclf.io.features.columns import (
    FEW_LEVELS,
    ID_ROWS,
    MAX_LEVELS,
    Column,
    check_levels,
    complete_rows,
    counted,
    read_column,
    read_labels,
    read_levels,
)
from convexclf.io.given import Given
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import Value, key
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array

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


def build_table(grid: Grid, options: ReadOptions) -> Table:
    """Choose the label, rows and features, and check them."""
    if len(grid.lines) < 2:
        raise InputError(f"there is only one row, on {grid.unit} {grid.lines[0]}: a classifier needs two classes")
    label, weight, unused, categorical = _roles(grid, options)
    columns = {label: read_labels(grid, label, literal=label in categorical)}
    wanted, notes = _wanted_rows(columns[label], options.classes)
    for name in grid.cells:
        if name == weight or name not in {label, *unused}:
            read = read_levels(grid, name) if name in categorical else read_column(grid, name, numeric=name == weight)
            columns[name] = read
    kept, dropped = complete_rows(grid, columns, wanted, options.drop_missing, training=True)
    columns = {name: column.take(kept) for name, column in columns.items()}
    notes += dropped + [f"In {grid.title(name)}, read {listed(c.merged)}." for name, c in columns.items() if c.merged]
    labels = columns.pop(label)
    lines = grid.lines[kept]
    classes = _classes(grid, label, labels, options, label in categorical)
    weights = columns.pop(weight).values if weight else None
    if weight and weights is not None and (weights < 0).any():
        row = np.flatnonzero(kept)[np.argmax(weights < 0)]
        raise InputError(f"{grid.place(row, weight)} is a negative weight: weights must be 0 or more")
    notes += [note for name, c in columns.items() if (note := _describe(grid, name, c, name in categorical))]
    notes += [
        f"Class {level!r} has one row, on {grid.unit} {lines[np.argmax(labels.values == k)]}."
        for k, (level, count) in enumerate(zip(labels.levels or (), np.bincount(labels.values), strict=True))
        if count == 1 and len(classes) > 2
    ]

    levels = {name: tuple(map(str, column.levels)) for name, column in columns.items() if column.levels}
    encoding = Encoding(grid.names, label, classes, grid.named, unused, levels, first_index=grid.first_index)
    if not encoding.features:
        raise InputError(f"there is no feature beside the label, {grid.title(label)}: check --separator and --drop")
    if grid.matrix is None:
        X = assembly.assemble(list(columns.values()), len(lines))
    else:
        X = grid.matrix[kept][:, [name not in unused for name in grid.names[1:]]] if unused else grid.matrix[kept]
    # Classes go in as their positions, which spares sorting a million texts.
    order = [(labels.levels or ()).index(level) for level in classes]
    codes = np.argsort(order)[labels.values]
    if weights is not None and not (totals := np.bincount(codes, weights)).all():
        raise InputError(f"class {classes[np.argmin(totals)]!r} has zero weight: give one of its rows some weight")
    dataset = replace(Dataset.of(X, codes, weights, features=encoding.features), classes=np.array(classes))
    if options.standardize:
        means, scales = assembly.moments(dataset.X, dataset.weights)
        encoding = replace(encoding, means=tuple(means.tolist()), scales=tuple(scales.tolist()))
        scaled = Dataset.of(assembly.standardize(dataset.X, means, scales), codes, weights, features=encoding.features)
        typed = Given(dataset.X, None, means, scales, is_centred=not assembly.stays_sparse(X))
        dataset = replace(scaled, classes=dataset.classes, given=typed)
        if assembly.stays_sparse(X):
            notes.append("Scaled the features without centring them, which keeps the large matrix sparse.")
    return Table(dataset, lines, label, encoding, (*grid.notes, *notes))


def _roles(grid: Grid, options: ReadOptions) -> tuple[str, str | None, tuple[str, ...], set[str]]:
    """The label, the weights, the columns that give no feature, and the categorical ones."""
    if grid.matrix is not None and (
        options.weight or options.categorical or options.label not in (None, grid.label, "1")
    ):
        raise InputError("a LIBSVM file fixes its columns' roles: leave out --label, --weight and --categorical")
    weight = grid.find(options.weight, "--weight") if options.weight else None
    unused = tuple(dict.fromkeys([grid.find(name, "--drop") for name in options.drop] + ([weight] if weight else [])))
    remaining = [name for name in grid.names if name not in unused] or grid.names
    label = grid.find(options.label, "--label") if options.label else grid.label or remaining[-1]
    if label not in grid.cells:
        raise InputError("there is no array y: save the data with numpy.savez(path, X=X, y=y)")
    if label in unused:
        raise InputError(f"{grid.title(label)} is the label, so it cannot also be dropped or be the weight")
    return label, weight, unused, {grid.find(name, "--categorical") for name in options.categorical} - {*unused}


def _position(levels: tuple[Value, ...], wanted: str, option: str) -> int:
    keys = [key(level) for level in levels]
    if key(wanted) not in keys:
        raise InputError(f"{option} {wanted}: no row has that label; the labels are {listed(levels)}")
    return keys.index(key(wanted))


def _wanted_rows(labels: Column, classes: tuple[str, ...] | None) -> tuple[Array, list[str]]:
    if classes is None:
        return np.ones(len(labels.values), dtype=bool), []
    chosen = [_position(labels.levels or (), name, "--classes") for name in classes]
    if len(set(chosen)) < max(2, len(chosen)):
        raise InputError(f"--classes {' '.join(classes)}: name two different classes")
    wanted = np.isin(labels.values, chosen) | np.isnan(labels.values)
    return wanted, [] if wanted.all() else [f"Left out {counted(int((~wanted).sum()), 'row')} of other classes."]


def _classes(grid: Grid, name: str, labels: Column, options: ReadOptions, literal: bool) -> tuple[Value, ...]:
    """The classes in order, the positive one last."""
    levels = labels.levels or ()
    n = len(labels.values)
    if len(levels) < 2:
        raise InputError(f"the label, {grid.title(name)}, has one class, {levels[0]!r}: choose another with --label")
    measured = 2 * len(levels) > n or any(isinstance(level, float) for level in levels)
    if len(levels) > MAX_LEVELS or (len(levels) > FEW_LEVELS and measured and not literal):
        raise InputError(
            f"the label, {grid.title(name)}, has {len(levels):,} different values in {n:,} rows, "
            "so it does not hold classes: name the column that does with --label"
        )
    order = [levels[_position(levels, wanted, "--classes")] for wanted in options.classes or ()] or list(levels)
    if options.positive is not None:
        order.append(order.pop(_position(tuple(order), options.positive, "--positive")))
    return tuple(order)


def _describe(grid: Grid, name: str, column: Column, chosen: bool) -> str | None:
    """A note on a feature column that is not plain numbers. A column of identifying text is refused."""
    if column.levels is None:
        if key(name) not in ID_NAMES and not _is_row_id(column.values, first=name == grid.names[0]):
            return None
        return f"Used {grid.title(name)} as a feature, but it looks like a row id: --drop {grid.flag(name)} removes it."
    count = len(column.levels)
    check_levels(grid, name, column, is_chosen=chosen)
    return (
        f"Made {counted(count - 1, 'indicator column')} from {grid.title(name)}; the baseline is {column.levels[0]!r}."
    )


def _is_row_id(values: Array, first: bool) -> bool:
    """Whole numbers that count the rows or, in the first column, hardly ever repeat."""
    head = values[:ID_SAMPLE]
    if len(head) < ID_ROWS or (head != head.round()).any():
        return False
    return bool((np.diff(head) == 1).all() or (first and len(np.unique(head)) > 0.9 * len(head)))
