"""The columns that hold the answer become classes, or probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convexclf.data.probabilities import SUM_TOLERANCE, Probabilities, are_mostly_rates
from convexclf.errors import InputError, counted, listed
from convexclf.io.features import counts
from convexclf.io.features.columns import FEW_LEVELS, MAX_LEVELS, Column, read_column, read_labels
from convexclf.io.features.roles import Roles
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import LABEL_NAMES, Value, key, place_of
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class Targets:
    y: Array | Probabilities
    """Each row's position among the classes, which spares sorting a million texts, or its probabilities."""
    classes: tuple[Value, ...]
    may_hold_rates: bool = False
    notes: tuple[str, ...] = ()
    trials: Array | None = None


class Needs(NamedTuple):
    """What a model asks of its targets."""

    classes: bool = False
    """It takes no probabilities."""
    two: bool = False
    """It takes no third class."""


ANY_TARGETS = Needs()
SAMPLE = 1_000  # Rows that show whether a column has two values.


def read_label(grid: Grid, roles: Roles, options: ReadOptions) -> Column:
    """Levels; or numbers, if they are too many to be classes and most of them lie in [0, 1]."""
    name = roles.answers[0]
    try:
        if roles.trials:
            return read_column(grid, name, numeric=True)
        return _levels_or_rates(grid, name, options, literal=name in roles.categorical)
    except InputError as error:  # Dropping the label is no mend. A column of many values was none to begin with.
        has_many = grid.cells[name].astype(str).nunique() > FEW_LEVELS
        error.mend = _another_label(grid, roles) if has_many and not roles.trials else None
        raise


def _levels_or_rates(grid: Grid, name: str, options: ReadOptions, *, literal: bool) -> Column:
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


def of_answers(
    grid: Grid, roles: Roles, answers: dict[str, Column], rows: Array, options: ReadOptions, needs: Needs
) -> Targets:
    """The targets in the label, or in the columns of probabilities. `rows` are their places in the grid."""
    if roles.trials is not None:
        rates = counts.rates(grid, {name: column.values for name, column in answers.items()}, rows)
        found = Targets(Probabilities.of_rates(rates), (0, 1), trials=answers[roles.trials].values)
    elif roles.label is not None and answers[roles.label].levels is not None:
        found = _of_labels(grid, roles, answers[roles.label], grid.lines[rows], options)
    else:
        found = _of_probabilities(grid, roles, answers, rows)
    if needs.classes and isinstance(found.y, Probabilities) and found.y.is_soft:
        likelihood = "logistic" if len(found.classes) == 2 else "softmax"
        if roles.trials:
            raise InputError("--trials gives binomial counts, and an SVM takes classes", advice="use --model logistic")
        fault = f"{listed(map(grid.title, answers))} holds probabilities, and an SVM takes classes"
        raise _not_the_label(grid, roles, fault, f", or use --model {likelihood}")
    if needs.two and len(found.classes) > 2 and (needs.classes or not found.may_hold_rates):
        raise _too_many_classes(grid, roles, found, options, needs)
    return found


def _too_many_classes(grid: Grid, roles: Roles, found: Targets, options: ReadOptions, needs: Needs) -> InputError:
    titles = listed(map(grid.title, roles.answers))
    fault = f"the label, {titles}, has {len(found.classes):,} classes ({listed(found.classes)}) and the model takes two"
    models = "--model multiclass or --model softmax" if needs.classes else "--model softmax"
    otherwise = f", keep two with --classes A B, or use {models}"
    otherwise += "; if they are probabilities, use --model logistic" * found.may_hold_rates
    error = _not_the_label(grid, roles, fault, otherwise)
    if "trials" in (error.mend or {}):
        return error
    if isinstance(found.y, np.ndarray) and (key(roles.answers[0]) in LABEL_NAMES or error.mend is None):
        commonest = np.argsort(-np.bincount(found.y), kind="stable")[:2]
        kept = {*commonest} if options.positive is None else {commonest[commonest != found.y.max()][0], found.y.max()}
        classes = [found.classes[k] for k in sorted(kept)]
        would_pass_for_a_flag = any(isinstance(label, str) and label.startswith("-") for label in classes)
        error.mend = None if would_pass_for_a_flag else {"classes": tuple(map(str, classes))}
    return error


def _not_the_label(grid: Grid, roles: Roles, fault: str, otherwise: str = "") -> InputError:
    if trials := counts.likely_trials(grid, roles):
        advice = f"if these are binomial counts, give --model logistic --trials {grid.flag(trials)}"
        return InputError(
            fault, advice=f"{advice}; otherwise name another label{otherwise}", mend={"trials": grid.flag(trials)}
        )
    candidates = listed((grid.title(name) for name in _could_be_labels(grid, roles)), 4)
    advice = "name another with --label" + (f" (it could be {candidates})" if candidates else "") + otherwise
    return InputError(fault, advice=advice, mend=_another_label(grid, roles))


