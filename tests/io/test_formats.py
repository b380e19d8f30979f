"""Each format gives the result of the same table saved as plain CSV, or is refused by its name."""

import gzip
import io
import json
import pickle
import shutil
import sqlite3
import tarfile
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet
from samples import FIXTURES
from scipy import io as scipy_io
from scipy import sparse

import convexclf as cc
from convexclf.io.files import read_features
from convexclf.io.options import FORMATS
from convexclf.io.tables import formats
from convexclf.rows.matrices import dense

X = np.array([[1.5, -2], [0.25, 3], [1200.5, 0], [7, 5]])
Y = np.array([0, 1, 0, 1])
WORDS = np.array(["no", "yes", "no", "yes"])
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(y=Y)


@pytest.fixture(autouse=True)
def in_a_folder_of_samples(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "inputs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def read(path, **options):
    return cc.read_table(path, cc.ReadOptions(**options))


def written(content, name="data"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def assert_holds(table, X, y):
    data = table.dataset
    assert dense(data.X).tolist() == np.asarray(X).tolist()
    assert data.classes[data.codes].tolist() == list(y)


def test_every_format_has_a_reader():
    assert set(FORMATS) == {*formats.BINARY, *formats.TEXT}


@pytest.mark.parametrize(
    "command",
    [
        "arff-dense-a.arff",
        "arff-sparse-a.arff",
        "matlab-a.mat",
        "labels-apart-a.txt --labels labels-apart-a.labels.txt",
        "many-troubles-a.csv --label Finished --drop BoatId --drop Name --drop Berth --drop-missing",
        "parquet-index-b.parquet",
        "parquet-leftover-a.parquet",
        "parquet-kept-index-a.parquet --drop k",
        "strict-xlsx-a.xlsx",
    ],
)
def test_a_file_gives_its_twins_result(cli, command):
    found = json.loads(cli("solve", *command.split(), "--json", "--out", "model.json")[1])
    twin = json.loads(cli("solve", f"{command.split('.')[0]}.clean.csv", "--json")[1])
    assert [*found["w"], found["b"]] == pytest.approx([*twin["w"], twin["b"]], rel=1e-9, abs=1e-12)
    assert found["classes"] == twin["classes"]

    reading = [word for word in command.split() if word.endswith(("missing", "labels", ".txt"))][-2:]
    predicted = json.loads(cli("predict", "model.json", command.split()[0], *reading, "--json")[1])
    cli("solve", f"{command.split('.')[0]}.clean.csv", "--out", "twin.json")
    expected = json.loads(cli("predict", "twin.json", f"{command.split('.')[0]}.clean.csv", "--json")[1])
    assert predicted["scores"] == pytest.approx(expected["scores"]) and predicted["accuracy"] == expected["accuracy"]


ARFF = """% A comment, with a comma.
@RELATION\tmy trial
@attribute\t'the dose' integer [0, 9]
@Attribute grade{3,1,2}  % A comment here too.
@attribute "50% done" {1, 0}
@attribute seen DATE "yyyy-MM-dd"
@attribute class {yes,no}

@DATA
1.5, 3, 1, 2024-01-01, yes
% Between rows.
2,1,0,"2024-01-02",no % After a row.
?,1,0,2024-01-03,no
4,2,0,?,'no'
"""


@pytest.mark.parametrize("form", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_arff_as_people_write_it(form):
    table = read(written(gzip.compress(form(ARFF))), drop="seen", drop_missing=True)
    assert table.dataset.features == ("the dose", "grade=2", "grade=3", "50% done")
    assert_holds(table, [[1.5, 0, 1, 1], [2, 0, 0, 0], [4, 1, 0, 0]], ["yes", "no", "no"])
    assert table.lines.tolist() == [10, 12, 14]


SPARSE_ARFF = """@relation r
@attribute topic {b,a}
@attribute one numeric
@attribute site {west,east}
@attribute two numeric
@attribute flag {1,0}
@attribute three numeric
@data
{1 2,4 0}
{0 a,2 east,3 5}
{3 ?,5 1}
{0 a,5 7}
"""


def test_sparse_arff_stays_sparse_and_leaves_out_first_values():
    table = read(written(SPARSE_ARFF), label="topic", drop_missing=True)
    rows = [[2, 1, 0, 0, 0], [0, 0, 5, 1, 0], [0, 1, 0, 1, 7]]
    assert sparse.issparse(table.dataset.X)
    assert_holds(table, rows, "baa")
    assert dense(read_features("data", table.encoding, cc.ReadOptions(drop_missing=True)).X).tolist() == rows
    weighted = read("data", label="topic", drop=("two", "one"), weight="three").dataset
    assert weighted.features == ("site=west", "flag") and weighted.weights.tolist() == [0, 0, 1, 7]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2,1,0,", "2,4,0,", "line 12 .*does not list"),
        ("2,1,0,", "two,1,0,", "line 12 .*text where"),
        ("2,1,0,", "2,1,", "line 12 .*one value for each"),
        (",'no'", ",no,{2}", "line 14 .*weight"),
        ("DATE", "relational", "line 6 .*type"),
        ("@DATA", "", "ARFF"),
    ],
)
def test_arff_refusals(old, new, message):
    with pytest.raises(cc.InputError, match=message):
        read(written(ARFF.replace(old, new)), drop="seen", drop_missing=True)


@pytest.mark.parametrize(
    ("arrays", "labels", "saving"),
    [
        ({"X": X, "y": Y, "Xval": X[:2], "yval": Y[:2], "about": "text"}, Y, {}),
        ({"x": X, "Y": Y[:, None] > 0}, Y, {"do_compression": True}),
        ({"X": X, "y": Y}, Y, {"format": "4"}),
        ({"X": X.T, "y": Y}, Y, {}),
        ({"X": sparse.csc_array(X), "y": sparse.csc_array(Y[:, None].astype(float))}, Y, {}),
        ({"x": np.arange(4), "data": X, "fold": 1 - Y, "labels": Y}, Y, {}),
        ({"fea": X, "gnd": Y, "count": 4}, Y, {}),
        ({"X": X, "y": WORDS.astype(object), "names": np.array(["a", "b"], object)}, WORDS, {}),
        ({"X": X.astype(np.float32), "y": WORDS}, WORDS, {}),
    ],
)
def test_matlab(arrays, labels, saving):
    scipy_io.savemat("data.mat", arrays, **saving)
    assert_holds(read("data.mat"), X, labels)


def test_arrays_that_leave_a_choice_are_refused():
    scipy_io.savemat("data.mat", {"X": X, "first": Y, "second": 1 - Y})
    with pytest.raises(cc.InputError, match="name them with --label"):
        read("data.mat")
    assert_holds(read("data.mat", label="second"), X, 1 - Y)
    scipy_io.savemat("data.mat", {"train": X, "test": X, "y": Y})
    with pytest.raises(cc.InputError, match="none is named X"):
        read("data.mat")
    scipy_io.savemat("data.mat", {"X": X, "y": Y[:3]})
    with pytest.raises(cc.InputError, match="3 labels"):
        read("data.mat")
    scipy_io.savemat("data.mat", {"X": sparse.csc_array(np.where(X == 3, np.nan, X)), "y": Y})
    with pytest.raises(cc.InputError, match="row 2, column 'x1' has a missing value"):
        read("data.mat")


def test_weights_from_matlab():
    problem = cc.SoftMarginSVM(X, Y)
    solution = cc.solve(problem)
    scipy_io.savemat("w.mat", {"w": solution.w[:, None], "b": solution.b})
    assert cc.verify(problem, "w.mat")


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("0\n1\n0\n1", Y),
        ("0 1 0 1\n", Y),
        ("no,yes,no,yes\n", WORDS),
        ("y\r\n0\r\n1\r\n0\r\n1\r\n\r\n", Y),
        ("kind\nno\nyes\nno\nyes\n", WORDS),
        ("odd\nyes\nyes\nyes\n", ["odd", "yes", "yes", "yes"]),
        ("not so\njust so\nnot so\njust so\n", ["not so", "just so"] * 2),
        ("Our trial\n\nkind\nno\nyes\nno\nyes\n", WORDS),
        (FRAME.y.to_csv(), Y),
        (FRAME[["a", "y"]].to_csv(index=False), Y),
        (pd.Series(Y, dtype=float).to_csv(index=False), Y),
        ("0 1:1\n1 2:1\n0 1:1\n1 3:1\n", Y),
        (pd.Series(WORDS, name="label").to_csv(), WORDS),
        (pd.Series(WORDS).to_csv(), WORDS),
        ('"","x"\n"1","no"\n"2","yes"\n"3","no"\n"4","yes"\n', WORDS),
        ("not spam\nspam\nnot spam\nspam\n", ["not spam", "spam"] * 2),
        (npy(Y), Y),
        (npy(WORDS[:, None]), WORDS),
    ],
)
def test_labels_in_a_second_file(content, labels):
    FRAME.drop(columns="y").to_csv("X.csv", index=False)
    assert_holds(read("X.csv", labels=written(content)), X, labels)


