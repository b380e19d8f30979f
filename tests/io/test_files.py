"""Training files as people save them give the clean file's numbers, or a refusal that names the place."""

import argparse
import bz2
import gzip
import lzma
import os
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from convexclf.data import moments
from convexclf.errors import InputError
from convexclf.io.files import read_table, table_from_frame
from convexclf.io.options import ReadOptions, add_column_options, add_file_options
from convexclf.io.tables import delimited, source
from convexclf.rows.matrices import dense

CLEAN = "größe,°C,y\n1.5,-2,no\n0.25,3,yes\n1200.5,4,no\n7,5,yes\n"
X = [[1.5, -2], [0.25, 3], [1200.5, 4], [7, 5]]
BODY = CLEAN.split("\n", 1)[1]
FRAME = pd.DataFrame(X, columns=["größe", "°C"]).assign(y=["no", "yes"] * 2)
LONG = "a,b,y\n" + "1,2,0\n3,4,1\n" * 2_000  # Longer than the sample from which the layout is judged.


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "data", ReadOptions(**options))

    return read


def assert_clean(table, lines, features=("größe", "°C")):
    data = table.dataset
    assert data.X.tolist() == X
    assert data.classes[data.codes].tolist() == ["no", "yes"] * 2
    assert data.features == features
    assert table.lines.tolist() == list(lines)


