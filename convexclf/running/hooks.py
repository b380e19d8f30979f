"""The user's code compiled with calls to a `Watcher`, which change nothing that it computes.

Each pass of a loop begins with `turned`, each statement is followed by `done`, and chosen expressions hand their values
to `saw`. No tracer is needed, so the code runs at nearly its own speed.
"""

from __future__ import annotations
import __future__

import ast
import re
import sys
from collections.abc import Collection, Iterator
from types import CodeType, FrameType
from typing import Any

from convexclf.running.source import FUNCTIONS, LOOPS, Edit, Site, Source

HOOKS = "__convexclf__"  # The built-in name under which the code finds them.
VALUES = (
    ast.Name,
    ast.Attribute,
    ast.Subscript,
    ast.BinOp,
    ast.UnaryOp,
    ast.Call,
    ast.Compare,
    ast.IfExp,
    ast.ListComp,
)
UNTOUCHED = ("annotation", "returns", "decorator_list", "pattern", "type_params", "bases")
COMPILED = re.compile(r"jit|compile|vectorize|script")  # A decorator that would have to compile the hooks too.


class Stop(BaseException):
    """Ends a run. A hook raises it again if the code swallows it."""


class Watcher:
    sites: frozenset[Site] | None = frozenset()
    """The expressions whose values it sees, beside those of an edit. None is all."""
    most_turns = 3_000_000

    def turned(self, loop: Site, frame: FrameType) -> None:
        pass

    def done(self, statement: Site, frame: FrameType) -> None:
        pass

    def saw(self, site: Site, value: Any) -> None:
        pass


