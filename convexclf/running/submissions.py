"""The entry of a submitted file, which is called on given data in place of the file's own training."""

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from convexclf.running.hooks import Hooks, Stop, Watcher
from convexclf.running.source import FUNCTIONS

GROWING = ("append", "extend", "update", "add")


@dataclass(frozen=True)
class Entry:
    name: str
    X: Any
    y: Any

    def call(self, namespace: dict[str, Any]) -> Any:
        """``NAME(X, y)``, or ``NAME().fit(X, y)`` for a class."""
        if not callable(entry := namespace.get(self.name)):
            raise LookupError(f"the file has no function or class called {self.name}")
        return (entry().fit if isinstance(entry, type) else entry)(self.X.copy(), self.y.copy())


class _Impatient(Watcher):
    most_turns = 50


class Importer:
    """Beside its definitions, a file may try its own code: that is cut short, and may fail for want of its data."""

    def __init__(self, namespace: dict[str, Any], hooks: Hooks) -> None:
        self.namespace = namespace
        self.hooks = hooks
        self.unfinished: dict[str, int] = {}
        """The variables that such a statement sets, with its line. They are taken away, since they may be half made."""

    @contextlib.contextmanager
    def executing(self, statement: ast.stmt) -> Iterator[None]:
        self.hooks.restart(_Impatient())
        if isinstance(statement, (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom)):
            with self.explaining():
                yield
            return
        try:
            yield
        except (Stop, SystemExit, Exception):
            for name in _changed_in(statement):
                if not isinstance(self.namespace.get(name), ModuleType | FunctionType | type):
                    self.namespace.pop(name, None)
                    self.unfinished[name] = statement.lineno

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except NameError as error:
            if (line := self.unfinished.get(error.name or "")) is None:
                raise
            words = f"`{error.name}` comes from line {line}, which failed or was cut short when the file was imported"
            raise NameError(words).with_traceback(error.__traceback__) from None


def _changed_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
            is_changed = isinstance(node.ctx, ast.Store) or getattr(node, "attr", None) in GROWING
            yield from [node.value.id] if is_changed else []
