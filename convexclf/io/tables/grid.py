"""What every format is parsed into: cells under column names, with each row's place in the file."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from convexclf.data.arrays import Spread
from convexclf.errors import InputError, listed
from convexclf.io.tables.cells import is_word, key, number, tidy
from convexclf.rows import Array, Matrix, matrices

MAX_CELLS = 2**29  # 4 GiB of float64.
MAX_INDEX = 2**23  # Above the widest text sets in common use (3 million), and its names still fit in memory.
FEW_ROWS = 0.2  # The share of the rows that is better lost than a column.
MOST_TEXTS = 10  # That a proposed command lists.


@dataclass(frozen=True, eq=False)
class Grid:
    """A parsed file whose columns have no meaning yet."""

    names: tuple[str, ...]
    cells: dict[str, Any]
    """A pandas Series per column, but for those in `matrix`."""
    lines: Array
    named: bool = True
    """Whether the names come from the file."""
    label: str | None = None
    """The label column, in formats that fix it."""
    matrix: Matrix | None = None
    """A sparse file's columns of finite numbers: those that are not in `cells`, in their order."""
    first_index: int | None = None
    """Only for a LIBSVM file."""
    separator: str | None = None
    decimal: str = "."
    grouped: bool = False
    unit: str = "line"
    notes: tuple[str, ...] = ()
    has_options: bool = True
    """False for a frame that was passed as X, where the file options can fix nothing."""
    spread: Spread | None = None
    """The features, if Dask holds them. `cells` then has only the other columns."""
    index: tuple[str, ...] = ()
    """The columns that only tell the rows apart. They play no part unless an option names them."""
    row_names: Any = None
    """The pandas index that a Parquet file was saved with."""
    has_order: bool = True
    """False if nothing records the order of the rows, so that they cannot be paired with another file's by position."""
    unplaced: tuple[str, ...] = ()
    """The columns whose place among the others was not recorded, so that it is unknown which column is the last."""
    label_file: tuple[str, Grid] | None = None
    """The name and the contents of a second file, if the label came from one."""

    @cached_property
    def in_matrix(self) -> dict[str, int]:
        """The position of each of the matrix's columns."""
        names = () if self.matrix is None else (name for name in self.names if name not in self.cells)
        return {name: j for j, name in enumerate(names)}

    def with_cells(self, names: Iterable[str | None]) -> Grid:
        """Move those of these columns that are in the matrix to `cells`."""
        moved = {name: self.in_matrix[name] for name in names if name and name not in self.cells and name in self.names}
        if not moved or self.matrix is None:
            return self
        check_size(len(self.lines), len(moved))
        columns = map(pd.Series, matrices.dense(self.matrix[:, list(moved.values())]).T)
        cells = self.cells | dict(zip(moved, columns, strict=True))
        matrix = self.matrix[:, [name not in moved for name in self.in_matrix]]
        return replace(self, cells={name: cells[name] for name in self.names if name in cells}, matrix=matrix)

    def without(self, texts: Collection[str]) -> Grid:
        """With every cell that holds one of these texts, or the same number, left empty."""
        if not (keys := set(map(key, texts))):
            return self
        grid = self
        if self.matrix is not None and (marks := [value for value in map(number, texts) if value is not None]):
            entries = sparse.csr_array(self.matrix)
            marked = set(entries.indices[np.isin(entries.data, marks)])
            grid = self.with_cells(name for name, j in self.in_matrix.items() if j in marked or 0 in marks)
        cells = dict(grid.cells)
        for name, column in cells.items():
            with contextlib.suppress(TypeError):  # It holds lists.
                cells[name] = column.mask(column.isin([cell for cell in column.dropna().unique() if key(cell) in keys]))
        return replace(grid, cells=cells)

    @cached_property
    def _levels(self) -> set[str]:
        """The keys of the values in the columns of words. There a text marks nothing as missing."""
        levels: set[str] = set()
        for cells in self.cells.values():
            if cells.dtype.kind == "O":
                counts = cells.dropna().astype(str).value_counts()
                words = counts[list(map(is_word, counts.index))]
                if 2 * words.sum() > counts.sum():
                    levels.update(map(key, words.index))
        return levels

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        counts = Counter(map(key, self.names))
        return {key(name): name if counts[key(name)] == 1 else None for name in self.names}

    def match(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in case or spaces."""
        return name if name in self.cells or name in self.in_matrix else self._by_key.get(key(name))

    def find(self, column: str, option: str) -> str:
        """The column that an option names, by name or by 1-based position."""
        if (name := self.match(column)) is not None:
            return name
        if column.isdecimal() and 1 <= int(column) <= len(self.names):
            return self.names[int(column) - 1]
        raise InputError(
            f"{option} {column}: there is no such column; give a position from 1 to {len(self.names):,}"
            + (f" or one of {listed(self.names, 20)}" if self.named else ", as the file has no header")
        )

    def title(self, name: str) -> str:
        """A column as messages call it."""
        return name if name == unnamed(self.names.index(name)) else f"column {name!r}"

    def flag(self, name: str) -> str:
        """A column as it can be typed after an option, in any shell. A position is no use if it is also a name."""
        position = str(self.names.index(name) + 1)
        is_plain = self.named and name.replace(".", "_").isidentifier()
        return name if is_plain or self.match(position) is not None else position

    def to_drop(self, name: str) -> str:
        """How to leave a column out, as advice."""
        return f"give --drop {self.flag(name)}" if self.has_options else "drop the column"

    def to_categorise(self, name: str) -> str:
        """How to make indicators of a column, as advice."""
        return f"give --categorical {self.flag(name)}" if self.has_options else 'convert it with astype("category")'

    def place(self, row: int, name: str) -> str:
        """A cell as messages call it."""
        if self.label_file is not None and name == self.label:
            path, labels = self.label_file
            return f"{labels.unit} {labels.lines[row]} of {path}"
        return f"{self.unit} {self.lines[row]}, {self.title(name)}"

    def unusable(self, name: str, fault: str, advice: str | None = None, faulty: Array | None = None) -> InputError:
        """The refusal of a column. Leaving it out would mend that, or leaving out the `faulty` rows if they are few."""
        if faulty is None or faulty.ndim > 1 or faulty.sum() > max(1, FEW_ROWS * len(faulty)):
            return InputError(fault, advice=advice, mend={"drop": (self.flag(name),)})
        texts = tuple(dict.fromkeys(map(tidy, self.cells[name][faulty])))
        mend = {"missing": texts, "drop_missing": True}
        is_safe = len(texts) <= MOST_TEXTS and self._levels.isdisjoint(map(key, texts))
        return InputError(fault, advice=advice, mend=mend if is_safe else None)


def frame_grid(frame: Any) -> Grid:
    """A data frame's columns, with rows counted from 1."""
    if frame.empty:
        raise InputError("there are no rows: check the data")
    names = column_names(frame.columns)
    cells = {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    return Grid(names, cells, np.arange(1, len(frame) + 1), unit="row")


def sparse_grid(names: tuple[str, ...], cells: dict[str, Any], matrix: Any, lines: Array) -> Grid:
    """Columns with a missing or infinite entry become cells, where they are checked as any others are."""
    matrix = sparse.csr_array(matrix, dtype=float)
    grid = Grid(names, cells, lines, matrix=matrix)
    faulty = set(matrix.indices[~np.isfinite(matrix.data)])
    return grid.with_cells(name for name, j in grid.in_matrix.items() if j in faulty)


def unnamed(position: int) -> str:
    """The name of a column that has none."""
    return f"column {position + 1}"


def column_names(header: Sequence[object]) -> tuple[str, ...]:
    """Tidy and distinct names."""
    names = tuple(tidy(cell) or unnamed(j) for j, cell in enumerate(header))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"more than one column is named {repeated[0]!r}",
            advice="rename one, or give --no-header if that row is data",
        )
    return names


def check_size(rows: int, columns: int) -> None:
    """Refuse a table too large to hold as a dense array."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {columns:,} columns is over the limit of {MAX_CELLS:,} cells: "
            "use fewer rows or columns, or the LIBSVM format for sparse data"
        )
