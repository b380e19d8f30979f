"""`torch_problem`: the objective that a linear layer, a loss module and an optimiser minimise between them.

PyTorch is imported only inside the call, by someone who has it.
"""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from convexclf.adapters import backbone
from convexclf.adapters.pytorch_losses import CRITERIA, Terms, as_module
from convexclf.data.arrays import as_matrix, as_numbers
from convexclf.data.foreign import on_host
from convexclf.data.numbers import whole_number
from convexclf.errors import InputError
from convexclf.io.torch_optimisers import decay_and_intercept
from convexclf.io.weights import modules
from convexclf.io.weights.fitted import check_plain_weight
from convexclf.problems.conventions import Convention
from convexclf.problems.problem import Problem
from convexclf.rows import Rows, as_rows
from convexclf.rows.matrices import per_row

PROBE_SCORES = (1000, 1)  # Large ones meet any clamp, and small ones tell the heads apart.
SAME_LOSS = 1e-4  # Probabilities that were kept in float32 are scaled here to sum to 1, and PyTorch leaves them.


def torch_problem(
    model: Any, criterion: Any, optimizer: Any, X: Any, y: Any, *, batch_size: int | None = None
) -> Problem:
    """State the problem that a PyTorch training loop minimises, from the loop's own objects.

    What is read from them is then checked: a copy of the model must give our scores on every row, and the criterion
    our loss and its gradient.

    Args:
        model: A module that holds one `nn.Linear`, or that trains only its last. The problem's rows are then the
            outputs of the frozen layers before it.
        criterion: The loss module, or a function such as `F.cross_entropy`, with any options in a `functools.partial`.
        optimizer: The optimiser, whose weight decay is the penalty.
        X: What the loop gives to the model.
        y: What the loop gives to the criterion.
        batch_size: The rows in each update. It is needed under ``reduction="sum"`` with a weight decay, since each of
            an epoch's updates adds the whole decay to the losses of its own batch.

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
    if not modules.is_module(model):
        raise InputError(f"the model is a {type(model).__name__}: give a torch.nn.Module")
    import torch

    model = modules.unwrapped(model)
    name = backbone.trained_layer(model, optimizer)
    layer = _only_layer(model) if name is None else model.get_submodule(name)
    criterion = as_module(criterion)
    kind = type(criterion).__name__
    needed, read = CRITERIA[kind]
    with torch.inference_mode(False):
        features, head, frozen = _probe(model, layer, X) if name is None else backbone.probe(model, name, X)
    n = features.shape[0]
    if head != needed and (head, kind) != ("a log-softmax", "CrossEntropyLoss"):
        raise InputError(f"the model ends in {head}, and {kind} takes {needed}: together they are no objective of ours")
    if (targets := as_numbers(y, "y")).shape[:1] != (n,):
        raise InputError(f"y has shape {targets.shape} and X has {n:,} rows: give a target for each")
    terms: Terms = read(criterion, targets, layer.out_features)
    decay, intercept = decay_and_intercept(optimizer, layer)
    convention = _convention(criterion, terms, decay, batch_size)
    problem = terms.kind(features, terms.y, convention, sample_weight=terms.weights, intercept=intercept)
    if frozen is not None:
        problem = terms.kind(replace(problem.data, backbone=frozen), C=convention, intercept=intercept)
    with torch.inference_mode(False):
        _check_loss(problem, criterion, head, targets)
    return problem


def _only_layer(model: Any) -> Any:
    import torch

    check_plain_weight(model.state_dict())
    layers = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    if len(layers) > 1:
        raise InputError(
            f"the model has {len(layers)} linear layers: hidden layers make an objective that is not convex",
            advice="to train only the last, freeze the others with requires_grad_(False)",
        )
    if others := modules.other_layers(model):
        raise InputError(f"the model has a {others[0]}: only one nn.Linear is a linear classifier")
    if not layers or len(list(model.parameters())) != 1 + (layers[0].bias is not None):
        raise InputError("the model must hold one nn.Linear, and no other parameter")
    return layers[0]


def _probe(model: Any, layer: Any, X: Any) -> backbone.Probed:
    inputs = on_host(X)
    inputs = inputs if hasattr(inputs, "columns") or hasattr(inputs, "tocsr") else as_numbers(inputs, "X")
    features = inputs.reshape(len(inputs), -1) if inputs.ndim > 2 else inputs
    rows = as_rows(as_matrix(features))
    if rows.d != layer.in_features:
        raise InputError(f"X has {rows.d} features and the layer takes {layer.in_features}: give its training data")
    return backbone.Probed(features, _head(model, layer, rows, inputs.shape[1:]), None)


def _head(model: Any, layer: Any, rows: Rows, row_shape: tuple[int, ...]) -> str:
    """What `forward` does to the layer's scores in training, on every row and at weights of several sizes."""
    probe = modules.Probe(model, rows, is_training=True, row_shape=row_shape)
    names = {id(parameter): name for name, parameter in model.named_parameters()}
    sizes = np.sqrt(rows.column_squares() / rows.n * rows.d)
    random = np.random.default_rng(0)
    heads = list(modules.HEADS)
    for scale in PROBE_SCORES:
        w = scale * random.standard_normal(layer.weight.shape) / np.where(sizes > 0, sizes, 1)
        b = scale * random.standard_normal(len(w)) * (layer.bias is not None)
        values = {names[id(own)]: value for own, value in ((layer.weight, w), (layer.bias, b)) if own is not None}
        shown = probe.heads(w, b, values)
        heads = [name for name in heads if name in shown]
    if not heads:
        raise InputError(
            "the model's forward does more than apply its nn.Linear, such as scale, clip or drop out some values",
            advice="only a linear classifier is stated, so do any such step to X beforehand",
        )
    if not probe.has_gradient_of(heads[0]):
        raise InputError("the model's forward does more than apply its nn.Linear: it detaches or changes a gradient")
    return heads[0]


