"""One run reports all of a file's troubles, and the command that it ends with works."""

import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import FIXTURES

import convexclf as cc

INPUTS = FIXTURES / "inputs"
N = 60


def follow(cli, *arguments):
    """The message of a refused command, and the JSON of the command that the message ends with."""
    code, _, message = cli(*arguments)
    assert code == 2
    code, out, _ = cli(*shlex.split(message.splitlines()[-1])[1:], "--json")
    assert code == 0
    return message, json.loads(out)


@pytest.mark.parametrize(
    "given", [[], ["--label", "Finished"], ["--label", "2", "--drop-missing"], ["--positive", "1"]]
)
def test_one_attempt_is_enough(cli, given):
    message, found = follow(cli, "solve", INPUTS / "many-troubles-a.csv", *given)
    twin = json.loads(cli("solve", INPUTS / "many-troubles-a.clean.csv", "--json")[1])
    assert (found["features"], found["w"], found["rows"]) == (twin["features"], twin["w"], 28)
    assert all(name in message for name in ("'BoatId'", "'Name'", "'Berth'", "keeps 28 rows"))


def test_python_gets_options_that_work():
    with pytest.raises(cc.InputError) as refusal:
        cc.read_table(INPUTS / "many-troubles-a.csv", cc.ReadOptions(label="Finished"))
    error = pickle.loads(pickle.dumps(refusal.value))
    assert len(error.troubles) == 4
    assert eval(str(error).splitlines()[-1], {"ReadOptions": cc.ReadOptions}) == error.options
    assert len(cc.read_table(INPUTS / "many-troubles-a.csv", error.options).lines) == 28


def test_dropping_most_rows_says_which_column_is_to_blame():
    options = cc.ReadOptions(label="Finished", drop="Name", drop_missing=True)
    assert "With --drop Berth, 28 rows would be kept." in cc.read_table(INPUTS / "many-troubles-a.csv", options).notes


