"""Edits that put something else in an expression's place: another number, operator, function, index or variable."""

from __future__ import annotations

import ast
import re
from itertools import combinations

import numpy as np

from convexclf.analysis.verify.code.mending.edits.confusions import OPERATORS, confused_with, mirrored
from convexclf.analysis.verify.code.mending.edits.text import Options, Piece, at_cost, held
from convexclf.analysis.verify.code.mending.edits.vocabulary import is_variable

REDUCTIONS = ("sum", "mean", "max", "min", "argmax", "amax", "logsumexp", "softmax", "log_softmax")
DETACHERS = ("data", "detach", "item")
OPTIMISERS = ("SGD", "Adam", "RMSprop", "Adagrad")


def other_constants(piece: Piece) -> Options:
    assert isinstance(piece.node, ast.Constant)
    value = piece.node.value
    if isinstance(value, bool):
        yield 1.0, str(not value)
    elif isinstance(value, str):
        yield from at_cost(0.5, *(piece.text.replace(value, other) for other in confused_with(value) if other != "max"))
        yield from _other_subscripts(piece.text) if "->" in value else ()
        keys = (
            {"weight_decay", *re.findall(r"""["'](\w+)["']""", piece.site.source.text)} if value.isidentifier() else ()
        )
        yield from at_cost(1.0, *(piece.text.replace(value, other) for other in sorted(keys)))
    elif isinstance(value, int | float):
        yield from _other_numbers(piece, value)


def _other_subscripts(text: str) -> Options:
    """Of an `einsum`."""
    letters = sorted(set(re.findall("[a-z]", text)))
    for match in re.finditer("[a-z]", text):
        yield from at_cost(1.0, *(text[: match.start()] + letter + text[match.end() :] for letter in letters))


def _other_numbers(piece: Piece, value: float) -> Options:
    words = piece.words
    usual = dict.fromkeys(type(value)(each) for each in (1, 0, -1, 2, value + 1, value - 1))
    if isinstance(piece.parent, ast.BinOp):  # Dropping the operation says that better.
        usual.pop(0 if isinstance(piece.parent.op, ast.Add | ast.Sub) else 1, None)
    yield from at_cost(1.0, *(held(repr(each)) if each < 0 else repr(each) for each in usual if each != value))
    scaled = [0.5, 0.9, 1e-8, 1 - value, *(value * factor for factor in (2, 0.5, 10, 0.1, *words.factors))]
    yield from at_cost(2.0, *(held(f"{each:.12g}") for each in scaled if each != value))
    # A factor of 2, or of the number of rows, was more likely lost in a formula.
    counts = [2, *words.scalars.values(), *words.lengths]
    odd = [each for each in words.factors if not np.isclose(max(each, 1 / each), counts, rtol=1e-3).any()]
    yield from at_cost(2.0 if value in (0, 1, 2) else 0.3, *(f"{value * each:.5g}" for each in odd))
    if isinstance(piece.parent, ast.Call) and "cl" in piece.at(piece.parent.func).text:  # It clips or clamps.
        yield 1.0, "None"
    if isinstance(piece.parent, ast.Subscript | ast.Tuple):
        yield from at_cost(1.3, *words.counters)
    yield from ((2.5 - words.is_unused(text), text) for text in words.scalars)
    if isinstance(piece.site.statement.node, ast.Assign) and value == 1:  # One of something, in place of their count.
        yield from at_cost(
            2.0, *(f"{table}.sum({words.axis}=1)" for table in words.tables if table in piece.site.statement.text)
        )


def other_slices(piece: Piece) -> Options:
    words = piece.words
    yield from at_cost(1.5, "1:", ":-1", ":", "0", "-1")
    yield from ((2.0 - words.is_unused(text), text) for text in words.indices)
    yield from at_cost(1.0, *words.slices)
    if (
        isinstance(piece.parent, ast.Tuple) and piece.text == ":"
    ):  # It picks whole columns, and not one entry of each row.
        others = [piece.at(each).text for each in piece.parent.elts if each is not piece.node]
        yield from at_cost(0.5, *map(words.row_numbers, others))


def other_callees(piece: Piece) -> Options:
    owner, _, name = piece.text.rpartition(".")
    yield from at_cost(1.0, *(f"{owner}.{other}".lstrip(".") for other in confused_with(name)))
    if piece.text in piece.words.functions:
        yield from at_cost(1.3, *piece.words.functions)
    elif owner and name in piece.words.methods:
        yield from at_cost(1.3, *(f"{owner}.{other}" for other in piece.words.methods))
    if "__call__" in piece.words.methods and owner in ("", "self"):
        yield from at_cost(1.5, *(f"{piece.text}.{other}" for other in piece.words.methods))


