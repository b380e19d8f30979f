"""Models and proofs as versioned JSON files. Every later release opens what an earlier one saved."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data import labels
from convexclf.data.encoding import Encoding
from convexclf.errors import InputError, check_kind
from convexclf.io.tables.source import PathLike
from convexclf.problems.kernels import Precomputed, kernel_from_dict
from convexclf.problems.losses import LIKELIHOODS, MULTICLASS_LOSSES
from convexclf.report.models import KernelModel, Model, certificate_of
from convexclf.report.writing import json_text, write
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.proofs.checking import read_proof
from convexclf.solutions.proofs.document import Proof
from convexclf.solutions.proofs.kernel_document import KernelProof
from convexclf.solutions.solution import Solution

FORMAT = "convexclf-model"
# A model is saved in the lowest version that holds it. Each version only adds a kind of model to the one before.
PLAIN = 1
OFFSET_OR_MULTICLASS = 2
KERNEL = 3
VERSIONS = (PLAIN, OFFSET_OR_MULTICLASS, KERNEL)
HOLDS_ROWS = "This file holds training rows: the support vectors. Share it only where you could share those."


def save_model(solution: Solution | KernelSolution, path: PathLike, encoding: Encoding | None = None) -> None:
    """Write a classifier to a JSON file, with its classes, features and certificate.

    A kernel SVM's file holds its support vectors, which are rows of the training data. A linear one's holds no rows.

    Args:
        solution: The optimum.
        path: The file, which is replaced in one step.
        encoding: How a file's columns became the features. A problem on a table's `dataset` knows that already, so this
            is only for one that was given the table's arrays.

    Raises:
        InputError: If the encoding is not that of the solution's features, or the file cannot be written.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> cc.save_model(solution, "model.json")
    """
    check_kind(solution, Solution | KernelSolution, "save_model", "solve(problem)")
    classes = tuple(labels.as_scalars(solution.classes))
    typed = labels.to_json(solution.classes)
    own = solution.problem.data.file_encoding
    if encoding is not None and own.standardized and (encoding.means, encoding.scales) != (own.means, own.scales):
        raise InputError(
            "encoding is not that of the solution's features, which were standardised otherwise: leave it out"
        )
    encoding = replace(encoding or own, classes=classes)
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
        **(_of_kernel(solution) if isinstance(solution, KernelSolution) else _of_linear(solution)),
        "classes": classes,
        **({} if typed is None else {"labels": typed}),
        "features": encoding.features,
        "b": solution.b,
        "encoding": encoding,
        "certificate": certificate_of(solution),
    }
    write(path, json_text(document) + "\n")


def _of_linear(solution: Solution) -> dict[str, Any]:
    problem = solution.problem
    given = problem.constraints
    constraints = [problem.describe_constraint(row) for row in range(len(given.targets))] if given else []
    return {
        "version": OFFSET_OR_MULTICLASS if solution.has_offset or problem.loss in MULTICLASS_LOSSES else PLAIN,
        **({"offset": True} if solution.has_offset else {}),
        "problem": problem.to_dict() | {"constraints": constraints},
        "w": solution.w,
    }


def _of_kernel(solution: KernelSolution) -> dict[str, Any]:
    vectors = sparse.csr_array(solution.vectors)
    holds_rows = solution.linear is None and not isinstance(solution.kernel, Precomputed)
    return {
        "version": KERNEL,
        **({"note": HOLDS_ROWS} if holds_rows else {}),
        "problem": solution.problem.to_dict(),
        "coefficients": solution.coefficients,
        "support_vectors": {"values": vectors.data, "columns": vectors.indices, "starts": vectors.indptr},
    }


def load_model(path: PathLike) -> Model | KernelModel:
    """Read a classifier that `save_model` or ``convexclf solve --out`` wrote, in this release or an earlier one.

    Args:
        path: The file.

    Returns:
        A `Model`, or a `KernelModel`.

    Raises:
        InputError: If the file cannot be read, is no model, or is damaged.

    Example:
        >>> import convexclf as cc
        >>> cc.save_model(cc.solve(cc.HardMarginSVM([[0], [2]], ["no", "yes"])), "model.json")
        >>> cc.load_model("model.json").predict([[1.5]]).tolist()
        ['yes']
    """
    document = _read(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a convexclf model: make one with `convexclf solve DATA --out model.json`")
    if (version := document.get("version")) not in VERSIONS:
        raise InputError(f"{path} is a model of version {version} and not {VERSIONS[-1]} or lower: upgrade convexclf")
    try:
        encoding = Encoding.from_dict(document["encoding"])
        agrees = (tuple(document["classes"]), tuple(document["features"])) == (encoding.classes, encoding.features)
        typed = labels.from_json(document["labels"]) if "labels" in document else np.array(encoding.classes)
        if not agrees or len(typed) != len(encoding.classes):
            raise ValueError("the classes and the features do not fit the encoding")
        shared = {
            "classes": typed,
            "names": encoding.features if encoding.named else None,
            "encoding": encoding,
            "problem": document["problem"],
            "certificate": dict(document["certificate"]),
        }
        return (_kernel_model if version == KERNEL else _linear_model)(document, encoding, shared)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(
            f"{path} is damaged ({'it lacks ' * isinstance(error, KeyError)}{error}): save the model again"
        ) from None


def _linear_model(document: dict[str, Any], encoding: Encoding, shared: dict[str, Any]) -> Model:
    w = np.array(document["w"], float)
    b = np.array(document["b"], float)
    loss = document["problem"]["loss"]
    classes = (len(encoding.classes),) if loss in (*MULTICLASS_LOSSES, "cross_entropy") else ()
    fits = (w.shape, b.shape) == ((*classes, len(encoding.features)), classes) and (
        classes or len(encoding.classes) == 2
    )
    if not (fits and np.isfinite(w).all() and np.isfinite(b).all()):
        raise ValueError("w, b, the classes and the features do not fit together")
    has_offset = bool(document.get("offset")) or encoding.offset is not None
    return Model(w=w, b=b if classes else float(b), is_likelihood=loss in LIKELIHOODS, has_offset=has_offset, **shared)


def _kernel_model(document: dict[str, Any], encoding: Encoding, shared: dict[str, Any]) -> KernelModel:
    kernel = kernel_from_dict(document["problem"]["kernel"])
    width = len(encoding.features)
    coefficients = np.array(document["coefficients"], float)
    stored = document["support_vectors"]
    entries = (np.array(stored["values"], float), np.array(stored["columns"], int), np.array(stored["starts"], int))
    vectors = sparse.csr_array(entries, (len(coefficients), 1 if isinstance(kernel, Precomputed) else width))
    vectors.check_format()
    b = float(document["b"])
    fits = coefficients.ndim == 1 and len(encoding.classes) == 2
    if isinstance(kernel, Precomputed):
        vectors = vectors.toarray()
        fits &= bool(np.isin(vectors, np.arange(width)).all())
    if not (fits and np.isfinite([*coefficients, *entries[0], b]).all()):
        raise ValueError("the support vectors, their coefficients and the classes do not fit together")
    return KernelModel(kernel=kernel, vectors=vectors, coefficients=coefficients, b=b, width=width, **shared)


def save_proof(proof: Proof | KernelProof, path: PathLike) -> None:
    """Write a proof to a JSON file, with every number as an exact fraction. It holds none of the rows.

    Args:
        proof: What `prove` returned.
        path: The file, which is replaced in one step.

    Raises:
        InputError: If the file cannot be written.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> cc.save_proof(cc.prove(solution), "proof.json")
    """
    check_kind(proof, Proof | KernelProof, "save_proof", "prove(solution)")
    write(path, json_text(proof) + "\n")


def load_proof(path: PathLike) -> Proof | KernelProof:
    """Read a proof that `save_proof` wrote. This does not check it: `check_proof` says whether it holds for some data.

    Args:
        path: The file.

    Returns:
        A `Proof`, or a `KernelProof`.

    Raises:
        InputError: If the file cannot be read, or is no proof.

    Example:
        >>> import convexclf as cc
        >>> cc.save_proof(cc.prove(cc.solve(cc.HardMarginSVM([[0], [2]], [0, 1]))), "proof.json")
        >>> cc.check_proof(cc.load_proof("proof.json"), [[0], [2]], [0, 1])
        True
    """
    return read_proof(_read(path))


def _read(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}): give a file that convexclf saved") from None
