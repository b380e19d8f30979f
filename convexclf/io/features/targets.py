"""The columns that hold the answer become classes, or probabilities."""

from dataclasses import dataclass

import numpy as np

from convexclf.errors import InputError, counted, listed
from convexclf.io.features.columns import FEW_LEVELS, MAX_LEVELS, Column, read_column, read_labels
from convexclf.io.options import ReadOptions
from convexclf.io.probabilities import SUM_TOLERANCE, Probabilities, are_mostly_rates
from convexclf.io.tables.cells import Value, key
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class Targets:
    y: Array | Probabilities
    """Each row's position among the classes, which spares sorting a million texts, or its probabilities."""
    classes: tuple[Value, ...]
    may_hold_rates: bool = False
    notes: tuple[str, ...] = ()


def read_label(grid: Grid, name: str, options: ReadOptions, *, literal: bool) -> Column:
    """Levels; or numbers, if they are too many to be classes and most of them lie in [0, 1]."""
    if literal or options.classes:
        return read_labels(grid, name, literal=literal)
    series = grid.cells[name]
    if series.dtype.kind != "f" or series.nunique() <= MAX_LEVELS:
        column = read_labels(grid, name, literal=False)
        levels = column.levels or ()
        if len(levels) <= FEW_LEVELS or isinstance(levels[0], str):
            return column
    numbers = read_column(grid, name, numeric=True)
    return numbers if are_mostly_rates(numbers.values) else read_labels(grid, name, literal=False)


def of_probabilities(grid: Grid, columns: dict[str, Column], rows: Array) -> Targets:
    """One column of the positive class's, or a column for each class. `rows` are their places in the grid."""
    for name, column in columns.items():
        if (is_outside := (column.values < 0) | (column.values > 1)).any():
            row = int(np.argmax(is_outside))
            fault = (
                f"{grid.place(rows[row], name)} holds {column.values[row]:.10g}, and a probability must lie in [0, 1]"
            )
            raise InputError(fault, advice="correct it, or name the column of classes with --label")
    table = np.column_stack([column.values for column in columns.values()])
    if len(columns) == 1:
        return Targets(Probabilities.of_rates(table[:, 0]), (0, 1))
    if (is_off := np.abs(table.sum(axis=1) - 1) > SUM_TOLERANCE).any():
        row = int(np.argmax(is_off))
        fault = f"the probabilities on {grid.unit} {grid.lines[rows[row]]} sum to {table[row].sum():.10g}, not 1"
        raise InputError(fault, advice="name a column for every class, and write each to at least six digits")
    return Targets(Probabilities.of_table(table, columns), tuple(columns))


def of_labels(grid: Grid, name: str, labels: Column, lines: Array, options: ReadOptions, *, literal: bool) -> Targets:
    levels = labels.levels or ()
    classes = _classes(grid, name, labels, options, literal)
    codes = np.argsort([levels.index(level) for level in classes])[labels.values]
    is_named = literal or options.positive is not None or options.classes is not None or isinstance(levels[0], str)
    if not is_named and are_mostly_rates(np.array(levels, float)):
        return Targets(codes, classes, may_hold_rates=True)
    notes = [
        f"Class {level!r} has one row, on {grid.unit} {lines[np.argmax(labels.values == k)]}."
        for k, (level, count) in enumerate(zip(levels, np.bincount(labels.values), strict=True))
        if count == 1 and len(classes) > 2
    ]
    return Targets(codes, classes, notes=tuple(notes))


def _position(levels: tuple[Value, ...], wanted: str, option: str) -> int:
    keys = [key(level) for level in levels]
    if key(wanted) not in keys:
        raise InputError(f"{option} {wanted}: no row has that label; the labels are {listed(levels)}")
    return keys.index(key(wanted))


def wanted_rows(labels: Column, classes: tuple[str, ...] | None) -> tuple[Array, list[str]]:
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
