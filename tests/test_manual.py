"""The manual's examples run, and it names everything that is public."""

import ast
import linecache
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import convexclf as cc
from convexclf.formulations import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]\d+)?")


def assert_reads_alike(printed, shown):
    """The same words and numbers, but for spacing and the last digits."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split(), printed
    numbers = (list(map(float, NUMBER.findall(text))) for text in (printed, shown))
    assert next(numbers) == pytest.approx(next(numbers), rel=1e-6, abs=1e-9), printed


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_give_their_output_and_links_resolve(page, cli, capsys, monkeypatch):
    monkeypatch.setattr(registry, "FORMULATIONS", dict(registry.FORMULATIONS))
    text, namespace = page.read_text(encoding="utf-8"), {}
    for language, code, shown in EXAMPLE.findall(text):
        if language == "python":
            name = f"<{page.name} {hash(code)}>"  # As in a notebook, where the source of a cell can be read.
            monkeypatch.setitem(linecache.cache, name, (len(code), None, code.splitlines(keepends=True), name))
            exec(compile(code, name, "exec"), namespace)
        printed = capsys.readouterr().out
        for line in code.splitlines() if language == "sh" else ():
            exit_code, out, err = cli(*shlex.split(line)[1:])
            printed += out + err
            assert exit_code == 0 or shown, line
        if shown:
            assert_reads_alike(printed, shown)
    pyplot.close("all")
    for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", EXAMPLE.sub("", text)):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (link, anchor)


def test_every_public_name_loads_and_is_typed_and_documented():
    stub = ast.parse((ROOT / "convexclf/__init__.pyi").read_text())
    typed = {node.names[0].name: f"convexclf.{node.module}" for node in stub.body if isinstance(node, ast.ImportFrom)}
    assert typed == {name: getattr(cc, name).__module__ for name in cc.__all__}
    assert set(cc.__all__) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    assert set(cc.__all__) == set(re.findall(r"\.\. auto\w+:: (\w+)", (ROOT / "docs/reference.rst").read_text()))


ADDITIONS = """
import cvxpy, convexclf as cc
from sklearn.datasets import load_iris
from convexclf.budget import Budget
from convexclf.solvers.referee import Referee
from convexclf.solvers.driver import first_certified
from convexclf.solvers.registry import LBFGS, always
from convexclf.solvers.route import Request

X, y = (part[50:] for part in load_iris(return_X_y=True))
for penalty in ("even", "l2"):
    problem = cc.SoftMarginSVM(X, y, loss="pseudo_huber", penalty=penalty)
    optimum = cc.formulate(problem).program.solve("CLARABEL")
    assert abs(cc.solve(problem).objective / optimum - 1) < 1e-6
alone = first_certified(Request(Referee(problem)), [(LBFGS(), always)], Budget.of(problem))
assert abs(alone.objective / optimum - 1) < 1e-6
"""


def test_the_worked_additions_work(tmp_path):
    shutil.copytree(ROOT / "convexclf", tmp_path / "convexclf", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    changes = "".join(re.findall(r"```diff\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL))
    for name, change in re.findall(r"\+\+\+ (\S+)\n((?:(?!\+\+\+).*\n)+)", changes):
        path = tmp_path / name
        lines = path.read_text("utf-8").splitlines(keepends=True) if path.exists() else []
        place = 0
        for line in change.splitlines(keepends=True):
            if line.startswith("+"):
                lines.insert(place, line[1:])
            place = lines.index(line[1:], place) + 1
        path.write_text("".join(lines), "utf-8")
    subprocess.run([sys.executable, "-c", ADDITIONS], cwd=tmp_path, check=True)