def _another_label(grid: Grid, roles: Roles) -> dict[str, str] | None:
    """A label that the user chose is never replaced."""
    candidates = [] if roles.is_label_chosen else _could_be_labels(grid, roles)
    return {"label": grid.flag(candidates[0])} if candidates else None


def _could_be_labels(grid: Grid, roles: Roles) -> list[str]:
    """The other columns that have a label's name, and then those with two values, of which numbers come first."""
    if grid.label is not None or roles.label is None:
        return []
    others = [name for name in grid.cells if name not in (roles.label, *roles.unused)]
    named = [name for name in others if key(name) in LABEL_NAMES]
    binary = [name for name in others if grid.cells[name].head(SAMPLE).dropna().astype(str).nunique() == 2]
    return list(dict.fromkeys([*named, *sorted(binary, key=lambda name: grid.cells[name].dtype.kind not in "biuf")]))


def _of_probabilities(grid: Grid, roles: Roles, columns: dict[str, Column], rows: Array) -> Targets:
    """One column of the positive class's, or a column for each class."""
    for name, column in columns.items():
        if (is_outside := (column.values < 0) | (column.values > 1)).any():
            row = int(np.argmax(is_outside))
            fault = (
                f"{grid.place(rows[row], name)} holds {column.values[row]:.10g}, and a probability must lie in [0, 1]"
            )
            advice = "correct it, or name the column of classes with --label"
            raise InputError(fault, advice=advice, mend=_another_label(grid, roles))
    table = np.column_stack([column.values for column in columns.values()])
    if len(columns) == 1:
        return Targets(Probabilities.of_rates(table[:, 0]), (0, 1))
    if (is_off := np.abs(table.sum(axis=1) - 1) > SUM_TOLERANCE).any():
        row = int(np.argmax(is_off))
        fault = f"the probabilities on {grid.unit} {grid.lines[rows[row]]} sum to {table[row].sum():.10g}, not 1"
        raise InputError(fault, advice="name a column for every class, and write each to at least six digits")
    return Targets(Probabilities.of_table(table, columns), tuple(columns))


def _of_labels(grid: Grid, roles: Roles, labels: Column, lines: Array, options: ReadOptions) -> Targets:
    levels = labels.levels or ()
    literal = roles.label in roles.categorical or grid.cells[roles.answers[0]].dtype.name == "category"
    classes = _classes(grid, roles, labels, options)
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


def _holds(grid: Grid, name: str, label: str) -> bool:
    return key(label) in map(key, grid.cells[name].head(SAMPLE).dropna().astype(str).unique())


def _position(levels: tuple[Value, ...], wanted: str, option: str) -> int:
    if (position := place_of(wanted, levels)) is None:
        raise InputError(f"{option} {wanted}: no row has that label; the labels are {listed(levels)}")
    return position


def wanted_rows(labels: Column, classes: tuple[str, ...] | None) -> tuple[Array, list[str]]:
    if classes is None:
        return np.ones(len(labels.values), dtype=bool), []
    chosen = [_position(labels.levels or (), name, "--classes") for name in classes]
    if len(set(chosen)) < max(2, len(chosen)):
        raise InputError(f"--classes {' '.join(classes)}: name two different classes")
    wanted = np.isin(labels.values, chosen) | np.isnan(labels.values)
    return wanted, [] if wanted.all() else [f"Left out {counted(int((~wanted).sum()), 'row')} of other classes."]


def _classes(grid: Grid, roles: Roles, labels: Column, options: ReadOptions) -> tuple[Value, ...]:
    """The classes in order, the positive one last."""
    levels = labels.levels or ()
    n = len(labels.values)
    label = f"the label, {grid.title(roles.answers[0])},"
    if len(levels) < 2:
        raise _not_the_label(grid, roles, f"{label} has " + (f"one class, {levels[0]!r}" if levels else "no values"))
    measured = 2 * len(levels) > n or any(isinstance(level, float) for level in levels)
    if len(levels) > MAX_LEVELS or (len(levels) > FEW_LEVELS and measured and roles.label not in roles.categorical):
        fault = f"{label} has {len(levels):,} different values in {n:,} rows, so it does not hold classes"
        raise _not_the_label(grid, roles, fault)
    order = [levels[_position(levels, wanted, "--classes")] for wanted in options.classes or ()] or list(levels)
    if options.positive is not None and key(options.positive) not in map(key, order):
        holders = (name for name in _could_be_labels(grid, roles) if _holds(grid, name, options.positive))
        if not roles.is_label_chosen and (other := next(holders, None)):
            fault = f"{label} has no class {options.positive}, but {grid.title(other)} has"
            raise InputError(fault, advice="name the label with --label", mend={"label": grid.flag(other)})
    if options.positive is not None:
        order.append(order.pop(_position(tuple(order), options.positive, "--positive")))
    return tuple(order)