def test_features_without_labels():
    np.save("X.npy", X)
    sparse.save_npz("X.npz", sparse.csr_array(X))
    np.savez("other.npz", X=X, y=1 - Y)
    for name in ("X.npy", "X.npz", "other.npz"):
        assert_holds(read(name, labels=written("0\n1\n0\n1\n")), X, Y)
    assert_holds(read(written("0 1:1\n0 1:2\n0 1:3\n0 1:4\n", "rows"), labels="data"), [[1], [2], [3], [4]], Y)
    with pytest.raises(cc.InputError, match="--labels"):
        read("X.npy")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\n1\n0\n", "^data: it has 3 labels for 4 rows"),
        ("1\n0\n1\n0\n1\n", "5 labels for 4 rows"),
        ("yes\nno\nyes\nno\nyes\n", "5 labels for 4 rows"),
        ("0\n1\n?\n1\n", "line 3 of data has a missing value"),
        ("kind\nno\nyes\nno\n", "3 labels below the header"),
        ("0\n0.0\n1.0\n1.0\n", "3 labels below the header"),
        ("0\n0\n1\n0\n1\n", "pandas' header"),
        ('0\n0\n""\n0\n1\n', "5 labels"),
        (pd.Series(WORDS[1:]).to_csv(), "3 labels"),
        ('no\nyes\nno\n""\n', "line 4 of data has a missing value"),
        ("1,0\n0,1\n1,0\n0,1\n", "several columns"),
        (FRAME[["a", "y"]][::-1].to_csv(index=False), "same order"),
    ],
)
def test_labels_that_do_not_fit_are_refused(content, message):
    FRAME.drop(columns="y").to_csv("X.csv", index=False)
    with pytest.raises(cc.InputError, match=message):
        read("X.csv", labels=written(content))


