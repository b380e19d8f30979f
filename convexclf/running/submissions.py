"""The entry of a submitted file, which is called on given data in place of the file's own training."""

import ast
import contextlib
from dataclasses import dataclass
from typing import Any

from convexclf.running.hooks import Hooks, Stop, Watcher
from convexclf.running.source import FUNCTIONS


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


def importing(statement: ast.stmt, hooks: Hooks) -> contextlib.AbstractContextManager[Any]:
    """Beside its definitions, a file may try its own code: that is cut short, and may fail for want of its data."""
    hooks.restart(_Impatient())
    is_needed = isinstance(statement, (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom))
    return contextlib.nullcontext() if is_needed else contextlib.suppress(Stop, SystemExit, Exception)
