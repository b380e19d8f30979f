"""Edits that give an expression a factor, a term or a call that was lost."""

from __future__ import annotations

import ast
import re
from itertools import product

import numpy as np

from convexclf.analysis.verify.code.mending.edits.text import Options, Piece, at_cost, held
from convexclf.analysis.verify.code.mending.edits.vocabulary import Vocabulary
from convexclf.analysis.verify.code.watching.names import LIKE_LABELS
from convexclf.rows import Array

PARTS = ("1:", ":-1", ":, 1:", ":, :-1")  # Of weights that hold b.
PRODUCTS = (ast.Mult, ast.Div, ast.MatMult)
FUNCTIONS = {
    "numpy": ["{0}.maximum(0, {1})", "{0}.zeros_like({1})", "1 / (1 + {0}.exp(-{2}))", "{0}.sign({1})"],
    "torch": ["{0}.clamp({1}, min=0)", "{0}.sigmoid({1})", "{0}.log_softmax({1}, dim=1)", "{0}.sign({1})"],
    "math": ["max(0, {1})", "1 / (1 + {0}.exp(-{2}))"],
}
"""By library. The blanks are for its name, the argument, and the argument in brackets."""
OF_EVERY_LIBRARY = ["{0}.sqrt({1})", "{0}.exp({1})", "{0}.log({1})", "abs({1})"]


def additions(piece: Piece) -> Options:
    extra = 0.5 if _is_handed_on(piece) else 0.0
    return ((cost + extra, text) for cost, text in _additions(piece))


def _is_handed_on(piece: Piece) -> bool:
    """What a variable or an argument lacks was more likely lost where it is set, or in the callee."""
    callees = [piece.at(each.node.func).text for each in piece.site.ancestors() if isinstance(each.node, ast.Call)]
    is_open = piece.text in piece.words.set_here and not piece.words.inspection.promises.get(
        (piece.site.scope, piece.text)
    )
    return is_open or any(callee in piece.words.functions for callee in callees)


def _additions(piece: Piece) -> Options:
    parent = piece.parent
    if (value := piece.value) is None:
        if isinstance(piece.node, ast.Attribute) and isinstance(parent, ast.Expr):
            yield 0.0, f"{piece.text}()"
    elif isinstance(piece.node, ast.Compare):
        yield 2.0, f"not {piece.held}"
    elif _is_an_index(piece):
        yield from at_cost(1.7, f"{piece.held} + 1", f"{piece.held} - 1")
    elif not piece.is_only_measured:
        is_factor = isinstance(parent, ast.BinOp) and isinstance(parent.op, PRODUCTS)
        if not is_factor and not isinstance(parent, ast.Attribute):
            yield from _factors(piece, value)
        yield from ((cost + is_factor, text) for cost, text in _terms(piece, value))
        yield from _functions(piece, value)
        yield from _reshaped(piece, value) if value.ndim else ()


def _is_an_index(piece: Piece) -> bool:
    parent = piece.parent
    if isinstance(parent, ast.Call):
        return "range" in piece.at(parent.func).text
    return isinstance(parent, ast.Subscript | ast.Slice) and getattr(parent, "value", None) is not piece.node


def _factors(piece: Piece, value: Array) -> Options:
    words = piece.words
    text = piece.text if isinstance(getattr(piece.node, "op", None), PRODUCTS) else piece.held
    yield 1.0, f"-{text}"
    yield from at_cost(1.3, f"2 * {text}", f"0.5 * {text}")
    for name, number in words.scalars.items():
        is_count = number > 1 and not number % 1
        if LIKE_LABELS.match(name) and number in (-1, 0, 1):
            yield 1.3, f"{name} * {text}"
        cost = 2.2 - words.is_unused(name) + 2 * (name in piece.text.split())  # It would cancel or be squared.
        yield cost - 0.9 * is_count, f"{text} / {name}"
        yield cost - 0.6 * (name in words.rates), f"{name} * {text}"
    for name, other in words.terms.items():
        is_signs = name not in words.scalars and np.isin(other.flat[:1000], (-1, 0, 1)).all()
        if is_signs and other.size in (1, value.size, *value.shape[:1]):
            yield 1.8, f"{held(name)} * {text}"
    yield from at_cost(2.8, *(f"{factor:.12g} * {text}" for factor in words.factors))