RANDOM = np.random.default_rng(0)
MEASURED = RANDOM.normal(5, 1, N).round(2)
COLUMNS = {
    "PassengerId": np.arange(N),
    "full name": [f"person {k}" for k in range(N)],
    "-fee": [f"${k}" for k in range(N)],
    "it's": ["2024-01-02"] * N,
    "2": np.where(np.arange(N) == 7, "l.5", MEASURED),
    "cabin": np.where(np.arange(N) % 5, None, "C"),
    "age": np.where(np.arange(N) % 9, MEASURED, np.nan),
    "empty": [None] * N,
    "port": ["a", "b", "c"] * (N // 3),
    "far": np.where(np.arange(N) == 3, np.inf, MEASURED),
}


@settings(max_examples=25)
@given(names=st.lists(st.sampled_from(list(COLUMNS)), unique=True), command=st.sampled_from(["solve", "support"]))
def test_the_command_works_whatever_the_troubles(cli, names, command):
    frame = pd.DataFrame({"dose": MEASURED, "cured": np.arange(N) % 2} | {name: COLUMNS[name] for name in names})
    frame.assign(comment=[f"row {k}" for k in range(N)]).to_csv("my data.csv", index=False)
    _, found = follow(cli, command, "my data.csv")
    lost = sum({"age": 7, "2": 1, "far": 1}.get(name, 0) for name in names)
    assert found["label"] == "cured" and found["rows"] == N - lost
    assert {name.split("=")[0] for name in found["features"]} == {"dose", *{"age", "port", "2", "far"} & set(names)}


def test_no_command_is_offered_that_throws_away_most_rows(cli):
    pd.DataFrame({"dose": MEASURED, "kind": np.arange(N) % 6}).to_csv("classes.csv", index=False)
    pd.DataFrame({"dose": MEASURED, "y": np.where(np.arange(N) % 3, np.nan, np.arange(N) % 2)}).to_csv("gaps.csv")
    for file, advice in (("classes.csv", "--model softmax"), ("gaps.csv", "--drop-missing")):
        code, _, message = cli("solve", file)
        assert code == 2 and advice in message and "convexclf solve" not in message


def test_a_few_cells_that_are_no_numbers_cost_their_rows_and_not_their_column(cli):
    dose = np.where(np.arange(N) % 20 == 1, "unknown", MEASURED)
    pd.DataFrame({"dose": dose, "age": MEASURED[::-1], "y": np.arange(N) % 2}).to_csv("data.csv", index=False)
    message, found = follow(cli, "solve", "data.csv")
    assert message.endswith("--drop-missing --missing unknown\n")
    assert (found["features"], found["rows"]) == (["dose", "age"], N - 3)


def test_troubles_of_the_layout_do_not_hide_those_of_the_columns(cli):
    rows = [f"{k % 7 + 1},234;{'' if k == 4 else k % 3};{'abc'[k % 3]}" for k in range(30)]
    with open("data.csv", "w") as file:
        file.write("\n".join(["x;z;class", *rows]))
    message, found = follow(cli, "solve", "data.csv")
    assert "--decimal ," in message.splitlines()[-1]
    assert found["classes"] == ["a", "b"] and "missing value" in message


def test_no_command_is_offered_where_only_the_file_can_be_mended(cli):
    frame = pd.DataFrame({"name": COLUMNS["full name"], "x": MEASURED, "y": ["0", "1"] * 29 + ["l", "0"]})
    frame.to_csv("data.csv", index=False)
    code, _, message = cli("solve", "data.csv")
    assert code == 2 and "'name'" in message and "holds 'l'" in message and "convexclf solve" not in message


@pytest.mark.parametrize(
    "given", [["--label", "x"], ["--penalty-factor", "name=0"], ["--hard-line", 2, "--drop-missing"]]
)
def test_no_command_is_offered_that_overrules_or_breaks_what_was_given(cli, given):
    frame = pd.DataFrame({"name": COLUMNS["full name"], "age": COLUMNS["age"], "x": MEASURED, "y": np.arange(N) % 2})
    frame.to_csv("data.csv", index=False)
    code, _, message = cli("solve", "data.csv", *given)
    assert code == 2 and "convexclf solve" not in message


def test_predict_does_not_take_a_feature_for_the_label(cli):
    with open("train", "w") as file, open("new.csv", "w") as new:
        file.write("-1 1:1 2:5\n1 1:3 2:2\n")
        new.write("a,b,y\n1,5,-1\n3,2,1\n")
    cli("solve", "train", "--out", "model.json")
    _, found = follow(cli, "predict", "model.json", "new.csv")
    assert found["scores"] == pytest.approx([-1, 1]) and found["accuracy"] == 1


def test_predict_takes_a_placeholder_for_no_sign_that_the_label_has_moved(cli):
    np.savetxt("train", [[0, 1, 0], [1, 2, 0], [0, 3, 1], [1, 4, 1]], fmt="%d")
    np.savetxt("new", [[0, 1, -1], [1, 4, -1]], fmt="%d")
    cli("solve", "train", "--out", "model.json")
    assert json.loads(cli("predict", "model.json", "new", "--json")[1])["predictions"] == [0, 1]


def test_a_frames_troubles_come_together():
    frame = pd.DataFrame({"name": COLUMNS["full name"], "age": COLUMNS["age"]})
    with pytest.raises(cc.InputError, match=r"(?s)'name'.*'age' has a missing value"):
        cc.SoftMarginSVM(frame, np.arange(N) % 2)


def test_predict_drops_rows_before_it_looks_at_levels(cli):
    cli("solve", INPUTS / "unseen-level-a.csv", "--drop-missing", "--out", "model.json")
    cli("solve", INPUTS / "unseen-level-a.clean.csv", "--out", "twin.json")
    message, found = follow(cli, "predict", "model.json", INPUTS / "unseen-level-a.test.csv")
    twin = json.loads(cli("predict", "twin.json", INPUTS / "unseen-level-a.test.clean.csv", "--json")[1])
    assert found["scores"] == pytest.approx(twin["scores"]) and "pedal" not in message


WHOLE = RANDOM.integers(10_000, 90_000, N)
REPEATED = np.sort(np.append(WHOLE[:50], WHOLE[:10]))


@pytest.mark.parametrize(
    ("heading", "values", "is_id"),
    [
        ("pixels", WHOLE, False),
        ("salary", np.sort(WHOLE), False),
        ("", WHOLE, False),
        ("lipid", WHOLE, False),
        ("blood_platelet_number", WHOLE, False),
        ("worst_case", WHOLE, False),
        ("index", MEASURED, False),
        ("clinic code", np.arange(N) % 4, False),
        ("body mass index", WHOLE, False),
        ("PatientID", RANDOM.permutation(REPEATED), True),
        ("sample_code_number", REPEATED, True),
        ("", REPEATED, True),
        ("k", np.sort(np.append(np.arange(54), np.arange(6))), True),
        ("k", RANDOM.permutation(N), True),
    ],
)
def test_row_ids(tmp_path, heading, values, is_id):
    pd.DataFrame({heading: values, "x": MEASURED, "y": np.arange(N) % 2}).to_csv(tmp_path / "data.csv", index=False)
    assert any("row id" in note for note in cc.read_table(tmp_path / "data.csv").notes) == is_id


def test_a_single_feature_with_a_few_bad_cells_gets_a_command_and_many_such_features_get_none(cli):
    spoilt = {f"x{j}": np.where(np.arange(N) % 6 == j, "unknown", MEASURED) for j in range(6)}
    pd.DataFrame({"x0": spoilt["x0"], "y": np.arange(N) % 4 < 2}).to_csv("one.csv", index=False)
    assert follow(cli, "solve", "one.csv")[1]["rows"] == 50
    pd.DataFrame({"dose": MEASURED, **spoilt, "y": np.arange(N) % 2}).to_csv("many.csv", index=False)
    message = cli("solve", "many.csv")[2]
    assert "convexclf solve" not in message or follow(cli, "solve", "many.csv")[1]["rows"] >= N / 2


def test_a_mark_of_missing_values_reaches_sparse_features_and_a_file_of_labels(tmp_path):
    (tmp_path / "rows.svm").write_text("1 1:2 2:1\n0 1:-999 2:3\n0 2:5\n1 1:4\n")
    table = cc.read_table(tmp_path / "rows.svm", cc.ReadOptions(missing="-999", drop_missing=True))
    assert table.lines.tolist() == [1, 3, 4]
    (tmp_path / "rows.csv").write_text("x,z\n1,5\n2,3\n3,4\n4,1\n")
    (tmp_path / "labels.csv").write_text("y\na\nunk\nb\na\n")
    options = cc.ReadOptions(labels=tmp_path / "labels.csv", missing="unk", drop_missing=True)
    assert cc.read_table(tmp_path / "rows.csv", options).dataset.classes.tolist() == ["a", "b"]


def test_a_text_that_is_a_class_or_a_level_is_never_proposed_as_missing(cli):
    dose = np.where(np.arange(N) == 5, "no", MEASURED)
    pd.DataFrame({"dose": dose, "age": MEASURED, "y": ["yes", "no", "yes"] * 20}).to_csv("data.csv", index=False)
    code, _, message = cli("solve", "data.csv")
    assert code == 2 and "line 7" in message and "convexclf solve" not in message
