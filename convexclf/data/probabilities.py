"""Probabilities as targets: one per row for two classes, or a table whose rows sum to 1."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from convexclf.data.arrays import as_weights
from convexclf.data.foreign import on_host
from convexclf.errors import InputError
from convexclf.rows import Array

SUM_TOLERANCE = 1e-5  # Rows that were held in float32, or printed to six digits, sum to 1 this closely.
WHOLE = 1e-4  # A rate of four digits is this near its count over its trials.
MOST_STRAYS = 0.25  # The share of rates outside [0, 1] that are still taken for slips.
FEW_RATES = 20  # Up to this many different numbers in [0, 1] may be the names of classes.


@dataclass(frozen=True, eq=False)
class Probabilities:
    table: Array
    """Per row and class."""
    classes: Array

    @classmethod
    def of_rates(cls, p: Array) -> Probabilities:
        """From each row's probability of class 1."""
        _check_range(p)
        return cls(np.column_stack([1 - p, p]), np.arange(2))

    @classmethod
    def of_table(cls, table: Array, names: Any = None) -> Probabilities:
        """Each row is divided by its sum, which must be 1 but for rounding."""
        _check_range(table)
        sums = table.sum(axis=1)
        if len(bad := np.flatnonzero(np.abs(sums - 1) > SUM_TOLERANCE)):
            raise InputError(
                f"the probabilities in row {bad[0]} of y sum to {sums[bad[0]]:.10g}, not 1",
                advice="divide each row by its sum, and give counts' totals as sample_weight",
            )
        classes = np.arange(table.shape[1]) if names is None else np.array(list(names))
        if len(set(classes.tolist())) < len(classes):
            raise InputError("two columns of y have one name: name each after its own class")
        return cls(table / sums[:, None], classes)

    @property
    def is_soft(self) -> bool:
        """Whether any row is shared among classes."""
        return bool(np.count_nonzero(self.table) > len(self.table))


def as_targets(y: Any, *, few_are_rates: bool, positive: Any = None, weights: Any = None) -> Any:
    """`Probabilities` if that is what y holds, and otherwise y.

    Many different rates are never classes. A few are, unless `few_are_rates`. Just two could be either even then, so
    they are classes if one is named `positive`, rates if they are p and 1 − p or whole counts, and otherwise refused.
    """
    if (values := as_reals(y)) is None:
        return y
    if values.ndim == 2:
        return of_columns(values, y)
    if values.ndim != 1 or not are_rates(values):
        return y
    distinct = np.unique(values)
    if len(distinct) > FEW_RATES and are_mostly_rates(values):
        return Probabilities.of_rates(values)
    if not few_are_rates or (len(distinct) == 2 and positive is not None):
        return y
    is_in_doubt = len(distinct) == 2 and abs(distinct.sum() - 1) > SUM_TOLERANCE
    if is_in_doubt and (weights is None or successes(values, as_weights(weights, len(values))) is None):
        raise InputError(
            f"y holds only {distinct[0]:g} and {distinct[1]:g}, which may be the names of two classes or probabilities",
            advice="for classes, pass y as text or a category (--categorical on the command line); for probabilities, "
            "pass the two columns 1 − y and y (--probabilities)",
        )
    return Probabilities.of_rates(values)


def of_columns(values: Array, y: Any) -> Probabilities:
    """The values of the table y, whose columns' names, if it has any, are the classes."""
    return Probabilities.of_table(values, getattr(y, "column_names", getattr(y, "columns", None)))


def successes(rates: Array, trials: Array) -> Array | None:
    """Each row's count, if the rates are whole counts out of whole numbers of trials."""
    counts = np.rint(rates * trials)
    is_whole = np.abs(rates * trials - counts) <= np.minimum(WHOLE * trials, 0.1)
    return counts if is_whole.all() and (trials == np.rint(trials)).all() else None


def are_rates(values: Array) -> bool:
    """Whether numbers that stand for two classes are probabilities, if perhaps with a bad one among them.

    Two values that are not both in [0, 1], such as ±0.5, are the names of classes.
    """
    if not (np.isfinite(values) & (values != np.rint(values))).any():
        return False
    return bool(((values >= 0) & (values <= 1)).all() or len(np.unique(values[np.isfinite(values)])) > 2)


def are_mostly_rates(values: Array) -> bool:
    """The same, where the numbers might also be a measurement or many classes: few of them may lie outside [0, 1]."""
    return are_rates(values) and bool(np.mean((values < 0) | (values > 1)) <= MOST_STRAYS)


def as_reals(y: Any) -> Array | None:
    """y's entries as floats if they are numbers that could be fractional. Text and categories are not."""
    y = on_host(y)
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    dtypes = list(y.dtypes) if hasattr(y, "columns") else [getattr(y, "dtype", None)]
    if any(hasattr(dtype, "ordered") or hasattr(getattr(dtype, "pyarrow_dtype", None), "ordered") for dtype in dtypes):
        return None
    try:
        values = np.asarray(y)
    except ValueError:
        raise InputError("y has rows of different lengths: give every row the same number of values") from None
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.dtype == object and all(isinstance(value, Number) for value in values.flat):
        return values.astype(float)
    return values.astype(float) if values.dtype.kind in ("f" if values.ndim == 1 else "biuf") else None


def _check_range(values: Array) -> None:
    if len(bad := np.argwhere(~((values >= 0) & (values <= 1)))):
        raise InputError(
            f"y is {values[tuple(bad[0])]:.10g} at row {bad[0][0]}, and a probability must lie in [0, 1]",
            advice="give counts as proportions with their totals as sample_weight, or use Softmax if these are classes",
        )
