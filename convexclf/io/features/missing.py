"""Missing values: where they are, and whether it is rows or columns that should go."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from convexclf.errors import InputError, counted, listed
from convexclf.io.features.columns import Column
from convexclf.io.tables.cells import tidy
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array

MOST_LOST = 1 / 3  # Of the rows. Where more would go, leaving out a column is weighed against them.


@dataclass(frozen=True)
class Gaps:
    grid: Grid
    among: Array
    """A mask of the rows that are wanted."""
    masks: Mapping[str, Array]
    """For each column that lacks a value on some of those rows, a mask of them."""
    categorical: Collection[str] = ()

    @classmethod
    def of(cls, grid: Grid, columns: Mapping[str, Column], among: Array) -> "Gaps":
        masks = {name: gap for name, column in columns.items() if (gap := column.is_missing & among).any()}
        return cls(grid, among, masks, [name for name in masks if columns[name].levels])

    def without(self, names: Collection[str]) -> "Gaps":
        masks = {name: gap for name, gap in self.masks.items() if name not in names}
        return Gaps(self.grid, self.among, masks, self.categorical)

    @property
    def lost(self) -> Array:
        """The rows that lack a value."""
        return np.asarray(np.logical_or.reduce([np.zeros_like(self.among), *self.masks.values()]))

    @property
    def complete(self) -> Array:
        return self.among & ~self.lost

    def are_in_the_way(self, *, may_drop_rows: bool) -> bool:
        """Whether values are missing, and their rows may not be dropped or are all that there is."""
        return bool(self.masks) and not (may_drop_rows and self.complete.any())

    def costly(self, features: Collection[str], others: int) -> list[str]:
        """The emptiest features, as many as leave the most cells, but no more than bring the loss of rows in bounds.

        `others` counts the features that are not among those.
        """
        n = int(self.among.sum())
        emptiest = sorted((name for name in self.masks if name in features), key=lambda name: -self.masks[name].sum())
        gaps_in_row = sum(self.masks.values(), np.zeros(len(self.among), int))
        cells = []
        for count, name in enumerate([*emptiest, None]):
            kept = n - np.count_nonzero(gaps_in_row)
            cells.append(kept * (others + len(features) - count))
            if name is None or kept >= (1 - MOST_LOST) * n:
                break
            gaps_in_row = gaps_in_row - self.masks[name]
        return emptiest[: int(np.argmax(cells))]

    def is_empty(self, name: str) -> bool:
        return bool((self.masks[name] == self.among).all())

    def of_column(self, name: str) -> InputError:
        """The refusal of a column that is better left out."""
        fault = f"{self.grid.title(name)} has no values"
        if not self.is_empty(name):
            share = f"{self.masks[name].sum():,} of the {self.among.sum():,} rows"
            place = self.grid.place(int(np.argmax(self.masks[name])), name)
            fault = f"{place} has a missing value, and that column lacks one on {share}"
        return self.grid.unusable(name, fault, f"fill them, or {self.grid.to_drop(name)}{self._if_a_level(name)}")

    def of_rows(self) -> InputError:
        """The refusal of the rows that lack a value."""
        if not self.complete.any():
            return InputError("every row has a missing value", advice="fill them")
        row, name = self._first()
        text = self._text(row, name)
        fault = f"{self.grid.place(row, name)} has a missing value" + (f" ({text!r})" if text else "")
        if others := [self.grid.title(other) for other in self.masks if other != name]:
            fault += f", and there are more in {listed(others)}"
        share = f"{self.lost.sum():,} of the {counted(int(self.among.sum()), 'row')}"
        advice = f"fill the gaps, or give --drop-missing to leave out {share}{self._if_a_level(name)}"
        keeps_most = self.complete.sum() >= self.lost.sum()
        return InputError(fault, advice=advice, mend={"drop_missing": True} if keeps_most else None)

    def notes(self) -> list[str]:
        """What to say once those rows have been dropped."""
        if not self.masks:
            return []
        rows = counted(int(self.lost.sum()), "row")
        return [f"Dropped {rows} with a missing value, the first at {self.grid.place(*self._first())}."]

    def _first(self) -> tuple[int, str]:
        row = int(np.argmax(self.lost))
        return row, next(name for name, gap in self.masks.items() if gap[row])

    def _text(self, row: int, name: str) -> str:
        cell = self.grid.cells[name].iloc[row]
        return tidy(cell) if isinstance(cell, str) else ""

    def _if_a_level(self, name: str) -> str:
        is_doubtful = name in self.categorical and self._text(int(np.argmax(self.masks[name])), name) == "NA"
        return f"; if NA is a level, {self.grid.to_categorise(name)}" if is_doubtful else ""
