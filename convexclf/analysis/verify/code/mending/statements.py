"""Edits of whole statements: another kind of assignment, a statement that is too many, and one that was lost."""

from __future__ import annotations

import ast
import re
from itertools import product

from convexclf.analysis.verify.code.mending.edits import PARTS, Editor, Options, held, mirrored
from convexclf.running.source import NEXT, Site

SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return, ast.Pass, ast.Continue, ast.Break, ast.AnnAssign)
SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


def statement_options(editor: Editor) -> Options:
    statement = editor.part
    yield from editor.options()
    yield from _assignments(editor)
    if isinstance(statement.node, ast.Pass):
        yield from _lost(editor)
        return
    if not isinstance(statement.node, ast.Return):
        yield 1.5, "pass"
    if isinstance(statement.node, ast.Break):
        yield 1.0, "continue"
    for cost, text in _calls(editor):
        yield cost + 0.8, f"{text}{NEXT}{statement.text}"
    for text in mirrored(statement.text):
        yield 1.3, f"{statement.text}{NEXT}{text}"


def _assignments(editor: Editor) -> Options:
    node = editor.part.node
    if not isinstance(node, ast.Assign | ast.AugAssign):
        return
    target = editor.text(node.target if isinstance(node, ast.AugAssign) else node.targets[0])
    value = editor.text(node.value)
    for sign in ("", "-", "+", "*", "/"):
        yield 0.6 if sign in "-+" else 1.5, f"{target} {sign}= {value}"
    if isinstance(node, ast.Assign) and value.startswith("-"):
        yield 0.5, f"{target} -= {value[1:]}"
    if isinstance(node, ast.AugAssign) and (sign := SIGNS.get(type(node.op), "")):
        yield 2.0, f"{target} = {target} {sign} {held(value)}"
        for part, weights in product(PARTS, editor.words.weights):  # All but b.
            if (
                narrowed := re.sub(rf"(?<![\w.]){re.escape(weights)}(?![\w.\[])", f"{weights}[{part}]", value)
            ) != value:
                yield 1.0, f"{target}[{part}] {sign}= {narrowed}"
    for weights in editor.words.weights if isinstance(node, ast.Assign) else ():
        if target in editor.words.terms and editor.words.terms[target].size == editor.words.terms[weights].size > 1:
            yield from ((2.5, f"{editor.part.text}{NEXT}{text}") for text in _without_b(editor, target, weights))


def _without_b(editor: Editor, gradient: str, weights: str) -> list[str]:
    """Taking b's share of the penalty back out."""
    ends = ["0", "-1", ":, 0", ":, -1"][: 2 * editor.words.terms[weights].ndim]
    return [
        f"{gradient}[{end}] -= {whole} * {weights}[{end}]" for end in ends for whole, _ in editor.words.coefficients[:2]
    ]


def _calls(editor: Editor) -> Options:
    """What PyTorch needs in every update, and the zeroing of a gradient."""
    text = editor.part.source.text
    words = editor.words
    owners = re.findall(r"([\w.]+)\.(?:step|zero_grad)\b", text) + re.findall(r"([\w.]+) = [\w.]*optim\.", text)
    for owner in dict.fromkeys(owners):
        yield from ((0.3 + (f"{owner}.{name}()" in text), f"{owner}.{name}()") for name in ("zero_grad", "step"))
    if "torch" in words.libraries:
        yield from ((0.6, f"{weights}.grad.zero_()") for weights in words.known)
        yield from ((1.0, f"{weights}.grad = None") for weights in words.known)
        yield from ((1.0, f"{name}.backward()") for name in words.scalars if ".backward(" not in text)
    for name, value in words.variables.items():
        if value is not None and name not in words.weights and re.search(rf"{re.escape(name)}(\[.*\])? [-+]=", text):
            yield 1.5, f"{name} = 0 * {name}"


def _lost(editor: Editor) -> Options:
    """What may have stood where there is now a `pass`."""
    words = editor.words
    yield from _calls(editor)
    yield 1.0, "continue"
    for other in _neighbours(editor.part):
        yield from ((0.5, text) for text in mirrored(other.text))
        yield 1.5, other.text
        other_editor = Editor(other, words)
        yield from (
            (cost + 1.0, text) for cost, text in (*other_editor.options(), *_assignments(other_editor)) if cost <= 1.5
        )
        yield from _opposites(other_editor)
    for name, value in words.variables.items():
        if value is None:
            continue
        if not (value % 1).any():
            yield 0.8, f"{name} = 2 * {name} - 1" if value.ndim else f"{name} += 1"
        yield from (
            (1.2 + (number < 2), f"{name} /= {scalar}")
            for scalar, number in words.scalars.items()
            if value.ndim or value % 1
        )
        yield from ((cost, f"{name} += {term}") for cost, term in editor.penalty_terms(value))
        if value.ndim:
            yield from ((1.8, f"{name}[{end}] = 0") for end in ("0", "-1"))
        for rate, (direction, alike) in product(words.rates, words.variables.items()) if name in words.weights else ():
            if alike is not None and alike.size == value.size and direction not in words.weights:
                yield 1.8 - words.is_unused(direction), f"{name} -= {rate} * {direction}"
        for rate, (whole, _) in product(words.rates, words.coefficients) if name in words.weights else ():
            yield 1.2, f"{name} -= {rate} * {whole} * {name}"


def _neighbours(statement: Site) -> list[Site]:
    sites = statement.source.sites
    nearby = [
        sites[node]
        for node in ast.walk(statement.scope.node)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr)
    ]
    return sorted(nearby, key=lambda each: abs(each.line - statement.line))[:5]


def _opposites(editor: Editor) -> Options:
    """Such as the true class's share of a gradient, beside a rival's."""
    node = editor.part.node
    if (
        isinstance(node, ast.AugAssign)
        and isinstance(node.target, ast.Subscript)
        and isinstance(node.op, ast.Add | ast.Sub)
    ):
        sign = "-" if isinstance(node.op, ast.Add) else "+"
        index = node.target.slice
        for part in index.elts if isinstance(index, ast.Tuple) else [index]:
            for text, value in editor.words.terms.items():
                if not value.ndim and not value % 1:
                    yield 1.2, f"{editor.spliced({part: text}, node.target)} {sign}= {editor.text(node.value)}"
