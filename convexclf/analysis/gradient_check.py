"""`check_gradient`: a user's gradient function against the problem's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.data.dataset import as_numbers
from convexclf.data.records import Record
from convexclf.data.rows import Array
from convexclf.errors import InputError, listed
from convexclf.problems.problem import Problem, check_problem, positive

SIZES = (0.3, 1.0, 2.0, 4.0)  # Typical scores at the points tried, so that every part of the loss is visited.


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck(Record):
    ok: bool
    """Whether the function is the gradient, or one positive multiple of it, which has the same minimiser."""
    wrong: tuple[str, ...]
    """The features, or "b", whose derivative is off."""
    factor: float
    """The multiple of the true gradient that most coordinates agree on."""
    errors: Array
    """Each coordinate's relative error: w, then b."""

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        if self.factor < 0 and not self.wrong:
            return "wrong sign: this is the direction of descent, not the gradient"
        multiple = "" if self.factor == 1 else f" up to the factor {self.factor:.6g} (1/{1 / self.factor:.6g})"
        if self.ok:
            return f"the gradient is right{multiple}"
        if len(self.wrong) == self.errors.size:
            return "every coordinate is wrong: check the loss, and C against λ (see equivalent_C)"
        return f"wrong in {listed(self.wrong)}; the rest is right{multiple}"


def check_gradient(problem: Problem, gradient: Callable[[Array, Any], Any], *, tol: float = 1e-6) -> GradientCheck:
    """Call ``gradient(w, b)`` at a few random points. It returns (∇w, ∇b), or one array with w's part, then b's."""
    check_problem(problem)
    random = np.random.default_rng(0)
    sizes = np.append(np.where(problem.data.column_norms > 0, problem.data.column_sizes, 1.0), 1.0)
    sizes[-1] = np.inf if problem.intercept == "none" else 1.0
    points = [
        problem.split(size * random.standard_normal(problem.shape) / sizes / np.sqrt(len(sizes))) for size in SIZES
    ]
    true = np.array([problem.join(*problem.gradient(w, b)).ravel() for w, b in points])
    given = np.array([_read(problem, gradient(w.copy(), np.copy(b)[()])).ravel() for w, b in points])
    lengths = np.maximum(np.linalg.norm(true, axis=0), 1e-300)

    def errors(factor: float) -> Array:
        return np.asarray(np.nan_to_num(np.linalg.norm(given / factor - true, axis=0) / lengths, nan=np.inf))

    ratios = np.einsum("ij,ij->j", given, true / lengths) / lengths
    candidates = [1.0, *ratios[np.isfinite(ratios) & (ratios != 0)][:20]]
    factor = float(max(candidates, key=lambda ratio: np.count_nonzero(errors(ratio) <= positive("tol", tol))))
    names = problem.coefficient_names("b")
    wrong = tuple(names[j] for j in np.flatnonzero(errors(factor) > tol))
    return GradientCheck(not wrong and factor > 0, wrong, factor, errors(factor).reshape(problem.shape))


def _read(problem: Problem, returned: Any) -> Array:
    parts = [as_numbers(part, "the gradient") for part in (returned if isinstance(returned, tuple) else [returned])]
    classes = int(np.prod(problem.shape[:-1]))
    if problem.intercept == "none" and parts[0].size == classes * problem.X.shape[1]:
        parts = [parts[0], np.zeros(classes)]
    if sum(part.size for part in parts) != np.prod(problem.shape):
        raise InputError(
            f"the gradient has {sum(p.size for p in parts)} numbers, not {np.prod(problem.shape)}: return (∇w, ∇b)"
        )
    return np.hstack([problem.by_class(part) for part in parts])
