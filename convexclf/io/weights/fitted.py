"""The weights inside a fitted object: a PyTorch module or its `state_dict`, or a scikit-learn or statsmodels model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.data.arrays import as_numbers
from convexclf.data.dataset import Dataset
from convexclf.data.foreign import on_host
from convexclf.errors import InputError, listed
from convexclf.io.weights import behaviour, modules, named, names
from convexclf.io.weights.layouts import Written, layouts
from convexclf.results import Record
from convexclf.rows import Array

WEIGHT_KEYS = ("weight", "weights", "w", "coef", "coef_", "kernel")
BIAS_KEYS = ("b", "bias", "biases", "intercept", "intercept_")
COMPUTED_WEIGHT = ("weight_orig", "weight_g", "weight_v", "bias_orig", "original", "original0")


def weights_in(source: Any, data: Dataset, shape: tuple[int, ...]) -> Written | None:
    """None if the source is not such an object. `shape` is that of the problem's w and b side by side."""
    per_class = len(shape) > 1
    if isinstance(source, Record) and hasattr(source, "w"):
        raise InputError(f"w is a {type(source).__name__}", advice="give its w and its b")
    if modules.is_module(source):
        return _of_module(modules.unwrapped(source), data, shape)
    if hasattr(source, "state_dict"):
        return of_arrays(source.state_dict())
    if isinstance(source, Mapping) and set(source) == {"w", "b"} and named.has_names(source["w"]):
        return named.by_name(source["w"], data, per_class=per_class)._replace(b=as_numbers(source["b"], "b"))
    arrays = layer_of(source) if isinstance(source, Mapping) else {}
    if any(np.ndim(on_host(value)) for value in arrays.values()):
        is_by_feature = per_class and set(map(str, source)) >= set(data.features)
        return None if is_by_feature else of_arrays(modules.of_head(arrays, data.backbone))
    if isinstance(source, list | tuple) and (layer := of_list(source)) is not None:
        return layer
    if hasattr(source, "coef_") and hasattr(source, "classes_"):
        return _of_scikit_learn(source, data)
    if hasattr(source, "params") and hasattr(source, "model") and not hasattr(source, "iloc"):
        return _of_statsmodels(source, data, per_class)
    if hasattr(source, "get_weights"):
        raise InputError(f"w is a {type(source).__name__}", advice="if it is one dense layer, give its get_weights()")
    if hasattr(type(source), "fit"):
        raise InputError(
            f"the {type(source).__name__} has no coef_ of its own",
            advice="fit it first, or call verify_estimator, which reads pipelines, searches and kernels",
        )
    return None


def _of_module(module: Any, data: Dataset, shape: tuple[int, ...]) -> Written:
    """The layout of its parameters is the one that gives its output. `torch_problem` has run a head on a backbone."""
    state = module.state_dict()
    if data.backbone is not None and data.backbone.is_behind(state):
        if repr(module) != data.backbone.layers:
            raise InputError("the model's layers are not those that gave the problem's rows: call torch_problem again")
        return of_arrays(modules.of_head(state, data.backbone))
    written = of_arrays(state)
    candidates = list(layouts([written._replace(b=0.0 if written.b is None else written.b)], shape, has_intercept=True))
    if getattr(module.forward, "__name__", "") == "_forward_unimplemented":  # It only holds the parameters.
        return written
    probe = modules.Probe(module, data.rows, is_training=False)
    for candidate in candidates:
        theta = np.atleast_2d(candidate.points[0])
        if not np.isfinite(theta).all() or probe.heads(theta[:, :-1], theta[:, -1]):
            return Written(theta[:, :-1], None if written.b is None else theta[:, -1], is_oriented=True)
    others = [kind for kind in modules.other_layers(module) if kind != "Dropout"]
    fault = f"has a {others[0]}" if others else "has a forward that does more than X·wᵀ + b on these rows"
    raise InputError(
        f"the model {fault}: only a linear model can be verified",
        advice="if X is what its linear layer is given, pass its state_dict",
    )


