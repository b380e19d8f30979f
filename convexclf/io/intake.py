"""Whatever a call is given as X, y and weights becomes a `Dataset`: arrays, data frames, or Dask's collections."""

import os
from collections.abc import Sequence
from typing import Any

from convexclf.data.arrays import Spread, check_aligned, is_dask, is_frame
from convexclf.data.dataset import Dataset
from convexclf.data.foreign import on_host
from convexclf.errors import InputError
from convexclf.results import Record


def brought_here(X: Any, **per_row: Any) -> tuple[Any, ...]:
    """X and then the others, brought into this process. Only an X that Dask holds stays where it is."""
    X = on_host(X)
    per_row = {name: on_host(values) for name, values in per_row.items()}
    if not any(map(is_dask, [X, *per_row.values()])):
        return X, *per_row.values()
    from convexclf.io import collections

    return tuple(collections.spread(X, per_row) if is_dask(X) else collections.beside(X, per_row))


def as_dataset(X: Any, y: Any, sample_weight: Any = None, *, features: Sequence[str] | None = None) -> Dataset:
    if isinstance(X, str | os.PathLike | Record):
        kind = type(X).__name__
        raise InputError(f"X is a {kind}, and not rows of features", advice="for a file, give read_table(path).dataset")
    X, y, sample_weight = brought_here(X, y=y, sample_weight=sample_weight)
    encoding = None
    index = next((each.index for each in (X, y) if hasattr(each, "iloc")), None)
    check_aligned(X=X, y=y, sample_weight=sample_weight)
    if isinstance(X, Spread):
        X, encoding, index = X
    elif is_frame(X):
        from convexclf.io import frames  # pandas is slow to import, and arrays do not need it.

        X, encoding = frames.read_frame(frames.as_pandas(X))
    if features is None and encoding is not None:
        features = encoding.features
    return Dataset.of(X, y, sample_weight, features=features, encoding=encoding, index=index)
