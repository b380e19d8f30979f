"""Every public name's docstring is whole, and its example gives the output that it shows."""

import doctest
import inspect
import re
from importlib.util import find_spec

import pytest
from matplotlib import pyplot

import convexclf as cc
from convexclf.formulations import registry


def entries(text, title):
    """The names under a heading such as Args."""
    section = re.search(rf"^{title}:\n((?: .*\n?)+)", text, re.MULTILINE)
    heads = re.findall(r"^    ([\w, ]+): ", section[1], re.MULTILINE) if section else []
    return [name for head in heads for name in head.split(", ")]


@pytest.mark.parametrize("name", cc.__all__)
def test_a_docstring_is_whole(name):
    public = getattr(cc, name)
    text = inspect.cleandoc(public.__doc__)
    if inspect.isfunction(public) or "Args:" in text:
        assert sorted(entries(text, "Args")) == sorted(inspect.signature(public).parameters)
    else:
        known = {*dir(public), *(field for kind in public.__mro__ for field in inspect.get_annotations(kind))}
        assert entries(text, "Attributes") and set(entries(text, "Attributes")) <= known
    if inspect.isfunction(public):
        assert ("Returns:" in text) == (inspect.signature(public).return_annotation not in (None, "None"))
        assert entries(text, "Raises") and set(entries(text, "Raises")) <= set(cc.__all__)
        assert ">>>" in text


@pytest.mark.parametrize("name", [name for name in cc.__all__ if ">>>" in getattr(cc, name).__doc__])
def test_an_example_shows_its_real_output(name, tmp_path, monkeypatch):
    text = getattr(cc, name).__doc__
    if "import torch" in text and find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "FORMULATIONS", dict(registry.FORMULATIONS))
    report = []
    failed, _ = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, name, None, 0), out=report.append
    )
    pyplot.close("all")
    assert not failed, "".join(report)
