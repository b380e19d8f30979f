"""Files of arrays, from NumPy and MATLAB. One array holds the features, and another may hold the labels."""

import contextlib
import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from convexclf.errors import InputError, listed
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import LABEL_NAMES
from convexclf.io.tables.grid import MAX_INDEX, Grid, check_size, frame_grid, sparse_grid
from convexclf.io.tables.source import Source, parsing
from convexclf.rows import Array, matrices

LABEL = "y"
SPARSE_PARTS = {"format", "shape", "data"}  # Among the arrays that `scipy.sparse.save_npz` writes.
SAVE_AGAIN = "save the features as X and the labels as y"


def read_npy(source: Source, options: ReadOptions) -> Grid:
    with parsing(".npy without pickles"):
        return _grid({"X": np.load(io.BytesIO(source.data), allow_pickle=False)}, options)


def read_npz(source: Source, options: ReadOptions) -> Grid:
    with parsing(".npz without pickles"), np.load(io.BytesIO(source.data), allow_pickle=False) as arrays:
        return _grid(
            {"X": sparse.load_npz(io.BytesIO(source.data))} if set(arrays) >= SPARSE_PARTS else arrays, options
        )


def read_mat(source: Source, options: ReadOptions) -> Grid:
    with parsing("a MATLAB file"):
        return _grid(mat_arrays(source), options)


def mat_arrays(source: Source) -> dict[str, Any]:
    from scipy.io import loadmat

    with parsing("a MATLAB file"):
        saved = loadmat(io.BytesIO(source.data), spmatrix=False)
    return {name: array for name, array in saved.items() if not name.startswith("__")}


def _grid(arrays: Mapping[str, Any], options: ReadOptions) -> Grid:
    features = _features_in(arrays)
    X = arrays[features]
    _check_extent(X, features)
    if X.ndim == 1 or (len(arrays) == 1 and X.dtype.kind == "O"):  # One feature, or a file of labels.
        X = _vector(X, features)[:, None]
    if X.ndim != 2 or X.dtype.kind not in "biufOU":
        raise InputError(f"{features} has shape {X.shape} and type {X.dtype}: save rows × features of real numbers")

    labels = None if options.labels is not None else _labels_in(arrays, features, options.label, X.shape[0])
    if labels is None:
        return _of_features(X, {}, LABEL)
    y = _vector(arrays[labels], labels)
    notes = [] if (features.lower(), labels.lower()) == ("x", LABEL) else [f"Read {features} as X and {labels} as y."]
    if len(y) != X.shape[0] and len(y) == X.shape[1]:
        X = X.T
        notes.append(f"Took each column of {features} for a row, since there are {len(y):,} labels.")
    if len(y) != X.shape[0]:
        raise InputError(f"{labels} has {len(y):,} labels but {features} has shape {X.shape}: save one label per row")
    label = labels if options.label in (labels, labels.lower()) else LABEL
    return replace(_of_features(X, {label: pd.Series(y)}, label), notes=tuple(notes))


def _check_extent(array: Any, name: str) -> None:
    """A sparse or empty array's shape costs its file nothing, and every row and column costs memory here."""
    stored = array.nnz if sparse.issparse(array) else array.size
    if max(array.shape, default=0) > MAX_INDEX + stored:
        raise InputError(
            f"{name} has the shape {array.shape} and only {stored:,} entries, "
            f"and at most {MAX_INDEX:,} rows or columns can be empty",
            advice="number the features 0, 1, 2, ..., and leave out the empty ones",
        )


def _of_features(X: Any, labels: dict[str, Any], label: str) -> Grid:
    names = [f"x{j}" for j in range(X.shape[1])]
    if sparse.issparse(X):
        grid = sparse_grid((*names, *labels), labels, X, np.arange(1, X.shape[0] + 1))
    else:
        check_size(*X.shape)
        native = X.astype(float if X.dtype.kind in "bf" else X.dtype.newbyteorder("="), copy=False)
        grid = frame_grid(pd.DataFrame(native, columns=names).assign(**labels))
    return replace(grid, named=False, label=label, unit="row")


def _named(arrays: Mapping[str, Any], wanted: str) -> str | None:
    """The array of this name, or else one that differs from it in case."""
    return wanted if wanted in list(arrays) else next((name for name in arrays if name.lower() == wanted.lower()), None)


def _features_in(arrays: Mapping[str, Any]) -> str:
    """X, or else the only matrix. A vector that is called x gives way to one."""
    named = _named(arrays, "X")
    if named is not None and (named == "X" or _is_matrix(arrays[named])):
        return named
    found = [name for name, array in arrays.items() if _is_matrix(array)] if len(arrays) > 1 else list(arrays)
    if not found and named is None:  # A file of labels, with other vectors beside them.
        found = [name for name in arrays if name.lower() in LABEL_NAMES]
    if len(found) == 1:
        return found[0]
    if named is None:
        raise InputError(f"the file holds the arrays {listed(arrays)}, and none is named X", advice=SAVE_AGAIN)
    return named


def _is_matrix(array: Any) -> bool:
    return bool(array.dtype.kind in "biuf" and array.ndim == 2 and min(array.shape) > 1)


def _labels_in(arrays: Mapping[str, Any], features: str, wanted: str | None, n: int) -> str | None:
    """The array that is asked for; or y; or one with a label's name; or the only other one, if it fits the rows."""
    others = [name for name in arrays if name != features]
    for names in ([wanted], [LABEL], LABEL_NAMES):
        if found := [name for name in others if name in names] or [name for name in others if name.lower() in names]:
            return found[0] if len(found) == 1 else None
    if len(others) == 1 and wanted is None:
        with contextlib.suppress(ValueError):  # It is pickled, and was not asked for.
            return others[0] if arrays[others[0]].shape in ((n,), (n, 1), (1, n)) else None
    return None


def _vector(array: Any, name: str) -> Array:
    """A row or a column, also of MATLAB's cells."""
    _check_extent(array, name)
    if sum(size > 1 for size in array.shape) > 1:
        raise InputError(f"{name} has shape {array.shape}: save one label per row")
    values = matrices.dense(array).ravel() if sparse.issparse(array) else array.ravel()
    if values.dtype.kind == "O":
        return np.array([cell.item() if cell.size else None for cell in values], dtype=object)
    if values.dtype.kind == "V":
        raise InputError(f"{name} is a table, a struct or another object", advice="save it as numbers or as text")
    return np.char.decode(values) if values.dtype.kind == "S" else values.astype(values.dtype.newbyteorder("="))
