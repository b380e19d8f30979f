"""What an edit to a statement can be made of: the values in its scope, with their shapes."""

from __future__ import annotations

import ast
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.rows import Array
from convexclf.running.hooks import changed_name
from convexclf.running.source import FUNCTIONS, Site

LONGEST_TERM = 45  # Characters.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    scope: Site
    inspection: Inspection
    strengths: list[float]
    """What the code may multiply a weight by, to give the penalty's gradient."""
    known: dict[str, Array]
    """w and b, which the code may never read by these names."""
    factors: list[float]
    """By which a constant would mend the penalty's strength, if that is all that is wrong."""
    is_l1: bool

    @cached_property
    def terms(self) -> dict[str, Array]:
        """Every short expression of the scope that has a value, and every variable, by its text."""
        terms: dict[str, Array] = {}
        values = self.inspection.values
        for site, value in values.items():
            is_shared = site.text.startswith("self.") or (
                site.text in self._globals and site.text not in self._assigned
            )
            if (
                isinstance(site.node, ast.expr)
                and len(site.text) <= LONGEST_TERM
                and (site.scope is self.scope or is_shared)
            ):
                terms.setdefault(site.text, value)
            is_assigned = isinstance(site.statement.node, ast.Assign) and site.statement.node.value is site.node
            if is_assigned and site.scope is self.scope and (name := changed_name(site.statement.node)):
                terms.setdefault(name, value)
        for node in (*ast.walk(self.scope.node), *self.scope.source.tree.body):
            if isinstance(node, ast.Assign) and type(getattr(node.value, "value", None)) in (int, float):
                terms.setdefault(changed_name(node) or "0", np.array(node.value.value))  # type: ignore[attr-defined]
        spoken = self._assigned | self._globals
        return {
            name: value for name, value in self.known.items() if name.partition(".")[0].partition("[")[0] in spoken
        } | terms

    @cached_property
    def variables(self) -> dict[str, Array | None]:
        """Names, attributes and entries under a text key. The value is None if the code never reads it as a number."""
        plain = {text: value for text, value in self.terms.items() if self._is_own_variable(text)}
        return dict.fromkeys(sorted(self._assigned - {"self", "_"})) | plain

    def _is_own_variable(self, text: str) -> bool:
        """An edit may assign to it, so it must never be a library's, such as ``np.inf``."""
        root = re.split(r"\W", text)[0]
        return root in self._assigned | self._globals and is_variable(ast.parse(f"({text})", mode="eval").body)

    @cached_property
    def set_here(self) -> set[str]:
        return {name for node in ast.walk(self.scope.node) if (name := changed_name(node))}

    @cached_property
    def unused(self) -> set[str]:
        return unused_names(self.scope.source.tree) & {name.rpartition(".")[2] for name in self.variables}

    def is_unused(self, text: str) -> bool:
        return any(word in self.unused for word in re.findall(r"\w+", text))

    @cached_property
    def scalars(self) -> dict[str, float]:
        """With the number of rows of each table, and NaN for a parameter that is never read."""
        scalars = {text: float(value) for text, value in self.variables.items() if value is not None and not value.ndim}
        scalars |= {text: np.nan for text, value in self.variables.items() if value is None and self.is_unused(text)}
        lengths = {
            f"len({text})": float(len(value))
            for text, value in self.variables.items()
            if value is not None and value.ndim
        }
        for text, length in lengths.items():
            if length not in scalars.values() and length > 1:
                scalars[text] = length
        return scalars

    @cached_property
    def rates(self) -> list[str]:
        """The numbers that could be the step."""
        return [
            text for text, value in self.scalars.items() if 0 < value < 1 or re.search("lr|eta|step|rate|alpha", text)
        ]

    @cached_property
    def weights(self) -> list[str]:
        """The expressions that are the weights, or a part of them."""
        results = ((site, self.inspection.result(site)) for site in self.inspection.values if site.text in self.terms)
        named = [
            site.text
            for site, result in results
            if result and result.is_right and str(result.quantity).startswith("the weights")
        ]
        named += [name for name in self.known if name in self.terms]
        return [text for text in dict.fromkeys(named) if not any(sign in text for sign in ("*", "/", "(", "+", "-"))]

    @cached_property
    def coefficients(self) -> list[tuple[str, str]]:
        """Ways to write the penalty's strength λ, each with λ/2."""
        floats = {
            text: value
            for text, value in self.scalars.items()
            if not value >= 1 or value % 1 or len(text) > 1 or text.isupper()
        }
        counts = {text: value for text, value in self.scalars.items() if value > 1 and not value % 1}
        forms = [(text, f"0.5 * {text}", value) for text, value in floats.items()]
        forms += [(f"2 * {text}", text, 2 * value) for text, value in floats.items()]
        forms += [
            (f"{whole} / {n}", f"{half} / {n}", value / count)
            for (whole, half, value), (n, count) in product(forms, counts.items())
        ]
        forms += [(f"1 / {text}", f"0.5 / {text}", 1 / value) for text, value in floats.items() if value]
        fitting = [
            (whole, half)
            for whole, half, value in forms
            if np.isnan(value) or np.isclose(value, self.strengths, 1e-6, 0).any()
        ]
        return [*fitting[:6], *((f"{each:.12g}", f"{each / 2:.12g}") for each in self.strengths[:2])]

    @cached_property
    def functions(self) -> list[str]:
        """The file's own functions of one argument."""
        nodes = [node for node in self.scope.source.sites if isinstance(node, FUNCTIONS)]
        own = [
            node.name
            for node in nodes
            if len(node.args.args) - len(node.args.defaults) == 1 and node.args.args[0].arg != "self"
        ]
        return own + [
            f"self.{node.name}"
            for node in nodes
            if [arg.arg for arg in node.args.args][:1] == ["self"]
            and len(node.args.args) <= 2
            and "self" in self._assigned
            and not node.name.startswith("__")
        ]

    @cached_property
    def libraries(self) -> dict[str, str]:
        """The names under which the file imports them."""
        imports = [alias for node in self.scope.source.sites if isinstance(node, ast.Import) for alias in node.names]
        return {alias.name: alias.asname or alias.name for alias in imports if alias.name in ("numpy", "torch", "math")}

    @cached_property
    def _assigned(self) -> set[str]:
        nodes = list(ast.walk(self.scope.node))
        names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        return names | {node.arg for node in nodes if isinstance(node, ast.arg)}

    @cached_property
    def _globals(self) -> set[str]:
        return {name for node in self.scope.source.tree.body if (name := changed_name(node))}


