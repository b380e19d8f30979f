"""The weights inside a fitted object: a PyTorch module or its `state_dict`, or a scikit-learn or statsmodels model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from convexclf.errors import InputError, listed
from convexclf.io import labels
from convexclf.io.arrays import as_numbers, from_tensor
from convexclf.io.dataset import Dataset
from convexclf.io.tables.cells import key
from convexclf.io.weights import named
from convexclf.results import Record
from convexclf.rows import Array, matrices

WEIGHT_KEYS = ("weight", "weights", "w", "coef", "coef_", "kernel")
BIAS_KEYS = ("b", "bias", "biases", "intercept", "intercept_")
WITHOUT_EFFECT = ("Identity", "Flatten", "Sigmoid", "LogSoftmax", "Softmax")  # PyTorch's layers that change no class.


def weights_in(source: Any, data: Dataset, *, per_class: bool) -> tuple[Any, Any] | None:
    """(w, b), where b is None if there is none or w names it. None if the source is not such an object."""
    if isinstance(source, Record) and hasattr(source, "w"):
        raise InputError(f"w is a {type(source).__name__}", advice="give its w and its b")
    if hasattr(source, "state_dict"):
        _check_layers(source)
        return of_arrays(source.state_dict())
    if isinstance(source, Mapping) and any(np.ndim(from_tensor(value)) for value in source.values()):
        is_by_feature = per_class and set(map(str, source)) >= set(data.features)
        return None if is_by_feature else of_arrays(source)
    if hasattr(source, "coef_") and hasattr(source, "classes_"):
        return _of_scikit_learn(source, data)
    if hasattr(source, "params") and hasattr(source, "model") and not hasattr(source, "iloc"):
        return _of_statsmodels(source, data, per_class)
    return None


def _check_layers(module: Any) -> None:
    for kind in map(type, getattr(module, "modules", tuple)()):
        is_torchs = kind.__module__.startswith("torch.nn.") and not kind.__module__.endswith(("container", "loss"))
        if is_torchs and kind.__name__ not in ("Module", "Linear", "LazyLinear", "Dropout", *WITHOUT_EFFECT):
            raise InputError(f"the model has a {kind.__name__}: only a linear model can be verified")


def of_arrays(arrays: Mapping[str, Any]) -> tuple[Array, Array | None]:
    weight, bias = layer_keys(arrays)
    if bias is None and (others := [name for name in arrays if name != weight]):
        raise InputError(f'no key is "b" or "bias", so {listed(others)} cannot be read: rename it, or leave it out')
    return as_numbers(arrays[weight], weight), None if bias is None else as_numbers(arrays[bias], bias)


def layer_keys(arrays: Mapping[str, Any]) -> tuple[str, str | None]:
    """The keys of one linear layer's weights and bias, which end as ``fc.weight`` and ``fc.bias`` do."""
    if any(str(name).endswith("running_mean") for name in arrays):
        raise InputError("the model has a batch normalisation: only a linear model can be verified")
    if "w" in arrays:
        return "w", next((name for name in BIAS_KEYS if name in arrays and not isinstance(arrays[name], str)), None)
    by_kind = [
        [name for name in arrays if str(name).rpartition(".")[2].lower() in keys] for keys in (WEIGHT_KEYS, BIAS_KEYS)
    ]
    weights, biases = by_kind
    if not weights:
        raise InputError(
            f'there is no "w" or "weight" among the keys ({listed(arrays)}): write {{"w": [...], "b": ...}}'
        )
    if len(weights) > 1 or len(biases) > 1:
        raise InputError(
            f"there is more than one layer ({listed(weights + biases)}): only a linear model can be verified"
        )
    return weights[0], next(iter(biases), None)


def in_class_order(w: Array, b: Array, theirs: Any, ours: Any) -> tuple[Array, Array]:
    """Weights whose classes are in another order, as ours. One row counts toward the last of two classes."""
    given, wanted = ([key(label) for label in labels.as_scalars(np.asarray(each))] for each in (theirs, ours))
    if sorted(given) != sorted(wanted):
        raise InputError(
            f"the model's classes are {listed(theirs)} and the data's are {listed(ours)}: give its training data"
        )
    if len(w) == 1:
        return (w, b) if given == wanted else (-w, -b)
    if len(w) != len(given):
        raise InputError(f"the model has {len(w)} rows of weights for {len(given)} classes: use verify_estimator")
    order = [given.index(label) for label in wanted]
    return w[order], b[order]


def _of_scikit_learn(model: Any, data: Dataset) -> tuple[Array, Array]:
    w = matrices.dense(model.coef_)
    if data.names and hasattr(model, "feature_names_in_"):
        order = named.feature_order(list(map(str, model.feature_names_in_)), data.features)
        w = w if order is None else w[:, order]
    return in_class_order(w, np.broadcast_to(model.intercept_, len(w)), model.classes_, data.classes)


def _of_statsmodels(result: Any, data: Dataset, per_class: bool) -> tuple[Any, Any]:
    """Its constant may be any column. MNLogit has a column of weights for each class but the first."""
    import pandas as pd

    params = np.atleast_2d(np.asarray(result.params, float).T)
    params = np.vstack([np.zeros(params.shape[1]), params]) if per_class else params
    if (order := _statsmodels_classes(result.model, data)) is not None:
        params = params[order] if per_class else params * (order[1] - order[0])
    names = list(result.model.exog_names)
    if data.names and hasattr(result.params, "iloc"):
        return pd.DataFrame(params, columns=names), None
    if len(names) == data.rows.d:
        return params, None
    is_constant = np.isin(names, ("const", "Intercept"))
    return params[:, ~is_constant], params[:, is_constant].sum(axis=1)


def _statsmodels_classes(model: Any, data: Dataset) -> Array | None:
    """The model's number for each of our classes, if it holds the same rows. A formula makes the first label 1."""
    theirs = np.asarray(model.endog)
    if theirs.shape != data.codes.shape or data.targets is not None:
        return None
    order = np.zeros(len(data.classes), int)
    order[data.codes] = theirs
    return order if np.array_equal(order[data.codes], theirs) and len(set(order)) == len(order) else None
