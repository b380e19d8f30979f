"""Each curved constraint's norm in cvxpy."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp

from convexclf.problems.terms.ball import Ball
from convexclf.problems.terms.curved import Curved

NORMS: dict[type[Curved], Callable[[Any], Any]] = {Ball: cp.norm2}
