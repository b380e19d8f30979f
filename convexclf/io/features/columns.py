"""A column of cells becomes numbers or levels, strictly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from convexclf.data import labels
from convexclf.data.given import BLURRED, EXACT_INTEGER, is_blurred
from convexclf.errors import InputError
from convexclf.io.tables import cells
from convexclf.io.tables.cells import Value
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.lists import as_block
from convexclf.rows import Array

MAX_LEVELS = 1_000  # Countries and professions fit; identifiers do not.
FEW_LEVELS = 20  # Up to this many levels or classes are believable even in a table of a few rows.
ID_ROWS = 10  # In fewer rows, distinct values are no sign of an identifier.
FEW_CODES = 5  # More different numbers than this, and than words, are measurements however many cells say "unknown".


@dataclass(frozen=True, eq=False)
class Column:
    """Per row a number, or with `levels` a position among them. NaN is a missing value.

    A column of lists has a row of numbers in place of each number.
    """

    values: Array
    levels: tuple[Value, ...] | None = None
    merged: tuple[str, ...] = ()
    """The spellings that were taken for another."""

    @property
    def is_missing(self) -> Array:
        return np.asarray(np.isnan(self.values).reshape(len(self.values), -1).any(axis=1))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return 1 if self.levels is None else len(self.levels) - 1

    def take(self, rows: Array) -> "Column":
        """The chosen rows, none of them missing, with only the levels that they use."""
        values = self.values if rows.all() else self.values[rows]
        if self.levels is None:
            return Column(values)
        codes = values.astype(np.intp)
        used = np.bincount(codes, minlength=len(self.levels)) > 0
        levels = tuple(level for level, present in zip(self.levels, used, strict=True) if present)
        return Column(codes if used.all() else (np.cumsum(used) - 1)[codes], levels, self.merged)


def read_column(grid: Grid, name: str, *, numeric: bool = False) -> Column:
    """Numbers if most cells look like numbers (or if `numeric`), and then all must be. Otherwise levels."""
    series = grid.cells[name]
    if isinstance(series.dtype, pd.CategoricalDtype) and not numeric:
        return read_levels(grid, name, literal=False)
    if series.dtype.kind in "iuf":
        values = series.to_numpy(dtype=float, na_value=np.nan)
        is_long = series.dtype.kind != "f" and (np.abs(values) > EXACT_INTEGER).any()
        if is_long and is_blurred(series.dropna().to_numpy(object)):
            raise grid.unusable(name, f"{grid.title(name)} {BLURRED}, or {grid.to_drop(name)}")
    else:
        codes, distinct, counts = _distinct(grid, name)
        # Spares converting a million identifiers. The margin leaves room for spellings that will merge.
        if len(distinct) > 10 * MAX_LEVELS and not numeric and all(map(cells.is_word, map(str, distinct[:MAX_LEVELS]))):
            raise identifier_error(grid, name, len(distinct), len(codes))
        numbers = [cells.number(cell, grid.decimal, grouped=grid.grouped) for cell in distinct]
        others = {k: cells.tidy(distinct[k]) for k, value in enumerate(numbers) if value is None}
        wrong = [k for k, text in others.items() if text.casefold() not in cells.MISSING_NUMBER]
        words = [k for k in wrong if not cells.looks_numeric(others[k])]
        present = counts.sum() - counts[list(others)].sum() + counts[wrong].sum()
        varied = len(distinct) - len(others) > max(len(words), FEW_CODES)
        if not numeric and not varied and 2 * counts[words].sum() > present:
            return read_levels(grid, name, literal=False)
        if wrong:
            raise _not_a_number(grid, name, np.isin(codes, wrong), others[wrong[0]], numeric)
        values = np.array([*numbers, None], dtype=float)[codes]
    return _finite(grid, name, values)


def read_lists(grid: Grid, name: str) -> Column:
    if (block := as_block(grid.cells[name])) is None:
        fault = f"{grid.title(name)} holds lists that are not all numbers, or not all of one length"
        raise grid.unusable(name, fault, grid.to_drop(name))
    return _finite(grid, name, block)


def _finite(grid: Grid, name: str, values: Array) -> Column:
    if (infinite := np.isinf(values)).any():
        place = grid.place(int(np.argwhere(infinite)[0, 0]), name)
        raise grid.unusable(
            name, f"{place} is infinite", f"correct it, remove the row, or {grid.to_drop(name)}", infinite
        )
    return Column(values)


def read_levels(grid: Grid, name: str, *, literal: bool = True) -> Column:
    """Sorted levels, blind to case and spaces. `NA` is a level if `literal`, or if it is one of only two.

    A category's levels were declared, so none of them is missing, and none is taken for another.
    """
    if getattr(grid.cells[name].dtype, "ordered", False):
        return read_categories(grid, name)
    codes, distinct, counts = _distinct(grid, name)
    numbers = [cells.number(cell, grid.decimal, grouped=grid.grouped) for cell in distinct]
    values = [cells.tidy(cell) if x is None else cells.whole(x) for cell, x in zip(distinct, numbers, strict=True)]
    keys = [cells.key(value) for value in values]
    missing = cells.MISSING - {"na"} if literal or len(set(keys) - cells.MISSING) == 1 else cells.MISSING
    if isinstance(grid.cells[name].dtype, pd.CategoricalDtype):
        missing = frozenset()
        if len(set(keys)) < len(keys) or not all(x is None or np.isfinite(x) for x in numbers):
            values = list(map(str, distinct))
            keys = [f"{text.casefold()}\0{text}" for text in map(str, distinct)]
    spelling: dict[str, Value] = {}
    for k in np.argsort(-counts, kind="stable"):
        if keys[k] not in missing:
            spelling.setdefault(keys[k], values[k])
    order = sorted(spelling, key=lambda key: (1, key) if isinstance(spelling[key], str) else (0, spelling[key]))
    position = {key: k for k, key in enumerate(order)}
    merged = {
        f"{v!r} as {spelling[key]!r}": 0 for key, v in zip(keys, values, strict=True) if spelling.get(key, v) != v
    }
    positions = np.array([*map(position.get, keys), None], dtype=float)[codes]
    return Column(positions, tuple(spelling[key] for key in order), tuple(merged))


def read_categories(grid: Grid, name: str) -> Column:
    """A category column's own levels, in its own order."""
    column = grid.cells[name].cat
    levels = labels.as_scalars(np.asarray(column.categories))
    levels = [cells.whole(level) if isinstance(level, float) else level for level in levels]
    return Column(np.where(column.codes < 0, np.nan, column.codes), tuple(levels))


