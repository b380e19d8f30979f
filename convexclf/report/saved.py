"""Models and proofs as versioned JSON files. Every later release opens what an earlier one saved."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from convexclf.certify.proof.document import Proof
from convexclf.certify.solution import Solution
from convexclf.errors import InputError, listed
from convexclf.io import labels
from convexclf.io.encoding import Encoding
from convexclf.io.tables.source import PathLike
from convexclf.problems.classifier import Classifier
from convexclf.problems.losses import LIKELIHOODS, MULTICLASS_LOSSES
from convexclf.report.writing import json_text, write

FORMAT = "convexclf-model"
VERSIONS = (1, 2)  # Version 2 is written only for a model with an offset, or a multi-class SVM.


@dataclass(frozen=True, eq=False, repr=False)
class Model(Classifier):
    """A saved classifier. It holds no training rows.

    `predict` takes the encoded features in their original units, and applies any standardising itself.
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


def save_model(solution: Solution, path: PathLike, encoding: Encoding | None = None) -> None:
    """Write the weights, classes, features and certificate. For data from `read_table`, pass its `encoding`."""
    problem = solution.problem
    given = solution.problem.constraints
    constraints = [problem.describe_constraint(row) for row in range(len(given.targets))] if given else []
    certificate = {
        name: getattr(solution, name) for name in ("objective", "gap", "w_error", "b_interval", "rows", "method")
    }
    classes = tuple(labels.as_scalars(solution.classes))
    typed = labels.to_json(solution.classes)
    if encoding is None:
        has_levels = solution.encoding is not None and solution.encoding.levels
        encoding = solution.encoding if has_levels else None
    encoding = replace(encoding or Encoding.plain(solution.features, solution.classes), classes=classes)
    if not solution.has_offset:
        encoding = replace(encoding, offset=None)
    if (encoding.features != solution.features and solution.names) or len(encoding.features) != len(solution.features):
        raise InputError(
            "encoding is not that of the solution's features: pass the encoding of the table that was solved"
        )
    if len(set(solution.features)) < len(solution.features):
        raise InputError("two features have one name, so a saved model could not tell them apart: rename one")
    document = {
        "format": FORMAT,
        "version": 2 if solution.has_offset or problem.loss in MULTICLASS_LOSSES else 1,
        **({"offset": True} if solution.has_offset else {}),
        "problem": problem.to_dict() | {"constraints": constraints},
        "classes": classes,
        **({} if typed is None else {"labels": typed}),
        "features": encoding.features,
        "w": solution.w,
        "b": solution.b,
        "encoding": encoding,
        "certificate": certificate,
    }
    write(path, json_text(document) + "\n")


def load_model(path: PathLike) -> Model:
    document = _read(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a convexclf model: make one with `convexclf solve DATA --out model.json`")
    if (version := document.get("version")) not in VERSIONS:
        raise InputError(f"{path} is a model of version {version} and not {VERSIONS[-1]} or lower: upgrade convexclf")
    try:
        encoding = Encoding.from_dict(document["encoding"])
        w = np.array(document["w"], float)
        b = np.array(document["b"], float)
        is_per_class = document["problem"]["loss"] in (*MULTICLASS_LOSSES, "cross_entropy")
        classes = (len(encoding.classes),) if is_per_class else ()
        fits = (w.shape, b.shape) == ((*classes, len(encoding.features)), classes) and (
            classes or len(encoding.classes) == 2
        )
        agrees = (tuple(document["classes"]), tuple(document["features"])) == (encoding.classes, encoding.features)
        typed = labels.from_json(document["labels"]) if "labels" in document else np.array(encoding.classes)
        agrees &= len(typed) == len(encoding.classes)
        if not (fits and agrees and np.isfinite(w).all() and np.isfinite(b).all()):
            raise ValueError("w, b, the classes and the features do not fit together")
        return Model(
            w=w,
            b=b if classes else float(b),
            classes=typed,
            names=encoding.features if encoding.named else None,
            is_likelihood=document["problem"]["loss"] in LIKELIHOODS,
            encoding=encoding,
            has_offset=bool(document.get("offset")) or encoding.offset is not None,
            problem=document["problem"],
            certificate=dict(document["certificate"]),
        )
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(
            f"{path} is damaged ({'it lacks ' * isinstance(error, KeyError)}{error}): save the model again"
        ) from None


def save_proof(proof: Proof, path: PathLike) -> None:
    write(path, json_text(proof) + "\n")


def load_proof(path: PathLike) -> Proof:
    """Read a proof. `check_proof` says whether it holds for some data."""
    return Proof.from_dict(_read(path))


def _read(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}): give a file that convexclf saved") from None
