"""scikit-learn estimators whose fits are certified optima."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from convexclf.analysis.support.vectors import support_vectors
from convexclf.certify.solution import Solution
from convexclf.errors import InputError
from convexclf.io.dataset import Dataset, as_weights, check_aligned
from convexclf.problems.classifier import decide, log_probabilities
from convexclf.problems.kinds import HardMarginSVM, Logistic, SoftMarginSVM, Softmax
from convexclf.problems.problem import Problem
from convexclf.rows import Array, matrices
from convexclf.solvers.solve import solve


class _Certified(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    class_weight: Any
    solver: str | None

    def _problems(self, data: Dataset) -> list[Problem]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`solution_` is the `Solution`, or for one-vs-rest a list with one per class. It keeps the training data."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        weights = as_weights(sample_weight, len(y))
        if not weights.any():
            raise InputError("sample_weight is all zero: give some rows a positive weight")
        classes = np.unique(y[weights > 0])
        y = np.where(np.isin(y, classes), y, classes[0])  # A class of zero weight is absent, as if its rows were.
        by_class = compute_class_weight(self.class_weight, classes=classes, y=y, sample_weight=weights.copy())
        weights = weights * by_class[np.searchsorted(classes, y)]
        data = Dataset.of(X, y, weights, features=getattr(self, "feature_names_in_", None))
        solutions = [solve(problem, solver=self.solver) for problem in self._problems(data)]
        self.classes_ = data.classes
        self.solution_ = solutions[0] if len(solutions) == 1 else solutions
        self.coef_ = np.vstack([solution.w for solution in solutions])
        self.intercept_ = np.hstack([solution.b for solution in solutions])
        return self

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        scores = validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_.T + self.intercept_
        return matrices.dense(scores[:, 0] if scores.shape[1] == 1 else scores)

    def predict(self, X: Any) -> Array:
        positions = decide(self.decision_function(X))
        return np.asarray(self.classes_[positions])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SVMClassifier(_Certified):
    """The linear SVM. ``C=np.inf`` is the hard margin, and more than two classes are fitted one against the rest."""

    def __init__(
        self,
        C: float = 1.0,
        *,
        loss: str = "hinge",
        penalty: str = "l2",
        intercept: str = "free",
        class_weight: Any = None,
        solver: str | None = None,
    ) -> None:
        self.C = C
        self.loss = loss
        self.penalty = penalty
        self.intercept = intercept
        self.class_weight = class_weight
        self.solver = solver

    def _problems(self, data: Dataset) -> list[Problem]:
        sides = [data] if len(data.classes) == 2 else [data.against_rest(k) for k in range(len(data.classes))]
        if np.inf != self.C:
            return [
                SoftMarginSVM(side, C=self.C, loss=self.loss, penalty=self.penalty, intercept=self.intercept)
                for side in sides
            ]
        if self.penalty != "l2":
            raise InputError(f"the hard margin has the L2 penalty, not {self.penalty!r}: give a finite C")
        return [HardMarginSVM(side, intercept=self.intercept) for side in sides]

    @property
    def support_(self) -> Array:
        """The rows with α > 0 in some dual optimum, of any class's problem. It is settled each time that it is read."""
        check_is_fitted(self)
        solutions = [self.solution_] if isinstance(self.solution_, Solution) else self.solution_
        if not solutions[0].problem.is_plain_svm:
            return np.flatnonzero(np.any([solution.alpha > 0 for solution in solutions], axis=0))
        return np.flatnonzero(
            np.any([~np.isin(support_vectors(s).role, ("never", "unused")) for s in solutions], axis=0)
        )


class LogisticClassifier(_Certified):
    """Logistic regression, or softmax for more than two classes. ``C=None`` or ``C=np.inf`` is the MLE."""

    def __init__(
        self,
        C: float | None = 1.0,
        *,
        penalty: str = "l2",
        intercept: str = "free",
        class_weight: Any = None,
        solver: str | None = None,
    ) -> None:
        self.C = C
        self.penalty = penalty
        self.intercept = intercept
        self.class_weight = class_weight
        self.solver = solver

    def _problems(self, data: Dataset) -> list[Problem]:
        C = None if np.inf == self.C else self.C
        if len(data.classes) == 2:
            return [Logistic(data, C=C, penalty=self.penalty, intercept=self.intercept)]
        if self.penalty != "l2":
            raise InputError(
                f"softmax has the L2 penalty, not {self.penalty!r}: use OneVsRestClassifier around this one"
            )
        return [Softmax(data, C=C, intercept=self.intercept)]

    def predict_log_proba(self, X: Any) -> Array:
        return log_probabilities(self.decision_function(X))

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(np.exp(self.predict_log_proba(X)))