def read_labels(grid: Grid, name: str, *, literal: bool) -> Column:
    """Levels that are all numbers or all text. Unless `literal`, a word among numbers is a typo."""
    column = read_levels(grid, name, literal=literal)
    levels = column.levels or ()
    texts = [level for level in levels if isinstance(level, str)]
    if not texts and np.isinf(levels).any():
        read_column(grid, name)  # Refuses it, by line.
    if len(texts) in (0, len(levels)):
        return column
    if not literal and len(levels) > 2 and read_column(grid, name).levels is None:
        # Numbers sort first, and the words passed as numbers, so they all mark missing values.
        count = len(levels) - len(texts)
        return Column(np.where(column.values < count, column.values, np.nan), levels[:count])
    return Column(column.values, tuple(map(str, levels)), column.merged)


def check_levels(grid: Grid, name: str, column: Column, *, is_chosen: bool) -> None:
    """Refuse a column of identifying text. One that the user chose to be categorical may have a level per row."""
    count = len(column.levels or ())
    n = len(column.values)
    is_identifying = (2 * count > n and count > FEW_LEVELS) or count == n >= ID_ROWS
    if count > MAX_LEVELS or (is_identifying and not is_chosen):
        raise identifier_error(grid, name, count, n)


def identifier_error(grid: Grid, name: str, count: int, n: int) -> InputError:
    """The refusal of a column with `count` levels in n rows."""
    keep = f"the limit is {MAX_LEVELS:,}" if count > MAX_LEVELS else f"to keep it, {grid.to_categorise(name)}"
    fault = (
        f"{grid.title(name)} has {count:,} different values in {n:,} rows, like an identifier, "
        "and each would become an indicator column"
    )
    return grid.unusable(name, fault, f"{grid.to_drop(name)} ({keep})")


def _distinct(grid: Grid, name: str) -> tuple[Array, list[object], Array]:
    """Per row its position among the distinct cells (−1 if empty), those cells in order, and their counts."""
    try:
        codes, distinct = pd.factorize(grid.cells[name])
    except TypeError:
        raise grid.unusable(name, f"{grid.title(name)} holds lists or records", grid.to_drop(name)) from None
    return codes, distinct.tolist(), np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]


def _not_a_number(grid: Grid, name: str, faulty: Array, text: str, numeric: bool) -> InputError:
    row = int(np.argmax(faulty))
    if cells.key(text) == cells.key(name):  # Every column words this alike, so it is reported once.
        return InputError(f"{grid.unit} {grid.lines[row]} has the columns' names", advice="remove the repeated header")
    marks = [mark for mark in (grid.decimal, ".", ",") if cells.number(text, mark, grouped=True) is not None]
    advice = "write plain numbers" if marks else "correct it"
    if marks and grid.has_options:
        advice += f", or give --decimal {marks[0]} if that is the decimal mark"
    if not numeric:
        advice += f", or {grid.to_drop(name)}" if marks else f", or {grid.to_categorise(name)}, or {grid.to_drop(name)}"
    if row == 0 and grid.unit == "line" and not marks:
        advice += "; if the table starts elsewhere, give --skip-rows and --header or --no-header"
    return grid.unusable(name, f"{grid.place(row, name)} holds {text[:60]!r}, which is not a number", advice, faulty)
