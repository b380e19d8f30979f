"""Small edits of one expression or statement, each with a cost: the lower, the more often it is the mistake.

They are made on the text, so that the rest of the line stays as it was written. Brackets that may be needed are
`OPEN` and `CLOSE` until an edit is shown.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np

from convexclf.analysis.verify.code.mending.vocabulary import Vocabulary, is_variable
from convexclf.rows import Array
from convexclf.running.source import Site

OPEN = "\x02"
CLOSE = "\x03"
Options = Iterator[tuple[float, str]]

OPERATORS = {
    ast.Add: "+ - *",
    ast.Sub: "- + *",
    ast.Mult: "* / @ + ** -",
    ast.Div: "/ * -",
    ast.FloorDiv: "// /",
    ast.Pow: "** *",
    ast.MatMult: "@ *",
    ast.BitXor: "^ **",
    ast.Mod: "% //",
    ast.BitAnd: "& |",
    ast.BitOr: "| &",
    ast.Lt: "< > >= <= ==",
    ast.LtE: "<= >= > <",
    ast.Gt: "> < <= >= ==",
    ast.GtE: ">= <= < >",
    ast.Eq: "== != < > <=",
    ast.NotEq: "!= == < >",
}
"""Each as it is written, and then what it is mistaken for."""
MIXED_UP = (
    "sum mean",
    "max min",
    "max sum",
    "argmax argmin",
    "maximum minimum",
    "exp log",
    "log log2 log10 log1p",
    "zeros ones",
    "zeros_like ones_like",
    "zeros empty",
    "zeros_like empty_like",
    "abs sign square sqrt",
    "add subtract",
    "dot multiply outer",
    "any all",
    "sigmoid tanh relu",
    "softmax log_softmax",
    "sigmoid softmax",
    "CrossEntropyLoss NLLLoss MultiMarginLoss",
    "cross_entropy nll_loss multi_margin_loss",
    "BCEWithLogitsLoss BCELoss MSELoss SoftMarginLoss",
    "binary_cross_entropy_with_logits binary_cross_entropy mse_loss",
    "Sigmoid Tanh ReLU Identity",
    "LogSoftmax Softmax Identity",
    "Adam AdamW",
    "weight bias",
    "float long",
    "clamp_min clamp_max",
    "randrange randint",
    "step zero_grad",
)
W_TO_B = {"w": "b", "W": "b", "weights": "bias", "weight": "bias", "coef": "intercept"}
REDUCTIONS = ("sum", "mean", "max", "min", "argmax", "amax", "logsumexp", "softmax", "log_softmax")
PARTS = ("1:", ":-1", ":, 1:", ":, :-1")  # Of weights that hold b.


def confused_with(word: str | None) -> list[str]:
    return [other for group in MIXED_UP if word in group.split() for other in group.split() if other != word]


def mirrored(text: str) -> list[str]:
    """The same for b as for w, or the reverse."""
    texts = []
    for names in (W_TO_B, {"b": "w", "bias": "weight"}, {"b": "W", "bias": "weights"}):
        pattern = rf"(?<![A-Za-z0-9])([dgvms]?)({'|'.join(names)})(?![A-Za-z0-9])"
        texts.append(re.sub(pattern, lambda match, names=names: match[1] + names[match[2]], text))  # type: ignore[misc]
    return [each for each in dict.fromkeys(texts) if each != text]


def held(text: str) -> str:
    """Fit to stand inside another expression."""
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else f"{OPEN}{text}{CLOSE}"


class Editor:
    def __init__(self, part: Site, vocabulary: Vocabulary) -> None:
        """`part` is a simple statement, or an expression that stands alone, such as the test of an `if`."""
        self.part = part
        self.words = vocabulary
        self.sites = part.source.sites

    def options(self) -> Options:
        """Other texts for the whole part."""
        nodes = [node for node in ast.walk(self.part.node) if isinstance(node, ast.expr | ast.keyword)]
        for node in nodes:
            for cost, text in self._for(node):
                yield cost, self.spliced({node: text})
        for first, second in combinations(nodes, 2):  # A mistake is often made on both sides of an assignment.
            if (
                isinstance(first, ast.Subscript)
                and isinstance(second, ast.Subscript)
                and self._are_twins(first, second)
            ):
                yield 1.0, self.spliced({each: self.text(each.value) for each in (first, second)})
                for cost, text in self._for(first.slice):
                    yield cost, self.spliced({first.slice: text, second.slice: text})

    def _are_twins(self, first: ast.Subscript, second: ast.Subscript) -> bool:
        return self.text(first.slice) == self.text(second.slice) and second not in ast.walk(first)

    def text(self, node: ast.AST) -> str:
        return self.sites[node].text

    def spliced(self, texts: dict[ast.AST, str], within: ast.AST | None = None) -> str:
        source = self.part.source
        start, end = source.span(within or self.part.node)
        pieces = []
        for (left, right), text in sorted((source.span(node), text) for node, text in texts.items()):
            pieces += [source.text[start:left], text]
            start = right
        return "".join([*pieces, source.text[start:end]])

    def value(self, node: ast.AST) -> Array | None:
        return self.words.inspection.values.get(self.sites[node])

    def parent(self, node: ast.AST) -> ast.AST:
        parent = self.sites[node].parent
        assert parent is not None
        return parent.node

    def _is_handed_on(self, node: ast.AST) -> bool:
        """What a variable or an argument lacks was more likely lost where it is set, or in the callee."""
        calls = [each.node for each in self.sites[node].ancestors() if isinstance(each.node, ast.Call)]
        return self.text(node) in self.words.set_here or any(
            self.text(each.func) in self.words.functions for each in calls
        )

    def _is_measured(self, node: ast.AST) -> bool:
        """Whether only its length or its shape is used."""
        parent = self.parent(node)
        return getattr(parent, "attr", None) == "shape" or getattr(getattr(parent, "func", None), "id", None) == "len"

    def _for(self, node: ast.AST) -> Options:
        if isinstance(node, ast.keyword):
            yield from ((1.0, f"{name}={self.text(node.value)}") for name in confused_with(node.arg))
        elif isinstance(node, ast.Slice):
            yield from self._slices(node)
        elif isinstance(node, ast.Constant):
            yield from self.constants(node)
        elif getattr(self.parent(node), "func", None) is node:
            yield from self._callees(node)
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            options = [*self._operations(node), *self._calls(node), *self._others(node)]
            options += [(cost + 0.5 * self._is_handed_on(node), text) for cost, text in self._extended(node)]
            yield from ((cost, held(text)) for cost, text in options)
        elif is_variable(node):
            yield from ((1.5 - self.words.is_unused(self.text(node)), text) for text in self.words.variables)
        elif isinstance(node, ast.Subscript):
            yield 2.0, self.text(node.value)

    def constants(self, node: ast.Constant) -> Options:
        value = node.value
        if isinstance(value, bool):
            yield 1.0, str(not value)
        elif isinstance(value, str):
            yield from (
                (0.5, self.text(node).replace(value, other)) for other in confused_with(value) if other != "max"
            )
        elif isinstance(value, int | float):
            usual = dict.fromkeys(type(value)(each) for each in (1, 0, -1, 2, value + 1, value - 1))
            operator = getattr(self.parent(node), "op", None)
            if isinstance(self.parent(node), ast.BinOp):  # Dropping the operation says that better.
                usual.pop(0 if isinstance(operator, ast.Add | ast.Sub) else 1, None)
            yield from ((1.0, held(repr(each)) if each < 0 else repr(each)) for each in usual if each != value)
            scaled = [0.5, 0.9, 1e-8, *(value * factor for factor in (2, 0.5, 10, 0.1, *self.words.factors))]
            yield from ((2.0, f"{each:.12g}") for each in scaled if each != value)
            # A factor of 2, or of the number of rows, was more likely lost in a formula.
            counts = [2, *self.words.scalars.values()]
            odd = [each for each in self.words.factors if not np.isclose(max(each, 1 / each), counts, rtol=1e-3).any()]
            yield from ((0.3 + 1.7 * (value in (0, 1, 2)), f"{value * each:.5g}") for each in odd)
            yield from ((2.5 - self.words.is_unused(text), text) for text in self.words.scalars)

    def _slices(self, node: ast.Slice) -> Options:
        yield from ((1.5, text) for text in ("1:", ":-1", ":", "0", "-1"))
        yield from ((2.0 - self.words.is_unused(text), text) for text in self._indices)
        for site in self.words.inspection.values:
            if (
                isinstance(site.node, ast.Subscript)
                and isinstance(site.node.slice, ast.Slice)
                and site.scope is self.words.scope
            ):
                yield 1.0, site.source.sites[site.node.slice].text

    @cached_property
    def _indices(self) -> list[str]:
        whole = {text: value for text, value in self.words.terms.items() if value.ndim <= 1 and not (value % 1).any()}
        indices = [text for text, value in whole.items() if text in self.words.variables or "arange" in text]
        return [text for text in indices if whole[text].min() >= 0] + sorted(self.words.unused)

    def _callees(self, node: ast.AST) -> Options:
        start, _, name = self.text(node).rpartition(".")
        yield from ((1.0, f"{start}.{other}".lstrip(".")) for other in confused_with(name))
        if self.text(node) in self.words.functions:
            yield from ((2.0, other) for other in self.words.functions)

    def _operations(self, node: ast.AST) -> Options:
        if isinstance(node, ast.UnaryOp):
            yield 0.5, self.text(node.operand)
        if isinstance(node, ast.IfExp):
            yield 1.5, self.spliced({node.body: self.text(node.orelse), node.orelse: self.text(node.body)}, node)
        if isinstance(node, ast.BoolOp):
            yield from ((1.5, self.text(each)) for each in node.values)
            yield (
                1.5,
                (" or " if isinstance(node.op, ast.And) else " and ").join(
                    held(self.text(each)) for each in node.values
                ),
            )
        operator: Any
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            left = node.left
            operator = node.ops[0]
            right = node.comparators[0]
        elif isinstance(node, ast.BinOp):
            left = node.left
            operator = node.op
            right = node.right
        else:
            return
        sign, *others = OPERATORS.get(type(operator), "?").split()
        first = held(self.text(left))
        second = held(self.text(right))
        yield from (
            (0.5 if not rank else 1.5 + rank / 4, f"{first} {other} {second}") for rank, other in enumerate(others)
        )
        if isinstance(node, ast.BinOp) and others:
            yield from ((1.2, first), (1.0, second) if isinstance(left, ast.Constant) else (1.2, second))
            yield from [(0.7, f"{second} {sign} {first}")] * (sign in "- / @")
            yield from self._regrouped(left, sign, right)

    def _regrouped(self, left: ast.expr, sign: str, right: ast.expr) -> Options:
        """With its brackets elsewhere."""
        if isinstance(left, ast.BinOp) and (inner := OPERATORS.get(type(left.op))):
            a, b, c = (held(self.text(each)) for each in (left.left, left.right, right))
            yield 1.5, f"{a} {inner.split()[0]} {held(f'{b} {sign} {c}')}"
            yield 2.0, f"{held(f'{a} {sign} {c}')} {inner.split()[0]} {b}"
        if sign in "*/":  # The factor belongs to one term of a sum, and not to all.
            sums = [each for each in ast.walk(left) if isinstance(getattr(each, "op", None), ast.Add | ast.Sub)]
            for term in (
                term for each in sums[:1] for term in ast.iter_child_nodes(each) if isinstance(term, ast.expr)
            ):
                yield 1.3, self.spliced({term: f"{held(self.text(term))} {sign} {held(self.text(right))}"}, left)
        if isinstance(right, ast.BinOp) and (inner := OPERATORS.get(type(right.op))):
            a, b, c = (held(self.text(each)) for each in (left, right.left, right.right))
            yield 1.5, f"{held(f'{a} {sign} {b}')} {inner.split()[0]} {c}"

    def _calls(self, node: ast.AST) -> Options:
        if not isinstance(node, ast.Call):
            return
        callee = self.text(node.func)
        name = callee.rpartition(".")[2]
        arguments = [self.text(each) for each in (*node.args, *node.keywords)]

        def call(*given: str) -> str:
            return f"{callee}({', '.join(given)})"

        yield from (
            (1.2, self.text(each)) for each in node.args[:2] if not isinstance(each, ast.Constant | ast.Starred)
        )
        if isinstance(node.func, ast.Attribute) and self.value(node.func.value) is not None:
            yield 1.2, self.text(node.func.value)
        for k in range(len(arguments)):
            yield 1.0 if k >= len(node.args) else 2.5, call(*arguments[:k], *arguments[k + 1 :])
        for first, second in combinations(node.args[:4], 2):
            yield 1.2, self.spliced({first: self.text(second), second: self.text(first)}, node)
        if name in REDUCTIONS:
            axis = "dim" if "torch" in self.words.libraries else "axis"
            yield from ((1.0, call(*arguments, f"{axis}={k}")) for k in (0, 1))
            yield from ((1.2, call(*arguments, f"{axis}={k}", "keepdims=True")) for k in (1, 0))
            yield 1.2, call(*arguments, "keepdims=True")
        if "optim" in callee or name in ("SGD", "Adam", "RMSprop", "Adagrad"):
            yield from ((0.5, call(*arguments, f"weight_decay={whole}")) for whole, _ in self.words.coefficients)
        if name.lower().endswith(("loss", "entropy", "logits")):
            yield 1.5, call(*arguments, 'reduction="sum"')

    def _others(self, node: ast.AST) -> Options:
        """Another value in its place."""
        if isinstance(node, ast.Attribute):
            yield from [(1.2, self.text(node.value))] * (self.value(node.value) is not None)
            yield from ((1.5, f"{self.text(node.value)}.{other}") for other in confused_with(node.attr))
        if isinstance(node, ast.Subscript) and self.value(node.value) is not None:  # Never `np.r_`, which is endless.
            yield 1.2, self.text(node.value)
        if isinstance(node, ast.List | ast.Tuple) and 0 < len(node.elts) < 4:
            entries = [self.text(each) for each in node.elts]
            yield from ((1.0, f"[{', '.join([*entries, other])}]") for entry in entries for other in mirrored(entry))
        if isinstance(node, ast.List) or "parameters" in self.text(node)[-14:]:
            models = dict.fromkeys(text.partition(".")[0] for text in self.words.weights if "." in text)
            yield from ((1.5, f"{model}.parameters()") for model in models)
            yield from ((1.5, f"[{', '.join(each)}]") for each in ([*self.words.known][:1], [*self.words.known]))
        yield from ((1.5, text) for text in mirrored(self.text(node)) if not is_variable(node))
        shape = getattr(self.value(node), "shape", None)
        if (shape is None and not isinstance(node, ast.Name)) or self.text(node) in self.words.libraries.values():
            return
        is_simple = is_variable(node) or isinstance(node, ast.Subscript)
        for text, value in self.words.variables.items():
            is_alike = shape is None or value is None or value.shape == shape or self._is_measured(node)
            cost = (1.3 if is_alike else 2.5) + (not is_simple) + (value is None) * 0.7
            yield cost - 0.8 * self.words.is_unused(text), text
        for text, value in self.words.terms.items():
            if value.shape == shape and text not in self.words.variables and shape:
                yield 3.0, text

    def _extended(self, node: ast.AST) -> Options:
        """With a factor, a term or a call that was lost."""
        if (value := self.value(node)) is None:
            if isinstance(node, ast.Attribute) and isinstance(self.parent(node), ast.Expr):
                yield 0.0, f"{self.text(node)}()"
            return
        text = self.text(node)
        if isinstance(node, ast.Compare):
            yield 2.0, f"not {held(text)}"
            return
        parent = self.parent(node)
        if self._is_measured(node):
            return
        is_index = isinstance(parent, ast.Subscript | ast.Slice) and getattr(parent, "value", None) is not node
        if is_index or (isinstance(parent, ast.Call) and "range" in self.text(parent.func)):
            yield from ((1.7, f"{held(text)} {sign} 1") for sign in "+-")
            return
        is_factor = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mult | ast.Div | ast.MatMult)
        if not is_factor and not isinstance(parent, ast.Attribute):
            is_product = isinstance(getattr(node, "op", None), ast.Mult | ast.Div | ast.MatMult)
            yield from self._factors(text if is_product else held(text), value)
        yield from ((cost + is_factor, new) for cost, new in self._terms(held(text), value))
        yield from self._wrapped(text, value)

    def _factors(self, text: str, value: Array) -> Options:
        yield from ((1.0, f"-{text}"), (1.3, f"2 * {text}"), (1.3, f"0.5 * {text}"))
        for name, number in self.words.scalars.items():
            is_count = number > 1 and not number % 1
            yield 2.2 - 0.9 * is_count - self.words.is_unused(name), f"{text} / {name}"
            yield 2.2 - self.words.is_unused(name), f"{name} * {text}"
        for name, other in self.words.terms.items():
            if (
                set(np.unique(other.flat[:1000])) <= {-1, 0, 1}
                and other.size in (1, value.size, *value.shape[:1])
                and name not in self.words.scalars
            ):
                yield 1.8, f"{held(name)} * {text}"
        yield from ((2.8, f"{factor:.12g} * {text}") for factor in self.words.factors)

    def _terms(self, text: str, value: Array) -> Options:
        yield from ((1.8, f"{text} + 1"), (2.2, f"{text} - 1"), (2.0, f"1 - {text}"), (2.2, f"1 + {text}"))
        if not (value % 1).any():
            yield from ((1.0, f"2 * {text} - 1"), (2.0, f"({text} + 1) / 2"))
        for name, other in self.words.variables.items():
            if other is None or np.size(other) in (1, value.size, *value.shape[-1:]):
                cost = 3.2 - (name in self.words.weights) * 1.4 - self.words.is_unused(name) * 1.5
                yield from ((cost, f"{text} + {name}"), (cost + 0.2, f"{text} - {name}"))
        for cost, term in self.penalty_terms(value):
            yield from ((cost, f"{text} + {term}"), (cost + 0.3, f"{text} - {term}"))
        if text in self.words.weights:
            for rate, (whole, _) in product(self.words.rates, self.words.coefficients):
                yield 2.0, f"(1 - {rate} * {whole}) * {text}"

    def penalty_terms(self, value: Array) -> Options:
        """The penalty's gradient, for a value of the weights' size, and the penalty itself for a single number."""
        library = self.words.libraries.get("torch") or self.words.libraries.get("numpy", "np")
        for rank, (whole, half) in enumerate(self.words.coefficients):
            cost = 1.3 + 0.1 * rank + 0.6 * whole[0].isdigit() * (" " not in whole)
            for weights in self.words.weights:
                if self.words.terms[weights].size == value.size:
                    yield cost, f"{whole} * {f'{library}.sign({weights})' if self.words.is_l1 else weights}"
                elif value.size == 1 and "torch" in self.words.libraries:
                    yield (
                        cost,
                        f"{whole} * {weights}.abs().sum()" if self.words.is_l1 else f"{half} * ({weights} ** 2).sum()",
                    )
            for name in self.words.variables if value.size == 1 else ():
                if self.words.is_unused(name):
                    yield from ((cost, f"{each} * {name}") for each in (whole, half))

    def _wrapped(self, text: str, value: Array) -> Options:
        inner = held(text)
        yield from ((1.8 - self.words.is_unused(name), f"{name}({text})") for name in self.words.functions)
        yield 1.4, f"{inner} ** 2"
        for module, name in self.words.libraries.items():
            forms = {
                "numpy": ["{0}.maximum(0, {1})", "{0}.zeros_like({1})", "1 / (1 + {0}.exp(-{2}))", "{0}.sign({1})"],
                "torch": ["{0}.clamp({1}, min=0)", "{0}.sigmoid({1})", "{0}.log_softmax({1}, dim=1)", "{0}.sign({1})"],
                "math": ["max(0, {1})", "1 / (1 + {0}.exp(-{2}))"],
            }[module] + ["{0}.sqrt({1})", "{0}.exp({1})", "{0}.log({1})", "abs({1})"]
            yield from ((2.3 + rank / 10, form.format(name, text, inner)) for rank, form in enumerate(forms))
        if not value.ndim:
            return
        flat = [".T", ".squeeze(1)", ".squeeze()"] if value.ndim > 1 else [".reshape(-1, 1)"]
        yield from ((2.0, inner + suffix) for suffix in (*flat, ".copy()", ".sum()", ".mean()"))
        yield from ((2.3, f"{inner}[{part}]") for part in PARTS[: 2 * value.ndim] if text in self.words.weights)
        yield from (
            (2.2 - (self.words.is_unused(index) or f"[{index}]" in self.part.text), f"{inner}[{index}]")
            for index in self._indices
            if text in self.words.variables
        )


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
