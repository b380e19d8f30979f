"""Other libraries' arrays, wherever they are held, as NumPy's and SciPy's. None of those libraries is imported."""

from typing import Any

import numpy as np
from scipy import sparse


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
