"""Read the weights that `verify` judges."""

import contextlib
import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import safetensors

from convexclf.data.encoding import Encoding
from convexclf.errors import InputError, listed
from convexclf.io.features.columns import read_column
from convexclf.io.options import DEFAULTS
from convexclf.io.tables.cells import is_word, key
from convexclf.io.tables.delimited import read_delimited
from convexclf.io.tables.detection import binary_format
from convexclf.io.tables.formats import read_grid
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.named_arrays import mat_arrays
from convexclf.io.tables.source import PathLike, Source, as_utf8, load, parsing, reading
from convexclf.io.troubles import noting
from convexclf.io.weights import libsvm_models, named, names, printed
from convexclf.io.weights.fitted import as_keyed, layer_keys, layer_of, of_list
from convexclf.io.weights.layouts import KernelModel, Written
from convexclf.io.weights.tidy import COEFFICIENT, NAME_HEADINGS, tidy
from convexclf.rows import Array

PICKLED = "it is a pickle, which could run code if it were opened: save the state_dict as safetensors, .npz or JSON"
RUN_COLUMNS = ("epoch", "step", "iteration", "iter", "loss", "objective", "accuracy")  # A log's other columns.
RUN_OPTIONS = ("step", "batches", "momentum", "nesterov", "rounding")
FEATURE_KEYS = ("features", "feature_names", "feature_names_in_")
CLASS_KEYS = ("classes", "classes_", "class_names")
TENSOR_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8"}


