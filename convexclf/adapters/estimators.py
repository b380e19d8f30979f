"""scikit-learn estimators whose fits are certified optima."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from convexclf.adapters import schemes
from convexclf.adapters.certified import Certified
from convexclf.adapters.schemes import Part
from convexclf.adapters.support_vectors import KernelFit, SupportVectors
from convexclf.data import labels, probabilities
from convexclf.data.arrays import as_matrix, as_offset, check_aligned, check_local, is_frame
from convexclf.data.dataset import Dataset
from convexclf.data.foreign import Resident, on_host
from convexclf.errors import InputError, check_choice, listed
from convexclf.io.intake import brought_here
from convexclf.io.weights.names import class_order
from convexclf.problems.kernels import Precomputed, kernel_named
from convexclf.problems.kinds import HardMarginSVM, Logistic, MulticlassSVM, SoftMarginSVM, Softmax
from convexclf.problems.losses import MULTICLASS_LOSSES
from convexclf.rows import Array, Matrix
from convexclf.solutions.classifier import check_offset_given, decide, log_probabilities

PLAIN: dict[str, Any] = {
    "penalty": "l2",
    "l1_ratio": None,
    "penalty_factor": None,
    "groups": None,
    "constraints": None,
    "intercept": "free",
}
SCHEMES = {"ovo": schemes.one_against_one, "ovr": schemes.one_against_rest}


class SVMClassifier(Certified):
    """The SVM as a scikit-learn estimator, whose fit is a certified optimum.

    Args:
        C: The price of a unit of slack. ``np.inf`` is the hard margin.
        kernel, gamma, degree, coef0: As for `KernelSVM`, but the default kernel is linear.
        loss, penalty, l1_ratio, penalty_factor, groups, constraints, robust, robust_norm, intercept: As for
            `SoftMarginSVM`.
        multi_class: ``"ovo"`` is a vote among all pairs of classes, as in `SVC`, and ``"ovr"`` fits each class against
            the rest. ``"weston_watkins"`` and ``"crammer_singer"`` fit one `MulticlassSVM`, also on two classes.
        class_weight: A dict of each class's weight, or ``"balanced"``.
        solver: As for `solve`, whose errors `fit` raises.

    Attributes:
        coef_: The weights, under the linear kernel.
        intercept_: The intercepts.
        support_: Every row with α > 0 in some dual optimum of some fit.
        solution_: The `Solution`, or a list with one for each fit. It holds the training rows, so in a pickle each
            becomes a `Model`, which has only the classifier and its certificate.

    Example:
        >>> import convexclf as cc
        >>> cc.SVMClassifier().fit([[0], [1], [3], [4]], [0, 0, 1, 1]).support_
        array([1, 2])
    """

    _keeps_rows = True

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
        groups: Any = None,
        constraints: Any = None,
        robust: float | None = None,
        robust_norm: int | str = 2,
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
        self.groups = groups
        self.constraints = constraints
        self.robust = robust
        self.robust_norm = robust_norm
        self.intercept = intercept
        self.multi_class = multi_class
        self.class_weight = class_weight
        self.solver = solver

    def stated_parts(self, data: Dataset) -> Iterator[tuple[Part, Any]]:
        check_choice("multi_class", self.multi_class, [*SCHEMES, *MULTICLASS_LOSSES])
        is_joint = self.multi_class in MULTICLASS_LOSSES
        if is_joint and self.loss != "hinge":
            raise InputError(f"multi_class={self.multi_class!r} is a hinge, so it takes no loss={self.loss!r}")
        C = None if np.inf == self.C else self.C
        scheme = schemes.whole if is_joint or len(data.classes) == 2 else SCHEMES[self.multi_class]
        weighted = self._with_class_weights(data)
        if self.kernel != "linear":
            if is_joint or self.loss != "hinge" or self.robust or not self._is_plain:
                raise InputError(
                    "a kernel takes only the hinge, ½‖w‖², a free b and multi_class ovo or ovr, and no constraint"
                )
            kernel = kernel_named(self.kernel, data.X, self.gamma, self.degree, self.coef0, data.weights)
            yield from schemes.with_kernel(scheme(weighted), C, kernel)
            return
        for part in scheme(weighted):
            if is_joint:
                yield part, self._stated(MulticlassSVM, part.data, C=C, loss=self.multi_class)
            elif np.inf == self.C:
                yield part, self._stated(HardMarginSVM, part.data)
            else:
                yield part, self._stated(SoftMarginSVM, part.data, C=self.C, loss=self.loss)

    @property
    def _is_plain(self) -> bool:
        return all(np.array_equal(value, PLAIN[name]) for name, value in self._options.items())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify each of the problems that `multi_class` names."""
        data = self.read(X, y, sample_weight, is_fitting=True)
        rows = [part.rows for part in self._fit(data)]
        solutions = self.solution_ if isinstance(self.solution_, list) else [self.solution_]
        self._is_by_pairs = self.multi_class == "ovo" and len(data.classes) > 2
        is_like_svc = self.loss == "hinge" and self.penalty == "l2" and self.multi_class in SCHEMES
        self._support = SupportVectors(data, rows, solutions, self._is_by_pairs, may_keep_rows=is_like_svc)
        self.kernel_fits_ = [] if self.kernel == "linear" else list(map(KernelFit.of, solutions, rows))
        return self

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        if hasattr(self, "coef_"):
            return super()._scores(X)
        X = as_matrix(self._features(X, is_fitting=False))
        scores = [fit.classifier.scores(X) for fit in self.kernel_fits_]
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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return self._accuracy(self.predict(X), y, sample_weight)

    @property
    def support_(self) -> Array:
        """The rows with α > 0 in some dual optimum of some part: in order, or with more classes grouped by class."""
        check_is_fitted(self)
        return self._support.settled.rows

    @property
    def support_vectors_(self) -> Matrix:
        """Those rows of X. Under a precomputed kernel there are none."""
        check_is_fitted(self)
        if (vectors := self._support.settled.vectors) is None:
            raise AttributeError("a pickle of this model, as of a LinearSVC, holds no rows: use X[model.support_]")
        return vectors

    @property
    def n_support_(self) -> Array:
        """How many of them each class has."""
        check_is_fitted(self)
        return self._support.settled.counts

    @property
    def dual_coef_(self) -> Array:
        """αᵢyᵢ with a column per support vector, and a row for each of `coef_`; for pairs, for each other class."""
        check_is_fitted(self)
        return self._support.settled.coefficients


