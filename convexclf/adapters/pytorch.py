"""`torch_problem`: the objective that a linear layer, a loss module and an optimiser minimise between them.

PyTorch is imported only inside the call, by someone who has it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from convexclf.adapters.pytorch_losses import CRITERIA, Terms
from convexclf.errors import InputError, listed
from convexclf.io.arrays import as_matrix, as_numbers
from convexclf.io.weights.fitted import WITHOUT_EFFECT
from convexclf.problems.conventions import Convention
from convexclf.problems.problem import Problem
from convexclf.rows import matrices

COUPLED = ("SGD", "Adam", "Adamax", "Adagrad", "Adadelta", "NAdam", "RAdam", "RMSprop")  # They add λθ to the gradient.
HEADS: dict[str, Callable[[Any], Any]] = {
    "scores": lambda z: z,
    "a sigmoid": lambda z: z.sigmoid(),
    "a log-softmax": lambda z: z.log_softmax(dim=1),
    "a softmax": lambda z: z.softmax(dim=1),
}
PROBE_ROWS = 16
PROBE_SCORES = (1, 1000)  # Small ones tell the heads apart, and large ones meet any clamp.


def torch_problem(model: Any, criterion: Any, optimizer: Any, X: Any, y: Any) -> Problem:
    """State the problem that a PyTorch training loop minimises, from the loop's own objects.

    Args:
        model: A module that holds one `nn.Linear`.
        criterion: The loss module. With ``reduction="sum"``, the problem is that of a loop over all rows at once.
        optimizer: The optimiser, whose weight decay is the penalty.
        X: What the loop gives to the model.
        y: What the loop gives to the criterion.

    Returns:
        The problem, with the `Convention` of that loss and weight decay.

    Raises:
        InputError: If the objects minimise no objective that convexclf states. The message names the cause.

    Example:
        >>> import convexclf as cc
        >>> import torch
        >>> model = torch.nn.Linear(1, 1)
        >>> optimizer = torch.optim.SGD(model.parameters(), lr=0.1, weight_decay=0.5)
        >>> X, y = torch.tensor([[0.0], [1.0]]), torch.tensor([[0.0], [1.0]])
        >>> cc.torch_problem(model, torch.nn.BCEWithLogitsLoss(), optimizer, X, y).intercept
        'penalized'
    """
    layer = _only_layer(model)
    if (kind := type(criterion).__name__) not in CRITERIA or not type(criterion).__module__.startswith("torch."):
        raise InputError(f"cannot read the loss {kind}: use {listed(CRITERIA)}")
    if criterion.reduction not in ("mean", "sum"):
        raise InputError(f'the loss has reduction="{criterion.reduction}", which leaves the objective to the loop')
    if not hasattr(optimizer, "param_groups"):
        raise InputError(f"the optimiser is a {type(optimizer).__name__}: give a torch.optim.Optimizer")
    if getattr(X, "is_sparse", False) is True:
        raise InputError("X is a sparse tensor: give X.to_dense(), or a SciPy sparse matrix")
    inputs = X if hasattr(X, "columns") or hasattr(X, "tocsr") else as_numbers(X, "X")
    features = inputs.reshape(len(inputs), -1) if isinstance(inputs, np.ndarray) and inputs.ndim > 2 else inputs
    if (width := as_matrix(features).shape[1]) != layer.in_features:
        raise InputError(f"X has {width} features and the layer takes {layer.in_features}: give its training data")

    needed, read = CRITERIA[kind]
    if (head := _head(model, layer, inputs)) != needed and (head, kind) != ("a log-softmax", "CrossEntropyLoss"):
        raise InputError(f"the model ends in {head}, and {kind} takes {needed}: together they are no objective of ours")
    if (targets := as_numbers(y, "y")).shape[:1] != features.shape[:1]:
        raise InputError(f"y has shape {targets.shape} and X has {features.shape[0]:,} rows: give a target for each")
    terms: Terms = read(criterion, targets, layer.out_features)
    decay, intercept = _decay_and_intercept(optimizer, layer)
    convention = Convention("lambda_half_sum", decay)
    if criterion.reduction == "mean":
        convention = Convention("weight_decay", decay, terms.divisor)
    return terms.kind(features, terms.y, convention, sample_weight=terms.weights, intercept=intercept)


def _only_layer(model: Any) -> Any:
    import torch

    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model is a {type(model).__name__}: give a torch.nn.Module")
    leaves = [module for module in model.modules() if not list(module.children())]
    layers = [module for module in leaves if isinstance(module, torch.nn.Linear)]
    if len(layers) > 1:
        raise InputError(
            f"the model has {len(layers)} linear layers: hidden layers make an objective that is not convex"
        )
    for module in leaves:
        is_idle_dropout = isinstance(module, torch.nn.Dropout) and module.p == 0
        if module not in layers and type(module).__name__ not in WITHOUT_EFFECT and not is_idle_dropout:
            raise InputError(f"the model has a {type(module).__name__}: only one nn.Linear is a linear classifier")
    if not layers or len(list(model.parameters())) != len(list(layers[0].parameters())):
        raise InputError("the model must hold one nn.Linear, and no other parameter")
    return layers[0]


def _head(model: Any, layer: Any, inputs: Any) -> str:
    """What `forward` does to the layer's scores, seen on some rows at random weights. The model is not changed."""
    import torch

    like = {"dtype": layer.weight.dtype, "device": layer.weight.device}
    rows = inputs[:PROBE_ROWS] if isinstance(inputs, np.ndarray) else matrices.dense(as_matrix(inputs)[:PROBE_ROWS])
    random = np.random.default_rng(0)
    probe = torch.tensor(rows + random.standard_normal(rows.shape), **like)
    size = float(probe.abs().max()) * layer.in_features**0.5
    tolerance = 100 * torch.finfo(probe.dtype).eps
    heads = list(HEADS)
    for scale in PROBE_SCORES:
        shapes = {name: own.shape for name, own in model.named_parameters()}
        values = {
            name: torch.tensor(3 * scale * random.standard_normal(shapes[name]) / size, **like) for name in shapes
        }
        scores = torch.nn.functional.linear(probe.flatten(1), *values.values())
        try:
            output = torch.func.functional_call(model, values, probe).reshape(scores.shape)
        except (RuntimeError, TypeError, AttributeError) as error:
            raise InputError(f"the model does not turn rows of X into one tensor of scores ({error})") from error
        heads = [name for name in heads if torch.allclose(output, HEADS[name](scores), tolerance, scale * tolerance)]
    if not heads:
        raise InputError("the model's forward does more than apply its nn.Linear: only a linear classifier is stated")
    return heads[0]