def read_weights(path: PathLike, encoding: Encoding | None = None) -> Written | KernelModel:
    """One set of weights, a run with one more axis in front, or a kernel model. One row or column of numbers is 1-D.

    Whatever is named after the features or classes of `encoding` is put in its order, with an intercept last. Nothing
    is ever unpickled.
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


def _read(source: Source, encoding: Encoding | None) -> Written | KernelModel:
    kind = binary_format(source.data)
    if kind == "npy":
        with parsing(".npy without pickles"):
            return Written(_checked(np.load(io.BytesIO(source.data), allow_pickle=False), "the array"))
    if kind == "npz":
        with parsing(".npz without pickles"):
            return _of_document(dict(np.load(io.BytesIO(source.data), allow_pickle=False)), encoding)
    if source.data[4:9] == b"\0\0\0\0{":  # The length of a JSON header, in eight bytes.
        with parsing("safetensors in bfloat16, float16, float32 or float64"):
            return _of_arrays({name: _tensor(**fields) for name, fields in safetensors.deserialize(source.data)})
    if source.data.startswith(b"\x80"):
        raise InputError(PICKLED)
    if kind == "mat":
        return _of_document(mat_arrays(source), None)
    if kind is not None:
        return _table(read_grid(source, DEFAULTS), encoding)
    source = as_utf8(source, None)
    whole = source.data.decode()
    text = whole.strip()
    if text.startswith("{") or re.match(r"\[\s*\{", text):
        return _json(text, encoding)
    printed.check_whole(text)
    if labelled := printed.labelled_arrays(text):
        return _of_arrays(labelled)
    if printed.OPENING.match(text) and not names.is_intercept(re.split(r"[\s,;]", text)[0]):
        return _of_printed(printed.arrays_in(text))
    if text.startswith(libsvm_models.FIRST_WORDS) and encoding is not None:
        if isinstance(model := libsvm_models.read_model(text, encoding), KernelModel):
            return model
        w, b = model
        return Written(_checked(w, "w", keep_column=True), _checked(b, "b"), is_oriented=True)
    if (table := printed.as_a_table(whole)) != whole:
        source = replace(source, data=table.encode(), path=None)
    return _table(_delimited(source, table.strip("\r\n").splitlines()), encoding)


def _of_printed(arrays: list[Any]) -> Written:
    """One array; a run with one for each iterate; or w and then b, apart or in one list."""
    items = arrays[0] if len(arrays) == 1 and isinstance(arrays[0], list) else arrays
    if (layer := of_list(items) or (of_list(items[::-1]) if len(items) == 2 else None)) is not None:
        return _of_arrays({"w": layer.w, "b": layer.b})
    return Written(_checked(items, "w"))


def _tensor(dtype: str, shape: list[int], data: bytes) -> Array:
    """A bfloat16, which NumPy lacks, is the upper half of a float32."""
    if dtype == "BF16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    if dtype not in TENSOR_TYPES:
        raise ValueError(f"it holds {dtype}")
    return np.frombuffer(data, TENSOR_TYPES[dtype]).reshape(shape)


def _json(text: str, encoding: Encoding | None) -> Written:
    with parsing("JSON"):
        saved = json.loads(text)
    saved = saved if isinstance(saved, dict) else {"iterates": saved}
    if "support_vectors" in saved:
        raise InputError("it holds a kernel model, which has no w", advice="check its multipliers with cc.verify")
    if encoding is not None and saved.keys() >= set(encoding.features) and "w" not in saved:
        return _of_cells(pd.DataFrame({name: np.atleast_1d(_checked(saved[name], name)) for name in saved}), encoding)
    return _of_document(saved, encoding)


def _of_document(saved: dict[str, Any], encoding: Encoding | None) -> Written:
    """Arrays by name, beside which the features and the classes may be listed."""
    weights = _of_arrays(saved)._replace(options={name: saved[name] for name in RUN_OPTIONS if name in saved})
    if encoding is None:
        return weights
    features, classes = (_listed(saved, keys) for keys in (FEATURE_KEYS, CLASS_KEYS))
    _check_same_setting(saved, classes, encoding)
    is_ours = "format" in saved
    if features is not None and weights.w.ndim:
        order = names.feature_order(list(map(str, features)), encoding.features, may_end_in_b=True)
        order = names.intercept_last(list(map(str, features))) if order is None else order
        weights = weights._replace(w=_with_features_in_order(weights.w, order, is_oriented=is_ours))
    return weights._replace(is_oriented=weights.is_oriented or is_ours)


def _listed(saved: dict[str, Any], keys: tuple[str, ...]) -> list[Any] | None:
    lists = (saved[name] for name in keys if isinstance(saved.get(name), list | np.ndarray))
    return next((np.ravel(values).tolist() if isinstance(values, np.ndarray) else values for values in lists), None)


def _with_features_in_order(w: Array, order: Array, *, is_oriented: bool) -> Array:
    """Along the axis that has an entry for each feature, and perhaps one more for b."""
    axes = [axis for axis in range(-min(w.ndim, 2), 0) if w.shape[axis] - len(order) in (0, 1)]
    if not axes or (np.diff(order) > 0).all():
        return w
    if len(axes) > 1 and not is_oriented:
        raise InputError("w is square, so it is unclear which axis its features' names belong to: list them in order")
    return np.take(w, [*order, *range(len(order), w.shape[axes[-1]])], axis=axes[-1])


def _of_arrays(saved: Mapping[str, Any]) -> Written:
    """Weights and a bias by name; or `iterates`, each of which is an array or has those names; or one array."""
    if isinstance(items := saved.get("iterates"), list) and items and all(isinstance(item, dict) for item in items):
        each = [_of_arrays(item) for item in items]
        b = None if any(one.b is None for one in each) else _checked([one.b for one in each], "b")
        return each[0]._replace(w=_checked([one.w for one in each], "w", keep_column=True), b=b)
    if "iterates" in saved or list(saved) == ["arr_0"]:
        return Written(_checked(saved.get("iterates", saved.get("arr_0")), "the array"))
    if list(saved) == ["arr_0", "arr_1"]:
        return _of_printed(list(saved.values()))
    saved = layer_of(saved)
    weight, bias = layer_keys(saved)
    w = _checked(saved[weight], weight, keep_column=bias is not None)
    if bias is None or saved[bias] is None:
        return as_keyed(weight, w, None)
    b = _checked(saved[bias], bias)
    is_binary = b.size == 1 and 1 in (w.ndim, *w.shape)
    return Written(w.ravel(), float(b.item())) if is_binary else as_keyed(weight, w, b)


def _check_same_setting(saved: dict[str, Any], classes: list[Any] | None, encoding: Encoding) -> None:
    """A saved model says which class was positive and whether it was standardised."""
    if classes is not None:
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
    has_corner = bool(re.match(r'("")?[,;\t]', lines[0]) and re.match(r'"?[^\W\d]|"?\(', lines[1]))  # Above the names.
    counting = first == [str(j) for j in range(len(first))] and all("." in line for line in lines[1:])
    if counting and len(first) == 1 == len(re.split(r"[\s,;]+", lines[1].strip())):
        raise InputError("line 1 holds 0, which may be a data frame's header or a weight: remove it, or write 0.0")
    return read_delimited(source, replace(DEFAULTS, header=counting or has_corner or None))


def _table(grid: Grid, encoding: Encoding | None) -> Written:
    """A cell that is no number is a fault only if it turns out to be a coefficient, and not a test or its stars."""
    encoding = encoding or Encoding((), None, ())
    is_log = len(grid.lines) > 1
    kept = [name for name in grid.names if not (is_log and key(name) in RUN_COLUMNS) or name in encoding.features]
    if (
        grid.separator == " "
        and re.fullmatch(COEFFICIENT, key(first := grid.names[0]))
        and grid.cells[first].dtype.kind == "O"
    ):
        raise InputError("its headings hold spaces, so they do not line up with its columns: save it as CSV")
    faults: list[InputError] = []
    columns = {name: _cells(grid, name, faults) for name in kept}
    if all(values.dtype.kind == "O" for values in columns.values()):
        raise InputError("there are no numbers: write w, then b, in one row or one column")
    table = pd.DataFrame(columns)
    if not grid.named:
        index = grid.cells[grid.names[0]]
        is_indexed = len(kept) > 1 and len(index) > 2 and index.dtype.kind == "i" and names.is_counting(index)
        table = table.iloc[:, int(is_indexed) :]
        table.columns = range(table.shape[1])
    return _of_cells(table, encoding, faults)


def _of_cells(table: Any, encoding: Encoding, faults: Sequence[InputError] = ()) -> Written:
    table, is_recoded = tidy(table, encoding)
    if faults and table.isna().any(axis=None):
        raise faults[0]
    weights = named.of_file(table, encoding.features, encoding.classes)
    return weights._replace(w=_checked(weights.w, "the table"), is_recoded=is_recoded)


def _cells(grid: Grid, name: str, faults: list[InputError]) -> Array:
    """A column's names, or else its numbers. In a single row, a word among the numbers is a typo."""
    cells = grid.cells[name]
    is_words = cells.count() > 1 and all(isinstance(cell, str) and is_word(cell) for cell in cells.dropna())
    if len(grid.names) > 1 and (is_words or (grid.named and key(name) in NAME_HEADINGS and cells.dtype.kind == "O")):
        return np.asarray(cells, object)
    values = np.full(len(cells), np.nan)
    with noting(faults):
        values = read_column(grid, name, numeric=True).values
        if np.isnan(values).any():
            raise InputError(f"{grid.place(int(np.argmax(np.isnan(values))), name)} has a missing value: fill it")
    is_names = grid.named and key(name) in NAME_HEADINGS and cells.dtype.kind in "iu"
    return cells.to_numpy() if is_names else values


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
