"""Binomial counts, with `--trials`."""

import json
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.api as sm
from samples import FIXTURES

import convexclf as cc

COUNTS = FIXTURES / "weights" / "counts-a.csv"
FRAME = pd.read_csv(COUNTS)
LOGISTIC = ["--model", "logistic", "--trials", "trials"]


def test_the_fit_is_the_binomial_glm(cli):
    outcomes = FRAME[["hits"]].assign(misses=FRAME.trials - FRAME.hits)
    glm = sm.GLM(outcomes, sm.add_constant(FRAME.dose), family=sm.families.Binomial()).fit(tol=1e-13)
    found = json.loads(cli("solve", COUNTS, *LOGISTIC, "--json")[1])
    assert [found["b"], *found["w"]] == pytest.approx(glm.params.tolist(), rel=1e-9)
    assert found["aic"] == pytest.approx(glm.aic) and found["features"] == ["dose"]
    assert f"deviance {glm.deviance:.7g}"[:-1] in cli("solve", COUNTS, *LOGISTIC)[1]


def test_a_saved_model_predicts_with_or_without_the_counts(cli):
    cli("solve", COUNTS, *LOGISTIC, "--out", "model.json")
    FRAME[["dose"]].to_csv("doses.csv", index=False)
    with_counts, without = (cli("predict", "model.json", file) for file in (COUNTS, "doses.csv"))
    assert with_counts[:2] == without[:2] and without[0] == 0


def test_weights_multiply_the_trials_and_a_row_may_have_none(tmp_path):
    Path(path := tmp_path / "counts.csv").write_text("x,n,k,s\n0,4,1,2\n1,0,0,1\n2,5,5,1\n")
    data = cc.read_table(path, cc.ReadOptions(trials="n", weight="s")).dataset
    assert data.weights.tolist() == [8, 0, 5] and data.targets[:, 1].tolist() == [0.25, 0, 1]


@pytest.mark.parametrize("columns", [["dose", "trials", "hits"], ["dose", "hits", "trials"]])
def test_counts_are_recognised_and_no_command_keeps_two_rows(cli, columns):
    FRAME[columns].to_csv("data.csv", index=False)
    assert cli("solve", "data.csv", "--model", "logistic")[2].endswith("--model logistic --trials trials\n")
    code, _, message = cli("solve", "data.csv")
    assert code == 2 and "--trials trials" in message and "convexclf solve" not in message


@pytest.mark.parametrize(
    ("line", "words"),
    [("4,3,5", "5 successes in 3 trials"), ("4,10,0.5", "no count"), ("4,-1,0", "no count"), ("4,10,x", "'x'")],
)
def test_a_row_that_is_no_count_is_named(cli, line, words):
    Path("data.csv").write_text(f"{COUNTS.read_text()}{line}\n")
    code, _, message = cli("solve", "data.csv", *LOGISTIC)
    assert code == 2 and words in message and "line 9" in message


def test_an_svm_takes_no_counts(cli):
    assert "use --model logistic" in cli("solve", COUNTS, "--trials", "trials")[2]