FORMS = {
    "clean": (CLEAN, 2),
    "tabs": (CLEAN.replace(",", "\t"), 2),
    "bars": (CLEAN.replace(",", "|"), 2),
    "aligned": (" " + CLEAN.replace(",", " \t ").replace("\n", " \n "), 2),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), 2),
    "quoted decimal commas": ('größe,°C,y\n"1,5",-2,no\n"0,25",3,yes\n"1.200,5",4,no\n7,5,yes', 2),
    "thousands": (CLEAN.replace("1200.5", '"1,200.5"'), 2),
    "padded": (CLEAN.replace(",", " , ").replace("-", "\xa0−"), 2),
    "trailing separators": (CLEAN.replace("\n", ",\n"), 2),
    "crlf": (CLEAN.replace("\n", "\r\n"), 2),
    "cr": (CLEAN.replace("\n", "\r"), 2),
    "title": ('Survey of 12" pipes, 2024\n\n' + CLEAN, 4),
    "padded title": ("Exported 12:30,,\n,,\n" + CLEAN + ",,\n\n", 4),
    "comments": ("# made by a logger\n# version 2\n" + CLEAN, 4),
    "label spellings": (CLEAN.replace("4,no", "4, NO ").replace("5,yes", "5,Yes."), 2),
    **{name: (CLEAN.encode(name), 2) for name in ("utf-8-sig", "utf-16", "cp1252")},
    **{module.__name__: (module.compress(CLEAN.encode()), 2) for module in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_result(read, form):
    content, first = FORMS[form]
    assert_clean(read(content), range(first, first + 4))


def test_lines_survive_blank_rows_and_quoted_breaks(read):
    assert_clean(read("\n" + CLEAN.replace("yes\n1", "yes\n\n  \n,,\n1")), [3, 4, 8, 9])
    assert_clean(read(CLEAN.replace("\n", "\r\r\n")), [3, 5, 7, 9])
    assert read('x,note,y\n1,"a\nb",0\n2,c,1\n3,c,0\n', drop=("note",)).lines.tolist() == [2, 4, 5]


def test_headers(read):
    assert_clean(read(BODY), range(1, 5), ("column 1", "column 2"))
    assert_clean(read("0,1,y\n" + BODY, header=True), range(2, 6), ("0", "1"))
    assert_clean(read("a,b,c\n" + CLEAN, skip_rows=1), range(3, 7))
    assert_clean(read(FRAME.to_csv(), drop=("1",)), range(2, 6))
    assert_clean(read(FRAME.to_csv(sep=" ", index_label=False), drop=("1",)), range(2, 6))
    assert read("cap,y\n" + "flat,e\nbell,p\n" * 3).dataset.features == ("cap=flat",)
    assert len(read("flat,e\nbell,p\n" * 3).lines) == 6


def test_other_code_pages_need_their_name(read):
    assert read("рост,y\n1,0\n2,1\n".encode("cp1251"), encoding="windows-1251").dataset.features == ("рост",)
    assert_clean(read(CLEAN.encode("utf-16-le"), encoding="utf-16-le"), range(2, 6))


@pytest.mark.parametrize("name", ["latin-1", "iso-8859-1", "cp1252"])
def test_a_named_western_code_page_is_read(read, name):
    assert_clean(read(CLEAN.encode(name), encoding=name), range(2, 6))


def test_binary_formats(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    assert_clean(read_table(tmp_path / "a.parquet"), range(1, 5))
    np.savez_compressed(tmp_path / "a.npz", X=X, y=["no", "yes"] * 2)
    assert_clean(read_table(tmp_path / "a.npz"), range(1, 5), ("x0", "x1"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("__MACOSX/._a.csv", "")
    assert_clean(read_table(tmp_path / "a.zip"), range(2, 6))
    assert_clean(table_from_frame(FRAME), range(1, 5))
    np.savez(tmp_path / "a.npz", X=X, y=np.array([None] * 4))
    with pytest.raises(InputError, match="without pickles"):
        read_table(tmp_path / "a.npz")


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["About this survey"])
    sheet = book.create_sheet("data")
    for row in [["Survey"], [], list(FRAME), *FRAME.to_numpy().tolist()]:
        sheet.append([None, *row])
    book.save(path)
    assert_clean(read_table(path), range(4, 8))
    book.copy_worksheet(sheet)["B4"] = 1.234
    book.save(path)
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    assert read_table(path, ReadOptions(sheet="3", decimal=",")).dataset.X[0, 0] == 1.234


@pytest.mark.parametrize("row", ["{},{}", "\xa0{},{}", "{};{}", "{1} 1:{0}"])
def test_numbers_are_correctly_rounded(read, row):
    rng = np.random.default_rng(0)
    texts = [f"{rng.integers(10**9)}.{rng.integers(10**18)}e{rng.integers(-300, 100)}" for _ in range(500)]
    texts += [
        "9007199254740993",
        "0.1",
        "2.2250738585072011e-308",
        "0.500000000000000166533453693773481063544750213624",
    ]
    content = "\n".join(row.format(text, k % 2) for k, text in enumerate(texts))
    table = read(content.replace(".", ",") if ";" in row else content)
    assert dense(table.dataset.X).ravel().tolist() == list(map(float, texts))


def test_a_late_word_among_numbers_is_read_alike_whole_and_in_chunks(read, monkeypatch):
    count = 300_000  # pandas's chunks of such a table have at most 262,144 rows.
    text = "a,b,y\n" + "0.1,2,0\n3,4,1\n" * (count // 2) + "?,1,0\n0.7,5,1\n"
    with warnings.catch_warnings(action="error"):
        whole = read(text, drop_missing=True).dataset.X
    assert whole.shape == (count + 1, 2)
    assert whole[[0, -1]].tolist() == [[0.1, 2], [0.7, 5]]
    monkeypatch.setattr(delimited, "WHOLE_BYTES", 0)
    with pytest.warns(pd.errors.DtypeWarning):
        chunked = read(text, drop_missing=True).dataset.X
    assert np.array_equal(whole, chunked)


def test_indicators_weights_and_missing_values(read):
    text = "id,town,rank,w,y\n1,Bern,10,1,1\n2,?,9,1,0\n3,Aarau,9,2,0\n4,bern,2,0.5,1\n5,Chur,,1,1\n"
    table = read(text, drop=("id",), categorical=("3",), weight="W", drop_missing=True)
    assert table.dataset.features == ("town=Bern", "rank=9", "rank=10")
    assert table.dataset.X.tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert table.dataset.weights.tolist() == [1, 2, 0.5]
    assert table.lines.tolist() == [2, 4, 5]
    for note in ("Dropped 2 rows", "'bern' as 'Bern'", "2 indicator columns from column 'rank'"):
        assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("labels", "options", "classes", "found"),
    [
        ("10 9.0 +10 2", {}, (2, 9, 10), [10, 9, 10, 2]),
        ("0.5 1 0.5 1", {}, (0.5, 1), [0.5, 1, 0.5, 1]),
        ("NA None NA None", {}, ("NA", "None"), ["NA", "None", "NA", "None"]),
        ("+ - + -", {}, ("+", "-"), ["+", "-", "+", "-"]),
        ("a b NA a", {"drop_missing": True}, ("a", "b"), ["a", "b", "a"]),
        ("a b c a", {"positive": "A"}, ("b", "c", "a"), ["a", "b", "c", "a"]),
        ("1 2 3 1", {"classes": ("3", "1.0")}, (3, 1), [1, 3, 1]),
    ],
)
def test_labels(read, labels, options, classes, found):
    table = read("x,y\n" + "".join(f"{k},{label}\n" for k, label in enumerate(labels.split())), **options)
    assert repr(table.encoding.classes) == repr(classes)
    assert table.dataset.classes[table.dataset.codes].tolist() == found


def test_row_ids_are_pointed_out(read):
    assert "--drop row" in read("x,row,y\n" + "".join(f"0.5,{k},{k % 2}\n" for k in range(12))).notes[0]


def test_standardising_is_weighted_and_zeroes_constants(read):
    table = read("x,c,w,y\n0,0.1,3,0\n4,0.1,1,1\n9,0.1,0,1\n", weight="w", standardize=True)
    assert table.dataset.X[:, 0] == pytest.approx(np.array([-1, 3, 8]) / 3**0.5)
    assert not table.dataset.X[:, 1].any()


def test_a_large_sparse_matrix_is_only_scaled(read, monkeypatch):
    text = "1 1:4 2:0.1\n-1 2:0.1\n"
    assert read(text, standardize=True).dataset.X.tolist() == [[1, 0], [-1, 0]]
    monkeypatch.setattr(moments, "CENTRED_CELLS", 1)
    table = read(text, standardize=True)
    assert table.dataset.X.toarray().tolist() == [[2, 0], [0, 0]]
    assert "without centring" in table.notes[0]


def test_libsvm(read):
    table = read("\ufeff# made today\r\n-1\r\n\r\n+1 1:0.5 3:2 # a row\r\n1 2:-1 ")
    assert table.dataset.X.toarray().tolist() == [[0, 0, 0], [0.5, 0, 2], [0, -1, 0]]
    assert (table.dataset.features, table.encoding.classes) == (("x1", "x2", "x3"), (-1, 1))
    assert table.lines.tolist() == [2, 4, 5]
    assert read("0 0:1\n1 1:1\n").dataset.features == ("x0", "x1")


REFUSALS = [
    (CLEAN.replace("0.25", "O.25"), {"drop_missing": True}, "line 3, column 'größe' holds 'O.25'"),
    (CLEAN.replace("0.25", "NA"), {}, "line 3, column 'größe' has a missing value.*--drop-missing"),
    (CLEAN.replace("0.25", "1e999"), {}, "line 3, column 'größe' is infinite"),
    (CLEAN.replace("3,yes", "3"), {}, "line 3, column 'y' has a missing value"),
    (CLEAN.replace("3,yes", "3,1,yes"), {}, "line 3 has more cells"),
    (CLEAN.replace("3,yes", '3,"yes'), {}, "quote on line 3"),
    (CLEAN + CLEAN, {}, "line 6.*repeated header"),
    (LONG + "1,2,3,0\n", {}, "line 4002 has more cells"),
    ("Title\n" + LONG + "1,2,3,4,5,0\n", {}, "line 4003 has 6 cells"),
    (LONG.replace(",", ";") + "1,234;2;0\n", {}, "line 4002, column 'a'.*--decimal"),
    (LONG + "1,2,l\n", {}, "line 4002, column 'y' holds 'l'"),
    (BODY.replace("1.5", "l.5"), {}, "line 1.*--header or --no-header"),
    ("400,410,y\n" + BODY * 3, {}, "line 1.*--header or --no-header"),
    ("x;y\n1,234;a\n12;b\n", {}, "line 2 holds '1,234'.*--decimal"),
    ("x;y\n1.234;a\n12;b\n", {}, "line 2 holds '1.234'.*--decimal"),
    ("x,y\n$5,a\n$7,b\n", {}, "line 2, column 'x' holds '.5'"),
    ("x,z,y\n2024-01-02,1,a\n2024-01-03,2,b\n", {}, "line 2, column 'x'.*--drop x"),
    ("x,z,y\n" + "".join(f"{k},1,a\nunknown,1,b\nunknown,1,b\n" for k in range(9)), {}, "holds 'unknown'"),
    ("id,x,y\n" + "".join(f"p{k},1,{k % 2}\n" for k in range(50)), {}, "like an identifier.*--drop id"),
    ("x,y\n" + "".join(f"1,{k}.5\n" for k in range(50)), {}, "--label"),
    ("x,x,y\n1,2,0\n3,4,1\n", {}, "named 'x'"),
    (CLEAN, {"label": "z"}, "--label z.*größe, °C, y"),
    (CLEAN, {"positive": "maybe"}, "labels are no, yes"),
    (CLEAN, {"weight": "2"}, "line 2, column '°C' is a negative weight"),
    (CLEAN, {"encoding": "klingon"}, "--encoding"),
    ("1 1:1\n\n0 2:1 1:1\n1 1:1\n", {}, "line 3 is not LIBSVM"),
    ("1 1:1\n0 1:nan\n", {}, "line 2 has index 1"),
    ("1 1:1\n0 5000000000:1\n", {}, "line 2 has an index over the limit"),
    ("1 1:1\n0 2000000000:1\n", {}, "line 2 has an index over the limit"),
    ("", {}, "empty"),
    ("".encode("utf-8-sig"), {}, "empty"),
    ("".encode("utf-16"), {}, "empty"),
    (CLEAN, {"encoding": "ascii"}, "not text in ascii"),
    (gzip.compress(CLEAN.encode())[:-9], {}, "cannot be unpacked"),
    (bytes(range(256)), {}, "--encoding"),
    (CLEAN, {"format": "parquet"}, "not readable as Parquet"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSALS, ids=range(len(REFUSALS)))
def test_refusals(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_unpacking_stops_at_the_limit(read, monkeypatch):
    monkeypatch.setattr(source, "SMALL_BYTES", 2**20)
    with pytest.raises(InputError, match="expands past the limit"):
        read(bz2.compress(b"1,0\n" * 2**19))


def test_flags():
    parser = argparse.ArgumentParser()
    add_file_options(parser)
    assert ReadOptions.from_arguments(parser.parse_args([])) == ReadOptions()
    add_column_options(parser)
    flags = parser.parse_args(["--no-header", "--drop", "1", "--drop", "id", "--classes", "-1", "1"])
    assert ReadOptions.from_arguments(flags) == ReadOptions(header=False, drop=("1", "id"), classes=("-1", "1"))


def test_options_and_encodings_load_no_parser():
    code = "import sys, convexclf.io.options, convexclf.data.encoding; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif("CONVEXCLF_DATA" not in os.environ, reason="CONVEXCLF_DATA names no folder of public data")
@pytest.mark.parametrize(
    ("name", "options", "shape", "counts"),
    [
        ("a1a", {}, (1605, 119), [1210, 395]),
        ("w8a.xz", {}, (49749, 300), [48270, 1479]),
        ("sonar.csv", {}, (208, 60), [111, 97]),
        ("spambase_bom_semicolon.csv.xz", {}, (4601, 57), [2788, 1813]),
        ("wdbc.data", {"label": "2", "drop": ("1",)}, (569, 30), [357, 212]),
        ("breast-cancer-wisconsin.data", {"drop": ("1",), "drop_missing": True}, (683, 9), [444, 239]),
        ("bank.csv", {}, (4521, 42), [4000, 521]),
        ("SAheart.data", {"drop": ("row.names",)}, (462, 9), [302, 160]),
        ("vowel.csv", {"label": "y", "drop": ("1", "is_train")}, (990, 10), [90] * 11),
        ("ucla_binary.csv", {"label": "admit", "categorical": ("rank",)}, (400, 5), [273, 127]),
    ],
)
def test_public_data(name, options, shape, counts):
    data = read_table(Path(os.environ["CONVEXCLF_DATA"], name), ReadOptions(**options)).dataset
    assert (data.X.shape, np.bincount(data.codes).tolist()) == (shape, counts)