@pytest.mark.parametrize("name", [None, "target"])
@pytest.mark.parametrize("labels", [[0.0, 1, np.nan, 1], ["no", "yes", None, "yes"]])
def test_an_empty_label_shifts_no_other(name, labels):
    np.save("X.npy", X)
    pd.Series(labels, name=name).to_csv("y.csv", index=False)
    assert_holds(read("X.npy", labels="y.csv", drop_missing=True), X[[0, 1, 3]], [labels[k] for k in (0, 1, 3)])


def test_empty_rows_in_both_files_must_be_in_the_same_places():
    written("1,2\n3,4\n,\n5,6\n7,8\n", "X.csv")
    assert_holds(read("X.csv", labels=written("1\n2\n\n1\n2\n")), [[1, 2], [3, 4], [5, 6], [7, 8]], [1, 2, 1, 2])
    with pytest.raises(cc.InputError, match="empty rows"):
        read("X.csv", labels=written("1\n2\n1\n\n2\n"))


def test_names_beside_the_labels_and_labels_among_the_features():
    np.save("X.npy", X)
    assert_holds(read("X.npy", labels=written("a.png no\nb.png yes\nc.png no\nd.png yes\n"), label="2"), X, WORDS)
    FRAME.to_csv("both.csv", index=False)
    with pytest.raises(cc.InputError, match="column 'y' is the same as the labels"):
        read("both.csv", labels=written(FRAME.y.to_csv(index=False)))


