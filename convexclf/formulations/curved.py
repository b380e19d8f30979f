"""Each curved constraint's norm in cvxpy."""

from collections.abc import Callable
from typing import Any

from convexclf.problems.terms.curved import Curved

NORMS: dict[type[Curved], Callable[[Any], Any]] = {}
