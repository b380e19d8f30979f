"""What an edit to a statement can be made of: the values in its scope, with their shapes."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from convexclf.analysis.verify.code.mending.placement import Inspection
from convexclf.analysis.verify.code.mending.usage import unused_names
from convexclf.analysis.verify.code.watching.names import LIKE_A_STEP
from convexclf.rows import Array
from convexclf.running.hooks import changed_name
from convexclf.running.source import Site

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
    at_hand: dict[str, Array]
    """The numbers among the loop's variables, if this is its scope. The inspected passes may not have read them all."""

    @cached_property
    def terms(self) -> dict[str, Array]:
        """Every short expression of the scope that has a value, and every variable, by its text."""
        terms: dict[str, Array] = {}
        for site, value in self.inspection.values.items():
            if isinstance(site.node, ast.expr) and len(site.text) <= LONGEST_TERM and self._can_be_said_here(site):
                terms.setdefault(site.text, value)
            statement = site.statement.node
            is_assigned = isinstance(statement, ast.Assign) and statement.value is site.node
            if is_assigned and site.scope is self.scope and (name := changed_name(statement)):
                terms.setdefault(name, value)
        for node in (*ast.walk(self.scope.node), *self.scope.source.tree.body):
            number = getattr(node.value, "value", None) if isinstance(node, ast.Assign) else None
            if type(number) in (int, float) and (name := changed_name(node)):
                terms.setdefault(name, np.array(number))
        unread = self.at_hand | self.known
        return {name: value for name, value in unread.items() if self._has_its_root_here(name)} | terms

    def _can_be_said_here(self, site: Site) -> bool:
        is_global = site.text in self._globals and site.text not in self._assigned
        return site.scope is self.scope or site.text.startswith("self.") or is_global

    def _has_its_root_here(self, text: str) -> bool:
        """An edit may assign to a variable, so it must never be a library's, such as ``np.inf``."""
        return re.split(r"\W", text)[0] in self._assigned | self._globals

    @cached_property
    def variables(self) -> dict[str, Array | None]:
        """Names, attributes and entries under a text key. The value is None if the code never reads it as a number."""
        plain = {text: value for text, value in self.terms.items() if self._is_own_variable(text)}
        return dict.fromkeys(sorted(self._assigned - {"self", "_"})) | plain

    def _is_own_variable(self, text: str) -> bool:
        return self._has_its_root_here(text) and is_variable(ast.parse(f"({text})", mode="eval").body)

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
    def lengths(self) -> set[int]:
        """Of every axis of every value in the code."""
        return {length for value in self.inspection.values.values() for length in value.shape}

    @cached_property
    def rates(self) -> list[str]:
        """The numbers that could be the step."""
        return [text for text, value in self.scalars.items() if 0 < value < 1 or LIKE_A_STEP.search(text)]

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
        """The file's own functions and methods of one argument."""
        functions = []
        for node in self._definitions:
            parameters = [arg.arg for arg in node.args.args]
            if parameters[:1] != ["self"]:
                functions += [node.name] if len(parameters) - len(node.args.defaults) == 1 else []
            elif len(parameters) <= 2 and "self" in self._assigned and not node.name.startswith("__"):
                functions.append(f"self.{node.name}")
        return functions

    @cached_property
    def methods(self) -> list[str]:
        return [node.name for node in self._definitions if isinstance(self._parent_of(node), ast.ClassDef)]

    @cached_property
    def attributes(self) -> list[str]:
        """Those that the scope names. Some hold no single array, such as a list of each parameter's momentum."""
        return list(dict.fromkeys(re.findall(r"\bself\.\w+\b(?!\()", self.scope.text if self.scope.parent else "")))

    def _parent_of(self, node: ast.AST) -> ast.AST:
        return next(self.scope.source.sites[node].ancestors()).node

    @cached_property
    def _definitions(self) -> list[ast.FunctionDef]:
        return [node for node in self.scope.source.sites if isinstance(node, ast.FunctionDef)]

    @cached_property
    def indices(self) -> list[str]:
        """Whole numbers and vectors of them, and the variables that are never read."""
        whole = [text for text, value in self.terms.items() if value.ndim <= 1 and (value == abs(value.round())).all()]
        return [text for text in whole if text in self.variables or "arange" in text] + sorted(self.unused)

    @cached_property
    def labels(self) -> list[str]:
        return [text for text in self.indices if text in self.terms and self.terms[text].ndim and "arange" not in text]

    @cached_property
    def counters(self) -> list[str]:
        loops = [node for node in ast.walk(self.scope.node) if isinstance(node, ast.For | ast.comprehension)]
        return [name.id for loop in loops for name in ast.walk(loop.target) if isinstance(name, ast.Name)]

    @cached_property
    def slices(self) -> list[str]:
        sites = self.scope.source.sites
        subscripts = [node for node in ast.walk(self.scope.node) if isinstance(node, ast.Subscript)]
        return [sites[node.slice].text for node in subscripts if isinstance(node.slice, ast.Slice)]

    @cached_property
    def tables(self) -> list[str]:
        return [text for text, value in self.variables.items() if value is not None and value.ndim == 2]

    @property
    def axis(self) -> str:
        return "dim" if "torch" in self.libraries else "axis"

    def row_numbers(self, labels: str) -> str:
        return (
            f"{self.libraries['numpy']}.arange(len({labels}))" if "numpy" in self.libraries else f"range(len({labels}))"
        )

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