def _convention(criterion: Any, terms: Terms, decay: float, batch_size: int | None) -> Convention:
    n = len(terms.weights)
    updates = 1 if batch_size is None else math.ceil(n / whole_number("batch_size", batch_size, 1))
    if criterion.reduction == "mean":
        if updates > 1 and terms.is_divisor_by_row:
            raise InputError(
                "the loss divides each batch by its own rows' class weights, so what a loop over batches minimises "
                "depends on which rows share one",
                advice='use reduction="sum", or leave batch_size out for the objective that large batches approach',
            )
        return Convention("weight_decay", decay, terms.divisor)
    if decay and batch_size is None:
        raise InputError(
            'under reduction="sum" each update adds the whole weight decay, so the objective depends on the batches',
            advice=f"give batch_size=, which is {n} for a loop over all the rows at once",
        )
    return Convention("lambda_half_sum", decay * updates)


def _check_loss(problem: Problem, criterion: Any, head: str, targets: Any) -> None:
    """The criterion's own value and gradient must be ours, at random scores."""
    import torch

    is_by_class = targets.size == len(targets) and not problem.is_binary
    y = torch.tensor(targets.ravel()).long() if is_by_class else torch.tensor(targets).squeeze()
    scores = np.random.default_rng(0).standard_normal((len(targets), *problem.shape[:-1]))
    z = torch.tensor(scores, requires_grad=True)
    twin = copy.deepcopy(criterion).cpu().double()
    for factors in twin.buffers():
        factors.data = factors.data.ravel()
    with torch.enable_grad():
        value = twin(modules.HEADS[head](z), y)
        (gradient,) = torch.autograd.grad(value, z)

    signs = per_row(problem.signs, scores)
    cost = problem.scale * problem.cost
    ours = -signs * per_row(cost, scores) * problem.loss_function.dual_weight(signs * scores)
    has_same_value = math.isclose(value.item(), cost @ problem.loss_function.value(signs * scores), rel_tol=SAME_LOSS)
    if not (has_same_value and np.allclose(gradient.numpy(), ours, rtol=0, atol=SAME_LOSS * np.abs(ours).max())):
        raise InputError(
            f"this {type(criterion).__name__} does not compute what its options say, as under a hook",
            advice="state the problem yourself, with a Convention",
        )
