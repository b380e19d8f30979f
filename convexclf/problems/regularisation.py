"""A problem's C, intercept, penalty and robustness, worked out from the options that its user gave."""

import math
from numbers import Real
from typing import Any, NamedTuple

from convexclf.data.dataset import Dataset
from convexclf.data.numbers import positive
from convexclf.errors import InputError
from convexclf.problems.conventions import Convention
from convexclf.problems.penalties.options import (
    ScaledFactors,
    checked_factors,
    checked_groups,
    checked_ratio,
    mixture_of,
    standardised,
)
from convexclf.rows import Array

DUAL_ORDERS: dict[int | str, float] = {2: 2, 1: math.inf, "inf": 1}
"""For the norm in which rows move, that of w by which their margins fall."""


class Regularisation(NamedTuple):
    """The fields of a `Problem` that have these names."""

    C: float | None
    convention: Convention | None
    intercept: str
    penalty: str | None
    l1_ratio: float | None
    penalty_factor: Array | None
    penalty_scale: Array | None
    groups: Array | None


def regularisation(
    data: Dataset,
    C: Any,
    intercept: str | None,
    penalty: str,
    l1_ratio: Any,
    factors: Any,
    groups: Any,
    *,
    is_likelihood: bool,
) -> Regularisation:
    """With no C, an SVM is a hard margin and a likelihood has no penalty."""
    l1_ratio = checked_ratio(penalty, l1_ratio)
    groups = checked_groups(groups, penalty, data)
    convention = C if isinstance(C, Convention) else None
    if convention is not None:
        C = convention.C(convention.divisor(data), mixture_of(penalty, l1_ratio))
        if C is None and not is_likelihood:
            raise InputError(
                f"{convention.name} is 0, and an SVM needs a penalty: give a positive value, or a C with penalty='none'"
            )
    elif C is not None:
        C = positive("C", C)
    if intercept is None:
        intercept = "free" if convention is None or C is None else convention.form.intercept

    if C is None and is_likelihood:
        is_named = penalty not in ("l2", "none")
        if convention is None and (is_named or not (factors is None or isinstance(factors, ScaledFactors))):
            option = f'penalty="{penalty}"' if is_named else "penalty_factor"
            raise InputError(f"{option} needs a C: without one the fit is the unpenalised MLE")
        return Regularisation(None, convention, intercept, None, None, None, None, None)
    if not isinstance(factors, ScaledFactors):
        factors = ScaledFactors(checked_factors(factors, data), None)
    if convention is not None:
        factors = standardised(factors.factors, data) if convention.form.standardises else factors._replace(scales=None)
    return Regularisation(C, convention, intercept, penalty, l1_ratio, factors.factors, factors.scales, groups)


def robustness(robust: Any, robust_norm: Any) -> tuple[float | None, int | str | None]:
    """The radius and the name of its norm, as a `Problem` holds them. The radius is None if the rows do not move."""
    name = "inf" if isinstance(robust_norm, float) and robust_norm == math.inf else robust_norm
    if not isinstance(name, Real | str) or str(name).removesuffix(".0") not in map(str, DUAL_ORDERS):
        raise InputError(f'robust_norm is {robust_norm!r}: choose from 2, 1 and "inf"')
    name = "inf" if name == "inf" else int(float(name))
    if robust is None or (isinstance(robust, Real) and robust == 0):
        return None, None if name == 2 else name  # `replace` and `sweep` may yet give a radius.
    return positive("robust", robust), name
