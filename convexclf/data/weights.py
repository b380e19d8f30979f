"""Read the weights that `verify` judges."""

import io
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from convexclf.data.cells import is_word, number
from convexclf.data.columns import read_column
from convexclf.data.delimited import read_delimited
from convexclf.data.formats import read_grid
from convexclf.data.grid import Grid, unnamed
from convexclf.data.options import DEFAULTS
from convexclf.data.rows import Array
from convexclf.data.source import PathLike, Source, archive_format, decode, load, parsing, reading
from convexclf.errors import InputError, listed


def read_weights(path: PathLike) -> tuple[Array, Array | float | None]:
    """(w, b) from JSON with both keys. Otherwise all the numbers and None: 1-D for one row or column, else 2-D."""
    with reading(path):
        source = load(path)
        if source.data.startswith(b"\x93NUMPY"):
            with parsing(".npy without pickles"):
                return _checked(np.load(io.BytesIO(source.data), allow_pickle=False), "the array"), None
        if archive_format(source.data) == "npz":
            raise InputError("an .npz holds several arrays: save w, then b, as one array with numpy.save")
        if archive_format(source.data) or source.data.startswith(b"PAR1"):
            return _table(source, None), None
        text = decode(source, None).text
        return _json(text) if text.lstrip().startswith(("{", "[")) else (_table(source, text), None)


def _json(text: str) -> tuple[Array, Array | float | None]:
    with parsing("JSON"):
        saved = json.loads(text)
    saved = saved if isinstance(saved, dict) else {"w": saved}
    if "w" not in saved:
        raise InputError(f'there is no "w" among the keys ({listed(saved)}): write {{"w": [...], "b": ...}}')
    w = _checked(saved["w"], "w", keep_column="b" in saved)
    if saved.get("b") is None:
        return w, None
    b = _checked(saved["b"], "b")
    return (w.ravel(), float(b.item())) if b.size == 1 and 1 in (w.ndim, *w.shape) else (w, b)


def _table(source: Source, text: str | None) -> Array:
    if text is None:
        grid = read_grid(source, DEFAULTS)
    else:
        # With one row there is no header to find, and 0, 1, 2 are weights.
        one_row = "\n" not in text.strip() and "\r" not in text.strip()
        grid = read_delimited(decode(source, None), replace(DEFAULTS, header=False if one_row else None))
        if not grid.named and re.fullmatch(r"(?:\s*-?\d+,\d+\s*?[\r\n]){2,}\s*", text + "\n") and _decimals(text):
            raise InputError("each line may be one number with a decimal comma or two numbers: use decimal points")
    names = list(grid.names)
    if len(names) > 1 and _names_rows(grid, names[0]):
        del names[0]
    values = np.column_stack([read_column(grid, name, numeric=True).values for name in names])
    if len(gaps := np.argwhere(np.isnan(values))):
        raise InputError(f"{grid.place(gaps[0, 0], names[gaps[0, 1]])} has a missing value: fill it")
    return _checked(values, "the table")


def _decimals(text: str) -> bool:
    """Whether lines like 0,25 have more digits after the comma than a whole weight would."""
    return re.search(r",\d\d", text) is not None


def _names_rows(grid: Grid, name: str) -> bool:
    """Whether a column holds the features' or classes' names, or a data frame's index."""
    if grid.named and name.casefold() in (unnamed(0), "class", "label", "feature", "index"):
        return True
    column = grid.cells[name]
    return 2 * sum(isinstance(cell, str) and is_word(cell) and number(cell) is None for cell in column) > len(column)


def _checked(values: Any, name: str, *, keep_column: bool = False) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: give every class the same number of weights") from None
    if array.dtype.kind not in "iuf" or array.ndim > 2 or not array.size:
        raise InputError(f"{name} must be a list of numbers, or one such list per class")
    if not (finite := np.isfinite(array)).all():
        raise InputError(f"{name} is not finite at entry {np.argmin(finite) + 1}: the training may have diverged")
    flat = array.ndim < 2 or len(array) == 1 or (array.shape[1] == 1 and not keep_column)
    return np.array(array.ravel() if flat else array, dtype=float)
