"""The classifiers that saved files hold."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from convexclf.data import labels
from convexclf.data.encoding import Encoding
from convexclf.errors import counted, listed
from convexclf.solutions.classifier import Classifier, KernelClassifier
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution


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


def certificate_of(solution: Solution | KernelSolution) -> dict[str, Any]:
    return {name: getattr(solution, name) for name in ("objective", "gap", "w_error", "b_interval", "rows", "method")}


def without_rows(solution: Any) -> Model | KernelModel:
    """A solution's classifier and certificate. Only a kernel's support vectors remain of the training rows."""
    if isinstance(solution, Model | KernelModel):
        return solution
    kind: Any = Model if isinstance(solution, Solution) else KernelModel
    own = {field.name: getattr(solution, field.name) for field in fields(kind) if field.name != "certificate"}
    problem = solution.problem
    described = {"encoding": problem.data.file_encoding, "problem": problem.to_dict()}
    model: Model | KernelModel = kind(**own | described, certificate=certificate_of(solution))
    return model
