"""Rules of the source that import-linter cannot hold."""

import ast
import subprocess
import sys
from pathlib import Path

import convexclf
from convexclf.problems.losses import LIKELIHOODS, SVM_LOSSES
from convexclf.problems.penalties import INTERCEPTS, PENALTIES

PACKAGE = Path(convexclf.__file__).parent
NAMES = {*SVM_LOSSES, *LIKELIHOODS, *PENALTIES, *INTERCEPTS}


def nodes(*folders):
    for path in (path for folder in folders for path in (PACKAGE / folder).rglob("*.py")):
        yield from (
            (f"{path.name}:{node.lineno}", node)
            for node in ast.walk(ast.parse(path.read_bytes()))
            if hasattr(node, "lineno")
        )


def test_no_method_asks_a_problem_for_a_name():
    def asks(node):
        parts = list(ast.walk(node))
        reads_a_field = any(getattr(part, "attr", None) in ("loss", "penalty", "intercept") for part in parts)
        return reads_a_field and any(isinstance(part, ast.Constant) and part.value in NAMES for part in parts)

    folders = ("certify", "formulations", "solvers", "descent", "analysis", "report")
    assert not [place for place, node in nodes(*folders) if isinstance(node, ast.Compare) and asks(node)]


def test_only_a_swap_assigns_two_things_at_once():
    def is_packed(node):
        sides = (node.targets[0], node.value)
        if not all(isinstance(side, ast.Tuple) for side in sides):
            return False
        left, right = ({ast.unparse(part).removeprefix("-") for part in side.elts} for side in sides)
        return left != right

    assert not [place for place, node in nodes(".") if isinstance(node, ast.Assign) and is_packed(node)]


def test_the_commands_flags_need_no_numpy():
    code = "import sys, convexclf.cli.arguments as flags; flags.parser(); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
