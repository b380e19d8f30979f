"""Edits are made on the text, so that the rest of the line stays as it was written.

Brackets that may be needed are `OPEN` and `CLOSE` until an edit is shown.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from convexclf.analysis.verify.code.mending.edits.vocabulary import Vocabulary
from convexclf.rows import Array
from convexclf.running.source import Site

OPEN = "\x02"
CLOSE = "\x03"

Options = Iterator[tuple[float, str]]
"""Other texts, each after its cost."""


@dataclass(frozen=True, eq=False)
class Piece:
    """A statement, or an expression in it, with what an edit of it can be made of."""

    site: Site
    words: Vocabulary

    @property
    def node(self) -> ast.AST:
        return self.site.node

    @property
    def text(self) -> str:
        return self.site.text

    @property
    def held(self) -> str:
        return held(self.text)

    @property
    def value(self) -> Array | None:
        return self.words.inspection.values.get(self.site)

    @property
    def parent(self) -> ast.AST:
        assert self.site.parent is not None
        return self.site.parent.node

    def at(self, node: ast.AST) -> Piece:
        return Piece(self.site.source.sites[node], self.words)

    def inside(self, kind: type | tuple[type, ...]) -> list[Piece]:
        """Itself too, if it is of that kind."""
        return [self.at(node) for node in ast.walk(self.node) if isinstance(node, kind)]

    @property
    def is_only_measured(self) -> bool:
        """Whether only its length or its shape is used."""
        callee = getattr(self.parent, "func", None)
        return getattr(self.parent, "attr", None) == "shape" or getattr(callee, "id", None) == "len"

    def spliced(self, texts: dict[ast.AST, str]) -> str:
        """Its text, with other texts for some of its nodes."""
        source = self.site.source
        start, end = source.span(self.node)
        parts = []
        for (left, right), text in sorted((source.span(node), text) for node, text in texts.items()):
            parts += [source.text[start:left], text]
            start = right
        return "".join([*parts, source.text[start:end]])


def at_cost(cost: float, *texts: str) -> Options:
    return ((cost, text) for text in texts)


def held(text: str) -> str:
    """Fit to stand inside another expression."""
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else f"{OPEN}{text}{CLOSE}"


def bracketed(text: str) -> str:
    return text.replace(OPEN, "(").replace(CLOSE, ")")


def tidy(text: str) -> str:
    """With only the brackets that are needed."""
    meaning = ast.dump(ast.parse(bracketed(text)))
    text = re.sub(rf"(?<![\w\])])\({OPEN}?(\w+){CLOSE}?\)", rf"{OPEN}\1{CLOSE}", text)
    while match := re.search(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}", text):
        bare, kept = (text[: match.start()] + each + text[match.end() :] for each in (match[1], f"({match[1]})"))
        try:
            text = bare if ast.dump(ast.parse(bracketed(bare))) == meaning else kept
        except SyntaxError:
            text = kept
    return text
