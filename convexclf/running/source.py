"""A file of the user's code, the sites in it, and edits to it."""

from __future__ import annotations

import ast
import difflib
import linecache
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.While)
LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """A statement or an expression."""

    source: Source
    node: ast.AST
    parent: Site | None

    @property
    def line(self) -> int:
        return int(getattr(self.node, "lineno", 0))

    @cached_property
    def text(self) -> str:
        return self.source.text[slice(*self.source.span(self.node))]

    @cached_property
    def statement(self) -> Site:
        return self if isinstance(self.node, ast.stmt) or self.parent is None else self.parent.statement

    @cached_property
    def scope(self) -> Site:
        """The function, class or module that holds it."""
        return next(each for each in self.ancestors() if isinstance(each.node, (*FUNCTIONS, ast.ClassDef, ast.Module)))

    @cached_property
    def outermost(self) -> ast.stmt:
        """The statement of the module that holds it."""
        node = [self, *self.ancestors()][-2].node
        assert isinstance(node, ast.stmt)
        return node

    def ancestors(self) -> Iterator[Site]:
        """From the innermost."""
        if self.parent is not None:
            yield self.parent
            yield from self.parent.ancestors()


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    text: str

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text, self.file)

    @cached_property
    def sites(self) -> dict[ast.AST, Site]:
        sites: dict[ast.AST, Site] = {self.tree: Site(self, self.tree, None)}
        for node in ast.walk(self.tree):
            sites |= {child: Site(self, child, sites[node]) for child in ast.iter_child_nodes(node)}
        return sites

    @cached_property
    def lines(self) -> list[str]:
        return [f"{line}\n" for line in self.text.split("\n")]

    def span(self, node: ast.AST) -> tuple[int, int]:
        """Where the node starts and ends in the text."""
        assert isinstance(node, ast.stmt | ast.expr | ast.keyword) and node.end_lineno and node.end_col_offset
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, column: int) -> int:
        """Python counts columns in bytes of UTF-8."""
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self.lines), initial=0))


@dataclass(frozen=True)
class Edit:
    """Other text for a simple statement or an expression. A statement's may be several, a line each."""

    site: Site
    text: str

    @cached_property
    def edited_source(self) -> str:
        source = self.site.source
        start, end = source.span(self.site.node)
        before = source.text[source.text.rfind("\n", 0, start) + 1 : start]
        between = "; " if before.strip() else f"\n{before}"
        return source.text[:start] + self.text.replace(NEXT, between) + source.text[end:]

    @property
    def line(self) -> int:
        """The first that differs."""
        pairs = zip(self.site.source.text.split("\n"), self.edited_source.split("\n"), strict=False)
        return next((number for number, (old, new) in enumerate(pairs, start=1) if old != new), self.site.line + 1)

    def diff(self, name: str) -> str:
        old, new = (text.removesuffix("\n").split("\n") for text in (self.site.source.text, self.edited_source))
        return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, name, name, lineterm=""))


NEXT = ";\t"
"""What parts two statements in an edit's text. In the file they get a line each, where they can."""


@cache
def is_users(file: str) -> bool:
    """Whether the file is neither Python's, nor an installed package's, nor ours."""
    path = Path(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (is_installed or file.startswith("<frozen") or any(map(path.is_relative_to, LIBRARIES)))


def source_of(file: str) -> Source | None:
    """As Python shows it in a traceback, which covers a notebook's cells."""
    linecache.checkcache(file)
    return Source(file, text) if (text := "".join(linecache.getlines(file))) else None