def test_the_order_of_the_rows_is_checked_in_every_format():
    FRAME[["a", "b"]].to_parquet("X")
    FRAME[["y"]][::-1].to_parquet("y")
    written("one,kind\n0,a\n2,b\n0,a\n0,b\n", "kinds")
    for rows, labels in [("X", "y"), (written(SPARSE_ARFF), "kinds")]:
        with pytest.raises(cc.InputError, match="same order"):
            read(rows, labels=labels)


def test_a_file_that_holds_only_y_and_one_that_holds_it_inside():
    np.save("X.npy", X)
    scipy_io.savemat("y.mat", {"y": Y})
    assert_holds(read("X.npy", labels="y.mat"), X, Y)
    np.save("all.npy", FRAME.to_numpy())
    assert read_features("all.npy", read("all.npy", label="3").encoding).X.tolist() == X.tolist()


@pytest.mark.parametrize("beside", [{"scale": [1, 2]}, {"fold": Y, "split": Y}, {"fold": Y, "Labels": np.eye(4)}])
def test_no_stray_vector_is_taken_for_the_labels(beside):
    scipy_io.savemat("data.mat", {"X": X, **beside})
    with pytest.raises(cc.InputError) as refusal:
        read("data.mat")
    assert refusal.value.options is None


def test_a_date_in_a_workbook_is_spelt_as_saved_models_have_it():
    FRAME.assign(a=pd.to_datetime(["2020-01-01", "2020-01-02"] * 2)).to_excel("data.xlsx", index=False)
    assert read("data.xlsx", categorical="a").dataset.features[0] == "a=2020-01-02 00:00:00"


def test_octaves_text_is_a_table_if_it_holds_one_matrix():
    one = "# name: data\n# type: matrix\n# rows: 4\n# columns: 3\n" + FRAME.to_csv(sep=" ", header=False, index=False)
    assert_holds(read(written("# Created by Octave 8.4.0\n" + one)), X, Y)
    with pytest.raises(cc.InputError, match="Octave"):
        read(written("# Created by Octave 8.4.0\n" + one + one))


def test_the_file_of_labels_is_never_overwritten(cli):
    labels = "labels-apart-a.labels.txt"
    code, _, err = cli("solve", "labels-apart-a.txt", "--labels", labels, "--out", labels)
    assert code == 2 and "overwrite" in err


@pytest.mark.parametrize("name", ["survey.xls", "survey.ods"])
def test_other_workbooks(name):
    table = read(name)
    assert_holds(table, [[1.5, -2], [0.25, 3], [1200.5, 4], [7, 5]], WORDS)
    assert table.dataset.features == ("größe", "°C") and table.lines.tolist() == [4, 5, 6, 7]


def test_a_workbooks_error_is_no_missing_value_and_a_far_cell_no_crash():
    book = openpyxl.Workbook()
    for row in [[2020, "b", "y"], [1, 2, 0], [2, "#DIV/0!", 1], [3, 1, 1]]:
        book.active.append(row)
    book.save("data.xlsx")
    with pytest.raises(cc.InputError, match="line 3, column 'b' holds '#DIV/0!'"):
        read("data.xlsx", drop_missing=True, header=True)
    assert read("data.xlsx", drop="b", header=True).dataset.features == ("2020",)
    book.active["XFD1048576"] = "stray"
    book.save("data.xlsx")
    with pytest.raises(cc.InputError, match="limit"):
        read("data.xlsx")


KEYED = FRAME.assign(k=[9, 3, 5, 4], site=["e", "e", "w", "w"])


@pytest.mark.parametrize("keys", [["k"], ["site"], ["site", "k"], ["k", FRAME.index[::-1]]])
def test_a_parquet_index_is_no_feature(keys):
    KEYED[["a", "b", "y", *(key for key in keys if isinstance(key, str))]].set_index(keys).to_parquet("data")
    table = read("data")
    assert_holds(table, X, Y)
    assert table.encoding.columns == ("a", "b", "y")
    assert read_features("data", cc.read_table(written("1,2,0\n3,4,1\n", "plain")).encoding).X.tolist() == X.tolist()


