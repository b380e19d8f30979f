"""A function with its arguments, or a script, ready to be run many times."""

from __future__ import annotations

import ast
import builtins
import contextlib
import dis
import importlib
import importlib.util
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from convexclf.running.hooks import HOOKS, Compiler, Hooks, Stop, Watcher, compiled, nested
from convexclf.running.source import Edit, Site, Source, is_users, source_of
from convexclf.running.state import State
from convexclf.running.submissions import Entry, Importer
from convexclf.running.surroundings import Surroundings

ONE_AT_A_TIME = threading.RLock()  # A run patches what the whole process shares.
SLOW_TO_IMPORT = {"matplotlib", "safetensors"}  # Of these, only the parts that the code names are imported.
TELLING = ("LOAD_CONST", "LOAD_SMALL_INT", "BINARY_", "COMPARE_OP", "UNARY_", "STORE_", "LOAD_FAST", "LOAD_GLOBAL")


Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


class Unwatchable(Exception):
    """Why the code cannot be judged."""


class Ending(NamedTuple):
    turns: int
    """How many passes all its loops made."""
    crash: str | None = None
    is_finished: bool = False
    returned: Any = None


class Program:
    def __init__(self, call: Call | Source, entry: Entry | None = None) -> None:
        self.entry = entry
        self.script = call if isinstance(call, Source) else None
        self.sources = {} if self.script is None else {self.script.file: self.script}
        self._compiler = cache(Compiler)
        self._definitions: dict[FunctionType, Site] = {}
        if self.script is not None:
            _check_syntax(self.script)
        modules: list[ModuleType] = []
        known = None
        while known != set(self.sources):  # The files that it reaches may import more.
            known = set(self.sources)
            modules += self._imported()
            self._surroundings = Surroundings()
            self._state = State((None if self.script else call, modules), self._surroundings.stand_ins())
            self._find_definitions()
        if not self.sources:
            raise Unwatchable("it has no source of yours to read, as it is built in, a library's or typed at a prompt")

    def run(self, watcher: Watcher, edit: Edit | None = None) -> Ending:
        """Until the code ends or crashes, or the watcher stops it."""
        compiler = self._compiler(watcher.sites)
        hooks = Hooks(watcher, compiler.sites)
        with ONE_AT_A_TIME, self._surroundings.kept(), self._state.fresh() as (call, _):
            setattr(builtins, HOOKS, hooks)
            try:
                self._install(compiler, edit)
                if self.script is None:
                    returned = call[0](*call[1], **call[2])
                else:
                    returned = self._run_script(self.script, compiler, edit, hooks)
                return Ending(hooks.turns, is_finished=True, returned=returned)
            except (Stop, SystemExit):
                return Ending(hooks.turns)
            except Exception as error:
                return Ending(hooks.turns, self._describe(error))
            finally:
                hooks.restart(Watcher())  # A generator that the run left unfinished may still call.

    def roots(self, frame: FrameType) -> dict[str, Any]:
        """The frame's variables, and those globals that are copies, so that setting any of them does no harm."""
        names = self._state.names.get(id(frame.f_globals), frame.f_globals)
        local = dict(frame.f_locals)
        return local | {name: value for name, value in frame.f_globals.items() if name in names and name not in local}

    def constants(self) -> Iterator[Site]:
        """The literal globals and defaults that a function's run depends on, though it does not execute them."""
        for function, definition in self._definitions.items():
            assert isinstance(definition.node, ast.FunctionDef)
            given = list(zip(definition.node.args.defaults, function.__defaults__ or (), strict=False))
            for node in definition.source.tree.body:
                if (name := _global_set_by(node)) in self._state.names[id(function.__globals__)]:
                    given.append((node.value, function.__globals__[name]))  # type: ignore[attr-defined]
            for literal, value in given:
                if isinstance(literal, ast.Constant) and type(value) in (int, float) and literal.value == value:
                    yield definition.source.sites[literal]

    def _imported(self) -> list[ModuleType]:
        """The user's modules that the code imports. Libraries that need patching are imported too."""
        names = {name for source in self.sources.values() for name in _imports(source)}
        packages = {name.split(".")[0] for name in names}
        own = {name for name in names if _is_users_package(name.split(".")[0])}
        for name in sorted(Surroundings.modules()):
            if name in names or name.split(".")[0] in packages - SLOW_TO_IMPORT:
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)
        for name in sorted(own - sys.modules.keys()):
            with Surroundings().kept(), contextlib.suppress(Exception):  # The run itself will report it.
                importlib.import_module(name)
        return [sys.modules[name] for name in own if name in sys.modules and self.script is not None]

    def _find_definitions(self) -> None:
        for function in self._state.functions:
            code = function.__code__
            source = self.sources.get(code.co_filename) or source_of(code.co_filename)
            if source is None or function in self._definitions:
                continue
            self.sources[source.file] = source
            if code.co_name != "<lambda>":
                self._definitions[function] = _definition(source, code)

    def _install(self, compiler: Compiler, edit: Edit | None) -> None:
        for function, definition in self._definitions.items():
            is_edited = edit is not None and definition in edit.site.ancestors()
            module = compiler.code(definition.source, definition.outermost, edit if is_edited else None)
            code = _same_function(module, function.__code__)
            if code is None or code.co_freevars != function.__code__.co_freevars:
                raise ValueError("the edit changes what a closure holds")
            function.__code__ = code
            if edit is not None and edit.site.source is definition.source:
                _set_constant(function, definition, edit)

    def _run_script(self, script: Source, compiler: Compiler, edit: Edit | None, hooks: Hooks) -> Any:
        """A submission is imported unwatched, and then its entry is called."""
        module = ModuleType("__main__" if self.entry is None else "submission")
        module.__file__ = script.file
        watcher = hooks.watcher
        before = sys.modules["__main__"], sys.argv
        sys.modules[module.__name__] = module
        sys.argv = [script.file]
        importer = Importer(vars(module), hooks)
        try:
            for statement in script.tree.body:
                with contextlib.nullcontext() if self.entry is None else importer.executing(statement):
                    exec(compiler.code(script, statement, edit), vars(module))
            if self.entry is None:
                return None
            hooks.restart(watcher)
            with importer.explaining():
                return self.entry.call(vars(module))
        finally:
            sys.modules["__main__"], sys.argv = before

    def _describe(self, error: Exception) -> str:
        lines = [
            line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename in self.sources
        ]
        words = str(error).strip().partition("\n")[0]
        return f"{type(error).__name__}{f' on line {lines[-1]}' if lines else ''}{f': {words}' if words else ''}"


