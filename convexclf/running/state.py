"""Everything of the user's that some code can reach, kept so that each run gets fresh copies.

The values are pickled once. Functions, classes and modules are not copied, but the user's own are followed: the globals
that they name, their closures, their defaults and their attributes are *slots*. For a run, each slot is given a copy of
its value, and afterwards the original is put back.
"""

import contextlib
import copyreg
import functools
import io
import os
import pickle
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from enum import Enum
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType
from typing import Any, NoReturn

from convexclf.running.hooks import nested
from convexclf.running.source import is_users

SHARED = (FunctionType, ModuleType, type, type(threading.Lock()), type(threading.RLock()), weakref.ref)
CACHE: Any = type(functools.cache(print))
DESCRIPTORS = {staticmethod: "__func__", classmethod: "__func__", property: "fget"}


class Uncopied:
    """Stands in for what cannot be copied, such as a generator or a connection, so that no run can use it up."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def _refuse(self, *_: Any) -> NoReturn:
        raise RuntimeError(f"the code uses a {self._kind}, which cannot be copied: make it inside the function")

    __getattr__ = __iter__ = __next__ = __call__ = __enter__ = __getitem__ = __len__ = _refuse


class Sink(io.RawIOBase):
    """Stands in for a file that is open for writing."""

    def write(self, data: Any) -> int:
        return len(data)

    def writable(self) -> bool:
        return True


class State:
    def __init__(self, roots: Any, stand_ins: Mapping[int, Any]) -> None:
        """`stand_ins` maps an object's id to what the copies hold in its place, which may be the object itself."""
        self.functions: list[FunctionType] = []
        self.names: dict[int, set[str]] = {}
        """By the id of a module's namespace, the globals that get copies."""
        self._stand_ins = stand_ins
        self._shared: list[Any] = []
        self._followed: set[int] = set()
        self._slots: list[tuple[Any, str]] = []
        self._owners: dict[int, Any] = {}
        stream = io.BytesIO()
        pickler = _Pickler(stream, self)
        pickler.dump(roots)
        for owner, name in self._slots:  # It grows as more code is reached.
            pickler.dump(_contents(owner)[name])
        self._pickled = stream.getvalue()

    @contextlib.contextmanager
    def fresh(self) -> Iterator[Any]:
        """Copies of the roots, while every slot holds a copy too."""
        originals = [(owner, _contents(owner).copy()) for owner in self._owners.values()]
        unpickler = _Unpickler(io.BytesIO(self._pickled), self._shared)
        try:
            roots = unpickler.load()
            for owner, name in self._slots:
                _put(owner, name, unpickler.load())
            yield roots
        finally:
            for owner, original in originals:
                _restore(owner, original)

    def share(self, value: Any) -> int | None:
        """The number under which a value is kept as it is, or None if it is to be copied."""
        is_wrapper = callable(value) and "__wrapped__" in getattr(value, "__dict__", ()) and not _is_users_cache(value)
        is_built_in = isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, ModuleType | None)
        if not (isinstance(value, SHARED) or is_wrapper or is_built_in or id(value) in self._stand_ins):
            return None
        self._follow(value)
        self._shared.append(self._stand_ins.get(id(value), value))
        return len(self._shared) - 1

    def _follow(self, value: Any) -> None:
        if id(value) in self._followed:
            return
        self._followed.add(id(value))
        if isinstance(value, FunctionType):
            self._follow_function(value)
        elif isinstance(value, ModuleType) and _is_users_module(value):
            self._add(vars(value), list(vars(value)))
        elif isinstance(value, type) and _is_users_module(sys.modules.get(value.__module__), unless_unknown=True):
            self._follow_class(value)

    def _follow_function(self, function: FunctionType) -> None:
        if hasattr(function, "__wrapped__"):
            self._follow(function.__wrapped__)
        if not is_users(function.__code__.co_filename):
            return
        self.functions.append(function)
        codes = list(nested(function.__code__))
        names = [name for code in codes for name in (*code.co_names, *code.co_consts) if isinstance(name, str)]
        self._add(function.__globals__, names)
        self._add(vars(function), list(vars(function)))
        self._add(function, ["__defaults__", "__kwdefaults__"])
        for cell in function.__closure__ or ():
            self._add(cell, ["cell_contents"])
        for name in names:  # It may import them as it runs.
            if name != "__main__" and name in sys.modules:
                self._follow(sys.modules[name])

    def _follow_class(self, kind: type) -> None:
        for base in kind.__bases__:
            self._follow(base)
        data = []
        for name, member in vars(kind).items():
            if hasattr(member, "__get__"):
                self._follow(getattr(member, DESCRIPTORS.get(type(member), "func"), member))
            elif not name.startswith(("__", "_abc_")) and not issubclass(kind, Enum):
                data.append(name)
        self._add(kind, data)

    def _add(self, owner: Any, names: list[str]) -> None:
        self._owners[id(owner)] = owner
        known = self.names.setdefault(id(owner), set())
        contents = _contents(owner)
        for name in names:
            is_special = isinstance(owner, dict) and name.startswith("__")
            if name in contents and name not in known and not is_special:
                known.add(name)
                self._slots.append((owner, name))


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, state: State) -> None:
        super().__init__(stream, protocol=5)
        self.state = state

    def persistent_id(self, value: Any) -> int | None:
        return None if type(value) in (float, int, str, list) else self.state.share(value)

    def reducer_override(self, value: Any) -> Any:
        if _is_users_cache(value):  # What it holds is the user's, so each run gets an empty one.
            return _cached, (value.__wrapped__, value.cache_parameters())
        if type(value) in copyreg.dispatch_table or isinstance(value, pickle.PickleBuffer):
            return NotImplemented
        try:
            return value.__reduce_ex__(5)
        except Exception:
            is_output = isinstance(value, io.IOBase) and (value.closed or value.writable())
            return (Sink, ()) if is_output else (Uncopied, (type(value).__name__,))


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(stream)
        self.shared = shared

    def persistent_load(self, number: int) -> Any:
        return self.shared[number]


def _is_users_cache(value: Any) -> bool:
    function = value.__wrapped__ if isinstance(value, CACHE) else None
    return isinstance(function, FunctionType) and is_users(function.__code__.co_filename)


def _cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_users_module(module: ModuleType | None, *, unless_unknown: bool = False) -> bool:
    """A notebook's has no file."""
    if module is None:
        return unless_unknown
    file = vars(module).get("__file__")
    return module.__name__ == "__main__" if file is None else file.endswith(".py") and is_users(os.fspath(file))


def _contents(owner: Any) -> dict[str, Any]:
    if isinstance(owner, FunctionType):
        return {name: getattr(owner, name) for name in ("__code__", "__defaults__", "__kwdefaults__")}
    if isinstance(owner, CellType):
        return {} if owner == CellType() else {"cell_contents": owner.cell_contents}
    return owner if isinstance(owner, dict) else dict(vars(owner))


def _put(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, dict):
        owner[name] = value
    else:
        setattr(owner, name, value)


def _restore(owner: Any, original: dict[str, Any]) -> None:
    contents = _contents(owner)
    for name in contents.keys() - original.keys():
        if isinstance(owner, dict):
            del owner[name]
        else:
            delattr(owner, name)
    for name, value in original.items():
        if name not in contents or contents[name] is not value:
            _put(owner, name, value)
