"""What a PyTorch module computes, seen by running a copy of it. PyTorch is imported only by someone who has it."""

import copy
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from convexclf.errors import InputError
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
WITHOUT_EFFECT = ("Identity", "Flatten", "Sigmoid", "LogSoftmax", "Softmax")  # The layers that change no class.


def is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def unwrapped(module: Any) -> Any:
    """The module inside one that only spreads it over devices, or compiles it."""
    from torch import nn

    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def other_layers(module: Any) -> list[str]:
    """The kinds of PyTorch's own layers in it that are no part of a linear classifier."""
    leaves = [each for each in module.modules() if not list(each.children()) and getattr(each, "p", 1) != 0]
    kinds = [type(each).__name__ for each in leaves if type(each).__module__.startswith("torch.nn.modules")]
    return [kind for kind in kinds if not kind.endswith(("Linear", "Loss")) and kind not in WITHOUT_EFFECT]


class Probe:
    """A module's forward on every row. It runs in float64 if it can, so that rounding excuses next to nothing."""

    def __init__(self, module: Any, rows: Rows, *, is_training: bool, row_shape: tuple[int, ...] = (-1,)) -> None:
        import torch

        self.rows = rows
        self.row_shape = row_shape
        self.device = next(iter(module.state_dict().values())).device
        first = next(in_runs(rows, is_dense=True))[1]
        for dtype in (torch.float64, torch.float32):
            self.dtype = dtype
            try:
                self.module = _copied(module).to(self.dtype).train(is_training)
                self._output(first).reshape(len(first), -1)
                return
            except (RuntimeError, TypeError, AttributeError, ValueError, IndexError) as error:
                failure = error
        raise InputError(f"the model does not turn rows of X into one tensor of scores ({failure})") from failure

    def heads(self, w: Array, b: Array, parameters: Mapping[str, Array] | None = None) -> list[str]:
        """Those of `HEADS` that give the module's output from X·wᵀ + b. `parameters` replace the copy's own first."""
        import torch

        if parameters is not None:
            self.module.load_state_dict({name: torch.tensor(own) for name, own in parameters.items()}, strict=False)
        heads = list(HEADS)
        for _, X in in_runs(self.rows, is_dense=True):
            output = self._output(X)
            scores = torch.tensor(X @ w.T + b)
            if output.numel() != scores.numel() or not output.is_floating_point():
                return []
            precision = torch.finfo(self.dtype if output.dtype == torch.float64 else torch.float32).eps
            allowed = torch.tensor(ROUNDINGS * precision * term_sizes(X, w, b))
            output = output.cpu().double().reshape(scores.shape)
            heads = [name for name in heads if ((output - HEADS[name](scores)).abs() <= allowed).all()]
        return heads

    def _output(self, X: Any) -> Any:
        """The user's random numbers are left as they were, though a dropout may draw some."""
        import torch

        devices = [self.device] if self.device.type == "cuda" else []
        with torch.no_grad(), torch.random.fork_rng(devices):
            return self.module(torch.tensor(np.reshape(X, (len(X), *self.row_shape)), dtype=self.dtype).to(self.device))


def _copied(module: Any) -> Any:
    """A tensor that a forward has left in an attribute cannot be copied with its graph."""
    import torch

    held = (value for part in module.modules() for value in vars(part).values())
    return copy.deepcopy(module, {id(value): value.detach().clone() for value in held if torch.is_tensor(value)})