def _terms(piece: Piece, value: Array) -> Options:
    words = piece.words
    text = piece.held
    yield from ((1.8, f"{text} + 1"), (2.0, f"1 - {text}"), (2.2, f"{text} - 1"), (2.2, f"1 + {text}"))
    if not (value % 1).any():
        yield from ((1.0, f"2 * {text} - 1"), (2.0, f"({text} + 1) / 2"))
    if np.isin(value.flat[:1000], (0, 1)).all() and value.ndim:
        yield 0.8, f"1 - {text}"
    for name, other in words.variables.items():
        if other is None or np.size(other) in (1, value.size, *value.shape[-1:]):
            cost = 3.2 - 1.4 * (name in words.weights) - 1.5 * words.is_unused(name)
            yield from ((cost, f"{text} + {name}"), (cost + 0.2, f"{text} - {name}"))
    for cost, term in penalty_terms(words, value):
        yield from ((cost, f"{text} + {term}"), (cost + 0.3, f"{text} - {term}"))
    if text in words.weights:
        for rate, (whole, _) in product(words.rates, words.coefficients):
            yield 2.0, f"(1 - {rate} * {whole}) * {text}"


def penalty_terms(words: Vocabulary, value: Array) -> Options:
    """The penalty's gradient, for a value of the weights' size, and the penalty itself for a single number."""
    library = words.libraries.get("torch") or words.libraries.get("numpy", "np")
    unused = [name for name in words.variables if words.is_unused(name)]
    for rank, (whole, half) in enumerate(words.coefficients):
        is_spelt_out = whole[0].isdigit() and " " not in whole
        cost = 1.3 + 0.1 * rank + 0.6 * is_spelt_out
        for w in words.weights:
            if words.terms[w].size == value.size:
                yield cost, f"{whole} * {library}.sign({w})" if words.is_l1 else f"{whole} * {w}"
            elif value.size == 1 and "torch" in words.libraries:
                yield cost, f"{whole} * {w}.abs().sum()" if words.is_l1 else f"{half} * ({w} ** 2).sum()"
        if value.size == 1:
            yield from at_cost(cost, *(f"{factor} * {name}" for name, factor in product(unused, (whole, half))))


def _functions(piece: Piece, value: Array) -> Options:
    words = piece.words
    yield from ((1.8 - words.is_unused(name), f"{name}({piece.text})") for name in words.functions)
    yield 1.4, f"{piece.held} ** 2"
    if re.match(r"(self\.)?log_?p", piece.text, re.IGNORECASE):
        yield from at_cost(0.5, *(f"{name}.exp({piece.text})" for name in words.libraries.values()))
    if not value.ndim:
        yield 1.6, f"1 / {piece.held}"
    elif piece.text in words.weights and isinstance(piece.parent, ast.Assign):  # It is the weights under a second name.
        zeros = [f"{name}.zeros_like({piece.text})" for name in words.libraries.values()]
        yield from at_cost(0.5, f"{piece.text}.copy()", *zeros, f"[0.0] * len({piece.text})")
    for library, name in words.libraries.items():
        for rank, form in enumerate(FUNCTIONS[library] + OF_EVERY_LIBRARY):
            yield 2.3 + rank / 10, form.format(name, piece.text, piece.held)


def _reshaped(piece: Piece, value: Array) -> Options:
    words = piece.words
    by_shape = [".T", ".squeeze(1)", ".squeeze()"] if value.ndim > 1 else [".reshape(-1, 1)"]
    yield from at_cost(2.0, *(piece.held + suffix for suffix in (*by_shape, ".copy()", ".sum()", ".mean()")))
    if value.ndim > 1:
        is_averaged = getattr(piece.parent, "attr", None) == "mean"
        yield 1.0 if is_averaged else 2.3, f"{piece.held}.sum({words.axis}=1)"
    if piece.text in words.weights:
        yield from at_cost(2.3, *(f"{piece.held}[{part}]" for part in PARTS[: 2 * value.ndim]))
    for index in words.indices if piece.text in words.variables else ():
        is_likely = words.is_unused(index) or f"[{index}]" in piece.site.statement.text
        yield 2.2 - is_likely, f"{piece.held}[{index}]"
