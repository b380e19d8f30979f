"""The user's `penalty`, `l1_ratio` and `penalty_factor`, checked."""

from collections.abc import Mapping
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


def checked_factors(given: Any, data: Dataset, *, may_be_zero: bool) -> Array | None:
    """One factor per feature, or None if all are 1. A mapping or a Series names features, and the others get 1."""
    if given is None:
        return None
    is_named = isinstance(given, Mapping)
    if hasattr(given, "iloc"):  # An index that only counts names nothing, unless the features are called by numbers.
        is_named = list(given.index) != list(range(len(given))) or set(map(str, given.index)) <= set(data.features)
    factors = as_numbers(_by_name(dict(given), data.features) if is_named else given, "penalty_factor").copy()
    if factors.shape != (data.rows.d,):
        raise InputError(
            f"penalty_factor has shape {factors.shape} but X has {data.rows.d} features: "
            "give one factor per feature, and none for b"
        )
    low, high = FACTOR_RANGE
    is_allowed = ((factors >= low) & (factors <= high)) | (may_be_zero & (factors == 0))
    if len(bad := np.flatnonzero(~is_allowed)):
        factor = factors[bad[0]]
        advice = f"give {'0, or ' if may_be_zero else ''}a positive number between {low:g} and {high:g}"
        if factor == 0:
            advice = "an SVM penalises every feature, so give a small positive factor"
        raise InputError(f"penalty_factor is {factor:g} for feature {data.features[bad[0]]}", advice=advice)
    return None if (factors == 1).all() else frozen(factors)


def _by_name(factors: dict[Any, Any], features: tuple[str, ...]) -> list[Any]:
    factors = {str(name): factor for name, factor in factors.items()}
    if unknown := sorted(factors.keys() - set(features)):
        raise InputError(f"penalty_factor names {listed(map(repr, unknown))}: the features are {listed(features)}")
    return [factors.get(name, 1.0) for name in features]
