"""Kernels, rows as a table, leave-one-out and `explain` on the command line."""

import json
from pathlib import Path

import pandas as pd
import pytest
from samples import BOOK, overlapping_iris

import convexclf as cc


@pytest.fixture
def files(cli):
    pd.DataFrame(BOOK[0], columns=["u", "v"]).assign(y=["=yes"] * 3 + ["no"] * 3).to_csv("book.csv", index=False)
    X, y = overlapping_iris()
    pd.DataFrame(X, columns=list("pqrs")).assign(y=y).to_csv("iris.csv", index=False)


def test_a_kernel_model_is_saved_with_a_warning_and_predicts(cli, files):
    code, out, err = cli(
        "solve", "iris.csv", "--kernel", "rbf", "--gamma", "1/2", "--standardize", "--out", "m.json", "--json"
    )
    assert code == 0 and "m.json holds training rows" in err
    X, y = overlapping_iris()
    scores = [margin * (2 * label - 3) for margin, label in zip(json.loads(out)["margins"], y, strict=True)]
    assert json.loads(cli("predict", "m.json", "iris.csv", "--json")[1])["scores"] == pytest.approx(scores)
    assert cc.load_model("m.json").decision_function(X) == pytest.approx(scores)


def test_support_writes_rows_or_a_proof_by_the_files_name(cli, files):
    code, out, _ = cli("support", "book.csv", "-C", "0.1", "--leave-one-out", "--out", "rows.csv")
    table = pd.read_csv("rows.csv")
    assert code == 0 and "in all optima" in out and "classical bound" in out
    assert table.line.tolist() == [2, 3, 4, 5, 6, 7] and table["class"][0] == "'=yes"
    assert {"position", "role", "margin", "slack", "alpha", "alpha_max", "held_out_margin", "influence"} <= set(table)
    assert cli("support", "book.csv", "--kernel", "poly", "--out", "proof.json", "--plot", "p.png")[0] == 0
    assert json.loads(Path("proof.json").read_text())["version"] == 4


def test_support_shows_the_constraints_prices(cli, files):
    code, out, _ = cli("support", "iris.csv", "--constraint", "w >= 0", "--hard-line", "35", "--prove")
    assert code == 0 and "shadow price" in out and "hard rows 33" in out and "re-checked" in out


def test_explain(cli, files):
    code, out, _ = cli("explain", "book.csv", "--model", "hard-margin", "--positive", "=yes")
    assert code == 0 and "= (0, 2)" in out and "those of u, v" in out
    assert cli("explain", "book.csv", "--latex")[1].startswith(r"\begin{array}")
    assert json.loads(cli("explain", "iris.csv", "--kernel", "rbf", "--json")[1])["is_exact"] is False


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--gamma", "1"], "--gamma needs --kernel"),
        (["--kernel", "rbf", "--degree", "2"], "--degree needs --kernel poly"),
        (["--kernel", "rbf", "--penalty", "l1"], "takes no --penalty"),
        (["--kernel", "rbf", "--model", "logistic"], "takes no --model logistic"),
        (["--kernel", "precomputed"], "square"),
        (["--hard-line", "1"], "--hard-line 1"),
    ],
)
def test_flags_that_do_not_fit_are_refused(cli, files, flags, words):
    code, _, err = cli("solve", "iris.csv", *flags)
    assert code == 2 and words in err


def test_verify_names_a_kernel_model_as_one(cli, files):
    cli("solve", "iris.csv", "--kernel", "rbf", "--out", "m.json")
    code, out, _ = cli("verify", "iris.csv", "m.json")
    assert code == 2 and "kernel model" in out
