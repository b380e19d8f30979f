"""The multi-class hinge, the penalties, probabilities and offsets, from a file to a saved model's predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import FIXTURES, blobs, iris

import convexclf as cc

X, Y = blobs(60, 2)
RANDOM = np.random.default_rng(0)
ADS = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "o": RANDOM.normal(size=60), "rate": RANDOM.beta(1 + Y, 3)})
FLOWERS = pd.DataFrame(iris()[0], columns=list("abcd"))


def result(cli, *arguments):
    code, text, errors = cli(*arguments, "--json")
    assert code == 0, errors
    return json.loads(text)


@pytest.mark.parametrize("loss", ["weston_watkins", "crammer_singer"])
def test_the_multiclass_hinge(cli, loss):
    FLOWERS.assign(kind=iris()[1]).to_csv("iris.csv", index=False)
    flags = ("--model", "multiclass", "--loss", loss, "-C", 0.01)
    solution = cc.solve(cc.MulticlassSVM(*iris(), 0.01, loss=loss))
    assert result(cli, "solve", "iris.csv", *flags, "--kkt", "--out", "m.json")["objective"] == pytest.approx(
        solution.objective
    )
    assert result(cli, "predict", "m.json", "iris.csv")["predictions"] == solution.predict(iris()[0]).tolist()
    assert cli("predict", "m.json", "iris.csv")[1].startswith("line,prediction,score(0),score(1),score(2)\n")
    assert result(cli, "support", "iris.csv", *flags)["always"] == cc.support_vectors(solution).always.tolist()
    assert "rival" in cli("support", "iris.csv", *flags)[1]
    assert cli("verify", "iris.csv", "m.json", *flags)[0] == 0
    assert cli("compare", "iris.csv", *flags, "--epochs", 20, "--report", "page.html")[0] == 0
    assert set(result(cli, "formulations", "iris.csv", *flags)["formulations"]["CLARABEL"]) == {
        "primal",
        "hinge",
        "dual",
    }
    assert cli("solve", "iris.csv", "--model", "multiclass", "-C", "inf")[0] == 3
    assert "--model multiclass" in cli("solve", "iris.csv")[2]


def test_the_penalties(cli):
    ADS.assign(rate=Y).to_csv("ads.csv", index=False)
    flags = ("--model", "logistic", "-C", 0.1, "--penalty", "elastic_net", "--l1-ratio", 0.9, "--penalty-factor", "o=0")
    problem = cc.Logistic(ADS[["a", "b", "o"]], Y, 0.1, penalty="elastic_net", l1_ratio=0.9, penalty_factor=[1, 1, 0])
    assert result(cli, "solve", "ads.csv", *flags, "--out", "m.json")["w"] == pytest.approx(cc.solve(problem).w)
    assert cc.load_model("m.json").problem["penalty_factor"] == [1, 1, 0]
    assert list(result(cli, "compare", "ads.csv", *flags, "--epochs", 20)["runs"]) == ["proximal", "fista"]
    for bad in ("o", "p=1", "o=-1"):
        code, _, errors = cli("solve", "ads.csv", "--penalty-factor", bad)
        assert code == 2 and "factor" in errors


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"header": False}], ids=str)
def test_rates_and_an_offset(cli, options):
    ADS.to_csv("ads.csv", index=False, **options)
    solution = cc.solve(cc.Logistic(X, ADS.rate, offset=ADS.o))
    found = result(cli, "solve", "ads.csv", "--model", "logistic", "--offset", 3, "--out", "m.json")
    assert found["w"] == pytest.approx(solution.w) and found["aic"] == pytest.approx(solution.aic)
    assert found["wald"]["p_value"] == pytest.approx(solution.to_frame()["p_value"].tolist())
    expected = solution.predict_proba(X, ADS.o)
    assert np.array(result(cli, "predict", "m.json", "ads.csv")["probabilities"]) == pytest.approx(expected)
    ADS[["a", "b"]].to_csv("new.csv", index=False, **options)
    code, _, errors = cli("predict", "m.json", "new.csv")
    assert code == 2 and "offset" in errors
    assert cli("verify", "ads.csv", "m.json", "--model", "logistic", "--offset", 3)[0] == 0


def test_a_model_from_python_is_told_its_offset_column(cli):
    solution = cc.solve(cc.Logistic(X, Y, offset=ADS.o))
    cc.save_model(solution, "m.json")
    ADS[["o", "a", "b"]].to_csv("new.csv", index=False)
    found = result(cli, "predict", "m.json", "new.csv", "--offset", "o")
    assert np.array(found["probabilities"]) == pytest.approx(solution.predict_proba(X, ADS.o))
    assert "--offset" in cli("predict", "m.json", "new.csv")[2]


def test_two_smoothed_labels_are_probabilities_unless_they_are_named(cli):
    rates = np.where(Y, 0.95, 0.05)
    ADS[["a", "b"]].assign(y=rates).to_csv("two.csv", index=False)
    soft = cc.solve(cc.Logistic(X, rates))
    assert result(cli, "solve", "two.csv", "--model", "logistic")["w"] == pytest.approx(soft.w)
    assert cc.solve(cc.Logistic(cc.read_table("two.csv").dataset)).w == pytest.approx(soft.w)
    named = result(cli, "solve", "two.csv", "--model", "logistic", "--categorical", "y")
    assert named["classes"] == [0.05, 0.95] and named["w"] == pytest.approx(cc.solve(cc.Logistic(X, Y)).w)
    assert result(cli, "solve", "two.csv")["classes"] == [0.05, 0.95]


def test_columns_of_probabilities(cli):
    P = pd.DataFrame(0.85 * np.eye(3)[iris()[1]] + 0.05, columns=list("xyz"))
    pd.concat([P, FLOWERS], axis=1).to_csv("soft.csv", index=False)
    flags = ("--model", "softmax", "--probabilities", "x", "y", "z")
    solution = cc.solve(cc.Softmax(FLOWERS, P))
    assert result(cli, "solve", "soft.csv", *flags, "--out", "m.json")["objective"] == pytest.approx(solution.objective)
    assert result(cli, "predict", "m.json", "soft.csv")["predictions"] == solution.predict(FLOWERS).tolist()
    assert "on line 2 sum to 0.95" in cli("solve", "soft.csv", *flags[:-1])[2]


def test_the_table_of_an_mle(cli):
    ADS.assign(rate=Y).to_csv("ads.csv", index=False)
    text = cli("solve", "ads.csv", "--model", "logistic")[1]
    solution = cc.solve(cc.Logistic(ADS[["a", "b", "o"]], Y))
    printed = next(line for line in text.splitlines() if line.startswith("o ")).split()[1:]
    assert list(map(float, printed)) == pytest.approx(solution.to_frame().loc["o"].tolist(), rel=5e-3, abs=1e-3)
    assert f"AIC {solution.aic:.10g}" in text


def test_bad_files_name_the_place(cli):
    ADS.assign(rate=np.r_[ADS.rate[:-1], 1.2]).to_csv("bad.csv", index=False)
    assert "line 61, column 'rate' holds 1.2" in cli("solve", "bad.csv", "--model", "logistic")[2]
    ADS.to_csv("ads.csv", index=False)
    assert "--model logistic" in cli("solve", "ads.csv")[2]
    assert "takes no --offset" in cli("solve", "ads.csv", "--offset", "o", "--model", "softmax")[2]


def test_version_2_models_open_and_others_stay_at_version_1(tmp_path):
    with_offset = cc.load_model(FIXTURES / "model_v2_offset.json")
    assert with_offset.predict_proba([[0.0], [1.0]], offset=[0, np.log(3)])[:, 1] == pytest.approx([0.25, 0.9])
    assert cc.load_model(FIXTURES / "model_v2_multiclass.json").predict([[-1], [1], [3]]).tolist() == ["a", "b", "c"]
    cc.save_model(cc.solve(cc.Logistic(X, ADS.rate, 1, penalty="elastic_net")), tmp_path / "m.json")
    saved = json.loads((tmp_path / "m.json").read_text())
    assert saved["version"] == 1 and "offset" not in saved["encoding"]
