"""Files of arrays, from NumPy and MATLAB. One array holds the features, and another may hold the labels."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from convexclf.errors import InputError, listed
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid, check_size, frame_grid, sparse_grid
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
    features = _named(arrays, "X") or _only_matrix(arrays)
    X = arrays[features]
    if X.ndim == 1 or (len(arrays) == 1 and X.dtype.kind == "O"):  # One feature, or a file of labels.
        X = _vector(X, features)[:, None]
    if X.ndim != 2 or X.dtype.kind not in "biufOU":
        raise InputError(f"{features} has shape {X.shape} and type {X.dtype}: save rows × features of real numbers")

    labels = _named(arrays, options.label or LABEL) or _named(arrays, LABEL)
    if labels is None and options.labels is None and options.label is None:
        labels = _only_vector({name: arrays[name] for name in arrays if name != features}, X.shape)
    if labels is None or options.labels is not None:
        return _of_features(X, {}, LABEL)
    y = _vector(arrays[labels], labels)
    notes = [] if (features.lower(), labels.lower()) == ("x", LABEL) else [f"Read {features} as X and {labels} as y."]
    if len(y) != X.shape[0] and len(y) == X.shape[1]:
        X = X.T
        notes.append(f"Took each column of {features} for a row, since there are {len(y):,} labels.")
    if len(y) != X.shape[0]:
        raise InputError(f"{labels} has {len(y):,} labels but {features} has shape {X.shape}: save one label per row")
    label = labels if labels.lower() == (options.label or "").lower() else LABEL
    return replace(_of_features(X, {label: pd.Series(y)}, label), notes=tuple(notes))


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


def _only_matrix(arrays: Mapping[str, Any]) -> str:
    found = [name for name, array in arrays.items() if array.dtype.kind in "biuf" and min(array.shape, default=0) > 1]
    found = [name for name in found if arrays[name].ndim == 2] if len(arrays) > 1 else list(arrays)
    if len(found) != 1:
        raise InputError(f"the file holds the arrays {listed(arrays)}, and none is named X", advice=SAVE_AGAIN)
    return found[0]


def _only_vector(arrays: Mapping[str, Any], shape: tuple[int, ...]) -> str | None:
    """The one vector with an entry for each row, or else for each column, of the features."""
    for n in shape:
        found = [name for name, array in arrays.items() if array.shape in ((n,), (n, 1), (1, n))]
        if len(found) > 1:
            fault = f"no array is named y, and each of {listed(found)} could hold the labels"
            raise InputError(fault, advice="choose one with --label", mend={"label": found[0]})
        if found and (n == shape[0] or arrays[found[0]].dtype.kind in "biuf"):
            return found[0]
    return None


def _vector(array: Any, name: str) -> Array:
    """A row or a column, also of MATLAB's cells."""
    if sum(size > 1 for size in array.shape) > 1:
        raise InputError(f"{name} has shape {array.shape}: save one label per row")
    values = matrices.dense(array).ravel() if sparse.issparse(array) else array.ravel()
    if values.dtype.kind == "O":
        return np.array([cell.item() if cell.size else None for cell in values], dtype=object)
    if values.dtype.kind == "V":
        raise InputError(f"{name} is a table, a struct or another object", advice="save it as numbers or as text")
    return np.char.decode(values) if values.dtype.kind == "S" else values.astype(values.dtype.newbyteorder("="))
