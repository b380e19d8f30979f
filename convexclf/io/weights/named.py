"""Weights that carry names are matched to the features by those names, and never by position."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.data.arrays import as_numbers, is_frame
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, listed
from convexclf.io.tables.cells import key, place_of
from convexclf.io.weights.layouts import Written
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


def by_name(w: Any, data: Dataset, *, per_class: bool) -> Written:
    """A Series, frame or mapping of weights in the features' order, with any intercept last.

    Anything without names is taken as it is.
    """
    if not has_names(w):
        return Written(as_numbers(w, "w"))
    import pandas as pd

    from convexclf.io.frames import as_pandas

    table = as_pandas(w) if is_frame(w) else pd.Series(w).to_frame().T
    classes = labels.as_scalars(data.classes) if per_class else []
    if (found := _by_features(table, data.features, classes, may_end_in_b=False)) is not None:
        return found
    for names in table.axes:
        may_be_features = len(names) - len(data.features) in (0, 1) and not _names_classes(names, classes)
        is_a_series_name = len(names) == 1 and table.size > 1
        if (
            may_be_features
            and not (_is_counting(names) or is_a_series_name)
            and (data.names or names.dtype.kind in "iu")
        ):
            raise InputError(
                f"the weights are named {listed(names)} and the features {listed(data.features)}: "
                "use the features' names, or pass .to_numpy() to match by position"
            )
    return _by_position(table, classes)


def of_file(table: Any, features: Sequence[str], classes: Sequence[Any]) -> Written:
    """The same for a file's table, which is taken in its own order if it names no feature."""
    found = _by_features(table, features, classes, may_end_in_b=True)
    return _by_position(table, classes) if found is None else found


def _by_features(table: Any, features: Sequence[str], classes: Sequence[Any], *, may_end_in_b: bool) -> Written | None:
    for frame in (table, table.T):
        names = list(map(str, frame.columns))
        could_name_them = not _is_counting(frame.columns) or set(names) == set(features)
        if could_name_them and (order := feature_order(names, features, may_end_in_b=may_end_in_b)) is not None:
            return _oriented(frame.iloc[:, order], classes, is_b_last=True)
    return None


def _by_position(table: Any, classes: Sequence[Any]) -> Written:
    """The classes' names, or an intercept's, may still show which way the table lies."""
    frames = [frame for frame in (table, table.T) if _names_classes(frame.index, classes)]
    frames += [frame for frame in (table, table.T) if _names_b(frame.columns)]
    if not frames:
        return Written(as_numbers(table, "w"))
    frame = frames[0]
    in_order = frame.iloc[:, intercept_last(list(map(str, frame.columns)))]
    return _oriented(in_order, classes, is_b_last=_names_b(frame.columns))


def _oriented(frame: Any, classes: Sequence[Any], *, is_b_last: bool) -> Written:
    values, order = by_class(frame, classes)
    return Written(as_numbers(values, "w"), is_oriented=True, is_b_last=is_b_last, w_order=order)


def by_class(values: Any, classes: Sequence[Any]) -> tuple[Any, tuple[int, ...] | None]:
    """A Series or frame in the classes' order, if its index names them; and where each class stood."""
    if not hasattr(values, "iloc") or not _names_classes(values.index, classes):
        return values, None
    if (order := class_order(values.index, classes)) is None:
        raise InputError(
            f"the weights are for the classes {listed(values.index)}: name each of {listed(map(repr, classes))}"
        )
    return values.iloc[order], tuple(order)


def class_order(theirs: Any, ours: Sequence[Any]) -> list[int] | None:
    """The place among theirs of each of our classes, or None if they are not the same classes."""
    given = labels.as_scalars(np.asarray(theirs))
    places = [place for label in ours if (place := place_of(label, given)) is not None]
    return places if len(set(places)) == len(ours) == len(given) else None


def _names_classes(names: Any, classes: Sequence[Any]) -> bool:
    """Numbers that only count the lines, from 0 or from 1, are no names."""
    if len(names) != len(classes) or _is_counting(names):
        return False
    if _is_counting(names, start=1):
        return class_order(names, classes) is not None
    return bool(set(map(key, labels.as_scalars(np.asarray(names)))) & set(map(key, classes)))


def _names_b(names: Any) -> bool:
    """A plain b may be a feature, unless it comes last."""
    return any(key(name) in INTERCEPT_NAMES[:-1] for name in names) or list(map(key, names[-1:])) == ["b"]


def _is_counting(names: Any, start: int = 0) -> bool:
    return list(map(str, names)) == [str(number + start) for number in range(len(names))]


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
