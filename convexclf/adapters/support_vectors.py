"""A fitted `SVMClassifier`'s support vectors, laid out as SVC's are."""

from functools import cached_property
from typing import Any

import numpy as np

from convexclf.analysis.support.roles import NEVER, SOMETIMES
from convexclf.analysis.support.vectors import support_vectors
from convexclf.certify.solution import Solution
from convexclf.io.dataset import Dataset
from convexclf.results import frozen
from convexclf.rows import Array


class SupportVectors:
    """They are settled when they are first asked for, which can take longer than the fit."""

    def __init__(self, data: Dataset, parts: list[Array], solutions: list[Any], is_by_pairs: bool) -> None:
        self.data = data
        self.parts = parts
        self.solutions = solutions
        self.is_by_pairs = is_by_pairs

    @cached_property
    def rows(self) -> Array:
        is_support = np.zeros(len(self.data.codes), bool)
        for rows, solution in zip(self.parts, self.solutions, strict=True):
            is_used = solution.alpha > 0
            if not isinstance(solution, Solution) or solution.problem.loss_function.is_piecewise_linear:
                found = support_vectors(solution)
                is_used |= (found.role == SOMETIMES) | ((found.role != NEVER) & (found.position == "on"))
                is_used &= found.role != NEVER
            is_support[rows] |= is_used.reshape(len(rows), -1).any(axis=1)
        chosen = np.flatnonzero(is_support)
        if len(self.data.classes) > 2:
            chosen = chosen[np.argsort(self.data.codes[chosen], kind="stable")]
        return frozen(chosen)

    def coefficients(self) -> Array:
        """On every row."""
        signed = [_duals(each).T * each.problem.signs + 0.0 for each in self.solutions]
        if not self.is_by_pairs:
            return np.vstack(signed)
        classes = len(self.data.classes)
        coefficients = np.zeros((classes - 1, len(self.data.codes)))
        for rows, values, first, second in zip(self.parts, signed, *np.triu_indices(classes, 1), strict=True):
            coefficients[np.where(self.data.codes[rows] == first, second - 1, first), rows] = values
        return coefficients


def _duals(solution: Any) -> Array:
    is_linear = isinstance(solution, Solution)
    return np.asarray(solution.problem.duals(solution.margins, solution.alpha) if is_linear else solution.alpha)