class Hooks:
    """What the compiled code calls during one run."""

    def __init__(self, watcher: Watcher, sites: list[Site]) -> None:
        self.watcher = watcher
        self.sites = sites
        self.turns = 0
        self.is_stopped = False

    def turned(self, site: int) -> None:
        self.turns += 1
        self.is_stopped |= self.turns > self.watcher.most_turns
        self._tell(self.watcher.turned, site)

    def done(self, site: int) -> None:
        self._tell(self.watcher.done, site)

    def saw(self, site: int, value: Any) -> Any:
        self.watcher.saw(self.sites[site], value)
        return value

    def restart(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.turns = 0
        self.is_stopped = False

    def _tell(self, listener: Any, site: int) -> None:
        if self.is_stopped:
            raise Stop
        try:
            listener(self.sites[site], sys._getframe(2))
        except Stop:
            self.is_stopped = True
            raise


class Compiler:
    """For one choice of expressions to watch. What an edit leaves alone is built once."""

    def __init__(self, watched: Collection[Site] | None) -> None:
        self.watched = watched
        self.sites: list[Site] = []
        self._built: dict[ast.AST, list[ast.stmt]] = {}
        self._compiled: dict[ast.AST, CodeType] = {}
        self._latest: tuple[Edit, CodeType] | None = None

    def code(self, source: Source, statement: ast.stmt, edit: Edit | None) -> CodeType:
        """A top-level statement as a module of its own. An edit keeps its sites for as long as it is the latest."""
        if edit is None or edit.site.outermost is not statement:
            if statement not in self._compiled:
                self._compiled[statement] = compiled(source, _Build(self, source, None, set()).block([statement]))
            return self._compiled[statement]
        if self._latest is None or self._latest[0] != edit:
            path = {edit.site.node, *(each.node for each in edit.site.ancestors())}
            self._latest = edit, compiled(source, _Build(self, source, edit, path).block([statement]))
        return self._latest[1]


class _Build:
    """A copy of a tree with the hooks and the edit in it. The original is never changed."""

    def __init__(self, compiler: Compiler, source: Source, edit: Edit | None, path: set[ast.AST]) -> None:
        self.compiler = compiler
        self.source = source
        self.edit = edit
        self.path = path
        """The edited node, and all that holds it."""
        self.new: dict[ast.AST, Site] = {}
        """The edit's own nodes."""

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        built = self.compiler._built
        for statement in statements:
            if statement not in self.path and statement not in built:
                built[statement] = self._statement(statement)
        return [node for each in statements for node in (self._statement(each) if each in self.path else built[each])]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        site = self.source.sites[node]
        is_compiled = isinstance(node, FUNCTIONS) and any(COMPILED.search(ast.unparse(d)) for d in node.decorator_list)
        if is_compiled:
            return [node]
        is_edited = self.edit is not None and site is self.edit.site
        built = [self._copy(each) for each in (self._parsed(site, "exec").body if is_edited else [node])]
        if isinstance(node, LOOPS):
            built[0].body = [self._hook("turned", site), *built[0].body]
        if self.compiler.watched is None and isinstance(last := built[-1], ast.AugAssign | ast.Assign):
            built += self._after_a_change_in_place(last, site)
        return [*built, self._hook("done", site)]

    def _after_a_change_in_place(self, statement: ast.AugAssign | ast.Assign, site: Site) -> list[ast.stmt]:
        """The whole array that it changed counts as the statement's value."""
        target = statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0]
        if isinstance(statement, ast.Assign) and not isinstance(target, ast.Subscript):
            return []
        if self.edit is None or site is not self.edit.site:
            name = changed_name(site.node)
        else:
            name = changed_name(ast.parse(self.edit.text).body[-1])
        if name is None:
            return []
        return [self._hook("saw", site, _located(ast.parse(name, mode="eval").body, site.node))]

    def _copy(self, node: Any) -> Any:
        if isinstance(node, list):
            return self.block(node) if node and isinstance(node[0], ast.stmt) else [self._copy(each) for each in node]
        if not isinstance(node, ast.AST) or not node._fields:
            return node
        if self.edit is not None and node is self.edit.site.node:
            node = self._parsed(self.edit.site, "eval").body
        built = ast.AST.__new__(type(node))
        vars(built).update(vars(node))
        for field, value in ast.iter_fields(node):
            if field not in UNTOUCHED:
                setattr(built, field, self._copy(value))
        site = self.new.get(node) or self.source.sites[node]
        return self._hook("saw", site, built).value if self._is_watched(site) else built

    def _is_watched(self, site: Site) -> bool:
        node = site.node
        if not isinstance(node, VALUES) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return False
        if site.parent is not None and getattr(site.parent.node, "func", None) is node:
            return False
        is_new_operand = node in self.new and isinstance(node, ast.Name | ast.Subscript)
        return self.compiler.watched is None or site in self.compiler.watched or is_new_operand

    def _parsed(self, site: Site, mode: str) -> Any:
        """The edit, on the line of what it replaces, so that every other site stays where it is."""
        assert self.edit is not None
        tree = ast.parse(self.edit.text if mode == "exec" else f"({self.edit.text})", mode=mode)
        self.new[tree] = site
        for node in ast.walk(_located(tree, site.node)):
            for child in ast.iter_child_nodes(node):
                self.new[child] = site if node is tree else Site(self.source, child, self.new[node])
        return tree

    def _hook(self, name: str, site: Site, *values: ast.expr) -> ast.Expr:
        self.compiler.sites.append(site)
        place = {field: getattr(site.node, field) for field in site.node._attributes}
        hook = ast.Attribute(ast.Name(HOOKS, ast.Load(), **place), name, ast.Load(), **place)
        number = ast.Constant(len(self.compiler.sites) - 1, **place)
        return ast.Expr(ast.Call(hook, [number, *values], [], **place), **place)


def changed_name(statement: ast.AST) -> str | None:
    """The variable that an assignment sets or changes a part of, such as ``self.w``."""
    if not isinstance(statement, ast.Assign | ast.AugAssign):
        return None
    target: ast.expr = statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0]
    while isinstance(target, ast.Subscript) and not isinstance(getattr(target.slice, "value", None), str):
        target = target.value
    is_plain = not any(isinstance(node, ast.Call | ast.Tuple | ast.List) for node in ast.walk(target))
    return ast.unparse(target) if is_plain else None


def _located(tree: Any, like: ast.AST) -> Any:
    place = {field: getattr(like, field) for field in like._attributes}
    for node in ast.walk(tree):
        if node._attributes:
            vars(node).update(place)
    return tree


def compiled(source: Source, statements: list[ast.stmt]) -> CodeType:
    flags = __future__.annotations.compiler_flag if "import annotations" in source.text else 0
    code: CodeType = compile(ast.Module(statements, []), source.file, "exec", flags, dont_inherit=True)
    return code


def nested(code: CodeType) -> Iterator[CodeType]:
    """It, and every function and class inside."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)
