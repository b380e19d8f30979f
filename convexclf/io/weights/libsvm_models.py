"""The model files of LIBLINEAR, and of LIBSVM with a linear kernel. Scores count toward the first label listed."""

import numpy as np

from convexclf.data.encoding import Encoding
from convexclf.errors import InputError
from convexclf.io.tables.source import parsing
from convexclf.io.weights.fitted import in_class_order
from convexclf.rows import Array

FIRST_WORDS = ("solver_type ", "svm_type ")
CLASSIFIERS = ("c_svc", "nu_svc")


def read_model(text: str, encoding: Encoding) -> tuple[Array, Array]:
    """w with a row per class, or one row for two classes, and b."""
    lines = [line.split() for line in text.splitlines() if line.strip()]
    end = next((k for k, words in enumerate(lines) if words in (["w"], ["SV"])), None)
    header = {words[0]: words[1:] for words in lines[:end]}
    if end is None or "label" not in header:
        raise InputError("the model has no labels or no weights: give the whole file of a classifier")
    if "svm_type" in header:
        _check_linear(header)
    # The training file's columns are the model's features, though some of them may have been dropped here.
    columns = (
        [name for name in encoding.columns if name != encoding.label]
        if encoding.first_index is not None
        else encoding.features
    )
    with parsing("a LIBSVM or LIBLINEAR model"):
        if "svm_type" in header:
            w, b = _of_support_vectors(header, lines[end + 1 :], int(encoding.first_index != 0), len(columns))
        else:
            w, b = _of_weights(header, lines[end + 1 :], len(columns))
    if w[:, len(columns) :].any() or len(columns) != len(encoding.features):
        raise InputError(f"the model's features are not the data's {len(encoding.features):,}: give its training data")
    labels = header["label"][::-1] if len(w) == 1 else header["label"]
    return in_class_order(w[:, : len(columns)], b, labels, encoding.classes)


def _check_linear(header: dict[str, list[str]]) -> None:
    kind = " ".join([*header["svm_type"], "with the", *header.get("kernel_type", []), "kernel"])
    if " ".join(header["svm_type"]) not in CLASSIFIERS or header.get("kernel_type") != ["linear"]:
        raise InputError(f"the model is {kind}: only a linear classifier has weights to verify")
    if len(header["label"]) != 2:
        raise InputError("the model has a fit for each pair of classes: train it on two, and give --classes")


def _of_weights(header: dict[str, list[str]], rows: list[list[str]], width: int) -> tuple[Array, Array]:
    """A line per feature. If `bias` is not negative, the last is for a constant feature of that value."""
    features = int(header["nr_feature"][0])
    bias = float(header["bias"][0])
    values = np.array(rows, float).T
    if values.shape[1] != features + (bias >= 0):
        raise ValueError(f"it has {values.shape[1]} lines of weights for {features} features")
    w = np.pad(values[:, :features], ((0, 0), (0, max(width - features, 0))))
    return w, bias * values[:, features:].sum(axis=1)


def _of_support_vectors(
    header: dict[str, list[str]], rows: list[list[str]], first: int, width: int
) -> tuple[Array, Array]:
    """A line per support vector: αᵢyᵢ, then its entries. b is minus `rho`."""
    if len(rows) != int(header["total_sv"][0]):
        raise ValueError(f"it has {len(rows)} of its {header['total_sv'][0]} support vectors")
    entries = np.array([[row[0], *entry.split(":")] for row in rows for entry in row[1:]], float)
    coefficients, indices, values = entries.T
    columns = indices.astype(int) - first
    terms = coefficients * values
    w = np.bincount(np.minimum(columns, width), terms, width)
    return w[None, :], -np.array(header["rho"], float)
