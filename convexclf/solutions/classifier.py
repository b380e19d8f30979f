"""Weights and the predictions that they make."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from convexclf.data.arrays import as_offset, as_stored, check_aligned, check_finite, is_dask, is_frame
from convexclf.data.encoding import Encoding
from convexclf.data.moments import standardize
from convexclf.errors import InputError
from convexclf.markup import Cells
from convexclf.problems.kernel_matrix import Lifted, centre_for, prepared
from convexclf.problems.kernels import Kernel, Precomputed
from convexclf.results import MOST_SHOWN, Record
from convexclf.rows import Array, Matrix, Rows, as_rows


class Scaling(NamedTuple):
    means: Array
    scales: Array


class Fitted(Record):
    """What linear and kernel classifiers share."""

    classes: Array
    encoding: Encoding | None

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        raise NotImplementedError

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Each row's label. A score of exactly zero is the negative class."""
        return np.asarray(self.classes[decide(self.decision_function(X, offset))])

    def _scaling(self, X: Any) -> Scaling | None:
        """What standardises these rows as the training rows were.

        A frame is in the file's units, and so is any X of a saved model. But a solution's user also has the
        standardised matrix. So that matrix is taken as it is, and any other array could be in either units.
        """
        if self.encoding is None or not self.encoding.standardized:
            return None
        training_rows = getattr(getattr(self, "problem", None), "rows", None)
        if training_rows is None or is_frame(X):
            return Scaling(np.array(self.encoding.means), np.array(self.encoding.scales))
        if training_rows.is_local and _is_part_of(X, training_rows.whole()):
            return None
        raise InputError(
            "the features were standardised, and an array does not say whether it has been",
            advice="give a data frame in the file's own units, or save the model, whose copy takes arrays in those",
        )


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Fitted):
    """A linear classifier: w of shape (d,) and a number b, or with more classes (classes, d) and (classes,)."""

    w: Array
    b: Any
    classes: Array
    names: tuple[str, ...] | None
    """The features' names, by which a data frame's columns are matched."""
    is_likelihood: bool
    encoding: Encoding | None
    """How text and category columns become those features."""
    has_offset: bool
    """Whether it was fitted with an offset, so that predicting needs one too."""

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Each row's score w·x + b + offset; with more classes, one for each class.

        A data frame's columns are matched by name, and encoded as in training. If `read_table` standardised the
        features, give a frame in the file's own units. A fit with an offset needs one here too.
        """
        check_offset_given(offset, self.has_offset)
        check_aligned(X=X, offset=offset)
        rows = as_fitted(X, self.names, self.encoding, self.w.shape[-1])
        w = self.w
        b = self.b
        if (scaling := self._scaling(X)) is not None:
            w = w / scaling.scales
            b = b - w @ scaling.means
        scores = np.asarray(rows.times(w.T) + b)
        return scores if offset is None else scores + as_offset(offset, len(scores))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """For logistic regression and softmax, each row's probability of each of `classes`."""
        if not self.is_likelihood:
            raise InputError("an SVM gives no probabilities: use decision_function, or fit Logistic")
        return np.asarray(np.exp(log_probabilities(self.decision_function(X, offset))))

    def _blocks(self) -> list[str | Cells]:
        titles = ["weight"] if self.w.ndim == 1 else [f"class {label}" for label in self.classes]
        weights = np.atleast_2d(self.w).T
        named = [("(intercept)", np.atleast_1d(self.b))]
        named += [
            (self.names[j] if self.names else f"x{j}", of_feature) for j, of_feature in enumerate(weights[:MOST_SHOWN])
        ]
        lines = [[name, *(f"{value:.8g}" for value in of_feature)] for name, of_feature in named]
        return [self.summary(), Cells([["feature", *titles], *lines], total=len(weights) + 1)]


@dataclass(frozen=True, eq=False, repr=False)
class KernelClassifier(Fitted):
    """The scores Σⱼ coefficientⱼ·K(vectorⱼ, x) + b."""

    kernel: Kernel
    vectors: Matrix
    """The support vectors. For a precomputed kernel they are row numbers, and for the linear one, w alone."""
    coefficients: Array
    b: float
    width: int
    """The columns of X."""
    classes: Array
    names: tuple[str, ...] | None
    encoding: Encoding | None

    is_likelihood = False
    has_offset = False

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Each row's score. Under a precomputed kernel, X holds the new rows' entries with all the training rows."""
        check_offset_given(offset, False)
        rows = as_fitted(X, self.names, self.encoding, self.width)
        scaling = self._scaling(X)
        return self.scores(rows.whole() if scaling is None else standardize(rows.whole(), *scaling))

    def scores(self, X: Matrix) -> Array:
        """Of the features as they were solved."""
        centre = centre_for(self.kernel, self.vectors)
        left = self.kernel.lifted(prepared(X, centre))[0]
        right = self.vectors
        if not isinstance(self.kernel, Precomputed):
            right = self.kernel.lifted(prepared(self.vectors, centre))[1]
        return Lifted(self.kernel, left, right).times(np.arange(len(self.coefficients)), self.coefficients) + self.b


def _is_part_of(X: Any, matrix: Matrix) -> bool:
    return X is matrix or (
        isinstance(X, np.ndarray) and isinstance(matrix, np.ndarray) and np.may_share_memory(X, matrix)
    )


def as_fitted(X: Any, names: tuple[str, ...] | None, encoding: Encoding | None, width: int) -> Rows:
    """New rows as the features that were fitted. A data frame's columns are matched by name."""
    if is_dask(X):
        raise InputError(
            "predictions are made in one process: apply this to each part, with X.map_partitions or X.map_blocks"
        )
    if is_frame(X):
        from convexclf.io import frames  # pandas is slow to import, and arrays do not need it.

        X = frames.as_pandas(X)
        if names:
            X = frames.read_like(X, names, encoding)
    matrix = as_stored(X, names)
    if matrix.shape[1] != width:
        raise InputError(f"X has {matrix.shape[1]} features: give the {width} that were fitted")
    check_finite(matrix, names)
    return as_rows(matrix)


def check_offset_given(offset: Any, is_needed: bool) -> None:
    if is_needed and offset is None:
        raise InputError(
            "the model was fitted with an offset, so predicting needs one too: pass offset=, even if zeros"
        )
    if offset is not None and not is_needed:
        raise InputError("the model was fitted with no offset: leave it out")


def log_probabilities(scores: Array) -> Array:
    """Per row and class. A binary score is the positive class's against a negative class fixed at zero."""
    return np.asarray(
        special.log_softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, axis=1)
    )


def decide(scores: Array) -> Array:
    """The position of each row's predicted class."""
    return np.asarray((scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1))


def without_shared_part(values: Array) -> Array:
    """With a column for each class, the values without what all classes share, which changes no probability."""
    return values if values.ndim == 1 else values - values.mean(axis=1, keepdims=True)
