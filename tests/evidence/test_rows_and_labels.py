"""Rows meet their labels in one piece, by a key, or by a fixed order. Anything else is refused."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from samples import blobs, clusters

import convexclf as cc

X, Y = blobs(400, 3)
COLUMNS = ["a", "b", "c"]
TABLE = pd.DataFrame(X, columns=COLUMNS).assign(id=np.arange(400), y=Y)
OPTIMUM = cc.solve(cc.Logistic(X, Y, 1.0)).objective


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as own:
        yield own


@pytest.fixture
def stored(tmp_path):
    dd.from_pandas(TABLE, 8).to_parquet(tmp_path / "rows", write_index=False)
    return dd.read_parquet(tmp_path / "rows")


def merged(frame):
    return frame.merge(dd.from_pandas(TABLE[["id"]].sample(frac=1, random_state=0), 3), on="id")


REORDERINGS = {
    "merge": merged,
    "sort": lambda frame: frame.sort_values("y"),
    "sample": lambda frame: frame.sample(frac=1, random_state=0),
    "within parts": lambda frame: frame.map_partitions(lambda part: part.sort_values("a")),
}


@pytest.mark.parametrize("name", REORDERINGS)
def test_columns_of_one_reordered_frame_stay_together(stored, name):
    frame = REORDERINGS[name](stored)
    assert cc.solve(cc.Logistic(frame[COLUMNS], frame.y, 1.0)).objective == pytest.approx(OPTIMUM)


@pytest.mark.slow
def test_they_do_on_a_cluster_too(stored, client):
    frame = merged(stored)
    assert cc.solve(cc.Logistic(frame[COLUMNS], frame.y, 1.0)).objective == pytest.approx(OPTIMUM)


@pytest.mark.parametrize(
    "apart",
    [
        lambda frame: (frame[COLUMNS], frame.y.compute().to_numpy()),
        lambda frame: (frame[COLUMNS].compute().to_numpy(), frame.y),
        lambda frame: (frame[COLUMNS].to_dask_array(), frame.y.to_dask_array()),
    ],
)
def test_what_was_shuffled_apart_is_refused_until_it_is_persisted(stored, apart):
    with pytest.raises(cc.InputError, match=r"different orders.*persist"):
        cc.Logistic(*apart(merged(stored)), 1.0)
    assert cc.solve(cc.Logistic(*apart(merged(stored).persist()), 1.0)).objective == pytest.approx(OPTIMUM)


def test_a_key_pairs_shuffled_rows_with_labels_in_memory():
    frame = dd.from_pandas(TABLE.sample(frac=1, random_state=0).reset_index(drop=True), 4).set_index("id")
    assert cc.solve(cc.Logistic(frame[COLUMNS], TABLE.set_index("id").y, 1.0)).objective == pytest.approx(OPTIMUM)


def test_a_folders_parts_are_read_in_the_order_of_their_numbers(tmp_path):
    dd.from_pandas(TABLE[COLUMNS], 12).to_parquet(tmp_path / "X", write_index=False)
    TABLE[["y"]].to_csv(tmp_path / "y.csv", index=False)
    data = cc.read_table(tmp_path / "X", cc.ReadOptions(labels=tmp_path / "y.csv")).dataset
    assert np.array_equal(data.X, X) and np.array_equal(data.codes, Y)


def test_a_folder_with_no_order_needs_a_key_to_meet_its_labels(tmp_path):
    (tmp_path / "X").mkdir()
    for name, part in (("feb", TABLE[:200]), ("jan", TABLE[200:])):
        part[["id", *COLUMNS]].to_parquet(tmp_path / "X" / f"{name}.parquet", index=False)
    options = cc.ReadOptions(labels=tmp_path / "y.csv", drop=("id",))
    TABLE[["y"]].to_csv(tmp_path / "y.csv", index=False)
    with pytest.raises(cc.InputError, match="does not record the order"):
        cc.read_table(tmp_path / "X", options)
    TABLE[["id", "y"]].to_csv(tmp_path / "y.csv", index=False)
    assert np.array_equal(cc.read_table(tmp_path / "X", options).dataset.codes, Y)


BY_YEAR = TABLE[["a", "y"]].assign(year=2020 + np.arange(400) % 3)[["year", "a", "y"]]


@pytest.mark.parametrize("key", ["year", "y"])
def test_a_partition_key_goes_back_to_its_place(tmp_path, key):
    BY_YEAR.to_parquet(tmp_path / "t", partition_cols=[key], index=False)
    table = cc.read_table(tmp_path / "t")
    assert (table.label, table.dataset.features) == ("y", ("year", "a"))
    whole = cc.solve(cc.Logistic(BY_YEAR[["year", "a"]], Y, 1.0))
    assert cc.solve(cc.Logistic(table.dataset, C=1.0)).objective == pytest.approx(whole.objective)


def test_a_key_whose_place_is_lost_is_not_taken_for_the_label(cli):
    dd.from_pandas(BY_YEAR, 2).to_parquet("t", partition_on=["year"])
    with pytest.raises(cc.InputError, match="divided by column 'year'") as refusal:
        cc.read_table("t")
    assert cc.read_table("t", refusal.value.options).label == "y"


UNEVEN = [TABLE.assign(a=TABLE.a.round().astype(int), b=TABLE.b.astype("f4"))[:200], TABLE[200:]]


@pytest.fixture
def uneven(tmp_path):
    """A folder whose first file has narrower types than its second."""
    (tmp_path / "t").mkdir()
    for number, part in enumerate(UNEVEN):
        part[[*COLUMNS, "y"]].to_parquet(tmp_path / "t" / f"{number}.parquet", index=False)
    return tmp_path / "t"


def test_every_files_columns_count_in_full(uneven):
    assert np.array_equal(cc.read_table(uneven).dataset.X, pd.concat(UNEVEN)[COLUMNS])
    UNEVEN[1][[*COLUMNS, "id", "y"]].to_parquet(uneven / "1.parquet", index=False)
    with pytest.raises(cc.InputError, match="'id'"):
        cc.read_table(uneven, cc.ReadOptions(label="y"))


@pytest.mark.slow
def test_a_cluster_reads_a_folder_in_the_same_way(cli, uneven, client):
    BY_YEAR.to_parquet("keyed", partition_cols=["year"], index=False)
    for folder in (uneven, "keyed"):
        command = ["solve", folder, "--model", "logistic", "--json"]
        here, there = (
            json.loads(cli(*command, *flags)[1]) for flags in ([], ["--scheduler", client.scheduler.address])
        )
        assert there["features"] == here["features"] and there["w"] == pytest.approx(here["w"])


FRAME = pd.DataFrame({"x": [0, 1, 3.5, 3, 4, 5]}, index=[5, 4, 3, 2, 1, 0])
LABELS = pd.Series([0, 0, 0, 1, 1, 1], FRAME.index)
IS_THIRD = pd.Series([False, False, True, False, False, False], FRAME.index)


@pytest.mark.parametrize("rows", [[2], FRAME.index[[2]], IS_THIRD, IS_THIRD.astype(int), [0, 0, 1, 0, 0, 0]])
def test_hard_rows_are_numbers_labels_or_a_mask(rows):
    assert cc.SoftMarginSVM(FRAME, LABELS, hard_rows=rows).hard_rows.tolist() == [2]


@pytest.mark.parametrize(("rows", "words"), [(IS_THIRD.sort_index(), "another order"), (pd.Index([9]), "label 9")])
def test_hard_rows_that_do_not_fit_the_index_are_refused(rows, words):
    with pytest.raises(cc.InputError, match=words):
        cc.SoftMarginSVM(FRAME, LABELS.to_numpy(), hard_rows=rows)


def test_a_batch_may_be_labels_of_the_index():
    problem = cc.Logistic(FRAME, LABELS, cc.Convention("lambda_half", 0.1))
    run = [np.array([0.3, -0.5])]
    for row in range(6):
        x = np.array([FRAME.x.iloc[row], 1])
        run.append(run[-1] - 0.1 * ((1 / (1 + np.exp(-x @ run[-1])) - LABELS.iloc[row]) * x + [0.1, 0] * run[-1]))
    assert cc.verify_steps(problem, run, 0.1, [FRAME.index[[row]] for row in range(6)])


def test_score_matches_probabilities_by_name():
    rows, classes = clusters(90, 2, 3)
    targets = pd.DataFrame(0.7 * np.eye(3)[classes] + 0.1, columns=["pike", "carp", "eel"])
    model = cc.LogisticClassifier().fit(rows, targets)
    right = np.mean(np.sum(targets.to_numpy() * model.predict_log_proba(rows), axis=1))
    assert model.score(rows, targets[["eel", "pike", "carp"]]) == pytest.approx(right)
    with pytest.raises(cc.InputError, match="trout"):
        model.score(rows, targets.rename(columns={"eel": "trout"}))


@pytest.mark.parametrize("kind", [cc.LogisticClassifier, cc.SVMClassifier])
def test_score_refuses_labels_in_another_order(kind):
    with pytest.raises(cc.InputError, match="another order"):
        kind().fit(FRAME, LABELS).score(FRAME, LABELS.sort_index())


@pytest.mark.parametrize("levels", [["EU", "NA", "AS"], ["a", "A", "b"], ["1.1", "1.10", "1.2"], ["null", "nan", "x"]])
def test_declared_levels_are_distinct_as_features_and_as_classes(cli, tmp_path, levels):
    declared = "{" + ",".join(levels) + "}"
    rows = "".join(f"{level},{level}\n" for level in levels) * 3
    (tmp_path / "a.arff").write_text(
        f"@relation r\n@attribute g {declared}\n@attribute class {declared}\n@data\n{rows}"
    )
    table = cc.read_table("a.arff")
    assert sorted(table.encoding.levels["g"]) == sorted(table.dataset.classes) == sorted(levels)
    assert cli("solve", "a.arff", "--model", "softmax", "-C", 10, "--out", "model.json")[0] == 0
    assert "accuracy 100.00% on 9 rows" in cli("predict", "model.json", "a.arff")[2]
    assert cc.read_table("a.arff", cc.ReadOptions(classes=(levels[1], levels[0]))).dataset.classes[-1] == levels[0]


def test_numbers_cannot_stand_for_levels_that_differ_only_in_spelling():
    frame = pd.DataFrame({"version": pd.Categorical(["1.1", "1.10"] * 2)})
    with pytest.raises(cc.InputError, match="cannot tell the model's levels"):
        cc.solve(cc.Logistic(frame, [0, 1] * 2, 1.0)).predict(frame.astype(float))


def test_columns_that_were_persisted_apart_are_refused(stored):
    frame = merged(stored)
    with pytest.raises(cc.InputError, match="different orders"):
        cc.Logistic(frame[COLUMNS].persist(), frame.y.persist(), 1.0)


def test_arrays_from_one_seeded_split_stay_together():
    train = dd.from_pandas(TABLE, 4).random_split([0.8, 0.2], random_state=0)[0]
    arrays = (each.to_dask_array(lengths=True) for each in (train[COLUMNS], train.y))
    whole = train.compute()
    right = cc.solve(cc.Logistic(whole[COLUMNS], whole.y, 1.0)).objective
    assert cc.solve(cc.Logistic(*arrays, 1.0)).objective == pytest.approx(right)


def test_a_folders_own_index_must_agree_with_the_labels(tmp_path):
    (tmp_path / "X").mkdir()
    for number, part in enumerate([TABLE[200:], TABLE[:200]]):
        part[COLUMNS].to_parquet(tmp_path / "X" / f"part.{number}.parquet")
    TABLE[["y"]].to_parquet(tmp_path / "y.parquet")
    with pytest.raises(cc.InputError, match="in another order"):
        cc.read_table(tmp_path / "X", cc.ReadOptions(labels=tmp_path / "y.parquet"))


@pytest.mark.parametrize("narrow", ["Float32", "float[pyarrow]", "Int8"])
def test_the_first_files_pandas_type_rounds_nothing(tmp_path, narrow):
    TABLE[:200][["a", "y"]].round().astype({"a": narrow}).to_parquet(tmp_path / "0.parquet")
    TABLE[200:][["a", "y"]].to_parquet(tmp_path / "1.parquet")
    assert np.array_equal(cc.read_table(tmp_path).dataset.X[200:, 0], TABLE.a[200:])


def test_a_keys_declared_levels_stay_apart(tmp_path):
    codes = pd.Categorical(np.resize(["01", "1", "2"], 400))
    BY_YEAR.assign(year=codes).to_parquet(tmp_path / "t", partition_cols=["year"], index=False)
    assert cc.read_table(tmp_path / "t").encoding.levels["year"] == ("01", "1", "2")
