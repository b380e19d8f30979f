"""The user's `penalty`, `l1_ratio`, `penalty_factor` and `groups`, checked."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from convexclf.data.arrays import as_numbers
from convexclf.data.dataset import Dataset
from convexclf.data.moments import moments
from convexclf.data.numbers import share
from convexclf.errors import InputError, check_choice, listed
from convexclf.problems.penalties import PENALTIES, UNPENALISED, Mixture, elastic_net
from convexclf.results import frozen
from convexclf.rows import Array

FACTOR_RANGE = (1e-100, 1e100)  # Beyond this, a factor times a column's square may leave float64.


class ScaledFactors(NamedTuple):
    """Factors that have been checked, on weights that are each multiplied by a scale before they are penalised."""

    factors: Array | None
    scales: Array | None

    def on(self, columns: Array) -> "ScaledFactors":
        return ScaledFactors(*(None if values is None else values[columns] for values in self))


def mixture_of(penalty: str | None, l1_ratio: float | None) -> Mixture:
    if l1_ratio is not None:
        return elastic_net(l1_ratio)
    return UNPENALISED if penalty is None else PENALTIES[penalty]


def standardised(factors: Array | None, data: Dataset) -> ScaledFactors:
    """As glmnet has them: the factors sum to d, and the scales are the weighted population standard deviations."""
    if factors is not None and factors.any():
        factors = frozen(factors * len(factors) / factors.sum())
    return ScaledFactors(factors, frozen(moments(data.rows, data.weights)[1]))


def checked_ratio(penalty: str, l1_ratio: Any) -> float | None:
    """The share of ‖w‖₁ in a penalty that takes one, and None for another."""
    check_choice("penalty", penalty, PENALTIES)
    mixture = PENALTIES[penalty]
    if l1_ratio is None:
        return mixture.l1 if mixture.takes_ratio else None
    l1_ratio = share("l1_ratio", l1_ratio)
    if not mixture.takes_ratio:
        raise InputError(f'l1_ratio is given but the penalty is "{penalty}": choose penalty="elastic_net"')
    return float(l1_ratio)


def checked_factors(given: Any, data: Dataset) -> Array | None:
    """One factor per feature, or None if all are 1. A mapping or a Series names features, and the others get 1."""
    if given is None:
        return None
    listed_factors = (
        _by_name(dict(given), data, "penalty_factor", [1.0] * data.rows.d) if _is_named(given, data) else given
    )
    factors = as_numbers(listed_factors, "penalty_factor").copy()
    if factors.shape != (data.rows.d,):
        raise InputError(
            f"penalty_factor has shape {factors.shape} but X has {data.rows.d} features: "
            "give one factor per feature, and none for b"
        )
    low, high = FACTOR_RANGE
    if len(bad := np.flatnonzero(~(((factors >= low) & (factors <= high)) | (factors == 0)))):
        raise InputError(
            f"penalty_factor is {factors[bad[0]]:g} for feature {data.features[bad[0]]}",
            advice=f"give 0, or a positive number between {low:g} and {high:g}",
        )
    return None if (factors == 1).all() else frozen(factors)


def checked_groups(given: Any, penalty: str, data: Dataset) -> Array | None:
    """Each feature's group, numbered in the order in which they first appear. None under another penalty.

    A feature that is given none is in a group with the other indicators of its column, or else alone.
    """
    if not PENALTIES[penalty].takes_groups:
        if given is not None:
            raise InputError(f'groups is given but the penalty is "{penalty}": choose penalty="group_lasso"')
        return None
    names: list[Any] = [object() for _ in data.features]
    for columns in data.indicators.values():
        for j in columns:
            names[j] = names[columns[0]]
    if given is not None and _is_named(given, data):
        if any(np.ndim(label) or not isinstance(label, Hashable) for label in dict(given).values()):
            raise InputError(
                "groups maps a feature to a list", advice='give each feature its group, as in {"age": "a"}'
            )
        names = _by_name(dict(given), data, "groups", names)
    elif given is not None:
        labels = np.asarray(given, object)
        if labels.shape != (data.rows.d,) or not all(np.ndim(label) == 0 and label == label for label in labels):
            raise InputError(
                f"groups has shape {labels.shape} and X has {data.rows.d} features: "
                "give one label for each feature, with none missing and none for b"
            )
        names = labels.tolist()
    numbers: dict[Any, int] = {}
    return frozen(np.array([numbers.setdefault(name, len(numbers)) for name in names]))


def _is_named(given: Any, data: Dataset) -> bool:
    if hasattr(given, "iloc"):  # An index that only counts names nothing, unless the features are called by numbers.
        return list(given.index) != list(range(len(given))) or set(map(str, given.index)) <= set(data.features)
    return isinstance(given, Mapping)


def _by_name(given: dict[Any, Any], data: Dataset, option: str, defaults: list[Any]) -> list[Any]:
    """A value for each feature. A categorical column's name stands for those of its indicators that are not named."""
    given = {str(name): value for name, value in given.items()}
    if unknown := sorted(given.keys() - {*data.features, *data.indicators}):
        raise InputError(f"{option} names {listed(map(repr, unknown))}: the features are {listed(data.features)}")
    values = list(defaults)
    for name in given.keys() & data.indicators.keys():
        for j in data.indicators[name]:
            values[j] = given[name]
    return [given.get(name, value) for name, value in zip(data.features, values, strict=True)]
