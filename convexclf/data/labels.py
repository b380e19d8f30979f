"""Labels of any sortable type: their classes, how they are shown, and how they are kept in JSON."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from convexclf.errors import InputError
from convexclf.rows import Array


def encode(y: Any, n: int) -> tuple[Array, Array]:
    """The classes in order, and each row's place among them. An ordered category keeps its order; others are sorted."""
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    y = y.iloc[:, 0] if hasattr(y, "columns") and y.shape[1] == 1 else y
    y = from_arrow(y) if is_arrow_category(getattr(y, "dtype", None)) else y
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        _check_present(np.array(y, dtype=object).ravel())  # NumPy has turned a NaN among texts into "nan".
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.shape != (n,):
        raise InputError(f"y has shape {labels.shape} but X has {n} rows: give one label per row")
    _check_present(labels)
    if getattr(getattr(y, "dtype", None), "ordered", False):
        _, first, codes = np.unique(getattr(y, "cat", y).codes, return_index=True, return_inverse=True)
        return labels[first], codes
    if labels.dtype.kind in "biuf":  # Two numeric classes need no sort.
        low = labels.min()
        high = labels.max()
        is_high = labels == high
        if low != high and (is_high | (labels == low)).all():
            return np.array([low, high]), is_high.view(np.int8)
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y mixes labels that cannot be sorted, such as text and numbers: use one type") from None


def is_arrow_category(dtype: Any) -> bool:
    """Whether this is pandas' dtype for one of Arrow's dictionary columns."""
    return hasattr(getattr(dtype, "pyarrow_dtype", None), "ordered")


def from_arrow(column: Any) -> Any:
    """A dictionary column as categories. Arrow lists unordered levels as they occur, so those are sorted."""
    import pyarrow

    series = (pyarrow.array(column) if hasattr(column, "iloc") else column).to_pandas()
    return series if series.cat.ordered else series.cat.reorder_categories(series.cat.categories.sort_values())


def _check_present(labels: Array) -> None:
    if labels.dtype.kind == "O":
        import pandas as pd

        missing = pd.isna(labels)
    elif labels.dtype.kind in "fmM":
        missing = ~np.isfinite(labels)
    else:
        return
    if missing.any():
        row = int(np.argmax(missing))
        raise InputError(f"y is {labels[row]} at row {row}: give the row a label or drop it")


def as_scalars(classes: Array) -> list[Any]:
    """Each class as text or a number, which is how a table would hold it."""
    if classes.dtype.kind == "M":
        return [str(text) for text in np.datetime_as_string(classes, unit="auto")]
    labels = list(classes) if classes.dtype.kind == "m" else classes.tolist()
    labels = [
        label.item() if isinstance(label, np.generic) and label.dtype.kind in "biufU" else label for label in labels
    ]
    return labels if all(isinstance(label, str | int | float) for label in labels) else list(map(str, labels))


def shown(classes: Array) -> list[str]:
    """Each class as messages spell it."""
    return list(map(repr, as_scalars(classes)))


def to_json(classes: Array) -> list[Any] | None:
    """The classes with their types, or None if text and numbers hold them as they are."""
    typed = [_typed(label) for label in classes]
    return typed if any(isinstance(label, list) for label in typed) else None


def from_json(typed: list[Any]) -> Array:
    labels = list(map(_untyped, typed))
    if all(isinstance(label, np.generic) for label in labels):
        return np.array(labels)
    return np.fromiter(labels, object)


def _typed(label: Any) -> Any:
    """A JSON value, or a list of a type's name and what its reader in `_untyped` takes."""
    import pandas as pd

    match label:
        case np.datetime64() | np.timedelta64():
            return ["numpy", label.dtype.name, int(label.astype(np.int64))]
        case np.generic():
            return _typed(label.item())
        case str() | int() | float():
            return label
        case pd.Interval():
            return ["interval", _end(label.left), _end(label.right), label.closed]
        case pd.Period():
            return ["period", label.ordinal, label.freqstr]
        case pd.Timestamp():
            return ["timestamp", label.isoformat(), getattr(label.tzinfo, "key", getattr(label.tzinfo, "zone", None))]
        case pd.Timedelta():
            return ["duration", label.isoformat()]
        case datetime.datetime() | datetime.date() | datetime.time():
            return [type(label).__name__, label.isoformat()]
        case datetime.timedelta():
            return ["timedelta", label.days, label.seconds, label.microseconds]
        case Decimal() | Fraction():
            return [type(label).__name__.lower(), str(label)]
        case bytes():
            return ["bytes", label.hex()]
        case tuple():
            return ["tuple", *map(_typed, label)]
    raise InputError(f"a label of type {type(label).__name__} cannot be saved: use text, numbers, dates or intervals")


def _end(value: Any) -> Any:
    """JSON has no infinity, at which an interval may end."""
    return ["float", str(value)] if isinstance(value, float) and np.isinf(value) else _typed(value)


def _untyped(value: Any) -> Any:
    import pandas as pd

    if not isinstance(value, list):
        return value
    readers: dict[str, Callable[..., Any]] = {
        "numpy": lambda dtype, count: np.array(count, np.int64).astype(dtype)[()],
        "interval": lambda left, right, closed: pd.Interval(_untyped(left), _untyped(right), closed),
        "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
        "timestamp": lambda text, zone: pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text),
        "duration": pd.Timedelta,
        "datetime": datetime.datetime.fromisoformat,
        "date": datetime.date.fromisoformat,
        "time": datetime.time.fromisoformat,
        "timedelta": datetime.timedelta,
        "decimal": Decimal,
        "fraction": Fraction,
        "float": float,
        "bytes": bytes.fromhex,
        "tuple": lambda *items: tuple(map(_untyped, items)),
    }
    return readers[value[0]](*value[1:])
