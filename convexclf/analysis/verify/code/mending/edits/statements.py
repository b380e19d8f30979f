"""Edits of whole statements: another kind of assignment, a statement that is too many, and one that was lost."""

from __future__ import annotations

import ast
import re
from itertools import chain, product

from convexclf.analysis.verify.code.mending.edits.additions import PARTS, penalty_terms
from convexclf.analysis.verify.code.mending.edits.confusions import mirrored
from convexclf.analysis.verify.code.mending.edits.expressions import expression_options
from convexclf.analysis.verify.code.mending.edits.text import Options, Piece, at_cost
from convexclf.analysis.verify.code.mending.edits.vocabulary import Vocabulary
from convexclf.rows import Array
from convexclf.running.source import NEXT

SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return, ast.Pass, ast.Continue, ast.Break, ast.AnnAssign)
SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
NEIGHBOURS = 5


def statement_options(statement: Piece) -> Options:
    if isinstance(statement.node, ast.Pass):
        yield from _lost(statement)
        return
    yield from expression_options(statement)
    yield from _assignments(statement)
    if not isinstance(statement.node, ast.Return):
        yield 1.5, "pass"
    if isinstance(statement.node, ast.Expr) and not statement.text.startswith("yield"):  # Its result is thrown away.
        arguments = [each.text for each in statement.inside(ast.Name) if each.text in statement.words.variables]
        yield from at_cost(1.0, *(f"{name} = {statement.text}" for name in arguments))
    if isinstance(statement.node, ast.Break):
        yield 1.0, "continue"
    yield from ((cost + 0.8, f"{text}{NEXT}{statement.text}") for cost, text in _calls(statement))
    yield from at_cost(1.3, *(f"{statement.text}{NEXT}{text}" for text in mirrored(statement.text)))


def _assignments(statement: Piece) -> Options:
    node = statement.node
    if not isinstance(node, ast.Assign | ast.AugAssign):
        return
    target = statement.at(node.target if isinstance(node, ast.AugAssign) else node.targets[0])
    value = statement.at(node.value)
    if isinstance(target.node, ast.Tuple):
        return
    yield from at_cost(0.6, *(f"{target.text} {sign} {value.text}" for sign in ("=", "-=", "+=")))
    yield from at_cost(1.5, *(f"{target.text} {sign} {value.text}" for sign in ("*=", "/=")))
    if isinstance(node, ast.AugAssign):
        yield from _of_a_change(target, SIGNS[type(node.op)], value) if type(node.op) in SIGNS else ()
        return
    if (
        isinstance(value.node, ast.BinOp)
        and type(value.node.op) in SIGNS
        and value.at(value.node.left).text == target.text
    ):
        yield 1.0, f"{target.text} {SIGNS[type(value.node.op)]}= {value.at(value.node.right).text}"  # In place.
    if value.text.startswith(("-", "+")):
        yield 0.5, f"{target.text} {value.text[0]}= {value.text[1:]}"
    yield from at_cost(2.5, *(f"{statement.text}{NEXT}{text}" for text in _without_b(statement.words, target.text)))


def _of_a_change(target: Piece, sign: str, value: Piece) -> Options:
    words = target.words
    yield 2.0, f"{target.text} = {target.text} {sign} {value.held}"
    for part, weights in product(PARTS, words.weights):  # All but b.
        narrowed = re.sub(rf"(?<![\w.]){re.escape(weights)}(?![\w.\[])", f"{weights}[{part}]", value.text)
        if narrowed != value.text:
            yield 1.0, f"{target.text}[{part}] {sign}= {narrowed}"
    if isinstance(target.node, ast.Subscript) and sign in "+-" and "numpy" in words.libraries:
        array = target.at(target.node.value).text
        index = target.at(target.node.slice).held
        function = "add" if sign == "+" else "subtract"  # These count an index that is repeated each time.
        yield 1.0, f"{words.libraries['numpy']}.{function}.at({array}, {index}, {value.text})"


