"""Read the weights that `verify` judges."""

import contextlib
import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from convexclf.errors import InputError, listed
from convexclf.io.encoding import Encoding
from convexclf.io.features.columns import read_column
from convexclf.io.options import DEFAULTS
from convexclf.io.tables.cells import is_word, key
from convexclf.io.tables.delimited import read_delimited
from convexclf.io.tables.detection import binary_format
from convexclf.io.tables.formats import read_grid
from convexclf.io.tables.grid import Grid, unnamed
from convexclf.io.tables.named_arrays import mat_arrays
from convexclf.io.tables.source import PathLike, Source, as_utf8, load, parsing, reading
from convexclf.io.weights import libsvm_models, named
from convexclf.io.weights.fitted import layer_keys
from convexclf.rows import Array

PICKLED = "it is a pickle, which could run code if it were opened: save the state_dict as safetensors, .npz or JSON"
ROW_HEADINGS = (unnamed(0), "class", "label", "feature", "index")
RUN_COLUMNS = ("epoch", "step", "iteration", "iter", "loss", "objective", "accuracy")  # A log's other columns.
RUN_OPTIONS = ("step", "batches", "momentum", "nesterov", "rounding")


class Saved(NamedTuple):
    """What a file holds: one set of weights, or a run with one more axis in front."""

    w: Array
    """With no `b`, all of the file's numbers: 1-D for one row or column."""
    b: Array | float | None = None
    options: Mapping[str, Any] = MappingProxyType({})
    """For a run, what a JSON file says of its steps."""


def read_weights(path: PathLike, encoding: Encoding | None = None) -> Saved:
    """A table's row or column that is named as the intercept is moved to the end. Weights that are named after the
    features of `encoding` are put in its order. Nothing is ever unpickled.
    """
    with reading(path):
        try:
            _refuse_pickles(path)
            return _read(load(path), encoding)
        except InputError as error:
            if error.advice:  # It names options, which describe the data file and cannot fix the weights.
                error.advice = "write w, then b, as plain numbers in one row or column, or as JSON"
            raise


def _refuse_pickles(path: PathLike) -> None:
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise InputError(PICKLED)


def _read(source: Source, encoding: Encoding | None) -> Saved:
    features = encoding.features if encoding else ()
    kind = binary_format(source.data)
    if kind == "npy":
        with parsing(".npy without pickles"):
            return Saved(_checked(np.load(io.BytesIO(source.data), allow_pickle=False), "the array"))
    if kind == "npz":
        with parsing(".npz without pickles"):
            return _of_arrays(dict(np.load(io.BytesIO(source.data), allow_pickle=False)))
    if source.data[4:9] == b"\0\0\0\0{":  # The length of a JSON header, in eight bytes.
        with parsing("safetensors in float16, float32 or float64"):
            return _of_arrays(safetensors.numpy.load(source.data))
    if source.data.startswith(b"\x80"):
        raise InputError(PICKLED)
    if kind == "mat":
        return _of_arrays(mat_arrays(source))
    if kind is not None:
        return Saved(_table(read_grid(source, DEFAULTS), features))
    source = as_utf8(source, None)
    text = source.data.decode().strip()
    if text.startswith(("{", "[")):
        return _json(text, encoding)
    if text.startswith(libsvm_models.FIRST_WORDS) and encoding is not None:
        w, b = libsvm_models.read_model(text, encoding)
        return _of_arrays({"w": w, "b": b})
    return Saved(_table(_delimited(source, text.splitlines()), features))


def _json(text: str, encoding: Encoding | None) -> Saved:
    with parsing("JSON"):
        saved = json.loads(text)
    if isinstance(saved, list) and saved and all(isinstance(item, dict) for item in saved):
        saved = {"iterates": saved}
    saved = saved if isinstance(saved, dict) else {"w": saved}
    if "support_vectors" in saved:
        raise InputError("it holds a kernel model, which has no w", advice="check its multipliers with cc.verify")
    found = _of_arrays(saved)
    if encoding is not None:
        _check_same_setting(saved, encoding)
        width = found.w.shape[-1] if found.w.ndim else 0
        if isinstance(names := saved.get("features"), list) and width - len(names) in (0, 1):
            order = _in_order(list(map(str, names)), encoding.features)
            found = found._replace(w=found.w[..., [*order, *range(len(names), width)]])
    return found


def _of_arrays(saved: Mapping[str, Any]) -> Saved:
    """Weights and a bias by name; or `iterates`, each of which is an array or has those names; or one array."""
    options = {name: saved[name] for name in RUN_OPTIONS if name in saved}
    if isinstance(items := saved.get("iterates"), list) and items and all(isinstance(item, dict) for item in items):
        each = [_of_arrays(item) for item in items]
        b = None if any(one.b is None for one in each) else _checked([one.b for one in each], "b")
        return Saved(_checked([one.w for one in each], "w", keep_column=True), b, options)
    if "iterates" in saved or list(saved) == ["arr_0"]:
        return Saved(_checked(saved.get("iterates", saved.get("arr_0")), "the array"), None, options)
    weight, bias = layer_keys(saved)
    w = _checked(saved[weight], weight, keep_column=bias is not None)
    if bias is None or saved[bias] is None:
        return Saved(w, None, options)
    b = _checked(saved[bias], bias)
    return Saved(w.ravel(), float(b.item())) if b.size == 1 and 1 in (w.ndim, *w.shape) else Saved(w, b, options)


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
    logged = [name for name in grid.names if len(grid.lines) > 1 and key(name) in RUN_COLUMNS and name not in features]
    naming = [name for name in grid.names if name not in logged and len(grid.names) > 1 and _names_rows(grid, name)]
    if not (names := [name for name in grid.names if name not in naming + logged]):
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
    if array.dtype.kind not in "iuf" or array.ndim > 3 or not array.size:
        raise InputError(f"{name} must be a list of numbers, or one such list per class")
    if not (finite := np.isfinite(array)).all():
        first = np.argwhere(~np.atleast_1d(finite))[0]
        place = f"entry {first[-1] + 1}" if len(finite.shape) < 2 or len(array) == 1 else f"index {first[0]}"
        raise InputError(f"{name} is not finite at {place}: the training may have diverged")
    flat = array.ndim < 2 or (array.ndim == 2 and (len(array) == 1 or (array.shape[1] == 1 and not keep_column)))
    return np.array(array.ravel() if flat else array, dtype=float)
