"""Other libraries' arrays, wherever they are held, as NumPy's and SciPy's. None of those libraries is imported."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

HOSTS = ("cpu",)


@dataclass(frozen=True)
class Resident:
    """The user's own X on a device, where a solver may guess. A pickle leaves it out."""

    X: Any

    @classmethod
    def of(cls, X: Any) -> "Resident | None":
        """None unless X is a dense tensor of floats on a device."""
        is_dense = _is_tensor(X) and str(getattr(X, "layout", "")).endswith("strided") and X.is_floating_point()
        return cls(X.detach()) if is_dense and X.device.type not in HOSTS else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@dataclass(frozen=True)
class Backbone:
    """The frozen part of a PyTorch model, whose outputs are the rows."""

    head: str
    """The name of the linear layer that takes them."""
    layers: str
    """The model as it prints."""
    digests: Mapping[str, str]
    """Of each other entry of the model's `state_dict`."""

    @classmethod
    def of(cls, model: Any, head: str) -> "Backbone":
        frozen = {name: value for name, value in model.state_dict().items() if name.rpartition(".")[0] != head}
        return cls(head, repr(model), {name: _digest(value) for name, value in frozen.items()})

    def is_behind(self, state: Mapping[str, Any]) -> bool:
        return f"{self.head}.weight" in state and not self.digests.keys().isdisjoint(state)

    def changed_in(self, state: Mapping[str, Any]) -> list[str]:
        return [name for name, digest in self.digests.items() if name in state and _digest(state[name]) != digest]


def _digest(values: Any) -> str:
    return hashlib.sha256(np.ascontiguousarray(on_host(values), float).tobytes()).hexdigest()


def on_host(values: Any) -> Any:
    """A PyTorch tensor or a CuPy array, or a list of them, in this process's memory. Anything else is unchanged.

    No value changes: a float type that NumPy lacks, such as bfloat16, is widened.
    """
    if _is_tensor(values):
        return _of_tensor(values.detach().cpu())
    if _is_on_a_gpu(values):
        return values.get()
    if isinstance(values, list | tuple) and _starts_with_foreign(values):
        return [on_host(item) for item in values]
    return values


def _is_tensor(values: Any) -> bool:
    return hasattr(type(values), "detach") and hasattr(type(values), "cpu")


def _is_on_a_gpu(values: Any) -> bool:
    is_cupys = type(values).__module__.startswith("cupy") or hasattr(values, "__cuda_array_interface__")
    return is_cupys and hasattr(type(values), "get")


def _starts_with_foreign(values: Any) -> bool:
    """Only the first two entries are looked at, so that a long list of numbers costs nothing."""
    if isinstance(values, list | tuple):
        return any(map(_starts_with_foreign, values[:2]))
    return _is_tensor(values) or _is_on_a_gpu(values)


def _of_tensor(tensor: Any) -> Any:
    if getattr(tensor, "is_quantized", False):
        tensor = tensor.dequantize()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if "sparse" not in str(tensor.layout):
        return np.asarray(tensor.numpy(force=True))
    if tensor.ndim != 2 or tensor.dense_dim():
        return tensor.to_dense().numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sparse.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), tuple(tensor.shape))
