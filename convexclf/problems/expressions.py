"""The grammar of a constraint's text, such as ``2*age - abs(bmi - 1)/3 >= 0``. It is parsed and never evaluated."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from convexclf.data.given import as_fraction
from convexclf.errors import InputError, listed

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
LARGEST = 1e300
DEEPEST = 50  # Parentheses within parentheses.
RELATIONS = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "=": "=", "==": "="}
NORMS = {"norm1": 1.0, "norm2": 2.0, "norm_inf": float("inf")}
FUNCTIONS = (*NORMS, "abs", "sum")


@dataclass(frozen=True, eq=False)
class Call:
    function: str
    arguments: tuple[Sum, ...]


Sum: TypeAlias = dict[str | Call | None, Fraction]
"""The coefficient of each name and call. The constant is that of None."""


class Token(NamedTuple):
    kind: str
    """"name", "number", "function", or the sign itself."""
    text: str


def parse(text: str, names: Collection[str]) -> tuple[list[Sum], list[str]]:
    """The sides, and the relation between each two. A name that looks like a number must be quoted."""
    parser = _Parser(text, list(_tokens(text, names)))
    sides = [parser.sum()]
    relations = []
    while relation := parser.take(*RELATIONS):
        relations.append(RELATIONS[relation.kind])
        sides.append(parser.sum())
    if not relations or parser.tokens:
        raise parser.refusal()
    return sides, relations


def added(left: Sum, right: Sum, factor: Fraction | int) -> Sum:
    """left + factor·right. It is exact, so "x + 0.1 <= 0.3" says what "x <= 0.2" does."""
    total = dict(left)
    for term, coefficient in right.items():
        total[term] = total.get(term, Fraction(0)) + factor * coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def is_constant(side: Sum) -> bool:
    return side.keys() <= {None}


@dataclass
class _Parser:
    text: str
    tokens: list[Token]
    """Those that are still to be read."""
    depth: int = 0

    def sum(self) -> Sum:
        total: Sum = {}
        sign = self.take("+", "-") or Token("+", "+")
        while True:
            total = added(total, self.product(), -1 if sign.kind == "-" else 1)
            if not (following := self.take("+", "-")):
                return total
            sign = following

    def product(self) -> Sum:
        """A number may stand straight before what it multiplies."""
        is_number = self.is_next("number")
        total = self.factor()
        while (sign := self.take("*", "/")) or (is_number and self.is_next("name", "function", "(")):
            is_number = self.is_next("number")
            other = self.factor()
            if sign is not None and sign.kind == "/":
                if not (is_constant(other) and other):
                    raise InputError(f"the constraint {self.text!r} may divide only by a number that is not zero")
                other = {None: 1 / other[None]}
            if not is_constant(other):
                total, other = other, total
            if not is_constant(other):
                raise self.refusal()
            total = added({}, total, other.get(None, 0))
        return total

    def factor(self) -> Sum:
        if name := self.take("name"):
            return {name.text: Fraction(1)}
        if number := self.take("number"):
            if not float(number.text) < LARGEST:
                raise InputError(
                    f"the constraint {self.text!r} holds {number.text}, which is too large: "
                    f"use numbers below {LARGEST:g}"
                )
            return added({}, {None: as_fraction(float(number.text))}, 1)
        function = self.take("function")
        if not self.take("(") or self.depth == DEEPEST:
            raise self.refusal()
        self.depth += 1
        arguments = [] if function and self.is_next(")") else [self.sum()]
        while function and self.take(","):
            arguments.append(self.sum())
        self.depth -= 1
        if not self.take(")"):
            raise self.refusal()
        return {Call(function.text, tuple(arguments)): Fraction(1)} if function else arguments[0]

    def is_next(self, *kinds: str) -> bool:
        return bool(self.tokens) and self.tokens[0].kind in kinds

    def take(self, *kinds: str) -> Token | None:
        return self.tokens.pop(0) if self.is_next(*kinds) else None

    def refusal(self) -> InputError:
        return InputError(
            f"the constraint {self.text!r} is not a linear relation or a bound on a norm: "
            "write it like '2*age - bmi >= 0' or 'norm2(w) <= 1'"
        )


def _tokens(text: str, names: Collection[str]) -> Iterator[Token]:
    """The longest name wins, so names may hold spaces, parentheses, minus signs and equals signs."""
    present = sorted((name for name in names if name and name in text), key=len, reverse=True)
    bare = "|".join(
        re.escape(name) + r"(?!\s*\()" * (name in FUNCTIONS) for name in present if not re.fullmatch(NUMBER, name)
    )
    quoted = "|".join(map(re.escape, present))
    pattern = (
        rf"""\s*(?:(?P<mark>["'`])(?P<quoted>{quoted or "(?!)"})(?P=mark)|(?P<name>{bare or "(?!)"})(?!\w)"""
        rf"|(?P<function>{'|'.join(FUNCTIONS)})(?=\s*\()|(?P<number>{NUMBER})|(?P<sign>[<>=]=|[-+*/=≤≥,()]))"
    )
    rest = text.strip()
    while rest:
        if not (token := re.match(pattern, rest)):
            unread = re.split("[),]", rest)[0].strip()
            raise InputError(
                f"the constraint {text!r}: cannot read {unread!r}, which starts with no feature's exact name. "
                f"Use numbers, + - * / ( ), <= >= =, {', '.join(FUNCTIONS)} and the names {listed(names, 30)}"
            )
        rest = rest[token.end() :]
        kind = str(token.lastgroup)
        yield Token({"quoted": "name", "sign": token[kind]}.get(kind, kind), token[kind])
