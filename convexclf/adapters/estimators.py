"""scikit-learn estimators whose fits are certified optima."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from convexclf.adapters import schemes
from convexclf.adapters.schemes import Part
from convexclf.adapters.support_vectors import SupportVectors
from convexclf.certify.solution import Solution
from convexclf.errors import InputError, NotSeparableError, check_choice
from convexclf.io import probabilities
from convexclf.io.arrays import as_matrix, as_offset, as_weights, check_aligned, check_local
from convexclf.io.dataset import Dataset
from convexclf.problems.classifier import check_offset_given, decide, log_probabilities
from convexclf.problems.kernels import Precomputed, kernel_named
from convexclf.problems.kinds import HardMarginSVM, Logistic, MulticlassSVM, SoftMarginSVM, Softmax
from convexclf.problems.losses import MULTICLASS_LOSSES
from convexclf.rows import Array, Matrix, matrices
from convexclf.solvers.solve import solve

PLAIN = {"penalty": "l2", "l1_ratio": None, "penalty_factor": None, "constraints": None, "intercept": "free"}
SCHEMES = {"ovo": schemes.one_against_one, "ovr": schemes.one_against_rest}


class Certified(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    penalty: str
    l1_ratio: float | None
    penalty_factor: Any
    constraints: Any
    intercept: str
    class_weight: Any
    solver: str | None

    def stated_parts(self, data: Dataset) -> Iterator[tuple[Part, Any]]:
        """The problems that a fit to these rows solves, in the order of `coef_`."""
        raise NotImplementedError

    def read(self, X: Any, y: Any, sample_weight: Any, *, is_fitting: bool) -> Dataset:
        """The rows as a fit takes them, with the classes' weights in the rows'."""
        check_local(X)
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=(np.float64, np.float32), reset=is_fitting)
        check_classification_targets(y)
        weights = as_weights(sample_weight, len(y))
        if not weights.any():
            raise InputError("sample_weight is all zero: give some rows a positive weight")
        classes = np.unique(y[weights > 0])
        y = np.where(np.isin(y, classes), y, classes[0])  # A class of zero weight is absent, as if its rows were.
        by_class = compute_class_weight(self.class_weight, classes=classes, y=y, sample_weight=weights.copy())
        weights = weights * by_class[np.searchsorted(classes, y)]
        return Dataset.of(X, y, weights, features=getattr(self, "feature_names_in_", None))

    def _fit(self, data: Dataset) -> list[Part]:
        stated = list(self.stated_parts(data))
        solutions = [self._solve(data, part, problem) for part, problem in stated]
        self.classes_ = data.classes
        self.solution_ = solutions[0] if len(solutions) == 1 else solutions
        if isinstance(solutions[0], Solution):
            self.coef_ = np.vstack([solution.w for solution in solutions])
        elif hasattr(self, "coef_"):
            del self.coef_
        self.intercept_ = np.hstack([solution.b for solution in solutions])
        return [part for part, _ in stated]

    def _solve(self, data: Dataset, part: Part, problem: Any) -> Any:
        """A witness names its part, and counts the rows as the user does."""
        try:
            return solve(problem, solver=self.solver)
        except NotSeparableError as error:
            if part.data is data:
                raise
            if len(part.rows) < len(data.codes):
                everyone = part.on_all_rows(data)
                return self._solve(data, everyone, problem.replace(data=everyone.data))
            raise NotSeparableError(f"for {part.name}, {error.fault}", **vars(error)) from None

    @property
    def _options(self) -> dict[str, Any]:
        """An `l1_ratio` may repeat what the penalty's name says, but not contradict it."""
        penalty = "elastic_net" if self.penalty == "elasticnet" else self.penalty
        l1_ratio = None if (penalty, self.l1_ratio) in (("l2", 0), ("l1", 1)) else self.l1_ratio
        return {
            "penalty": penalty,
            "l1_ratio": l1_ratio,
            "penalty_factor": self.penalty_factor,
            "constraints": self.constraints,
            "intercept": self.intercept,
        }

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        check_local(X)
        scores = validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_.T + self.intercept_
        return matrices.dense(scores[:, 0] if scores.shape[1] == 1 else scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SVMClassifier(Certified):
    """The SVM as a scikit-learn estimator, whose fit is a certified optimum.

    Args:
        C: The price of a unit of slack. ``np.inf`` is the hard margin.
        kernel, gamma, degree, coef0: As for `KernelSVM`, but the default kernel is linear.
        loss, penalty, l1_ratio, penalty_factor, constraints, intercept: As for `SoftMarginSVM`.
        multi_class: With more than two classes, ``"ovo"`` is a vote among all pairs, as in `SVC`, and ``"ovr"`` fits
            each class against the rest. ``"weston_watkins"`` and ``"crammer_singer"`` fit one `MulticlassSVM`.
        class_weight: A dict of each class's weight, or ``"balanced"``.
        solver: As for `solve`, whose errors `fit` raises.

    Attributes:
        coef_: The weights, under the linear kernel.
        intercept_: The intercepts.
        support_: Every row with α > 0 in some dual optimum of some fit.
        solution_: The `Solution`, or a list with one for each fit. It keeps the training data.

    Example:
        >>> import convexclf as cc
        >>> cc.SVMClassifier().fit([[0], [1], [3], [4]], [0, 0, 1, 1]).support_
        array([1, 2])
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        constraints: Any = None,
        intercept: str = "free",
        multi_class: str = "ovo",
        class_weight: Any = None,
        solver: str | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.constraints = constraints
        self.intercept = intercept
        self.multi_class = multi_class
        self.class_weight = class_weight
        self.solver = solver

    def stated_parts(self, data: Dataset) -> Iterator[tuple[Part, Any]]:
        check_choice("multi_class", self.multi_class, [*SCHEMES, *MULTICLASS_LOSSES])
        is_joint = self.multi_class in MULTICLASS_LOSSES
        if is_joint and self.loss != "hinge":
            raise InputError(f"multi_class={self.multi_class!r} is a hinge, so it takes no loss={self.loss!r}")
        is_hard = np.inf == self.C
        scheme = schemes.whole if is_joint or len(data.classes) == 2 else SCHEMES[self.multi_class]
        if self.kernel != "linear":
            if (is_joint and len(data.classes) > 2) or self.loss != "hinge" or self._options != PLAIN:
                raise InputError(
                    "a kernel takes only the hinge, ½‖w‖², a free b and multi_class ovo or ovr, and no constraint"
                )
            kernel = kernel_named(self.kernel, data.X, self.gamma, self.degree, self.coef0)
            yield from schemes.with_kernel(scheme(data), None if is_hard else self.C, kernel)
            return
        for part in scheme(data):
            if len(part.data.classes) > 2:
                yield part, MulticlassSVM(data, C=None if is_hard else self.C, loss=self.multi_class, **self._options)
            elif is_hard:
                yield part, HardMarginSVM(part.data, **self._options)
            else:
                yield part, SoftMarginSVM(part.data, C=self.C, loss=self.loss, **self._options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`solution_` is the `Solution`, or a list with one per row of `coef_`. It keeps the training data."""
        data = self.read(X, y, sample_weight, is_fitting=True)
        rows = [part.rows for part in self._fit(data)]
        solutions = self.solution_ if isinstance(self.solution_, list) else [self.solution_]
        self._is_by_pairs = self.multi_class == "ovo" and len(data.classes) > 2
        self._support = SupportVectors(data, rows, solutions, self._is_by_pairs)
        return self

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        if hasattr(self, "coef_"):
            return super()._scores(X)
        check_local(X)
        X = as_matrix(validate_data(self, X, accept_sparse="csr", reset=False))
        by_part = zip(self._support.parts, self._support.solutions, strict=True)
        scores = [each.scores(X[:, rows] if isinstance(each.kernel, Precomputed) else X) for rows, each in by_part]
        return scores[0] if len(scores) == 1 else np.column_stack(scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == Precomputed.name
        return tags

    def decision_function(self, X: Any) -> Array:
        """A score per class. Pairs give it its votes, plus less than ⅓ that grows with its scores, as in SVC."""
        scores = self._scores(X)
        if not self._is_by_pairs:
            return scores
        wins, sums = schemes.votes(scores, len(self.classes_))
        return np.asarray(wins + sums / (3 * (np.abs(sums) + 1)))

    def predict(self, X: Any) -> Array:
        """A tie in the vote goes to the earlier class, as in SVC."""
        scores = self._scores(X)
        if self._is_by_pairs:
            scores = schemes.votes(scores, len(self.classes_))[0]
        return np.asarray(self.classes_[decide(scores)])

    @property
    def support_(self) -> Array:
        """The rows with α > 0 in some dual optimum of some part: in order, or with more classes grouped by class."""
        check_is_fitted(self)
        return self._support.rows

    @property
    def support_vectors_(self) -> Matrix:
        """Those rows of X."""
        rows = self.support_
        return self._support.data.rows.take(rows)

    @property
    def n_support_(self) -> Array:
        """How many of them each class has."""
        rows = self.support_
        return np.bincount(self._support.data.codes[rows], minlength=len(self.classes_))

    @property
    def dual_coef_(self) -> Array:
        """αᵢyᵢ with a column per support vector, and a row for each of `coef_`; for pairs, for each other class."""
        rows = self.support_
        return self._support.coefficients()[:, rows]


class LogisticClassifier(Certified):
    """Logistic regression, or softmax for more classes, as a scikit-learn estimator whose fit is a certified optimum.

    The y of `fit` may hold probabilities: numbers in [0, 1] for two classes, or a column for each class.

    Args:
        C: The weight of the losses beside the penalty. None or ``np.inf`` is the MLE.
        penalty, l1_ratio, penalty_factor, constraints, intercept: As for `SoftMarginSVM`.
        class_weight: A dict of each class's weight, or ``"balanced"``.
        solver: As for `solve`, whose errors `fit` raises.

    Attributes:
        coef_: The weights.
        intercept_: The intercepts.
        solution_: The `Solution`. It keeps the training data.

    Example:
        >>> import convexclf as cc
        >>> cc.LogisticClassifier().fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"]).predict([[5]]).tolist()
        ['yes']
    """

    def __init__(
        self,
        C: float | None = 1.0,
        *,
        penalty: str = "l2",
        l1_ratio: float | None = None,
        penalty_factor: Any = None,
        constraints: Any = None,
        intercept: str = "free",
        class_weight: Any = None,
        solver: str | None = None,
    ) -> None:
        self.C = C
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.constraints = constraints
        self.intercept = intercept
        self.class_weight = class_weight
        self.solver = solver

    def stated_parts(self, data: Dataset) -> Iterator[tuple[Part, Any]]:
        kind = Logistic if len(data.classes) == 2 else Softmax
        yield next(schemes.whole(data)), kind(data, C=None if np.inf == self.C else self.C, **self._options)

    def read(self, X: Any, y: Any, sample_weight: Any, *, is_fitting: bool) -> Dataset:
        if (targets := _as_probabilities(y)) is None:
            return super().read(X, y, sample_weight, is_fitting=is_fitting)
        if self.class_weight is not None:
            raise InputError("class_weight needs labels, and y holds probabilities: give sample_weight instead")
        check_local(X)
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        X = validate_data(self, X, accept_sparse="csr", dtype=(np.float64, np.float32), reset=is_fitting)
        return Dataset.of(X, targets, sample_weight, features=getattr(self, "feature_names_in_", None))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """`solution_` is the `Solution`, which keeps the training data. With an `offset`, predicting needs one too."""
        check_aligned(X=X, offset=offset)
        data = self.read(X, y, sample_weight, is_fitting=True)
        self._fit(data if offset is None else data.with_offset(offset))
        self._has_offset = offset is not None
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        scores = self._scores(X)
        check_offset_given(offset, self._has_offset)
        check_aligned(X=X, offset=offset)
        return scores if offset is None else scores + as_offset(offset, len(scores))

    def predict(self, X: Any, offset: Any = None) -> Array:
        positions = decide(self.decision_function(X, offset))
        return np.asarray(self.classes_[positions])

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        return log_probabilities(self.decision_function(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        return np.asarray(np.exp(self.predict_log_proba(X, offset)))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy; against probabilities, minus the mean cross-entropy."""
        if (targets := _as_probabilities(y)) is None:
            return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))
        log_likelihoods = np.sum(targets.table * self.predict_log_proba(X, offset), axis=1)
        return float(np.average(log_likelihoods, weights=sample_weight))


def _as_probabilities(y: Any) -> Any:
    """None for labels. Numbers that are mostly outside [0, 1] are left for scikit-learn to refuse as a regression's."""
    values = probabilities.as_reals(y)
    if values is None or (values.ndim == 1 and not probabilities.are_mostly_rates(values)):
        return None
    targets = probabilities.as_targets(y, few_are_rates=True)
    return targets if isinstance(targets, probabilities.Probabilities) else None
