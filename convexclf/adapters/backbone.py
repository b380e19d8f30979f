"""A linear head on a frozen backbone is a linear classifier of the backbone's outputs. This finds those rows."""

from typing import Any, NamedTuple

import numpy as np

from convexclf.data.foreign import Backbone, on_host
from convexclf.errors import InputError
from convexclf.io.weights import modules
from convexclf.io.weights.fitted import check_plain_weight
from convexclf.rows import Array

ROWS_AT_ONCE = 64
SAME = 1e-3  # Of the largest entry. Batches of another size are rounded otherwise, and TF32 rounds coarsely.
DEPEND_ON_THE_BATCH = ("BatchNorm", "Dropout", "RReLU")


class Probed(NamedTuple):
    features: Any
    head: str
    """What the model does to its linear layer's scores, as a key of `modules.HEADS`."""
    backbone: Backbone | None


def trained_layer(model: Any, optimizer: Any) -> str | None:
    """The name of the one linear layer that is trained, if the model has other parameters and none of them is."""
    import torch

    given = {id(own) for group in getattr(optimizer, "param_groups", ()) for own in group["params"]}
    is_trained = {name: own.requires_grad and id(own) in given for name, own in model.named_parameters()}
    owners = {name.rpartition(".")[0] for name in is_trained if is_trained[name]}
    if len(owners) != 1 or len({name.rpartition(".")[0] for name in is_trained}) == 1:
        return None
    (name,) = owners
    return str(name) if name and isinstance(model.get_submodule(name), torch.nn.Linear) else None


def probe(model: Any, name: str, X: Any) -> Probed:
    """Run a copy of the model on every row, in the mode that it is in, with random scores in place of the layer's."""
    import torch

    check_plain_weight(model.get_submodule(name).state_dict())
    for place, part in model.named_modules():
        kind = type(part).__name__
        if part.training and any(word in kind for word in DEPEND_ON_THE_BATCH) and getattr(part, "p", 1):
            raise InputError(
                f"{place} is a {kind} in training mode, so the head gets other features in every batch",
                advice="put the backbone in eval() mode, here and in the loop",
            )
    twin = modules.copied(model).requires_grad_(False)
    layer = twin.get_submodule(name)
    X = X if isinstance(X, torch.Tensor) else torch.tensor(np.asarray(on_host(X)))
    X = X.detach().to(layer.weight.dtype) if X.is_floating_point() else X
    with torch.random.fork_rng([layer.weight.device] if layer.weight.is_cuda else []):
        runs = [_run(twin, layer, batch) for batch in X.split(ROWS_AT_ONCE)]
        some = np.random.default_rng(0).permutation(len(X))[: ROWS_AT_ONCE // 3]
        again, _ = _run(twin, layer, X[some])
    features = np.vstack([rows for rows, _ in runs])
    if not np.abs(again - features[some]).max() <= SAME * np.abs(features).max():
        raise InputError("the backbone gives a row other features in another batch, so the head has no fixed objective")
    if not (heads := [head for head in modules.HEADS if all(head in own for _, own in runs)]):
        raise InputError(f"the model's forward does more after {name} than a sigmoid or a softmax, so it is no head")
    return Probed(features, heads[0], Backbone.of(model, name))


def _run(model: Any, layer: Any, batch: Any) -> tuple[Array, list[str]]:
    """The layer's input, and those of `HEADS` that give the model's output and its gradient from the layer's."""
    import torch

    calls = []

    def swap(_: Any, inputs: Any, output: Any) -> Any:
        sizes = torch.where(torch.rand_like(output[:, :1]) < 0.5, 1, 100)  # Large scores meet any clamp.
        scores = (sizes * torch.randn_like(output)).detach().requires_grad_()
        is_linear = torch.allclose(output, torch.nn.functional.linear(inputs[0], layer.weight, layer.bias), SAME, SAME)
        calls.append((inputs[0].detach().clone(), scores, is_linear))
        return scores.clone()

    try:
        with layer.register_forward_hook(swap), torch.enable_grad():
            output = model(batch.to(layer.weight.device, copy=True))
    except Exception as error:  # It is the user's own code, which may raise anything.
        raise InputError(f"the model does not turn rows of X into scores ({error!r})") from error
    if len(calls) != 1 or calls[0][0].numel() != len(batch) * layer.in_features or not calls[0][2]:
        raise InputError("the trained layer must be applied once, as it is, to one vector of features for each row")
    features, scores, _ = calls[0]
    scores_by_row = scores.reshape(len(batch), -1)
    heads = [name for name, head in modules.HEADS.items() if _are_same(output, head(scores_by_row), scores)]
    return on_host(features.reshape(len(batch), -1)), heads


def _are_same(theirs: Any, ours: Any, scores: Any) -> bool:
    """In their values, and in their gradients by the scores."""
    import torch

    if not (isinstance(theirs, torch.Tensor) and theirs.requires_grad and theirs.numel() == ours.numel()):
        return False
    theirs = theirs.reshape(ours.shape).to(ours.dtype)
    direction = torch.randn_like(ours)
    (first,), (second,) = (torch.autograd.grad(each, scores, direction, retain_graph=True) for each in (theirs, ours))
    return bool(torch.allclose(theirs, ours, 1e-5, 1e-5) and torch.allclose(first, second, 1e-4, 1e-4))
