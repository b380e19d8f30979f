"""A problem's C, intercept and penalty, worked out from the options that its user gave."""

from typing import Any, NamedTuple

from convexclf.data.dataset import Dataset
from convexclf.data.numbers import positive
from convexclf.errors import InputError
from convexclf.problems.conventions import Convention
from convexclf.problems.penalties.options import ScaledFactors, checked_factors, checked_ratio, mixture_of, standardised
from convexclf.rows import Array


class Regularisation(NamedTuple):
    """The fields of a `Problem` that have these names."""

    C: float | None
    convention: Convention | None
    intercept: str
    penalty: str | None
    l1_ratio: float | None
    penalty_factor: Array | None
    penalty_scale: Array | None


def regularisation(
    data: Dataset, C: Any, intercept: str | None, penalty: str, l1_ratio: Any, factors: Any, *, is_likelihood: bool
) -> Regularisation:
    """With no C, an SVM is a hard margin and a likelihood has no penalty."""
    l1_ratio = checked_ratio(penalty, l1_ratio)
    convention = C if isinstance(C, Convention) else None
    if convention is not None:
        C = convention.C(convention.divisor(data), mixture_of(penalty, l1_ratio))
        if C is None and not is_likelihood:
            raise InputError(f"{convention.name} is 0, and an SVM needs a penalty: give a positive value")
    elif C is not None:
        C = positive("C", C)
    if intercept is None:
        intercept = "free" if convention is None or C is None else convention.form.intercept

    if C is None and is_likelihood:
        if convention is None and (penalty != "l2" or not (factors is None or isinstance(factors, ScaledFactors))):
            option = f'penalty="{penalty}"' if penalty != "l2" else "penalty_factor"
            raise InputError(f"{option} needs a C: without one the fit is the unpenalised MLE")
        return Regularisation(None, convention, intercept, None, None, None, None)
    if not isinstance(factors, ScaledFactors):
        factors = ScaledFactors(checked_factors(factors, data, may_be_zero=is_likelihood), None)
    if convention is not None:
        factors = standardised(factors.factors, data) if convention.form.standardises else factors._replace(scales=None)
    return Regularisation(C, convention, intercept, penalty, l1_ratio, *factors)
