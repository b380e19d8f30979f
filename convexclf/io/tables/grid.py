"""What every format is parsed into: cells under column names, with each row's place in the file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from convexclf.errors import InputError, listed
from convexclf.io.arrays import Spread
from convexclf.io.tables.cells import key, tidy
from convexclf.rows import Array, Matrix

MAX_CELLS = 2**29  # 4 GiB of float64.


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
    """A LIBSVM file's features: all the columns after the first."""
    first_index: int | None = None
    decimal: str = "."
    grouped: bool = False
    unit: str = "line"
    notes: tuple[str, ...] = ()
    has_options: bool = True
    """False for a frame that was passed as X, where the file options can fix nothing."""
    spread: Spread | None = None
    """The features, if Dask holds them. `cells` then has only the other columns."""

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        counts = Counter(map(key, self.names))
        return {key(name): name if counts[key(name)] == 1 else None for name in self.names}

    def match(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in case or spaces."""
        return name if name in self.cells else self._by_key.get(key(name))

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
        """A column as it can be typed after an option."""
        return name if self.named and name.replace(".", "_").isidentifier() else str(self.names.index(name) + 1)

    def to_drop(self, name: str) -> str:
        """How to leave a column out, as advice."""
        return f"give --drop {self.flag(name)}" if self.has_options else "drop the column"

    def to_categorise(self, name: str) -> str:
        """How to make indicators of a column, as advice."""
        return f"give --categorical {self.flag(name)}" if self.has_options else 'convert it with astype("category")'

    def place(self, row: int, name: str) -> str:
        """A cell as messages call it."""
        return f"{self.unit} {self.lines[row]}, {self.title(name)}"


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
