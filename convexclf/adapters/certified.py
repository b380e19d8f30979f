"""What our scikit-learn estimators share: reading the rows as scikit-learn does, and keeping none in a pickle."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, column_or_1d, validate_data

from convexclf.adapters.schemes import Part
from convexclf.data.arrays import as_numbers, as_weights, check_aligned, check_local, is_frame
from convexclf.data.dataset import Dataset
from convexclf.data.encoding import Encoding
from convexclf.data.foreign import on_host
from convexclf.errors import InputError, NotSeparableError
from convexclf.io import frames
from convexclf.io.intake import as_dataset
from convexclf.io.weights.behaviour import feature_names
from convexclf.report.models import without_rows
from convexclf.rows import Array, matrices
from convexclf.solutions.classifier import as_fitted
from convexclf.solutions.solution import Solution
from convexclf.solvers.solve import solve

FLOATS = (np.float64, np.float32)


class Certified(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    penalty: str
    l1_ratio: float | None
    penalty_factor: Any
    groups: Any
    constraints: Any
    robust: float | None
    robust_norm: int | str
    intercept: str
    class_weight: Any
    solver: str | None
    _encoding: Encoding | None
    features_: tuple[str, ...] | None
    _keeps_rows = False
    """Whether the rows are read again after the fit, so that the caller's later edits must not reach them."""

    def stated_parts(self, data: Dataset) -> Iterator[tuple[Part, Any]]:
        """The problems that a fit to these rows solves, in the order of `coef_`."""
        raise NotImplementedError

    def read(self, X: Any, y: Any, sample_weight: Any, *, is_fitting: bool) -> Dataset:
        """The rows as a fit takes them. The classes' weights are not yet in the rows'."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        are_declared = getattr(getattr(y, "dtype", None), "name", None) == "category"
        X = self._features(X, is_fitting=is_fitting)
        X, y = check_X_y(X, on_host(y), accept_sparse="csr", ensure_all_finite=False, estimator=self)
        if not are_declared:
            check_classification_targets(y)
        weights = as_weights(sample_weight, len(y))
        if not weights.any():
            raise InputError("sample_weight is all zero: give some rows a positive weight")
        classes = np.unique(y[weights > 0])
        y = np.where(np.isin(y, classes), y, classes[0])  # A class of zero weight is absent, as if its rows were.
        return self._dataset(X, y, weights)

    def _dataset(self, X: Any, y: Any, weights: Any) -> Dataset:
        return replace(as_dataset(X, y, weights, features=feature_names(self)), encoding=self._encoding)

    def _features(self, X: Any, *, is_fitting: bool) -> Any:
        """A frame is read as a problem reads it, so its text and categories become indicators."""
        check_local(X)
        X = on_host(X)
        if is_fitting:
            self._encoding = None
            self.features_ = None
        if is_fitting and is_frame(X) and not frames.is_all_numbers(frame := frames.as_pandas(X)):
            validate_data(self, X, skip_check_array=True)
            encoding = frames.with_declared_levels(frames.read_frame(frame)[1], frame)
            if encoding.features != tuple(map(str, frame.columns)):  # Otherwise its text only spells numbers.
                self._encoding = encoding
                self.features_ = encoding.features
        if self._encoding is None:
            copy = is_fitting and self._keeps_rows
            return validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=is_fitting, copy=copy)
        if not is_frame(X):
            raise InputError("the model was fitted on a frame with text or category columns: give X as such a frame")
        return as_fitted(X, self.features_, self._encoding, len(self._encoding.features)).whole()

    def _with_class_weights(self, data: Dataset) -> Dataset:
        if self.class_weight is None:
            return data
        if data.targets is not None:
            raise InputError("class_weight needs labels, and y holds probabilities: give sample_weight instead")
        labels = data.classes[data.codes]
        by_class = compute_class_weight(
            self.class_weight, classes=data.classes, y=labels, sample_weight=data.weights.copy()
        )
        return data.with_weights(data.weights * by_class[data.codes])

    def _fit(self, data: Dataset) -> list[Part]:
        stated = list(self.stated_parts(data))
        solutions = [self._solve(data, part, problem, is_alone=len(stated) == 1) for part, problem in stated]
        self.classes_ = data.classes
        self.solution_ = solutions[0] if len(solutions) == 1 else solutions
        if isinstance(solutions[0], Solution):
            self.coef_ = np.vstack([solution.w for solution in solutions])
        elif hasattr(self, "coef_"):
            del self.coef_
        self.intercept_ = np.hstack([solution.b for solution in solutions])
        return [part for part, _ in stated]

    def _solve(self, data: Dataset, part: Part, problem: Any, *, is_alone: bool) -> Any:
        """A witness names its part, and counts the rows as the user does."""
        try:
            return solve(problem, solver=self.solver)
        except NotSeparableError as error:
            if is_alone:
                raise
            if len(part.rows) < len(data.codes):
                everyone = part.on_all_rows(data)
                return self._solve(data, everyone, problem.replace(data=everyone.data), is_alone=False)
            raise NotSeparableError(f"for {part.name}, {error.fault}", **vars(error)) from None

    def __getstate__(self) -> dict[str, Any]:
        """A solution holds its problem, and so every training row. A pickle has its classifier and certificate."""
        state = dict(super().__getstate__())
        if isinstance(solutions := state.get("solution_"), list):
            state["solution_"] = list(map(without_rows, solutions))
        elif solutions is not None:
            state["solution_"] = without_rows(solutions)
        return state

    @property
    def _options(self) -> dict[str, Any]:
        """An `l1_ratio` may repeat what the penalty's name says, but not contradict it."""
        penalty = "elastic_net" if self.penalty == "elasticnet" else self.penalty
        l1_ratio = None if (penalty, self.l1_ratio) in (("l2", 0), ("l1", 1)) else self.l1_ratio
        return {
            "penalty": penalty,
            "l1_ratio": l1_ratio,
            "penalty_factor": self.penalty_factor,
            "groups": self.groups,
            "constraints": self.constraints,
            "intercept": self.intercept,
        }

    def _stated(self, kind: Any, data: Dataset, **options: Any) -> Any:
        """A problem of that kind, with the estimator's options."""
        if kind.is_binary:
            options |= {"robust": self.robust, "robust_norm": self.robust_norm}
        elif self.robust:
            raise InputError(f"robust takes two classes, and this fit is one {kind.name}: fit them in pairs")
        return kind(data, **self._options, **options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from before these options has their defaults."""
        super().__setstate__({"groups": None, "robust": None, "robust_norm": 2} | state)

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        scores = matrices.dense(self._features(X, is_fitting=False) @ self.coef_.T + self.intercept_)
        if len(self.classes_) > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def _accuracy(self, predictions: Array, y: Any, sample_weight: Any) -> float:
        """scikit-learn's own would refuse classes such as 0.25 and 0.5."""
        y = column_or_1d(on_host(y))
        if self.classes_.dtype.kind == "f":
            assert_all_finite(y := as_numbers(y, "y"), input_name="y")
            codes = np.unique(np.append(y, predictions), return_inverse=True)[1]
            y, predictions = np.split(codes, [len(y)])
        return float(accuracy_score(y, predictions, sample_weight=on_host(sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
