"""The model files of LIBLINEAR, LIBSVM and SVM-light. Scores count toward the first label listed."""

from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data.encoding import Encoding
from convexclf.errors import InputError
from convexclf.io.tables.source import parsing
from convexclf.io.weights.fitted import in_class_order
from convexclf.io.weights.layouts import KernelModel
from convexclf.rows import Array

FIRST_WORDS = ("solver_type ", "svm_type ", "SVM-light")
CLASSIFIERS = ("c_svc", "nu_svc")
KERNELS = {"linear": (), "rbf": ("gamma",), "polynomial": ("gamma", "degree", "coef0")}
SVM_LIGHT_KERNELS = ("linear", "polynomial", "rbf")  # By their number.
SVM_LIGHT_HEADER = 11  # Lines.

Header = dict[str, list[str]]


def read_model(text: str, encoding: Encoding) -> tuple[Array, Array] | KernelModel:
    """For a linear model, w with a row per class, or one row for two classes, and b."""
    lines = [line.split("#")[0].split() for line in text.splitlines() if line.strip()]
    # The training file's columns are the model's features, though some of them may have been dropped here.
    is_indexed = encoding.first_index is not None
    width = sum(name != encoding.label for name in encoding.columns) if is_indexed else len(encoding.features)
    if width != len(encoding.features):
        raise _other_features(encoding)
    with parsing("a LIBLINEAR, LIBSVM or SVM-light model"):
        header, rows = _of_svm_light(lines) if text.startswith("SVM-light") else _split(lines)
        if "svm_type" not in header:
            w, b = _of_weights(header, rows, width)
            if w[:, width:].any():
                raise _other_features(encoding)
            return in_class_order(w[:, :width], b, header["label"][:: -1 if len(w) == 1 else 1], encoding.classes)
        kernel = _kernel(header)
        vectors, coefficients = _support_vectors(header, rows, encoding)
        b = -np.array(header["rho"][:1], float)
    signed, b = in_class_order(coefficients[None], b, header["label"][::-1], encoding.classes)
    return (signed @ vectors, b) if kernel["kernel"] == "linear" else KernelModel(kernel, vectors, signed[0], b[0])


def _other_features(encoding: Encoding) -> InputError:
    return InputError(f"the model's features are not the data's {len(encoding.features):,}: give its training data")


def _split(lines: list[list[str]]) -> tuple[Header, list[list[str]]]:
    end = next((k for k, words in enumerate(lines) if words in (["w"], ["SV"])), None)
    header = {words[0]: words[1:] for words in lines[:end]}
    if end is None or "label" not in header:
        raise InputError("the model has no labels or no weights: give the whole file of a classifier")
    return header, lines[end + 1 :]


def _of_svm_light(lines: list[list[str]]) -> tuple[Header, list[list[str]]]:
    """Its header has the same facts as LIBSVM's, in a fixed order. It counts one support vector too many."""
    _, (number,), degree, gamma, factor, constant, _, _, _, (count,), threshold = lines[:SVM_LIGHT_HEADER]
    kernel = SVM_LIGHT_KERNELS[int(number)] if int(number) in range(len(SVM_LIGHT_KERNELS)) else f"number {number}"
    header = {"svm_type": ["c_svc"], "kernel_type": [kernel], "label": ["1", "-1"], "rho": threshold}
    header |= {"degree": degree, "gamma": gamma if kernel == "rbf" else factor, "coef0": constant}
    return header | {"total_sv": [str(int(count) - 1)]}, lines[SVM_LIGHT_HEADER:]


def _kernel(header: Header) -> dict[str, Any]:
    kind, name = (" ".join(header.get(field, [])) for field in ("svm_type", "kernel_type"))
    if kind not in CLASSIFIERS or name not in KERNELS:
        raise InputError(
            f"the model is {kind} with the {name} kernel: only a classifier with a linear, polynomial or rbf kernel "
            "can be verified"
        )
    if len(header["label"]) != 2:
        raise InputError("the model has a fit for each pair of classes: train it on two, and give --classes")
    options = {option: (int if option == "degree" else float)(header[option][0]) for option in KERNELS[name]}
    return {"kernel": name.removesuffix("nomial"), **options}


def _of_weights(header: Header, rows: list[list[str]], width: int) -> tuple[Array, Array]:
    """A line per feature. If `bias` is not negative, the last is for a constant feature of that value."""
    features = int(header["nr_feature"][0])
    bias = float(header["bias"][0])
    values = np.array(rows, float).T
    if values.shape[1] != features + (bias >= 0):
        raise ValueError(f"it has {values.shape[1]} lines of weights for {features} features")
    w = np.pad(values[:, :features], ((0, 0), (0, max(width - features, 0))))
    return w, bias * values[:, features:].sum(axis=1)


def _support_vectors(header: Header, rows: list[list[str]], encoding: Encoding) -> tuple[sparse.csr_array, Array]:
    """A line per support vector: αᵢyᵢ, then its entries."""
    if len(rows) != int(header["total_sv"][0]):
        raise ValueError(f"it has {len(rows)} of its {header['total_sv'][0]} support vectors")
    entries = [[k, *entry.split(":")] for k, row in enumerate(rows) for entry in row[1:]]
    places, indices, values = np.array(entries, float).reshape(-1, 3).T
    columns = indices.astype(int) - (encoding.first_index != 0)
    is_stored = values != 0
    if columns[is_stored].max(initial=0) >= len(encoding.features):
        raise _other_features(encoding)
    coordinates = (places[is_stored].astype(int), columns[is_stored])
    vectors = sparse.csr_array((values[is_stored], coordinates), (len(rows), len(encoding.features)))
    return vectors, np.array([row[0] for row in rows], float)