def _decay_and_intercept(optimizer: Any, layer: Any) -> tuple[float, str]:
    if (decay := _decay(optimizer, layer.weight)) is None:
        raise InputError("the optimiser does not train this model's weights: make it from model.parameters()")
    if layer.bias is None:
        return decay, "none"
    if (on_bias := _decay(optimizer, layer.bias)) is None:
        if layer.bias.any():
            raise InputError(
                "the bias is frozen at a value other than zero: train it, or state Logistic with an offset"
            )
        return decay, "none"
    if on_bias not in (0, decay):
        raise InputError(f"the weight decay on the bias, {on_bias:g}, is neither zero nor the weights', {decay:g}")
    return decay, "penalized" if on_bias else "free"


def _decay(optimizer: Any, parameter: Any) -> float | None:
    """None if the parameter is not trained."""
    group = next((group for group in optimizer.param_groups if any(own is parameter for own in group["params"])), None)
    if group is None or not parameter.requires_grad:
        return None
    name = type(optimizer).__name__
    decay = float(group.get("weight_decay", 0))
    if group.get("maximize"):
        raise InputError("the optimiser has maximize=True, so it minimises nothing")
    if decay and (name == "AdamW" or group.get("decoupled_weight_decay")):
        raise InputError(
            f"{name}'s decoupled weight decay minimises no fixed objective: use Adam or SGD with weight_decay"
        )
    if (decay and name not in COUPLED) or group.get("lambd"):
        raise InputError(f"cannot read how {name} decays the weights: use one of {listed(COUPLED)}")
    return decay
