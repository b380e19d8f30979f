"""What a PyTorch module computes, seen by running a copy of it. PyTorch is imported only by someone who has it."""

import copy
import itertools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from convexclf.data.foreign import Backbone
from convexclf.errors import InputError, listed
from convexclf.io.weights.behaviour import in_runs, term_sizes
from convexclf.rows import Array, Rows

HEADS: dict[str, Callable[[Any], Any]] = {
    "scores": lambda z: z,
    "a sigmoid": lambda z: z.sigmoid(),
    "a log-softmax": lambda z: z.log_softmax(dim=1),
    "a softmax": lambda z: z.softmax(dim=1),
}
"""What a linear classifier may do to its scores."""
ROUNDINGS = 100
SAME_GRADIENT = 1e-3
WITHOUT_EFFECT = ("Identity", "Flatten", "Sigmoid", "LogSoftmax", "Softmax")  # The layers that change no class.


def is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def unwrapped(module: Any) -> Any:
    """The module inside one that only spreads it over devices, or compiles it."""
    from torch import nn

    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def of_head(state: Mapping[str, Any], backbone: Backbone | None) -> Mapping[str, Any]:
    """If the rows came from a frozen backbone that is in this `state_dict` too, the entries of its head."""
    if backbone is None or not backbone.is_behind(state):
        return state
    if changed := backbone.changed_in(state):
        raise InputError(
            f"the backbone is not the one that gave the problem's rows ({listed(changed, 3)} changed)",
            advice="freeze it and keep it in eval() mode, or call torch_problem again",
        )
    return {name: value for name, value in state.items() if name not in backbone.digests}


def other_layers(module: Any) -> list[str]:
    """The kinds of PyTorch's own layers in it that are no part of a linear classifier."""
    leaves = [each for each in module.modules() if not list(each.children()) and getattr(each, "p", 1) != 0]
    kinds = [type(each).__name__ for each in leaves if type(each).__module__.startswith("torch.nn.modules")]
    return [kind for kind in kinds if not kind.endswith(("Linear", "Loss")) and kind not in WITHOUT_EFFECT]


class Probe:
    """A module's forward on every row. It runs in float64 if it can, so that rounding excuses next to nothing."""

    def __init__(self, module: Any, rows: Rows, *, is_training: bool, row_shape: tuple[int, ...] | None = None) -> None:
        """With no `row_shape`, a row that the module will not take flat is tried as an image that is one line high."""
        import torch

        self.rows = rows
        self.device = next(iter(module.state_dict().values())).device
        self.first = next(in_runs(rows, is_dense=True))[1]
        shapes = [row_shape] if row_shape else [(-1,), (1, -1), (1, 1, -1)]
        failures = []
        for shape, dtype in itertools.product(shapes, (torch.float64, torch.float32)):
            self.row_shape = shape
            self.dtype = dtype
            try:
                self.module = copied(module).to(dtype).train(is_training)
                self._output(self.first).reshape(len(self.first), -1)
                return
            except Exception as error:  # It is the user's own code, which may raise anything.
                failures.append(error)
        raise InputError(
            f"the model does not turn rows of X into one tensor of scores ({failures[1]!r})"
        ) from failures[1]

    def heads(self, w: Array, b: Array, parameters: Mapping[str, Array] | None = None) -> list[str]:
        """Those of `HEADS` that give the module's output from X·wᵀ + b. `parameters` replace the copy's own first."""
        import torch

        if parameters is not None:
            self.module.load_state_dict({name: torch.tensor(own) for name, own in parameters.items()}, strict=False)
        heads = [name for name in HEADS if len(w) > 1 or "softmax" not in name]  # That of one score is constant.
        for _, X in in_runs(self.rows, is_dense=True):
            output = self._output(X).detach()
            scores = torch.tensor(X @ w.T + b)
            if output.numel() != scores.numel() or not output.is_floating_point():
                return []
            precision = torch.finfo(self.dtype if output.dtype == torch.float64 else torch.float32).eps
            allowed = torch.tensor(ROUNDINGS * precision * term_sizes(X, w, b))
            output = output.cpu().double().reshape(scores.shape)
            heads = [name for name in heads if ((output - HEADS[name](scores)).abs() <= allowed).all()]
        return heads

    def has_gradient_of(self, head: str) -> bool:
        """Whether autograd differentiates the module as it does that head of its one linear layer."""
        import torch

        trained = [own for own in self.module.parameters() if own.requires_grad]
        layer = next(each for each in self.module.modules() if isinstance(each, torch.nn.Linear))
        X = torch.tensor(self.first, dtype=self.dtype).to(self.device)
        with torch.enable_grad():
            ours = HEADS[head](torch.nn.functional.linear(X, layer.weight, layer.bias))
            theirs = self._output(self.first, has_graph=True).reshape(ours.shape).to(ours.dtype)
            if not (trained and theirs.requires_grad):
                return not trained
            direction = torch.tensor(np.random.default_rng(0).standard_normal(ours.shape)).to(ours)
            gradients = [
                torch.autograd.grad(each, trained, direction, materialize_grads=True) for each in (ours, theirs)
            ]
        return all((one - other).norm() <= SAME_GRADIENT * one.norm() for one, other in zip(*gradients, strict=True))

    def _output(self, X: Any, *, has_graph: bool = False) -> Any:
        """The user's random numbers are left as they were, though a dropout may draw some."""
        import torch

        devices = [self.device] if self.device.type == "cuda" else []
        with torch.set_grad_enabled(has_graph), torch.random.fork_rng(devices):
            return self.module(torch.tensor(np.reshape(X, (len(X), *self.row_shape)), dtype=self.dtype).to(self.device))


def copied(module: Any) -> Any:
    """What cannot be copied, such as a lock or a list of earlier outputs with their graphs, is shared."""
    shared = {}
    for part in module.modules():
        for value in (value for name, value in vars(part).items() if name != "_modules"):
            try:
                copy.deepcopy(value)
            except (RuntimeError, TypeError):
                shared[id(value)] = value.copy() if isinstance(value, list | dict) else value
    return copy.deepcopy(module, shared)
