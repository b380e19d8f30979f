"""`explain` works the answer with the data's own numbers."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import BOOK, cancer

import convexclf as cc

PROBLEMS = {
    "hard": cc.HardMarginSVM(*BOOK),
    "soft": cc.SoftMarginSVM(*BOOK, 0.1, sample_weight=[1, 2, 1, 0, 1, 1]),
    "constrained": cc.SoftMarginSVM(*BOOK, 1, constraints=["x0 >= 0.5", "b + x1 >= -1"], hard_rows=[1]),
    "penalised b": cc.SoftMarginSVM(*BOOK, 1, intercept="penalized"),
    "no b": cc.SoftMarginSVM(*BOOK, 1, intercept="none"),
    "squared": cc.SoftMarginSVM(*BOOK, 1, loss="squared_hinge", hard_rows=[1]),
    "l1": cc.SoftMarginSVM(*BOOK, 1, penalty="l1"),
    "elastic net": cc.SoftMarginSVM(*BOOK, 1, penalty="elastic_net"),
    "poly": cc.KernelSVM(*BOOK, 1, "poly", 1, 2, 1),
    "rbf": cc.KernelSVM(*BOOK, None),
    "large": cc.SoftMarginSVM(*cancer()),
}


def number(text):
    numerator, _, denominator = text.replace("−", "-").partition("/")
    return float(numerator) / float(denominator or 1)


def test_the_books_example_is_worked_in_fractions():
    found = cc.explain(cc.solve(cc.SoftMarginSVM(*BOOK, 0.1)))
    text = str(found)
    assert found.is_exact and "w₀ + 4·w₁ + b ≥ 1 − ξ₀" in text and "−(3·w₀ + w₁ + b) ≥ 1 − ξ₅" in text
    assert "1/10·(2, 2)" in text and "= (0, 2/3)" in text and "b = −5/3" in text
    assert all(title in text for title in ("primal", "Lagrangian", "dual", "Complementary slackness"))
    assert r"\tfrac{2}{3}" in found._repr_latex_()


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_arithmetic_that_it_shows_is_right(name):
    solution = cc.solve(PROBLEMS[name])
    found = cc.explain(solution)
    lines = {line.words: line.mathematics for line in found.sections[4].lines}
    for side in ("primal", "dual"):
        assert number(lines[side].split(" = ")[-1]) == pytest.approx(solution.objective, rel=1e-5)
    if lines["weights"].endswith(")") and "φ" not in lines["weights"]:
        *_, terms, total = (lines.get("subgradient") or lines["weights"]).replace(", …", "").split(" = ")
        vectors = re.findall(r"(−?) ?(?:([^ (]+)·)?\(([^)]*)\)", terms)
        summed = sum(
            number(sign + (factor or "1")) * np.array([*map(number, own.split(", "))]) for sign, factor, own in vectors
        )
        assert summed == pytest.approx([*map(number, total.strip("()").split(", "))], abs=1e-3)
    header, *rows = found.sections[5].table
    for column in [k for k, title in enumerate(header) if title in ("βᵢξᵢ", "αᵢ(mᵢ − 1)", "αᵢ(mᵢ − 1 + ξᵢ)")]:
        assert {row[column] for row in rows} == {"0"}


@pytest.mark.parametrize("name", PROBLEMS)
def test_its_latex_is_balanced_and_plain(name):
    latex = cc.explain(cc.solve(PROBLEMS[name])).latex
    assert latex.count("{") == latex.count("}") and re.sub(r"\\text\{[^}]*\}", "", latex).isascii()


def test_many_rows_are_cut_to_those_that_matter():
    solution = cc.solve(PROBLEMS["large"])
    found = cc.explain(solution)
    shown = [int(row[0]) for row in found.sections[5].table[1:]]
    assert len(shown) == 12 and solution.margins[shown] == pytest.approx(1) and len(str(found).splitlines()) < 80
    assert "557 more rows" in str(found) and not found.is_exact


def test_names_stay_text():
    frame = pd.DataFrame(BOOK[0], columns=["cost_$", "a}\\b"])
    latex = cc.explain(cc.solve(cc.HardMarginSVM(frame, BOOK[1])))._repr_latex_()
    assert r"cost}\_\$" in latex and r"a}\}\backslash \text{b" in latex


def test_other_problems_are_refused_by_name():
    with pytest.raises(cc.InputError, match="logistic"):
        cc.explain(cc.solve(cc.Logistic(*BOOK, 1)))
