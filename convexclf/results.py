"""The base of the frozen results, and their plain forms: JSON values and short text."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from fractions import Fraction
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from convexclf.markup import Cells, html

MOST_SHOWN = 30  # Lines of a table in a notebook.
NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"  # Or a notebook would typeset a name between dollar signs.
LONGEST_WORDS = 60  # A longer text is a sentence, which the summary has already.


def plain(value: Any) -> Any:
    """The value in JSON's own types. JSON has no NaN or infinity, so both become null."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def short(values: Any, most: int = 8) -> str:
    """A number or vector for a one-line summary."""
    if np.ndim(values) == 0:
        return str(values) if isinstance(values, Fraction) and values.denominator < 10**6 else f"{float(values):.6g}"
    return "(" + ", ".join(short(v, most) for v in values[:most]) + (", ...)" if len(values) > most else ")")


def cell(value: Any, form: str, unit: str = "") -> str:
    """A number for a table, or a dash where there is none."""
    return "-" if value is None or value != value else format(value, form) + unit


def table(lines: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> str:
    """Cells in aligned columns: those in `left` are text, and the others numbers."""
    widths = [max(map(len, column)) for column in zip_longest(*lines, fillvalue="")]
    cells = [
        [text.ljust(widths[j]) if j in left else text.rjust(widths[j]) for j, text in enumerate(line)] for line in lines
    ]
    return "\n".join("  ".join(line).rstrip() for line in cells)


def as_text(blocks: Sequence[str | Cells]) -> str:
    return "\n".join(block if isinstance(block, str) else table(block.lines, block.left) for block in blocks)


def in_a_cell(value: Any) -> str:
    """A field's value in a few characters. It is empty for one that has no such form."""
    if isinstance(value, str | bool | int | np.bool_ | np.integer):
        return str(value) if len(str(value)) <= LONGEST_WORDS else ""
    if isinstance(value, float | np.floating):
        return f"{value:.10g}"
    if isinstance(value, np.ndarray | tuple):
        first = [in_a_cell(float(f"{item:.6g}") if isinstance(item, float) else item) for item in value[:6]]
        return f"({', '.join(first)}{', ...' * (len(value) > 6)})" if first and all(first) else ""
    return short(value) if hasattr(value, "__float__") else ""


def places(mask: NDArray[Any]) -> NDArray[Any]:
    """Where the mask is true: row numbers, or for a table a (row, column) pair on each line."""
    return np.flatnonzero(mask) if mask.ndim == 1 else np.argwhere(mask)


def freeze(*values: object) -> None:
    """Make those that are arrays read-only."""
    for value in values:
        if isinstance(value, np.ndarray):
            value.flags.writeable = False


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    freeze(array)
    return array


class Judged:
    """A result that people assert. pytest shows a `repr` on one line and cuts it, so that is only the gist."""

    def summary(self) -> str:
        raise NotImplementedError

    def gist(self) -> str:
        return ". ".join(line.removesuffix(".") for line in self.summary().split("\n"))

    def __repr__(self) -> str:
        return self.gist()

    def __str__(self) -> str:
        return self.summary()


class Record:
    """Base of the frozen results: read-only arrays, a summary as `repr`, a table in a notebook, and `to_dict`."""

    _derived: ClassVar[tuple[str, ...]] = ()
    """Properties that `to_dict` adds to the fields."""
    _omitted: ClassVar[tuple[str, ...]] = ()
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def __setstate__(self, state: Any) -> None:
        """An array comes out of a pickle writeable."""
        vars(self).update(state)
        Record.__post_init__(self)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """A few lines for a reader."""
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.to_dict().items())})"

    def _blocks(self) -> list[str | Cells]:
        """What a notebook shows: by default the summary, and then the fields."""
        names = [field.name for field in fields(self) if field.name not in self._omitted]
        lines = [[name, text] for name in names if (text := in_a_cell(getattr(self, name)))]
        return [self.summary(), Cells([["field", "value"], *lines], left=(0, 1))]

    def _repr_html_(self) -> str | None:
        """None leaves a result that is mathematics to its LaTeX, which a notebook would otherwise pass over."""
        if hasattr(self, "_repr_latex_"):
            return None
        return f'<div class="{NO_MATHEMATICS}">{html(self._blocks(), MOST_SHOWN)}</div>'

    def to_dict(self) -> dict[str, Any]:
        """Everything in the result, ready for `json.dumps`."""
        names = [field.name for field in fields(self) if field.name not in self._omitted]
        return {name: plain(getattr(self, name)) for name in (*names, *self._derived)}