def _without_b(words: Vocabulary, gradient: str) -> list[str]:
    """Statements that take b's share of the penalty back out."""
    size = words.terms[gradient].size if gradient in words.terms else 0
    return [
        f"{gradient}[{end}] -= {whole} * {weights}[{end}]"
        for weights in words.weights
        if words.terms[weights].size == size > 1
        for end in ("0", "-1", ":, 0", ":, -1")[: 2 * words.terms[weights].ndim]
        for whole, _ in words.coefficients[:2]
    ]


def _calls(statement: Piece) -> Options:
    """What PyTorch needs in every update, and the zeroing of a gradient."""
    text = statement.site.source.text
    words = statement.words
    owners = re.findall(r"([\w.]+)\.(?:step|zero_grad)\b", text) + re.findall(r"([\w.]+) = [\w.]*optim\.", text)
    for owner, name in product(dict.fromkeys(owners), ("zero_grad", "step")):
        call = f"{owner}.{name}()"
        yield 1.3 if call in text else 0.3, call
    if "torch" in words.libraries:
        yield from at_cost(0.6, *(f"{weights}.grad.zero_()" for weights in words.known))
        yield from at_cost(1.0, *(f"{weights}.grad = None" for weights in words.known))
        yield from at_cost(1.0, *(f"{name}.backward()" for name in words.scalars if ".backward(" not in text))
    for name, value in words.variables.items():
        if value is not None and name not in words.weights and re.search(rf"{re.escape(name)}(\[.*\])? [-+]=", text):
            yield 1.5, f"{name} = 0 * {name}"


def _lost(statement: Piece) -> Options:
    """What may have stood where there is now a `pass`."""
    yield from _calls(statement)
    yield 1.0, "continue"
    others = statement.at(statement.site.scope.node).inside((ast.Assign, ast.AugAssign, ast.Expr))
    for other in sorted(others, key=lambda each: abs(each.site.line - statement.site.line))[:NEIGHBOURS]:
        yield from at_cost(0.5, *mirrored(other.text))
        yield 1.5, other.text
        edited = chain(expression_options(other), _assignments(other))
        yield from ((cost + 1.0, text) for cost, text in edited if cost <= 1.5)
        yield from _opposites(other)
    for name, value in statement.words.variables.items():
        yield from () if value is None else _changes_of(statement.words, name, value)


def _changes_of(words: Vocabulary, name: str, value: Array) -> Options:
    is_whole = not (value % 1).any()
    if is_whole:
        yield 0.8, f"{name} = 2 * {name} - 1" if value.ndim else f"{name} += 1"
    if value.ndim or not is_whole:
        yield from ((2.2 if number < 2 else 1.2, f"{name} /= {text}") for text, number in words.scalars.items())
    yield from ((cost, f"{name} += {term}") for cost, term in penalty_terms(words, value))
    if value.ndim:
        yield from at_cost(1.8, f"{name}[0] = 0", f"{name}[-1] = 0")
    for rate in words.rates if name in words.weights else ():
        yield from at_cost(1.2, *(f"{name} -= {rate} * {whole} * {name}" for whole, _ in words.coefficients))
        for direction, alike in words.variables.items():
            if alike is not None and alike.size == value.size and direction not in words.weights:
                yield 1.8 - words.is_unused(direction), f"{name} -= {rate} * {direction}"


def _opposites(statement: Piece) -> Options:
    """Such as the true class's share of a gradient, beside a rival's."""
    node = statement.node
    if not isinstance(node, ast.AugAssign) or not isinstance(node.target, ast.Subscript):
        return
    sign = "-" if isinstance(node.op, ast.Add) else "+"
    index = node.target.slice
    whole_numbers = [text for text, value in statement.words.terms.items() if not value.ndim and not value % 1]
    for part, text in product(index.elts if isinstance(index, ast.Tuple) else [index], whole_numbers):
        yield 1.2, f"{statement.at(node.target).spliced({part: text})} {sign}= {statement.at(node.value).text}"