def layer_of(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """Weights at the top of a document are its weights, whatever a history below them holds."""
    has_weights = any(name in WEIGHT_KEYS and not isinstance(value, Mapping) for name, value in saved.items())
    return saved if has_weights else _flattened(saved)


def _flattened(tree: Mapping[str, Any]) -> dict[str, Any]:
    """A tree of parameters, such as Flax's, with its keys joined by dots as a `state_dict`'s are."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{key}": leaf for key, leaf in _flattened(value).items()}
        else:
            flat[str(name).replace("/", ".")] = value
    return flat


def of_list(arrays: Sequence[Any]) -> Written | None:
    """A layer's weights and then its bias, as Keras's ``get_weights()`` lists them. None for any other list."""
    if len(arrays) not in (2, 4, 6, 8) or any(map(named.has_names, arrays)) or not np.iterable(on_host(arrays[0])):
        return None
    parts = [as_numbers(part, "w") for part in arrays]
    if parts[0].ndim <= parts[1].ndim and (parts[0].ndim > 1 or parts[1].size != 1 or parts[0].size == 1):
        return None
    if len(parts) > 2:
        raise InputError(f"there are {len(parts)} arrays, so more than one layer: only a linear model can be verified")
    return Written(parts[0], parts[1])


def of_arrays(arrays: Mapping[str, Any]) -> Written:
    weight, bias = layer_keys(arrays)
    if bias is None and (others := [name for name in arrays if name != weight]):
        raise InputError(f'no key is "b" or "bias", so {listed(others)} cannot be read: rename it, or leave it out')
    return as_keyed(
        weight, as_numbers(arrays[weight], weight), None if bias is None else as_numbers(arrays[bias], bias)
    )


def as_keyed(key: str, w: Array, b: Any) -> Written:
    """Keras and Flax call a layer's weights its kernel, and give that a column per class."""
    is_kernel = str(key).rpartition(".")[2].lower() == "kernel" and w.ndim > 1
    return Written(w.mT if is_kernel else w, b, is_oriented=is_kernel)


def check_plain_weight(keys: Any) -> None:
    """Refuse a layer whose weight is worked out from other tensors, which are then what is trained and decayed."""
    if computed := [name for name in keys if str(name).rpartition(".")[2] in COMPUTED_WEIGHT]:
        raise InputError(
            f"the layer's weight is computed from {listed(computed)}, as under pruning, weight_norm or spectral_norm, "
            "so its training minimises no objective of ours",
            advice="to verify the weights as they stand, pass layer.weight and layer.bias",
        )


def layer_keys(arrays: Mapping[str, Any]) -> tuple[str, str | None]:
    """The keys of one linear layer's weights and bias, which end as ``fc.weight`` and ``fc.bias`` do."""
    if any(str(name).endswith("running_mean") for name in arrays):
        raise InputError("the model has a batch normalisation: only a linear model can be verified")
    check_plain_weight(arrays)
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
    if (order := names.class_order(theirs, labels.as_scalars(np.asarray(ours)))) is None:
        raise InputError(
            f"the model's classes are {listed(theirs)} and the data's are {listed(ours)}: give its training data"
        )
    if len(w) == 1:
        return (w, b) if order[0] == 0 else (-w, -b)
    if len(w) != len(order):
        raise InputError(f"the model has {len(w)} rows of weights for {len(order)} classes: use verify_estimator")
    return w[order], b[order]


def _of_scikit_learn(model: Any, data: Dataset) -> Written:
    w = np.atleast_2d(as_numbers(model.coef_, "coef_"))
    b = np.broadcast_to(as_numbers(model.intercept_, "intercept_"), len(w))
    own = behaviour.feature_names(model)
    order = names.feature_order(list(map(str, own)), data.features) if data.names and own is not None else None
    ours = in_class_order(w if order is None else w[:, order], b, model.classes_, data.classes)
    if w.shape[1] == data.rows.d and np.isfinite(w).all():  # Anything else is refused later, for its own cause.
        behaviour.check_estimator(model, data, w, b, order)
    return Written(*ours, is_oriented=True)


def _of_statsmodels(result: Any, data: Dataset, per_class: bool) -> Written:
    """Its constant may be any column. MNLogit has a column of weights for each class but the first."""
    import pandas as pd

    params = np.atleast_2d(np.asarray(result.params, float).T)
    params = np.vstack([np.zeros(params.shape[1]), params]) if per_class else params
    if (order := _statsmodels_classes(result.model, data)) is not None:
        params = params[order] if per_class else params * (order[1] - order[0])
    columns = list(result.model.exog_names)
    if data.names and hasattr(result.params, "iloc"):
        return named.by_name(pd.DataFrame(params, columns=columns), data, per_class=per_class)
    if len(columns) == data.rows.d:
        return Written(params, is_oriented=True)
    is_constant = np.isin(columns, ("const", "Intercept"))
    return Written(params[:, ~is_constant], params[:, is_constant].sum(axis=1), is_oriented=True)


def _statsmodels_classes(model: Any, data: Dataset) -> Array | None:
    """The model's number for each of our classes, if it holds the same rows. A formula makes the first label 1."""
    theirs = np.asarray(model.endog)
    if theirs.shape != data.codes.shape or data.targets is not None:
        return None
    order = np.zeros(len(data.classes), int)
    order[data.codes] = theirs
    return order if np.array_equal(order[data.codes], theirs) and len(set(order)) == len(order) else None
