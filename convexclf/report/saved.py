"""Models and proofs as versioned JSON files. Every later release opens what an earlier one saved."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from convexclf.data.encoding import Encoding
from convexclf.data.source import PathLike
from convexclf.errors import InputError
from convexclf.exact.proof import Proof
from convexclf.exact.solution import Solution
from convexclf.problems.classifier import Classifier
from convexclf.report.writing import json_text, write

FORMAT, VERSION = "convexclf-model", 1


@dataclass(frozen=True, eq=False, repr=False)
class Model(Classifier):
    """A saved classifier. It holds no training rows.

    `predict` takes the encoded features in their original units, and applies any standardising itself.
    """

    encoding: Encoding
    problem: Mapping[str, Any]
    certificate: Mapping[str, Any]

    def summary(self) -> str:
        name, statement = self.problem.get("name"), self.problem.get("statement")
        return f"{name} on {len(self.encoding.features):,} features: minimised {statement}"

    def decision_function(self, X: Any) -> Any:
        means, scales = self.encoding.means, self.encoding.scales
        if means is None or scales is None:
            return super().decision_function(X)
        w = self.w / np.array(scales)
        return Classifier(
            w, self.b - w @ np.array(means), self.classes, self.names, self.is_likelihood
        ).decision_function(X)

    @property
    def on_encoded(self) -> Classifier:
        """The classifier for rows that the encoding has standardised already."""
        return Classifier(self.w, self.b, self.classes, self.names, self.is_likelihood)


def save_model(solution: Solution, path: PathLike, encoding: Encoding | None = None) -> None:
    """Write the weights, classes, features and certificate. For data from `read_table`, pass its `encoding`."""
    problem, given = solution.problem, solution.problem.constraints
    constraints = [given.describe(row, solution.features) for row in range(len(given.targets))] if given else []
    certificate = {
        name: getattr(solution, name) for name in ("objective", "gap", "w_error", "b_interval", "rows", "method")
    }
    document = {
        "format": FORMAT,
        "version": VERSION,
        "problem": problem.to_dict() | {"constraints": constraints},
        "classes": solution.classes,
        "features": solution.features,
        "w": solution.w,
        "b": solution.b,
        "encoding": encoding or Encoding.plain(solution.features, solution.classes),
        "certificate": certificate,
    }
    write(path, json_text(document) + "\n")


def load_model(path: PathLike) -> Model:
    document = _read(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a convexclf model: make one with `convexclf solve DATA --out model.json`")
    if document.get("version") != VERSION:
        raise InputError(f"{path} is a model of version {document.get('version')} and not {VERSION}: upgrade convexclf")
    try:
        encoding, w, b = (
            Encoding.from_dict(document["encoding"]),
            np.array(document["w"], float),
            np.array(document["b"], float),
        )
        classes = (len(encoding.classes),) if document["problem"]["loss"] == "cross_entropy" else ()
        fits = (w.shape, b.shape) == ((*classes, len(encoding.features)), classes) and (
            classes or len(encoding.classes) == 2
        )
        agrees = (tuple(document["classes"]), tuple(document["features"])) == (encoding.classes, encoding.features)
        if not (fits and agrees and np.isfinite(w).all() and np.isfinite(b).all()):
            raise ValueError("w, b, the classes and the features do not fit together")
        return Model(
            w=w,
            b=b if classes else float(b),
            classes=np.array(encoding.classes),
            names=encoding.features if encoding.named else None,
            is_likelihood=document["problem"]["loss"] in ("logistic", "cross_entropy"),
            encoding=encoding,
            problem=document["problem"],
            certificate=dict(document["certificate"]),
        )
    except (KeyError, TypeError, ValueError) as error:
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