def _check_syntax(script: Source) -> None:
    try:
        compiled(script, script.tree.body)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None)
        raise Unwatchable(f"line {line or 1} is not valid Python: {getattr(error, 'msg', error)}") from None


def _imports(source: Source) -> Iterator[str]:
    for node in source.sites:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def _is_users_package(name: str) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.has_location and is_users(spec.origin or "")


def _definition(source: Source, code: CodeType) -> Site:
    """The function in the file, which must still be the one that was loaded."""
    with contextlib.suppress(SyntaxError):
        for node, site in source.sites.items():
            if isinstance(node, ast.FunctionDef) and _key(code) == (node.name, _first_line(node)):
                written = _same_function(compiled(source, [site.outermost]), code)
                has_asserts = any(isinstance(each, ast.Assert) for each in ast.walk(node))  # pytest rewrites them.
                if written is not None and (has_asserts or _operations(written) == _operations(code)):
                    return site
    raise Unwatchable(f"{source.file} has changed since `{code.co_name}` was loaded from it, so load it again")


def _first_line(function: ast.FunctionDef) -> int:
    return function.decorator_list[0].lineno if function.decorator_list else function.lineno


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_name, code.co_firstlineno


def _same_function(module: CodeType, like: CodeType) -> CodeType | None:
    return next((code for code in nested(module) if _key(code) == _key(like)), None)


def _operations(code: CodeType) -> list[Any]:
    """What the code computes, apart from how calls happen to be compiled."""
    instructions = [each for part in nested(code) for each in dis.get_instructions(part)]
    telling = [each for each in instructions if each.opname.startswith(TELLING)]
    operations = [(each.opname, each.argval) for each in telling if not isinstance(each.argval, CodeType)]
    return [*operations, *(part.co_names for part in nested(code))]


def _global_set_by(node: ast.AST) -> str | None:
    return node.targets[0].id if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) else None


def _set_constant(function: FunctionType, definition: Site, edit: Edit) -> None:
    """If the edit is to one of `constants`."""
    assert isinstance(definition.node, ast.FunctionDef)
    statement = edit.site.statement
    if statement is definition:
        pairs = zip(definition.node.args.defaults, function.__defaults__ or (), strict=True)
        function.__defaults__ = tuple(
            ast.literal_eval(edit.text) if node is edit.site.node else old for node, old in pairs
        )
    elif statement is not edit.site and statement.scope.parent is None and (name := _global_set_by(statement.node)):
        function.__globals__[name] = ast.literal_eval(edit.text)
