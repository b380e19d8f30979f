"""Weights that carry names are matched to the features and classes by those names, and never by position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.data.arrays import as_numbers, is_frame
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, listed
from convexclf.io.tables.cells import key
from convexclf.io.weights.layouts import Written
from convexclf.io.weights.names import class_order, feature_order, intercept_last, is_counting, is_intercept


def has_names(w: Any) -> bool:
    return isinstance(w, Mapping) or hasattr(w, "iloc") or is_frame(w)


def by_name(w: Any, data: Dataset, *, per_class: bool) -> Written:
    """A Series, frame or mapping of weights in the features' order, with any intercept last.

    Anything without names is taken as it is.
    """
    if not has_names(w):
        return Written(as_numbers(w, "w"))
    import pandas as pd  # It is slow to import, and arrays do not need it.

    from convexclf.io.frames import as_pandas
    from convexclf.io.weights.tidy import tidy

    table, is_recoded = tidy(as_pandas(w) if is_frame(w) else pd.Series(w).to_frame(), data.file_encoding)
    classes = labels.as_scalars(data.classes) if per_class else []
    if (found := _by_features(table, data.features, classes, may_end_in_b=False)) is not None:
        return found._replace(is_recoded=is_recoded)
    for names in table.axes:
        may_be_features = len(names) - len(data.features) in (0, 1) and not _names_classes(names, classes)
        is_a_series_name = len(names) == 1 and table.size > 1
        if (
            may_be_features
            and not (is_counting(names) or is_a_series_name)
            and (data.names or names.dtype.kind in "iu")
        ):
            raise InputError(
                f"the weights are named {listed(names)} and the features {listed(data.features)}: "
                "use the features' names, or pass .to_numpy() to match by position"
            )
    return _by_position(table, classes)


def of_file(table: Any, features: Sequence[str], classes: Sequence[Any]) -> Written:
    """The same for a file's tidy table, which is taken in its own order if it names no feature."""
    found = _by_features(table, features, classes, may_end_in_b=True)
    return _by_position(table, classes) if found is None else found


def _by_features(table: Any, features: Sequence[str], classes: Sequence[Any], *, may_end_in_b: bool) -> Written | None:
    for frame in sorted((table, table.T), key=lambda frame: frame.shape[1] < len(features)):
        names = list(map(str, frame.columns))
        could_name_them = not is_counting(frame.columns) or set(names) == set(features)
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
    reference = _left_out(frame.index, classes)
    values, order = by_class(frame, [label for k, label in enumerate(classes) if k != reference])
    return Written(
        as_numbers(values, "w"), None, True, is_b_last, order if reference is None else None, reference=reference
    )


def _left_out(names: Any, classes: Sequence[Any]) -> int | None:
    """The reference class, if these name every class but one."""
    if len(names) != len(classes) - 1 or is_counting(names) or is_counting(names, start=1):
        return None
    given = set(map(key, labels.as_scalars(np.asarray(names))))
    absent = [k for k, label in enumerate(classes) if key(label) not in given]
    if 1 < len(absent) < len(classes):
        raise InputError(
            f"the weights are for the classes {listed(names)}: name all but one of {listed(map(repr, classes))}"
        )
    return absent[0] if len(absent) == 1 else None


def by_class(values: Any, classes: Sequence[Any]) -> tuple[Any, tuple[int, ...] | None]:
    """A Series or frame in the classes' order, if its index names them; and where each class stood."""
    if not hasattr(values, "iloc") or not _names_classes(values.index, classes):
        return values, None
    if (order := class_order(values.index, classes)) is None:
        raise InputError(
            f"the weights are for the classes {listed(values.index)}: name each of {listed(map(repr, classes))}"
        )
    return values.iloc[order], tuple(order)


def _names_classes(names: Any, classes: Sequence[Any]) -> bool:
    """Numbers that only count the lines, from 0 or from 1, are no names."""
    if len(names) != len(classes) or is_counting(names):
        return False
    if is_counting(names, start=1):
        return class_order(names, classes) is not None
    return bool(set(map(key, labels.as_scalars(np.asarray(names)))) & set(map(key, classes)))


def _names_b(names: Any) -> bool:
    """A plain b may be a feature, unless it comes last."""
    return any(map(is_intercept, names)) or list(map(key, names[-1:])) == ["b"]
