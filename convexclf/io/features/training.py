"""A grid becomes training data."""

import itertools
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from convexclf.data.arrays import Spread
from convexclf.data.dataset import Dataset
from convexclf.data.encoding import Encoding
from convexclf.data.given import Given
from convexclf.data.moments import moments, standardize, stays_sparse
from convexclf.errors import InputError, counted, listed
from convexclf.io.features import assembly, targets
from convexclf.io.features.columns import Column
from convexclf.io.features.identifiers import is_headed_as_an_id
from convexclf.io.features.roles import roles_of
from convexclf.io.features.selection import select
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid, column_names
from convexclf.io.tables.lists import entry_names
from convexclf.markup import Cells
from convexclf.results import MOST_SHOWN, Record
from convexclf.rows import Array, Matrix, Rows


@dataclass(frozen=True, eq=False, repr=False)
class Table(Record):
    """Training data, with where it came from and what was done to it."""

    dataset: Dataset
    lines: Array
    """Per row, its 1-based line in the file."""
    label: str
    encoding: Encoding
    notes: tuple[str, ...]

    _omitted = ("dataset",)

    def summary(self) -> str:
        """Which column is the label, which class is positive and which features were used."""
        dataset = self.dataset
        classes = dataset.classes.tolist()
        sizes = np.bincount(dataset.codes, minlength=len(classes))
        counts = [f"{label} ({size:,})" for label, size in zip(classes, sizes, strict=True)]
        labels = f"classes {listed(counts, 20)}"
        if dataset.targets is not None:
            means = dataset.class_weights / dataset.weights.sum()
            shares = (f"{label} ({mean:.4g})" for label, mean in zip(classes, means, strict=True))
            labels = f"probabilities, on average, of the classes {listed(shares, 20)}"
        elif len(classes) == 2:
            labels = f"positive class {counts[1]}, negative {counts[0]}"
        if self.encoding.offset is not None:
            labels += f"; offset column {self.encoding.offset!r}"
        kind = "standardised feature" if self.encoding.standardized else "feature"
        lines = [
            f"{len(self.lines):,} rows; label column {self.label!r}; {labels}",
            f"{counted(len(dataset.features), kind)}: {listed(dataset.features, 12)}",
        ]
        return "\n".join([*lines, *self.notes])

    def _blocks(self) -> list[str | Cells]:
        encoding = self.encoding
        roles = {name: f"indicators against {levels[0]!r}" for name, levels in encoding.levels.items()}
        roles |= dict.fromkeys(encoding.unused, "no feature") | {self.label: "the label"}
        lines = [[name, roles.get(name, "a number")] for name in encoding.columns[:MOST_SHOWN]]
        return [self.summary(), Cells([["column", "read as"], *lines], (0, 1), len(encoding.columns))]


def build_table(grid: Grid, options: ReadOptions, needs: targets.Needs, *, is_strict: bool = False) -> Table:
    """Choose the label, rows and features, and check them. `is_strict` refuses what would get only a note."""
    if len(grid.lines) < 2:
        raise InputError(f"there is only one row, on {grid.unit} {grid.lines[0]}: a classifier needs two classes")
    roles = roles_of(grid, options)
    possible_ids = filter(is_headed_as_an_id, grid.in_matrix if grid.named else ())
    grid = grid.with_cells([roles.label, *roles.numeric, *roles.categorical, *possible_ids])
    chosen = select(grid, roles, options, needs, is_strict=is_strict)
    rows = chosen.rows
    columns = dict(chosen.columns)
    answers = {name: columns.pop(name) for name in roles.answers}
    found = targets.of_answers(grid, roles, answers, rows, options, needs)
    weights = columns.pop(roles.weight).values if roles.weight else None
    if roles.weight and weights is not None and (weights < 0).any():
        place = grid.place(rows[np.argmax(weights < 0)], roles.weight)
        raise InputError(f"{place} is a negative weight: weights must be 0 or more")
    if found.trials is not None:
        weights = found.trials if weights is None else weights * found.trials
    offset = columns.pop(roles.offset).values if roles.offset else None

    levels = {name: tuple(map(str, column.levels)) for name, column in columns.items() if column.levels}
    X: Matrix | Rows
    if grid.spread is not None:
        X, levels = _spread_on(grid.spread, rows)
    notes = [*grid.notes, *chosen.notes, *(_about_indicators(grid, name, own) for name, own in levels.items())]
    if idle := [name for name in grid.index if name in roles.unused and name not in roles.numeric]:
        notes.append(f"Left out the index, {listed(map(repr, idle))}.")
    names, columns = _with_lists_widened([name for name in grid.names if name not in idle], columns)
    unused = tuple(name for name in roles.unused if name not in idle)
    encoding = Encoding(names, roles.label, found.classes, grid.named, unused, levels)
    encoding = replace(encoding, first_index=grid.first_index, offset=roles.offset)
    if not encoding.features:
        beside = grid.title(roles.answers[0])
        raise InputError(f"there is no feature beside the label, {beside}: check --separator and --drop")
    if grid.spread is None:
        X = assembly.of_grid(grid, encoding.sources, columns, rows)
    dataset = _dataset(X, found, weights, encoding.features)
    if options.standardize:
        means, scales = moments(dataset.rows, dataset.weights)
        encoding = replace(encoding, means=tuple(means.tolist()), scales=tuple(scales.tolist()))
        typed = Given(dataset.matrix, None, means, scales, is_centred=not stays_sparse(X))
        scaled = dataset.rows.mapped(partial(standardize, means=means, scales=scales))
        dataset = replace(_dataset(scaled, found, weights, encoding.features), given=typed)
        if stays_sparse(X):
            notes.append("Scaled the features without centring them, which keeps the large matrix sparse.")
    dataset = replace(dataset, encoding=encoding)
    if offset is not None:
        dataset = dataset.with_offset(offset)
    if dataset.targets is not None and options.positive is not None:
        raise InputError("--positive names a class, and the targets are probabilities: leave it out")
    return Table(
        dataset,
        grid.lines[rows],
        (" out of " if roles.trials else ", ").join(answers),
        encoding,
        (*notes, *found.notes),
    )


def _with_lists_widened(names: list[str], columns: dict[str, Column]) -> tuple[tuple[str, ...], dict[str, Column]]:
    """The names and the columns, with one for each entry of a column of lists."""
    lists = {name: entry_names(name, own.values.shape[1]) for name, own in columns.items() if own.values.ndim == 2}
    if not lists:
        return tuple(names), columns
    entries = {
        entry: Column(values)
        for name, own in lists.items()
        for entry, values in zip(own, columns[name].values.T, strict=True)
    }
    return column_names([entry for name in names for entry in lists.get(name, [name])]), columns | entries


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


def _dataset(X: Matrix | Rows, found: targets.Targets, weights: Array | None, features: tuple[str, ...]) -> Dataset:
    if isinstance(found.y, np.ndarray) and weights is not None and not (totals := np.bincount(found.y, weights)).all():
        raise InputError(
            f"class {found.classes[np.argmin(totals)]!r} has zero weight: give one of its rows some weight"
        )
    dataset = Dataset.of(X, found.y, weights, features=features)
    return replace(dataset, classes=np.array(found.classes), may_hold_rates=found.may_hold_rates)


def _about_indicators(grid: Grid, name: str, levels: tuple[object, ...]) -> str:
    return (
        f"Made {counted(len(levels) - 1, 'indicator column')} from {grid.title(name)}; the baseline is {levels[0]!r}."
    )
