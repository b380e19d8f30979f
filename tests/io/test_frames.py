"""A data frame is read as a file is, and names are never trusted to be in order."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import BOOK, iris
from sklearn.linear_model import LogisticRegression

import convexclf as cc

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RANDOM.normal(size=120).round(2),
        "rank": pd.Categorical(RANDOM.choice([1, 2, 3], 120)),
        "site": RANDOM.choice(["north", "east", "south"], 120),
    },
    index=RANDOM.permutation(120) + 10,
)
Y = pd.Series(FRAME.age + 2 * (FRAME["rank"] == 2) + RANDOM.logistic(size=120) > 0.7, name="y")
FEATURES = ("age", "rank=2", "rank=3", "site=north", "site=south")
PROBLEM = cc.Logistic(FRAME, Y, 1.0)
OPTIMUM = cc.solve(PROBLEM)


def test_text_and_categories_become_the_indicators_that_a_file_gives(tmp_path):
    FRAME.assign(y=Y).to_csv(tmp_path / "data.csv", index=False)
    FRAME.assign(y=Y).to_parquet(tmp_path / "data.parquet", index=False)
    for table in (
        cc.read_table(tmp_path / "data.csv", cc.ReadOptions(categorical=("rank",))),
        cc.read_table(tmp_path / "data.parquet"),
    ):
        assert table.dataset.features == OPTIMUM.features == FEATURES and np.array_equal(table.dataset.X, PROBLEM.X)
    assert np.array_equal(PROBLEM.X, pd.get_dummies(FRAME, drop_first=True))


def test_a_category_keeps_its_own_baseline_and_drops_what_is_unused():
    site = pd.Categorical(FRAME.site, ["west", "south", "north", "east"])
    assert cc.Logistic(FRAME.assign(site=site), Y).data.features[-2:] == ("site=north", "site=east")


def test_new_rows_are_encoded_as_the_training_rows_were(tmp_path, cli):
    few = FRAME[FRAME.site == "south"][["site", "age", "rank"]].assign(note="x", rank=lambda f: f["rank"].astype(int))
    wanted = OPTIMUM.decision_function(PROBLEM.X)[FRAME.site == "south"]
    cc.save_model(OPTIMUM, "model.json")
    for model in (OPTIMUM, cc.load_model("model.json")):
        assert model.decision_function(few) == pytest.approx(wanted)
        assert model.decision_function(pd.DataFrame(PROBLEM.X, columns=FEATURES).iloc[:, ::-1]) == pytest.approx(
            OPTIMUM.decision_function(PROBLEM.X)
        )
    few.to_csv("few.csv", index=False)
    predicted = json.loads(cli("predict", "model.json", "few.csv", "--json")[1])["predictions"]
    assert predicted == (wanted > 0).tolist()
    with pytest.raises(cc.InputError, match="row 0, column 'site' holds 'west'"):
        OPTIMUM.predict(few.assign(site="west"))


def test_categories_that_differ_only_in_case_stay_apart():
    frame = pd.DataFrame({"grade": pd.Categorical(["a", "A", "a", "A", "b"])})
    solution = cc.solve(cc.Logistic(frame, [0, 1, 0, 1, 1], 100.0))
    assert solution.predict(frame).tolist() == solution.predict(frame.astype(object)).tolist() == [0, 1, 0, 1, 1]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (["a", None] * 60, "row 1, column 'new' has a missing value"),
        (pd.Categorical([1, None] * 60), "row 1, column 'new' has a missing value"),
        (pd.array([1, None] * 60, "Int64"), "NaN at row 1, column 'new'"),
        ([f"id{k}" for k in range(120)], "like an identifier.*drop the column"),
        ([*map(str, range(119)), "1O"], "row 119, column 'new' holds '1O'"),
        (pd.date_range("2020-01-01", periods=120), "column 'new' has type datetime"),
    ],
)
def test_a_bad_column_is_named_without_advice_for_the_command_line(column, words):
    with pytest.raises(cc.InputError, match=words) as caught:
        cc.Logistic(FRAME.assign(new=column), Y)
    assert "--" not in str(caught.value)


GRADES = pd.Series(pd.Categorical(np.where(Y, "high", "low"), ["none", "low", "high"], ordered=True), FRAME.index)


@pytest.mark.parametrize("y", [GRADES, GRADES.array, GRADES.to_frame(), pa.array(GRADES)], ids=type)
def test_the_later_category_of_an_ordered_label_is_positive(y):
    solution = cc.solve(cc.Logistic(FRAME, y, 1.0))
    assert solution.classes.tolist() == ["low", "high"] and solution.w == pytest.approx(OPTIMUM.w)


def test_an_ordered_label_keeps_its_order_in_parquet(tmp_path):
    FRAME.assign(y=GRADES).to_parquet(tmp_path / "data.parquet", index=False)
    assert cc.read_table(tmp_path / "data.parquet").dataset.classes.tolist() == ["low", "high"]


def test_positive_chooses_the_class_and_every_summary_names_it(tmp_path):
    problem = cc.SoftMarginSVM(FRAME, GRADES, positive="low")
    solution = cc.solve(problem)
    assert solution.w == pytest.approx(-cc.solve(problem.replace(positive="high")).w)
    assert problem.replace(C=2).classes.tolist() == ["high", "low"] and set(solution.predict(FRAME)) == {"high", "low"}
    cc.save_model(solution, tmp_path / "model.json")
    trace = cc.descend(problem, epochs=10)
    for result in (
        problem,
        solution,
        trace,
        cc.load_model(tmp_path / "model.json"),
        cc.support_vectors(solution),
        cc.prove(solution),
        cc.verify(problem, solution.w, solution.b),
        cc.verify_run(problem, trace),
        cc.compare(problem, epochs=5),
        cc.c_path(problem, 1, 1.1),
    ):
        assert "positive class 'low'" in str(result)
    with pytest.raises(cc.InputError, match="choose from 'low', 'high'"):
        cc.Logistic(FRAME, GRADES, positive="none")


@pytest.mark.parametrize("fit", [cc.Logistic, cc.SVMClassifier().fit])
def test_the_same_index_in_another_order_is_ambiguous(fit):
    X = FRAME[["age"]]
    with pytest.raises(cc.InputError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        fit(X, Y.sort_index())
    with pytest.raises(cc.InputError, match=r"sample_weight\.loc\[y\.index\]"):
        fit(X.to_numpy(), Y, sample_weight=(Y + 1.0).sort_index())
    fit(X, Y.reset_index(drop=True))


@pytest.mark.parametrize("table", [pa.Table, pa.RecordBatch])
def test_an_arrow_table_keeps_its_names(table):
    arrow = table.from_pandas(FRAME, preserve_index=False)
    arrow = arrow.set_column(2, "site", arrow["site"].dictionary_encode())
    solution = cc.solve(cc.Logistic(arrow, pa.array(Y), 1.0))
    assert solution.features == FEATURES and solution.w == pytest.approx(OPTIMUM.w)
    assert solution.predict(arrow.select(["site", "rank", "age"])).tolist() == OPTIMUM.predict(FRAME).tolist()


SPELLINGS = [
    FEATURES,
    ("age", "C(rank)[T.2]", "C(rank)[T.3]", "site[T.north]", "site[T.south]"),
    ("age", "rank_2", "rank_3.0", "site_north", "site_south"),
]


@pytest.mark.parametrize("names", SPELLINGS)
def test_named_weights_are_matched_by_name(names):
    w = pd.Series(OPTIMUM.w, names).sort_values()
    with_b = pd.concat([pd.Series({"Intercept": OPTIMUM.b}), w])
    for arguments in ((w, OPTIMUM.b), (w.to_dict(), OPTIMUM.b), (w.to_frame(), OPTIMUM.b), (with_b,)):
        assert cc.verify(PROBLEM, *arguments, solution=OPTIMUM).distance == 0
        assert cc.verify(PROBLEM, *arguments, solution=OPTIMUM).ok
    assert cc.verify_run(PROBLEM, [(w, OPTIMUM.b)] * 10) and cc.verify_run(PROBLEM, pd.DataFrame([with_b] * 10))
    assert cc.descend(PROBLEM, epochs=0, w0=w).w.tolist() == OPTIMUM.w.tolist()
    assert cc.diagnose(FRAME, Y, with_b).loss == "logistic"


@pytest.mark.parametrize(
    ("index", "words"),
    [
        (["age", "rank_2", "rank_3", "site_east", "site_south"], "only in part.*'site=north'.*'site_east'"),
        (["age", "rank_2", "rank=2", "site_north", "site_south"], "only in part"),
        (list("vwxyz"), "to_numpy"),
        ([4, 3, 2, 1, 0], "to_numpy"),
    ],
)
def test_names_that_do_not_all_match_are_an_error(index, words):
    with pytest.raises(cc.InputError, match=words):
        cc.verify(PROBLEM, pd.Series(OPTIMUM.w, index), OPTIMUM.b)


def test_two_intercepts_are_an_error_and_no_names_are_positions():
    with pytest.raises(cc.InputError, match="only one"):
        cc.verify(PROBLEM, pd.Series([*OPTIMUM.w, 1.0], [*FEATURES, "const"]), 2.0)
    assert cc.verify(PROBLEM, pd.Series(OPTIMUM.w), OPTIMUM.b)
    numbered = pd.Series([OPTIMUM.b, *OPTIMUM.w], ["const", "x1", "x2", "x3", "x4", "x5"])
    assert cc.verify(cc.Logistic(PROBLEM.X, Y, 1.0), numbered)


def test_softmax_weights_are_matched_by_feature_and_by_class():
    X, y = pd.DataFrame(iris()[0][:, :3], columns=list("pqr")), np.array(["u", "v", "w"])[iris()[1]]
    optimum = cc.solve(problem := cc.Softmax(X, y, 1.0))
    w, b = (
        pd.DataFrame(optimum.w, list("uvw"), list("pqr")).iloc[::-1, [1, 2, 0]],
        pd.Series(optimum.b, list("uvw"))[::-1],
    )
    assert cc.verify(problem, w, b) and cc.verify(problem, w.T, b) and cc.verify(problem, w.assign(const=b))


def test_a_file_of_weights_is_matched_in_the_same_way(cli):
    FRAME.assign(y=Y).to_csv("data.csv", index=False)
    command = ["verify", "data.csv", "w.csv", "--model", "logistic", "-C", 1, "--categorical", "rank"]
    w = pd.Series([OPTIMUM.b, *OPTIMUM.w], ["Intercept", *SPELLINGS[1]]).sort_values()
    w.to_csv("w.csv", header=["weight"])
    assert cli(*command)[0] == 0
    w.rename({"age": "years"}).to_csv("w.csv", header=["weight"])
    code, out, _ = cli(*command)
    assert code == 2 and "only in part" in out


def test_an_estimator_is_verified_on_the_frame_as_scikit_learn_read_it():
    X, y = FRAME[["age", "rank"]], GRADES.sort_index()
    assert cc.verify_estimator(LogisticRegression(tol=1e-10).fit(X, y), X, y, tol=1e-9)


DAYS = pd.to_datetime(["2024-01-01", "2024-02-01"])
LABELS = {
    "numpy dates": DAYS.to_numpy().astype("datetime64[D]"),
    "nanoseconds": DAYS.to_numpy().astype("datetime64[ns]"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "dates": np.array([datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]),
    "durations": pd.to_timedelta([1, 2], unit="D"),
    "periods": DAYS.to_period("M"),
    "intervals": pd.cut([1, 3], [-np.inf, 2.5, np.inf]),
    "whole intervals": pd.interval_range(0, 2, closed="left"),
    "decimals": np.array([Decimal("0.1"), Decimal("0.2")]),
}


@pytest.mark.parametrize("name", LABELS)
def test_a_saved_model_keeps_its_labels(name, cli):
    solution = cc.solve(cc.HardMarginSVM(BOOK[0], LABELS[name][(BOOK[1] + 1) // 2]))
    cc.save_model(solution, "model.json")
    before, after = solution.predict(BOOK[0]), cc.load_model("model.json").predict(BOOK[0])
    assert after.dtype == before.dtype and list(after) == list(before) and type(after[0]) is type(before[0])
    Path("new.csv").write_text("1,4\n1,1\n")
    assert len(set(json.loads(cli("predict", "model.json", "new.csv", "--json")[1])["predictions"])) == 2
    cc.save_proof(cc.prove(solution), "proof.json")
    assert cc.check_proof(cc.load_proof("proof.json"), solution.problem.data)


def test_a_missing_date_is_no_class():
    with pytest.raises(cc.InputError, match="y is NaT at row 1"):
        cc.Logistic([[0], [1]], pd.to_datetime(["2024-01-01", None]))


def test_names_count_wherever_weights_are_taken():
    w = pd.Series(OPTIMUM.w, FEATURES)[::-1]
    assert PROBLEM.objective(w, OPTIMUM.b) == pytest.approx(OPTIMUM.objective)
    assert np.abs(PROBLEM.gradient(w, OPTIMUM.b)[0]).max() < 1e-9
    assert cc.verify(PROBLEM, pa.table({name: [value] for name, value in [*w.items(), ("const", OPTIMUM.b)]}))
    numbered = cc.Logistic(pd.DataFrame(PROBLEM.X, columns=[4, 3, 2, 1, 0]), Y.to_numpy(), 1.0)
    assert cc.verify(numbered, pd.Series(OPTIMUM.w[::-1]), OPTIMUM.b)


def test_categories_that_arrow_backs_are_categories():
    def backed(column):
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(column)), FRAME.index)

    solution = cc.solve(cc.Logistic(FRAME.assign(rank=backed(FRAME["rank"])), backed(GRADES), 1.0))
    assert solution.features == FEATURES and solution.w == pytest.approx(OPTIMUM.w)


def test_a_table_with_no_index_cannot_be_out_of_order():
    y = pd.Series(Y.to_numpy(), np.arange(120)[::-1])
    assert cc.solve(cc.Logistic(pa.Table.from_pandas(FRAME, preserve_index=False), y, 1.0)).w == pytest.approx(
        OPTIMUM.w
    )
