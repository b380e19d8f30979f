"""Options that are numbers, checked."""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from convexclf.data.given import as_float
from convexclf.errors import InputError


def _is_in_range(value: Any) -> bool:
    try:
        return 0 < float(value) < math.inf
    except OverflowError:
        return False


def positive(name: str, value: Any) -> float:
    """Refuse an option that is not a positive, finite number. The float remembers a fraction that it rounds."""
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    if not is_number or not _is_in_range(value):
        raise InputError(f"{name} is {value!r}: give a positive, finite number")
    return value if type(value) is float else as_float(value)


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}: give a whole number from {least} up")
    return int(value)


def share(name: str, value: Any) -> float:
    """Refuse an option that is not a number from 0 to 1."""
    if not isinstance(value, Real | Decimal) or isinstance(value, bool) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} is {value!r}: give a number from 0 to 1")
    return float(value)
