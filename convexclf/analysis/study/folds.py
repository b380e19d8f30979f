"""A problem's rows in folds, for cross-validation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convexclf.errors import InputError
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem
from convexclf.rows import Array


@dataclass(frozen=True)
class Fold:
    problem: Problem | KernelSVM
    changes: dict[str, Any]
    """What states the problem on the training rows alone."""
    held_out: Array

    @classmethod
    def of(cls, problem: Problem | KernelSVM, training: Array, held_out: Array) -> Fold:
        data = problem.data
        weights = data.weights * np.bincount(training, minlength=problem.rows.n)
        if not (totals := np.bincount(data.codes, weights, len(data.classes))).all() and data.targets is None:
            raise InputError(
                f"a fold has no training row of class {data.class_names[np.argmin(totals)]}: use fewer folds"
            )
        if not data.weights[held_out].any():
            raise InputError("a fold holds out no row of positive weight: use fewer folds")
        if isinstance(problem, KernelSVM):  # A precomputed kernel has a column for every row.
            return cls(problem, {"data": data.with_weights(weights)}, held_out)
        changes: dict[str, Any] = {"data": data.with_rows(training)}
        if problem.convention is not None:
            changes["C"] = problem.convention
        if problem.hard_rows is not None:
            changes["hard_rows"] = np.flatnonzero(problem.is_hard_row[training])
        return cls(problem, changes, held_out)

    def loss(self, solution: Any) -> float:
        """The weighted mean over the held-out rows."""
        problem = self.problem
        rows = self.held_out
        if isinstance(problem, KernelSVM):
            losses = solution.slack[rows]
        else:
            unattacked = problem.with_parts(data=problem.data.with_rows(rows), adversary=None)
            losses = problem.loss_function.on(rows).value(unattacked.margins(solution.w, solution.b))
        return float(np.average(losses, weights=problem.sample_weight[rows]))


def folds_of(problem: Problem | KernelSVM, cv: Any) -> list[Fold]:
    from sklearn.model_selection import check_cv  # It is slow to import.

    problem.rows.check_local()
    codes = problem.data.codes
    everyone = np.arange(len(codes))
    try:
        splits = check_cv(cv, codes, classifier=True).split(problem.X, codes)
        return [Fold.of(problem, everyone[training], everyone[held_out]) for training, held_out in splits]
    except (ValueError, TypeError, IndexError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"cv does not split these rows ({error})", advice="give a number of folds or a splitter"
        ) from None
