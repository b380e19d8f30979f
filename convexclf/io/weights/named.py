"""Weights that carry names are matched to the features by those names, and never by position."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from convexclf.errors import InputError, listed
from convexclf.io import labels
from convexclf.io.arrays import as_numbers, is_frame
from convexclf.io.dataset import Dataset
from convexclf.io.tables.cells import key
from convexclf.rows import Array

INTERCEPT_NAMES = ("intercept", "(intercept)", "const", "_cons", "bias", "b")


def feature_order(names: Sequence[str], features: Sequence[str], *, may_end_in_b: bool = False) -> Array | None:
    """The place among `names` of each feature and then of the intercept, if one is named. None if no feature is.

    An indicator may be spelt as we do (``site=north``), as patsy does or as ``get_dummies`` does. With `may_end_in_b`,
    a last name that is left over is the intercept's, whatever it is.
    """
    matches = _matches(names, features)
    if not any(match is not None for match in matches) or _counts_from_one(names, features):
        return None
    places: dict[int | None, int] = {match: place for place, match in enumerate(matches) if match is not None}
    others = [place for place, match in enumerate(matches) if places.get(match) != place]
    intercepts = [
        place
        for place in others
        if matches[place] is None
        and (key(names[place]) in INTERCEPT_NAMES or (may_end_in_b and place == len(names) - 1))
    ]
    faults = []
    if missing := [feature for j, feature in enumerate(features) if j not in places]:
        faults.append(f"none is named {listed(map(repr, missing))}")
    if unknown := [names[place] for place in others if place not in intercepts[:1]]:
        faults.append(f"there is no feature left for {listed(map(repr, unknown))}")
    if faults:
        raise InputError(
            f"the weights' names match the features only in part ({'; '.join(faults)}): "
            "name one weight after each feature, or leave out the names to match by position"
        )
    return np.array([places[j] for j in range(len(features))] + intercepts)


def intercept_last(names: Sequence[str]) -> Array:
    """The names' own order, but for an intercept, which statsmodels and R list first."""
    return np.argsort([key(name) in INTERCEPT_NAMES[:-1] for name in names], kind="stable")


def has_names(w: Any) -> bool:
    return isinstance(w, Mapping) or hasattr(w, "iloc") or is_frame(w)


def by_name(w: Any, data: Dataset, *, per_class: bool) -> Any:
    """A Series, frame or mapping of weights as an array in the features' order, with any intercept last.

    Anything without names is returned as it is.
    """
    if not has_names(w):
        return w
    import pandas as pd

    from convexclf.io.frames import as_pandas

    table = as_pandas(w) if is_frame(w) else pd.Series(w).to_frame().T
    for frame in (table, table.T):
        if not _is_counting(frame.columns) or set(map(str, frame.columns)) == set(data.features):
            order = feature_order(list(map(str, frame.columns)), data.features)
            if order is not None:
                return _rows(frame.iloc[:, order], data, per_class)
    has_columns = table.shape[1] - len(data.features) in (0, 1) and len(table) == (
        len(data.classes) if per_class else 1
    )
    frame = table if has_columns else table.T
    names = list(map(str, frame.columns))
    if not _is_counting(frame.columns) and (data.names or frame.columns.dtype.kind in "iu"):
        raise InputError(
            f"the weights are named {listed(names)} and the features {listed(data.features)}: "
            "use the features' names, or pass .to_numpy() to match by position"
        )
    return _rows(frame.iloc[:, intercept_last(names)], data, per_class)


def names_intercept(w: Any) -> bool:
    """Whether named weights have an entry that could be b."""
    axes = (
        [w] if isinstance(w, Mapping) else getattr(w, "axes", [getattr(w, "column_names", getattr(w, "columns", ()))])
    )
    names = [name for axis in axes for name in axis]
    return any(key(name) in INTERCEPT_NAMES for name in names)


def by_class(values: Any, data: Dataset) -> Any:
    """A Series or frame in the classes' order, if its index names them."""
    if not hasattr(values, "iloc") or _is_counting(values.index):
        return values
    given = [key(label) for label in labels.as_scalars(np.asarray(values.index))]
    wanted = [key(label) for label in labels.as_scalars(data.classes)]
    if not set(given) & set(wanted):
        return values
    if sorted(given) != sorted(wanted):
        raise InputError(
            f"the weights are for the classes {listed(values.index)}: name each of {listed(data.class_names)}"
        )
    return values.iloc[[given.index(label) for label in wanted]]


def _rows(frame: Any, data: Dataset, per_class: bool) -> Array:
    return as_numbers(by_class(frame, data) if per_class else frame, "w")


def _is_counting(index: Any) -> bool:
    return list(index) == list(range(len(index)))


def _counts_from_one(names: Sequence[str], features: Sequence[str]) -> bool:
    """statsmodels calls an array's columns x1, x2, ..., and we call them x0, x1, ...."""
    others = [name for name in names if key(name) not in INTERCEPT_NAMES]
    numbered = [f"x{j}" for j in range(len(features) + 1)]
    return list(features) == numbered[:-1] and others == numbered[1:]


def _matches(names: Sequence[str], features: Sequence[str]) -> list[int | None]:
    """Each name's feature: spelt exactly as we do, or else in the one way that no two features share."""
    exact = {feature: j for j, feature in enumerate(features)}
    if len(exact) < len(features):
        return list(range(len(features))) if list(names) == list(features) else [None] * len(names)
    loose: dict[str, int | None] = {}
    if not exact.keys() >= set(names):
        for j, feature in enumerate(features):
            for spelling in set(map(key, _spellings(feature))):
                loose[spelling] = None if spelling in loose else j
    return [exact[name] if name in exact else loose.get(key(_without_wrapper(name))) for name in names]


def _spellings(feature: str) -> Iterator[str]:
    yield from (feature, f"{feature}[T.True]")
    for sign in re.finditer("=", feature):
        column = feature[: sign.start()]
        level = feature[sign.end() :]
        for text in (level, f"{level}.0") if level.lstrip("-").isdecimal() else (level,):
            yield from (f"{column}[T.{text}]", f"{column}_{text}")


def _without_wrapper(name: str) -> str:
    """patsy writes ``C(rank)[T.2]`` for a column of numbers, and ``Q("a b")`` for a name that is no identifier."""
    name = re.sub(r"""Q\((["'])(.*?)\1\)""", r"\2", name)
    return re.sub(r"^C\((.*)\)(?=\[T\.)", r"\1", name)