def is_variable(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(getattr(node.slice, "value", None), str) and is_variable(node.value)
    if isinstance(node, ast.Attribute):
        return node.attr not in ("T", "shape", "size", "data") and is_variable(node.value)
    return isinstance(node, ast.Name)


def unused_names(tree: ast.AST) -> set[str]:
    """Variables, parameters, attributes and functions that are set and never read. A lost term leaves one behind."""
    unused = set()
    for scope in (tree, *(node for node in ast.walk(tree) if isinstance(node, FUNCTIONS))):
        uses: Counter[tuple[str, bool]] = Counter()
        for node in ast.walk(scope):
            if isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and scope is tree):
                uses[getattr(node, "id", None) or node.attr, isinstance(node.ctx, ast.Load)] += 1  # type: ignore[union-attr]
            elif isinstance(node, ast.arg) or (isinstance(node, FUNCTIONS) and node is not scope):
                uses[getattr(node, "arg", None) or node.name, False] += 1  # type: ignore[union-attr]
        unused |= {name for name, is_read in uses if not is_read and not uses[name, True]}
    return {name for name in unused if not name.startswith("_") and name != "self"}


def read_only_in(part: Site) -> set[str]:
    """The variables that nothing else reads, apart from what updates them."""
    sites = part.source.sites
    inside = set(ast.walk(part.node))
    assigned: set[str] = set()
    here: set[str] = set()
    elsewhere: set[str] = set()
    for node in sites:
        if isinstance(node, ast.Name | ast.Attribute) and (
            isinstance(node, ast.Attribute) or sites[node].scope is part.scope
        ):
            name = node.id if isinstance(node, ast.Name) else node.attr
            if isinstance(node.ctx, ast.Store):
                assigned.add(name)
            elif changed_name(sites[node].statement.node) != sites[node].text:
                (here if node in inside else elsewhere).add(name)
    return (here & assigned) - elsewhere
