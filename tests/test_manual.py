"""The manual's examples run, and it names everything that is public."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

import convexclf as cc
from convexclf.formulations import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, cli, monkeypatch):
    monkeypatch.setattr(registry, "FORMULATIONS", dict(registry.FORMULATIONS))
    text, namespace = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, namespace)
        for line in code.splitlines() if language == "sh" else ():
            assert cli(*shlex.split(line)[1:])[0] == 0, line
    pyplot.close("all")
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_every_public_name_loads_and_is_typed_and_documented():
    stub = ast.parse((ROOT / "convexclf/__init__.pyi").read_text())
    typed = {node.names[0].name: f"convexclf.{node.module}" for node in stub.body if isinstance(node, ast.ImportFrom)}
    assert typed == {name: getattr(cc, name).__module__ for name in cc.__all__}
    assert set(cc.__all__) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
