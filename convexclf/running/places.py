"""The numbers that a frame can reach, each at a `Place` where it can be read and set."""

from __future__ import annotations

import ctypes
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CellType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexclf.data.foreign import on_host
from convexclf.rows import Array
from convexclf.running.source import is_users

DEEPEST = 7
WIDEST = 40  # A longer list or dict is a history, or data.
HIDDEN = ("_modules", "_parameters", "_buffers")  # PyTorch shows their entries as attributes.
NUMBERS = (int, float, np.number, np.bool_)


class Attribute(NamedTuple):
    name: str


@dataclass(frozen=True)
class Place:
    root: str
    steps: tuple[Any, ...] = ()
    """Each is an `Attribute`, a key, or a closure's `Cell`."""

    def __str__(self) -> str:
        text = self.root
        for before, step in zip((None, *self.steps), self.steps, strict=False):
            if isinstance(step, Cell):
                text = step.name
            elif isinstance(step, Attribute):
                text += "" if step.name in HIDDEN else f".{step.name}"
            elif isinstance(before, Attribute) and before.name in HIDDEN:
                text += f"[{step}]" if step.isdigit() else f".{step}"
            else:
                text += f"[{step!r}]"
        return text

    @property
    def grad(self) -> Place:
        """Where PyTorch keeps its gradient."""
        return Place(self.root, (*self.steps, Attribute("grad")))

    def get(self, frame: FrameType) -> Any:
        """None if nothing is there yet."""
        try:
            value = _namespace(frame, self.root)[self.root]
            for step in self.steps:
                value = _child(value, step)
        except (LookupError, AttributeError, TypeError, ValueError):
            return None
        return value

    def set(self, frame: FrameType, numbers: Array, *, in_place: bool) -> None:
        """The value keeps its type and shape. `in_place` also keeps the object, where it can be changed."""
        namespace = _namespace(frame, self.root)
        namespace[self.root] = _replaced(namespace[self.root], self.steps, numbers, in_place)
        if sys.version_info < (3, 13) and namespace is not frame.f_globals:  # Later, `f_locals` writes through.
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


@dataclass(frozen=True)
class Cell:
    name: str


def reachable(roots: Mapping[str, Any]) -> Iterator[tuple[Place, Any]]:
    """Every number, array, table and list of numbers, the nearest first."""
    queue = deque((Place(name), value) for name, value in roots.items() if not name.startswith("__"))
    visited = set()
    while queue:
        place, value = queue.popleft()
        if is_numeric(value):
            yield place, value
        if id(value) not in visited and len(place.steps) < DEEPEST:
            visited.add(id(value))
            queue.extend((Place(place.root, (*place.steps, step)), child) for step, child in _children(value))


def is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, (*NUMBERS, list)) and is_numeric(each) for each in value[:2])
    return isinstance(value, NUMBERS) or hasattr(type(value), "shape")


def size_of(value: Any) -> int:
    """How many numbers it holds, without reading them."""
    if isinstance(value, list | tuple):
        return len(value) * size_of(value[0]) if value else 0
    shape = getattr(value, "shape", ())
    return math.prod(shape) if isinstance(shape, tuple) else 0


def as_array(value: Any) -> Any:
    """In float64, dense or sparse. It is None for anything else, such as text or a JAX tracer, and may be no copy."""
    if isinstance(value, np.ndarray):
        return np.asarray(value, float) if value.dtype.kind in "fiub" else None
    if sparse.issparse(value):
        return value
    is_list_of_rows = isinstance(value, list) and value and isinstance(value[0], np.ndarray | tuple)
    try:
        array = on_host(value) if is_numeric(value) or is_list_of_rows else None
        return array if array is None or sparse.issparse(array) else np.asarray(array, float)
    except Exception:
        return None


def _namespace(frame: FrameType, name: str) -> Any:
    local = frame.f_locals
    return local if name in local else frame.f_globals


def _children(value: Any) -> Iterator[tuple[Any, Any]]:
    if hasattr(type(value), "requires_grad"):
        yield from [(Attribute("grad"), value.grad)] if value.is_leaf else []
    elif is_numeric(value):
        if isinstance(value, list | tuple) and len(value) <= 2:  # Such as Adam's betas, or w and b.
            yield from enumerate(value)
    elif isinstance(value, dict) and len(value) <= WIDEST:
        yield from ((key, child) for key, child in value.items() if isinstance(key, str | int))
    elif isinstance(value, list | tuple) and len(value) <= WIDEST:
        yield from enumerate(value)
    elif isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        yield from ((Cell(name), cell.cell_contents) for name, cell in cells if cell != CellType())
    elif _has_state(value):
        yield from ((Attribute(name), child) for name, child in list(vars(value).items()) if not name.startswith("__"))


def _has_state(value: Any) -> bool:
    """The libraries' objects that hold weights, settings or data, and any of the user's."""
    if isinstance(value, ModuleType):
        return is_users(vars(value).get("__file__") or __file__)
    module = sys.modules.get(type(value).__module__)
    is_known = type(value).__module__.startswith(("torch.", "types", "argparse", "sklearn.utils._bunch", "__main__"))
    is_own = module is None or is_users(getattr(module, "__file__", None) or __file__)
    return hasattr(value, "__dict__") and (is_known or is_own)


def _cell(function: FunctionType, step: Cell) -> CellType:
    return (function.__closure__ or ())[function.__code__.co_freevars.index(step.name)]


def _child(value: Any, step: Any) -> Any:
    if isinstance(step, Cell):
        return _cell(value, step).cell_contents
    return getattr(value, step.name) if isinstance(step, Attribute) else value[step]


def _replaced(value: Any, steps: tuple[Any, ...], numbers: Array, in_place: bool) -> Any:
    if not steps:
        return _like(value, numbers, in_place)
    step = steps[0]
    child = _child(value, step)
    if (new := _replaced(child, steps[1:], numbers, in_place)) is child:
        return value
    if isinstance(step, Cell):
        _cell(value, step).cell_contents = new
    elif isinstance(step, Attribute):
        vars(value)[step.name] = new
    elif isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)((*value[:step], new, *value[step + 1 :]))
    else:
        value[step] = new
    return value


def _like(value: Any, numbers: Array, in_place: bool) -> Any:
    numbers = numbers.reshape(np.shape(value))
    if hasattr(type(value), "requires_grad"):
        value = value if in_place or value.requires_grad else value.clone()
        value.data.copy_(value.new_tensor(numbers))
        return value
    if isinstance(value, list | tuple):
        entries = [_like(each, part, in_place) for each, part in zip(value, numbers, strict=True)]
        if not (in_place and isinstance(value, list)):
            return type(value)(entries)
        value[:] = entries
        return value
    if isinstance(value, NUMBERS):
        return type(value)(numbers) if isinstance(value, np.floating) else float(numbers)
    if not hasattr(value, "iloc") and not isinstance(value, np.ndarray):
        return value.at[...].set(numbers.astype(value.dtype))  # JAX's arrays never change.
    value = value if in_place else value.copy()
    getattr(value, "iloc", value)[...] = numbers
    return value
