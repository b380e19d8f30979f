"""Files read for a fitted model: new rows, saved encodings and weights."""

import json

import numpy as np
import pandas as pd
import pytest

from convexclf.data.encoding import Encoding
from convexclf.errors import InputError
from convexclf.io.files import read_features, read_table
from convexclf.io.options import ReadOptions
from convexclf.io.weights.reader import read_weights
from convexclf.rows.matrices import dense

TRAINING = "id,y,x,town\n1,no,0,Aarau\n2,yes,4,Bern\n"
SAVED = {
    "columns": ["id", "y", "x", "town"],
    "label": "y",
    "classes": ["no", "yes"],
    "named": True,
    "unused": ["id"],
    "levels": {"town": ["Aarau", "Bern"]},
    "means": [2.0, 0.5],
    "scales": [2.0, 0.5],
    "first_index": None,
}
ENCODING = Encoding.from_dict(SAVED)


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "data").write_text(text, encoding="utf-8")
        return tmp_path / "data"

    return file


def test_the_saved_form(file):
    table = read_table(file(TRAINING), ReadOptions(label="y", drop=("id",), standardize=True))
    assert json.loads(json.dumps(table.encoding.to_dict())) == SAVED
    assert table.encoding == ENCODING
    assert ENCODING.features == ("x", "town=Bern")
    plain = Encoding.plain(["a", "b"], np.array([False, True]))
    assert Encoding.from_dict(json.loads(json.dumps(plain.to_dict()))) == plain


@pytest.mark.parametrize(
    "damage",
    [{name: [[]]} for name in SAVED]
    + [{"scales": [1, 0]}, {"means": None}, {"means": [1, float("nan")]}, {"label": "z"}, {"levels": {"z": ["a"]}}]
    + [{"classes": ["no"]}, {"columns": ["id", "y", "x", "x", "town"], "means": None, "scales": None}, {"other": 1}],
)
def test_a_damaged_encoding_is_refused(damage):
    with pytest.raises(InputError, match="damaged"):
        Encoding.from_dict(SAVED | damage)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("note,Town,y,x\n?, BERN,Yes,6\n", ["yes"]),
        ("town,x\nBern,6\n", None),
        ("x,town,y\n6,Bern,?\n", None),
        ("9,yes,6,Bern\n", ["yes"]),
        ("9,6,Bern\n", None),
        ("6,Bern\n", None),
    ],
)
def test_columns_are_matched(file, text, labels):
    features = read_features(file(text), ENCODING)
    assert features.X.tolist() == [[2, 1]]
    assert (None if features.labels is None else features.labels.tolist()) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,no\n", "needs the column 'town'"),
        ("x,town\n1,Bern\n2,Chur\n", "line 3, column 'town' holds 'Chur'"),
        ("x,town\n1,Bern\n,Bern\n", "line 3, column 'x' has a missing value"),
        ("1,2,3,4,5\n", "5 columns"),
    ],
)
def test_rows_that_do_not_fit_are_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        read_features(file(text), ENCODING)


def test_dropped_rows_keep_their_lines(file):
    features = read_features(file("x,town,y\n1,NA,no\n\n6,Bern,yes\n"), ENCODING, ReadOptions(drop_missing=True))
    assert (features.lines.tolist(), features.labels.tolist()) == ([4], ["yes"])


@pytest.mark.parametrize("text", ["5,6\n", "a,b\n5,6\n", "x1,x0\n6,5\n", "5,6,1\n", "1 1:5 2:6\n"])
def test_a_model_fitted_on_arrays(file, text):
    assert dense(read_features(file(text), Encoding.plain(["x0", "x1"], [0, 1])).X).tolist() == [[5, 6]]


def test_libsvm_keeps_the_training_width_and_base(file):
    from_zero = read_table(file("1 0:1 2:1\n-1 1:1\n")).encoding
    assert read_features(file("+1 1:7\n"), from_zero).X.toarray().tolist() == [[0, 7, 0]]
    assert read_features(file("+1 2:7 9:1\n"), from_zero).X.toarray().tolist() == [[0, 0, 7]]
    from_one = read_table(file("1 1:1 3:1\n-1 2:1\n"), ReadOptions(drop=("x2",))).encoding
    assert read_features(file("+1 2:5 3:7\n"), from_one).X.toarray().tolist() == [[0, 7]]
    with pytest.raises(InputError, match="line 1 has index 0"):
        read_features(file("+1 0:7\n"), from_one)


W = [0.5, -2.0, 3.0]
MATRIX = [W, [1.5, 0.25, -1.0]]


@pytest.mark.parametrize(
    ("text", "w", "b"),
    [
        ('{"w": [0.5, -2, 3], "b": 1}', W, 1.0),
        ('{"w": [[0.5, -2, 3]], "b": [1]}', W, 1.0),
        (json.dumps({"w": MATRIX, "b": [1, 2]}), MATRIX, [1, 2]),
        ('{"w": [[1], [2]], "b": [3, 4]}', [[1], [2]], [3, 4]),
        ("[0.5, -2, 3]", W, None),
        ("0.5 -2 3", W, None),
        ("0,1,2", [0, 1, 2], None),
        ("0,5;-2;3", W, None),
        ("0.5\n-2\n3\n", W, None),
        ("weight\n0.5\n-2\n3\n", W, None),
        ("# w, then b\n0.5\n-2\n3\n", W, None),
        ("age,size,b\n0.5,-2,3\n", W, None),
        ("age,0.5\nsize,-2\nb,3\n", W, None),
        ("term,estimate\n(Intercept),3\nage,0.5\nsize,-2\n", W, None),
        (pd.Series(W).to_csv(), W, None),
        (pd.Series(W, ["age", "size", "b"]).to_csv(), W, None),
        (pd.DataFrame(MATRIX).to_csv(), MATRIX, None),
        (pd.DataFrame(MATRIX).to_csv(index=False), MATRIX, None),
        ("class,age,size,b\n1,0.5,-2,3\n2,1.5,0.25,-1\n", MATRIX, None),
    ],
)
def test_weights(file, text, w, b):
    assert [np.asarray(part).tolist() for part in read_weights(file(text))[:2]] == [w, b]


def test_weights_from_numpy(tmp_path):
    np.save(tmp_path / "w.npy", [W])
    assert read_weights(tmp_path / "w.npy")[0].tolist() == W
    np.save(tmp_path / "w.npy", np.array([{}]))
    with pytest.raises(InputError, match="without pickles"):
        read_weights(tmp_path / "w.npy")


@pytest.mark.parametrize(
    "text",
    ["", "{", '{"b": 1}', "[]", "[1, NaN]", "[[1, 2, 3], [1, 2]]", "1\nx\n3", "O.5,2,3", "0,5\n1,5\n", "0\n0.5\n1.5\n"],
)
def test_unreadable_weights(file, text):
    with pytest.raises(InputError) as refusal:
        read_weights(file(text))
    assert "--" not in str(refusal.value)
