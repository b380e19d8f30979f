"""A column whose cells are lists of numbers, as embeddings are saved, stands for that many columns."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from convexclf.data.given import EXACT_INTEGER
from convexclf.errors import InputError
from convexclf.rows import Array


def holds_lists(column: Any) -> bool:
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        return False
    return isinstance(next(iter(column.dropna()), None), list | tuple | np.ndarray)


def as_block(column: Any) -> Array | None:
    """A row of floats for each list, with NaN where one is missing. None unless all are numbers, of one length."""
    is_present = column.notna().to_numpy()
    try:
        present = np.array(column[is_present].tolist())
    except ValueError:
        return None
    if present.ndim != 2 or not present.size or present.dtype.kind not in "biuf":
        return None
    if present.dtype.kind in "iu" and max(int(present.max()), -int(present.min())) > EXACT_INTEGER:
        return None
    block = np.full((len(column), present.shape[1]), np.nan)
    block[is_present] = present
    return block


def entry_names(name: str, length: int) -> list[str]:
    return [f"{name}_{j}" for j in range(length)]


def widened(name: str, column: Any, fitted: Collection[str] = ()) -> dict[str, Any]:
    """A column for each entry of the lists, or else the column as it is. `fitted` holds a model's columns."""
    if not holds_lists(column) or (block := as_block(column)) is None:
        return {name: column}
    names = entry_names(name, block.shape[1])
    if names[0] in fitted and names[-1] not in fitted:
        raise InputError(f"the lists in column {name!r} have {len(names):,} entries, more than the model was fitted on")
    return {entry: pd.Series(values, column.index) for entry, values in zip(names, block.T, strict=True)}