class LogisticClassifier(Certified):
    """Logistic regression, or softmax for more classes, as a scikit-learn estimator whose fit is a certified optimum.

    The y of `fit` may hold probabilities: numbers in [0, 1] for two classes, or a column for each class.

    Args:
        C: The weight of the losses beside the penalty. None or ``np.inf`` is the MLE.
        penalty, l1_ratio, penalty_factor, groups, constraints, robust, robust_norm, intercept: As for `SoftMarginSVM`.
        class_weight: A dict of each class's weight, or ``"balanced"``.
        solver: As for `solve`, whose errors `fit` raises.

    Attributes:
        coef_: The weights.
        intercept_: The intercepts.
        solution_: The `Solution`. It holds the training rows, so in a pickle it becomes a `Model`, which has only the
            classifier and its certificate.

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
        groups: Any = None,
        constraints: Any = None,
        robust: float | None = None,
        robust_norm: int | str = 2,
        intercept: str = "free",
        class_weight: Any = None,
        solver: str | None = None,
    ) -> None:
        self.C = C
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.groups = groups
        self.constraints = constraints
        self.robust = robust
        self.robust_norm = robust_norm
        self.intercept = intercept
        self.class_weight = class_weight
        self.solver = solver

    def stated_parts(self, data: Dataset) -> Iterator[tuple[Part, Any]]:
        kind = Logistic if len(data.classes) == 2 else Softmax
        part = next(schemes.whole(self._with_class_weights(data)))
        yield part, self._stated(kind, part.data, C=None if np.inf == self.C else self.C)

    def read(self, X: Any, y: Any, sample_weight: Any, *, is_fitting: bool) -> Dataset:
        check_local(X)
        X, y, sample_weight = brought_here(X, y=y, sample_weight=sample_weight)
        targets = probabilities.as_targets(y, few_are_rates=True, weights=sample_weight) if _may_be_rates(y) else y
        if not isinstance(targets, probabilities.Probabilities):
            return super().read(X, y, sample_weight, is_fitting=is_fitting)
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return self._dataset(self._features(X, is_fitting=is_fitting), targets, sample_weight)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Solve and certify the problem. With an `offset`, predicting needs one too."""
        check_aligned(X=X, offset=offset)
        data = self.read(X, y, sample_weight, is_fitting=True).beside(Resident.of(X))
        self._fit(data if offset is None else data.with_offset(offset))
        self.has_offset_ = offset is not None
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        scores = self._scores(X)
        check_offset_given(offset, self.has_offset_)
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
        check_is_fitted(self)
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        values = probabilities.as_reals(y) if _may_be_rates(y) else None
        if values is None or (values.ndim == 1 and np.isin(values, self.classes_).all()):
            return self._accuracy(self.predict(X, offset), y, sample_weight)
        log_likelihoods = np.sum(self._by_class(values, y) * self.predict_log_proba(X, offset), axis=1)
        return float(np.average(log_likelihoods, weights=on_host(sample_weight)))

    def _by_class(self, values: Array, y: Any) -> Array:
        """Probabilities with their columns in the order of `classes_`. Named columns are matched by name."""
        targets = (
            probabilities.Probabilities.of_rates(values) if values.ndim == 1 else probabilities.of_columns(values, y)
        )
        if len(targets.classes) == len(self.classes_) and (values.ndim == 1 or not is_frame(y)):
            return targets.table
        order = class_order(targets.classes, labels.as_scalars(self.classes_))
        if order is None and targets.classes.tolist() != list(range(len(self.classes_))):
            raise InputError(
                f"y has the classes {listed(targets.classes)}, and the model {listed(self.classes_)}",
                advice="name a column after each of those, or pass y.to_numpy() in the model's order",
            )
        return targets.table if order is None else targets.table[:, order]


def _may_be_rates(y: Any) -> bool:
    """Numbers that are mostly outside [0, 1] are left for scikit-learn to refuse as a regression's."""
    values = probabilities.as_reals(y)
    return values is not None and (values.ndim != 1 or probabilities.are_mostly_rates(values))