def test_an_option_may_name_the_index():
    KEYED.set_index(["site", "k"]).to_parquet("data")
    assert read("data", label="site").dataset.features == ("a", "b", "y")
    assert read("data", weight="k").dataset.weights.tolist() == [9, 3, 5, 4]
    assert read("data", categorical="site", drop="2").dataset.features == ("site=w", "a", "b")


def test_an_index_that_is_also_a_column_and_one_that_is_left_over():
    KEYED[["k", "a", "b", "y"]].set_index("k", drop=False).to_parquet("data")
    assert_holds(read("data", drop="k"), X, Y)
    parquet.write_table(pyarrow.table(FRAME.set_axis([9, 3, 5, 4])).replace_schema_metadata(), "data")
    assert_holds(read("data"), X, Y)


@pytest.mark.parametrize("kind", [pyarrow.list_(pyarrow.float32()), pyarrow.list_(pyarrow.float64(), 2)])
def test_lists_are_features(kind):
    parquet.write_table(pyarrow.table({"y": Y, "e": pyarrow.array(X.tolist(), kind), "f": X[:, ::-1].tolist()}), "data")
    table = read("data", drop="3")
    assert table.dataset.features == ("e_0", "e_1")
    assert_holds(table, X, Y)
    assert read_features("data", table.encoding).X.tolist() == X.tolist()
    parquet.write_table(pyarrow.table({"e": [[1.0, 2, 3]]}), "longer")
    with pytest.raises(cc.InputError, match="3 entries"):
        read_features("longer", table.encoding)


def test_lists_that_are_missing_or_ragged():
    parquet.write_table(pyarrow.table({"e": [[1, 2], None, [3, None], [5, 6]], "y": Y}), "data")
    assert_holds(read("data", drop_missing=True), [[1, 2], [5, 6]], [0, 1])
    parquet.write_table(pyarrow.table({"e": [[1], [2], [3, 4], [5]], "t": [["a"]] * 4, "x": Y, "y": Y}), "data")
    with pytest.raises(cc.InputError, match="one length") as refusal:
        read("data")
    assert refusal.value.options.drop == ("e", "t")


def test_a_frames_lists_are_features_too():
    frame = pd.DataFrame({"e": list(X), "site": KEYED.site})
    solution = cc.solve(cc.SoftMarginSVM(frame, Y))
    assert solution.features == ("e_0", "e_1", "site=w")
    assert solution.decision_function(frame) == pytest.approx(
        np.column_stack([X, [0, 0, 1, 1]]) @ solution.w + solution.b
    )


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("rows", connection)


def archive(path):
    with tarfile.open(path, "w:gz") as tar:
        tar.add(written(FRAME.to_csv(), "rows.csv"))


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (FRAME.to_feather, "Feather"),
        (FRAME.to_stata, "Stata"),
        (lambda path: FRAME.to_stata(path, version=118), "Stata"),
        (FRAME.to_json, "JSON"),
        (lambda path: FRAME.to_json(path, orient="records", lines=True), "JSON"),
        (lambda path: FRAME.to_json(path, orient="values"), "JSON"),
        (FRAME.to_html, "web page"),
        (lambda path: written(pickle.dumps(FRAME), path), "pickle"),
        (lambda path: written(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM".ljust(388) + b"\x89HDF", path), "-v7"),
        (database, "SQLite"),
        (archive, "tar archive"),
    ],
)
def test_other_formats_are_named(save, name):
    save("data")
    with pytest.raises(cc.InputError, match=name):
        read("data")


@pytest.mark.parametrize("first", ["PAR1", "ORC", "FEA1", "Obj", "CDF", "[a]", "{a}", "<b>", "%", "@relation", "X"])
def test_a_heading_is_not_taken_for_a_format(first):
    for separator in ",\t":
        text = FRAME.rename(columns={"a": first}).to_csv(index=False, sep=separator)
        assert_holds(read(written(text)), X, Y)