def other_targets(piece: Piece) -> Options:
    if is_variable(piece.node):
        yield from at_cost(1.5 - piece.words.is_unused(piece.text), *piece.words.variables)
    elif isinstance(piece.node, ast.Subscript):
        yield 2.0, piece.at(piece.node.value).text


def other_operations(piece: Piece) -> Options:
    node = piece.node
    if isinstance(node, ast.UnaryOp):
        yield 0.5, piece.at(node.operand).text
    elif isinstance(node, ast.IfExp):
        yield 1.5, _exchanged(piece, node.body, node.orelse)
    elif isinstance(node, ast.BoolOp):
        operands = [piece.at(each).held for each in node.values]
        yield from at_cost(1.5, *operands, (" or " if isinstance(node.op, ast.And) else " and ").join(operands))
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        yield from _other_signs(piece.at(node.left), node.ops[0], piece.at(node.comparators[0]))
    elif isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        left = piece.at(node.left)
        right = piece.at(node.right)
        sign = _sign_of(node)
        yield from _other_signs(left, node.op, right)
        yield 1.2, left.held
        yield 1.0 if isinstance(left.node, ast.Constant) else 1.2, right.held
        if isinstance(left.node, ast.BinOp):  # Two factors too many.
            yield 1.8, left.at(left.node.left).held
        if sign in ("-", "/", "@"):
            yield 0.7, f"{right.held} {sign} {left.held}"
        yield from _regrouped(left, sign, right)


def _sign_of(operation: ast.BinOp) -> str:
    return OPERATORS[type(operation.op)].split()[0]


def _exchanged(piece: Piece, first: ast.AST, second: ast.AST) -> str:
    return piece.spliced({first: piece.at(second).held, second: piece.at(first).held})


def _other_signs(left: Piece, operator: ast.AST, right: Piece) -> Options:
    for rank, other in enumerate(OPERATORS.get(type(operator), "?").split()[1:]):
        yield 1.5 + rank / 4 if rank else 0.5, f"{left.held} {other} {right.held}"
        if other == "**":  # It binds more tightly than what was written.
            yield 1.0, f"{left.text} ** {right.held}"


def _regrouped(left: Piece, sign: str, right: Piece) -> Options:
    """With its brackets elsewhere."""
    if isinstance(left.node, ast.BinOp) and type(left.node.op) in OPERATORS:
        inner = _sign_of(left.node)
        a = left.at(left.node.left).held
        b = left.at(left.node.right).held
        yield 1.5, f"{a} {inner} {held(f'{b} {sign} {right.held}')}"
        yield 2.0, f"{held(f'{a} {sign} {right.held}')} {inner} {b}"
    if isinstance(right.node, ast.BinOp) and type(right.node.op) in OPERATORS:
        b = right.at(right.node.left).held
        c = right.at(right.node.right).held
        yield 1.5, f"{held(f'{left.held} {sign} {b}')} {_sign_of(right.node)} {c}"
    if isinstance(left.node, ast.Call) and left.node.args:  # It belongs inside the call.
        for argument in map(left.at, left.node.args[:2]):
            yield 1.5, left.spliced({argument.node: f"{argument.held} {sign} {right.held}"})
    if isinstance(left.node, ast.Call) and isinstance(left.node.func, ast.Attribute) and sign == "**":
        owner = left.at(left.node.func.value)
        yield 1.2, left.spliced({owner.node: held(f"{owner.held} ** {right.held}")})
    sums = [
        node for node in ast.walk(left.node) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    ]
    if sums and sign in ("*", "/"):  # The factor belongs to one term of a sum, and not to all.
        for term in map(left.at, (sums[0].left, sums[0].right)):
            yield 1.3, left.spliced({term.node: f"{term.held} {sign} {right.held}"})


