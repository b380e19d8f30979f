"""Read the weights that `verify` judges."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from convexclf.errors import InputError, listed
from convexclf.io.encoding import Encoding
from convexclf.io.features.columns import read_column
from convexclf.io.options import DEFAULTS
from convexclf.io.tables.cells import is_word, key
from convexclf.io.tables.delimited import read_delimited
from convexclf.io.tables.formats import read_grid
from convexclf.io.tables.grid import Grid, unnamed
from convexclf.io.tables.source import PathLike, Source, archive_format, as_utf8, load, parsing, reading
from convexclf.io.weights import named
from convexclf.rows import Array

ROW_HEADINGS = (unnamed(0), "class", "label", "feature", "index")


def read_weights(path: PathLike, encoding: Encoding | None = None) -> tuple[Array, Array | float | None]:
    """(w, b) from JSON with both keys. Otherwise all the numbers and None: 1-D for one row or column, else 2-D.

    A table's row or column that is named as the intercept is moved to the end. Weights that are named after the
    features of `encoding` are put in its order.
    """
    with reading(path):
        try:
            return _read(load(path), encoding)
        except InputError as error:
            if error.advice:  # It names options, which describe the data file and cannot fix the weights.
                error.advice = "write w, then b, as plain numbers in one row or column, or as JSON"
            raise


def _read(source: Source, encoding: Encoding | None) -> tuple[Array, Array | float | None]:
    features = encoding.features if encoding else ()
    if source.data.startswith(b"\x93NUMPY"):
        with parsing(".npy without pickles"):
            return _checked(np.load(io.BytesIO(source.data), allow_pickle=False), "the array"), None
    if archive_format(source.data) == "npz":
        raise InputError("an .npz holds several arrays: save w, then b, as one array with numpy.save")
    if archive_format(source.data) or source.data.startswith(b"PAR1"):
        return _table(read_grid(source, DEFAULTS), features), None
    source = as_utf8(source, None)
    text = source.data.decode().strip()
    if text.startswith(("{", "[")):
        return _json(text, encoding)
    return _table(_delimited(source, text.splitlines()), features), None


def _json(text: str, encoding: Encoding | None) -> tuple[Array, Array | float | None]:
    with parsing("JSON"):
        saved = json.loads(text)
    saved = saved if isinstance(saved, dict) else {"w": saved}
    if "w" not in saved:
        raise InputError(f'there is no "w" among the keys ({listed(saved)}): write {{"w": [...], "b": ...}}')
    w = _checked(saved["w"], "w", keep_column="b" in saved)
    if encoding is not None:
        _check_same_setting(saved, encoding)
        if isinstance(names := saved.get("features"), list) and len(names) == w.shape[-1]:
            w = w[..., _in_order(list(map(str, names)), encoding.features)]
    if saved.get("b") is None:
        return w, None
    b = _checked(saved["b"], "b")
    return (w.ravel(), float(b.item())) if b.size == 1 and 1 in (w.ndim, *w.shape) else (w, b)


def _check_same_setting(saved: dict[str, Any], encoding: Encoding) -> None:
    """A saved model says which class was positive and whether it was standardised."""
    if isinstance(classes := saved.get("classes"), list):
        theirs_in_order = list(map(key, classes))
        ours = list(map(key, encoding.classes))
        if theirs_in_order != ours and sorted(theirs_in_order) == sorted(ours):
            if len(classes) > 2:
                raise InputError(f"its classes are in the order {listed(classes)}: verify it with the same order")
            raise InputError(f"its positive class is {classes[-1]!r}: verify it with the same positive class")
    if isinstance(theirs := saved.get("encoding"), dict) and bool(theirs.get("scales")) != encoding.standardized:
        fitted = "standardised" if theirs.get("scales") else "raw"
        raise InputError(f"it was fitted on {fitted} features: verify it on {fitted} features too")
    if isinstance(theirs, dict) and theirs.keys() >= {"columns", "scales"} and encoding.standardized:
        own = Encoding.from_dict(theirs)
        if set(own.features) == set(encoding.features) and not np.allclose(_moments(own), _moments(encoding), 1e-9, 0):
            raise InputError(
                "it was standardised by other means and scales: verify it on the rows that it was fitted on"
            )


def _moments(encoding: Encoding) -> Array:
    """Each feature's scale, and its distance from zero plus that, in the order of the features' names."""
    means, scales = (np.array(part)[np.argsort(encoding.features)] for part in (encoding.means, encoding.scales))
    return np.array([scales, np.abs(means) + scales])


def _delimited(source: Source, lines: list[str]) -> Grid:
    """No option describes a file of weights, so what a header or a decimal comma could explain is settled here."""
    if len(lines) < 2:
        return read_delimited(source, replace(DEFAULTS, header=False))
    if all(re.fullmatch(r"\s*-?\d+,\d+\s*", line) for line in lines):
        raise InputError("each line may be one number with a decimal comma or two numbers: use decimal points")
    first = re.split(r"[\s,;]+", lines[0].strip())
    counting = first == [str(j) for j in range(len(first))] and all("." in line for line in lines[1:])
    if counting and len(first) == 1:
        raise InputError("line 1 holds 0, which may be a data frame's header or a weight: remove it, or write 0.0")
    return read_delimited(source, replace(DEFAULTS, header=counting or None))


def _table(grid: Grid, features: Sequence[str]) -> Array:
    naming = [name for name in grid.names if len(grid.names) > 1 and _names_rows(grid, name)]
    if not (names := [name for name in grid.names if name not in naming]):
        raise InputError("there are no numbers: write w, then b, in one row or one column")
    values = np.column_stack([read_column(grid, name, numeric=True).values for name in names])
    if len(gaps := np.argwhere(np.isnan(values))):
        raise InputError(f"{grid.place(gaps[0, 0], names[gaps[0, 1]])} has a missing value: fill it")
    for name in naming:
        values = values[_in_order(list(map(str, grid.cells[name])), features)]
    return _checked(values[:, _in_order(names, features)], "the table")


def _in_order(names: list[str], features: Sequence[str]) -> Array:
    """The features' order if they are named, or else the file's; the intercept is last."""
    is_unnamed = all(name == unnamed(j) for j, name in enumerate(names))
    order = None if is_unnamed else named.feature_order(names, features, may_end_in_b=True)
    return named.intercept_last(names) if order is None else order


def _names_rows(grid: Grid, name: str) -> bool:
    """Whether a column holds the features' or classes' names, or a data frame's index."""
    if grid.named and name == grid.names[0] and key(name) in ROW_HEADINGS:
        return True
    column = grid.cells[name]
    # In a single row, a word among the numbers is a typo.
    return len(column) > 1 and all(isinstance(cell, str) and is_word(cell) for cell in column)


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
