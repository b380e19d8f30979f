"""The classifiers that saved files hold."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from convexclf.errors import counted, listed
from convexclf.io import labels
from convexclf.io.encoding import Encoding
from convexclf.io.features.assembly import standardize
from convexclf.problems.classifier import Classifier, KernelClassifier
from convexclf.rows import Array, Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Model(Classifier):
    """A saved linear classifier, as `load_model` returns it. It holds no training rows.

    Its methods take the features in their original units, and apply any standardising themselves.

    Attributes:
        w: The weights of the features as they were solved.
        b: The intercept.
        classes: The labels in order. Of two, the last is the positive class.
        encoding: How the columns of a file or frame become those features.
        problem: The loss, penalty, C, intercept and constraints, as a dict.
        certificate: The objective and its gap, as a dict.
    """

    encoding: Encoding
    problem: Mapping[str, Any]
    certificate: Mapping[str, Any]

    def summary(self) -> str:
        name = self.problem.get("name")
        statement = self.problem.get("statement")
        names = labels.shown(self.classes)
        classes = f"positive class {names[1]}" if self.w.ndim == 1 else f"classes {listed(names)}"
        return f"{name} on {len(self.encoding.features):,} features, {classes}: minimised {statement}"

    def decision_function(self, X: Any, offset: Any = None) -> Any:
        means = self.encoding.means
        scales = self.encoding.scales
        if means is None or scales is None:
            return super().decision_function(X, offset)
        w = self.w / np.array(scales)
        return replace(self.on_encoded, w=w, b=self.b - w @ np.array(means)).decision_function(X, offset)

    @property
    def on_encoded(self) -> Classifier:
        """The classifier for rows that the encoding has standardised already."""
        return Classifier(self.w, self.b, self.classes, self.names, self.is_likelihood, self.encoding, self.has_offset)


@dataclass(frozen=True, eq=False, repr=False)
class KernelModel(KernelClassifier):
    """A saved kernel classifier, as `load_model` returns it. Unlike a linear one, it holds training rows.

    Attributes:
        vectors: The support vectors.
        coefficients: The αᵢyᵢ of each.
        b: The intercept.
        classes: The labels, the positive class last.
        encoding: How the columns of a file or frame become the features.
        problem: The kernel and C, as a dict.
        certificate: The objective and its gap, as a dict.
    """

    encoding: Encoding
    problem: Mapping[str, Any]
    certificate: Mapping[str, Any]

    def summary(self) -> str:
        positive = labels.shown(self.classes)[1]
        vectors = counted(len(self.coefficients), "support vector")
        return f"kernel SVM with K = {self.kernel.text} and {vectors}, positive class {positive}"

    def scores(self, X: Matrix) -> Array:
        if self.encoding.means is None or self.encoding.scales is None:
            return super().scores(X)
        return super().scores(standardize(X, np.array(self.encoding.means), np.array(self.encoding.scales)))

    @property
    def on_encoded(self) -> KernelClassifier:
        """The classifier for rows that the encoding has standardised already."""
        return KernelClassifier(*(getattr(self, field.name) for field in fields(KernelClassifier)))