def other_calls(piece: Piece) -> Options:
    if not isinstance(node := piece.node, ast.Call):
        return
    callee = piece.at(node.func).text
    name = callee.rpartition(".")[2]
    arguments = [piece.at(each).text for each in (*node.args, *node.keywords)]
    axis = piece.words.axis

    def call(*given: str) -> str:
        return f"{callee}({', '.join(given)})"

    operands = [piece.at(each) for each in node.args[:2] if not isinstance(each, ast.Constant | ast.Starred)]
    yield from at_cost(1.2, *(each.text for each in operands))
    for k in range(len(arguments)):
        yield 1.0 if k >= len(node.args) else 2.5, call(*arguments[:k], *arguments[k + 1 :])
    yield from at_cost(1.2, *(_exchanged(piece, *pair) for pair in combinations(node.args[:4], 2)))
    if name in REDUCTIONS:
        yield from at_cost(1.0, *(call(*arguments, f"{axis}={k}") for k in (0, 1)))
        yield from at_cost(1.2, *(call(*arguments, f"{axis}={k}", "keepdims=True") for k in (1, 0)))
        yield 1.2, call(*arguments, "keepdims=True")
    if "optim" in callee or name in OPTIMISERS:
        yield from at_cost(0.5, *(call(*arguments, f"weight_decay={whole}") for whole, _ in piece.words.coefficients))
    if name.lower().endswith(("loss", "entropy", "logits")):
        yield 1.5, call(*arguments, 'reduction="sum"')
    if isinstance(node.func, ast.Attribute) and (owner := piece.at(node.func.value)).value is not None:
        operands = [owner]
        yield 0.5 if name in DETACHERS else 1.2, owner.text
        if isinstance(owner.node, ast.Call) and isinstance(owner.node.func, ast.Attribute):  # In the other order.
            first = owner.at(owner.node.func.value)
            yield 1.2, f"{first.held}.{name}({', '.join(arguments)}){owner.text.removeprefix(first.text)}"
    if operands:
        yield from _other_forms(name, operands[0])


def _other_forms(function: str, operand: Piece) -> Options:
    """What a function of a table is mistaken for."""
    if function == "reshape":
        yield 1.2, f"{operand.held}.T"
    if function == "max" and "numpy" in operand.words.libraries:
        yield 1.0, f"{operand.words.libraries['numpy']}.maximum(0, {operand.text})"
    if function in ("max", "amax"):
        rows = operand.words.row_numbers
        yield from at_cost(1.5, *(f"{operand.held}[{rows(labels)}, {labels}]" for labels in operand.words.labels))


def other_values(piece: Piece) -> Options:
    node = piece.node
    words = piece.words
    if isinstance(node, ast.Attribute | ast.Subscript):
        owner = piece.at(node.value)
        if owner.value is not None:  # Never `np.r_`, which is endless.
            yield 0.5 if getattr(node, "attr", None) in DETACHERS else 1.2, owner.text
        if isinstance(node, ast.Attribute):
            yield from at_cost(1.5, *(f"{owner.text}.{other}" for other in confused_with(node.attr)))
            yield from at_cost(1.3, *words.attributes) if owner.text == "self" and piece.value is None else ()
            yield from at_cost(1.0, f"len({owner.text})") if node.attr == "size" else ()
    if isinstance(node, ast.List | ast.Tuple) and 0 < len(node.elts) < 4:
        entries = [piece.at(each).text for each in node.elts]
        yield from at_cost(
            1.0, *(f"[{', '.join([*entries, other])}]" for entry in entries for other in mirrored(entry))
        )
    if isinstance(node, ast.List) or "parameters" in piece.text[-14:]:
        yield from _other_parameters(piece)
    if not is_variable(node):
        yield from at_cost(1.5, *mirrored(piece.text))
    else:
        yield from at_cost(1.0, *(text for text in mirrored(piece.text) if text in words.variables))
    if (piece.value is not None or isinstance(node, ast.Name)) and piece.text not in words.libraries.values():
        yield from _other_variables(piece)


def _other_parameters(piece: Piece) -> Options:
    """For a PyTorch optimiser or penalty."""
    known = list(piece.words.known)
    models = dict.fromkeys(text.partition(".")[0] for text in piece.words.weights if "." in text)
    yield from at_cost(1.5, *(f"{model}.parameters()" for model in models), f"[{known[0]}]", f"[{', '.join(known)}]")


def _other_variables(piece: Piece) -> Options:
    words = piece.words
    shape = getattr(piece.value, "shape", None)
    is_simple = is_variable(piece.node) or isinstance(piece.node, ast.Subscript)
    for text, value in words.variables.items():
        is_alike = shape is None or value is None or value.shape == shape or piece.is_only_measured
        cost = 1.3 if is_alike else 2.5
        yield cost + (not is_simple) + 0.7 * (value is None) - 0.8 * words.is_unused(text), text
    for text, value in words.terms.items():
        if shape and value.shape == shape and text not in words.variables:
            yield 3.0, text


def exchanges(piece: Piece) -> Options:
    """Two variables that stand in each other's place."""
    names = [each for each in piece.inside(ast.Name) if each.value is not None and each.value.ndim]
    for first, second in combinations(names, 2):
        if first.text != second.text:
            yield 1.0, _exchanged(piece, first.node, second.node)
