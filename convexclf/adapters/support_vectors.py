"""A fitted `SVMClassifier`'s support vectors, laid out as SVC's are."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.support.roles import NEVER, SOMETIMES
from convexclf.analysis.support.vectors import support_vectors
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.problems.kernels import Precomputed
from convexclf.results import frozen
from convexclf.rows import Array, Matrix
from convexclf.solutions.classifier import KernelClassifier
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

CLEAR = 1e-6  # A margin this far from 1, or a multiplier of this share of the largest, is no rounding error.


class Settled(NamedTuple):
    """What SVC calls `support_`, `support_vectors_`, `n_support_` and `dual_coef_`."""

    rows: Array
    vectors: Matrix | None
    counts: Array
    coefficients: Array


class SupportVectors:
    """They are settled when they are first asked for, which can take longer than the fit. A pickle holds only them."""

    def __init__(
        self, data: Dataset, parts: list[Array], solutions: list[Any], is_by_pairs: bool, *, may_keep_rows: bool
    ) -> None:
        self.data = data
        self.parts = parts
        self.solutions = solutions
        self.is_by_pairs = is_by_pairs
        self.may_keep_rows = may_keep_rows

    def __getstate__(self) -> dict[str, Any]:
        settled = self.settled if self.may_keep_rows else self.settled._replace(vectors=None)
        return {"settled": settled, "may_keep_rows": self.may_keep_rows}

    @cached_property
    def settled(self) -> Settled:
        is_support = np.zeros(len(self.data.codes), bool)
        for rows, solution in zip(self.parts, self.solutions, strict=True):
            is_support[rows] |= _is_support(solution).reshape(len(rows), -1).any(axis=1)
        chosen = np.flatnonzero(is_support)
        if len(self.data.classes) > 2:
            chosen = chosen[np.argsort(self.data.codes[chosen], kind="stable")]
        is_precomputed = isinstance(getattr(self.solutions[0], "kernel", None), Precomputed)
        vectors = np.zeros((0, 0)) if is_precomputed else self.data.rows.take(chosen)
        counts = np.bincount(self.data.codes[chosen], minlength=len(self.data.classes))
        return Settled(frozen(chosen), vectors, counts, self._coefficients()[:, chosen])

    def _coefficients(self) -> Array:
        """On every row."""
        signed = [_duals(each).T * each.problem.signs + 0.0 for each in self.solutions]
        if not self.is_by_pairs:
            return np.vstack(signed)
        classes = len(self.data.classes)
        coefficients = np.zeros((classes - 1, len(self.data.codes)))
        for rows, values, first, second in zip(self.parts, signed, *np.triu_indices(classes, 1), strict=True):
            coefficients[np.where(self.data.codes[rows] == first, second - 1, first), rows] = values
        return coefficients


class KernelFit(NamedTuple):
    """One kernel classifier, and the numbers of its support vectors among all the training rows."""

    classifier: KernelClassifier
    rows: Array

    @classmethod
    def of(cls, solution: KernelSolution, part: Array) -> "KernelFit":
        rows = part[solution.alpha > 0]
        vectors = rows[:, None] if isinstance(solution.kernel, Precomputed) else solution.vectors
        expansion = (solution.kernel, vectors, solution.coefficients, solution.b)
        return cls(KernelClassifier(*expansion, solution.width, solution.classes, None, None), rows)

    def on_rows(self, data: Dataset) -> Array:
        """Each training row's αy."""
        if self.rows.max(initial=0) >= data.rows.n:
            raise InputError("the model's support vectors are not among these rows: give its training data")
        return np.bincount(self.rows, self.classifier.coefficients, data.rows.n)


def _is_support(solution: Any) -> Array:
    """Only where a row on the margin has no multiplier to speak of can another optimum have other support vectors."""
    is_used = np.asarray(solution.alpha > 0)
    if isinstance(solution, Solution) and not solution.problem.loss_function.is_piecewise_linear:
        return is_used
    if is_used.ndim == 1:
        is_slight = solution.alpha <= CLEAR * solution.alpha.max()
        if not (is_slight & (is_used | (solution.margins < 1 + CLEAR))).any():
            return is_used
    support = support_vectors(solution)
    is_used = is_used | (support.role == SOMETIMES) | (support.position == "on")
    return np.asarray(is_used & (support.role != NEVER))


def _duals(solution: Any) -> Array:
    is_linear = isinstance(solution, Solution)
    return np.asarray(solution.problem.duals(solution.margins, solution.alpha) if is_linear else solution.alpha)
